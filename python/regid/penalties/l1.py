"""Penalties that set parameters exactly to their nominal values."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass

import numpy as np

from regid.errors import DataError
from regid.penalties.l2 import L2
from regid.penalties.values import ComparedByValue, PerParameter, Strength, checked_nominal, checked_strength, own_copy


@dataclass(frozen=True, eq=False)
class L1(ComparedByValue):
    """The lasso, λ Σ wᵢ |θᵢ − θᵢ*|, added to the plain sum of squared errors.

    Attributes:
        strength: λ in the user's units. `"auto"` is chosen by cross-validation in `regress`, and is elsewhere the
            adaptive lasso, which looks for the true terms.
        weights: w: a scalar, a vector, or a dict by parameter name. Zero, as for those that a dict leaves out, means no
            penalty.
        nominal: θ*: zero by default, a vector, a dict by name, or `"initial"` for the starting values.
    """

    strength: Strength = "auto"
    _: KW_ONLY
    weights: PerParameter | None = None
    nominal: PerParameter | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", checked_strength(self.strength, "strength"))
        object.__setattr__(self, "nominal", checked_nominal(self.nominal))
        if self.weights is not None:
            object.__setattr__(self, "weights", own_copy(self.weights, "weights", least=0))
            if np.ndim(self.weights) > 1:  # type: ignore[arg-type]
                raise DataError("the weights of an L1 term are one per parameter, not a matrix")


@dataclass(frozen=True, eq=False)
class L1L2(ComparedByValue):
    """The elastic net: the sum of an `L1` and an `L2` penalty around the same nominal values.

    Attributes:
        l1: The strength of the first.
        l2: The strength of the second.
        l1_weights: The weights of the first.
        l2_weights: The weights of the second, which may be a matrix.
        nominal: θ*.
    """

    l1: Strength = "auto"
    l2: Strength = "auto"
    _: KW_ONLY
    l1_weights: PerParameter | None = None
    l2_weights: PerParameter | None = None
    nominal: PerParameter | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "l1", checked_strength(self.l1, "l1"))
        object.__setattr__(self, "l2", checked_strength(self.l2, "l2"))
        lasso, ridge = self.parts()
        self.__dict__.update(l1_weights=lasso.weights, l2_weights=ridge.weights, nominal=ridge.nominal)

    def parts(self) -> tuple[L1, L2]:
        """The two penalties that this is the sum of."""
        return (
            L1(self.l1, weights=self.l1_weights, nominal=self.nominal),
            L2(self.l2, weights=self.l2_weights, nominal=self.nominal),
        )


def elastic_net(lasso: L1, ridge: L2) -> L1L2:
    return L1L2(
        lasso.strength, ridge.strength, l1_weights=lasso.weights, l2_weights=ridge.weights, nominal=ridge.nominal
    )
