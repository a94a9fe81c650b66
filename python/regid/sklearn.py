"""scikit-learn estimators on regid's regression, with scikit-learn's own meaning of `alpha`.

For N rows, or a total sample weight of N, `Ridge(alpha)` is `L2(alpha)`, and `ElasticNet(alpha, l1_ratio)` is the
strength 2 N alpha of `regression_path`.
"""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np

from regid._optional import require
from regid._types import Array
from regid.errors import EstimationWarning
from regid.penalties.l1 import L1L2
from regid.regression.path import RegressionPath, regression_path
from regid.regression.regress import regress

require("sklearn", "regid.sklearn", "scikit-learn")

from sklearn.base import BaseEstimator, RegressorMixin  # noqa: E402
from sklearn.model_selection import check_cv  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "Ridge", "RidgeCV"]


class _Linear(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sets `coef_` and `intercept_`."""
        X, y = validate_data(
            self, X, y, accept_sparse=("csc", "csr"), dtype=np.float64, multi_output=True, y_numeric=True
        )
        weights = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
        total = float(len(y) if weights is None else np.asarray(weights).sum())
        self.coef_, self.intercept_ = self._solve(X, y, total, intercept=self.fit_intercept, sample_weight=weights)
        return self

    def predict(self, X: Any) -> Array:
        """The fitted function at each row."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=("csc", "csr"), reset=False)
        predictions: Array = X @ self.coef_.T + self.intercept_
        return predictions

    def _solve(self, X: Any, y: Array, total: float, **keywords: Any) -> tuple[Array, Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "the data cannot determine", EstimationWarning
            )  # there are no standard errors here
            fit = regress(X, y, penalty=self._penalty(total), **keywords)
        return np.array(fit.parameters), fit.intercept

    def _penalty(self, total: float) -> L1L2:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags


class Ridge(_Linear):
    """Minimises ‖y − X w‖² + alpha ‖w‖²."""

    def __init__(self, alpha: float = 1.0, *, fit_intercept: bool = True) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept

    def _penalty(self, total: float) -> L1L2:
        return L1L2(0, self.alpha)


class ElasticNet(_Linear):
    """Minimises ‖y − X w‖² / 2N + alpha (l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2)."""

    def __init__(self, alpha: float = 1.0, *, l1_ratio: float = 0.5, fit_intercept: bool = True) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept

    def _penalty(self, total: float) -> L1L2:
        return L1L2(2 * total * self.alpha * self.l1_ratio, total * self.alpha * (1 - self.l1_ratio))


class Lasso(ElasticNet):
    """Minimises ‖y − X w‖² / 2N + alpha ‖w‖₁."""

    def __init__(self, alpha: float = 1.0, *, fit_intercept: bool = True) -> None:
        super().__init__(alpha, l1_ratio=1.0, fit_intercept=fit_intercept)


def _chosen(path: RegressionPath) -> tuple[Array, Any]:
    return path.parameters[path.best].copy(), path.intercepts[path.best]


class RidgeCV(_Linear):
    """`Ridge` with `alpha_` chosen by the mean squared error, of exact leave-one-out unless `cv` is given."""

    def __init__(self, alphas: Any = (0.1, 1.0, 10.0), *, fit_intercept: bool = True, cv: Any = None) -> None:
        self.alphas, self.fit_intercept, self.cv = alphas, fit_intercept, cv

    def _solve(self, X: Any, y: Array, total: float, **keywords: Any) -> tuple[Array, Any]:
        folds: Any = "loo" if self.cv is None else check_cv(self.cv).split(X, y)
        path = regression_path(
            X, y, l1_ratio=0, strengths=2 * np.atleast_1d(self.alphas).astype(float), folds=folds, **keywords
        )
        self.alpha_ = float(path.strengths[path.best] / 2)
        return _chosen(path)


class ElasticNetCV(_Linear):
    """`ElasticNet` with `alpha_`, and `l1_ratio_` from a list, chosen by cross-validation.

    `alphas` holds the values to try, or is their number, down to `eps` times the largest useful one.
    """

    def __init__(
        self, *, l1_ratio: Any = 0.5, eps: float = 1e-3, alphas: Any = 100, fit_intercept: bool = True, cv: Any = None
    ) -> None:
        self.l1_ratio, self.eps, self.alphas, self.fit_intercept, self.cv = l1_ratio, eps, alphas, fit_intercept, cv

    def _solve(self, X: Any, y: Array, total: float, **keywords: Any) -> tuple[Array, Any]:
        folds: Any = list(check_cv(self.cv).split(X, y))
        if self.cv is None or isinstance(self.cv, int):
            folds = len(folds)  # the same folds, as slices that copy nothing
        strengths = self.alphas if np.ndim(self.alphas) == 0 else 2 * total * np.asarray(self.alphas, dtype=float)
        paths = {
            ratio: regression_path(
                X, y, l1_ratio=ratio, strengths=strengths, smallest=self.eps, folds=folds, **keywords
            )
            for ratio in np.atleast_1d(self.l1_ratio).tolist()
        }
        self.l1_ratio_, path = min(paths.items(), key=lambda item: np.min(np.asarray(item[1].errors)))
        self.alphas_, self.mse_path_ = path.strengths / (2 * total), path.fold_errors
        self.alpha_ = float(self.alphas_[path.best])
        return _chosen(path)


class LassoCV(ElasticNetCV):
    """`Lasso` with `alpha_` chosen by cross-validation, as in `ElasticNetCV`."""

    def __init__(self, *, eps: float = 1e-3, alphas: Any = 100, fit_intercept: bool = True, cv: Any = None) -> None:
        super().__init__(l1_ratio=1.0, eps=eps, alphas=alphas, fit_intercept=fit_intercept, cv=cv)
