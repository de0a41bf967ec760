"""The probes as scikit-learn fits them."""

import warnings

from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def logistic(c=1.0):
    return LogisticRegression(alpha=1 / c, solver="newton-cg", tol=1e-12, max_iter=1000)


def fit(X, y, probe):
    model = logistic(probe.penalty) if probe.kind == "logistic" else RidgeClassifier(probe.penalty)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its line search complains once it is at the optimum
        return make_pipeline(StandardScaler(), model).fit(X.astype(float), y)
