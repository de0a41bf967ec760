"""The audit's logistic probe, as a scikit-learn estimator."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.readouts import fit_weights
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.packages.arrays import Floats


class LinearProbe(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """L2 multinomial logistic regression, fitted to its optimum.

    It equals `make_pipeline(StandardScaler(), LogisticRegression(C=C))` run to convergence, or
    with `standardise=False` the regression alone. `coef_` and `intercept_` apply to the features
    as they were given.
    """

    classes_: NDArray[Any]
    coef_: Floats
    intercept_: Floats

    def __init__(self, C: float = 1.0, standardise: bool = True) -> None:
        self.C = C
        self.standardise = standardise

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not (isinstance(self.C, Real) and 0 < self.C < np.inf):
            raise ValueError(f"C must be a positive number, not {self.C!r}.")
        features, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("A probe needs at least two classes, and y has only one class.")
        rows = np.arange(len(features))
        training = TrainingSet(lambda _: features, [0], rows, codes, self.standardise)
        W, b = fit_weights(training, 0, Probe("logistic", float(self.C)))
        if len(W) == 2:  # scikit-learn keeps one weight vector for two classes
            W, b = np.diff(W, axis=0), np.diff(b)
        self.coef_, self.intercept_ = W, b
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each class's logit; with two classes, the second's less the first's."""
        check_is_fitted(self)
        scores = validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
        return scores.ravel() if len(self.coef_) == 1 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        return special.softmax(self._logits(X), axis=1)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def _logits(self, X: ArrayLike) -> Floats:
        scores = self.decision_function(X)
        return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
