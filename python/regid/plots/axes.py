"""What all plots share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from regid._optional import require
from regid.errors import DataError

AxesArray: TypeAlias = NDArray[Any]


def plain(text: str) -> str:
    """A user's text as a label that matplotlib does not read as mathematics."""
    return text.replace("$", r"\$")


def time_panels(axes: Any, channels: Sequence[str], dt: float | None) -> AxesArray:
    return stacked_panels(axes, channels, "time" if dt else "sample")


def stacked_panels(axes: Any, channels: Sequence[str], along: str) -> AxesArray:
    """One labelled panel per channel, over a common axis: the given axes, or those of a new figure."""
    if axes is None:
        size = (9, 1.2 + 2.2 * len(channels))
        _, axes = require("matplotlib.pyplot", "plotting").subplots(
            len(channels), sharex=True, figsize=size, layout="constrained"
        )
    panels: AxesArray = np.ravel(axes)
    if len(panels) != len(channels):
        raise DataError(f"this plot needs {len(channels)} axes, but got {len(panels)}")
    for panel, name in zip(panels, channels, strict=True):
        panel.set_ylabel(plain(name))
        panel.grid(alpha=0.3)
    panels[-1].set_xlabel(along)
    return panels
