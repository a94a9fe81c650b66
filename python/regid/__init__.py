"""Regularized identification of dynamic systems."""

from regid._version import __version__
from regid.config import show_config
from regid.data.data import Data
from regid.errors import DataError, EstimationError, EstimationWarning
from regid.estimators.fir import fir
from regid.estimators.least_squares import LeastSquaresResult, least_squares
from regid.estimators.polynomial import armax, arx, bj, oe, polynomial, refine
from regid.models.forecast import Forecast
from regid.models.polynomial import Polynomial
from regid.models.report import Report
from regid.options import Options, Step
from regid.penalties.kernel import Kernel
from regid.penalties.l2 import L2, Prior
from regid.validation.compare import Comparison, compare

__all__ = [
    "L2",
    "Comparison",
    "Data",
    "DataError",
    "EstimationError",
    "EstimationWarning",
    "Forecast",
    "Kernel",
    "LeastSquaresResult",
    "Options",
    "Polynomial",
    "Prior",
    "Report",
    "Step",
    "__version__",
    "armax",
    "arx",
    "bj",
    "compare",
    "fir",
    "least_squares",
    "oe",
    "polynomial",
    "refine",
    "show_config",
]
