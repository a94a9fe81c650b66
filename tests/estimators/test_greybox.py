import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize

import regid
from benchmarks.physical import oscillator, pendulum
from regid import (
    L1,
    L2,
    Data,
    DataError,
    EstimationError,
    EstimationWarning,
    Options,
    Prior,
    greybox,
    nonlinear_greybox,
)
from twins import AT_REST, closed_loop, jacobian, noisy_plant

TRUTH = {"stiffness": 4.0, "damping": 0.6, "gain": 2.0}
GUESS = {"stiffness": 3.0, "damping": 1.0, "gain": 1.0}


def linear_record(rng, start=(0, 0), samples=300):
    u = np.repeat(rng.normal(size=samples // 10), 10)
    return Data(
        regid.StateSpace(*oscillator(**TRUTH)).simulate(u, start, dt=0.1) + 0.01 * rng.normal(size=samples), u, dt=0.1
    )


def integrated(function, parameters, start, u, dt, hold="zoh", method="DOP853"):
    x, y = np.array(start, dtype=float), []
    for now, after in zip(u, np.r_[u[1:], u[-1]] if hold == "foh" else u, strict=True):
        y.append(function(x, [now], *parameters)[1])
        rates = lambda t, x, now=now, after=after: function(x, [now + (after - now) * t / dt], *parameters)[0]  # noqa: E731
        x = integrate.solve_ivp(rates, (0, dt), x, method, rtol=1e-10, atol=1e-12).y[:, -1]
    return np.array(y)


def pendulum_record(rng, start=(1, 0), hold="zoh", samples=100):
    u = np.repeat(rng.normal(size=samples // 10), 10)
    return Data(
        integrated(pendulum, TRUTH.values(), start, u, 0.2, hold) + 0.01 * rng.normal(size=samples),
        u,
        dt=0.2,
        hold=hold,
    )


def assert_near_truth(model, truth=TRUTH):
    assert (np.abs(model.parameters - list(truth.values())) < 4 * model.standard_errors).all()
    assert (model.standard_errors < 0.05 * np.abs(model.parameters)).all()


def test_starts_per_experiment_and_missing_outputs(rng):
    runs = [linear_record(rng, start) for start in ([1, 0], [0, -3])]
    data = Data.merge(Data(np.where(rng.random(300) < 0.3, np.nan, run.y), run.u, dt=0.1) for run in runs)
    model = pickle.loads(pickle.dumps(greybox(data, lambda **p: oscillator(**p), GUESS)))
    assert_near_truth(model)
    assert_allclose(model.report.initial_state, [[1, 0], [0, -3]], atol=0.05)
    assert_allclose(model.A, [[0, 1], [-model["stiffness"], -model["damping"]]])
    assert model.report.samples_used == 600 - sum(np.isnan(run.y).sum() for run in data.experiments)
    assert model.to_transfer_function().standard_errors[0] == pytest.approx(model.standard_errors[2], rel=1e-4)
    assert_allclose(regid.refine(runs[0], model, fixed={"gain": 2}).parameters, [4, 0.6, 2], rtol=0.02)


def test_untraceable_matrices_give_the_same(rng):
    def by_entries(stiffness, damping, gain):
        a = np.zeros((2, 2))
        a[0, 1], a[1] = 1, (-stiffness, -math.fabs(damping))
        return a, [0, gain], [1, 0], 0

    data = linear_record(rng)
    assert_allclose(greybox(data, by_entries, GUESS).parameters, greybox(data, oscillator, GUESS).parameters, rtol=1e-7)


def test_discrete_model_with_a_gain_equals_armax(rng):
    data = Data(*closed_loop(rng, 500))
    model = greybox(
        data, lambda a, b, k: (a, b, 1, 0, k), {"a": 0.5, "b": 1, "k": 0.5}, continuous=False, options=AT_REST
    )
    twin = regid.armax(data, 1, 1, 1, options=AT_REST)
    assert_allclose([-model["a"], model["b"], model["k"] - model["a"]], twin.parameters, atol=1e-4)
    assert_allclose(model.standard_errors[:2], twin.standard_errors[:2], rtol=1e-3)


def test_unstable_plant_under_feedback(rng):
    reference, e = rng.normal(size=(2, 3000))
    x, y = 0.0, np.zeros(3000)
    for t in range(3000):
        y[t] = x + 0.1 * e[t]
        x = 1.05 * x + 0.5 * (reference[t] - y[t])
    with pytest.warns(EstimationWarning, match="not stable"):
        model = greybox(Data(y, reference - y), lambda a, b: (a, b, 1, 0), {"a": 1.2, "b": 1}, continuous=False)
    assert_allclose(model.parameters, [1.05, 0.5], atol=0.01)


def first_order(gain, extra=0.0):
    return 0.8, 0.5 * (gain + extra), 1, 0


def first_order_rule(x, u, gain, extra=0.0):
    return 0.8 * x + 0.5 * (gain + extra) * u, x


each_kind = pytest.mark.parametrize(
    "fit",
    [
        lambda data, guess, **keywords: greybox(data, first_order, guess, continuous=False, **keywords),
        lambda data, guess, **keywords: nonlinear_greybox(
            data, first_order_rule, guess, [0], continuous=False, **keywords
        ),
    ],
    ids=["linear", "nonlinear"],
)


@each_kind
def test_tiny_starts_and_values_at_bounds(rng, fit):
    y, u = noisy_plant(rng, noise=0)
    assert fit(Data(3 * y, u), {"gain": 1e-9})["gain"] == pytest.approx(3)
    assert fit(Data(3 * y, u), {"gain": 1, "extra": 1e-9}, fixed={"gain": 1})["extra"] == pytest.approx(2)
    assert fit(Data(1e-12 * y, u), {"gain": 1}, bounds={"gain": (0, None)})["gain"] == pytest.approx(
        1e-12, rel=1e-6, abs=0
    )
    assert fit(Data(y, u), {"gain": 0}, bounds={"gain": (0, 5)})["gain"] == pytest.approx(1)


@each_kind
@pytest.mark.parametrize(
    "penalty", [L2(), L1(), L2(1e-3, nominal="initial"), Prior({"gain": 1.2}, {"gain": 1})], ids=repr
)
def test_penalties_and_offsets(rng, fit, penalty):
    y, u = noisy_plant(rng, noise=0.02)
    model = fit(Data(y + 7, u), {"gain": 2}, penalty=penalty, options=Options(offset=True))
    assert_allclose([model["gain"], model.operating_point[1]], [1, 7], atol=0.02)


@pytest.mark.parametrize("linear", [True, False])
def test_inseparable_parameters_are_named(rng, linear):
    y, u = noisy_plant(rng, noise=0.02)
    guess = {"resistance": 2, "capacity": 3, "heater": 1}

    def rule(x, u, resistance, capacity, heater):
        return (heater * u - x / resistance) / capacity, x

    def matrices(resistance, capacity, heater):
        return -1 / (resistance * capacity), heater / capacity, 1, 0

    with pytest.warns(EstimationWarning, match="cannot determine resistance, capacity, heater"):
        model = (
            greybox(Data(y, u, dt=1), matrices, guess)
            if linear
            else nonlinear_greybox(Data(y, u, dt=1), rule, guess, [0])
        )
    assert np.isinf(model.standard_errors).all()
    assert model["resistance"] * model["heater"] == pytest.approx(2.5, rel=0.02)


@pytest.mark.filterwarnings("ignore:the function cannot be traced")
@pytest.mark.parametrize("linear", [True, False])
def test_function_that_raises_returns_nan_or_changes_shape(rng, linear):
    data = Data(*noisy_plant(rng, 100, noise=0.01))

    def fit(gain_of):
        if linear:
            return greybox(data, lambda p: (0.8, gain_of(p), 1, 0), {"p": 25}, continuous=False)
        return nonlinear_greybox(
            data, lambda x, u, p: (0.8 * x + np.multiply(gain_of(p), u), x), {"p": 25}, [0], continuous=False
        )

    def raising(p):
        if p < 20:
            raise KeyError("mine")
        return p

    with pytest.raises(KeyError, match="mine") as caught:
        fit(raising)
    assert caught.traceback[-1].name == "raising"
    assert fit(np.sqrt)["p"] == pytest.approx(0.25, rel=0.02)
    assert fit(lambda p: np.sqrt(float(p)))["p"] == pytest.approx(0.25, rel=0.02)
    with pytest.raises(DataError, match=r"changed shape|returned 2 values for dx"):
        fit(lambda p: p if p > 20 else [p, p])
    with pytest.raises(EstimationError, match="NaN or infinity at the starting values"):
        fit(lambda p: np.sqrt(-p))


@pytest.mark.parametrize("hold", ["zoh", "foh"])
def test_integration_minimum_and_covariance_agree_with_scipy(rng, hold):
    data = pendulum_record(rng, hold=hold, samples=50)
    model = nonlinear_greybox(data, pendulum, GUESS, [0.8, 0], integration_tolerance=1e-9)

    def residuals(p):
        return integrated(pendulum, p[:3], p[3:], data.u, 0.2, hold) - data.y

    found = np.r_[model.parameters, model.report.initial_state]
    assert_allclose(model.simulate(data, found[3:]) - data.y, residuals(found), atol=1e-8)
    assert_allclose(found, optimize.least_squares(residuals, found, max_nfev=2).x, atol=1e-5)
    slopes = jacobian(residuals, found, 1e-5)
    assert_allclose(model.covariance, model.report.noise_variance * np.linalg.inv(slopes.T @ slopes)[:3, :3], rtol=1e-3)


def test_experiments_gaps_and_use(rng):
    first, second = pendulum_record(rng), pendulum_record(rng, (-0.5, 1))
    gappy = Data(np.where(np.arange(100) % 3, second.y, np.nan), second.u, dt=0.2)
    model = pickle.loads(
        pickle.dumps(nonlinear_greybox(Data.merge([first, gappy]), lambda *a, **p: pendulum(*a, **p), GUESS, [0, 0]))
    )
    assert_near_truth(model)
    assert_allclose(model.report.initial_state, [[1, 0], [-0.5, 1]], atol=0.03)
    assert regid.compare(second[30:], model).fit[0, 0] > 95
    forecast = model.forecast(first[:70], 30, first.u[70:])
    assert (np.abs(forecast.y - first.y[70:]) < 4 * forecast.std).all()
    assert_allclose(model.predict(first, 3), model.simulate(first.u))
    assert "stiffness" in str(model)


def test_branching_function_gives_the_same_with_a_warning(rng):
    def traceable(x, u, stiffness, damping, gain):
        return pendulum(x, u, stiffness, np.where(x[1] > 0, damping, 2 * damping), gain)

    def branching(x, u, stiffness, damping, gain):
        return pendulum(x, u, stiffness, damping if x[1] > 0 else 2 * damping, gain)

    data = pendulum_record(rng, samples=40)
    with pytest.warns(EstimationWarning, match=r"branches on a value.*np\.where"):
        slow = nonlinear_greybox(data, branching, GUESS, [1, 0])
    assert_allclose(slow.parameters, nonlinear_greybox(data, traceable, GUESS, [1, 0]).parameters, rtol=1e-4)


def test_stiff_equations_work_or_are_named(rng):
    def reaction(x, u, slow, fast):
        return [u[0] - slow * x[0] ** 3 - x[1], fast * (x[0] - x[1])], x[1]

    u = np.repeat(rng.normal(size=10), 5)
    data = Data(
        integrated(reaction, (0.5, 1000), [0, 0], u, 0.5, method="Radau") + 1e-3 * rng.normal(size=50), u, dt=0.5
    )
    model = nonlinear_greybox(data, reaction, {"slow": 1, "fast": 1000}, [0, 0], fixed={"fast": 1000}, options=AT_REST)
    assert model["slow"] == pytest.approx(0.5, abs=0.01)
    with pytest.raises(EstimationError, match=r"stiff.*time constant of 1e-06"):
        nonlinear_greybox(data, reaction, {"slow": 1, "fast": 1e6}, [0, 0])


def test_start_that_diverges_later_on(rng):
    def rule(x, u, a):
        return a * x * abs(x) - 0.1 * x + u, x

    u = 0.3 + 0.2 * rng.normal(size=200)
    data = Data(
        integrated(lambda x, u, a: (rule(x, u[0], a)[0], x[0]), [-1], [0], u, 0.1) + 0.01 * rng.normal(size=200),
        u,
        dt=0.1,
    )
    assert nonlinear_greybox(data, rule, {"a": 0.5}, [0])["a"] == pytest.approx(-1, abs=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: greybox(data, oscillator, [1, 2, 3]), "must be a dict"),
        (lambda data: greybox(data, "oscillator", GUESS), "must be callable"),
        (lambda data: greybox(data, lambda a: (a, 1), {"a": 1}), "must return A, B, C, D"),
        (lambda data: greybox(data, lambda a: (a, 1, [1, 1], 0), {"a": -1}), "for 2 outputs and 1 inputs"),
        (lambda data: greybox(Data(data.y, data.u), oscillator, GUESS), "needs a sample time"),
        (lambda data: nonlinear_greybox(data, pendulum, GUESS, [0, 0, 0]), "2 values for dx"),
        (lambda data: nonlinear_greybox(data, lambda x, u, a: x, {"a": 1}, [0]), "the pair dx, y"),
        (lambda data: nonlinear_greybox(data, pendulum, GUESS, []), "states must list"),
        (lambda data: nonlinear_greybox(data, pendulum, GUESS, [0, 0], options=Options(stable=True)), "cannot honour"),
    ],
)
def test_bad_requests_name_their_cause(rng, call, message):
    with pytest.raises(DataError, match=message):
        call(linear_record(rng))
