"""The exceptions and the warning that regid raises."""


class DataError(ValueError):
    """A record or an argument cannot be used. The message names the channel, row or argument."""


class EstimationError(RuntimeError):
    """No model came out. The message says why."""


class EstimationWarning(UserWarning):
    """A model came out, but should not be trusted. Its `report.warnings` keeps the message."""
