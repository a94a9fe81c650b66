import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import regid
from benchmarks.yardstick import nist
from regid import L1, L1L2, L2, DataError, EstimationWarning, Monomials, regress
from twins import assert_optimal

FORMS = {"rows": np.ascontiguousarray, "columns": np.asfortranarray, "csr": sparse.csr_array, "coo": sparse.coo_matrix}


def problem(rng, rows, columns):
    x = (rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))) * (rng.random((rows, columns)) < 0.7)
    return x, x[:, :3] @ [2, -1, 1][:columns] + 3 + 0.3 * rng.normal(size=rows)


@given(
    st.integers(0, 2**30),
    st.sampled_from([(60, 1), (60, 12), (15, 40), (30, 350)]),
    st.sampled_from(list(FORMS)),
    st.booleans(),
)
def test_optimality_conditions(seed, shape, form, intercept):
    rng = np.random.default_rng(seed)
    x, y = problem(rng, *shape)
    p = shape[1]
    x[:, 0] += 1e3 * (seed % 2) * (form in ("rows", "columns"))
    weights = rng.integers(0, 4, len(y)) if seed % 3 else None
    w1, w2 = rng.uniform(0.3, 2, (2, p)) * (rng.random((2, p)) > 2 / (p + 5))
    nominal, l1, l2 = rng.normal(size=p) * (rng.random(p) < 0.1), 10 ** rng.uniform(-0.5, 1.5), rng.choice([0, 0.3])
    lower, upper = np.full(p, -np.inf), np.full(p, np.inf)
    lower[::5], upper[::7] = rng.uniform(-1, 0.05), rng.uniform(0.1, 1)
    bounds = {f"x[{i}]": pair for i, pair in enumerate(zip(lower, upper, strict=True))}
    penalty = L1L2(l1, l2, l1_weights=w1, l2_weights=w2, nominal=nominal)
    given_x = FORMS[form](x)
    fit = regress(given_x, y, penalty=penalty, intercept=intercept, sample_weight=weights, bounds=bounds)
    residuals = y - fit.predict(given_x)
    weighted = residuals * (1 if weights is None else weights)
    moved = fit.parameters - nominal
    assert_optimal(2 * (l2 * w2 * moved - x.T @ weighted), fit.parameters, l1 * w1, nominal, lower, upper, 1e-4)
    assert abs(weighted.sum()) < 1e-7 or not intercept
    assert fit.report.objective == pytest.approx(weighted @ residuals + l1 * w1 @ np.abs(moved) + l2 * w2 @ moved**2)
    assert 0 <= (fit.report.duality_gap or 0) < 1e-4 * fit.report.objective


@pytest.mark.parametrize("shape", [(80, 10), (20, 400)])
@pytest.mark.parametrize("form", FORMS)
def test_ridge_is_the_elastic_net_without_l1(rng, shape, form):
    x, y = problem(rng, *shape)
    centred = x - x.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred + 2 * np.eye(shape[1]))
    for penalty in (L2(2), L1L2(0, 2)):
        fit = regress(FORMS[form](x), y, penalty=penalty)
        assert_allclose(fit.parameters, inverse @ centred.T @ y, atol=1e-10)
        assert fit.report.effective_parameters == pytest.approx(np.trace(inverse @ centred.T @ centred))


@pytest.mark.parametrize("rows", [50, 40_000])
def test_least_squares_with_standard_errors(rng, rows):
    x, y = problem(rng, rows, 6)
    x[:, 1] += 1e6
    fit, columns = regress(x, y), np.c_[x - x.mean(axis=0), np.ones(rows)]
    theta, (loss,), *_ = np.linalg.lstsq(columns, y)
    assert_allclose(fit.parameters, theta[:6], atol=1e-9)
    assert_allclose(
        fit.covariance, loss / (rows - 7) * np.linalg.inv(columns.T @ columns)[:6, :6], rtol=1e-7, atol=1e-14
    )
    assert_allclose(fit.predict(x), columns @ theta, atol=1e-7)


def test_scale_of_the_weights_leaves_the_standard_errors(rng):
    x, y = problem(rng, 50, 4)
    assert_allclose(regress(x, y, sample_weight=np.full(50, 1e4)).standard_errors, regress(x, y).standard_errors)


def test_matrix_of_weights_with_an_automatic_strength(rng):
    x, y = problem(rng, 50, 4)
    fit, centred = regress(x, y, penalty=L2(weights=np.eye(4) + 1)), x - x.mean(axis=0)
    hessian = centred.T @ centred + fit.report.penalty.strength * (np.eye(4) + 1)
    assert_allclose(fit.parameters, np.linalg.solve(hessian, centred.T @ y))


def test_nist_certified_values(reference_data):
    for name, x, y, certified in nist.linear():
        assert nist.digits(regress(x, y, intercept=False).parameters, certified) >= (6.5 if name == "Filip" else 5), (
            name
        )


def test_prostate(reference_data):
    table = pd.read_csv(reference_data / "classic/prostate.csv")
    x, train = table.iloc[:, 1:9], table.train == "T"
    x = (x - x.mean()) / x.std()
    ridge, lasso = (regress(x[train], table.lpsa[train], penalty=penalty) for penalty in (L2(24), L1(30)))
    expected = [2.4642, 0.4210, 0.2388, -0.0480, 0.1623, 0.2271, -0.0001, 0.0411, 0.1324]
    assert_allclose([ridge.intercept, *ridge.parameters], expected, atol=6e-5)
    assert_allclose([lasso.intercept, *lasso.parameters], [2.4687, 0.5350, 0.1782, 0, 0, 0.0771, 0, 0, 0], atol=6e-5)
    assert np.count_nonzero(lasso.parameters) == 3
    assert lasso["svi"] == lasso.parameters[4]


@pytest.mark.parametrize("columns", [4, 400])
@pytest.mark.parametrize("form", ["rows", "csr"])
@pytest.mark.parametrize("penalty", [L1(0.5), L2(0.5), L1(), L2()])
def test_constant_column_with_uneven_weights(rng, columns, form, penalty):
    x, y = problem(rng, 30, columns)
    weights, wider = rng.uniform(0.1, 3, 30), np.c_[x, np.full(30, 0.7)]
    fit, without = (regress(FORMS[form](m), y, penalty=penalty, sample_weight=weights) for m in (wider, x))
    assert abs(fit.parameters[-1]) < 1e-12
    assert_allclose(
        fit.predict(wider), without.predict(x), atol=1e-5 if penalty.strength != "auto" or columns == 4 else 0.02
    )


@pytest.mark.parametrize("columns", [1, 5, 400])
@pytest.mark.parametrize("penalty", [L1(1), L1(), L2(), L1L2()])
def test_all_zero_target_is_a_quiet_zero_fit(rng, columns, penalty):
    fit = regress(rng.normal(size=(20, columns)), np.zeros(20), penalty=penalty)
    assert not fit.parameters.any()
    assert fit.intercept == 0


def test_zero_weights_and_duplicate_columns(rng):
    x, y = problem(rng, 50, 5)
    for penalty in (L1(9, weights=0), L1L2(9, 9, l1_weights=np.zeros(5), l2_weights=0)):
        assert_allclose(regress(x, y, penalty=penalty).parameters, regress(x, y).parameters)
    twice, once = regress(np.c_[x, x], y, penalty=L1(2)), regress(x, y, penalty=L1(2))
    assert twice.report.objective == pytest.approx(once.report.objective)
    with pytest.warns(EstimationWarning, match="cannot determine"):
        assert_allclose(regress(np.c_[x, x], y).predict(np.c_[x, x]), regress(x, y).predict(x))


@pytest.mark.parametrize("shape", [(100, 20), (60, 400)])
@pytest.mark.parametrize("penalty", [L1(), L2(), L1L2()])
def test_automatic_strength_ignores_units_and_is_reported(rng, shape, penalty):
    x, y = problem(rng, *shape)
    fit, units = regress(x, y, penalty=penalty), 10 ** rng.uniform(-5, 5, shape[1])
    assert_allclose(regress(x * units, 1e4 * y, penalty=penalty).parameters * units / 1e4, fit.parameters, atol=1e-7)
    assert_allclose(regress(x, y, penalty=fit.report.penalty).parameters, fit.parameters, atol=1e-9)
    if not isinstance(penalty, L2):
        assert_allclose(fit.parameters[:3], [2, -1, 1], atol=0.35)


def test_several_targets_and_a_basis(rng):
    frame = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    y = np.c_[1 + 2 * frame.a * frame.b, frame.b**2]
    fit = pickle.loads(pickle.dumps(regress(frame, y, basis=Monomials(2))))
    assert fit.parameter_names == ("a", "b", "a^2", "a*b", "b^2")
    assert_allclose(fit.parameters, [[0, 0, 0, 2, 0], [0, 0, 0, 0, 1]], atol=1e-12)
    assert_allclose(fit.predict(frame[["b", "a"]]), y, atol=1e-12)
    assert_array_equal(fit.targets[1].parameters, fit.parameters[1])
    assert regress(frame.a, np.sin(frame.a), basis=np.sin).parameters == pytest.approx([1])


def test_sparse_matrix_is_never_densified(rng):
    x = sparse.random_array((200_000, 300_000), density=5e-6, rng=rng, format="csc")  # 480 GB if dense
    y = x[:, :50] @ np.ones(50)
    fit = regress(x, y, penalty=L1(1e-3))
    assert np.abs(y - fit.predict(x)).max() < 0.05


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: regress(x.T, y), r"X has shape \(3, 9\) and y has shape \(9,\)"),
        (lambda x, y: regress(np.where(x == x[4, 2], np.nan, x), y), "nan in row 4 of column 2"),
        (lambda x, y: regress(sparse.csr_array(np.where(x == x[4, 2], np.inf, x)), y), "inf in row 4 of column 2"),
        (lambda x, y: regress(np.tile(np.where(x == x[4, 2], np.nan, x), 200), y, penalty=L1(1)), "nan in row 4"),
        (lambda x, y: regress(x, y * np.inf), "y is not finite in row 0"),
        (lambda x, y: regress(x, y, sample_weight=-y * y), "sample_weight"),
        (lambda x, y: regress(x[:3], y[:3]), "need a penalty"),
        (lambda x, y: regress(np.tile(x, 200), y), "too many columns"),
        (lambda x, y: regress(x, y, penalty=regid.Kernel()), "use L2"),
        (lambda x, y: regress(x, y, basis=Monomials(5000)), "too many"),
        (lambda x, y: regress(x, y).predict(x[:, :2]), r"needs \(rows, 3\)"),
        (lambda x, y: L1(weights=np.eye(2)), "not a matrix"),
    ],
)
def test_bad_input(rng, call, message):
    with pytest.raises(DataError, match=message):
        call(rng.normal(size=(9, 3)), rng.normal(size=9))
