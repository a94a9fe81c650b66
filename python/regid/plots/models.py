"""Plots of a model's own properties."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from regid._types import Array
from regid.errors import DataError
from regid.plots.axes import AxesArray, panel_grid, plain, stacked_panels


def plot_hankel_singular_values(values: Array, axes: Any) -> AxesArray:
    panels = stacked_panels(axes, ["Hankel singular value"], "state")
    states, kept = np.arange(1, len(values) + 1), np.isinf(values)
    largest = values[~kept].max(initial=0) or 1.0
    least = max(values[values > 0].min(initial=largest), 1e-12 * largest)
    panels[0].bar(states[~kept], values[~kept], label="decaying")
    if kept.any():
        panels[0].bar(states[kept], 10 * largest, color="C3", label="integrating or unstable")
        panels[0].legend()
    panels[0].set_yscale("log")
    panels[0].set_ylim(least / 3, 3 * largest)
    panels[0].xaxis.get_major_locator().set_params(integer=True)
    return panels


def plot_curves(curves: Sequence[tuple[str, str, Array, Array]], axes: Any) -> AxesArray:
    """Each as (x label, y label, x, y), in a panel of its own."""
    if not curves:
        raise DataError("the model has no nonlinearity to draw")
    panels = panel_grid(axes, len(curves), min(len(curves), 3))
    for panel, (along, name, x, y) in zip(panels, curves, strict=True):
        panel.plot(x, y)
        panel.set(xlabel=plain(along), ylabel=plain(name))
    return panels
