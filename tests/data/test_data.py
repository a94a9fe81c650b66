import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regid
from regid import Data, DataError


def test_signals_come_back_in_their_shapes(rng):
    y, u = rng.normal(size=20), rng.normal(size=(20, 2))
    data = Data(y, u, dt=0.5, outputs="level", inputs=["pump", "valve"])
    assert_array_equal(data.y, y)
    assert_array_equal(data.u, u)
    assert_allclose(data.time, 0.5 * np.arange(20))
    assert (len(data), data.outputs, data.inputs) == (20, ("level",), ("pump", "valve"))
    assert Data(y).u is None
    assert repr(data) == "<Data: 20 samples; dt 0.5; outputs level; inputs pump, valve>"


def test_record_keeps_its_own_read_only_copy():
    y = np.arange(5.0)
    data = Data(y)
    y[0] = 9
    assert data.y[0] == 0
    with pytest.raises(ValueError, match="read-only"):
        data.y[0] = 1


@pytest.mark.parametrize(("y", "u"), [((1, 500), (1, 500)), ((2, 500), (500,)), ((500,), (499,)), ((500,), (2, 500))])
def test_rows_or_unequal_lengths_name_both_shapes(y, u):
    with pytest.raises(DataError) as error:
        Data(np.zeros(y), np.zeros(u))
    assert str(y) in str(error.value)
    assert str(u) in str(error.value)


def unaligned(x):
    packed = np.zeros(len(x), dtype=[("flag", "u1"), ("value", "f8")])
    packed["value"] = x
    return packed["value"]


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(np.int16),
        lambda x: x.astype(np.uint8),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(bool),
        lambda x: x.astype(">f8"),
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: np.repeat(x, 3)[::3],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.tolist(),
        lambda x: pd.Series(x, dtype="Int64"),
        pd.DataFrame,
        unaligned,
    ],
)
def test_any_real_type_gives_the_same_model(rng, convert):
    y, u = rng.integers(0, 2, (2, 100)).astype(float)
    given = convert(y), convert(u)
    assert_array_equal(regid.arx(Data(*given), 2, 2).parameters, regid.arx(Data(y, u), 2, 2).parameters)
    assert_array_equal(np.ravel(given[0]), y)


def test_masked_and_pandas_missing_values_become_nan():
    frame = pd.DataFrame({"flow": pd.array([1, None, 3], dtype="Int64"), "heat": [1.0, 2, 3]})
    data = Data(np.ma.array([1, 2, 3], mask=[0, 0, 1]), frame)
    assert_array_equal(np.c_[data.y, data.u], [[1, 1, 1], [2, np.nan, 2], [np.nan, 3, 3]])
    assert data.inputs == ("flow", "heat")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Data([1, 2, 3], [[0, 0], [0, 0], [0, np.inf]], inputs=["a", "b"]), "'b' is infinite at row 2"),
        (lambda: Data([np.nan, -np.inf, 3]), "'y' is infinite at row 1"),
        (lambda: Data([1, 1e200]), "beyond the limit"),
        (lambda: Data([1j, 2]), "complex"),
        (lambda: Data(["1", "2"]), "real numbers"),
        (lambda: Data(pd.Series(["1", "x"])), "text"),
        (lambda: Data([]), "no samples"),
        (lambda: Data(np.zeros((4, 2, 2))), r"\(4, 2, 2\)"),
        (lambda: Data([1, 2], dt=0), "dt"),
        (lambda: Data([1, 2], hold="linear"), "hold"),
        (lambda: Data([1, 2], outputs=["a", "b"]), "one name for each"),
        (lambda: Data(np.zeros((3, 2)), outputs=["a", "a"]), "repeats"),
        (lambda: Data([1, 2])[::2], "resample"),
        (lambda: Data([1, 2])[2:], "none of the 2"),
        (lambda: Data([1, 2]).split(1.5), "split"),
        (lambda: Data([1, 2]).split(2), "split"),
        (lambda: Data([1, 2]).segments([1, 0]), "booleans"),
        (lambda: Data([1, 2]).select("z"), "no output 'z'; the outputs are y"),
        (lambda: Data.merge([Data([1], dt=1), Data([1], dt=2)]), "record 1 has dt 2"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(DataError, match=message):
        make()


def test_slices_and_splits_keep_their_times():
    data = Data(np.arange(10), dt=2)
    assert_array_equal(data[3:-4].time, [6, 8, 10])
    for at in (0.7, 7):
        first, second = data.split(at)
        assert_array_equal(np.r_[first.y, -1, second.y], [0, 1, 2, 3, 4, 5, 6, -1, 7, 8, 9])


def test_experiments_are_never_joined():
    data = Data(np.arange(8), np.ones(8)).segments(np.array([1, 1, 0, 0, 1, 1, 1, 1], dtype=bool))
    assert [part.y.tolist() for part in data.experiments] == [[0, 1], [4, 5, 6, 7]]
    assert len(Data.merge([data, data])) == 12
    assert [part.y.tolist() for part in data.split(0.5)[1].experiments] == [[1], [6, 7]]
    for join in (lambda: data.y, lambda: data.u, lambda: data.time, lambda: data[:2]):
        with pytest.raises(DataError, match="2 experiments"):
            join()


def test_select_by_name_or_position(rng):
    y, u = rng.normal(size=(2, 6, 3))
    chosen = Data(y, u).select(outputs=["y2", 0], inputs="u1")
    assert_array_equal(np.c_[chosen.y, chosen.u], np.c_[y[:, [2, 0]], u[:, 1]])
    assert chosen.outputs + chosen.inputs == ("y2", "y0", "u1")
    assert chosen.select(inputs=[]).u is None


def test_pickle(rng):
    data = Data.merge([Data(*rng.normal(size=(2, n)), dt=3, hold="foh")[2:] for n in (5, 7)])
    copy = pickle.loads(pickle.dumps(data))
    assert (repr(copy), copy.hold) == (repr(data), "foh")
    for a, b in zip(copy.experiments, data.experiments, strict=True):
        assert_array_equal(np.c_[a.time, a.y, a.u], np.c_[b.time, b.y, b.u])


def test_plot_draws_each_channel_and_keeps_names_as_text(pyplot):
    axes = Data([1, 2, 3], [4, 5, 6], outputs="cost $\\oops{ in $").plot()
    axes[0].figure.canvas.draw()
    assert [panel.lines[0].get_ydata().tolist() for panel in axes] == [[1, 2, 3], [4, 5, 6]]
