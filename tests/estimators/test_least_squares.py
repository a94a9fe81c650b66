import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import regid
from benchmarks.yardstick import nist
from regid import L2, DataError, EstimationError, EstimationWarning, Options, Prior, least_squares

T = np.linspace(0, 4, 40)


def decay(p):
    return p[0] * np.exp(-p[1] * T)


def test_nist_certified_values(reference_data):
    digits = []
    for problem in nist.nonlinear():
        for start in problem.starts:
            result = least_squares(problem.residuals, start)
            digits.append(nist.digits(result.parameters, problem.certified))
            # The residuals of Lanczos1 are rounding errors, and so is their variance.
            least = 2.5 if problem.name == "Lanczos1" else 4
            assert nist.digits(result.standard_errors, problem.standard_errors) >= least, problem.name
    assert min(digits) >= 4
    assert sum(value >= 6 for value in digits) >= 50


@pytest.mark.parametrize("jacobian", [None, lambda p: np.c_[decay(p) / p[0], -T * decay(p)]])
def test_matches_curve_fit(rng, jacobian):
    y = decay([2, 0.7]) + 0.05 * rng.normal(size=40)
    result = least_squares(lambda p: decay(p) - y, {"size": 1, "rate": 2}, jacobian=jacobian)
    expected, covariance = optimize.curve_fit(lambda _, *p: decay(p), T, y, [1, 2], ftol=1e-15, xtol=1e-15)
    assert_allclose([result["size"], result["rate"]], expected, rtol=1e-7)
    assert_allclose(result.covariance, covariance, rtol=1e-5)
    assert f"rate = {expected[1]:.4f}"[:-1] in repr(pickle.loads(pickle.dumps(result)))


def test_penalties_on_a_linear_problem(rng):
    x, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    start = np.arange(4.0)
    result = least_squares(lambda p: x @ p - y, start, penalty=L2(3, nominal="initial"))
    assert_allclose(result.parameters, np.linalg.solve(x.T @ x + 3 * np.eye(4), x.T @ y + 3 * start), atol=1e-8)
    for penalty in (L2(), Prior(0, 0.3)):
        tuned = least_squares(lambda p: x @ p - y, start, penalty=penalty)
        chosen = tuned.report.penalty
        expected = np.linalg.solve(x.T @ x + np.diag(chosen.strength * chosen.weights), x.T @ y)
        assert_allclose(tuned.parameters, expected, atol=1e-7)


@pytest.mark.parametrize(
    ("truth", "start", "bounds"),
    [
        (3, 1e-9, None),
        (3, 0, None),
        (3, 0, (0, 10)),
        (3, 10, (0, 10)),
        (1e-12, 1e-10, (0, np.inf)),
        (1e-12, 0, (0, np.inf)),
        (1e-12, 1e-13, (0, np.inf)),
    ],
)
def test_awkward_starts_and_scales(truth, start, bounds):
    def residuals(p):
        assert bounds is None or bounds[0] <= p[0] <= bounds[1]
        return np.exp(-p[0] / truth * T) - np.exp(-T)

    result = least_squares(residuals, [start], bounds=bounds)
    assert result.parameters[0] == pytest.approx(truth, rel=1e-9, abs=0)
    assert result.report.converged


def test_start_on_a_plateau_is_no_success():
    with pytest.warns(EstimationWarning):
        result = least_squares(lambda p: np.exp(-p[0] * (1 + T)) - np.exp(-1 - T), [1e6])
    assert not result.report.converged


def test_wrong_jacobian_is_no_success():
    with pytest.warns(EstimationWarning, match="stalled"):
        assert not least_squares(lambda p: p - [1, 2], [5, 5], jacobian=lambda p: -np.eye(2)).report.converged


def test_inseparable_parameters_are_named(rng):
    y = decay([2, 0.7]) + 0.01 * rng.normal(size=40)
    with pytest.warns(EstimationWarning, match="cannot determine gain, area:"):
        result = least_squares(lambda p: decay([p[0] * p[1], p[2]]) - y, {"gain": 1.3, "area": 0.4, "rate": 1})
    assert result["gain"] * result["area"] == pytest.approx(2, abs=0.02)
    assert np.isinf(result.standard_errors).tolist() == [True, True, False]


def test_exception_keeps_its_traceback():
    def broken(p):
        return decay(p) if p[0] == 1 else {}["missing"]

    with pytest.raises(KeyError, match="missing") as error:
        least_squares(broken, [1, 1])
    assert error.traceback[-1].name == "broken"


def test_nan_shortens_the_step():
    tried = []

    def residuals(p):
        tried.append(p[0])
        return np.log(p) - np.log([1e-3])

    assert least_squares(residuals, [5]).parameters[0] == pytest.approx(1e-3)
    assert min(tried) < 0


def test_huber_loss_minimises_what_it_says(rng):
    y = decay([2, 0.7]) + 0.05 * rng.normal(size=40)
    y[[3, 20]] += 5
    result = least_squares(lambda p: decay(p) - y, [1, 1], options=Options(loss="huber"))
    threshold = 1.345 * np.sort(np.abs(decay(result.parameters) - y))[20] / 0.67449
    expected = optimize.least_squares(lambda p: decay(p) - y, [1, 1], loss="huber", f_scale=threshold, ftol=1e-14).x
    assert_allclose(result.parameters, expected, rtol=1e-3)


def test_fixed_value():
    result = least_squares(lambda p: decay(p) - decay([2, 0.7]), [1, 1], fixed={"x[1]": 0.7})
    assert_allclose(result.parameters, [2, 0.7])


def test_callback_runs_in_the_callers_floating_point_mode():
    seen = []
    least_squares(lambda p: seen.append(np.float64(1e-308) / 1e4) or decay(p) - 1, [1, 1])
    assert min(seen) > 0
    assert np.float64(1e-308) / 1e4 > 0


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"residuals": lambda p: decay(p)[: 40 if p[0] == 1 else 39]}, DataError, r"shape \(39,\).*\(40,\)"),
        ({"residuals": lambda p: decay(p) * np.nan}, EstimationError, "not finite at the start"),
        ({"residuals": lambda p: decay(p) * 1j}, DataError, "real numbers"),
        ({"residuals": lambda p: p[:1]}, DataError, "1 residuals"),
        ({"jacobian": lambda p: np.ones((2, 40))}, DataError, r"jacobian returned shape \(2, 40\)"),
        ({"start": [1, np.nan]}, DataError, "start must be finite"),
        ({"bounds": (0, [1, 2, 3])}, DataError, "bounds"),
        ({"penalty": regid.Kernel()}, DataError, "use L2"),
        ({"options": Options(stable=True)}, DataError, "cannot honour stable"),
    ],
)
def test_bad_input(keywords, error, message):
    with pytest.raises(error, match=message):
        least_squares(**{"residuals": decay, "start": [1, 1]} | keywords)
