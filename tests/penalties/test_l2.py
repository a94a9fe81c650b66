import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import regid
from regid import L2, Data, DataError, Prior
from twins import BARE, coupled_record, noisy_plant, posterior, regression

SECOND_DIFFERENCES = np.diff(np.eye(8), 2, axis=0)


@pytest.fixture
def problem(rng):
    y, u = noisy_plant(rng, 120, noise=0.5)
    return Data(y, u), *regression(y, u, 3, 5, 1)


@pytest.mark.parametrize(
    ("weights", "matrix"),
    [
        (None, np.eye(8)),
        (2.5, 2.5 * np.eye(8)),
        (np.arange(8), np.diag(np.arange(8))),
        ({"a[2]": 4, "b[5]": 1}, np.diag([0, 4, 0, 0, 0, 0, 0, 1])),
        (np.eye(8) + 1, np.eye(8) + 1),
        (np.diag(10.0 ** np.arange(-12, 12, 3)),) * 2,
        (SECOND_DIFFERENCES.T @ SECOND_DIFFERENCES,) * 2,
        (np.ones((8, 8)),) * 2,
        (np.zeros((8, 8)),) * 2,
    ],
)
@pytest.mark.parametrize("fixed", [None, {"a[3]": 0.1}])
def test_a_number_means_exactly_the_objective(problem, weights, matrix, fixed):
    data, phi, target = problem
    nominal = np.linspace(-0.2, 0.2, 8)
    model = regid.arx(data, 3, 5, penalty=L2(7, weights=weights, nominal=nominal), options=BARE, fixed=fixed)
    free = [0, 1, 3, 4, 5, 6, 7] if fixed else list(range(8))
    phi, target, r = phi[:, free], target - 0.1 * phi[:, 2] * bool(fixed), 7 * matrix[np.ix_(free, free)]
    inverse = np.linalg.inv(phi.T @ phi + r)
    theta = nominal[free] + inverse @ phi.T @ (target - phi @ nominal[free])
    assert_allclose(model.parameters[free], theta, atol=1e-10)
    penalty = (theta - nominal[free]) @ r @ (theta - nominal[free])
    assert model.report.objective == pytest.approx(np.square(target - phi @ theta).sum() + penalty)
    assert model.report.effective_parameters == pytest.approx(np.trace(inverse @ phi.T @ phi))
    assert_allclose(model.covariance[np.ix_(free, free)], model.report.noise_variance * inverse, atol=1e-12)


def test_offset_is_never_penalized(rng):
    y, u = noisy_plant(rng)
    moved = regid.arx(Data(y + 300, u + 50), 2, 2, penalty=L2(50))
    assert_allclose(moved.parameters, regid.arx(Data(y, u), 2, 2, penalty=L2(50)).parameters)


def test_more_parameters_than_rows(rng):
    y, u = noisy_plant(rng, 40)
    phi, target = regression(y, u, 0, 30, 1)
    model = regid.arx(Data(y, u), 0, 30, penalty=L2(0.1), options=BARE)
    assert_allclose(model.parameters, np.linalg.solve(phi.T @ phi + 0.1 * np.eye(30), phi.T @ target))


def test_matrix_that_ties_two_outputs(rng):
    y, u, _ = coupled_record(rng, 100)
    phi = np.kron(np.eye(2), regression(y, u, 1, 1, 1)[0])
    weights = np.kron([[1, -1], [-1, 1]], np.eye(4))
    model = regid.arx(Data(y, u), 1, 1, penalty=L2(20, weights=weights), options=BARE)
    assert_allclose(model.parameters, np.linalg.solve(phi.T @ phi + 20 * weights, phi.T @ y[1:].T.ravel()))


@pytest.mark.parametrize("weights", [None, np.arange(1, 9), SECOND_DIFFERENCES.T @ SECOND_DIFFERENCES])
def test_automatic_strength_maximises_the_evidence(problem, weights):
    data, phi, target = problem
    chosen = regid.arx(data, 3, 5, penalty=L2(weights=weights), options=BARE).report.penalty
    r = chosen.weights if chosen.weights.ndim == 2 else np.diag(chosen.weights)
    rank = np.linalg.matrix_rank(r)

    def criterion(x):
        hessian = phi.T @ phi + np.exp(x) * r
        misfit = target @ target - target @ phi @ np.linalg.solve(hessian, phi.T @ target)
        return (len(target) - 8 + rank) * np.log(misfit) + np.linalg.slogdet(hessian)[1] - rank * x

    assert chosen.strength == pytest.approx(np.exp(optimize.minimize_scalar(criterion, bounds=(-8, 12)).x), rel=5e-3)


@pytest.mark.parametrize(
    "penalty", [L2(), L2(weights=np.eye(16)), L2(weights=np.ones((16, 16)) + np.eye(16)), Prior(0, 0.2)]
)
def test_several_outputs_are_reproduced_from_the_report(rng, penalty):
    y, u, _ = coupled_record(rng, 100, noise=1)
    data = Data(y * [1, 30], u)
    model = regid.arx(data, 2, 2, penalty=penalty)
    again = regid.arx(data, 2, 2, penalty=model.report.penalty, options=model.report.options)
    assert_allclose(again.parameters, model.parameters, rtol=1e-7)


def test_each_output_is_tuned_in_its_own_units(rng):
    y, u, _ = coupled_record(rng, 100, noise=1)
    expected = regid.arx(Data(y, u), 2, 2, penalty=L2()).gain
    assert_allclose(regid.arx(Data(y * [1e-6, 1e6], u), 2, 2, penalty=L2()).gain / [[1e-6], [1e6]], expected)


def test_prior_estimates_the_noise_variance(problem):
    data, phi, target = problem
    mean, std = np.r_[-0.7, np.zeros(7)], np.linspace(0.05, 0.4, 8)
    model = regid.arx(data, 3, 5, penalty=Prior(mean, std), options=BARE)

    def fit(log_noise):
        return posterior(phi, target - phi @ mean, np.diag(std**2), np.exp(log_noise))

    best = optimize.minimize_scalar(lambda x: -fit(x)[2], bounds=(-5, 2))
    assert model.report.penalty.strength == pytest.approx(np.exp(best.x), rel=1e-3)
    assert_allclose(model.parameters, mean + fit(best.x)[0], atol=1e-4)
    assert model.report.log_evidence == pytest.approx(-best.fun)


def test_prior_by_name_leaves_the_others_free(problem):
    data = problem[0]
    model = regid.arx(data, 3, 5, penalty=Prior({"b[1]": 2}, {"b[1]": 1e-9}))
    assert_allclose(model.parameters, regid.arx(data, 3, 5, fixed={"b[1]": 2}).parameters, atol=1e-9)


def test_penalties_are_values():
    weights = np.ones(3)
    penalty = L2(2, weights=weights, nominal={"a[1]": 1})
    weights[0] = 5
    assert pickle.loads(pickle.dumps(penalty)) == L2(2.0, weights=[1, 1, 1], nominal={"a[1]": 1}) != L2(2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: L2(-1), "strength must not be negative"),
        (lambda: L2("best"), "strength"),
        (lambda: L2([1, 2]), "one number"),
        (lambda: L2(weights=[1, np.nan]), "weights must be finite"),
        (lambda: L2(weights=[1, 2, 3]), r"weights has shape \(3,\), but the model has 2"),
        (lambda: L2(weights=[[1, 2], [2, 1]]), "semidefinite"),
        (lambda: L2(weights=[[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: L2(nominal={"c[1]": 1}), r"nominal names 'c\[1\]'"),
        (lambda: L2(nominal="initial"), "starting values"),
        (lambda: Prior(0, 0), "std must be positive"),
        (lambda: Prior({"a[1]": 0}, {"b[1]": 1}), "same parameters"),
    ],
)
def test_bad_penalties(problem, make, message):
    with pytest.raises(DataError, match=message):
        regid.arx(problem[0], 1, 1, penalty=make())


@pytest.mark.parametrize(
    "make",
    [
        lambda values: regid.L2(50, weights=values),
        lambda values: regid.L2(50, nominal=values),
        lambda values: regid.L1(50, weights=values),
        lambda values: regid.L1(50, nominal=values),
        lambda values: regid.Prior(values, 0.01),
    ],
)
def test_fractions_by_name_equal_those_in_a_vector(rng, make):
    data = regid.Data(*rng.normal(size=(2, 100)))
    named, listed = (regid.arx(data, 1, 1, penalty=make(values)) for values in ({"a[1]": 0.3, "b[1]": 1.7}, [0.3, 1.7]))
    assert_allclose(named.parameters, listed.parameters)
