"""Linear models as systems of python-control and SciPy."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from regid._arguments import whole_number
from regid._optional import require
from regid._types import Array
from regid.algebra import rational
from regid.algebra.realization import Realization, observer_form
from regid.errors import DataError
from regid.models.linear import LinearModel
from regid.models.polynomial import Polynomial
from regid.models.transfer_function import Rational, trimmed


def to_control(model: LinearModel, pade: int | None) -> Any:
    control = require("control", "to_control")
    # It reads a dot as the border between a system's name and a signal's.
    names = {side: [name.replace(".", "_") for name in getattr(model, side)] for side in ("inputs", "outputs")}
    dt = 0 if model._continuous else True if model._dt is None else float(model._dt)
    if (ratio := _single_ratio(model, pade)) is not None:
        return control.tf(*ratio, dt, **names)
    system = _without_delays(model._realization, pade)
    return control.ss(system.a, system.b, system.c, system.d, dt, **names)


def to_scipy(model: LinearModel, pade: int | None) -> Any:
    signal = require("scipy.signal", "to_scipy", "scipy")
    time = {} if model._continuous else {"dt": float(model._dt or 1.0)}
    ratio = _single_ratio(model, pade)
    # It drops leading coefficients of a numerator that are below 1e-14, whatever their units.
    if ratio is not None and abs(ratio[0][0]) > 1e-13:
        return signal.TransferFunction(*ratio, **time)
    system = _without_delays(model._realization, pade)
    return signal.StateSpace(system.a, system.b, system.c, system.d, **time)


def _single_ratio(model: LinearModel, pade: int | None) -> tuple[Array, Array] | None:
    """The polynomials of a model that has them, with one input and output. Several channels go as matrices, which
    python-control can use without Slycot."""
    model._require_inputs()
    if not isinstance(model, Rational | Polynomial) or len(model.inputs) + len(model.outputs) > 2:
        return None
    row = model.to_transfer_function()._rows[0]
    numerator, denominator, delay = row.numerators[0], row.denominators[0], row.delays[0]
    if not model._continuous:
        return trimmed(numerator), np.pad(denominator, (0, round(delay / (model._dt or 1.0))))
    top, bottom = rational.ratio(
        _without_delays(replace(observer_form([np.ones(1)], np.ones(1), None), delays=row.delays), pade)
    )
    return trimmed(np.convolve(numerator, top)), np.convolve(denominator, bottom)


def _without_delays(system: Realization, pade: int | None) -> Realization:
    system = system.plant()
    if system.dt is None and system.delays.any():
        if pade is None:
            raise DataError(
                f"the model has a dead time of {system.delays.max():g}, which this format cannot hold; give the order "
                "of a Padé approximation, as in pade=3, or call to_discrete(dt) first"
            )
        if whole_number(pade, "pade", 1) > 30:
            raise DataError(f"pade={pade} is beyond the limit of 30")
        system = system.with_pade(pade)
    return system.by_inputs(keep_delays=False)
