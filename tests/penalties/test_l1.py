import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

import regid
from benchmarks import accuracy
from regid import L1, L1L2, Data, Options
from twins import AT_REST, BARE, ESTIMATORS, assert_optimal, coupled_record, jacobian, noisy_plant, plant, regression


@pytest.mark.filterwarnings("ignore:the model is not stable")
@pytest.mark.parametrize("seed", range(30))
def test_arx_meets_the_optimality_conditions(seed):
    rng = np.random.default_rng(seed)
    y, u = noisy_plant(rng, rng.choice([30, 200]), noise=0.5)
    phi, target = regression(y, u, 5, 15, 1)
    weights, nominal = (
        rng.uniform(0, 2, 20) * (rng.random(20) > 0.1),
        rng.normal(size=20) * 0.1 * (rng.random(20) < 0.3),
    )
    root, lower, upper = rng.normal(size=(3, 20)) * (seed % 2), rng.uniform(-1, 0.02, 20), rng.uniform(0.03, 1, 20)
    names = regid.arx(Data(y, u), 5, 15, penalty=regid.L2(1)).parameter_names
    bounds = dict(zip(names, zip(lower, upper, strict=True), strict=True))
    penalty = L1L2(4, 1, l1_weights=weights, l2_weights=root.T @ root, nominal=nominal)
    model = regid.arx(Data(y, u), 5, 15, penalty=penalty, bounds=bounds, options=BARE)
    theta = model.parameters
    gradient = 2 * (root.T @ root @ (theta - nominal) - phi.T @ (target - phi @ theta))
    assert_optimal(gradient, theta, 4 * weights, nominal, lower, upper)
    assert model.report.duality_gap < 1e-7


def test_output_error_has_exact_zeros_at_a_minimum(rng):
    u = rng.normal(size=400)
    y = plant(u) + 0.2 * rng.normal(size=400)
    model = regid.oe(
        Data(y, u), 6, 3, penalty=L1(8), options=Options(offset=False, initial_state="rest", tolerance=1e-14)
    )
    gradient = jacobian(lambda x: np.square(y - signal.lfilter([0, *x[:6]], [1, *x[6:]], u)).sum(), model.parameters)
    assert_optimal(gradient, model.parameters, np.full(9, 8), tolerance=1e-3)
    assert 2 <= np.count_nonzero(model.parameters) == model.report.effective_parameters <= 6


def test_adaptive_lasso_finds_the_inputs_that_matter():
    (finding,) = accuracy.input_selection(40)
    assert int(finding.regid.split()[0]) >= 36


@pytest.mark.parametrize("penalty", [L1(), L1L2(), L1L2(l2=1)])
@pytest.mark.parametrize("orders", [{"na": 1, "nb": 8}, {"nb": 8, "nf": 1}, {"na": 1, "nb": 8, "nc": 1}])
def test_automatic_strength_finds_the_terms_and_is_reported(rng, orders, penalty):
    u, e = rng.normal(size=(2, 1000))
    y = signal.lfilter([0, 0, 0, 1, 0, 0.5], [1, -0.8], u) + signal.lfilter([1], [1, -0.8 * ("na" in orders)], 0.2 * e)
    model = regid.polynomial(Data(y, u), **orders, penalty=penalty)
    assert np.flatnonzero(model.b).tolist() == [3, 5]
    assert model.gain == pytest.approx(7.5, rel=0.05)
    again = regid.polynomial(Data(y, u), **orders, penalty=model.report.penalty, options=model.report.options)
    assert_allclose(again.parameters, model.parameters, atol=1e-4)


@pytest.mark.parametrize("estimate", ESTIMATORS.values(), ids=list(ESTIMATORS))
@pytest.mark.parametrize("penalty", [L1(), L1L2()])
def test_automatic_strength_ignores_units(rng, estimate, penalty):
    y, u = noisy_plant(rng)
    scaled = estimate(Data(1e-6 * y + 1, 1e6 * u), penalty=penalty)
    assert_allclose(
        1e12 * scaled.impulse_response(20), estimate(Data(y, u), penalty=penalty).impulse_response(20), atol=1e-6
    )


def test_noise_free_record_and_several_outputs(rng):
    u = rng.normal(size=300)
    model = regid.arx(Data(plant(u), u), 1, 6, penalty=L1(), options=AT_REST)
    assert_allclose(model.parameters, [-0.8, 0.5, 0, 0, 0, 0, 0], atol=1e-7)
    y, u, truth = coupled_record(rng, 2000)
    model = regid.arx(Data(y * [1, 1e3], u), 1, 4, penalty=L1())
    assert 0 <= np.count_nonzero(model.parameters) - len(truth.parameters) <= 1
    assert_allclose(model.gain / [[1], [1e3]], truth.gain, atol=0.03)
    assert_allclose(regid.arx(Data(y * [1, 1e3], u), 1, 4, penalty=model.report.penalty).parameters, model.parameters)


@pytest.mark.parametrize("seed", range(8))
def test_output_error_drops_inputs_with_their_poles(seed):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(2000, 3))
    model = regid.oe(Data(plant(u[:, 0]) + 0.1 * rng.normal(size=2000), u), 2, 1, penalty=L1())
    assert_allclose(model.gain, [[2.5, 0, 0]], atol=0.05)


def test_least_squares_takes_it_too(rng):
    x, y = rng.normal(size=(40, 8)), rng.normal(size=40)
    result = regid.least_squares(lambda p: x @ p - y, np.ones(8), penalty=L1(9))
    expected = regid.regress(x, y, penalty=L1(9), intercept=False).parameters
    assert_allclose(result.parameters, expected, atol=1e-7)
    assert (result.parameters == 0).tolist() == (expected == 0).tolist()
