"""Estimators of A y = (B / F) u + (C / D) e.

An order is an integer for every channel, cross terms included, a vector with one entry per input, or a matrix of
(outputs, channels). `nb` counts coefficients and `nk` is the lag of the first, so `nk=0` is direct feedthrough.
"""

from __future__ import annotations

from typing import Any

from regid._arguments import one_of
from regid.data.data import Data, require_data
from regid.estimators.polynomial_fit import fit_structure
from regid.estimators.request import Bounds, Fixed
from regid.models.polynomial import Polynomial
from regid.models.structure import Order, structure_for
from regid.options import Options
from regid.penalties.penalty import Penalty


def _fit(data: Data, orders: tuple[Order, ...], *keywords: Any, integrate_noise: bool = False) -> Polynomial:
    require_data(data)
    return fit_structure(data, structure_for(len(data._outputs), len(data._inputs), orders, integrate_noise), *keywords)


def polynomial(
    data: Data,
    *,
    na: Order = 0,
    nb: Order = 0,
    nc: Order = 0,
    nd: Order = 0,
    nf: Order = 0,
    nk: Order = 1,
    integrate_noise: bool = False,
    penalty: Penalty | None = None,
    options: Options | None = None,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
) -> Polynomial:
    """Fits A y = (B / F) u + (C / D) e by its prediction errors. It needs no starting values.

    Args:
        data: The record.
        na: The order of A.
        nb: The number of coefficients of B.
        nc: The order of C: one number, or one per output.
        nd: The order of D, likewise.
        nf: The order of F.
        nk: The lag of B's first coefficient.
        integrate_noise: Whether D has the further factor 1 − q⁻¹, for drifting disturbances.
        penalty: What is added to the sum of squared errors.
        options: How to fit.
        fixed: Values to hold, by parameter name.
        bounds: (low, high) by parameter name. None leaves a side open.
    """
    one_of(integrate_noise, "integrate_noise", (True, False))
    return _fit(data, (na, nb, nk, nc, nd, nf), penalty, options, fixed, bounds, integrate_noise=bool(integrate_noise))


def arx(
    data: Data,
    na: Order,
    nb: Order,
    nk: Order = 1,
    *,
    penalty: Penalty | None = None,
    options: Options | None = None,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
) -> Polynomial:
    """Fits A y = B u + e. With `na=0` it is FIR, and on a time series with `nb=0` it is AR. See `polynomial`."""
    return _fit(data, (na, nb, nk, 0, 0, 0), penalty, options, fixed, bounds)


def armax(
    data: Data,
    na: Order,
    nb: Order,
    nc: Order,
    nk: Order = 1,
    *,
    penalty: Penalty | None = None,
    options: Options | None = None,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
) -> Polynomial:
    """Fits A y = B u + C e. On a time series with `nb=0` it is ARMA. See `polynomial`."""
    return _fit(data, (na, nb, nk, nc, 0, 0), penalty, options, fixed, bounds)


def oe(
    data: Data,
    nb: Order,
    nf: Order,
    nk: Order = 1,
    *,
    penalty: Penalty | None = None,
    options: Options | None = None,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
) -> Polynomial:
    """Fits the output-error model y = (B / F) u + e. See `polynomial`."""
    return _fit(data, (0, nb, nk, 0, 0, nf), penalty, options, fixed, bounds)


def bj(
    data: Data,
    nb: Order,
    nc: Order,
    nd: Order,
    nf: Order,
    nk: Order = 1,
    *,
    penalty: Penalty | None = None,
    options: Options | None = None,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
) -> Polynomial:
    """Fits the Box-Jenkins model y = (B / F) u + (C / D) e. See `polynomial`."""
    return _fit(data, (0, nb, nk, nc, nd, nf), penalty, options, fixed, bounds)
