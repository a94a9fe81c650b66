import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import regid
from regid import Data, DataError, StateSpace, TransferFunction
from twins import kalman_predictions, random_matrices


def innovations_model(rng, states=4, outputs=2, inputs=2):
    a, b, c, d = random_matrices(rng, states, outputs, inputs)
    k = 0.01 * rng.normal(size=(states, outputs))
    covariance = np.eye(outputs) + 0.5
    return StateSpace(a, b, c, d, k, dt=1, noise_variance=covariance), (a, b, c, d, k, covariance)


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 2, 1), (7, 1, 3), (21, 3, 2)])
def test_simulation_matches_scipy(rng, sizes):
    matrices = random_matrices(rng, *sizes)
    u, start = rng.normal(size=(700, sizes[2])), rng.normal(size=sizes[0])
    expected = signal.dlsim((*matrices, 1), u, x0=start)[1]
    assert_allclose(StateSpace(*matrices, dt=1).simulate(u, start), expected.squeeze(), atol=1e-10)


@pytest.mark.parametrize("hold", ["zoh", "foh"])
@pytest.mark.parametrize("steps", [(0, 0), (10, 3), (27, 40)])
def test_continuous_simulation_matches_a_finer_grid(rng, hold, steps):
    """The dead times are whole steps of a grid that is ten times finer."""
    a, b, c, d = random_matrices(rng, 3, 2, 2, discrete=False)
    u = np.r_[np.zeros((1, 2)), rng.normal(size=(59, 2))]
    fine = np.arange(591)
    held = u[fine // 10] if hold == "zoh" else np.transpose([np.interp(fine / 10, np.arange(60), x) for x in u.T])
    delayed = np.transpose([np.r_[np.zeros(k), x][: len(x)] for k, x in zip(steps, held.T, strict=True)])
    expected = signal.lsim((a, b, c, d), delayed, fine * 0.05, interp=hold == "foh")[1][::10]
    model = StateSpace(a, b, c, d, delay=np.multiply(steps, 0.05))
    assert_allclose(model.simulate(Data(expected, u, dt=0.5, hold=hold)), expected, atol=1e-10)
    assert_allclose(model.to_discrete(0.5, hold).simulate(u), expected, atol=1e-10)


@pytest.mark.parametrize("horizon", [1, 2, 7])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_prediction_is_the_kalman_filters(rng, horizon, missing):
    model, matrices = innovations_model(rng)
    y, u = rng.normal(size=(2, 400, 2))
    y[:200][rng.random((200, 2)) < missing] = np.nan
    expected = kalman_predictions(*matrices, y, u, horizon=horizon)
    assert_allclose(model.predict(Data(y, u), horizon), expected, atol=1e-7)


def test_long_horizon_is_a_simulation(rng):
    model, _ = innovations_model(rng)
    data = Data(*rng.normal(size=(2, 150, 2)))
    assert_allclose(model.predict(data, 10**9), model.simulate(data), atol=1e-12)


def test_missing_input_hides_what_it_reaches(rng):
    u = rng.normal(size=100)
    u[20] = np.nan
    predictions = TransferFunction([1], [1, -0.09], dt=1, delay=3).predict(Data(np.zeros(100), u))
    assert np.flatnonzero(np.isnan(predictions)).tolist() == list(range(24, 30))


def test_forecast_continues_the_record(rng):
    model, (a, _, c, _, k, covariance) = innovations_model(rng)
    u = rng.normal(size=(330, 2))
    y = model.simulate(u, rng.normal(size=4))
    forecast = model.forecast(Data(y[:300], u[:300]), 30, u[300:])
    assert_allclose(forecast.y, y[300:], atol=1e-8)
    terms = [np.eye(2)] + [c @ np.linalg.matrix_power(a, j) @ k for j in range(29)]
    assert_allclose(forecast.std**2, np.cumsum([np.diag(h @ covariance @ h.T) for h in terms], axis=0))


def test_fitted_start_includes_what_a_dead_time_holds_back(rng):
    model = TransferFunction([2], [5, 1], delay=20.5)
    u = rng.normal(size=800)
    data = Data(model.simulate(u, dt=1), u, dt=1)[300:]
    assert regid.compare(data, model).fit[0, 0] > 99.99


def test_fitted_start_buys_no_fit(rng):
    model = regid.Polynomial(b=1e-3 * rng.normal(size=400)).to_state_space()
    assert abs(regid.compare(Data(*rng.normal(size=(2, 500))), model).fit[0, 0]) < 4


def test_refitted_level(rng):
    model, _ = innovations_model(rng)
    u = rng.normal(size=(300, 2))
    data = Data(model.simulate(u, np.ones(4)) + np.array([5, -3]), u)
    for horizon in ("auto", 1, 4):
        assert regid.compare(data, model, offset="estimate", horizon=horizon).fit.min() > 99.999


def test_responses_and_properties(rng):
    a, b, c, d = random_matrices(rng, 5, 2, 3, discrete=False)
    model = StateSpace(a, b, c, d, delay=[0, 0.3, 1])
    omega = np.array([0, 0.4, 7])
    expected = [(c @ np.linalg.solve(1j * w * np.eye(5) - a, b) + d) * np.exp(-1j * w * model.delay) for w in omega]
    assert_allclose(model.frequency_response(omega), expected)
    assert_allclose(model.gain, np.real(expected[0]))
    assert_allclose(model.step_response(2000, dt=0.2)[-1], model.gain)
    assert_allclose(model.impulse_response(50, dt=0.2).cumsum(axis=0), model.step_response(50, dt=0.2), atol=1e-12)
    assert_allclose(np.poly(model.poles), np.poly(a))
    assert model.is_stable
    assert (model.dt, model.is_continuous, model.order, model["A[0,1]"]) == (None, True, 5, a[0, 1])


@pytest.mark.parametrize("model", [TransferFunction([-2], [1, 1, 0]), TransferFunction([-2], [1, -1.5, 0.5], dt=1)])
def test_integrator_has_an_infinite_gain(model):
    assert model.gain == model.to_state_space().gain == -np.inf
    assert not model.is_stable


def test_gain_beside_an_integrator():
    motor = StateSpace([[0, 1], [0, -2]], [0, 6], np.eye(2))
    assert_allclose(motor.gain, [[np.inf], [3]])


@pytest.mark.parametrize("feedthrough", [False, True])
def test_transmission_zeros_lower_the_rank(rng, feedthrough):
    model = StateSpace(*random_matrices(rng, 6, 2, 2, discrete=False, feedthrough=feedthrough))
    assert len(model.zeros) == (6 if feedthrough else 4)
    for zero in model.zeros:
        pencil = np.block([[model.A - zero * np.eye(6), model.B], [model.C, model.D]])
        assert np.linalg.cond(pencil) > 1e10
    assert len(StateSpace(*random_matrices(rng, 4, 3, 1)).zeros) == 0


def test_transfer_function_by_channel():
    model = TransferFunction([[[2, 1], [3]]], [[[4, 2, 2], [1, 5]]], delay=[[0.5, 0]], inputs=["a", "b"])
    assert_allclose(model.numerator, [[[0.5, 0.25], [0, 3]]])
    assert_allclose(model.gain, [[0.5, 0.6]])
    assert (model["numerator[0,1,1]"], model["denominator[0,1,2]"], model["delay[0,0]"]) == (3, 5, 0.5)
    assert_allclose(TransferFunction([2, 1], [1, 3, 2]).zeros, [-0.5])
    assert "From b to y" in str(model)


def test_models_print_and_pickle(rng):
    for model in (innovations_model(rng)[0], TransferFunction([1, 2], [1, 0.5, 0], dt=0.5, delay=1)):
        model.step_response(3)
        copy = pickle.loads(pickle.dumps(model))
        assert str(copy) == str(model)
        assert_allclose(copy.step_response(9), model.step_response(9))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: StateSpace(np.eye(2), [1, 2, 3], [1, 0]), r"B has shape \(3, 1\)"),
        (lambda: StateSpace(np.ones((2, 3)), [1, 2], [1, 0]), "A has shape"),
        (lambda: StateSpace(np.eye(2), np.eye(2), np.eye(2), 1), "D has shape"),
        (lambda: StateSpace(np.nan, 1, 1), "A must be finite"),
        (lambda: StateSpace(0.5, 1, 1, dt=1, delay=0.5), "whole samples"),
        (lambda: StateSpace(0.5, 1, 1, delay=-1), "not negative"),
        (lambda: StateSpace(0.5, 1, 1, dt=0), "dt must be a positive"),
        (lambda: StateSpace(-1, 1, 1).step_response(5), "give dt"),
        (lambda: StateSpace(0.5, 1, 1, dt=1).simulate([1, 2], dt=2), "not the sample time"),
        (lambda: StateSpace(0.5, 1, 1, dt=1).simulate([1, 2], [1, 2]), "has 1 states"),
        (lambda: TransferFunction([1, 2, 3], [1, 1]), "higher degree"),
        (lambda: TransferFunction([1], [0]), "must not be zero"),
        (lambda: TransferFunction([[1, 2], [3, 4]], [1, 1]), "by output and input"),
    ],
)
def test_bad_models_name_their_cause(call, message):
    with pytest.raises(DataError, match=message):
        call()
