"""From matrices to ratios of polynomials, and to zeros."""

from __future__ import annotations

import numpy as np

from regid import _core
from regid._types import Array, ComplexArray
from regid.algebra.realization import Realization, split_system
from regid.errors import DataError


def characteristic(a: Array) -> Array:
    """det(x I - a), descending. A discrete pole at zero stays exactly there."""
    idle = ~a.any(axis=0) | ~a.any(axis=1)
    if idle.any():
        return np.pad(characteristic(a[np.ix_(~idle, ~idle)]), (0, idle.sum()))
    return np.atleast_1d(np.poly(_core.eigenvalues(a))).real.astype(float)


def roots_at_one(descending: Array) -> int:
    """How many, as far as rounding in the coefficients can tell."""
    count, size = 0, np.abs(descending)
    while len(descending) > 1 and abs(descending.sum()) <= 1e-15 * size.sum():
        count, descending, size = count + 1, descending.cumsum()[:-1], size.cumsum()[:-1]
    return count


def ratio(system: Realization) -> tuple[Array, Array]:
    """(numerator, denominator) of one port and output: descending, of equal length, and with a monic denominator."""
    system = system.rescaled()
    a, b, c, d = system.a, system.b, system.c, system.d[0, 0]
    denominator = characteristic(a)
    if not (b.any() and c.any()):
        return d * denominator, denominator
    # det(x I - A + g B C) = det(x I - A) (1 + g G). The factor g makes the two terms alike, so that little cancels.
    sizes = np.abs(system.poles)
    points = (
        np.exp(1j * np.array([0.1, 1, 2.5])) * 1.05
        if system.dt
        else (0.3 + 1j) * np.r_[sizes[sizes > 1e-5 * np.abs(a).max()], np.abs(a).max() or 1]
    )
    factor = 1 / (np.median(np.abs(system.at(points) - d)) or 1.0)
    factor = min(factor, 1e6 * (np.abs(a).max() or 1.0) / np.abs(b).max() / np.abs(c).max())
    numerator = (characteristic(a - factor * b @ c) - denominator) / factor
    state, size = b, np.abs(b)
    for k in range(1, system.states):  # leading coefficients that only rounding makes
        if abs((c @ state).item()) > 1e-12 * (np.abs(c) @ size).item():
            break
        numerator[k], state, size = 0, a @ state, np.abs(a) @ np.abs(state)
    numerator += d * denominator
    if not np.isfinite(numerator).all():
        raise DataError(f"the coefficients of order {system.states} overflow; keep the state-space form, or reduce it")
    return numerator, denominator


def noise_ratio(system: Realization, covariance: Array, output: int) -> tuple[Array, Array, float]:
    """(C, D, variance) of the ARMA process that has one output's own noise spectrum. The system is discrete."""
    if system.k is None:
        return np.ones(1), np.ones(1), float(covariance[output, output])
    a, c = system.a, system.c[[output]]
    if system.outputs == 1:
        gain, variance = system.k, covariance
    else:
        spread = np.vstack([system.k, np.eye(system.outputs)[output]])
        sizes = np.diag(np.where(np.diag(covariance) > 0, 0, 1e-30))
        gain, variance = _core.kalman_gain(a, c, spread @ (covariance + sizes) @ spread.T)
    return characteristic(a - gain @ c), characteristic(a), float(variance[0, 0])


def zeros(system: Realization) -> ComplexArray:
    """The values at which [A - x I, B; C, D] loses rank, by Emami-Naeini and Van Dooren's deflation."""
    system = system.rescaled()
    a = system.a
    size = np.abs(a).max(initial=0) or 1.0
    columns = np.linalg.norm(system.b, axis=0)
    b, d = (matrix * size / np.where(columns > 0, columns, 1) for matrix in (system.b, system.d))
    rows = np.linalg.norm(np.hstack([system.c, d]), axis=1, keepdims=True)
    c, d = (matrix * size / np.where(rows > 0, rows, 1) for matrix in (system.c, d))
    for _ in range(2):  # the system, and then its dual
        a, b, c, d = _with_full_row_rank(a, b, c, d, 1e-10 * size)
        a, b, c, d = a.T, c.T, b.T, d.T
    return _core.eigenvalues(a - b @ np.linalg.solve(d, c))


def _with_full_row_rank(a: Array, b: Array, c: Array, d: Array, tolerance: float) -> tuple[Array, Array, Array, Array]:
    """A smaller system with the same zeros. States that outputs without feedthrough pin at zero become outputs."""
    while True:
        left, values, _ = np.linalg.svd(d)
        rank = int((values > tolerance).sum())
        c, d = left.T @ c, left.T @ d
        _, values, right = np.linalg.svd(c[rank:])
        pinned = int((values > tolerance).sum())
        if pinned == 0:
            return a, b, c[:rank], d[:rank]
        free = right[pinned:].T
        both = np.vstack([free.T, right[:pinned]])
        a, b, c, d = split_system(np.block([[both @ a @ free, both @ b], [c[:rank] @ free, d[:rank]]]), len(a) - pinned)
