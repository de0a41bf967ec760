"""Probes that are trained on one kind of item and tested on another."""

import json

import numpy as np
import pytest
from sklearn.metrics import f1_score

import wazn
from tests import sklearn_oracle, synthetic
from wazn.audit.fitting.probes.kinds import Probe

QUICK = {"k": 1, "c": 1, "draws": 99}


def two_kinds(rows):
    """Layer 0 has one code for both kinds. In layer 1 the second kind's classes trade places."""
    values = synthetic.states(rows, [2.5, 6])
    second = [row["kind"] == "b" for row in rows]
    values[second, 1] = np.roll(values[second, 1], 1, axis=1)
    return values


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    rows = [row | {"kind": "ab"[i % 2]} for i, row in enumerate(synthetic.words(500))]
    return synthetic.bundle(tmp_path_factory.mktemp("transfer") / "x.h5", rows, two_kinds(rows))


def test_the_drop_equals_scikit_learns_and_stands_beside_the_texts(mixed, audit, tmp_path):
    options = ["--train-on", "Kind=A", "--test-on", "kind=b", "--k", 1, "--c", 1, "--draws", 99]
    output = audit("run", mixed, *options, "-o", tmp_path / "r").stdout
    document = json.loads((tmp_path / "r/report.json").read_text("utf-8"))
    (transfer,) = document["transfer"]
    with wazn.load_bundle(mixed) as bundle:
        items, states = bundle.to_frame(), [bundle.states(0), bundle.states(1)]
    train, home, away = (
        items.query(f"kind == '{kind}' and split == '{split}'").index
        for kind, split in [("a", "train"), ("a", "test"), ("b", "test")]
    )
    for X, drop, layer in zip(states, transfer["by_layer"], document["layers"], strict=True):
        probe = sklearn_oracle.fit(X[train], items["pos"][train], Probe())
        sides = [(items["pos"][i], probe.predict(X[i])) for i in (home, away)]
        shares = [truth.value_counts(normalize=True) for truth, _ in sides]
        scores = [
            f1_score(*side, average="macro", sample_weight=side[0].map(sum(shares) / 2 / own))
            for side, own in zip(sides, shares, strict=True)
        ]
        assert drop["drop"] == pytest.approx(scores[0] - scores[1])
        assert layer["macro_f1"] == pytest.approx(f1_score(*sides[1], average="macro"))
    shared, particular = (drop["interval"] for drop in transfer["by_layer"])
    assert shared[0] < 0 < shared[1] < 0.5 < particular[0]
    assert transfer["text"]["interval"][0] < 0 < transfer["text"]["interval"][1]
    assert "from Kind=A to kind=b, the probe loses" in output
    assert wazn.reproduce_reports(tmp_path / "r", mixed)[0].succeeded


@pytest.mark.usefixtures("blank_figures")
def test_another_bundle_is_tested_only_on_roots_that_are_new(tmp_path):
    rows = synthetic.words(200)
    first = synthetic.bundle(tmp_path / "bare.h5", rows, synthetic.states(rows, [0, 5]))
    vocalised = [row | {"surface": row["surface"] + "\u064f"} for row in reversed(rows)]
    second = synthetic.bundle(
        tmp_path / "vocalised.h5", vocalised, synthetic.states(vocalised, [5, 5], seed=1), seed=3
    )
    found = wazn.run_audit(first, tmp_path / "r", wazn.Settings(test_on=second, **QUICK))
    with wazn.load_bundle(first) as bundle:
        items = bundle.to_frame()
    new = items[items["split"] == "test"]
    assert sorted(found.predictions[0].items["surface"]) == sorted(new["surface"] + "\u064f")
    assert found.transfer[0].left_out == len(items) - len(new)
    assert found.layers[0].score.accuracy < 0.6 < 0.95 < found.layers[1].score.accuracy
    assert "root" in found.samples[0].held_out
    assert str(tmp_path) not in (tmp_path / "r/report.json").read_text("utf-8")
    for given in ([first, second], [first], [second]):
        (result,) = wazn.reproduce_reports(tmp_path / "r", given)
        assert (result.differences, bool(result.unchecked)) == ([], len(given) == 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--train-on", "kind"], "not of the form COLUMN=VALUE"),
        (["--train-on", "kind=c"], "has kind = c. It has a, b"),
        (["--test-on", "sort=a"], "no column 'sort'"),
        (["--test-on", "gone.h5"], "no bundle at gone.h5"),
        (["--train-on", "kind=a,b"], "Nothing is left to test"),
    ],
)
def test_a_transfer_that_cannot_be_made_says_why(audit, mixed, tmp_path, options, message):
    assert message in audit("run", mixed, *options, "-o", tmp_path / "r", status=2).stderr


def test_states_of_another_model_are_refused(tmp_path):
    first, second = (
        synthetic.bundle(tmp_path / f"{name}.h5", synthetic.words(seed=seed), model=name)
        for seed, name in enumerate(["one", "other"])
    )
    with pytest.raises(wazn.InputError, match=r"has the model one and .* has other"):
        wazn.run_audit(first, settings=wazn.Settings(test_on=second))
