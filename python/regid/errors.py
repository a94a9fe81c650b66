"""The exceptions and the warning that regid raises."""

import sys
import warnings
from collections.abc import Sequence


class DataError(ValueError):
    """A record or an argument cannot be used. The message names the channel, row or argument."""


class EstimationError(RuntimeError):
    """No model came out. The message says why."""


class EstimationWarning(UserWarning):
    """A model came out, but should not be trusted. Its `report.warnings` keeps the message."""


def warn(notes: Sequence[str]) -> None:
    """Raises each note as a warning at the first caller outside regid."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("regid."):
        level, frame = level + 1, frame.f_back
    for note in notes:
        warnings.warn(note, EstimationWarning, stacklevel=level)
