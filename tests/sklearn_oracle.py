"""The probes as scikit-learn fits them."""

import warnings

from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def logistic():
    return LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000)


def fit(X, y, probe):
    model = logistic() if probe.kind == "logistic" else RidgeClassifier(alpha=probe.alpha)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its line search complains once it is at the optimum
        return make_pipeline(StandardScaler(), model).fit(X.astype(float), y)
