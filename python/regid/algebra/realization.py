"""The form that every linear model can be put in, and that the core runs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regid import _core
from regid._types import Array, ComplexArray
from regid.errors import DataError

MOST_STATES = 2000


@dataclass(frozen=True, eq=False)
class Realization:
    """x' = A x + B v + K e and y = C x + D v + e, where each port v is one input after a dead time."""

    a: Array
    b: Array
    c: Array
    d: Array
    k: Array | None
    ports: tuple[int, ...]  # the input of each column of B. Every input has at least one
    delays: Array  # by port, in time units
    dt: float | None  # None: continuous
    noise: Realization | None = None  # a discrete filter of e with states of its own, in place of K

    @property
    def states(self) -> int:
        return len(self.a)

    @property
    def outputs(self) -> int:
        return len(self.c)

    @property
    def inputs(self) -> int:
        return max(self.ports, default=-1) + 1

    @property
    def lags(self) -> list[int]:
        """The dead times of a discrete system, in samples."""
        return [round(delay / (self.dt or 1.0)) for delay in self.delays.tolist()]

    @property
    def poles(self) -> ComplexArray:
        return _core.eigenvalues(self.a)

    def transformed(self, left: Array, right: Array) -> Realization:
        """For the state left @ x, where left @ right is the identity."""
        k = None if self.k is None else left @ self.k
        return replace(self, a=left @ self.a @ right, b=left @ self.b, c=self.c @ right, k=k)

    def rescaled(self) -> Realization:
        """With states of like sizes. One whose entries are traced expressions stays as it is."""
        if self.a.dtype == object:
            return self
        scales = state_scales(self.a, self.b if self.ports or self.k is None else self.k, self.c)
        return self.transformed(np.diag(1 / scales), np.diag(scales))

    def plant(self) -> Realization:
        return replace(self, k=None, noise=None)

    def with_noise_as_input(self) -> Realization:
        """The system from e to y, without `noise`."""
        k = np.zeros((self.states, self.outputs)) if self.k is None else self.k
        return from_matrices(self.a, k, self.c, np.eye(self.outputs), self.dt)

    def joined(self) -> Realization:
        """With the states of `noise` after the others. They stay discrete, so only `core` may do this in continuous
        time."""
        if self.noise is None or self.noise.k is None:
            return replace(self, noise=None)
        extra = self.noise.states
        return replace(
            self,
            a=block_diagonal([self.a, self.noise.a]),
            b=np.vstack([self.b, np.zeros((extra, len(self.ports)))]),
            c=np.hstack([self.c, self.noise.c]),
            k=np.vstack([np.zeros((self.states, self.outputs)), self.noise.k]),
            noise=None,
        )

    def core(self, dt: float, hold: str = "zoh", stabilises: bool = False) -> tuple[_core.LinearForm, Array]:
        """The form and values by which the core samples and runs it."""
        whole = self.joined()
        n, ports, has_gain = whole.states, len(self.ports), whole.k is not None
        kind = np.result_type(whole.a, whole.b, whole.c, whole.d, *[whole.k] * has_gain)
        system = np.zeros((n + self.outputs, n + ports + has_gain * self.outputs), dtype=kind, order="F")
        system[:n, :n], system[:n, n : n + ports], system[n:, :n], system[n:, n : n + ports] = (
            whole.a,
            whole.b,
            whole.c,
            whole.d,
        )
        if has_gain:
            system[:n, n + ports :] = whole.k
        continuous = self.dt is None
        form = _core.LinearForm(
            n, self.states * continuous, self.outputs, self.ports, has_gain, dt, hold == "foh", continuous, stabilises
        )
        return form, np.concatenate([system.ravel("F"), self.delays])

    def at(self, points: Any) -> ComplexArray:
        """(points, outputs, ports) of the rational part, at values of s or z."""
        values = _core.resolvent(self.a, self.b, self.c, np.asarray(points, dtype=complex))
        response: ComplexArray = values.reshape(self.outputs, len(points), len(self.ports)).transpose(1, 0, 2) + self.d
        return response

    def frequency_response(self, omega: Array) -> ComplexArray:
        """(points, outputs, inputs)."""
        response = self.at(1j * omega if self.dt is None else np.exp(1j * omega * self.dt))
        if self.delays.any():
            response = response * np.exp(-1j * omega[:, None, None] * self.delays)
        return np.asarray(self.by_input(response))

    def by_input(self, by_port: Any) -> Any:
        """Sums the last axis over the ports of each input."""
        if self.ports == tuple(range(self.inputs)):
            return by_port
        return np.stack([by_port[..., np.equal(self.ports, j)].sum(axis=-1) for j in range(self.inputs)], axis=-1)

    def gain(self) -> Array:
        """(outputs, inputs) of the static gain, infinite behind an integrator."""
        centre = 0.0 if self.dt is None else 1.0
        distances = np.abs(self.poles - centre)
        size = distances.max(initial=0) if self.dt is None else 1.0
        integrates = distances <= (1e-13 if (distances <= 1e-7 * size).sum() < 2 else 1e-7) * size
        if not integrates.any():
            gain: Array = self.by_input(self.at([centre])[0].real)
            return gain
        step = 1e-5 * distances[~integrates].min(initial=size or 1.0)
        near, far = self.by_input(self.at([centre + step, centre + 2 * step]).real)
        return np.array(np.where(np.abs(near) > 1.5 * np.abs(far), np.copysign(np.inf, near), 2 * near - far))

    def channel(self, output: int, port: int) -> Realization:
        """From one port to one output, without the states that no chain of entries connects to both."""
        links = self.a != 0
        kept = _reached(links, self.b[:, port] != 0) & _reached(links.T, self.c[output] != 0)
        matrices = (
            self.a[np.ix_(kept, kept)],
            self.b[kept, port][:, None],
            self.c[output, kept][None],
            self.d[[output]][:, [port]],
        )
        return Realization(*matrices, None, (0,), self.delays[[port]], self.dt)

    def seen_by(self, output: int) -> Realization:
        """Without the states that no chain of entries connects to this output."""
        kept = np.eye(self.states)[_reached(self.a.T != 0, self.c[output] != 0)]
        return self.transformed(kept, kept.T)

    def by_inputs(self, *, keep_delays: bool = True) -> Realization:
        """With one port per input. What their common dead times leave, or all of them, becomes discrete states."""
        ports = np.array(self.ports, dtype=np.intp)
        common = np.array([self.delays[ports == j].min() * keep_delays for j in range(self.inputs)])
        rest = self.delays - common[ports]
        if self.dt is None and (rest > 1e-12 * self.delays).any():
            raise DataError(
                "one input reaches the outputs after different dead times, which no continuous state-space model can "
                "hold; call to_discrete(dt) first"
            )
        lags = np.rint(rest / self.dt).astype(np.intp) if self.dt else np.zeros_like(ports)
        lengths = [int(lags[ports == j].max()) for j in range(self.inputs)]
        n, extra = self.states, sum(lengths)
        check_states(n + extra)
        system = np.zeros((n + extra + self.outputs, n + extra + self.inputs))
        rows = np.r_[:n, n + extra : len(system)]
        system[rows, :n] = np.vstack([self.a, self.c])
        first = n
        for j, length in enumerate(lengths):
            line = np.r_[n + extra + j, first : first + length]  # the columns of u(t), u(t - 1), ...
            system[line[1:], line[:-1]] = 1
            for port in np.flatnonzero(ports == j):
                system[rows, line[lags[port]]] += np.r_[self.b[:, port], self.d[:, port]]
            first += length
        k = None if self.k is None else np.vstack([self.k, np.zeros((extra, self.outputs))])
        return replace(from_matrices(*split_system(system, n + extra), self.dt), k=k, delays=common, noise=self.noise)

    def with_pade(self, order: int, delays: Array | None = None) -> Realization:
        """A continuous system with these dead times, or all, replaced by all-pass Padé approximants."""
        delays = self.delays if delays is None else delays
        powers = np.arange(order + 1)
        terms = np.array([math.comb(order, i) / math.perm(2 * order, i) for i in powers])
        unit = observer_form([(terms * (-1.0) ** powers)[::-1] / terms[-1]], terms[::-1] / terms[-1], None)
        result = self
        for port in np.flatnonzero(delays):
            n, b, d = result.states, result.b, result.d.copy()
            a = block_diagonal([result.a, unit.a / delays[port]])
            a[:n, n:] = b[:, [port]] @ unit.c
            c = np.hstack([result.c, d[:, [port]] @ unit.c])
            b = np.vstack([b, np.zeros((order, len(self.ports)))])
            b[:, port] = np.r_[b[:n, port] * unit.d[0, 0], unit.b[:, 0] / delays[port]]
            d[:, port] *= unit.d[0, 0]
            k = None if result.k is None else np.vstack([result.k, np.zeros((order, self.outputs))])
            result = replace(result, a=a, b=b, c=c, d=d, k=k)
        return replace(result, delays=self.delays - delays)


def from_matrices(a: Array, b: Array, c: Array, d: Array, dt: float | None, k: Array | None = None) -> Realization:
    return Realization(a, b, c, d, k, tuple(range(b.shape[1])), np.zeros(b.shape[1]), dt)


def noise_filter(a: Array, k: Array, c: Array, dt: float | None) -> Realization:
    return from_matrices(a, np.zeros((len(a), 0)), c, np.zeros((len(c), 0)), dt, k)


def split_system(system: Array, states: int) -> tuple[Array, Array, Array, Array]:
    return system[:states, :states], system[:states, states:], system[states:, :states], system[states:, states:]


def check_states(count: int) -> None:
    if count > MOST_STATES:
        raise DataError(f"this would take {count} states, but the limit is {MOST_STATES}")


def block_diagonal(blocks: list[Array]) -> Array:
    shape = sum(len(block) for block in blocks), sum(block.shape[1] for block in blocks)
    result = np.zeros(shape, dtype=np.result_type(float, *blocks))
    row = column = 0
    for block in blocks:
        result[row : row + len(block), column : column + block.shape[1]] = block
        row, column = row + len(block), column + block.shape[1]
    return result


def observer_form(numerators: list[Array], denominator: Array, dt: float | None) -> Realization:
    """One output with a port per numerator. Coefficients descend, and the denominator is monic and no shorter."""
    n = len(denominator) - 1
    check_states(n)
    padded = np.zeros((n + 1, len(numerators)), dtype=np.result_type(denominator, *numerators))
    for j, numerator in enumerate(numerators):
        padded[n + 1 - len(numerator) :, j] = numerator
    a = np.eye(n, k=1, dtype=padded.dtype)
    a[:, :1] = -denominator[1:, None]
    return from_matrices(a, padded[1:] - np.outer(denominator[1:], padded[0]), np.eye(1, n), padded[:1], dt)


def state_scales(a: Array, b: Array, c: Array) -> Array:
    """Powers of two by which to divide the states, so that rows and columns have like sizes."""
    n = len(a)
    bordered = np.zeros((n + 1, n + 1))
    bordered[:n, :n], bordered[:n, n], bordered[n, :n] = a, np.abs(b).sum(axis=1), np.abs(c).sum(axis=0)
    scales = _core.balancing(bordered)
    relative: Array = scales[:n] / scales[n]
    return relative


def usable(covariance: Array) -> Array:
    """A covariance that is positive definite also where errors vanish, as a Kalman filter needs."""
    covariance = np.nan_to_num(covariance, posinf=1)
    sizes = np.diag(covariance)
    floored: Array = covariance + np.diag(np.where(sizes > 0, 1e-10 * sizes, sizes.max() or 1.0))
    return floored


def steady_basis(basis: Array) -> Array:
    """Another orthonormal basis of the same span, which changes smoothly with that span."""
    if basis.shape[1] in (0, len(basis)):
        return np.eye(*basis.shape)
    left, _, right = np.linalg.svd(basis.T @ arbitrary(*basis.shape))
    steady: Array = basis @ left @ right
    return steady


def arbitrary(rows: int, columns: int) -> Array:
    """A fixed matrix without structure."""
    values: Array = np.cos(np.arange(1.0, rows * columns + 1) ** 2).reshape(columns, rows).T
    return values


def _reached(links: Any, reached: Any) -> Any:
    front = reached
    while front.any():
        front = links[:, front].any(axis=1) & ~reached
        reached = reached | front
    return reached
