"""From discrete to continuous time: exactly, or as closely as a model can that behaves between the samples."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regid import _core
from regid._types import Array, ComplexArray
from regid.algebra.discrete import sampled, tustin
from regid.algebra.realization import Realization, from_matrices, noise_filter, steady_basis
from regid.algebra.reduction import reduced
from regid.errors import DataError

# Frequencies in radians per sample. The band that must be faithful ends at a tenth of the Nyquist frequency.
_BAND = np.pi * np.geomspace(1e-4, 0.1, 40)
_ANGLES = np.r_[_BAND, np.pi * np.linspace(0.1, 0.9995, 200)]
_BEYOND = np.pi * np.geomspace(1.003, 300, 60)
_GAIN_ERROR = 0.1
_MOST_EXCESS = 2
_SMOOTHINGS = np.geomspace(1e-6, 1e2, 17).tolist()
_MOST_STATES_TO_REFIT = 60
_ZERO_POLES = (
    'the model has poles at zero that are no delay of an input, and no continuous pole samples to zero; method="auto" '
    'gives the closest continuous model, and method="tustin" another'
)


class Choice(NamedTuple):
    """How a continuous model was made, so that a nearby one can be made alike."""

    basis: str  # "exact", or whose poles were kept while C was refitted: those of "log" or of "tustin"
    smoothing: float = 0.0
    error: float = 0.0


def exact(system: Realization, hold: str) -> Realization:
    """The continuous system that has these samples under the hold."""
    regular = _without_zero_poles(system)
    result = _logarithm(regular, hold)
    for port in np.flatnonzero((regular.delays > 0) & regular.d.any(axis=0)).tolist() if hold == "zoh" else ():
        result = _with_fractional_delay(result, port, system.dt or 1.0)
    return result


def closest(system: Realization, hold: str, *, keep_order: bool = False) -> tuple[Realization, Choice]:
    """The exact system if it is faithful between the samples, and else the closest one that is."""
    if not system.ports:
        driven, choice = closest(system.with_noise_as_input(), hold="zoh", keep_order=keep_order)
        return noise_filter(driven.a, driven.b, driven.c, None), choice
    bases = ["tustin"] * bool(np.abs(system.poles + 1).min(initial=1) > 1e-6)
    try:
        result = _logarithm(_regular(system), hold) if keep_order else exact(system, hold)
        if result.states == system.states or not keep_order:
            if wildness(result, system) <= 1:
                return result, Choice("exact")
            bases.insert(0, "log")
    except DataError:
        bases += [] if keep_order else ["log"]
    found = []
    for basis in bases:
        try:
            refit = _Refit(system, hold, basis)
        except DataError:
            continue
        faithful = next((s for s in _SMOOTHINGS if wildness(refit.result(s), system) <= 0.5), _SMOOTHINGS[-1])
        # More smoothing than that is taken for as long as it costs next to nothing.
        affordable = 1.2 * refit.error(faithful) + 1e-4
        smoothing = max(s for s in _SMOOTHINGS if s == faithful or (faithful < s < 1 and refit.error(s) <= affordable))
        result = refit.result(smoothing)
        found.append((wildness(result, system) > 1, Choice(basis, smoothing, refit.error(smoothing)), result))
    if not found:
        raise DataError("no continuous model is close to this one; reduce its order first")
    _, choice, result = min(found, key=lambda each: (each[0], each[1].error))
    return result, choice


def alike(system: Realization, hold: str, choice: Choice) -> Realization:
    if not system.ports:
        driven = alike(system.with_noise_as_input(), "zoh", choice)
        return noise_filter(driven.a, driven.b, driven.c, None)
    return (
        exact(system, hold) if choice.basis == "exact" else _Refit(system, hold, choice.basis).result(choice.smoothing)
    )


def wildness(continuous: Realization, discrete: Realization) -> float:
    """At most one if the gains agree in the band, but for what aliasing explains, and no peak hides beyond it."""
    dt, band = discrete.dt or 1.0, len(_BAND)
    # Sharp resonances fall between the points of a grid.
    peaks = np.abs(continuous.poles.imag) * dt * (1 + 1e-6)
    angles = np.sort(np.r_[_ANGLES, _BEYOND, peaks[peaks > _BAND[-1]]])
    found = np.abs(continuous.at(1j * angles / dt))
    wanted = np.abs(discrete.at(np.exp(1j * angles[angles < np.pi * 1.001])))
    # The largest sampled gain from each frequency on.
    ceiling = np.maximum.accumulate(wanted[::-1], axis=0)[::-1]
    above = ceiling[band] + 1e-9 * ceiling[band].max(axis=1, keepdims=True) + 1e-300
    nearby = ceiling[np.searchsorted(angles, np.minimum(angles[band:], np.pi) / 2)] + 0.01 * above
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.abs(found[:band] - wanted[:band]) / np.maximum(wanted[:band], above)
        excess = (found[band:] / nearby).max() - 1
        return float(np.nan_to_num(max(error.max() / _GAIN_ERROR, excess / _MOST_EXCESS), nan=np.inf))


def _regular(system: Realization) -> Realization:
    if np.abs(system.poles).min(initial=1) < 1e-12:
        raise DataError(_ZERO_POLES)
    return system


def _without_zero_poles(system: Realization) -> Realization:
    """The same system with its poles at zero turned into dead times."""
    scaled = system.rescaled()
    a, basis, depth = scaled.a, np.eye(system.states), 0
    silent = _leading_zeros(scaled)
    while basis.shape[1]:  # until it spans the modes that do not die at once
        left, values, _ = np.linalg.svd(a @ basis, full_matrices=False)
        if (kept := values > 1e-13 * max(values[0], 1)).all():
            break
        basis, depth = left[:, kept], depth + 1
        if depth > silent.max(initial=0) + 20:
            raise DataError(_ZERO_POLES)
    if depth == 0:
        return system
    basis = steady_basis(basis)
    b, d, delays = scaled.b.copy(), scaled.d.copy(), scaled.delays.copy()
    for port in range(len(system.ports)):
        for shifts in range(depth + 1):
            column = b[:, port]
            if np.linalg.norm(column - basis @ (basis.T @ column)) <= 1e-10 * np.linalg.norm(scaled.b[:, port]):
                break
            if shifts >= silent[port]:
                raise DataError(_ZERO_POLES)
            d[:, port], b[:, port] = scaled.c @ column * (shifts + 1 == silent[port]), a @ column
            delays[port] += system.dt or 1.0
    return replace(scaled, b=b, d=d, delays=delays).transformed(basis.T, basis)


def _leading_zeros(system: Realization) -> Array:
    """By port: the lags at which its pulse response has not begun."""
    counts = np.zeros(len(system.ports))
    waiting, state = ~system.d.any(axis=0), system.b
    while waiting.any() and counts.max() <= system.states:
        counts += waiting
        waiting &= (np.abs(system.c @ state) <= 1e-13 * np.abs(system.c) @ np.abs(state)).all(axis=0)
        state = system.a @ state
    return counts


def _logarithm(system: Realization, hold: str) -> Realization:
    """Each negative real pole p becomes the pair (ln |p| ± iπ) / dt, which takes one more state."""
    dt, n = system.dt or 1.0, system.states
    if n == 0:
        return replace(system, dt=None)
    poles = system.poles
    negative = int(((poles.real < 0) & (np.abs(poles.imag) < np.tan(1e-3) * np.abs(poles.real))).sum())
    log = _core.logarithm(system.a)
    if not np.isfinite(log).all():
        raise DataError(_ZERO_POLES)
    extra = steady_basis(np.linalg.svd(log.imag)[0][:, :negative])
    a = np.block([[log.real, -log.imag @ extra], [extra.T @ log.imag, extra.T @ log.real @ extra]]) / dt
    c = np.hstack([system.c, np.zeros((system.outputs, negative))])
    unit = from_matrices(a, np.eye(len(a)), c, np.zeros(c.shape), None)

    def driving(columns: Array, own_hold: str) -> tuple[Array, Array]:
        """The B that samples to these columns, and the feedthrough that sampling adds to it."""
        sampling = sampled(unit, dt, own_hold)
        b = np.linalg.solve(sampling.b, np.vstack([columns, np.zeros((negative, columns.shape[1]))]))
        return b, sampling.d @ b

    b, through = driving(system.b, hold)
    d = np.where(np.abs(system.d - through) > 1e-11 * np.abs(system.d), system.d - through, 0)
    return replace(system, a=a, b=b, c=c, d=d, k=None if system.k is None else driving(system.k, "zoh")[0], dt=None)


def _with_fractional_delay(system: Realization, port: int, dt: float) -> Realization:
    """A feedthrough after a whole delay can be the trace of a shorter, fractional one: the step response, continued
    backwards, then starts from zero within the last sample."""
    n = system.states
    joint = np.zeros((n + 1, n + 1))
    joint[:n] = np.c_[system.a, system.b[:, port]] * dt
    seen = np.c_[system.c, system.d[:, port]] / np.where(
        system.d[:, [port]] != 0, system.d[:, [port]], np.abs(system.d[:, port]).max()
    )
    grid = np.linspace(0, 1, 33)
    with np.errstate(all="ignore"):
        sizes = np.array([np.linalg.norm(seen @ _core.exponential(-share * joint)[:, n]) for share in grid])
        rising = np.flatnonzero(~(np.diff(sizes) < 0))
        share = grid[rising[0] if len(rising) else -1]
        for _ in range(60):  # Newton's method on value / slope, which has a simple root whatever the relative degree
            state = _core.exponential(-share * joint)[:, n]
            value, slope, bend = seen @ state, -seen @ joint @ state, seen @ joint @ joint @ state
            step = (value @ slope) / (slope @ slope - value @ bend)
            if not abs(step) > 1e-15 or np.linalg.norm(value) < 1e-13:
                break
            share = np.clip(share - step, 0, 1)
    if not (0 < share < 1 and np.linalg.norm(value) < 1e-9):
        return system
    b, d, delays = system.b.copy(), system.d.copy(), system.delays.copy()
    b[:, port], d[:, port] = (joint @ state)[:n] / dt, 0
    delays[port] -= share * dt
    return replace(system, b=b, d=d, delays=delays)


class _Refit:
    """Keeps continuous poles that go with the discrete ones, and fits C to the samples' frequency response. A smoothing
    term draws the continuous response towards that response without the hold, and towards zero beyond Nyquist's."""

    def __init__(self, system: Realization, hold: str, basis: str) -> None:
        dt = system.dt or 1.0
        wanted = system.at(np.exp(1j * _ANGLES))
        if basis == "log" and (system.states > _MOST_STATES_TO_REFIT or np.abs(system.poles).min() < 1e-12):
            system = reduced(system, min(system.states - 1, _MOST_STATES_TO_REFIT), keep_gain=False)[0]
        start = _logarithm(_regular(system), hold) if basis == "log" else tustin(system, dt)
        self._system = replace(start, d=system.d if hold == "zoh" else start.d)
        states = from_matrices(start.a, start.b, np.eye(start.states), np.zeros(start.b.shape), None)
        at_samples = sampled(states, dt, hold).at(np.exp(1j * _ANGLES))
        between = states.at(1j * np.r_[_ANGLES, _BEYOND] / dt)
        holding = np.sinc(_ANGLES / 2 / np.pi) * (
            np.exp(-0.5j * _ANGLES) if hold == "zoh" else np.sinc(_ANGLES / 2 / np.pi)
        )
        dynamic: ComplexArray = wanted - self._system.d
        smooth: ComplexArray = np.concatenate(
            [dynamic / holding[:, None, None], np.zeros((len(_BEYOND), *wanted.shape[1:]))]
        )
        sizes = np.maximum(np.abs(wanted), np.abs(wanted[len(_BAND) :]).max(axis=0))
        sizes = np.maximum(sizes, 1e-9 * sizes.max(axis=2, keepdims=True) + 1e-300)
        sizes = np.concatenate([sizes, sizes[[-1] * len(_BEYOND)]])
        self._equations = [
            (
                _triangle(at_samples, dynamic[:, i], sizes[: len(_ANGLES), i]),
                _triangle(between, smooth[:, i], sizes[:, i]),
            )
            for i in range(system.outputs)
        ]
        self._energy = np.square(np.abs(wanted) / sizes[: len(_ANGLES)]).sum() + 1e-300

    def _rows(self, smoothing: float) -> list[Array]:
        rows = []
        for own, smooth in self._equations:
            both = np.vstack([own, smoothing * smooth])
            norms = np.abs(both[:, :-1]).max(axis=0) + 1e-300
            rows.append(np.linalg.lstsq(both[:, :-1] / norms, both[:, -1], rcond=1e-11)[0] / norms)
        return rows

    def result(self, smoothing: float) -> Realization:
        return replace(self._system, c=np.array(self._rows(smoothing)))

    def error(self, smoothing: float) -> float:
        """The relative root mean square error of the sampled response."""
        pairs = zip(self._equations, self._rows(smoothing), strict=True)
        return float(np.sqrt(sum(np.square(own @ np.r_[row, -1]).sum() for (own, _), row in pairs) / self._energy))


def _triangle(states: ComplexArray, target: ComplexArray, sizes: Array) -> Array:
    """R of the real rows [states, target] / sizes, over all frequencies and ports."""
    rows = (
        (np.concatenate([states, target[:, None]], axis=1) / sizes[:, None])
        .transpose(0, 2, 1)
        .reshape(-1, states.shape[1] + 1)
    )
    if not np.isfinite(rows).all():
        raise DataError(_ZERO_POLES)
    return np.asarray(np.linalg.qr(np.vstack([rows.real, rows.imag]), mode="r"))
