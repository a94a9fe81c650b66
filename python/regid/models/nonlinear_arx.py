"""The model y(t) = f(past outputs, inputs) + e(t)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from regid import _core
from regid._types import Array
from regid.data.data import Data
from regid.errors import EstimationError
from regid.mappings import NO_MAPPING, Mapping, Monomials
from regid.models import printing
from regid.models.model import System, per_channel
from regid.models.nonlinear import NonlinearModel
from regid.models.polynomial import Polynomial
from regid.tracing.program import Program

if TYPE_CHECKING:
    from regid.plots.axes import AxesArray


@dataclass(frozen=True, eq=False)
class Equation:
    """One output: offset + scale (linear terms + mapping), of regressors less their centres over their scales."""

    output: int
    signals: tuple[tuple[int, int], ...]  # (channel, lag)
    custom: Program | None  # from those to the user's regressors
    regressors: tuple[int, ...]  # among the signals and then the user's
    labels: tuple[str, ...]
    centres: Array
    scales: Array
    ranges: Array  # (signals, 2): what the record spanned
    nonlinear: tuple[int, ...]  # among the regressors
    mapping: Mapping
    scale: float

    @property
    def size(self) -> int:
        return len(self.regressors) + self.mapping._size(len(self.nonlinear))

    @property
    def names(self) -> list[str]:
        return [*self.labels, *self.mapping._names([self.labels[k] for k in self.nonlinear], np.zeros(0))]

    def core(self) -> _core.NarxEquation:
        signals = np.array(self.signals, dtype=np.int32)
        mapping = self.mapping._core(len(self.nonlinear))
        return _core.NarxEquation(
            self.output,
            signals,
            self.custom.graph if self.custom else None,
            self.regressors,
            self.centres,
            self.scales,
            self.nonlinear,
            mapping,
            self.scale,
        )


class NonlinearARX(NonlinearModel):
    """What `nlarx` returns. Monomials have parameters in the user's units, and a network for normalised signals."""

    _equations: tuple[Equation, ...]
    _offsets: Array

    @cached_property
    def parameter_names(self) -> tuple[str, ...]:
        """Such as `"y(t-1)"`, `"y(t-1)*u(t-2)^2"` or `"weight[3,0]"`, with several outputs after `"y0:"`."""
        several = len(self._outputs) > 1
        return tuple(f"{self._outputs[own.output]}:" * several + name for own in self._equations for name in own.names)

    @property
    def regressors(self) -> Any:
        """Their names, or with several outputs a tuple of those."""
        return self._equations[0].labels if len(self._outputs) == 1 else tuple(own.labels for own in self._equations)

    @property
    def offset(self) -> Any:
        """The constant of each output's equation."""
        return per_channel(self._offsets)

    def linearize(self, u: ArrayLike | None = None, y: ArrayLike | None = None) -> Polynomial:
        """The ARX model of small deviations from constant signals.

        Args:
            u: The inputs. By default those of the operating point.
            y: The outputs. By default their equilibrium at those inputs.
        """
        count = len(self._outputs)
        point = np.concatenate([self._levels[:count], self._constants(u, "u")])
        if y is not None:
            point[:count] = self._constants(y, "y")
        elif (equilibrium := self._equilibrium(point)) is None:
            raise EstimationError(f"no equilibrium was found at u = {point[count:]}; give y as well")
        else:
            point = equilibrium
        values, slopes = self._at_constants(point)
        a = -slopes[:, :count]
        a[:, :, 0] = np.eye(count)
        return self._linear(a, slopes[:, count:] if self._inputs else None, None, point, values - point[:count])

    def plot_nonlinearity(self, axes: Any = None) -> AxesArray:
        """Draws each output against each lagged signal, with the others at the operating point. Returns the axes."""
        from regid.plots.models import plot_curves

        curves, channels = [], self._outputs + self._inputs
        for own, parameters, offset in zip(self._equations, self._parts, self._offsets, strict=True):
            for k, (channel, lag) in enumerate(own.signals):
                lagged = np.tile(self._levels[[c for c, _ in own.signals]], (200, 1))
                lagged[:, k] = np.linspace(own.ranges[k, 0], own.ranges[k, 1], 200)
                values = offset + own.core().evaluate(parameters, lagged, False)[0]
                curves.append(
                    (lag_label(channels[channel], lag), lag_label(channels[own.output], 0), lagged[:, k], values)
                )
        return plot_curves(curves, axes)

    def __str__(self) -> str:
        lines, errors = [], np.split(self.standard_errors, self._splits)
        for own, values, spreads, offset in zip(self._equations, self._parts, errors, self._offsets, strict=True):
            name = lag_label(self._outputs[own.output], 0)
            if own.mapping is not NO_MAPPING and not isinstance(own.mapping, Monomials):
                lines.append(f"  {name} = f({', '.join(own.labels)}), a linear term and {own.mapping!r}")
                continue
            labels = [
                f"({label} {'-+'[bool(centre < 0)]} {abs(centre):.6g})" if centre else label
                for label, centre in zip(own.labels, own.centres, strict=True)
            ]
            factors = [*labels, *own.mapping._names([labels[k] for k in own.nonlinear], np.zeros(0))]
            terms = [
                (value, error, factor.replace("*", " "))
                for value, error, factor in zip(values, spreads, factors, strict=True)
                if value
            ]
            lines.append(printing.sum_line(name, f"{offset:.6g}" if offset else "", terms, 60))
        return printing.describe(self, self._headline(), lines)

    def __repr__(self) -> str:
        return f"<NonlinearARX: {self._headline()}>"

    def _headline(self) -> str:
        return f"Nonlinear ARX model with {np.count_nonzero(self._parameters)} parameters" + (
            f", dt {self._dt:g}" if self._dt else ""
        )

    @property
    def _splits(self) -> Any:
        return np.cumsum([own.size for own in self._equations])[:-1]

    @property
    def _parts(self) -> list[Array]:
        return np.split(self._parameters, self._splits)

    @cached_property
    def _cores(self) -> list[_core.NarxEquation]:
        return [own.core() for own in self._equations]

    def _build_system(self, dt: float, hold: str, simulating: bool, levels: Array) -> System:
        model = _core.NarxModel(self._cores, len(self._outputs), len(self._inputs), simulating, False, self._offsets)
        return _core.NarxSystem(model, self._parameters, levels)

    def _memory(self, record: Data | None) -> int:
        return max(lag for own in self._equations for _, lag in own.signals)

    def _used_inputs(self) -> Any:
        count = len(self._outputs)
        return np.array(
            sorted({c - count for own in self._equations for c, _ in own.signals if c >= count}), dtype=np.intp
        )

    def _reach(self, record: Data, input_index: int, horizon: int) -> tuple[Any, Any]:
        count = len(self._outputs)
        lags = [[lag for c, lag in own.signals if c == count + input_index] for own in self._equations]
        if horizon == 1 or all(c >= count for own in self._equations for c, _ in own.signals):
            return np.array([min(own, default=0) for own in lags]), np.array([max(own, default=-1) for own in lags])
        every = [lag for own in lags for lag in own]
        last = -1 if not every else max(every) + horizon - 1 if horizon else len(record)
        return np.full(count, min(every, default=0)), np.full(count, last)

    def _along(self, signals: Array) -> tuple[Array, Array]:
        """For (rows, channels, lags): the (rows, outputs) of f, and its (rows, outputs, channels, lags) slopes."""
        values, slopes = (
            np.empty((len(signals), len(self._outputs))),
            np.zeros((len(signals), len(self._outputs), *signals.shape[1:])),
        )
        for i, (own, core, parameters) in enumerate(zip(self._equations, self._cores, self._parts, strict=True)):
            channels, lags = zip(*own.signals, strict=True)
            values[:, i], _, slopes[:, i, channels, lags] = core.evaluate(parameters, signals[:, channels, lags], False)
        return values + self._offsets, slopes

    def _at_constants(self, point: Array) -> tuple[Array, Array]:
        values, slopes = self._along(np.tile(point[None, :, None], self._memory(None) + 1))
        return values[0], slopes[0]

    def _equilibrium(self, point: Array) -> Array | None:
        """The one near these outputs at these inputs, by Newton's steps of at most an output's size."""
        count, point = len(self._outputs), point.copy()
        units = self._units[:count]
        for _ in range(50):
            values, slopes = self._at_constants(point)
            miss = (values - point[:count]) / units
            if not np.isfinite(slopes).all() or not np.isfinite(miss).all():
                return None
            if np.abs(miss).max() < 1e-12 * (1 + np.abs(point[:count] / units).max()):
                return point
            step = np.linalg.lstsq(
                np.eye(count) - slopes[:, :count].sum(axis=2) * units / units[:, None], miss, rcond=None
            )[0]
            point[:count] += units * step / max(np.abs(step).max(), 1)
        return None

    def _forecast_variance(self, record: Data, extended: _core.Experiment, expected: Array, steps: int) -> Array:
        """The noise passes through the model's slopes along the expected path."""
        count, memory = len(self._outputs), self._memory(None)
        signals = extended.signals.copy()
        signals[:count] = np.where(np.isnan(signals[:count]), expected.T, signals[:count])
        signals = np.hstack([np.tile(self._levels[:, None], memory), signals])[:, -steps - memory :]
        windows = np.lib.stride_tricks.sliding_window_view(signals, memory + 1, axis=1)[:, :, ::-1].transpose(1, 0, 2)
        rows = self._along(windows)[1][:, :, :count, 1:].transpose(0, 1, 3, 2).reshape(steps, count, -1)
        noise, size = self._noise_covariance(), max(count * memory, count)
        transition, covariance, variances = np.eye(size, k=-count), np.zeros((size, size)), []
        for row in np.nan_to_num(rows):
            transition[:count, : row.shape[1]] = row
            covariance = transition @ covariance @ transition.T
            covariance[:count, :count] += noise
            variances.append(covariance.diagonal()[:count])
        return np.array(variances)


def lag_label(channel: str, lag: int) -> str:
    return f"{channel}(t-{lag})" if lag else f"{channel}(t)"


def core_model(
    equations: Sequence[Equation], outputs: int, inputs: int, simulating: bool, has_levels: bool, levels: Array
) -> _core.NarxModel:
    return _core.NarxModel([own.core() for own in equations], outputs, inputs, simulating, has_levels, levels)
