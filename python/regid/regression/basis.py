"""Expansions of features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from regid._arguments import real_array
from regid._types import Array
from regid.data.data import Data
from regid.errors import DataError
from regid.estimators.nlarx import static_network
from regid.mappings import Mapping, Monomials
from regid.models.parametric import numbered_names

Basis: TypeAlias = Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Shapes:
    """The features, and the shapes of a mapping that was adapted to a table: its units, or its bends."""

    mapping: Mapping
    centres: Array
    scales: Array
    parameters: Array
    knots: Array

    def __call__(self, features: Any) -> Array:
        x = real_array(features, "X")
        slopes = self.mapping._core(x.shape[1], self.knots).evaluate(
            self.parameters, (x - self.centres) / self.scales, True
        )[1]
        return np.hstack([x, slopes[:, : self.mapping._amplitudes(len(self.parameters))]])

    def names(self, features: Sequence[str]) -> tuple[str, ...]:
        return (*features, *self.mapping._names(features, self.knots)[: self.mapping._amplitudes(len(self.parameters))])


def adapted(basis: Basis | Mapping | None, x: Any, y: Any) -> Basis | None:
    """A network's units are placed by a regularized fit to the targets, and breakpoints by the feature alone."""
    if not isinstance(basis, Mapping) or isinstance(basis, Monomials):
        return basis
    if not isinstance(x, np.ndarray) or not basis._is_flexible or (basis._is_scalar and x.shape[1] > 1):
        raise DataError(
            f"{basis!r} is no basis for this X: it takes Monomials, Sigmoid or Wavelet for a dense one, and "
            "PiecewiseLinear for one column"
        )
    centres, scales = x.mean(axis=0), np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    normal = (x - centres) / scales
    if basis._is_scalar:
        knots = basis._knots(normal[:, 0], centres[0], scales[0])
        return Shapes(basis, centres, scales, np.zeros(len(knots)), knots)
    targets = real_array(y, "y")
    if targets.size != len(x):
        raise DataError(f"{basis!r} adapts to one target with {len(x)} rows, but y has shape {targets.shape}")
    data = Data(targets.ravel(), normal, inputs=numbered_names(x.shape[1]))
    return Shapes(basis, centres, scales, static_network(data, basis), np.zeros(0))
