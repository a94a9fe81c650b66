"""The checked inputs of a regression, and the two forms in which the core takes them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regid._arguments import real_array
from regid._types import Array, IndexArray
from regid.errors import DataError
from regid.mappings import Monomials
from regid.regression.basis import Basis

Rows = slice | IndexArray

_CHUNK_VALUES = 2**21
_LARGEST_MEAN = 10  # in standard deviations; beyond it, subtracting means from sums of products loses digits


def is_sparse(matrix: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(matrix)


def as_matrix(values: Any, basis: Basis | None) -> Any:
    """(rows, columns) of float64, dense in its own memory order or compressed by column."""
    if is_sparse(values):
        if isinstance(basis, Monomials):
            raise DataError("Monomials needs a dense X; for a sparse one, pass a function that keeps it sparse")
        if values.dtype.kind not in "biuf" or values.ndim != 2:
            raise DataError(f"X must be a matrix of real numbers, not {values.dtype} of shape {values.shape}")
        matrix = sys.modules["scipy.sparse"].csc_array(values, dtype=np.float64)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
    else:
        matrix = real_array(values, "X")
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise DataError(f"X has shape {matrix.shape}, but must be (rows, columns) with at least one of each")
    if basis is None:
        return matrix
    expanded = as_matrix(basis(matrix), None)
    if expanded.shape[0] != matrix.shape[0]:
        raise DataError(f"basis returned shape {expanded.shape} for X of shape {matrix.shape}")
    return expanded


def column_labels(values: Any) -> tuple[str, ...] | None:
    labels = tuple(getattr(values, "columns", ()))
    return (
        labels
        if labels and all(isinstance(label, str) for label in labels) and len(set(labels)) == len(labels)
        else None
    )


class Sums(NamedTuple):
    """Weighted sums of [X y] about a table's centre. Those of disjoint rows add up."""

    weight: float
    totals: Array
    products: Array

    def plus(self, other: Sums, sign: int = 1) -> Sums:
        combine = np.add if sign > 0 else np.subtract
        return Sums(
            self.weight + sign * other.weight,
            combine(self.totals, other.totals),
            combine(self.products, other.products),
        )


@dataclass(frozen=True)
class Table:
    x: Any  # (rows, columns)
    y: Array  # (rows, targets)
    weights: Array | None
    intercept: bool
    centre: Array  # of [X y]: zero for the columns whose means are small enough to subtract later

    @property
    def columns(self) -> int:
        return int(self.x.shape[1])

    @property
    def weight(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @property
    def rows_used(self) -> int:
        return len(self.y) if self.weights is None else int(np.count_nonzero(self.weights))

    def part(self, rows: Rows) -> Table:
        return replace(
            self, x=self.x[rows], y=self.y[rows], weights=None if self.weights is None else self.weights[rows]
        )

    @np.errstate(invalid="ignore", over="ignore")
    def sums(self) -> Sums:
        """With NumPy's symmetric product, which takes either memory order without a copy."""
        p, roots = self.columns, self._roots()
        others = np.c_[self.y - self.centre[p:], np.ones(len(self.y))] * roots[:, None]
        products = np.empty((p + others.shape[1],) * 2)
        products[p:, p:] = others.T @ others
        for index, (rows, x) in enumerate(self._scaled_chunks(roots)):
            square, crossed = x.T @ x, (x.T @ others[rows] if is_sparse(x) else (others[rows].T @ x).T)
            square = square.toarray() if is_sparse(square) else square
            if index == 0:
                products[:p, :p], products[:p, p:] = square, crossed
            else:
                products[:p, :p] += square
                products[:p, p:] += crossed
        products[p:, :p] = products[:p, p:].T
        if not np.isfinite(products.trace()):
            self.refuse_unusable()
        return Sums(products[-1, -1], products[-1, :-1], products[:-1, :-1])

    def centred(self, sums: Sums) -> tuple[Array, Array]:
        """The Gram matrix of [X y] about the means, and those; about zero without an intercept."""
        if not self.intercept:
            return sums.products.copy(), self.centre
        shift = sums.totals / sums.weight
        gram = np.multiply.outer(-sums.totals, shift)
        gram += sums.products
        constant = np.diag(gram) <= 1e-13 * np.diag(sums.products)
        gram[constant] = gram[:, constant] = 0
        return gram, self.centre + shift

    def root(self, means: Array, varying: Any) -> Array:
        """R with RᵀR that Gram matrix, by QR, which keeps twice the digits."""
        roots = self._roots()
        root: Array = np.empty((0, len(means)))
        step = max(_CHUNK_VALUES // len(means), 2 * len(means))
        for first in range(0, len(self.y), step):
            rows = slice(first, first + step)
            x = self.x[rows]
            block = (np.c_[x.toarray() if is_sparse(x) else x, self.y[rows]] - means) * varying * roots[rows, None]
            root = np.asarray(np.linalg.qr(np.vstack([root, block]), mode="r"))
        return root

    def means(self) -> Array:
        if not self.intercept:
            return self.centre
        shares = self._roots() ** 2 / self.weight
        means: Array = np.r_[self.x.T @ shares, shares @ self.y]
        return means

    def design(self, means: Array) -> tuple[Any, Array, Array]:
        """The weighted matrix by columns, the weighted and centred targets, and the intercept's unit vector."""
        roots, p = self._roots(), self.columns
        if is_sparse(self.x):
            matrix = self.x if self.weights is None else self._scaled_sparse(roots)
        else:
            matrix = np.subtract(self.x, self.centre[:p], order="F") if self.centre[:p].any() else self.x
            matrix = (
                np.asfortranarray(matrix) if self.weights is None else np.multiply(matrix, roots[:, None], order="F")
            )
        targets = self.y - means[p:]
        if self.intercept:
            targets[:, np.ptp(self.y[roots > 0], axis=0) == 0] = 0
        constant = roots / np.sqrt(self.weight) if self.intercept else np.zeros(0)
        return matrix, targets * roots[:, None], constant

    def refuse_unusable(self) -> None:
        values = self.x.data if is_sparse(self.x) else self.x
        bad = np.argwhere(~(np.abs(values) < 1e140))
        if len(bad) and is_sparse(self.x):
            bad = np.array([[self.x.indices[bad[0, 0]], np.searchsorted(self.x.indptr, bad[0, 0], "right") - 1]])
        for row, column in bad[:1]:
            raise DataError(f"X holds {self.x[row, column]} in row {row} of column {column}; drop or fill in such rows")
        raise DataError("the sums of squares of X and y overflow; rescale them")

    def _roots(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else np.sqrt(self.weights)

    def _scaled_sparse(self, roots: Array) -> Any:
        return type(self.x)((self.x.data * roots[self.x.indices], self.x.indices, self.x.indptr), shape=self.x.shape)

    def _scaled_chunks(self, roots: Array) -> Iterator[tuple[slice, Any]]:
        centre = self.centre[: self.columns]
        if is_sparse(self.x):
            yield slice(None), self._scaled_sparse(roots)
        elif self.weights is None and not centre.any():
            yield slice(None), self.x
        else:
            step = max(_CHUNK_VALUES // self.columns, 2 * self.columns)
            for first in range(0, len(self.y), step):
                rows = slice(first, first + step)
                chunk = self.x[rows] - centre
                chunk *= roots[rows, None]
                yield rows, chunk


def make_table(x: Any, y: Any, sample_weight: Any, intercept: bool, basis: Basis | None) -> Table:
    matrix, targets = as_matrix(x, basis), real_array(y, "y")
    if targets.ndim not in (1, 2) or len(targets) != matrix.shape[0] or targets.size == 0:
        raise DataError(f"X has shape {matrix.shape} and y has shape {targets.shape}, but they need the same rows")
    targets = targets.reshape(len(targets), -1)
    if not np.isfinite(targets).all():
        raise DataError(f"y is not finite in row {np.argwhere(~np.isfinite(targets))[0, 0]}; drop such rows")
    weights = None if sample_weight is None else real_array(sample_weight, "sample_weight")
    if weights is not None and not (
        weights.shape == (len(targets),) and (weights >= 0).all() and 0 < weights.sum() < np.inf
    ):
        raise DataError(f"sample_weight must hold {len(targets)} weights that are not negative, and not all zero")
    centre = np.zeros(matrix.shape[1] + targets.shape[1])
    if intercept:
        rows = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)
        sample = rows[:: max(len(rows) // 16, 1)]
        centre[matrix.shape[1] :] = targets[sample[0]]
        if not is_sparse(matrix):
            # A few rows tell whether a column lies far from zero, and one of them is near enough to its mean.
            few = matrix[sample]
            far = np.abs(few[0]) > _LARGEST_MEAN * np.ptp(few, axis=0)
            centre[: matrix.shape[1]] = np.where(far, few[0], 0)
    return Table(matrix, targets, weights, bool(intercept), centre)
