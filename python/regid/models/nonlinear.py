"""What nonlinear models share: a watch for divergence."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regid import _core
from regid._arguments import finite_array
from regid._types import Array
from regid.data.data import Data
from regid.errors import DataError, EstimationError
from regid.models.model import Model
from regid.models.polynomial import Polynomial

_DIVERGED = 1e8  # times an output's size in the record that it was fitted to


class NonlinearModel(Model):
    """The base of nonlinear models."""

    _units: Array

    def _divergence(self, outputs: Array) -> int | None:
        count = len(self._outputs)
        limits = _DIVERGED * self._units[:count] + 10 * np.abs(self._levels[:count])
        if not len(outputs) or np.abs(outputs).max() < limits.min():
            return None
        beyond = ~(np.abs(outputs) < limits).all(axis=1)
        return int(beyond.argmax()) if beyond.any() else None

    def _checked(self, outputs: Array) -> Array:
        if (row := self._divergence(outputs)) is not None:
            raise EstimationError(
                f"the model diverged at sample {row}; a nonlinear model holds only near the signals that it was "
                "fitted to"
            )
        return outputs

    def _reach(self, record: Data, input_index: int, horizon: int) -> tuple[Any, Any]:
        """A simulation is not known to forget."""
        return np.zeros(len(self._outputs), dtype=np.intp), np.full(len(self._outputs), len(record))

    def _forecast_variance(self, record: Data, extended: _core.Experiment, expected: Array, steps: int) -> Array:
        return np.tile(np.diag(self._noise_covariance()), (steps, 1))

    def _constants(self, values: ArrayLike | None, name: str) -> Array:
        """One value for each input or each output, by default those of the operating point."""
        own = np.split(self._levels, [len(self._outputs)])[name == "u"]
        given = own if values is None else finite_array(values, name).ravel()
        if given.shape != own.shape:
            raise DataError(f"{name} must hold {len(own)} values, one for each channel, not {values!r}")
        return given

    def _linear(self, a: Array | None, b: Array | None, f: Array | None, levels: Array, drift: Array) -> Polynomial:
        model = Polynomial(a, b, f=f, dt=self._dt, outputs=self._outputs, inputs=self._inputs)
        drift = np.where(np.abs(drift) > 1e-10 * self._units[: len(drift)], drift, 0)
        model.__dict__.update(_levels=levels, _drift=drift, _noise=self._noise, _units=self._units)
        return model
