"""A made-up paper, computed by scikit-learn, is recomputed from its bundle."""

import copy
import hashlib

import numpy as np
import pytest
from sklearn.metrics import accuracy_score

from tests import paper_tables, sklearn_oracle, synthetic
from wazn.audit.claims.check import check_claims
from wazn.audit.claims.matching import _bare
from wazn.audit.claims.schema import Claims
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.settings import Settings
from wazn.packages.bundle import Position, open_bundle

OUR_AUDIT = Settings(draws=99, c=0.01, controls=2)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rows = synthetic.words()
    X, y = synthetic.states(rows, np.linspace(0.2, 1.4, 8)), np.array([row["pos"] for row in rows])
    path = synthetic.bundle(
        tmp_path_factory.mktemp("study") / "b.h5", rows, X, model="lab/Toy-1B-Q8_0.gguf"
    )
    with open_bundle(path) as bundle:
        train, dev, test = (
            np.array(bundle.items["split"]) == name for name in ("train", "dev", "test")
        )

    def predict(layers, fitted, items):
        features = X[:, layers].reshape(len(X), -1)
        return sklearn_oracle.fit(features[fitted], y[fitted], Probe()).predict(features[items])

    order = np.argsort(
        [-accuracy_score(y[dev], predict([i], train, dev)) for i in range(8)], kind="stable"
    ).tolist()
    controls = [sorted(order[i : i + 2]) for i in range(2, 7)]
    answers = np.array([predict(layers, train | dev, test) for layers in (order[:2], *controls)])
    row = {"model": "Toy-1B", "k": 2, "control_layers": controls}
    paper = {
        "title": "t",
        "data": {
            "test": int(test.sum()),
            "sha256": hashlib.sha256(path.with_suffix(".jsonl").read_bytes()).hexdigest(),
        },
        "protocol": {
            "controls": 5,
            "control_pool": "unselected",
            "sd": "population",
            "probe": "logistic",
            "ranking": "accuracy",
            "refit": True,
        },
        "row": [row | paper_tables.row_of(y[test], answers[0], answers[1:])],
    }
    return path, paper


def recomputed(study, change=lambda paper: None):
    path, paper = study[0], copy.deepcopy(study[1])
    change(paper)
    found = check_claims(Claims.model_validate(paper), path, settings=OUR_AUDIT)
    assert Claims.model_validate(found.settings["claims"]) == Claims.model_validate(paper)
    assert [contest.selection.k for contest in found.comparisons] == [2]
    return {
        c.id.split("k2")[1].strip("/"): c
        for c in found.checks
        if "@" in c.id or "recomputed" in c.id
    }


@pytest.mark.parametrize("position", Position)
def test_a_paper_can_state_any_position_that_a_bundle_can_have(study, position):
    paper = study[1] | {"protocol": study[1]["protocol"] | {"position": position.value}}
    assert Claims.model_validate(paper).protocol.position == position


def test_a_fully_stated_protocol_reproduces_every_figure(study):
    assert [check.status for check in recomputed(study).values()] == ["holds"] * 16


def test_a_misstated_protocol_fails(study):
    assert "fails" in {
        c.status for c in recomputed(study, lambda p: p["protocol"].update(refit=False)).values()
    }


def test_unstated_choices_give_a_range_and_say_so(study):
    def forget(paper):
        paper["protocol"] = {"controls": 5}
        del paper["row"][0]["control_layers"]

    checks = recomputed(study, forget)
    assert {check.status for check in checks.values()} == {"unchecked"}
    low, high = checks["control_mean@b"].computed
    assert low < checks["control_mean@b"].published < high
    assert "leaves open the probe, the ranking, refitting" in checks["accuracy@b"].reason


def test_the_range_ignores_the_published_figure_and_a_figure_beyond_it_fails(study):
    def vague(paper, **row):
        del paper["protocol"]["refit"]
        paper["row"][0].update(row)

    honest, inflated = (
        recomputed(study, vague),
        recomputed(study, lambda p: vague(p, accuracy="100.00")),
    )
    assert honest["accuracy@b"].computed == inflated["accuracy@b"].computed
    assert inflated["accuracy@b"].status == "fails"


def test_a_mismatch_under_our_own_assumptions_is_not_the_papers_failure(study):
    checks = recomputed(study, lambda p: p["protocol"].update(refit=False, assumed=["the prompt"]))
    assert "fails" not in {check.status for check in checks.values()}
    assert any("assume the prompt" in check.reason for check in checks.values())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p["row"][0].update(model="Toy-1B-Instruct"), "No bundle is of Toy-1B-Instruct"),
        (lambda p: p.update(model=[{"name": "Toy-1B", "layers": 9}]), "No bundle is of"),
        (lambda p: p.update(model=[{"name": "Toy-1B", "sha256": "0" * 64}]), "No bundle is of"),
        (lambda p: p["data"].update(sha256="0" * 64), "another dataset"),
        (lambda p: p["data"].pop("sha256"), "no data.sha256"),
        (lambda p: p["data"].update(train=7), "train items, not 7"),
        (lambda p: p["protocol"].update(position="final"), "position final"),
        (lambda p: p["protocol"].update(prompt="Word: {surface}"), "another prompt"),
    ],
)
def test_a_bundle_of_something_else_is_unchecked(study, change, cause):
    (check,) = recomputed(study, change).values()
    assert check.status == "unchecked"
    assert cause in check.reason


@pytest.mark.parametrize(
    ("stated", "excuse"),
    [
        ({"runs": 3}, "a mean of 3 runs"),
        ({"probe": None}, "a kind that we don't fit"),
        ({"probe": "mlp"}, "only logistic and ridge"),
        ({"folds": 5}, "a cross-validation"),
    ],
)
def test_what_a_bundle_cannot_repeat_never_fails(study, stated, excuse):
    def change(paper):
        paper["protocol"].update(stated)
        paper["row"] = [{"model": "Toy-1B", "k": 2, "accuracy": "100.00"}]

    (check,) = recomputed(study, change).values()
    assert check.status == "unchecked"
    assert excuse in check.reason


@pytest.fixture(scope="module")
def by_layer(study):
    """scikit-learn's accuracy for a task, a layer and a C, as a paper prints it."""
    with open_bundle(study[0]) as bundle:
        items = bundle.items
    states = synthetic.states(synthetic.words(), np.linspace(0.2, 1.4, 8))
    train, test = (np.array(items["split"]) == name for name in ("train", "test"))

    def accuracy(task, layer, c=1.0):
        X, y = states[:, layer], np.array(items[task])
        fitted = sklearn_oracle.fit(X[train], y[train], Probe("logistic", c))
        return f"{100 * fitted.score(X[test], y[test]):.2f}"

    return accuracy


def plain_table(study, rows, **protocol):
    paper = {
        "title": "t",
        "data": study[1]["data"],
        "protocol": {"probe": "logistic", "refit": False, **protocol},
        "row": [{"model": "Toy-1B", **row} for row in rows],
    }
    found = check_claims(Claims.model_validate(paper), study[0], settings=OUR_AUDIT)
    assert found.settings["c"] == 0.01
    return [check for check in found.checks if "@" in check.id]


def test_rows_are_refitted_at_the_papers_c_and_not_at_the_audits(study, by_layer):
    for stated, c in [({}, 1.0), ({"c": 0.001}, 0.001)]:
        rows = [{"layer": i, "accuracy": by_layer("pos", i, c)} for i in range(4)]
        assert [check.status for check in plain_table(study, rows, **stated)] == ["holds"] * 4
    assert "fails" in [check.status for check in plain_table(study, rows, first_layer=0)]


def test_layers_numbered_from_one_hold_if_stated_and_never_fail(study, by_layer):
    rows = [{"layer": i + 1, "accuracy": by_layer("pos", i)} for i in (0, 2, 7)]
    rows.append({"layer": 0, "accuracy": "50"})  # the embeddings
    stated = [check.status for check in plain_table(study, rows, first_layer=1)]
    assert sorted(stated) == ["holds"] * 3 + ["unchecked"]
    assert "fails" not in [check.status for check in plain_table(study, rows[:3])]


def test_a_row_is_refitted_only_on_its_own_task_condition_and_test_set(study, by_layer):
    right = {"layer": 1, "accuracy": by_layer("pos", 1)}
    off_grid = f"{float(right['accuracy']) + 100 / study[1]['data']['test'] / 3:.2f}"
    rows = [
        right | {"task": "pos"},
        right | {"task": "gender", "accuracy": by_layer("gender", 1)},
        right | {"task": "case"},
        right | {"condition": "first subword"},
        right | {"condition": "last subword", "position": "word-last"},
        right | {"layer": 2, "test": 7, "accuracy": "100"},
        right | {"accuracy": off_grid},
    ]
    checks = {check.id: check for check in plain_table(study, rows)}
    assert {name for name, check in checks.items() if check.status == "holds"} == {
        "Toy-1B/pos/layer1/accuracy@b",
        "Toy-1B/last subword/layer1/accuracy@b",
        "Toy-1B/gender/layer1/accuracy@b",
    }
    assert "fails" not in {check.status for check in checks.values()}
    assert "no column case" in checks["Toy-1B/case/layer1@b"].reason
    assert "test items, not 7" in checks["Toy-1B/layer2@b"].reason
    assert "may be a mean of runs" in checks["Toy-1B/layer1/accuracy@b"].reason


def test_the_published_models_are_known_by_their_hub_names():
    assert _bare("Qwen/Qwen3-0.6B-GGUF:Qwen3-0.6B-Q8_0.gguf") == _bare("Qwen3-0.6B")
    assert (
        _bare("meta-llama/Llama-3.2-1B")
        == _bare("Llama-3.2-1B.Q4_K_M.gguf")
        != _bare("Llama-3.2-1B-Instruct")
    )
