"""Plots against the strength of a penalty."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from regid.plots.axes import AxesArray, stacked_panels

if TYPE_CHECKING:
    from regid.regression.path import RegressionPath


def plot_path(path: RegressionPath, axes: Any) -> AxesArray:
    panels = stacked_panels(axes, ["parameters"] + ["mean squared error"] * (path.best is not None), "strength")
    parameters = path.parameters.reshape(len(path.strengths), -1)
    if parameters.any():
        panels[0].plot(path.strengths, parameters[:, parameters.any(axis=0)], linewidth=1)
    if path.best is not None and path.errors is not None and path.standard_errors is not None:
        low, high = path.errors - path.standard_errors, path.errors + path.standard_errors
        panels[1].plot(path.strengths, path.errors, label="on rows left out")
        panels[1].fill_between(path.strengths, low, high, alpha=0.2, label="± 1 standard error")
        for panel in panels:
            panel.axvline(path.strengths[path.best], color="0.3", linestyle="--", linewidth=1, label="chosen")
        panels[1].legend()
    for panel in panels:
        panel.set_xscale("log")
    return panels
