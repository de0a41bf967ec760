import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import wazn
from tests import sklearn_oracle
from wazn.audit.fitting.probes.kinds import Probe


@parametrize_with_checks([wazn.LinearProbe()])
def test_it_passes_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(150, 6), (40, 90)])
@pytest.mark.parametrize(("classes", "c"), [(2, 1), (4, 0.01)])
@pytest.mark.parametrize("standardise", [True, False])
def test_its_probabilities_equal_scikit_learns(shape, classes, c, standardise):
    rng = np.random.default_rng(0)
    y = np.array(list("abcd"))[np.arange(shape[0]) % classes]
    X, new = (rng.normal(3, 2, shape) + (y == "a")[:, None] for _ in range(2))
    theirs = sklearn_oracle.logistic(c).fit(X, y)
    theirs = sklearn_oracle.fit(X, y, Probe("logistic", c)) if standardise else theirs
    ours = wazn.LinearProbe(C=c, standardise=standardise).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(new), theirs.predict_proba(new), atol=2e-5)
    np.testing.assert_array_equal(ours.predict(new), theirs.predict(new))


def test_the_obvious_notebook_code_gives_the_audits_score(planted, report):
    found = wazn.load_report(report)
    with wazn.load_bundle(planted) as bundle:
        items, X = bundle.to_frame(), bundle.states(5)
    train, test = (items["split"] == name for name in ("train", "test"))
    probe = wazn.LinearProbe(C=found.comparisons[0].selection.c).fit(X[train], items["pos"][train])
    assert probe.score(X[test], items["pos"][test]) == found.layers[5].score.accuracy
