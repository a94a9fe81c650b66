"""The directions in which a search moves the entries of state-space matrices.

A change of the state's basis leaves a model as it is. So the entries that nothing is asked of move only at right angles
to those changes, which takes far fewer unknowns. Entries that are fixed, bounded or penalized keep their own
coordinate.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from regid import _core
from regid._types import Array, IndexArray
from regid.algebra.realization import Realization, arbitrary, from_matrices, state_scales
from regid.models.state_space import from_entries, matrix_entries


class Coordinates:
    """entries = point[:count] + directions @ point[count:]."""

    def __init__(self, system: Realization, request: _core.Request, units: Array, dt: float) -> None:
        self.entries = matrix_entries(system)
        self.count = len(self.entries)
        self.scales, normal = _normalised(system, units, dt)
        own = _asked_of(request, self.count)
        changes = _basis_changes(normal)
        if own.any() and not own.all():  # only those changes that leave these entries alone
            _, values, right = np.linalg.svd(changes[own])
            changes = changes @ right[(values > 1e-9 * values.max(initial=0)).sum() :].T
        rest = changes[~own]
        self.directions = np.zeros((self.count, max(len(rest) - rest.shape[1], 0)))
        self.directions[~own] = (
            np.linalg.qr(rest, mode="complete")[0][:, rest.shape[1] :] * self.scales[~own, None]
            if rest.size
            else np.diag(self.scales[~own])
        )
        extra = self.directions.shape[1]
        self.matrix = np.hstack([np.eye(self.count), self.directions])
        self.start = np.concatenate([self.entries, np.zeros(extra)])
        self.units = np.concatenate([1 / self.scales, np.ones(extra)])
        self.sizes = 1 / self.units
        self.request = request.padded(extra)
        fixed = request.fixed if request.fixed.size else np.full(self.count, np.nan)
        self.request.fixed = np.concatenate([np.where(own, fixed, self.entries), np.full(extra, np.nan)])
        self._places = _places(system.states, system.outputs, system.inputs, system.k is not None)

    def __call__(self, point: Array) -> Array:
        entries: Array = self.matrix @ point
        return entries

    def basis(self, size: int) -> Array:
        """From a point to the core's values."""
        basis = np.zeros((size, len(self.start)), order="F")
        basis[self._places] = self.matrix
        return basis


def nearest_basis(system: Realization, wanted: Array, units: Array, dt: float) -> Realization:
    """The same model in the basis whose entries come nearest to those wanted. NaN stands for any."""
    own = ~np.isnan(wanted)
    if not _basis_changes(_normalised(system, units, dt)[1])[own].any():
        return system
    best, n = (np.inf, system), system.states
    for attempt in range(12):
        turn = np.linalg.qr(arbitrary(n, n + attempt)[:, attempt:])[0] if attempt else np.eye(n)
        moved = system.transformed(turn.T, turn)
        for _ in range(100):  # Gauss-Newton steps that are short enough to keep the basis regular
            scales, normal = _normalised(moved, units, dt, balanced=False)
            miss = ((wanted - matrix_entries(moved)) / scales)[own]
            step = np.linalg.lstsq(_basis_changes(normal)[own], miss, rcond=1e-10)[0].reshape(n, n)
            size = np.linalg.norm(step, 2)
            if not size > 1e-10:
                break
            change = np.eye(n) + step * min(1, 0.5 / size)
            moved = moved.transformed(np.asarray(np.linalg.inv(change), dtype=float), change)
        distance = float(np.linalg.norm(miss) + (size > 1e-3))
        best = (distance, moved) if distance < 0.9 * best[0] else best
        if best[0] < 1e-8:
            break
    return best[1]


def _asked_of(request: _core.Request, count: int) -> Any:
    own = np.zeros(count, dtype=bool)
    if request.fixed.size:
        own |= ~np.isnan(request.fixed)
    if request.lower.size:
        own |= np.isfinite(request.lower) | np.isfinite(request.upper)
    if request.strength != 0:
        own |= request.root.any(axis=0) if request.root.size else request.weights != 0 if request.weights.size else True
    if request.l1_strength != 0:
        own |= request.l1_weights != 0
    return own


def _normalised(system: Realization, units: Array, dt: float, *, balanced: bool = True) -> tuple[Array, Realization]:
    """The natural size of each entry, and the system in those sizes."""
    y, u = units[: system.outputs], units[system.outputs :]
    rate = 1 / dt if system.dt is None else 1.0
    x = np.ones(system.states)
    if balanced:
        drive = system.b * u if system.k is None else np.hstack([system.b * u, system.k * y])
        x = state_scales(system.a / rate, drive / rate, system.c / y[:, None])
    k = None if system.k is None else np.outer(rate * x, 1 / y)
    scales = matrix_entries(
        from_matrices(
            np.outer(rate * x, 1 / x), np.outer(rate * x, 1 / u), np.outer(y, 1 / x), np.outer(y, 1 / u), None, k
        )
    )
    return scales, from_entries(
        matrix_entries(system) / scales, system.states, system.outputs, system.inputs, k is not None, None
    )


def _basis_changes(system: Realization) -> Array:
    """(entries, states²): the slopes of the entries by X, for the basis I + X."""
    n = system.states
    identity = np.eye(n)

    def left(matrix: Array) -> Array:
        """Of matrix @ X."""
        slopes: Array = (matrix[:, None, :, None] * identity[:, None]).reshape(-1, n * n)
        return slopes

    def right(matrix: Array) -> Array:
        """Of -X @ matrix."""
        slopes: Array = (-identity[:, None, :, None] * matrix.T[:, None]).reshape(-1, n * n)
        return slopes

    gain = [] if system.k is None else [right(system.k)]
    return np.vstack(
        [left(system.a) + right(system.a), right(system.b), left(system.c), np.zeros((system.d.size, n * n)), *gain]
    )


@lru_cache(maxsize=32)
def _places(states: int, outputs: int, inputs: int, has_gain: bool) -> IndexArray:
    """Where each entry lies among the core's values."""
    count = (states + outputs) * (states + inputs) + has_gain * states * outputs
    numbered = from_entries(np.arange(1.0, count + 1), states, outputs, inputs, has_gain, 1.0)
    values = replace(numbered, delays=np.zeros(inputs)).core(1.0)[1]
    return np.argsort(values)[len(values) - count :]
