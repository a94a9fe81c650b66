"""Regularized identification of dynamic systems."""

from importlib import import_module

from regid._version import __version__
from regid.config import show_config
from regid.data.data import Data
from regid.errors import DataError, EstimationError, EstimationWarning
from regid.estimators.fir import fir
from regid.estimators.greybox import greybox, nonlinear_greybox
from regid.estimators.hammerstein_wiener import hammerstein_wiener
from regid.estimators.least_squares import LeastSquaresResult, least_squares
from regid.estimators.nlarx import nlarx
from regid.estimators.polynomial import armax, arx, bj, oe, polynomial
from regid.estimators.process import process
from regid.estimators.refine import refine
from regid.estimators.state_space import state_space
from regid.estimators.transfer_function import transfer_function
from regid.mappings import DeadZone, Monomials, PiecewiseLinear, Saturation, Sigmoid, Wavelet
from regid.models.forecast import Forecast
from regid.models.greybox import GreyBox, NonlinearGreyBox
from regid.models.hammerstein_wiener import HammersteinWiener
from regid.models.linear import LinearModel
from regid.models.model import Model
from regid.models.nonlinear_arx import NonlinearARX
from regid.models.polynomial import Polynomial
from regid.models.process import Process
from regid.models.report import Report
from regid.models.state_space import StateSpace
from regid.models.transfer_function import TransferFunction
from regid.options import Options, Step
from regid.penalties.kernel import Kernel
from regid.penalties.l1 import L1, L1L2
from regid.penalties.l2 import L2, Prior
from regid.regression.path import RegressionPath, regression_path
from regid.regression.regress import Regression, regress
from regid.validation.compare import Comparison, compare

__all__ = [
    "L1",
    "L1L2",
    "L2",
    "Comparison",
    "Data",
    "DataError",
    "DeadZone",
    "EstimationError",
    "EstimationWarning",
    "Forecast",
    "GreyBox",
    "HammersteinWiener",
    "Kernel",
    "LeastSquaresResult",
    "LinearModel",
    "Model",
    "Monomials",
    "NonlinearARX",
    "NonlinearGreyBox",
    "Options",
    "PiecewiseLinear",
    "Polynomial",
    "Prior",
    "Process",
    "Regression",
    "RegressionPath",
    "Report",
    "Saturation",
    "Sigmoid",
    "StateSpace",
    "Step",
    "TransferFunction",
    "Wavelet",
    "__version__",
    "armax",
    "arx",
    "bj",
    "compare",
    "fir",
    "greybox",
    "hammerstein_wiener",
    "least_squares",
    "nlarx",
    "nonlinear_greybox",
    "oe",
    "polynomial",
    "process",
    "refine",
    "regress",
    "regression_path",
    "show_config",
    "state_space",
    "transfer_function",
]


def __getattr__(name: str) -> object:
    """Loads `regid.sklearn` on first use, since it needs scikit-learn."""
    if name == "sklearn":
        return import_module("regid.sklearn")
    raise AttributeError(f"module 'regid' has no attribute {name!r}")
