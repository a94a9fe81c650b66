"""Quadratic penalties."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from regid._arguments import listing
from regid._types import Array
from regid.errors import DataError
from regid.penalties.values import ComparedByValue, PerParameter, Strength, checked_nominal, checked_strength, own_copy

if TYPE_CHECKING:
    from regid.penalties.kernel import Kernel


@dataclass(frozen=True, eq=False)
class L2(ComparedByValue):
    """The penalty λ (θ − θ*)ᵀ R (θ − θ*), added to the plain sum of squared errors.

    Attributes:
        strength: λ in the user's units, or `"auto"` to choose it by marginal likelihood, output by output.
        weights: R: a scalar, a diagonal, a dict by parameter name (others get 0), or a positive semidefinite matrix.
            By default the identity, or with an automatic strength the squared size of each parameter's signal.
        nominal: θ*: zero by default, a vector, a dict by name, or `"initial"` for the starting values.
        kernel: The tuned kernel, if this came from its `to_l2()`. Fits use that, since it stays exact where R is huge.
    """

    strength: Strength = "auto"
    _: KW_ONLY
    weights: PerParameter | None = None
    nominal: PerParameter | None = None
    kernel: Kernel | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", checked_strength(self.strength, "strength"))
        object.__setattr__(self, "nominal", checked_nominal(self.nominal))
        if self.weights is not None:
            object.__setattr__(self, "weights", own_copy(self.weights, "weights", least=0))


@dataclass(frozen=True, eq=False)
class Prior(ComparedByValue):
    """Independent normal priors: the penalty σ² Σ ((θᵢ − meanᵢ) / stdᵢ)², with the noise variance σ² estimated.

    Attributes:
        mean: A dict by parameter name, a vector, or one number for all.
        std: Likewise. Parameters that a dict leaves out, or whose entry is infinite, have no prior.
    """

    mean: PerParameter
    std: PerParameter

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", own_copy(self.mean, "mean"))
        object.__setattr__(self, "std", own_copy(self.std, "std", least=0, allow_infinite=True))
        if np.any(np.equal(list(self.std.values()) if isinstance(self.std, Mapping) else self.std, 0)):
            raise DataError("std must be positive; hold a parameter at a value with fixed=")
        if isinstance(self.mean, Mapping) and isinstance(self.std, Mapping) and self.mean.keys() != self.std.keys():
            odd = sorted(self.mean.keys() ^ self.std.keys())
            raise DataError(f"mean and std must name the same parameters, but only one names {listing(odd)}")


def matrix_root(weights: Array, count: int) -> Array:
    """Rows F with FᵀF = weights. The matrix is scaled first, since units can spread its diagonal widely."""
    if weights.shape != (count, count):
        raise DataError(f"weights has shape {weights.shape}, but the model has {count} parameters")
    diagonal = np.abs(np.diag(weights))
    sizes = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    scaled = weights / sizes / sizes[:, None]
    if not np.allclose(scaled, scaled.T, rtol=0, atol=1e-6):
        raise DataError("weights must be a symmetric matrix")
    values, vectors = np.linalg.eigh((scaled + scaled.T) / 2)
    if values[0] < -1e-8 * max(values[-1], 1):
        raise DataError("weights must be positive semidefinite, but has a negative eigenvalue")
    kept = values > 1e-15 * count * values[-1]
    root: Array = (vectors[:, kept] * np.sqrt(values[kept])).T * sizes
    return root
