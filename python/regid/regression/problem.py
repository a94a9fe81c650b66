"""One set of rows, ready to be solved for many strengths."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regid import _core
from regid._types import Array
from regid.models.structure import MOST_PARAMETERS
from regid.regression.table import Sums, Table, is_sparse

_ALWAYS_GRAM = 300  # columns
_MOST_SPARSE_GRAM = 2000


class Terms(NamedTuple):
    """By column: what the strengths multiply, and the bounds. With `scale`, columns count as standardised."""

    l1_weights: Array
    l2_weights: Array
    lower: Array
    upper: Array
    scale: bool = False

    @classmethod
    def plain(cls, weights: Array, scale: bool = False) -> Terms:
        return cls(weights, weights, np.full(len(weights), -np.inf), np.full(len(weights), np.inf), scale)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())


class Solutions(NamedTuple):
    parameters: Array  # (strengths, columns)
    intercepts: Array
    losses: Array
    gaps: Array
    converged: bool


def uses_gram(table: Table) -> bool:
    most = _MOST_SPARSE_GRAM if is_sparse(table.x) else MOST_PARAMETERS
    return table.columns <= max(_ALWAYS_GRAM, min(len(table.y), most))


def _positive_spectrum(square: Array, graded: bool) -> tuple[Array, Array]:
    """Columns in very different units would lose the small eigenvalues, so they go through a root's SVD."""
    energies = np.diag(square)
    graded = graded and energies.max() > 1e4 * energies.min(where=energies > 0, initial=np.inf)
    sizes = np.sqrt(np.where(energies > 0, energies, 1)) if graded else np.ones(len(square))
    values, vectors = np.linalg.eigh(square / sizes / sizes[:, None] if graded else square)
    kept = values > 1e-15 * len(values) * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    if graded:
        order = np.argsort(-sizes)
        vectors[order], roots, _ = np.linalg.svd(
            (vectors * np.sqrt(values) * sizes[:, None])[order], full_matrices=False
        )
        values = roots**2
    return values, vectors


class Problem:
    """From sums if they are given, and else from the table's own rows."""

    def __init__(self, table: Table, sums: Sums | None) -> None:
        self.table = table
        self.gram: Array | None = None
        self._spectra: dict[bytes, tuple[Array, Array]] = {}
        if sums is None:
            with np.errstate(invalid="ignore", over="ignore"):
                self.weight, self.means = table.weight, table.means()
                self._matrix, self._targets, self._constant = table.design(self.means)
                self._moments = self._matrix.T @ self._targets
            if not np.isfinite(self._moments.sum() + self.means.sum()):
                table.refuse_unusable()
        else:
            self.weight = sums.weight
            self.gram, self.means = table.centred(sums)

    @classmethod
    def of(cls, table: Table) -> Problem:
        return cls(table, table.sums() if uses_gram(table) else None)

    @cached_property
    def energies(self) -> Array:
        """The sum of squares of each column of [X y], about its mean if there is an intercept."""
        if self.gram is not None:
            return self.gram.diagonal()
        x = self._matrix
        squares = x.power(2).sum(axis=0) if is_sparse(x) else np.einsum("ij,ij->j", x, x)
        centred = squares - (x.T @ self._constant) ** 2 if self.table.intercept else squares
        energies: Array = np.concatenate(
            [np.where(centred > 1e-13 * squares, centred, 0), np.square(self._targets).sum(axis=0)]
        )
        return energies

    @cached_property
    def deviations(self) -> Array:
        """The same as a standard deviation, or one for a constant column."""
        deviations: Array = np.sqrt(np.where(self.energies > 0, self.energies / self.weight, 1))
        return deviations

    def unscaled(self, terms: Terms) -> Terms:
        """The same terms in the units of the columns."""
        if not terms.scale:
            return terms
        sizes = self.deviations[: self.table.columns]
        return Terms(terms.l1_weights * sizes, terms.l2_weights * sizes**2, terms.lower, terms.upper)

    def target_gram(self, target: int) -> Array:
        assert self.gram is not None
        if self.table.y.shape[1] == 1:
            return self.gram
        keep = np.r_[: self.table.columns, self.table.columns + target]
        gram: Array = self.gram[np.ix_(keep, keep)]
        return gram

    def largest_strength(self, target: int, terms: Terms) -> float:
        """The L1 strength from which all penalized parameters are zero."""
        terms, p = self.unscaled(terms), self.table.columns
        penalized = terms.l1_weights > 0
        x = np.zeros(p)
        if penalized.any() and not penalized.all():
            x = self.solve(target, np.array([1e200]), np.zeros(1), terms).parameters[0]
        if self.gram is not None:
            pulls = self.gram[p + target, :p] - (x @ self.gram[:p, :p] if x.any() else 0)
        elif not x.any():
            pulls = self._moments[:, target]
        else:
            residuals = self._targets[:, target] - self._matrix @ x
            pulls = self._matrix.T @ (
                residuals - self._constant * (self._constant @ residuals) if self.table.intercept else residuals
            )
        largest = float(np.max(2 * np.abs(pulls[penalized]) / terms.l1_weights[penalized], initial=0))
        return largest * (1 + 1e-10) or 1.0  # clear of rounding

    def solve(self, target: int, l1: Array, l2: Array, terms: Terms, tolerance: float = 1e-7) -> Solutions:
        """For pairs of strengths, best in falling order."""
        terms = self.unscaled(terms)
        if not l1.any() and (l2 > 0).all() and (len(l2) > 4 or self.gram is None) and self.has_spectrum(terms):
            parameters, losses = self._ridge(target, l2, terms.l2_weights)
            return Solutions(parameters, self._intercepts(target, parameters), losses, np.zeros(len(l2)), True)
        request = _core.PathRequest(l1, l2, *terms[:4], tolerance)
        if self.gram is not None:
            path = _core.gram_path(self.target_gram(target).T, request)
        elif is_sparse(self._matrix):
            x = self._matrix
            path = _core.sparse_path(x.indptr, x.indices, x.data, self._targets[:, target], self._constant, request)
        else:
            path = _core.dense_path(self._matrix, self._targets[:, target], self._constant, request)
        parameters = path.parameters.T
        return Solutions(parameters, self._intercepts(target, parameters), path.losses, path.gaps, path.converged)

    def has_spectrum(self, terms: Terms) -> bool:
        """Whether one eigendecomposition gives the ridge fit for every strength."""
        return (
            (self.gram is not None or len(self.table.y) <= MOST_PARAMETERS // 2)
            and bool((terms.l2_weights > 0).all())
            and not terms.is_bounded
        )

    def _spectrum(self, weights: Array) -> tuple[Array, Array]:
        """Eigenvalues and vectors of the weighted columns' Gram matrix, or of the rows' if the columns are too many."""
        key = weights.tobytes()
        if key in self._spectra:
            return self._spectra[key]
        if self.gram is not None:
            sizes = np.sqrt(weights)
            square = self.gram[: len(sizes), : len(sizes)] / sizes / sizes[:, None]
        else:
            x = self._matrix * weights**-0.5
            square = (x @ x.T).toarray() if is_sparse(x) else x @ x.T
            for _ in range(2 * self.table.intercept):
                square = (square - np.outer(self._constant, self._constant @ square)).T
        return self._spectra.setdefault(key, _positive_spectrum(square, graded=self.gram is not None))

    def _ridge(self, target: int, strengths: Array, weights: Array) -> tuple[Array, Array]:
        (values, vectors), p = self._spectrum(weights), self.table.columns
        if self.gram is not None:
            energy, loads = self.gram[p + target, p + target], self.gram[p + target, :p] / np.sqrt(weights) @ vectors
            shrunk = loads / (values + strengths[:, None])
            parameters = shrunk @ vectors.T / np.sqrt(weights)
        else:
            y = self._targets[:, target]
            energy, loads = y @ y, y @ vectors * np.sqrt(values)
            shrunk = loads / (values + strengths[:, None])
            parameters = (self._matrix.T @ (vectors @ (shrunk / np.sqrt(values)).T)).T / weights
        return parameters, np.maximum(energy - (shrunk * (2 * loads - values * shrunk)).sum(axis=1), 0)

    def leave_one_out(self, strengths: Array, terms: Terms, which: range) -> tuple[Array, Array]:
        """By ridge strength: the mean squared error of rows that are left out one at a time, and its standard error."""
        weights = self.unscaled(terms).l2_weights
        values, vectors = self._spectrum(weights)
        matrix, targets, constant = self.table.design(self.means)
        if self.gram is not None:
            vectors = matrix @ (vectors / np.sqrt(weights[:, None] * values))
            if self.table.intercept:
                vectors -= np.outer(constant, constant @ vectors)
        kept = values[:, None] / (values[:, None] + strengths)
        freedom = (1 - constant[:, None] ** 2 if self.table.intercept else 1) - np.square(vectors) @ kept
        np.maximum(freedom, 1e-14, out=freedom)
        errors: Any = 0
        for y in targets.T[which]:
            residuals = vectors @ (kept * -(y @ vectors)[:, None])
            residuals += y[:, None]
            residuals /= freedom
            residuals *= residuals
            errors = errors + residuals if len(which) > 1 else residuals
        count = self.table.rows_used
        total = errors.sum(axis=0)
        spread = np.maximum(np.einsum("ij,ij->j", errors, errors) - total**2 / count, 0)
        return total / self.weight, np.sqrt(spread * count / max(count - 1, 1)) / self.weight

    def effective_parameters(self, x: Array, l1: float, l2: float, terms: Terms) -> float:
        """Of a fit by columns: exact for the lasso and for ridge, and otherwise as if the columns were orthogonal."""
        if l1 == 0 and self.has_spectrum(terms):
            values = self._spectrum(terms.l2_weights)[0]
            return float((values / (values + l2)).sum())
        energies = self.energies[: len(x)][x != 0]
        return min(float((energies / (energies + l2 * terms.l2_weights[x != 0] + 1e-300)).sum()), len(self.table.y))

    def ridge_range(self, terms: Terms) -> tuple[float, float]:
        """Ridge strengths from one that leaves little of any fit to one that changes little."""
        weights = self.unscaled(terms).l2_weights
        energies = self.energies[: len(weights)] / np.where(weights > 0, weights, np.inf)
        energies = energies[energies > 0]
        return (100 * energies.sum(), 1e-6 * energies.min()) if len(energies) else (1, 1e-3)

    def _intercepts(self, target: int, parameters: Array) -> Array:
        p = self.table.columns
        intercepts: Array = (
            self.means[p + target] - parameters @ self.means[:p] if self.table.intercept else np.zeros(len(parameters))
        )
        return intercepts
