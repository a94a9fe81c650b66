"""Speed of regression paths. A peer counts with the loosest tolerance at which every objective is within 1e-6."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

import regid
from benchmarks.harness import Speed, best_time, peer, race, three_digits
from benchmarks.yardstick.systems import regression_problem

ACCURACY = 1e-6


def sparse_problem(rng, rows, columns, density):
    x = sparse.random(rows, columns, density, "csc", random_state=rng, data_rvs=lambda n: rng.normal(size=n))
    y = x[:, rng.choice(columns, 20, replace=False)] @ rng.normal(size=20)
    y += rng.normal(size=rows) * y.std() / np.sqrt(10)
    return x, (y - y.mean()) / y.std()


def objectives(x, y, ratio, strengths, parameters):
    penalties = (ratio * np.abs(parameters) + (1 - ratio) / 2 * parameters**2).sum(axis=1)
    return np.square(y[:, None] - x @ parameters.T).sum(axis=0) + strengths * penalties


# Each takes (package, x, y, l1_ratio, scikit-learn's alphas, tolerance) and returns (strengths, columns).
def _lars(package, x, y, ratio, alphas, _):
    knots, _, path = package.lars_path(x, y, Gram="auto", method="lasso", alpha_min=alphas[-1], max_iter=10**5)
    place = np.interp(-alphas, -knots, np.arange(len(knots)))
    below = np.minimum(place.astype(int), len(knots) - 2)
    return (path[:, below] * (below + 1 - place) + path[:, below + 1] * (place - below)).T


def _descent(package, x, y, ratio, alphas, tolerance):
    return package.enet_path(x, y, l1_ratio=ratio, alphas=alphas, tol=tolerance, max_iter=10**5)[1].T


def _glmnet(package, x, y, ratio, alphas, tolerance):
    settings = {"n_splits": 0, "standardize": False, "fit_intercept": False, "tol": tolerance, "max_iter": 10**7}
    return package.ElasticNet(alpha=ratio, lambda_path=alphas, **settings).fit(x, y).coef_path_.T


def _adelie(package, x, y, ratio, alphas, tolerance):
    matrix = package.matrix.sparse(x) if sparse.issparse(x) else x
    settings = {"intercept": False, "early_exit": False, "progress_bar": False, "tol": tolerance}
    return package.grpnet(matrix, package.glm.gaussian(y), alpha=ratio, lmda_path=alphas, **settings).betas.toarray()


def _celer(package, x, y, ratio, alphas, tolerance):
    return package.celer_path(x, y, "lasso", alphas=alphas, l1_ratio=ratio, tol=tolerance, max_iter=200)[1].T


def _skglm(package, x, y, ratio, alphas, tolerance):
    model = package.ElasticNet(l1_ratio=ratio, fit_intercept=False, tol=tolerance, max_iter=200)
    return model.path(x, y, alphas)[1].T


PEERS = {
    "glmnet": ("glmnet", _glmnet, 10.0 ** -np.arange(7, 15)),
    "lars_path": ("sklearn.linear_model", _lars, [0]),
    "adelie": ("adelie", _adelie, 10.0 ** -np.arange(7, 15)),
    "enet_path": ("sklearn.linear_model", _descent, 10.0 ** -np.arange(3, 9)),
    "celer": ("celer", _celer, 10.0 ** -np.arange(3, 9)),
    "skglm": ("skglm", _skglm, 10.0 ** -np.arange(3, 9)),
}


def _race_peers(job, x, y, ratio, target):
    seconds, path = best_time(lambda: regid.regression_path(x, y, l1_ratio=ratio, intercept=False))
    alphas, own = path.strengths / (2 * len(y)), objectives(x, y, ratio, path.strengths, path.parameters)
    fastest, name, least = np.inf, None, own
    for candidate, (module, fit, tolerances) in PEERS.items():
        package = peer(module)
        if package is None or (candidate == "lars_path" and (ratio < 1 or sparse.issparse(x))):
            continue
        for tolerance in tolerances:
            time, parameters = best_time(lambda f=fit, p=package, t=tolerance: f(p, x, y, ratio, alphas, t))
            values = objectives(x, y, ratio, path.strengths, parameters) if len(parameters) == len(own) else np.inf
            least = np.minimum(least, values)
            is_accurate = np.max(values / least) <= 1 + ACCURACY
            if is_accurate and time < fastest:
                fastest, name = time, candidate
            if is_accurate or time > fastest:  # a tighter tolerance only takes longer
                break
    if name is None:
        return Speed(job, "peers", "", "", "not installed", target, "")
    accuracy = f"objective within {max(np.max(own / least) - 1, 0):.0e} of the least found"
    return Speed(
        job,
        name,
        three_digits(1e3 * seconds),
        three_digits(1e3 * fastest),
        f"{three_digits(fastest / seconds)}×",
        target,
        accuracy,
    )


def regression_paths() -> Iterator[Speed]:
    rng = np.random.default_rng(0)
    problems = {
        "1000 × 100": (regression_problem(rng, 1000, 100), "4×"),
        "200 × 5000": (regression_problem(rng, 200, 5000), "3×"),
        "sparse 5000 × 20000": (sparse_problem(rng, 5000, 20_000, 0.01), "1.5×"),
    }
    for size, (problem, target) in problems.items():
        for name, ratio in (("Lasso", 1.0), ("Elastic net", 0.5)):
            yield _race_peers(f"{name} path, {size}", *problem, ratio, target)


def tall_regression() -> Iterator[Speed]:
    problems = [regression_problem(np.random.default_rng(seed), 20_000, 1000) for seed in range(3)]

    def gap(_, path):
        return path.duality_gaps.max() if hasattr(path, "duality_gaps") else 0

    for name, ratio in (("Lasso", 1.0), ("Elastic net", 0.5)):

        def path(problem, folds=None, ratio=ratio):
            return regid.regression_path(*problem, l1_ratio=ratio, folds=folds)

        yield from race(
            f"{name} path, 20000 × 1000", problems, path, {"`X.T @ X`": (lambda p: p[0].T @ p[0], "0.77×")}, gap, "gap"
        )
        yield from race(
            "The same with ten folds",
            problems,
            lambda p, path=path: path(p, 10),
            {"one path": (path, "0.33×")},
            gap,
            "gap",
        )


def ridge_leave_one_out() -> Iterator[Speed]:
    alphas, linear_model = np.geomspace(1e-2, 1e4, 100), peer("sklearn.linear_model")

    def ours(problem):
        path = regid.regression_path(*problem, l1_ratio=0, strengths=2 * alphas, folds="loo")
        return path.strengths[path.best] / 2

    yield from race(
        "Ridge with leave-one-out, 1000 × 100",
        [regression_problem(np.random.default_rng(seed), 1000, 100) for seed in range(5)],
        ours,
        {"`RidgeCV`": (linear_model and (lambda p: linear_model.RidgeCV(alphas).fit(*p).alpha_), "10×")},
        lambda _, alpha: alpha,
        "alpha",
    )


JOBS = [regression_paths, tall_regression, ridge_leave_one_out]
