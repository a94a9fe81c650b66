"""Signals and their names, from whatever the user holds them in."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from regid._arguments import listing, real_array, whole_number
from regid._types import Array
from regid.errors import DataError

Channels: TypeAlias = str | int | Sequence[str | int]

LARGEST_VALUE = 1e140
_MOST_CHANNELS_OF_A_SHORT_RECORD = 8


def as_signals(values: Any, name: str) -> Array:
    """A (samples,) or (samples, channels) array."""
    array = real_array(values, name)
    if not 1 <= array.ndim <= 2:
        raise DataError(f"{name} has shape {array.shape}, but signals are (samples,) or (samples, channels)")
    return array


def lies_in_rows(signals: Array) -> bool:
    return signals.ndim == 2 and signals.shape[1] > max(signals.shape[0], _MOST_CHANNELS_OF_A_SHORT_RECORD)


def squeezed(signals: Array) -> Array:
    """(samples, channels), or (samples,) for one channel."""
    return signals[:, 0] if signals.shape[1] == 1 else signals


@lru_cache(maxsize=64)
def default_names(letter: str, count: int) -> tuple[str, ...]:
    return (letter,) if count == 1 else tuple(f"{letter}{i}" for i in range(count))


def channel_names(names: str | Sequence[str] | None, values: Any, letter: str, count: int) -> tuple[str, ...]:
    """The names given, else those of a pandas object, else y0, y1, ... or u0, u1, ..."""
    if names is None:
        if values is None or type(values) is np.ndarray:
            return default_names(letter, count)
        labels = tuple(getattr(values, "columns", [getattr(values, "name", None)]))
        usable = all(isinstance(label, str) for label in labels) and len(set(labels)) == count
        return labels if usable else default_names(letter, count)
    given = (names,) if isinstance(names, str) else tuple(names)
    argument = "outputs" if letter == "y" else "inputs"
    if len(given) != count or not all(isinstance(name, str) for name in given):
        raise DataError(f"{argument} must hold one name for each of the {count} channels of {letter}, not {names!r}")
    if len(set(given)) != count:
        raise DataError(f"{argument} repeats a name: {listing(given)}")
    return given


def channel_positions(wanted: Channels | None, names: Sequence[str], kind: str) -> list[int]:
    """Where the channels are, given by name or position. None stands for all."""
    if wanted is None:
        return list(range(len(names)))
    positions = []
    for channel in [wanted] if isinstance(wanted, str) or np.ndim(wanted) == 0 else wanted:  # type: ignore[union-attr]
        if isinstance(channel, str):
            position = names.index(channel) if channel in names else len(names)
        else:
            position = whole_number(channel, f"the position of an {kind}")
        if position >= len(names):
            raise DataError(f"there is no {kind} {channel!r}; the {kind}s are {listing(names, 20) or 'none'}")
        positions.append(position)
    return positions


def refuse_unusable(signals: Array, names: Sequence[str], *, allow_missing: bool = True) -> None:
    """Names the first entry of (samples, channels) that is infinite, too large to square, or missing."""
    bad = np.abs(signals) > LARGEST_VALUE if allow_missing else ~(np.abs(signals) <= LARGEST_VALUE)
    if not bad.any():
        return
    row, channel = np.argwhere(bad)[0]
    value = signals[row, channel]
    if np.isnan(value):
        raise DataError(f"channel {names[channel]!r} is missing at row {row}; this needs every input, so fill it in")
    cause = "is infinite" if np.isinf(value) else f"is {value:g}, beyond the limit of {LARGEST_VALUE:g},"
    raise DataError(f"channel {names[channel]!r} {cause} at row {row}; mark it as missing with NaN")
