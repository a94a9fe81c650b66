"""The model x' = A x + B u + K e, y = C x + D u + e."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regid._arguments import finite_array, frozen
from regid._types import Array
from regid.algebra.realization import Realization, check_states, from_matrices
from regid.errors import DataError
from regid.models import printing
from regid.models.linear import LinearModel
from regid.models.model import per_channel


class Matrices(LinearModel):
    """A linear model that is given by state-space matrices."""

    @property
    def A(self) -> Array:
        """(states, states)."""
        return frozen(self._realization.a.copy())

    @property
    def B(self) -> Array:
        """(states, inputs)."""
        return frozen(self._realization.b.copy())

    @property
    def C(self) -> Array:
        """(outputs, states)."""
        return frozen(self._realization.c.copy())

    @property
    def D(self) -> Array:
        """(outputs, inputs)."""
        return frozen(self._realization.d.copy())

    @property
    def K(self) -> Array:
        """(states, outputs): the Kalman gain, or zeros. In continuous time, e is held between samples."""
        system = self._realization
        return frozen(np.zeros(system.c.T.shape) if system.k is None else system.k.copy())

    @property
    def order(self) -> int:
        """The number of states."""
        return self._realization.states


class StateSpace(Matrices):
    """x' = A x + B u + K e and y = C x + D u + e, in deviations from an operating point.

    x' is the next state if `dt` is given, and else the derivative.

    Args:
        A: (states, states).
        B: (states, inputs), or a vector for one input. None makes a time series.
        C: (outputs, states), or a vector for one output.
        D: (outputs, inputs), or 0.
        K: (states, outputs), or None for noise on the outputs alone.
        dt: The sample time of a discrete model.
        delay: The dead time of all inputs or of each, in time units. Discrete ones are whole samples.
        noise_variance: Of e, for the spread of forecasts: one number, one per output, or a covariance matrix.
        outputs: Names for the outputs.
        inputs: Names for the inputs.
    """

    _states: int
    _has_gain: bool
    _delays: Array

    def __init__(
        self,
        A: ArrayLike,
        B: ArrayLike | None,
        C: ArrayLike,
        D: ArrayLike | None = 0.0,
        K: ArrayLike | None = None,
        *,
        dt: float | None = None,
        delay: ArrayLike = 0.0,
        noise_variance: ArrayLike = 1.0,
        outputs: str | Sequence[str] | None = None,
        inputs: str | Sequence[str] | None = None,
    ) -> None:
        given = [None if m is None else finite_array(m, name) for name, m in zip("ABCDK", (A, B, C, D, K), strict=True)]
        system = shaped_system(given, dt)
        self._describe_channels((system.outputs, system.inputs), outputs, inputs, noise_variance, dt)
        self._hold_system(replace(system, delays=checked_delays(delay, (system.inputs,), self._dt), dt=self._dt))

    @property
    def dt(self) -> float | None:
        """The sample time, or None for a continuous model."""
        return None if self._continuous else self._dt or 1.0

    @property
    def delay(self) -> Any:
        """The dead time of each input, in time units: a number for one input."""
        return per_channel(self._realization.delays)

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        """Such as `"A[0,1]"`, by rows of A, B, C, D and K, and then any continuous dead times."""
        names = matrix_names(self._states, len(self._outputs), len(self._inputs), self._has_gain)
        return names + tuple(f"delay[{j}]" for j in range(len(self._parameters) - len(names)))

    def __str__(self) -> str:
        return printing.describe(self, self._headline(), printing.matrix_lines(self))

    def __repr__(self) -> str:
        return f"<StateSpace: {self._headline()}>"

    def _headline(self) -> str:
        return f"State-space model of order {self._states}, {printing.time_base(self)}"

    def _hold_system(self, system: Realization) -> None:
        """Takes on a system that has one port per input."""
        fractional = system.dt is None and system.delays.any()
        self.__dict__.update(
            _states=system.states,
            _has_gain=system.k is not None,
            _continuous=system.dt is None,
            _delays=system.delays,
            _parameters=np.concatenate([matrix_entries(system), system.delays[: len(system.delays) * fractional]]),
        )

    def _realize(self, parameters: Array) -> Realization:
        n, outputs, inputs = self._states, len(self._outputs), len(self._inputs)
        system = from_entries(parameters, n, outputs, inputs, self._has_gain, self.dt)
        fractional = self._continuous and self._delays.any()
        return replace(system, delays=parameters[len(parameters) - inputs :] if fractional else self._delays)


def _shapes(states: int, outputs: int, inputs: int, has_gain: bool) -> list[tuple[int, int]]:
    return [(states, states), (states, inputs), (outputs, states), (outputs, inputs), (states, outputs)][: 4 + has_gain]


@lru_cache(maxsize=32)
def matrix_names(states: int, outputs: int, inputs: int, has_gain: bool) -> tuple[str, ...]:
    shapes = zip("ABCDK", _shapes(states, outputs, inputs, has_gain), strict=False)
    return tuple(f"{letter}[{i},{j}]" for letter, shape in shapes for i, j in np.ndindex(shape))


def matrix_entries(system: Realization) -> Array:
    """A, B, C, D and any K, each by rows."""
    return np.concatenate([m.ravel() for m in (system.a, system.b, system.c, system.d, system.k) if m is not None])


def from_entries(
    entries: Array, states: int, outputs: int, inputs: int, has_gain: bool, dt: float | None
) -> Realization:
    matrices, first = [], 0
    for rows, columns in _shapes(states, outputs, inputs, has_gain):
        matrices.append(entries[first : first + rows * columns].reshape(rows, columns))
        first += rows * columns
    a, b, c, d = matrices[:4]
    return from_matrices(a, b, c, d, dt, matrices[4] if has_gain else None)


def shaped_system(given: Sequence[Any], dt: float | None) -> Realization:
    """From the arrays A, B, C, D and K, where vectors and numbers stand for matrices if that is unambiguous."""
    a, b, c, d, k = given
    if a is None or c is None:
        raise DataError("a state-space model needs A and C")
    a = np.atleast_2d(a) if a.size else a.reshape(0, 0)
    n = len(a)
    check_states(n)
    b = np.zeros((n, 0)) if b is None else b if b.ndim == 2 else b.reshape(-1, 1) if n != 1 else b.reshape(1, -1)
    c = c if c.ndim == 2 else c.reshape(1, -1) if n != 1 else c.reshape(-1, 1)
    shapes = _shapes(n, len(c), b.shape[1], True)
    if d is None or (d.size == 1 and d.dtype != object and not d.any()):
        d = np.zeros(shapes[3])
    matrices = [a, b, c, d, k]
    for index, (name, matrix, shape) in enumerate(zip("ABCDK", matrices, shapes, strict=True)):
        if matrix is None:
            continue
        if matrix.shape != shape and not (matrix.ndim < 2 and min(shape) <= 1 and matrix.size == shape[0] * shape[1]):
            raise DataError(
                f"{name} has shape {matrix.shape}, but {n} states, {b.shape[1]} inputs and {len(c)} outputs need "
                f"{shape}"
            )
        matrices[index] = matrix.reshape(shape)
    if len(c) == 0:
        raise DataError("C has no rows, so the model has no output")
    a, b, c, d, k = matrices
    return from_matrices(a, b, c, d, dt, k)


def checked_delays(delay: ArrayLike, shape: tuple[int, ...], dt: float | None) -> Array:
    values = finite_array(delay, "delay")
    if values.shape not in ((), shape, shape[-1:]) or (values < 0).any():
        raise DataError(
            f"delay must be one time that is not negative, or one per input or of shape {shape}, not {delay!r}"
        )
    if dt is not None and (np.abs(values / dt - np.rint(values / dt)) > 1e-6).any():
        raise DataError(
            f"the delay {delay!r} of a discrete model must be whole samples of dt={dt:g}; a continuous model takes any"
        )
    return np.broadcast_to(values, shape).copy()
