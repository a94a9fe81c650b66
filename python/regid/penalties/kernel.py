"""Kernel priors on coefficients that are indexed by lag."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from regid import _core
from regid._arguments import one_of
from regid._types import Array
from regid.errors import DataError
from regid.penalties.l2 import L2

Limit: TypeAlias = float | tuple[float, float]
Hyperparameter: TypeAlias = Limit | Mapping[str, Limit] | None

KINDS = ("tc", "dc", "ss", "di", "hf", "se", "cs")  # in the core's order
AUTOMATIC_KINDS = ("tc", "dc", "ss")

# name: (the open interval of its values, the kinds that have it)
HYPERPARAMETERS = {
    "scale": ((0, math.inf), (*KINDS, "auto")),
    "decay": ((0, 1), ("tc", "dc", "ss", "di", "hf")),
    "correlation": ((-1, 1), ("dc",)),
    "length": ((0, math.inf), ("se",)),
    "noise_variance": ((0, math.inf), (*KINDS, "auto")),
}


class TunedBlock(NamedTuple):
    """A tuned kernel's values for the free coefficients of one polynomial."""

    offset: int  # of the polynomial's first parameter
    places: Array  # from 1
    kind: int
    scale: float  # relative to the noise variance
    decay: float
    shape: float


@dataclass(frozen=True)
class Kernel:
    """The prior θ ~ N(0, K), which is the penalty σ² θᵀ K⁻¹ θ, with one block of K per polynomial and channel.

    A hyperparameter left at None is tuned by marginal likelihood. A number fixes it, and a pair (low, high) bounds it.
    A dict does either by block, whose names are those of the parameters without the lag: `"a"`, `"b"`, `"b[0,1]"`.

    Attributes:
        kind: `"tc"`, `"dc"`, `"ss"`, `"di"`, `"hf"`, `"se"`, `"cs"`, or `"auto"` to choose among the first three.
        scale: The factor c of K, in squared units of the coefficients.
        decay: The rate a at which the variance falls from lag to lag. `"se"` and `"cs"` have none.
        correlation: That of neighbouring lags, for `"dc"`.
        length: The lags over which coefficients are alike, for `"se"`.
        noise_variance: σ².
        past: The prior on what the time before the record adds to its first rows, as (scale, decay, correlation) for
            each output. Fits tune it; pass on what they report.
    """

    kind: str | Mapping[str, str] = "auto"
    _: KW_ONLY
    scale: Hyperparameter = None
    decay: Hyperparameter = None
    correlation: Hyperparameter = None
    length: Hyperparameter = None
    noise_variance: Hyperparameter = None
    past: tuple[tuple[float, float, float], ...] | None = None
    _tuned: tuple[int, tuple[TunedBlock, ...]] | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        kinds = list(self.kind.values()) if isinstance(self.kind, Mapping) else [self.kind]
        for kind in kinds:
            one_of(kind, "the kernel's kind", (*KINDS, "auto"))
        for name, (interval, owners) in HYPERPARAMETERS.items():
            value = getattr(self, name)
            if value is None:
                continue
            if not set(kinds) & set(owners):
                raise DataError(f"a kernel of kind {self.kind!r} takes no {name}; the kinds that do are {owners}")
            if isinstance(value, Mapping):
                value = {block: _checked(limit, name, interval) for block, limit in value.items()}
            object.__setattr__(self, name, value if isinstance(value, dict) else _checked(value, name, interval))
        if self.past is not None and not all(
            len(past) == 3 and 0 <= past[0] < math.inf and 0 < past[1] < 1 and abs(past[2]) < 1 for past in self.past
        ):
            raise DataError(f"past must hold a valid (scale, decay, correlation) for each output, not {self.past!r}")

    def limits(self, name: str, block: str) -> tuple[float, float]:
        """The lowest and highest value that a hyperparameter may take in a block."""
        value = getattr(self, name)
        limit = value.get(block) if isinstance(value, dict) else value
        if limit is None:
            return (-math.inf, math.inf)
        return limit if isinstance(limit, tuple) else (limit, limit)

    def to_l2(self) -> L2:
        """The same penalty with strength λ = σ² and weights R = K⁻¹. Only a fit's `report.penalty` has one."""
        if self._tuned is None:
            raise DataError("only a tuned kernel has an L2 form; take it from a fitted model's report.penalty")
        count, blocks = self._tuned
        noise: Any = self.noise_variance
        strength = next(iter(noise.values())) if isinstance(noise, dict) else noise
        weights: Array = np.zeros((count, count))
        for block in blocks:
            root = _core.kernel_precision_root(block.kind, block.places, block.scale * strength, *block[4:])
            free = block.offset + block.places.astype(np.intp) - 1
            weights[np.ix_(free, free)] = root.T @ root
        penalty = L2(strength, weights=weights)
        object.__setattr__(penalty, "kernel", self)
        return penalty

    def __repr__(self) -> str:
        given = [(name, getattr(self, name)) for name in (*HYPERPARAMETERS, "past")]
        return f"Kernel({', '.join([repr(self.kind), *(f'{k}={v!r}' for k, v in given if v is not None)])})"


def _checked(limit: Any, name: str, interval: tuple[float, float]) -> Limit:
    """A value inside the interval, or a pair that overlaps it. A scale may be zero."""
    least, most = interval
    try:
        if isinstance(limit, tuple | list):
            low, high = map(float, limit)
            if least <= low <= high <= most and low < most and high > least:
                return (low, high)
        elif least < float(limit) < most or (name == "scale" and limit == 0):
            return float(limit)
    except (TypeError, ValueError):
        pass
    raise DataError(f"{name} must be a number or a pair (low, high) between {least} and {most}, not {limit!r}")
