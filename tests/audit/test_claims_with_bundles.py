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
from wazn.audit.probes.kinds import Probe
from wazn.audit.settings import Settings
from wazn.packages.bundle import open_bundle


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

    def predict(group, fitted, items):
        features = X[:, group].reshape(len(X), -1)
        return sklearn_oracle.fit(features[fitted], y[fitted], Probe()).predict(features[items])

    order = np.argsort(
        [-accuracy_score(y[dev], predict([i], train, dev)) for i in range(8)], kind="stable"
    ).tolist()
    controls = [sorted(order[i : i + 2]) for i in range(2, 7)]
    answers = np.array([predict(group, train | dev, test) for group in (order[:2], *controls)])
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
    found = check_claims(Claims.model_validate(paper), path, settings=Settings(draws=99))
    assert Claims.model_validate(found.settings["claims"]) == Claims.model_validate(paper)
    assert [one.selection.k for one in found.comparisons] == [2]
    return {
        c.id.split("k2")[1].strip("/"): c
        for c in found.checks
        if "@" in c.id or "recomputed" in c.id
    }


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


def test_the_published_models_are_known_by_their_hub_names():
    assert _bare("Qwen/Qwen3-0.6B-GGUF:Qwen3-0.6B-Q8_0.gguf") == _bare("Qwen3-0.6B")
    assert (
        _bare("meta-llama/Llama-3.2-1B")
        == _bare("Llama-3.2-1B.Q4_K_M.gguf")
        != _bare("Llama-3.2-1B-Instruct")
    )
