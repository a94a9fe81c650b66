"""Expansions of features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, groupby
from math import comb
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from regid._arguments import real_array, whole_number
from regid._types import Array
from regid.errors import DataError

Basis: TypeAlias = Callable[[Any], Any]

_MOST_VALUES = 10**9


@dataclass(frozen=True)
class Monomials:
    """All products of one to `degree` features, by rising degree. The constant is left to the intercept.

    Attributes:
        degree: The most factors of a product.
    """

    degree: int

    def __post_init__(self) -> None:
        whole_number(self.degree, "degree", 1)

    def __call__(self, features: ArrayLike) -> Array:
        """From (rows, features) to (rows, products)."""
        x = real_array(features, "X")
        x = x.reshape(len(x), -1)
        count = comb(x.shape[1] + self.degree, self.degree) - 1
        if count * max(len(x), 100) > _MOST_VALUES:
            raise DataError(f"Monomials({self.degree}) of {x.shape[1]} features makes too many columns: {count}")
        columns = np.empty((len(x), count), order="F")
        position: dict[tuple[int, ...], int] = {}
        for k, factors in enumerate(self._products(x.shape[1])):
            columns[:, k] = x[:, factors[-1]] * (columns[:, position[factors[:-1]]] if len(factors) > 1 else 1)
            position[factors] = k
        return columns

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        """Such as `"x[0]^2*x[1]"`."""
        powers = ([(i, len(list(run))) for i, run in groupby(factors)] for factors in self._products(len(features)))
        return tuple("*".join(features[i] + (f"^{n}" if n > 1 else "") for i, n in product) for product in powers)

    def _products(self, count: int) -> list[tuple[int, ...]]:
        return [p for degree in range(1, self.degree + 1) for p in combinations_with_replacement(range(count), degree)]
