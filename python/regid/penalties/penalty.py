"""The type of every estimator's `penalty`."""

from typing import TypeAlias

from regid.penalties.kernel import Kernel
from regid.penalties.l1 import L1, L1L2
from regid.penalties.l2 import L2, Prior

Penalty: TypeAlias = L1 | L2 | L1L2 | Prior | Kernel
