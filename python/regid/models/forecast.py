"""Predictions beyond the end of a record."""

from __future__ import annotations

from dataclasses import dataclass

from regid._types import Array


@dataclass(frozen=True, eq=False)
class Forecast:
    """Future outputs, as (steps,) for one output and else (steps, outputs).

    Attributes:
        y: Their expected values.
        std: Their standard deviations due to noise still to come. The model itself is taken as exact.
        time: The time of each step.
    """

    y: Array
    std: Array
    time: Array
