"""`audit run` on bundles where the answer is known."""

import json
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import f1_score
from statsmodels.stats.multitest import multipletests

from tests import sklearn_oracle, synthetic
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.inference.comparison import p_beyond
from wazn.audit.run import run_audit
from wazn.audit.selection.controls import draw_controls
from wazn.audit.selection.ranking import top_layers
from wazn.audit.settings import Settings
from wazn.packages.bundle import open_bundle

QUICK = {"draws": 999}


@pytest.fixture(scope="module")
def document(report):
    return json.loads((report / "report.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def split_rows(planted):
    with open_bundle(planted) as bundle:
        return [
            row | {"split": s}
            for row, s in zip(synthetic.words(), bundle.items["split"], strict=True)
        ]


def codes(found):
    return {notice.code for notice in found.warnings}


def test_planted_layers_are_selected_and_supported(document):
    by_k = {one["k"]: one for one in document["comparisons"]}
    assert by_k[2]["layers"] == [2, 5]
    assert [by_k[k]["controls"]["count"] for k in (1, 2, 4)] == [8, 28, 70]
    assert by_k[2]["p_rank_floor"] == 1 / 28 <= by_k[2]["p_rank"] < 0.2
    assert {one["verdict"] for one in by_k.values()} == {"supported"}
    assert [layer["layer"] for layer in document["layers"] if layer["p_chance"] < 0.001] == [2, 5]
    assert [layer["layer"] for layer in document["layers"] if layer["compression"] > 1.5] == [2, 5]
    for name in ("separation", "cka"):
        assert top_layers(np.array([layer[name] for layer in document["layers"]]), 2)[0] == (2, 5)
    assert document["warnings"][0]["code"] == "few-test-groups"


def test_without_the_effect_nothing_is_supported(tmp_path):
    rows = synthetic.words()
    found = run_audit(
        synthetic.bundle(tmp_path / "x.h5", rows, synthetic.states(rows, [1] * 8)),
        settings=Settings(**QUICK),
    )
    assert "supported" not in {one.verdict for one in found.comparisons}


def test_the_report_equals_the_whole_procedure_in_scikit_learn(document, report, split_rows):
    X, y = synthetic.states(split_rows), np.array([row["pos"] for row in split_rows])
    train, dev, test = (
        np.array([r["split"] == name for r in split_rows]) for name in ("train", "dev", "test")
    )

    def predict(group, items):
        features = X[:, group].reshape(len(X), -1)
        probe = Probe("logistic", document["comparisons"][len(group) - 1]["c"])
        return sklearn_oracle.fit(features[train], y[train], probe).predict(features[items])

    dev_scores = [f1_score(y[dev], predict([layer], dev), average="macro") for layer in range(8)]
    assert [layer["dev_macro_f1"] for layer in document["layers"]] == pytest.approx(dev_scores)
    predictions = {group: predict(group, test) for group in combinations(range(8), 2)}
    scores = {group: f1_score(y[test], own, average="macro") for group, own in predictions.items()}
    assert document["comparisons"][1]["delta"] == pytest.approx(
        scores[2, 5] - np.mean(list(scores.values()))
    )
    with np.load(report / document["predictions"][0]["file"]) as stored:
        answers = stored["classes"][stored["predictions"][stored["contest-2"]]]
        np.testing.assert_array_equal(answers, [predictions[2, 5], *predictions.values()])


@pytest.mark.parametrize(
    "options", [{}, {"probe": "ridge"}, {"rank_by": "cka"}, {"rank_by": "separation"}]
)
def test_test_labels_never_change_the_selection(tmp_path, split_rows, options):
    values, rng = synthetic.states(split_rows, np.linspace(0.6, 0.9, 5)), np.random.default_rng(0)
    relabelled = [
        r | {"pos": str(rng.choice([*synthetic.CLASSES, "X"]))} if r["split"] == "test" else r
        for r in split_rows
    ]
    first, second = (
        run_audit(
            synthetic.bundle(tmp_path / name, rows, values),
            settings=Settings(k=(1, 2), controls=9, draws=99, **options),
        )
        for name, rows in [("a.h5", split_rows), ("b.h5", relabelled)]
    )
    assert [row.dev_macro_f1 for row in first.layers] == [row.dev_macro_f1 for row in second.layers]
    assert first.predictions[0].cs == second.predictions[0].cs
    assert [row.baseline for row in first.beyond_text] == [
        row.baseline for row in second.beyond_text
    ]
    for a, b in zip(first.comparisons, second.comparisons, strict=True):
        assert replace(a.selection, quality=None) == replace(b.selection, quality=None)
        assert a.score.macro_f1 > b.score.macro_f1 + 0.1


def test_ties_go_to_the_lowest_layer_and_are_recorded():
    assert top_layers(np.array([0.5, 0.9, 0.1 + 0.7, 0.8, 0.8]), 2) == ((1, 2), (2, 3, 4))
    assert top_layers(np.array([0.9, 0.9, 0.1]), 2) == ((0, 1), ())


def test_controls_are_all_groups_up_to_two_thousand_and_else_uniform_over_all():
    assert len(draw_controls(range(16), 4, 1_999, np.random.default_rng(0))) == 1_820
    drawn = draw_controls(range(28), 4, 1_999, np.random.default_rng(0))
    uses = Counter(layer for group in drawn for layer in group)
    assert len(set(drawn)) == 1_999
    assert all(abs(uses[layer] - 1_999 / 7) < 60 for layer in range(28))


def test_bundles_and_targets_form_one_holm_family(planted, tmp_path):
    other = synthetic.bundle(tmp_path / "planted.h5", synthetic.words(seed=1))
    found = run_audit(
        [planted, other], settings=Settings(("pos", "Gender"), k=(2,), controls=9, c=0.1, **QUICK)
    )
    assert len({(one.bundle, one.target) for one in found.comparisons}) == 4
    gains = [one.gain for one in found.comparisons]
    tests = [gain.p_swap for gain in gains], [p_beyond(gain, 0, side=0) for gain in gains]
    expected = np.max([multipletests(p, method="holm")[1] for p in tests], axis=0)
    assert [one.p_holm for one in found.comparisons] == pytest.approx(expected)
    assert {gain.p_rank_floor for gain in gains} == {0.1}


def test_logistic_regression_chooses_its_penalty_on_dev_for_selected_and_controls_alike(tmp_path):
    rows = synthetic.words(400)
    values = synthetic.states(rows, [1.5, 1.5], width=350)
    path = synthetic.bundle(tmp_path / "x.h5", rows, values)
    tuned, fixed = (run_audit(path, settings=Settings(k=(1,), c=c, **QUICK)) for c in (None, 1.0))
    assert tuned.comparisons[0].selection.c < fixed.comparisons[0].selection.c == 1
    assert tuned.comparisons[0].score.accuracy > fixed.comparisons[0].score.accuracy + 0.04
    assert tuned.predictions[0].cs["layers 0"] == tuned.predictions[0].cs["layers 1"]
    assert set(fixed.predictions[0].cs.values()) == {1}


def test_ridge_chooses_its_penalty_on_dev(tmp_path):
    rows = synthetic.words()
    path = synthetic.bundle(tmp_path / "x.h5", rows, synthetic.states(rows, [3, 3], width=350))
    tuned, fixed = (
        run_audit(path, settings=Settings(k=(1,), probe="ridge", alpha=a, **QUICK)).comparisons[0]
        for a in (None, 1.0)
    )
    assert tuned.selection.alpha > fixed.selection.alpha == 1
    assert tuned.score.accuracy > fixed.score.accuracy + 0.1


@pytest.mark.parametrize(
    ("prompt", "reveals"),
    [
        ("{surface} is a {pos}", True),
        ("{surface}, root {root}", True),
        ("Is {surface} a NOUN, ADJ or VERB?", False),
        ("{surface}", False),
    ],
)
def test_a_prompt_that_shows_a_label_is_flagged(tmp_path, prompt, reveals):
    rows = [row | {"prompt": prompt.format(**row)} for row in synthetic.words()]
    found = run_audit(
        synthetic.bundle(tmp_path / "x.h5", rows), settings=Settings(k=1, c=1, **QUICK)
    )
    assert ("prompt-reveals-labels" in codes(found)) == reveals
    assert ("text-baseline-not-beaten" in codes(found)) == ("{pos}" in prompt)


def test_a_split_by_rows_gets_a_control_task_and_warnings(tmp_path):
    words = synthetic.words(40)
    rows = [row | {"split": split} for split in ("train", "dev", "test") for row in words]
    values = np.tile(synthetic.states(words, [0, 9], width=200)[:, :, :200], (3, 1, 1))
    values[:, 1, 3:] = 0  # layer 0 can learn any word by heart; layer 1 holds little but the class
    found = run_audit(
        synthetic.bundle(tmp_path / "x.h5", rows, values), settings=Settings(thorough=True, **QUICK)
    )
    assert {"duplicates-across-splits", "group-crosses-splits"} <= codes(found)
    assert [row.score.accuracy for row in found.layers] == [1, 1]
    assert found.layers[0].quality.selectivity == 0
    assert found.layers[1].quality.selectivity > 0.4


def test_new_words_get_no_control_task(document):
    assert {layer["selectivity"] for layer in document["layers"]} == {None}


def test_repeating_every_item_leaves_the_effective_size_as_it_was(tmp_path, split_rows):
    values, sizes = synthetic.states(split_rows, [1] * 6), []
    for times in (1, 4):
        path = synthetic.bundle(
            tmp_path / f"{times}.h5", split_rows * times, np.tile(values, (times, 1, 1))
        )
        sizes += run_audit(path, settings=Settings(k=1, c=1, **QUICK)).samples
    assert sizes[1].test == 4 * sizes[0].test
    assert sizes[1].effective_test_items == pytest.approx(sizes[0].effective_test_items, rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--k", "2,9"], "K = 9 is more than the 8 layers"),
        (["--k", "0"], "k must be 1 or more"),
        (["--k", "x"], "not a list of numbers"),
        (["--target", "tense"], "no column 'tense'"),
        (["--target", "split"], "only one class"),
        (["--target", "root"], "never occur in train"),
        (["--site", "attn"], "has no /states/*/attn"),
        (["--controls", "some"], "controls must be"),
        (["--margin", "2"], "margin is a fraction"),
        (["--key", __file__], "Can't sign with the key"),
    ],
)
def test_bad_input_is_refused_before_any_probe(audit, planted, tmp_path, options, message):
    stderr = audit("run", planted, "-o", tmp_path / "r", *options, status=2).stderr
    assert message in stderr
    assert "Fitting" not in stderr
    assert not list(tmp_path.iterdir())


def test_an_existing_report_is_kept(audit, planted, report):
    assert "already exists" in audit("run", planted, "-o", report, status=2).stderr
    audit("verify", report)
