"""Cross-validation of regression paths. Where a Gram matrix serves, each row is summed once for all folds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from regid._arguments import whole_number
from regid._types import Array, IndexArray
from regid.errors import DataError
from regid.regression.problem import Problem, Solutions, Terms, uses_gram
from regid.regression.table import Rows, Sums, Table

Splits: TypeAlias = int | Iterable[tuple[Any, Any]]


def _blocks(rows: int, count: int, seed: int | None) -> list[Rows]:
    """Contiguous ones are slices, which copy nothing."""
    if count > rows:
        raise DataError(f"these folds need at least {count} rows, but there are {rows}")
    if seed is not None:
        shuffled = np.random.default_rng(whole_number(seed, "seed")).permutation(rows)
        return [np.sort(block) for block in np.array_split(shuffled, count)]
    return [slice(block[0], block[-1] + 1) for block in np.array_split(np.arange(rows), count)]


def _pairs(rows: IndexArray, folds: Splits, ordered: bool, seed: int | None) -> list[tuple[Rows, Rows]]:
    if not hasattr(folds, "__index__"):
        try:
            pairs: list[tuple[Rows, Rows]] = [(rows[train], rows[test]) for train, test in folds]
        except (TypeError, ValueError, IndexError) as error:
            raise DataError(f"folds must be a number, or pairs of training and test rows: {error}") from None
        return pairs
    if ordered and seed is not None:
        raise DataError("ordered folds cannot be shuffled; leave out seed")
    blocks = _blocks(len(rows), whole_number(folds, "folds", 2) + ordered, seed)
    if ordered:
        return [(slice(rows[test][0]), test) for test in blocks[1:]]
    return [(np.delete(rows, test), test) for test in blocks]


class Folds:
    """Pairs of training and test rows, and the problem of all rows."""

    def __init__(self, table: Table, folds: Splits, ordered: bool = False, seed: int | None = None) -> None:
        self._table = table
        self._rows = np.arange(len(table.y))
        self._pairs = _pairs(self._rows, folds, ordered, seed)
        counts = np.ones(len(table.y)) if table.weights is None else table.weights
        if not self._pairs or not all(counts[side].any() for pair in self._pairs for side in pair):
            raise DataError("a fold has no rows with weight; use fewer folds")
        self._held_out = [table.part(test).sums() for _, test in self._pairs] if uses_gram(table) else []
        self._total = self._sum_all() if self._held_out else None
        self.whole = Problem(table, self._total)

    def _is_same(self, parts: list[Rows], whole: Rows) -> bool:
        return np.array_equal(np.sort(np.concatenate([self._rows[part] for part in parts])), self._rows[whole])

    def _sum_all(self) -> Sums:
        """The test rows' sums, and those of any rows that no fold tests."""
        tested = np.bincount(np.concatenate([self._rows[test] for _, test in self._pairs]), minlength=len(self._rows))
        if tested.max() > 1:
            return self._table.sums()
        rest = [] if tested.all() else [self._table.part(np.flatnonzero(tested == 0)).sums()]
        return reduce(Sums.plus, self._held_out + rest)

    def _training_problems(self) -> Iterator[Problem]:
        sums = None
        for k, (train, test) in enumerate(self._pairs):
            if self._total is None:
                yield Problem(self._table.part(train), None)
                continue
            if self._is_same([train, test], slice(None)):
                sums = self._total.plus(self._held_out[k], -1)
            elif sums is not None and self._is_same(list(self._pairs[k - 1]), train):
                sums = sums.plus(self._held_out[k - 1])
            else:
                sums = self._table.part(train).sums()
            yield Problem(self._table, sums)

    def errors(self, l1: Array, l2: Array, terms: Terms, targets: range) -> Array:
        """(strengths, folds) of mean squared test errors, summed over the targets.

        The objective is a sum over rows, so each fold takes the strengths in proportion to its rows.
        """
        errors = np.zeros((len(l1), len(self._pairs)))
        for k, problem in enumerate(self._training_problems()):
            share = problem.weight / self.whole.weight
            for target in targets:
                solutions = problem.solve(target, share * l1, share * l2, terms)
                if self._held_out:
                    errors[:, k] += self._from_sums(solutions, target, self._held_out[k])
                else:
                    errors[:, k] += self._from_rows(solutions, target, self._pairs[k][1])
        return errors

    def _from_rows(self, solutions: Solutions, target: int, rows: Rows) -> Array:
        part, used = self._table.part(rows), solutions.parameters.any(axis=0)
        residuals = part.x[:, used] @ solutions.parameters[:, used].T + solutions.intercepts - part.y[:, [target]]
        errors: Array = np.average(np.square(residuals), axis=0, weights=part.weights)
        return errors

    def _from_sums(self, solutions: Solutions, target: int, sums: Sums) -> Array:
        used = np.r_[np.flatnonzero(solutions.parameters.any(axis=0)), self._table.columns + target]
        mix = np.c_[solutions.parameters[:, used[:-1]], -np.ones(len(solutions.parameters))]
        level = solutions.intercepts + mix @ self._table.centre[used]
        squares = np.einsum("ij,ij->i", mix @ sums.products[used][:, used], mix)
        errors: Array = np.maximum((squares + 2 * level * (mix @ sums.totals[used])) / sums.weight + level**2, 0)
        return errors


def choose(errors: Array, standard_errors: Array, rule: str) -> int:
    """Among falling strengths: the best, or the first within one standard error of it."""
    best = int(np.argmin(errors))
    return best if rule == "min" else int(np.argmax(errors <= errors[best] + standard_errors[best]))
