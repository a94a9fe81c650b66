import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

import regid
from benchmarks.yardstick import systems
from regid import Data, DataError, Polynomial
from twins import coupled_record, jacobian, noisy_plant, plant, with_parameters

BOX_JENKINS = Polynomial(a=[1, -0.3], b=[0, 0, 1, 0.5], c=[1, 0.4], d=[1, -0.6], f=[1, -1.2, 0.5], noise_variance=4)


@given(
    st.integers(0, 2**30),
    st.integers(0, 12),
    st.integers(1, 40),
    st.integers(0, 6),
    st.integers(0, 30),
    st.integers(1, 3000),
)
def test_responses_follow_the_difference_equation(seed, na, nb, nf, nk, samples):
    rng = np.random.default_rng(seed)
    a, f, b = (
        systems.stable_polynomial(rng, na),
        systems.stable_polynomial(rng, nf),
        np.r_[np.zeros(nk), rng.normal(size=nb)],
    )
    model, u = Polynomial(a, b, f=f, dt=0.1), rng.normal(size=samples)
    for found, drive in (
        (model.simulate(u), u),
        (model.impulse_response(60), np.eye(1, 60)[0]),
        (model.step_response(60), np.ones(60)),
    ):
        expected = signal.lfilter([1], a, signal.lfilter(b, f, drive))
        assert_allclose(found, expected, rtol=0, atol=1e-9 * np.abs(expected).max())
    omega = np.linspace(0, 31, 9)
    assert_allclose(model.frequency_response(omega), signal.freqz(b, np.convolve(a, f), 0.1 * omega)[1], rtol=1e-7)


def test_clustered_poles_simulate_as_accurately_as_the_plain_recursion(rng):
    a, u = np.poly([0.99] * 4), rng.normal(size=20_000)
    exact = signal.lfilter(np.longdouble([1]), a.astype(np.longdouble), u.astype(np.longdouble))
    assert np.abs(Polynomial(a, [1]).simulate(u) - exact).max() < 1e-7 * np.abs(exact).max()


def test_coupled_model(rng):
    y, u, truth = coupled_record(rng, 3000, noise=0)
    assert_allclose(truth.simulate(u), y, atol=1e-12)
    assert_allclose(truth.gain, np.linalg.solve(truth.a.sum(axis=2), truth.b.sum(axis=2)))
    assert_allclose(truth.step_response(200)[-1], truth.gain)
    assert_allclose(
        truth.frequency_response([0.4])[0],
        np.einsum("tij,t->ij", truth.impulse_response(200), np.exp(-0.4j * np.arange(200))),
    )
    assert_allclose(np.sort(truth.poles), np.sort(np.linalg.eigvals(-truth.a[:, :, 1])))


def test_poles_zeros_and_gain():
    model = Polynomial(a=[1, -0.5], b=[0, 0, 2, 1])
    assert_allclose(np.sort(model.poles), [0, 0, 0.5])
    assert_allclose(model.zeros, [-0.5])
    assert (model.gain, model.is_stable) == (6, True)
    integrator = Polynomial(a=[1, -1], b=[0, 1])
    assert (integrator.gain, integrator.is_stable) == (np.inf, False)


def test_state_is_that_of_lfilter(rng):
    b, a, state, u = [0.3, 1, 0.5], [1, -1.2, 0.5], [2.0, -1], rng.normal(size=30)
    for model in (Polynomial(a, b), Polynomial(b=b, f=a)):
        assert_allclose(model.simulate(u, state), signal.lfilter(b, a, u, zi=state)[0])


def test_simulation_goes_on_where_a_record_ended(rng):
    u = rng.normal(size=400)
    y = BOX_JENKINS.simulate(u)
    assert_allclose(BOX_JENKINS.simulate(u[300:], Data(y, u)[100:300]), y[300:], atol=1e-8)


@pytest.mark.parametrize("horizon", [1, 2, 7, 200])
def test_prediction_matches_its_formula_and_ignores_the_latest_outputs(rng, horizon):
    m, (y, u) = BOX_JENKINS, rng.normal(size=(2, 1500))
    noise = signal.lfilter(m.c, np.convolve(m.a, m.d), np.eye(1, horizon)[0])
    expected = y - signal.lfilter(noise, [1], systems.Polynomials(m.b, m.a, m.c, m.d, m.f).errors(y, u))
    assert_allclose(m.predict(Data(y, u), horizon), expected, atol=1e-10)
    y[-horizon:] += 100
    assert_allclose(m.predict(Data(y, u), horizon), expected, atol=1e-10)


def test_horizon_beyond_the_record_is_simulation(rng):
    y, u, _ = coupled_record(rng)
    model = regid.arx(Data(y + 5, u), 1, 1)
    for horizon in (399, 10**9, np.inf):
        assert_allclose(model.predict(Data(y + 5, u), horizon)[:-1], model.simulate(u)[:-1])


def test_prediction_across_gaps(rng):
    y, u = noisy_plant(rng, 30)
    y[10], u[20] = np.nan, np.nan
    predictions = Polynomial([1, -0.8], [0, 0.5]).predict(Data(y, u))
    assert predictions[11] == pytest.approx(0.8 * predictions[10] + 0.5 * u[10])
    assert_array_equal(np.flatnonzero(np.isnan(predictions)), [21])


def test_forecast_is_the_prediction_with_its_spread(rng):
    m, (u, e) = BOX_JENKINS, rng.normal(size=(2, 310))
    y = m.simulate(u) + signal.lfilter(m.c, np.convolve(m.a, m.d), e)
    forecast = m.forecast(Data(y, u)[:300], 10, u[300:])
    assert_allclose(forecast.y, [m.predict(Data(y, u), k + 1)[300 + k] for k in range(10)], atol=1e-8)
    noise = signal.lfilter(m.c, np.convolve(m.a, m.d), np.eye(1, 10)[0])
    assert_allclose(forecast.std, 2 * np.sqrt(np.cumsum(noise**2)))
    assert_array_equal(forecast.time, np.arange(300, 310))
    y[298:] = np.nan
    assert_allclose(m.forecast(Data(y, u)[:300], 8, u[300:308]).std, forecast.std[2:])


def test_forecast_of_coupled_outputs(rng):
    y, u, _ = coupled_record(rng, 5000)
    model = regid.arx(Data(y, u), 1, 1)
    spread = (y - model.predict(Data(y, u), 3)).std(axis=0)
    assert_allclose(model.forecast(Data(y, u), 3, u[:3]).std[-1], spread, rtol=0.03)


@pytest.mark.parametrize("response", ["impulse_response", "step_response", "frequency_response"])
@pytest.mark.parametrize("coupled", [False, True])
def test_uncertainty_matches_finite_differences(rng, response, coupled):
    data = Data(*coupled_record(rng)[:2]) if coupled else Data(*noisy_plant(rng))
    model = regid.arx(data, 2, 2) if coupled else regid.polynomial(data, na=1, nb=2, nc=1, nf=1, penalty=regid.L2(1))
    at = np.linspace(0, 3, 12) if response == "frequency_response" else 12
    slopes = jacobian(lambda p: getattr(with_parameters(model, p), response)(at), model.parameters)
    expected = np.sqrt(np.einsum("...p,pq,...q->...", slopes, model.covariance, slopes.conj()).real)
    assert_allclose(getattr(model, response)(at, std=True)[1], expected, rtol=1e-5, atol=1e-9)


def test_printing(rng):
    assert str(Polynomial([1, -0.8], [0, 0, 0.5], dt=2)).splitlines()[:3] == [
        "ARX model with 2 parameters, dt 2: A(q) y = B(q) u + e",
        "  A(q) = 1 - 0.8 q^-1",
        "  B(q) = 0.5 q^-2",
    ]
    data = Data(*noisy_plant(rng), outputs="level")
    model = regid.oe(data, 1, 1)
    assert f"B(q) = {model['b[1]']:.4g} (±{model.standard_errors[0]:.2g}) q^-1" in str(model)
    assert "level = " in str(model)
    assert "288 more" in str(regid.fir(data, 300))
    assert "simulation_fit" in repr(model.report)


def test_models_are_immutable_and_pickle(rng):
    data = Data(*noisy_plant(rng))
    model = regid.bj(data, 2, 1, 1, 1, penalty=regid.Kernel(), options=regid.Options(callback=lambda step: None))
    simulated = model.simulate(data.u)
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.simulate(data.u), simulated)
    assert_array_equal(copy.covariance, model.covariance)
    assert (str(copy), copy.report.penalty) == (str(model), model.report.penalty)
    with pytest.raises(AttributeError):
        model.dt = 2
    with pytest.raises(ValueError, match="read-only"):
        copy.parameters[0] = 0


def test_channels_are_matched_by_name(rng):
    u = pd.DataFrame(rng.normal(size=(100, 2)), columns=["pump", "valve"])
    y = plant(u.pump.to_numpy())
    model = regid.arx(Data(y, u), 1, 1)
    assert_allclose(model.simulate(u[["valve", "pump"]]), model.simulate(u.to_numpy()))
    assert_allclose(model.predict(Data(y, u[["valve", "pump"]]))[1:], y[1:], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: Polynomial([2, 1], [1]), "a must begin with 1"),
        (lambda m: Polynomial(b=np.ones((2, 3))), r"b has shape \(2, 3\)"),
        (lambda m: Polynomial(b=[np.nan]), "b must be finite"),
        (lambda m: m.simulate(np.ones((5, 2))), r"u has shape \(5, 2\)"),
        (lambda m: m.simulate([1, np.nan]), "'u' is missing at row 1"),
        (lambda m: m.simulate([1, 2], [1, 2]), "has 1 states"),
        (lambda m: m.predict(Data([1, 2], [1, 2]), 0), "horizon"),
        (lambda m: m.predict(Data([1, 2])), "the record has none"),
        (lambda m: m.predict(Data([1, 2], [1, 2], dt=3)), "dt=3"),
        (lambda m: m.forecast(Data([1, 2], [1, 2]), 2), "needs u"),
        (lambda m: m.forecast(Data([1, 2], [1, 2]), 2, [1]), "1 samples"),
        (lambda m: m.forecast(Data([1, 2], [1, np.nan]), 1, [1]), "missing within"),
        (lambda m: Polynomial([1, 0.5]).step_response(3), "time series"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(DataError, match=message):
        call(Polynomial([1, -0.8], [0, 0.5], dt=1))
