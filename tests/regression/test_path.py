import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from benchmarks.yardstick.systems import regression_problem
from regid import L1L2, L2, DataError, regress, regression_path
from twins import assert_optimal

SHAPES = [(150, 40), (40, 500)]


@pytest.mark.parametrize("shape", [*SHAPES, (30, 60), (400, 250)])
@pytest.mark.parametrize("ratio", [1, 0.5, 0.02, 0])
def test_every_strength_is_optimal(rng, shape, ratio):
    x, y = regression_problem(rng, *shape)
    x, y, weights = x + 0.5, y + 2, np.r_[0, 3, np.ones(shape[1] - 2)] if ratio == 1 else np.ones(shape[1])
    path = regression_path(x, y, l1_ratio=ratio, weights=weights)
    assert path.parameters.shape == (100, shape[1])
    for strength, theta, level in zip(path.strengths, path.parameters, path.intercepts, strict=True):
        gradient = strength * (1 - ratio) * weights * theta - 2 * x.T @ (y - level - x @ theta)
        assert_optimal(gradient, theta, strength * ratio * weights, tolerance=1e-6)
    if ratio:
        assert not path.parameters[0, 1:].any()
        assert path.parameters[1, 1:].any()
        assert path.strengths[-1] / path.strengths[0] == pytest.approx(1e-3 if shape[0] > shape[1] else 1e-2)
        assert path.duality_gaps.max() < 1e-6


@pytest.mark.parametrize("ratio", [1, 0.5])
def test_sparse_path_reaches_the_dense_objective(rng, ratio):
    x = sparse.random_array((300, 2500), density=0.04, rng=rng, format="csr")
    y = x[:, :20] @ rng.normal(size=20) + 0.1 * rng.normal(size=300)
    paths = [regression_path(form, y, l1_ratio=ratio) for form in (x, x.toarray())]
    found, exact = (
        np.square(y[:, None] - p.intercepts - x @ p.parameters.T).sum(axis=0)
        + p.strengths * (ratio * np.abs(p.parameters) + (1 - ratio) / 2 * p.parameters**2).sum(axis=1)
        for p in paths
    )
    assert_allclose(found, exact, rtol=1e-6)
    assert (paths[0].duality_gaps >= found - exact - 1e-10).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ratio", [1, 0.5, 0])
def test_integer_weights_are_repeated_rows(rng, shape, ratio):
    x, y = regression_problem(rng, *shape)
    counts = rng.integers(0, 5, len(y))
    weighted = regression_path(x, y, l1_ratio=ratio, sample_weight=counts, scale=True)
    repeated = regression_path(np.repeat(x, counts, axis=0), np.repeat(y, counts), l1_ratio=ratio, scale=True)
    assert_allclose(weighted.strengths, repeated.strengths)
    assert_allclose(weighted.parameters, repeated.parameters, atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scheme", ["contiguous", "ordered", "given"])
def test_folds_equal_separate_fits_with_their_own_scaling(rng, shape, scheme):
    x, y = regression_problem(rng, *shape)
    x, weights, rows = x * rng.uniform(0.1, 10, shape[1]) + 1e3, rng.uniform(0.5, 2, len(y)), np.arange(len(y))
    blocks = np.array_split(rows, 4)
    pairs = {
        "contiguous": [(np.setdiff1d(rows, block), block) for block in blocks],
        "ordered": [(rows[: block[0]], block) for block in blocks[1:]],
        "given": [(rows[::2], rows[1:9:2]), (rows[5:], rows[:5])],
    }[scheme]
    folds = pairs if scheme == "given" else len(pairs)
    path = regression_path(
        x, y, l1_ratio=0.7, strengths=6, folds=folds, ordered=scheme == "ordered", sample_weight=weights, scale=True
    )
    for k, (train, test) in enumerate(pairs):
        sizes = np.sqrt(np.diag(np.cov(x[train].T, aweights=weights[train], ddof=0)))
        for strength, error in zip(
            path.strengths * weights[train].sum() / weights.sum(), path.fold_errors[:, k], strict=True
        ):
            penalty = L1L2(0.7 * strength, 0.15 * strength, l1_weights=sizes, l2_weights=sizes**2)
            fit = regress(x[train], y[train], penalty=penalty, sample_weight=weights[train])
            assert error == pytest.approx(
                np.average((y[test] - fit.predict(x[test])) ** 2, weights=weights[test]), rel=1e-6
            )


@pytest.mark.parametrize("shape", [(30, 25), (25, 400)])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_is_exact(rng, shape, intercept):
    x, y = regression_problem(rng, *shape)
    x, weights = x + 1, rng.uniform(0.5, 2, len(y))
    path = regression_path(
        x, y, l1_ratio=0, strengths=[0.2, 20], folds="loo", intercept=intercept, sample_weight=weights
    )
    for strength, error in zip(path.strengths, path.errors, strict=True):
        fits = [
            regress(x, y, penalty=L2(strength / 2), intercept=intercept, sample_weight=weights * row)
            for row in 1 - np.eye(len(y))
        ]
        squares = [(y[i] - fit.predict(x[[i]])[0]) ** 2 for i, fit in enumerate(fits)]
        assert error == pytest.approx(np.average(squares, weights=weights))


def test_one_standard_error_rule_and_plot(rng, pyplot):
    x, y = regression_problem(rng, 100, 60)
    least, cautious = (regression_path(x, y, folds=5, seed=1, rule=rule) for rule in ("min", "1se"))
    limit = least.errors.min() + least.fold_errors[least.best].std(ddof=1) / np.sqrt(5)
    assert cautious.best == np.flatnonzero(least.errors <= limit)[0] < least.best == least.errors.argmin()
    parameters, errors = cautious.plot()
    assert len(parameters.lines) == cautious.parameters.any(axis=0).sum() + 1
    assert_allclose(errors.lines[0].get_ydata(), least.errors)


def test_several_targets_share_the_strengths(rng):
    x, y = regression_problem(rng, 60, 25)
    both = regression_path(x, np.c_[y, 3 * x[:, 0]], folds=3)
    assert_allclose(both.parameters[:, 0], regression_path(x, y, strengths=both.strengths).parameters, atol=1e-10)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"l1_ratio": 2}, "l1_ratio"),
        ({"strengths": [1, -1]}, "negative"),
        ({"folds": 1}, "folds"),
        ({"folds": 31}, "at least 31 rows"),
        ({"folds": "loo"}, "l1_ratio=0"),
        ({"folds": [([0], [99])]}, "pairs"),
        ({"weights": [1, 2]}, "25 columns"),
    ],
)
def test_bad_arguments(rng, keywords, message):
    with pytest.raises(DataError, match=message):
        regression_path(*regression_problem(rng, 30, 25), **keywords)


def test_ridge_path_of_columns_in_very_different_units(rng):
    x, y = regression_problem(rng, 100, 25)
    x = x * 10 ** rng.uniform(-5, 5, 25)
    path = regression_path(x, y, l1_ratio=0, strengths=12)
    for strength, theta in zip(path.strengths, path.parameters, strict=True):
        assert_allclose(x @ theta, regress(x, y, penalty=L2(strength / 2)).predict(x), atol=1e-6)


@pytest.mark.parametrize("shape", [(30, 60), (40, 500)])
def test_zero_strength_interpolates_a_wide_problem(rng, shape):
    x, y = regression_problem(rng, *shape)
    path = regression_path(x, y, strengths=[1, 0])
    assert_allclose(x @ path.parameters[1] + path.intercepts[1], y, atol=1e-7)
