import numpy as np
import pytest
from numpy.testing import assert_allclose

import regid
from benchmarks.yardstick import records
from regid import L1, L2, Data, DataError, EstimationWarning, Kernel, Options, TransferFunction, transfer_function
from twins import closed_loop, plant_response, random_matrices

OMEGA = np.geomspace(0.01, 1.5, 20)


def record_of(rng, plant, dt=1.0, samples=1500, noise=0.003, hold="zoh"):
    u = rng.normal(size=(samples, len(plant.inputs)))
    y = plant.simulate(Data(np.zeros((samples, len(plant.outputs))), u, dt=dt, hold=hold))
    return Data(y + noise * y.std(axis=0) * rng.normal(size=y.shape), u, dt=dt, hold=hold)[100:]


def assert_close(model, plant, tolerance=0.01, unit=1.0):
    expected = plant.frequency_response(OMEGA / unit)
    assert (np.abs(model.frequency_response(OMEGA / unit) - expected) < tolerance * np.abs(expected).max(axis=0)).all()


@pytest.mark.filterwarnings("ignore:the data cannot determine so many")  # some modes are below the noise
@pytest.mark.parametrize("order", [1, 2, 3, 5, 8])
@pytest.mark.parametrize("seed", range(4))
def test_random_plants_need_no_guess(order, seed):
    rng = np.random.default_rng(seed)
    plant = regid.StateSpace(*random_matrices(rng, order, discrete=False, feedthrough=False))
    assert_close(transfer_function(record_of(rng, plant, 0.5, hold=["zoh", "foh"][seed % 2]), order), plant)


@pytest.mark.parametrize("unit", [1e-6, 1, 86400.0])
@pytest.mark.parametrize("delay", [7.4, "auto"])
def test_dead_time_and_time_units(rng, unit, delay):
    denominator = np.poly([-0.02, -0.3 + 0.6j, -0.3 - 0.6j, -1]).real * unit ** np.arange(5)[::-1]
    plant = TransferFunction([3 * unit, 1], denominator, delay=7.4 * unit)
    model = transfer_function(record_of(rng, plant, unit), 4, 1, delay=delay if delay == "auto" else delay * unit)
    assert_allclose(model.parameters, plant.parameters, rtol=0.05)
    assert (np.abs(model.parameters - plant.parameters) <= 4 * model.standard_errors).all()
    assert (model.standard_errors[-1] > 0) == (delay == "auto")
    value, deviation = model.step_response(200, std=True)
    assert (np.abs(value - plant.step_response(200, dt=unit)) <= 4 * deviation + 1e-3).all()


def test_heavily_oversampled_plant(rng):
    plant = TransferFunction([2], np.poly([-0.1 + 1j, -0.1 - 1j, -0.3, -2]).real)
    u = np.repeat(rng.normal(size=150), 200)
    model = transfer_function(Data(plant.simulate(u, dt=0.005) + 0.1 * rng.normal(size=len(u)), u, dt=0.005), 4, 0)
    assert_close(model, plant)


@pytest.mark.parametrize("continuous", [True, False])
def test_several_channels_with_their_own_orders_and_dead_times(rng, continuous):
    plant = TransferFunction(
        [[[1], [1, 0.5]], [[-2], [0.5]]], [[[1, 0.3], [1, 0.4, 0.8]], [[1, 0.1], [1, 0.7]]], delay=[[0, 3], [11, 5]]
    )
    plant = plant if continuous else plant.to_discrete(1)
    data = record_of(rng, plant)
    model = transfer_function(data, [[1, 2], [1, 1]], delay="auto", continuous=continuous)
    assert_allclose(model.delay, plant.delay, atol=0.02)
    assert_close(model, plant)
    assert_allclose(regid.refine(data, model).parameters, model.parameters, atol=1e-4)
    assert model["denominator[0,1,2]"] == model.denominator[0, 1, 2]


def test_feedthrough_and_integrator(rng):
    for plant, keywords in (
        (TransferFunction([2, 1], [1, 0.3]), {"zeros": 1}),
        (TransferFunction([1], [1, 0.5, 0]), {"zeros": 0, "fixed": {"denominator[2]": 0}}),
    ):
        model = transfer_function(record_of(rng, plant, noise=1e-3), len(plant.poles), **keywords)
        assert_allclose(model.parameters, plant.parameters, rtol=0.01)


@pytest.mark.parametrize("continuous", [True, False])
def test_feedback_does_not_bias(rng, continuous):
    model = transfer_function(Data(*closed_loop(rng, 20_000), dt=1), 1, continuous=continuous)
    assert_allclose(model.impulse_response(15), plant_response(15), atol=0.02)


def test_unstable_plant_under_feedback(rng):
    data = Data(*closed_loop(rng, 10_000, pole=1.05), dt=1)
    with pytest.warns(EstimationWarning, match="not stable"):
        model = transfer_function(data, 1)
    assert np.exp(model.poles[0].real) == pytest.approx(1.05, abs=0.03)
    assert regid.compare(data, model).horizon == (1,)
    assert transfer_function(data, 1, options=Options(stable=True)).is_stable


def test_penalties_are_on_the_coefficients(rng):
    plant = TransferFunction([1], [1, 0.8, 0.5])
    data = record_of(np.random.default_rng(1), plant, noise=0.05)
    assert transfer_function(data, 2, penalty=L1(weights={"numerator[0]": 1}))["numerator[0]"] == 0
    plain, pulled = (
        transfer_function(data, 2, penalty=penalty)
        for penalty in (None, L2(1e6, weights={"denominator[1]": 1}, nominal={"denominator[1]": 0.9}))
    )
    assert_allclose([plain["denominator[1]"], pulled["denominator[1]"]], [0.8, 0.9], atol=0.02)
    tuned = transfer_function(data, 4, penalty=L2(), noise_model=False)
    again = regid.refine(data, tuned, penalty=tuned.report.penalty)
    assert again.report.objective == pytest.approx(tuned.report.objective, rel=1e-3)
    assert_close(transfer_function(data, 6, continuous=False, penalty=Kernel("tc")), plant.to_discrete(1), 0.03)


@pytest.mark.filterwarnings("ignore:the data cannot determine")
@pytest.mark.parametrize(("penalty", "offset", "least"), [(None, "auto", 85), (None, False, 85), (L2(), False, 88)])
def test_hair_dryer_at_order_fifteen(reference_data, penalty, offset, least):
    record = records.daisy("dryer")
    train, test = Data(np.r_[record.y, record.y_test], np.r_[record.u, record.u_test], dt=0.08).detrend().split(500)
    model = transfer_function(train, 15, penalty=penalty, options=Options(offset=offset))
    assert regid.compare(test, model).fit[0, 0] > least
    fine, coarse = model.step_response(2000, dt=0.004), model.step_response(101)
    assert np.abs(fine - np.interp(np.arange(2000) / 20, np.arange(101), coarse)).max() < 0.08 * coarse.max()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"poles": 1, "zeros": 2}, "must not exceed"),
        ({"poles": -1}, "poles must hold whole numbers"),
        ({"poles": 100}, "limit of 20"),
        ({"poles": 1, "delay": "yes"}, "delay, if not a number"),
        ({"poles": 1, "delay": 0.5, "continuous": False}, "whole samples"),
        ({"poles": 1, "noise_model": (1, 1), "options": Options(focus="simulation")}, "without effect"),
    ],
)
def test_bad_requests_name_their_cause(rng, keywords, message):
    with pytest.raises(DataError, match=message):
        transfer_function(Data(*rng.normal(size=(2, 100)), dt=1), **keywords)
