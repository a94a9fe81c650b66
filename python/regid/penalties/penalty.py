"""The type of every estimator's `penalty`."""

from typing import TypeAlias

from regid.penalties.kernel import Kernel
from regid.penalties.l2 import L2, Prior

Penalty: TypeAlias = L2 | Prior | Kernel
