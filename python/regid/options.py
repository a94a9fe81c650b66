"""The options that all estimators share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from regid._arguments import finite_array, one_of, positive_number, whole_number
from regid._types import Array
from regid.errors import DataError


@dataclass(frozen=True)
class Step:
    """What a callback is told after each step of a search.

    Attributes:
        iteration: The steps so far, from 1.
        objective: The sum of squared errors plus the penalty.
        parameters: Those of the outputs that are being fitted.
    """

    iteration: int
    objective: float
    parameters: Array


@dataclass(frozen=True, kw_only=True)
class Options:
    """How an estimator works. One that cannot honour an option raises `DataError`.

    Attributes:
        offset: Whether to fit the operating point. `"auto"` does; `"each"` fits one per experiment.
        initial_state: `"rest"`, `"estimate"`, or `"skip"` to drop the first rows. `"auto"` assumes rest where the
            record agrees with it and the excitation would otherwise be lost.
        focus: The error to minimise: that of `"prediction"` one step ahead, or of `"simulation"`.
        stable: Whether to guarantee a stable model.
        loss: `"squared"`, or `"huber"` for records with outliers.
        output_weight: W in the loss eᵀ W e: a positive definite matrix, or `"noise"` for the inverse of the errors'
            covariance. `"auto"` leaves the outputs unweighted under a numeric penalty, and else weights each by its
            noise.
        max_iterations: Of one search. By default 500 for models, and 5000 for `least_squares`.
        tolerance: The relative decrease of the objective at which a search has converged. By default 1e-8 for models,
            and 1e-15 for `least_squares`.
        seed: Of the random starting points.
        callback: Called with a `Step` after each step of a search. Returning true ends the search.
        progress: Whether to show a progress bar, which needs tqdm.
    """

    offset: bool | Literal["auto", "each"] = "auto"
    initial_state: Literal["auto", "rest", "estimate", "skip"] = "auto"
    focus: Literal["prediction", "simulation"] = "prediction"
    stable: bool = False
    loss: Literal["squared", "huber"] = "squared"
    output_weight: ArrayLike = "auto"
    max_iterations: int | None = None
    tolerance: float | None = None
    seed: int = 0
    callback: Callable[[Step], object] | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        one_of(self.offset, "offset", ("auto", True, False, "each"))
        one_of(self.initial_state, "initial_state", ("auto", "rest", "estimate", "skip"))
        one_of(self.focus, "focus", ("prediction", "simulation"))
        one_of(self.stable, "stable", (True, False))
        one_of(self.loss, "loss", ("squared", "huber"))
        one_of(self.progress, "progress", (True, False))
        whole_number(self.seed, "seed")
        if self.max_iterations is not None:
            whole_number(self.max_iterations, "max_iterations", 1)
        if self.tolerance is not None:
            positive_number(self.tolerance, "tolerance")
        if self.callback is not None and not callable(self.callback):
            raise DataError(f"callback must be a function, not {self.callback!r}")
        if isinstance(self.output_weight, str):
            one_of(self.output_weight, "output_weight, if not a matrix,", ("auto", "noise"))
        else:
            object.__setattr__(self, "output_weight", _weight_rows(self.output_weight))


def _weight_rows(values: ArrayLike) -> tuple[tuple[float, ...], ...]:
    """The matrix as tuples, so that options compare and hash."""
    weight = np.atleast_2d(finite_array(values, "output_weight"))
    if weight.ndim == 2 and weight.shape[0] == weight.shape[1] and (np.diag(weight) > 0).all():
        sizes = np.sqrt(np.diag(weight))
        scaled = weight / np.outer(sizes, sizes)
        if np.allclose(scaled, scaled.T) and np.linalg.eigvalsh(scaled)[0] > 1e-14:
            return tuple(map(tuple, weight.tolist()))
    raise DataError(f"output_weight must be a symmetric positive definite matrix, not {weight.tolist()}")
