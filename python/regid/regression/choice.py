"""Automatic strengths for `regress`, by cross-validation on standardised columns."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from regid._types import Array
from regid.errors import DataError
from regid.regression.folds import Folds
from regid.regression.path import strength_grid
from regid.regression.problem import Problem, Terms

_FOLDS = 10
_L1_RATIOS = (0.9, 0.5, 0.1)


class Validator:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._table = problem, problem.table

    @cached_property
    def folds(self) -> Folds:
        """Shuffled, since tables are often sorted, and over the rows that have weight."""
        weights = self._table.weights
        table = self._table if weights is None or weights.all() else self._table.part(np.flatnonzero(weights))
        if len(table.y) < 3:
            raise DataError(f"an automatic strength needs at least 3 rows, not {len(table.y)}; give a number")
        return Folds(table, min(_FOLDS, len(table.y)), seed=0)

    def choose(self, target: int, l1: float | None, l2: float | None, terms: Terms) -> tuple[float, float]:
        """The strengths, of which those that are None are chosen."""
        only = range(target, target + 1)
        if l1 == 0:
            problem = self._problem
            grid = strength_grid(problem, terms, 0, only) / 2
            if problem.has_spectrum(terms) and len(self._table.y) > 2:
                return 0, float(grid[np.argmin(problem.leave_one_out(grid, terms, only)[0])])
        whole = self.folds.whole
        paths: list[tuple[Array, Array]]
        if l1 is not None:
            grid = strength_grid(whole, terms, 0, only, 50) / 2
            paths = [(np.full(len(grid), l1), grid)]
        else:
            grid = strength_grid(whole, terms, 1, only)
            # An L1 strength has the target's units, and an L2 strength has none.
            size = whole.deviations[self._table.columns + target]
            ridges = (
                [grid * (1 - ratio) / (2 * ratio * size) for ratio in _L1_RATIOS]
                if l2 is None
                else [np.full(len(grid), l2)]
            )
            paths = [(grid, ridge) for ridge in ridges]
        errors = np.array([self.folds.errors(*path, terms, only).mean(axis=1) for path in paths])
        path, index = np.unravel_index(np.argmin(errors), errors.shape)
        return float(paths[path][0][index]), float(paths[path][1][index])
