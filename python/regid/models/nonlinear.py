"""What nonlinear models share: a watch for divergence."""

from __future__ import annotations

from typing import Any

import numpy as np

from regid import _core
from regid._types import Array
from regid.data.data import Data
from regid.errors import EstimationError
from regid.models.model import Model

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
