import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import regid
from benchmarks.yardstick.systems import regression_problem

EXACT = {"tol": 1e-12, "max_iter": 100_000}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", regid.sklearn.__all__)
def test_passes_scikit_learns_checks(name):
    results = check_estimator(getattr(regid.sklearn, name)(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("name", "settings", "theirs"),
    [
        ("Ridge", {"alpha": 3}, {}),
        ("Lasso", {"alpha": 0.02}, EXACT),
        ("ElasticNet", {"alpha": 0.02, "l1_ratio": 0.3, "fit_intercept": False}, EXACT),
        ("RidgeCV", {"alphas": [0.1, 3, 100]}, {}),
        ("LassoCV", {"cv": 4}, EXACT),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9], "alphas": 20}, EXACT),
    ],
)
def test_alpha_means_what_it_does_in_scikit_learn(rng, name, settings, theirs):
    x, y = regression_problem(rng, 90, 30)
    ours, peer = (
        getattr(regid.sklearn, name)(**settings).fit(x + 1, y),
        getattr(linear_model, name)(**settings, **theirs).fit(x + 1, y),
    )
    assert_allclose(ours.coef_, peer.coef_, atol=1e-7)
    assert_allclose(ours.predict(x), peer.predict(x), atol=1e-6)
    assert getattr(ours, "alpha_", 0) == pytest.approx(getattr(peer, "alpha_", 0))


def test_pipeline_and_grid_search(rng):
    x, y = regression_problem(rng, 90, 30)
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), lasso), {"lasso__alpha": [1e-3, 1e-2, 1]}).fit(x, y)
        for lasso in (regid.sklearn.Lasso(), linear_model.Lasso(**EXACT))
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-7)
