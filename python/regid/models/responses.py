"""The responses of G = A⁻¹ B / F to each input, and their uncertainty to first order.

With w = (B / F) u, a response y changes by A⁻¹ times: -y for a coefficient of A, u / F for one of B, and -w / F for one
of F, each delayed by the coefficient's lag. A `Domain` says what filtering and delaying mean in time or in frequency.
"""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from regid import _core
from regid._types import Array
from regid.models.covariance import Covariance
from regid.models.structure import Structure, Term

Signal = NDArray[Any]
_ONE = np.ones(1)


class Domain(Protocol):
    drive: Signal

    def filter(self, numerator: Array, denominator: Array, signal: Signal) -> Signal: ...

    def solve_a(self, signals: Signal) -> Signal: ...

    def delayed(self, signal: Signal, term: Term) -> Signal:
        """(points, coefficients): the signal at each lag of the term."""


class TimeDomain:
    def __init__(self, system: _core.PolynomialSystem, drive: Array) -> None:
        self.drive = drive
        self._system = system

    def filter(self, numerator: Array, denominator: Array, signal: Signal) -> Signal:
        return _core.filter(numerator, denominator, signal)

    def solve_a(self, signals: Signal) -> Signal:
        return self._system.solve_a(signals)

    def delayed(self, signal: Signal, term: Term) -> Signal:
        padded = np.concatenate([np.zeros(term.lag + term.size - 1), signal])
        return np.lib.stride_tricks.sliding_window_view(padded, term.size)[: len(signal), ::-1]


class FrequencyDomain:
    def __init__(self, a: Array, angles: Array) -> None:
        self.drive = np.ones(len(angles), dtype=complex)
        self._angles = angles
        self._delay = np.exp(-1j * angles)
        self._a = np.moveaxis(np.polynomial.polynomial.polyval(self._delay, np.moveaxis(a, 2, 0)), 2, 0)

    def filter(self, numerator: Array, denominator: Array, signal: Signal) -> Signal:
        ratio: Signal = np.polyval(numerator[::-1], self._delay) / np.polyval(denominator[::-1], self._delay)
        return signal * ratio

    def solve_a(self, signals: Signal) -> Signal:
        solved = np.full(signals.shape, np.inf, dtype=complex)  # at a pole on the unit circle
        regular = np.linalg.slogdet(self._a)[0] != 0
        solved[regular] = np.linalg.solve(self._a[regular], signals[regular, :, None])[:, :, 0]
        return solved

    def delayed(self, signal: Signal, term: Term) -> Signal:
        return signal[:, None] * np.exp(-1j * np.outer(self._angles, np.arange(term.lag, term.lag + term.size)))


def respond(
    domain: Domain, structure: Structure, b: Array, f: Array, covariance: Covariance | None
) -> tuple[Signal, Array]:
    """(points, outputs, inputs) of the response, and of its standard deviation if there is a covariance."""
    values = np.empty((len(domain.drive), structure.outputs, structure.inputs), dtype=domain.drive.dtype)
    deviations = np.zeros(values.shape)
    for j in range(structure.inputs):
        w = np.stack([domain.filter(b[i, j], f[i, j], domain.drive) for i in range(structure.outputs)], axis=1)
        values[:, :, j] = y = domain.solve_a(w)
        if covariance is None:
            continue
        effects = []
        for term in structure.terms:
            change = np.zeros_like(w)
            if term.letter == "a":
                change[:, term.output] = -y[:, term.channel]
            elif term.letter in "bf" and term.channel == j:
                source = domain.drive if term.letter == "b" else -w[:, term.output]
                change[:, term.output] = domain.filter(_ONE, f[term.output, j], source)
            else:
                continue
            effects.append((term, domain.solve_a(change)))
        for i in range(structure.outputs):
            reaching = [(term, effect[:, i]) for term, effect in effects if effect[:, i].any()]
            if reaching:
                parameters = np.concatenate([term.offset + np.arange(term.size) for term, _ in reaching])
                slopes = np.hstack([domain.delayed(effect, term) for term, effect in reaching])
                deviations[:, i, j] = np.sqrt(covariance.propagate(parameters, slopes))
    return values, deviations
