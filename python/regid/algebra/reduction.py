"""Balanced reduction by the square-root method. Modes that do not decay are split off and kept."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from regid import _core
from regid._types import Array, ComplexArray
from regid.algebra.realization import Realization, arbitrary, steady_basis
from regid.errors import DataError

_MARGIN = 1e-7  # rounding moves a double integrator about this far


class Balancing:
    """The states in order of importance: those that must be kept, and then by falling Hankel singular value."""

    def __init__(self, system: Realization, units: Array | None = None, noise: Array | None = None) -> None:
        """`units` are the sizes of the outputs and inputs. With `noise`, the sizes of e, K counts as an input too."""
        self.system = system = system.rescaled()
        units = np.ones(system.outputs + system.inputs) if units is None else units
        b = system.b * units[system.outputs :][list(system.ports)]
        if system.k is not None and (noise is not None or not system.ports):
            b = np.hstack([b, system.k * (units[: system.outputs] if noise is None else noise)])
        self._weights = units[system.outputs :][list(system.ports)] / units[: system.outputs, None]
        poles = system.poles
        (kept_left, kept_right), (left, right), decaying = _split(system, poles)
        a, b, c = left @ system.a @ right, left @ b, system.c / units[: system.outputs, None] @ right
        if system.dt is None and len(a):
            # A bilinear map to discrete time that keeps both Gramians.
            centre = np.sqrt(np.abs(decaying).min() * np.abs(decaying).max())
            inverse = np.linalg.inv(centre * np.eye(len(a)) - a)
            a, b, c = (
                2 * centre * inverse - np.eye(len(a)),
                np.sqrt(2 * centre) * inverse @ b,
                np.sqrt(2 * centre) * c @ inverse,
            )
        reach, sight = _core.gramian_root(a, b), _core.gramian_root(a.T, c.T)
        u, values, vt = np.linalg.svd(sight @ reach.T, full_matrices=False)
        values = values[: len(a)]
        self.kept = len(kept_left)
        self.values = np.r_[np.full(self.kept, np.inf), values, np.zeros(len(a) - len(values))]
        rank = int((values > 1e-14 * values.max(initial=0)).sum())
        own_right = right @ reach.T @ vt[:rank].T
        weights = np.where(arbitrary(system.states, 1)[:, 0] @ own_right < 0, -1, 1) / np.sqrt(values[:rank])
        self._left = np.vstack([kept_left, (u[:, :rank] * weights).T @ sight @ left])
        self._right = np.hstack([kept_right, own_right * weights])

    @property
    def minimal_order(self) -> int:
        return len(self._left)

    def truncated(self, order: int) -> Realization:
        return self.system.transformed(self._left[:order], self._right[:, :order])

    def reduced(self, order: int, keep_gain: bool, nyquist: float | None) -> Realization:
        """Of two continuous systems that keep the gain, `nyquist` picks the closer one below that frequency."""
        if order < self.kept:
            raise DataError(
                f"the model has {self.kept} integrators or unstable modes, which are kept, so the order must be at "
                "least that"
            )
        truncated = self.truncated(order)
        n = truncated.states
        if not keep_gain or n == self.minimal_order or not self.system.ports:
            return truncated
        settled = self._with_the_rest_settled(truncated)
        if nyquist is None or truncated.dt is not None or self.kept or n < len(truncated.ports):
            return settled
        # The feedthrough that this adds errs at all frequencies. The least change of C that restores the gain does not.
        spread, still = np.sqrt(self.values[:n]), -np.linalg.solve(truncated.a, truncated.b)
        missing = (self.system.at([0]) - truncated.at([0]))[0].real
        change, _, rank, _ = np.linalg.lstsq((still / spread[:, None]).T, missing.T, rcond=1e-6)
        options = [settled, replace(truncated, c=truncated.c + change.T / spread)][: 1 + (rank == len(truncated.ports))]
        points = 1j * nyquist * np.r_[np.geomspace(1e-3, 0.02, 10), np.linspace(0.02, 1, 50)]
        wanted = self.system.at(points)
        return min(options, key=lambda option: float(np.linalg.norm((option.at(points) - wanted) * self._weights)))

    def _with_the_rest_settled(self, truncated: Realization) -> Realization:
        """The other states are taken to be at their equilibrium at all times."""
        n = truncated.states
        full = self.system.transformed(self._left, self._right)
        rest = (full.dt is not None) * np.eye(full.states - n) - full.a[n:, n:]
        settled = np.linalg.solve(rest, np.hstack([full.a[n:, :n], full.b[n:]]))
        upper, lower = full.a[:n, n:] @ settled, full.c[:, n:] @ settled
        upper[: self.kept] = upper[:, : self.kept] = lower[:, : self.kept] = 0
        return replace(
            truncated,
            a=truncated.a + upper[:, :n],
            b=truncated.b + upper[:, n:],
            c=truncated.c + lower[:, :n],
            d=truncated.d + lower[:, n:],
        )


def reduced(
    system: Realization, order: int, *, keep_gain: bool, units: Array | None = None, nyquist: float | None = None
) -> tuple[Realization, float]:
    """The reduced system, and the largest Hankel singular value that it drops over the largest finite one."""
    balancing = Balancing(system, units)
    finite = balancing.values[balancing.kept :]
    result = balancing.reduced(order, keep_gain, nyquist)
    dropped = balancing.values[result.states :].max(initial=0)
    return result, float(dropped / finite[0]) if dropped else 0.0


def growth(poles: ComplexArray, dt: float | None) -> Array:
    """By pole: negative if it decays, relative to the fastest in continuous time."""
    rates: Array = np.abs(poles) - 1 if dt is not None else poles.real / (np.abs(poles).max(initial=0) or 1.0)
    return rates


def _split(system: Realization, poles: ComplexArray) -> tuple[tuple[Array, Array], tuple[Array, Array], ComplexArray]:
    """(left, right) bases of the modes to keep and of those that decay, and the poles of the latter."""
    n, rates = system.states, growth(poles, system.dt)
    lasting = rates > -_MARGIN * (1 if system.dt is not None or (rates > -_MARGIN).sum() > 1 else 1e-6)
    identity, count = np.eye(n), int(lasting.sum())
    if count in (0, n):
        return (identity[:count], identity[:, :count]), (identity[count:], identity[:, count:]), poles[~lasting]
    # Newton's iteration for the matrix sign, about a border half way between the two sets.
    if system.dt is None:
        sign = system.a - (poles[~lasting].real.max() + min(poles[lasting].real.min(), 0)) / 2 * identity
    else:
        radius = (np.abs(poles[~lasting]).max() + 1) / 2
        sign = np.linalg.solve(system.a + radius * identity, system.a - radius * identity)
    for step in range(100):
        size = np.exp(np.linalg.slogdet(sign)[1] / n) if step < 20 else 1.0
        sign, before = (sign / size + size * np.linalg.inv(sign)) / 2, sign
        if np.abs(sign - before).max() <= 1e-9 * np.abs(sign).max():
            break

    def bases(projector: Array, rank: int) -> tuple[Array, Array]:
        right = steady_basis(np.linalg.svd(projector)[0][:, :rank])
        return right.T @ projector, right

    return bases((identity + sign) / 2, count), bases((identity - sign) / 2, n - count), poles[~lasting]
