from contextlib import contextmanager, nullcontext
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import calinski_harabasz_score
from sklearn.preprocessing import StandardScaler, scale

from tests import sklearn_oracle
from wazn.audit.fitting.parallel.workers import Threads
from wazn.audit.fitting.probes.geometry import label_cka, separation
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.probes.solvers import (
    layers,
    logistic,
    matrix_store,
    neighbours,
    primal,
    routes,
)
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.text_matrices import without_twins
from wazn.builder.build import build_bundle
from wazn.packages.bundle import open_bundle

LOGISTIC = [Probe("logistic", c) for c in (1e-6, 1e-4, 1e-2, 1, 100)]


def problem(seed, rows, width, classes, signal=1.0, depth=4):
    """Correlated layers, a constant feature, and rows repeated with clashing labels."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows + 20) % classes
    shared = rng.normal(size=(rows + 20, width)) + signal * rng.normal(size=(classes, width))[y]
    X = (shared + rng.normal(size=(depth, *shared.shape)) / 2) * rng.lognormal(0, 2, width)
    X[:, :, 0] = 0.1
    train = np.r_[:rows, rng.integers(rows, size=rows // 2)]
    labels = np.where(np.arange(len(train)) < 1.3 * rows, y[train], 0)
    return X.astype(np.float32), train, labels, np.arange(rows, rows + 20)


def assert_same_scores(X, train, labels, test, groups, probe, check=slice(None)):
    training = TrainingSet(X.__getitem__, range(len(X)), train, labels)
    ours = Prober(training).scores(groups, test, probe)
    for group, scores in list(zip(groups, ours, strict=True))[check]:
        assert_optimal(scores, X, train, labels, test, group, probe)


def assert_optimal(scores, X, train, labels, test, group, probe):
    features = np.hstack(X[list(group)]).astype(float)
    theirs = sklearn_oracle.fit(features[train], labels, probe).decision_function(features[test])
    if theirs.ndim == 1:
        scores = scores[1] - scores[0] if probe.kind == "logistic" else scores[1]
    elif probe.kind == "logistic":
        theirs -= theirs.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(scores.T, theirs, atol=2e-5, rtol=1e-5)


@contextmanager
def as_if_large():
    """Layers stay features, and the primal's preconditioner has room for only a few directions."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(routes, "MANY_ROWS", 0)
        patch.setattr(layers, "Gram", layers.Features)
        patch.setattr(primal, "RANK", 10)
        yield


@given(
    st.integers(0, 999),
    st.sampled_from([(12, 3), (40, 60), (150, 8), (90, 300)]),
    st.sampled_from([2, 3, 7]),
    st.sampled_from([0, 0.3, 30]),
    st.sampled_from([*LOGISTIC, Probe("ridge", 1), Probe("ridge", 1e3)]),
)
def test_scores_equal_scikit_learns_optimum(seed, shape, classes, signal, probe):
    groups = list(combinations(range(4), 2))
    assert_same_scores(*problem(seed, *shape, classes, signal), groups, probe, slice(None, None, 3))


@pytest.mark.parametrize("probe", [Probe(), Probe("ridge")])
def test_layers_of_low_rank_or_none_are_solved(probe):
    X, train, labels, test = problem(0, 120, 200, 3)
    X[0] = X[0][np.arange(X.shape[1]) % 5]
    X[1] = 7
    X[2] = X[2][:, 1:3] @ np.random.default_rng(0).normal(size=(2, 200))
    assert_same_scores(X, train, labels, test, [(0,), (1,), (2,), (3,), (0, 1)], probe)


@pytest.mark.parametrize(
    ("shape", "signal"), [((440, 10, 220), 1), ((270, 150, 90), 0.3), ((270, 60, 90), 30)]
)
def test_many_classes_are_solved(shape, signal):
    assert_same_scores(
        *problem(0, *shape, signal, depth=3), [(0,), (1,), (2,)], Probe(), slice(2, 3)
    )


@given(
    st.integers(0, 999),
    st.sampled_from([(12, 3), (40, 60), (150, 8), (200, 70)]),
    st.sampled_from([2, 3, 7]),
    st.sampled_from([0, 0.3, 30]),
    st.sampled_from(LOGISTIC),
)
def test_the_solvers_for_many_rows_reach_the_same_optimum(seed, shape, classes, signal, probe):
    with as_if_large():
        data = problem(seed, *shape, classes, signal)
        assert_same_scores(*data, [(1,), (0, 2), (0, 1, 2, 3)], probe)


@pytest.mark.parametrize(
    ("shape", "classes", "c", "scale", "seed"),
    [((60, 20), 7, 100, 300, 0), ((60, 20), 2, 0.01, 300, 1), ((150, 8), 7, 100, 300, 0)],
)
def test_a_start_that_is_confidently_wrong_still_leads_to_the_optimum(
    shape, classes, c, scale, seed, monkeypatch
):
    X, train, labels, test = problem(seed, *shape, classes, signal=0)
    training, probe = TrainingSet(X.__getitem__, range(4), train, labels), Probe("logistic", c)
    wrong = scale * np.random.default_rng(seed).normal(size=training.counts.shape)
    for solver in (logistic.solve_logistic, primal.solve_primal):
        monkeypatch.setattr(
            routes,
            solver.__name__,
            lambda *given, Y, start, solver=solver: solver(*given, Y, wrong),
        )
    prober = Prober(training)
    assert_optimal(prober.scores([(0,)], test, probe)[0], X, train, labels, test, (0,), probe)


@pytest.fixture
def left_to_newton(monkeypatch):
    """For each job of like sets, the share that the common Jacobian didn't solve."""
    shares, accelerate = [], neighbours._accelerate

    def noting(*arguments):
        fit, solved = accelerate(*arguments)
        shares.append(1 - solved.mean())
        return fit, solved

    monkeypatch.setattr(neighbours, "_accelerate", noting)
    return shares


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize(("c", "signal"), [(1e-6, 0.3), (0.01, 0), (0.01, 30), (1, 0.3)])
def test_like_sets_reach_their_own_optima_with_one_jacobian(classes, c, signal, left_to_newton):
    data, sets = problem(0, 60, 50, classes, signal, depth=10), list(combinations(range(10), 3))
    assert_same_scores(*data, sets, Probe("logistic", c), slice(None, None, 17))
    assert len(left_to_newton) == 2
    assert max(left_to_newton) < 0.1


def test_like_sets_share_a_jacobian_where_their_layers_are_held_as_features(left_to_newton):
    X, train, labels, test = problem(0, 110, 50, 3, depth=10)
    assert TrainingSet(X.__getitem__, [0], train, labels).kernels.explicit
    sets = list(combinations(range(10), 3))
    assert_same_scores(X, train, labels, test, sets, Probe("logistic", 0.01), slice(None, None, 17))
    assert len(left_to_newton) == 2
    assert max(left_to_newton) < 0.1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("c", [1, 100])
def test_sets_that_are_too_unlike_are_handed_to_newtons_method(c, left_to_newton):
    X, train, labels, test = problem(0, 60, 50, 3, depth=10)
    for layer in range(0, 10, 2):
        X[layer] = X[layer][np.arange(X.shape[1]) % (layer + 1)]
    sets = list(combinations(range(10), 3))
    assert_same_scores(X, train, labels, test, sets, Probe("logistic", c), slice(None, None, 7))
    assert 0 < np.mean(left_to_newton) < 1


def test_predictions_come_in_the_order_of_their_sets_though_like_ones_are_fitted_together():
    X, train, labels, test = problem(0, 60, 50, 3, signal=0, depth=10)
    training = TrainingSet(X.__getitem__, range(10), train, labels)
    sets = list(combinations(range(10), 4))
    assert neighbours.neighbourly_order(np.array(sets)).tolist() != list(range(len(sets)))
    together = Prober(training).predict(sets, test, Probe())
    alone = np.vstack([Prober(training).predict([one], test, Probe()) for one in sets[::10]])
    assert len(np.unique(alone, axis=0)) > 10
    np.testing.assert_array_equal(together[::10], alone)


@pytest.mark.parametrize("width", [30, 200])
def test_they_solve_layers_of_low_rank_or_none(width):
    X, train, labels, test = problem(0, 120, width, 3)
    X[0] = X[0][np.arange(X.shape[1]) % 5]
    X[1] = 7
    with as_if_large():
        assert_same_scores(X, train, labels, test, [(0,), (1,), (0, 1), (0, 1, 2)], Probe())


@pytest.mark.parametrize("c", [1e-3, 10])
@pytest.mark.parametrize(
    ("text_c", "size"), [(None, as_if_large), (1, as_if_large), (1, nullcontext)]
)
def test_a_sparse_text_goes_beside_the_layers_and_its_twins_change_nothing(
    c, text_c, size, monkeypatch
):
    monkeypatch.setattr(logistic, "MAX_STEPS", 20)  # so float32's products must be right too
    X, train, labels, test = problem(0, 150, 12, 4)
    marks = np.random.default_rng(0).random((X.shape[1], 400)) < 0.01
    text = np.hstack([marks, marks[:, :200]]).astype(float)
    merged = without_twins(sparse.csr_array(text), train)
    assert merged.shape[1] < 400
    merged = merged @ sparse.eye_array(merged.shape[1])  # which leaves its indices unsorted
    probe, sets = Probe("logistic", c, text_c), [(-1,), (-1, 0, 1), (-1, 1, 3)]
    with size():
        training = TrainingSet(lambda i: merged if i < 0 else X[i], range(-1, 4), train, labels)
        ours = Prober(training).scores(sets, test, probe)
    for (_, *own), scores in zip(sets, ours, strict=True):
        scaled = (
            StandardScaler().fit(X[i][train].astype(float)).transform(X[i] + [0.0]) for i in own
        )
        features = np.hstack([text * np.sqrt((text_c or c) / c), *scaled])
        model = LogisticRegression(alpha=1 / c, solver="newton-cg", tol=1e-12, max_iter=1_000)
        theirs = model.fit(features[train], labels).decision_function(features[test])
        np.testing.assert_allclose(scores.T, theirs - theirs.mean(axis=1, keepdims=True), atol=5e-5)


@pytest.mark.parametrize("probe", [Probe(), Probe("ridge", 10)])
@pytest.mark.parametrize("shape", [(150, 8), (60, 90)])
def test_layers_on_disk_give_the_same_scores(probe, shape, monkeypatch, tmp_path):
    X, train, labels, test = problem(3, *shape, 3)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def scores():
        training = TrainingSet(X.__getitem__, range(4), train, labels)
        return training, Prober(training).scores(list(combinations(range(4), 2)), test, probe)

    in_memory = scores()[1]
    monkeypatch.setattr("wazn.audit.fitting.probes.solvers.matrix_store.RESIDENT_BYTES", 5_000)
    training, on_disk = scores()
    np.testing.assert_array_equal(on_disk, in_memory)
    last = training.kernels.layers[-1]
    assert isinstance(getattr(last, "matrix", None) or last.gram, matrix_store._Spilled)
    assert not list(tmp_path.iterdir())


def test_results_do_not_depend_on_the_processor_count():
    X, train, labels, _ = problem(1, 80, 50, 3, depth=6)
    scores = []
    for count in (1, 3):
        training = TrainingSet(X.__getitem__, range(6), train, labels)
        scores.append(
            Prober(training, Resources(Threads(count))).scores(
                list(combinations(range(6), 3)), train, Probe()
            )
        )
    np.testing.assert_array_equal(*scores)


@pytest.mark.real
@pytest.mark.parametrize("probe", [Probe(), Probe("logistic", 1e-3), Probe("ridge", 100)])
def test_predictions_on_gpt2s_states_equal_scikit_learns(probe, gpt2_words):
    with open_bundle(gpt2_words) as bundle:
        task = load_task(bundle, "x", "pos", bundle.view())
        train, test = task.split("train"), task.split("dev", "test")
        groups = [(0,), (11,), (3, 4), (0, 7), (1, 2, 9, 11)]
        for group, ours in zip(
            groups, Prober(task.training()).predict(groups, task.rows[test], probe), strict=True
        ):
            X = np.hstack([task.states.read(layer) for layer in group])[task.rows].astype(float)
            np.testing.assert_array_equal(
                ours, sklearn_oracle.fit(X[train], task.labels[train], probe).predict(X[test])
            )


@pytest.fixture(scope="module")
def gpt2_words(tmp_path_factory):
    output = tmp_path_factory.mktemp("gpt2") / "x.h5"
    return build_bundle("pos", output, model="openai-community/gpt2", limit=360)


@pytest.mark.parametrize("width", [5, 80])
def test_geometry_equals_its_definitions_on_unmerged_rows(width):
    X, train, labels, _ = problem(2, 60, width, 3)
    training = TrainingSet(X.__getitem__, [0], train, labels)
    kernel, Z, Y = (
        training.kernels.layers[0],
        scale(X[0][train, 1:].astype(float)),
        np.eye(3)[labels],
    )
    expected = calinski_harabasz_score(Z, labels) * 2 / (len(train) - 3)
    assert separation(kernel, training.counts) == pytest.approx(expected)
    Y -= Y.mean(axis=0)
    expected = np.linalg.norm(Z.T @ Y) ** 2 / np.linalg.norm(Z.T @ Z) / np.linalg.norm(Y.T @ Y)
    assert label_cka(kernel, training.counts) == pytest.approx(expected)
