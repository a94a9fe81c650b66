"""Static nonlinear functions, for `nlarx`, `hammerstein_wiener` and `regress`. The core evaluates them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, groupby
from math import comb
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from regid import _core
from regid._arguments import finite_array, real_array, whole_number
from regid._types import Array
from regid.errors import DataError

_MOST_VALUES = 10**9
_NO_KNOTS = np.zeros(0)


class Mapping:
    """The base of all mappings. It stands for none itself."""

    _kind: ClassVar[int] = 0  # in the core's order
    _is_flexible: ClassVar[bool] = False  # whether it has a linear term beside it, and no scale of its own
    _is_scalar: ClassVar[bool] = False  # whether it takes one feature only

    def _count(self) -> int:
        return 0

    def _size(self, features: int) -> int:
        return len(self._names([""] * features, _NO_KNOTS))

    def _names(self, features: Sequence[str], knots: Array) -> list[str]:
        return []

    def _knots(self, x: Array, centre: float, scale: float) -> Array:
        """For a normalised signal that has this centre and scale."""
        return _NO_KNOTS

    def _start(self, x: Array, rng: np.random.Generator) -> Array:
        """For normalised (rows, features): parameters that add nothing yet, but whose slopes are diverse."""
        return np.zeros(self._size(x.shape[1]))

    def _amplitudes(self, size: int) -> int:
        """How many of its first parameters enter linearly."""
        return size

    def _weights(self, size: int) -> Array:
        """On its parameters, in the default penalty."""
        return np.ones(size)

    def _core(self, features: int, knots: Array = _NO_KNOTS) -> _core.Mapping:
        return _core.Mapping(self._kind, features, self._count(), knots)


@dataclass(frozen=True)
class _Network(Mapping):
    units: int = 10
    _is_flexible = True
    _parts: ClassVar[tuple[str, str]]

    def __post_init__(self) -> None:
        whole_number(self.units, "units", 1)

    def _count(self) -> int:
        return self.units

    def _size(self, features: int) -> int:
        return self.units * (2 + features)

    def _names(self, features: Sequence[str], knots: Array) -> list[str]:
        units = range(self.units)
        own = [f"{part}[{k}]" for part in ("amplitude", self._parts[0]) for k in units]
        return own + [f"{self._parts[1]}[{k},{j}]" for j in range(len(features)) for k in units]

    def _amplitudes(self, size: int) -> int:
        return self.units

    def _weights(self, size: int) -> Array:
        """Large amplitudes cost less than steep or narrow units, which keeps the function smooth."""
        return np.where(np.arange(size) < self.units, 0.2, 1)


@dataclass(frozen=True)
class Sigmoid(_Network):
    """The sum over units of a (1 / (1 + exp(−wᵀx − c)) − 1/2), on normalised signals.

    Attributes:
        units: Their number. A penalty makes spare ones harmless.
    """

    _kind = 1
    _parts = ("bias", "weight")

    def _start(self, x: Array, rng: np.random.Generator) -> Array:
        weights = rng.normal(size=(self.units, x.shape[1]))
        weights *= (
            rng.uniform(0.6, 1.8, (self.units, 1))
            / (x[:: len(x) // 500 + 1] @ weights.T).std(axis=0).clip(0.1)[:, None]
        )
        biases = -(weights * x[rng.integers(len(x), size=self.units)]).sum(axis=1)
        return np.concatenate([np.zeros(self.units), biases, weights.T.ravel()])


@dataclass(frozen=True)
class Wavelet(_Network):
    """The sum over units of a (1 − r / d) exp(−r / 2) with r = ‖s x − c‖², on d normalised signals.

    Attributes:
        units: Their number. A penalty makes spare ones harmless.
    """

    _kind = 2
    _parts = ("dilation", "centre")

    def _start(self, x: Array, rng: np.random.Generator) -> Array:
        dilations = rng.uniform(0.6, 1.5, (self.units, 1)) / np.sqrt(x.shape[1])
        centres = dilations * x[rng.integers(len(x), size=self.units)]
        return np.concatenate([np.zeros(self.units), dilations[:, 0], centres.T.ravel()])


@dataclass(frozen=True)
class Monomials(Mapping):
    """All products of one to `degree` features, by rising degree. The constant is left to the intercept.

    Attributes:
        degree: The most factors of a product.
    """

    degree: int
    _kind = 3
    _is_flexible = True

    def __post_init__(self) -> None:
        whole_number(self.degree, "degree", 1)

    def __call__(self, features: ArrayLike) -> Array:
        """From (rows, features) to (rows, products)."""
        x = real_array(features, "X")
        x = x.reshape(len(x), -1)
        size = self._size(x.shape[1])
        if (size + x.shape[1]) * max(len(x), 100) > _MOST_VALUES:
            raise DataError(
                f"Monomials({self.degree}) of {x.shape[1]} features makes too many columns: {size + x.shape[1]}"
            )
        return np.hstack([x, self._core(x.shape[1]).evaluate(np.zeros(size), x, True)[1]])

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        """Such as `"x[0]^2*x[1]"`."""
        products = (
            p for n in range(1, self.degree + 1) for p in combinations_with_replacement(range(len(features)), n)
        )
        powers = ([(i, len(list(run))) for i, run in groupby(factors)] for factors in products)
        return tuple("*".join(features[i] + (f"^{n}" if n > 1 else "") for i, n in product) for product in powers)

    def _count(self) -> int:
        return self.degree

    def _size(self, features: int) -> int:
        return comb(features + self.degree, self.degree) - 1 - features

    def _names(self, features: Sequence[str], knots: Array) -> list[str]:
        return list(self.names(features)[len(features) :])


@dataclass(frozen=True)
class PiecewiseLinear(Mapping):
    """Straight pieces between fixed breakpoints, of one signal.

    Attributes:
        points: The number of breakpoints, which are spread over the signal, or their places in its units.
    """

    points: int | Sequence[float] = 10
    _kind = 4
    _is_flexible = _is_scalar = True

    def __post_init__(self) -> None:
        if np.ndim(self.points) == 0:
            whole_number(self.points, "points", 1)
        elif (places := finite_array(self.points, "points")).ndim == 1 and places.size:
            object.__setattr__(self, "points", tuple(np.unique(places).tolist()))
        else:
            raise DataError(f"points must be a number of breakpoints or a list of their places, not {self.points!r}")

    def _size(self, features: int) -> int:
        return len(self.points) if isinstance(self.points, Sequence) else self.points

    def _names(self, features: Sequence[str], knots: Array) -> list[str]:
        return [f"bend[{k}]" for k in range(len(knots))]

    def _knots(self, x: Array, centre: float, scale: float) -> Array:
        if isinstance(self.points, Sequence):
            return np.array([(point - centre) / scale for point in self.points])
        # Half way between equal steps and equal counts. A signal with few levels needs no more than those.
        levels, shares = np.unique(x), np.arange(1, self.points + 1) / (self.points + 1)
        if len(levels) <= self.points + 2:
            return np.array(levels[1:-1], dtype=float)
        knots: Array = (np.quantile(x, shares) + levels[0] + shares * (levels[-1] - levels[0])) / 2
        return knots


class _Limits(Mapping):
    _is_scalar = True

    def _names(self, features: Sequence[str], knots: Array) -> list[str]:
        return ["lower", "upper"]


@dataclass(frozen=True)
class Saturation(_Limits):
    """The signal, kept between the parameters `lower` and `upper`, which are in its units."""

    _kind = 5


@dataclass(frozen=True)
class DeadZone(_Limits):
    """Zero between the parameters `lower` and `upper`, and the signal's distance from them beyond."""

    _kind = 6


NO_MAPPING = Mapping()


def checked_mapping(mapping: object, name: str) -> Mapping:
    if mapping is not None and not isinstance(mapping, Mapping):
        raise DataError(f"{name} must be a mapping such as regid.Sigmoid(10), or None, not {mapping!r}")
    return NO_MAPPING if mapping is None or type(mapping) is Mapping else mapping
