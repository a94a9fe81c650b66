import os

import numpy as np
import pytest
from hypothesis import settings

from benchmarks.yardstick import records

os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def reference_data():
    if not records.AVAILABLE:
        pytest.skip("set REGID_REFERENCE_DATA to the folder of measured records")
    return records.DATA


@pytest.fixture
def pyplot():
    import matplotlib.pyplot as plt

    yield plt
    plt.close("all")
