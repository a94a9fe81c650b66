"""The model A y = (B / F) u + (C / D) e."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from regid import _core
from regid._arguments import finite_array, frozen, positive_number, whole_number
from regid._types import Array, ComplexArray
from regid.data.data import Data
from regid.data.signals import channel_names, squeezed
from regid.errors import DataError
from regid.models import coefficients, matching, printing, responses
from regid.models.forecast import Forecast
from regid.models.parametric import Parametric
from regid.models.structure import Structure

_NO_STATE = np.zeros(0)
_FORGOTTEN = 1e-6  # the share of a missing input's effect that a prediction may still hold


class Polynomial(Parametric):
    """A y = (B / F) u + (C / D) e, in deviations from an operating point.

    Each polynomial ascends in the delay q⁻¹, with its leading one or its delay zeros: a vector for one input and
    output, else (outputs, channels, lags). Those left out are one, and without `b` the model is a time series.

    Args:
        a: Between outputs.
        b: From each input.
        c: The numerator of each output's noise filter, on the diagonal.
        d: Its denominator.
        f: The denominator of each entry of `b`.
        dt: The sample time. Without it, time counts in samples.
        integrate_noise: Whether D has the further factor 1 − q⁻¹.
        noise_variance: Of e, for the spread of forecasts: one number, or one per output.
        outputs: Names for the outputs.
        inputs: Names for the inputs.
    """

    _structure: Structure
    _levels: Array  # the operating point of the outputs, then of the inputs
    _drift: Array
    _dt: float | None
    _outputs: tuple[str, ...]
    _inputs: tuple[str, ...]
    _noise_variances: Array  # of a model that has no report
    _keywords: tuple[Any, Any, Any, Any] = (None, None, None, None)  # penalty, options, fixed and bounds, for refine

    def __init__(
        self,
        a: ArrayLike | None = None,
        b: ArrayLike | None = None,
        c: ArrayLike | None = None,
        d: ArrayLike | None = None,
        f: ArrayLike | None = None,
        dt: float | None = None,
        *,
        integrate_noise: bool = False,
        noise_variance: ArrayLike = 1.0,
        outputs: str | Sequence[str] | None = None,
        inputs: str | Sequence[str] | None = None,
    ) -> None:
        structure, parameters = coefficients.parse({"a": a, "b": b, "c": c, "d": d, "f": f}, bool(integrate_noise))
        variances = finite_array(noise_variance, "noise_variance")
        if variances.shape not in ((), (structure.outputs,)) or (variances < 0).any():
            raise DataError(
                f"noise_variance must be one number or one per output, and not negative: {noise_variance!r}"
            )
        self.__dict__.update(
            _structure=structure,
            _parameters=parameters,
            _levels=np.zeros(structure.outputs + structure.inputs),
            _drift=np.zeros(structure.outputs),
            _dt=None if dt is None else positive_number(dt, "dt"),
            _outputs=channel_names(outputs, None, "y", structure.outputs),
            _inputs=channel_names(inputs, None, "u", structure.inputs),
            _noise_variances=np.full(structure.outputs, variances),
        )

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """Such as `"b[3]"` for a lag, or with several channels `"b[0,1,3]"` for an output, an input and a lag."""
        return self._structure.parameter_names

    @property
    def a(self) -> Array:
        """The coefficients of A."""
        return self._polynomial("a")

    @property
    def b(self) -> Array:
        """The coefficients of B."""
        return self._polynomial("b")

    @property
    def c(self) -> Array:
        """The coefficients of C."""
        return self._polynomial("c")

    @property
    def d(self) -> Array:
        """The coefficients of D, without the integrator of `integrate_noise`."""
        return self._polynomial("d")

    @property
    def f(self) -> Array:
        """The coefficients of F."""
        return self._polynomial("f")

    @property
    def integrate_noise(self) -> bool:
        """Whether D has the further factor 1 − q⁻¹."""
        return self._structure.integrate_noise

    @property
    def dt(self) -> float | None:
        """The sample time, or None if time counts in samples."""
        return self._dt

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the outputs."""
        return self._outputs

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs."""
        return self._inputs

    @property
    def operating_point(self) -> tuple[Any, Any]:
        """(inputs, outputs) of an equilibrium, each a number for one channel and else an array."""
        return split_levels(self._levels, self._structure.outputs)

    @property
    def drift(self) -> Any:
        """The constant of each output's equation. It is zero unless the model has no equilibrium, as with a trend."""
        return _per_channel(self._drift)

    @cached_property
    def poles(self) -> ComplexArray:
        """Those of A and of each F, and with one input and output those at zero that delay the input."""
        f = self._matrix("f").reshape(-1, self._matrix("f").shape[2])
        orders = self._structure.nf.ravel()
        poles = np.concatenate(
            [self._system.a_roots(), *(np.roots(row[: n + 1]) for row, n in zip(f, orders, strict=True))]
        )
        delays = max(len(self.b) - 1 - len(poles), 0) if self._structure.is_scalar else 0
        return np.concatenate([poles, np.zeros(delays)])

    @property
    def zeros(self) -> ComplexArray:
        """Those of B / (A F) as a function of z, for a model with one input and one output."""
        if not self._structure.is_scalar or not self._inputs:
            raise DataError("zeros are defined for one input and one output; take np.roots of an entry of b instead")
        return np.roots(np.pad(self.b, (0, len(self.poles) + 1 - len(self.b)))).astype(complex)

    @property
    def is_stable(self) -> bool:
        """Whether all poles lie inside the unit circle."""
        return self._system.is_stable()

    @property
    def gain(self) -> Any:
        """The static gain: a number, or (outputs, inputs)."""
        gain = self.frequency_response([0.0])[0].real
        return float(gain) if self._structure.is_scalar else gain

    def simulate(self, u: ArrayLike | Data, initial_state: ArrayLike | Data | None = None) -> Array:
        """The outputs that these inputs cause, without noise.

        Args:
            u: (samples,) or (samples, inputs), or a record whose inputs to use.
            initial_state: None for rest at the operating point, a state such as `report.initial_state`, or a past
                record, to go on from where it ended.
        """
        if isinstance(u, Data):
            u = matching.matched(self, u)._only("simulate")[len(self._outputs) :].T
        inputs = matching.input_signals(self, u)
        if isinstance(initial_state, Data):
            return self.forecast(initial_state, len(inputs), inputs).y
        return squeezed(self._system.simulate(inputs, self._state(initial_state)))

    def predict(self, data: Data, horizon: int | float = 1) -> Array:
        """Each output from the inputs so far and the outputs up to `horizon` samples before, starting from rest.

        A missing output is replaced by its prediction. Predictions that depend on a missing input are NaN.
        """
        record = matching.matched(self, data)
        signals = record._only("predict")
        steps = matching.core_horizon(horizon, len(record))
        predictions = self._system.predict(record._parts[0], steps, _NO_STATE)
        gaps = np.isnan(signals[len(self._outputs) :])
        for j in np.flatnonzero(gaps.any(axis=1)).tolist():
            predictions[self._affected(j, gaps[j], steps)] = np.nan
        return squeezed(predictions)

    def forecast(self, past: Data, steps: int, u: ArrayLike | None = None) -> Forecast:
        """The outputs in the `steps` samples after a record.

        Args:
            past: The record so far.
            steps: How far to look ahead.
            u: The inputs during those steps, unless the model is a time series.
        """
        record = matching.matched(self, past, "past")
        signals = record._only("a forecast")
        count, outputs = whole_number(steps, "steps", 1), len(self._outputs)
        future = matching.future_inputs(self, signals[outputs:], u, count, self._structure.longest_lag)
        y = np.vstack([signals[:outputs].T, np.full((count, outputs), np.nan)])
        extended = _core.Experiment(y, np.vstack([signals[outputs:].T, future]))
        expected = self._system.predict_from_fitted_starts(extended, 1, True, False)[-count:]
        # Noise has been piling up since each output was last measured.
        waited = (~np.isnan(y))[::-1].argmax(axis=0).clip(count) - count
        noise = np.stack([self._system.noise_response(i, count + waited.max()) for i in range(outputs)], axis=2)
        variance = np.einsum("tik,kl,til->ti", noise, self._noise_covariance(), noise).cumsum(axis=0)
        std = np.sqrt(np.take_along_axis(variance, np.arange(count)[:, None] + waited, axis=0))
        time = record._starts[0] + (len(record) + np.arange(count)) * (record.dt or 1.0)
        return Forecast(squeezed(expected), squeezed(std), time)

    @overload
    def impulse_response(self, n: int, *, std: Literal[False] = False) -> Array: ...
    @overload
    def impulse_response(self, n: int, *, std: Literal[True]) -> tuple[Array, Array]: ...
    def impulse_response(self, n: int, *, std: bool = False) -> Any:
        """Lags 0 to n − 1 after a pulse of height one: a vector, or (n, outputs, inputs).

        With `std=True`, a pair of that and its standard deviation.
        """
        return self._respond(responses.TimeDomain(self._system, np.eye(1, whole_number(n, "n", 1))[0]), std)

    @overload
    def step_response(self, n: int, *, std: Literal[False] = False) -> Array: ...
    @overload
    def step_response(self, n: int, *, std: Literal[True]) -> tuple[Array, Array]: ...
    def step_response(self, n: int, *, std: bool = False) -> Any:
        """The first n samples after a unit step, as for `impulse_response`."""
        return self._respond(responses.TimeDomain(self._system, np.ones(whole_number(n, "n", 1))), std)

    @overload
    def frequency_response(self, omega: ArrayLike, *, std: Literal[False] = False) -> ComplexArray: ...
    @overload
    def frequency_response(self, omega: ArrayLike, *, std: Literal[True]) -> tuple[ComplexArray, Array]: ...
    def frequency_response(self, omega: ArrayLike, *, std: bool = False) -> Any:
        """The complex gain at frequencies in radians per time unit: a vector, or (points, outputs, inputs).

        With `std=True`, a pair of that and the root mean square size of its complex error.
        """
        angles = finite_array(omega, "omega").ravel() * (self._dt or 1.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._respond(responses.FrequencyDomain(self._matrix("a"), angles), std)

    def __str__(self) -> str:
        return printing.describe(self, self._structure, self._report)

    def __repr__(self) -> str:
        return f"<Polynomial: {printing.headline(self._structure, self._dt)}>"

    @cached_property
    def _system(self) -> _core.PolynomialSystem:
        return _core.PolynomialSystem(self._structure.layout, self._parameters, self._levels, self._drift)

    def _matrix(self, letter: str) -> Array:
        return coefficients.coefficients(self._structure, self._parameters, letter)

    def _polynomial(self, letter: str) -> Array:
        matrix = self._matrix(letter)
        return frozen(matrix.ravel() if self._structure.is_scalar else matrix)

    def _respond(self, domain: responses.Domain, std: bool) -> Any:
        if not self._inputs:
            raise DataError("a time series has no input to respond to")
        pair = responses.respond(
            domain, self._structure, self._matrix("b"), self._matrix("f"), self._covariance if std else None
        )
        value, deviation = (part[:, 0, 0] if self._structure.is_scalar else part for part in pair)
        return (value, deviation) if std else value

    def _state(self, initial_state: ArrayLike | None) -> Array:
        if initial_state is None:
            return _NO_STATE
        state, size = finite_array(initial_state, "initial_state"), self._structure.layout.state_size(False)
        if state.ndim > 1 or state.size != size:
            raise DataError(f"initial_state has shape {state.shape}, but this model has {size} states")
        return state.ravel()

    def _noise_covariance(self) -> Array:
        if self._report is None:
            return np.diag(self._noise_variances)
        mean_squares = np.diag(self._report.error_covariance)
        stretch = np.sqrt(self._report.noise_variance / np.where(mean_squares > 0, mean_squares, math.inf))
        covariance: Array = self._report.error_covariance * np.outer(stretch, stretch)
        return covariance

    def _affected(self, input_index: int, gaps: Any, horizon: int) -> Any:
        """(samples, outputs): whether a prediction still depends on one of an input's gaps."""
        pulse = np.zeros((len(gaps), len(self._inputs)))
        pulse[0, input_index] = 1
        centred = _core.PolynomialSystem(self._structure.layout, self._parameters, 0 * self._levels, 0 * self._drift)
        effect = np.abs(
            centred.predict(_core.Experiment(np.zeros((len(gaps), len(self._outputs))), pulse), horizon, _NO_STATE)
        )
        felt = effect > _FORGOTTEN * effect.max(axis=0)
        first, last = felt.argmax(axis=0), len(gaps) - 1 - felt[::-1].argmax(axis=0)
        before = np.r_[0, np.cumsum(gaps)]  # the gaps before each row
        rows = np.arange(len(gaps))[:, None]
        return felt.any(axis=0) & (before[(rows - first + 1).clip(0)] > before[(rows - last).clip(0)])


def _per_channel(values: Array) -> Any:
    return float(values[0]) if len(values) == 1 else values.copy()


def split_levels(levels: Array, outputs: int) -> tuple[Any, Any]:
    """An operating point as (inputs, outputs), from the core's order."""
    return _per_channel(levels[outputs:]), _per_channel(levels[:outputs])
