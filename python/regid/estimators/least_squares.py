"""The solver behind the iterative estimators, on a user's own function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regid import _core
from regid._arguments import finite_array, real_array
from regid._types import Array
from regid.errors import DataError, warn
from regid.estimators import outcome
from regid.estimators.request import Bounds, Fixed, build_request
from regid.models.covariance import Covariance
from regid.models.parametric import Parametric, numbered_names
from regid.models.structure import MOST_PARAMETERS
from regid.options import Options
from regid.penalties.l1 import L1, L1L2
from regid.penalties.l2 import L2, Prior

_MODEL_OPTIONS = ("offset", "initial_state", "focus", "stable", "output_weight")
_BAD_START = "the residuals are not finite at the start; choose a start at which the function is defined"


class LeastSquaresResult(Parametric):
    """The parameters that `least_squares` found, with `covariance`, `standard_errors` and `report`."""

    _names: tuple[str, ...]

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The keys of the start, or `"x[0]"`, `"x[1]"` and so on."""
        return self._names

    def __repr__(self) -> str:
        rows = zip(self._names, self.parameters, self.standard_errors, strict=True)
        lines = [f"  {name} = {value:.8g} (±{error:.2g})" for name, value, error in rows]
        return "\n".join(
            [f"Least squares, {self.report.stop_reason}", *lines, f"Objective: {self.report.objective:.8g}"]
        )


class _CheckedFunctions:
    """The user's functions, held to the shape that the residuals had at first."""

    def __init__(self, residuals: Callable[[Array], ArrayLike], jacobian: Callable[[Array], ArrayLike] | None) -> None:
        self._residuals, self._jacobian = residuals, jacobian
        self._shape: tuple[int, ...] | None = None
        self.count = 0

    def residuals(self, parameters: Array) -> Array:
        values = real_array(self._residuals(parameters), "what residuals returns")
        if values.shape != self._shape:
            if self._shape is not None:
                raise DataError(
                    f"residuals returned shape {values.shape} at {parameters}, but {self._shape} at the start"
                )
            self._shape, self.count = values.shape, values.size
        return values

    def jacobian(self, parameters: Array) -> Array:
        assert self._jacobian is not None
        values = real_array(self._jacobian(parameters), "what jacobian returns")
        shape = (self.count, len(parameters))
        if values.shape != shape and not (min(shape) == 1 and values.shape == (max(shape),)):
            raise DataError(f"jacobian returned shape {values.shape}, but (residuals, parameters) is {shape}")
        if not np.isfinite(values).all():
            raise DataError(f"jacobian returned NaN or infinity at {parameters}, where the residuals are finite")
        return values.reshape(shape)


def least_squares(
    residuals: Callable[[Array], ArrayLike],
    start: ArrayLike | Mapping[str, float],
    *,
    jacobian: Callable[[Array], ArrayLike] | None = None,
    bounds: Bounds | tuple[ArrayLike, ArrayLike] | None = None,
    penalty: L1 | L2 | L1L2 | Prior | None = None,
    options: Options | None = None,
    fixed: Fixed | None = None,
) -> LeastSquaresResult:
    """Minimises the sum of squared residuals plus a penalty.

    Args:
        residuals: From a vector of parameters to an array. Where it returns NaN, the solver takes a shorter step.
        start: A vector, or a dict that also names the parameters.
        jacobian: From the same vector to (residuals, parameters). By default, finite differences.
        bounds: (low, high) by parameter name, or a pair (lower, upper) of numbers or vectors. The function is never
            called outside them.
        penalty: What is added to the sum of squares.
        options: `loss`, `max_iterations`, `tolerance`, `callback` and `progress` apply.
        fixed: Values to hold, by parameter name.
    """
    options = outcome.checked_options(options)
    for name in _MODEL_OPTIONS if options is not outcome.DEFAULT_OPTIONS else ():
        if getattr(options, name) != getattr(outcome.DEFAULT_OPTIONS, name):
            raise DataError(
                f"least_squares cannot honour {name}={getattr(options, name)!r}, which is for dynamic models"
            )
    initial = np.atleast_1d(finite_array(list(start.values()) if isinstance(start, Mapping) else start, "start"))
    if initial.ndim != 1 or not 1 <= len(initial) <= MOST_PARAMETERS:
        raise DataError(f"start has shape {initial.shape}, but must be a vector of 1 to {MOST_PARAMETERS} values")
    names = tuple(start) if isinstance(start, Mapping) else numbered_names(len(initial))
    request = build_request(names, penalty, fixed, _bounds_by_name(bounds, names), initial)
    functions = _CheckedFunctions(residuals, jacobian)
    limits = (options.loss == "huber", options.max_iterations or 0, options.tolerance or 0)
    try:
        with outcome.observer(options) as observe, np.errstate(all="ignore"):
            slopes = None if jacobian is None else functions.jacobian
            estimate = _core.least_squares(functions.residuals, slopes, initial, request, *limits, observe)
    except _core.Failure as failure:
        raise outcome.failure_error(failure, "residuals", _BAD_START) from None

    report = outcome.static_report(estimate, names, functions.count, penalty, options, initial)
    result = LeastSquaresResult()
    covariance = Covariance(len(names), [(0, estimate)])
    result.__dict__.update(_names=names, _parameters=estimate.parameters, _covariance=covariance, _report=report)
    if report.warnings:
        warn(report.warnings)
    return result


def _bounds_by_name(bounds: Any, names: tuple[str, ...]) -> Any:
    if bounds is None or isinstance(bounds, Mapping):
        return bounds
    try:
        lower, upper = (np.broadcast_to(side, len(names)).tolist() for side in bounds)
    except (TypeError, ValueError):
        raise DataError(
            f"bounds must be a dict, or (lower, upper) for {len(names)} parameters, not {bounds!r}"
        ) from None
    return dict(zip(names, zip(lower, upper, strict=True), strict=True))
