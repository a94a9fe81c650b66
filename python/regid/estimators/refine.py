"""Another fit of any model, from its present parameters."""

from __future__ import annotations

from typing import Any, TypeVar

from regid.data.data import Data
from regid.errors import DataError
from regid.estimators.fitting import Fitting
from regid.estimators.greybox import refine_greybox, refine_nonlinear_greybox
from regid.estimators.hammerstein_wiener import refine_hammerstein_wiener
from regid.estimators.nlarx import refine_nlarx
from regid.estimators.polynomial_fit import fit_structure
from regid.estimators.process import refine_process
from regid.estimators.request import Bounds, Fixed
from regid.estimators.state_space import refine_state_space
from regid.estimators.transfer_function import refine_transfer_function
from regid.models.greybox import GreyBox, NonlinearGreyBox
from regid.models.hammerstein_wiener import HammersteinWiener
from regid.models.matching import matched
from regid.models.model import Model
from regid.models.nonlinear_arx import NonlinearARX
from regid.models.polynomial import Polynomial
from regid.models.process import Process
from regid.models.state_space import StateSpace
from regid.models.transfer_function import TransferFunction
from regid.options import Options
from regid.penalties.penalty import Penalty

Refined = TypeVar("Refined", bound=Model)


class _Inherited:
    def __repr__(self) -> str:
        return "<inherited>"


_INHERITED: Any = _Inherited()


def _refine_polynomial(fitting: Fitting, model: Polynomial) -> Polynomial:
    return fit_structure(
        fitting.data,
        model._structure,
        fitting.penalty,
        fitting.options,
        fitting.fixed,
        fitting.bounds,
        model.parameters,
    )


_BY_KIND: dict[type, Any] = {
    Polynomial: _refine_polynomial,
    StateSpace: refine_state_space,
    TransferFunction: refine_transfer_function,
    Process: refine_process,
    GreyBox: refine_greybox,
    NonlinearARX: refine_nlarx,
    HammersteinWiener: refine_hammerstein_wiener,
    NonlinearGreyBox: refine_nonlinear_greybox,
}


def refine(
    data: Data,
    model: Refined,
    *,
    penalty: Penalty | None = _INHERITED,
    options: Options | None = _INHERITED,
    fixed: Fixed | None = _INHERITED,
    bounds: Bounds | None = _INHERITED,
) -> Refined:
    """Re-estimates a model from its present parameters.

    A keyword that is not given is the one that the model was fitted with, and None removes it. See `polynomial`.
    """
    if type(model) not in _BY_KIND:
        raise DataError(f"refine takes the data and then a model, not {type(model).__name__}")
    given = (penalty, options, fixed, bounds)
    keywords: list[Any] = [old if new is _INHERITED else new for new, old in zip(given, model._keywords, strict=True)]
    refined: Refined = _BY_KIND[type(model)](Fitting(matched(model, data), *keywords), model)
    return refined
