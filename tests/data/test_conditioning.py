import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import regid
from regid import Data, DataError
from twins import plant


@pytest.mark.parametrize(("kind", "theirs"), [("mean", "constant"), ("linear", "linear")])
def test_detrend_matches_scipy_in_each_experiment(rng, kind, theirs):
    signals = [rng.normal(size=n).cumsum() + 1e3 for n in (30, 50)]
    for part, x in zip(Data.merge(map(Data, signals)).detrend(kind).experiments, signals, strict=True):
        assert_allclose(part.y, signal.detrend(x, type=theirs), atol=1e-10)


def test_detrend_passes_over_gaps():
    assert_allclose(Data([1, np.nan, 5, 7]).detrend("linear").y, [0, np.nan, 0, 0], atol=1e-14)


@pytest.mark.parametrize("kind", ["highpass", "lowpass"])
def test_filter_is_a_butterworth_in_radians_per_time_unit(rng, kind):
    x = np.r_[np.zeros(50), rng.normal(size=500)]
    expected = signal.sosfilt(signal.butter(4, 3 * 0.1 / np.pi, kind, output="sos"), x) + 7 * (kind == "lowpass")
    assert_allclose(Data(x + 7, dt=0.1).filter(**{kind: 3}).y, expected, atol=1e-12)


def test_filter_keeps_the_plant_and_the_gaps(rng):
    u = np.r_[np.zeros(100), rng.normal(size=500)]
    y = plant(u)
    y[-1] = np.nan
    filtered = Data(y + 300, u + 50).filter(highpass=0.05, lowpass=1)
    assert_array_equal(np.isnan(filtered.y), np.isnan(y))
    assert_allclose(regid.arx(filtered, 1, 1).parameters, [-0.8, 0.5], atol=1e-9)


@pytest.mark.parametrize("dt", [0.04, 0.25, 0.3, 1.0])
def test_resampling_keeps_slow_sines_and_removes_what_would_alias(dt):
    t = 0.1 * np.arange(3000)
    fast = np.sin(1.3 * np.pi / dt * t) * (dt > 0.1)
    resampled = Data(5 + np.sin(0.7 * t) + fast, dt=0.1).resample(dt)
    inner = (resampled.time > 20) & (resampled.time < 280)
    assert resampled.dt == dt
    assert t[-1] - dt < resampled.time[-1] <= t[-1] + 1e-9
    assert_allclose(resampled.y[inner], 5 + np.sin(0.7 * resampled.time[inner]), atol=1e-3)


def test_downsampling_keeps_the_plant_without_a_false_delay(rng):
    u = signal.lfilter(*signal.butter(4, 0.03), rng.normal(size=20_000))
    data = Data(signal.lfilter([0, 0.05], [1, -0.98], u), u, dt=1)
    omega = [0.01, 0.05]
    slow = regid.oe(data.resample(5), 1, 1).frequency_response(omega)
    held = regid.oe(data, 1, 1).frequency_response(omega) * np.exp(-2j * np.array(omega))  # 2.5 against 0.5 of hold
    assert_allclose(slow, held, rtol=0.01)


def test_upsampling_respects_the_hold():
    assert_array_equal(Data([0, 0, 0], [1, 3, 2], dt=1).resample(0.5).u, [1, 1, 3, 3, 2])
    assert_array_equal(Data([0, 0, 0], [1, 3, 2], dt=1, hold="foh").resample(0.5).u, [1, 2, 3, 2.5, 2])


def test_resampling_leaves_holes_open():
    y = np.ones(200)
    y[[10, *range(100, 140)]] = np.nan
    resampled = Data(y).resample(5)
    assert_array_equal(resampled.time[np.isnan(resampled.y)], np.arange(100, 140, 5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.filter(), "highpass, lowpass or both"),
        (lambda data: data.filter(lowpass=4), "Nyquist"),
        (lambda data: data.filter(highpass=1, lowpass=0.5), "below"),
        (lambda data: data.resample(1e-12), "samples"),
        (lambda data: data.detrend("cubic"), "kind"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(DataError, match=message):
        change(Data(np.arange(10)))
