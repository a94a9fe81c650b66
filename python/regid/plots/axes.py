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
    """One labelled panel per channel, over a common axis."""
    panels = panel_grid(axes, len(channels), 1, shared=True)
    for panel, name in zip(panels, channels, strict=True):
        panel.set_ylabel(plain(name))
    panels[-1].set_xlabel(along)
    return panels


def panel_grid(axes: Any, count: int, columns: int, *, shared: bool = False) -> AxesArray:
    """The given axes, or those of a new figure, row by row."""
    if axes is None:
        rows = -(-count // columns)
        size = (9 if shared and columns == 1 else 1.5 + 3.5 * columns), 1.2 + (2.2 if shared else 2.8) * rows
        _, grid = require("matplotlib.pyplot", "plotting").subplots(
            rows, columns, sharex=shared, figsize=size, layout="constrained"
        )
        axes = np.ravel(grid)[:count]
        for spare in np.ravel(grid)[count:]:
            spare.remove()
    panels: AxesArray = np.ravel(axes)
    if len(panels) != count:
        raise DataError(f"this plot needs {count} axes, but got {len(panels)}")
    for panel in panels:
        panel.grid(alpha=0.3)
    return panels
