"""Detrending, filtering and resampling of one signal, which may have gaps."""

from __future__ import annotations

import math

import numpy as np

from regid import _core
from regid._types import Array

_BUTTERWORTH_ORDER = 4
_SINC_LOBES = 12
_PHASES = 5040


def detrended(signal: Array, *, line: bool) -> Array:
    """The signal less its mean, or its least-squares line."""
    missing = np.isnan(signal)
    known = np.flatnonzero(~missing) if missing.any() else slice(None)
    if missing.all():
        return signal
    centred: Array = signal - signal[known].mean()
    if line and len(centred[known]) > 1:
        time = np.arange(float(len(signal)))
        time -= time[known].mean()
        time *= time[known] @ centred[known] / (time[known] @ time[known])
        centred -= time
    return centred


def _bridged(signal: Array) -> Array:
    """The signal with straight lines across its gaps."""
    missing = np.isnan(signal)
    if missing.all() or not missing.any():
        return signal
    known = np.flatnonzero(~missing)
    return np.interp(np.arange(len(signal)), known, signal[known])


def butterworth(signal: Array, cutoff: float, *, highpass: bool) -> Array:
    """A causal filter with its cutoff in radians per sample. It starts settled at the signal's opening level."""
    filled = _bridged(signal)
    level = filled[: math.ceil(math.pi / cutoff)].mean()
    filtered: Array = filled - level
    k = math.tan(cutoff / 2)  # the bilinear transform, exact at the cutoff
    for section in range(_BUTTERWORTH_ORDER // 2):
        damping = 2 * math.sin(math.pi * (2 * section + 1) / (2 * _BUTTERWORTH_ORDER))
        poles = np.array([1 + damping * k + k * k, 2 * (k * k - 1), 1 - damping * k + k * k])
        zeros = np.array([1.0, -2, 1]) if highpass else k * k * np.array([1.0, 2, 1])
        filtered = _core.filter(zeros / poles[0], poles / poles[0], filtered)
    filtered += 0 if highpass else level
    if filled is not signal:
        filtered[np.isnan(signal)] = np.nan
    return filtered


def _windowed_sinc(signal: Array, positions: Array, ratio: float) -> Array:
    """Band-limited values at fractional positions, without what a sample time `ratio` times as long would alias."""
    stretch = ratio / 0.8 if ratio > 1 else 1.0  # the stop band then begins at the new Nyquist frequency
    reach = math.ceil(_SINC_LOBES * stretch)
    padded = np.pad(signal, reach + math.ceil(ratio) + 1, mode="reflect", reflect_type="odd")
    windows = np.lib.stride_tricks.sliding_window_view(padded[math.ceil(ratio) + 2 :], 2 * reach)
    # Positions are rounded to a 5040th of the longer sample time or better, so that few sets of taps are needed.
    steps = math.ceil(_PHASES / math.ceil(ratio))
    rows, phases = np.divmod(np.rint(positions * steps).astype(np.intp), steps)
    values = np.empty(len(positions))
    order = np.argsort(phases.astype(np.int16), kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(phases[order])) + 1):
        distance = np.arange(1 - reach, reach + 1) - phases[group[0]] / steps
        angle = np.pi * distance / reach
        taps = np.sinc(distance / stretch) * (0.42 + 0.5 * np.cos(angle) + 0.08 * np.cos(2 * angle))
        for batch in np.array_split(group, 1 + len(group) * reach // 2**15):
            values[batch] = windows[rows[batch]] @ (taps / taps.sum())
    return values


def resampled(signal: Array, ratio: float, hold: str | None) -> Array:
    """The signal at `ratio` times its sample time. `hold` is that of an input, or None for an output."""
    positions = np.arange(math.floor((len(signal) - 1) / ratio + 1e-9) + 1) * ratio
    if ratio <= 1 and hold == "zoh":
        return signal[(positions + 1e-9).astype(np.intp)]
    if ratio <= 1 and hold == "foh":
        values: Array = np.interp(positions, np.arange(len(signal)), _bridged(signal))
    else:
        # A held input acts half a sample late. Its new samples are read later by the difference, to keep the delay.
        values = _windowed_sinc(_bridged(signal), positions + ((ratio - 1) / 2 if hold == "zoh" else 0), ratio)
    missing = np.isnan(signal)
    if missing.any():
        # A new sample is missing if most of the time that it stands for is.
        edges = np.arange(len(signal) + 1) - 0.5
        low, high = np.maximum(positions - ratio / 2, edges[0]), np.minimum(positions + ratio / 2, edges[-1])
        count = np.r_[0, np.cumsum(missing)]
        values[np.interp(high, edges, count) - np.interp(low, edges, count) >= (high - low) * 0.499] = np.nan
    return values
