"""Folds: every word is tested once, and every choice is made without it."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, log_loss

import wazn
from tests import sklearn_oracle, synthetic
from tests.forging import assert_caught, edited_findings, outcome, undrawn
from wazn.audit import reproduce
from wazn.audit.fitting.probes.kinds import Probe
from wazn.builder.adapt.from_report import draft_from_report
from wazn.packages import splits
from wazn.packages.report.findings.common import FOLD_WIDENING
from wazn.packages.splits.folds import deal_folds

ROWS = [row | {"kind": "ab"[i % 2]} for i, row in enumerate(synthetic.words(70))]
STATES = synthetic.states(ROWS, (0, 2, 1.9, 0))
LABELS = np.array([row["pos"] for row in ROWS])
QUICK = {"k": 1, "c": 0.1, "draws": 99}


def audited(bundles, **options):
    return wazn.run_audit(bundles, settings=wazn.Settings(**QUICK | options))


def codes(found):
    return {notice.code: notice.message for notice in found.warnings}


@pytest.fixture(autouse=True)
def values_only(monkeypatch):
    monkeypatch.setattr(reproduce, "check_files", lambda *_: None)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return synthetic.bundle(tmp_path_factory.mktemp("folds") / "x.h5", ROWS, STATES, folds=True)


@pytest.fixture(scope="module")
def found(ours):
    return audited(ours, k=(1, 2), c=None, draws=999, by="kind")


@given(st.integers(0, 10**6), st.integers(3, 9), st.integers(0, 200))
def test_each_item_is_tested_once_and_no_unit_is_on_two_sides(seed, count, sentences):
    rng = np.random.default_rng(seed)
    units = {"group": [f"g{n}" for n in [*range(count), *rng.integers(60, size=150)]]}
    size = len(units["group"])
    if sentences:
        units["sentence"] = [f"s{n}" for n in rng.integers(sentences, size=size)]
    folds = deal_folds(units, rng.choice(list("abc"), size).tolist(), count, seed)
    assert (np.array(folds) == "test").sum(axis=0).tolist() == [1] * size
    for fold in folds:
        used = [i for i, name in enumerate(fold) if name != splits.UNUSED]
        assert sentences or len(used) == size
        for keys in units.values():
            assert not splits.crossing([keys[i] for i in used], [fold[i] for i in used])


def test_they_are_the_default_for_a_small_split_of_ours(found):
    (sample,) = found.samples
    assert (sample.folds, sample.test, sample.held_out) == (7, len(ROWS), ("root",))
    assert sorted(found.predictions[0].items["surface"]) == sorted(row["surface"] for row in ROWS)
    assert not {"one-split", "few-test-groups"} & codes(found).keys()


def test_the_whole_procedure_equals_a_nested_cross_validation_in_scikit_learn(found):
    (stored,), chosen = found.predictions, Counter()
    said = np.empty(len(ROWS), LABELS.dtype)
    for fold in stored.evidence.folds:
        train, dev, test = (np.array(fold.splits()) == name for name in splits.SPLITS)

        def fitted(layer, c, train=train):
            return sklearn_oracle.fit(STATES[train, layer], LABELS[train], Probe("logistic", c))

        losses = {
            c: np.mean(
                [
                    log_loss(LABELS[dev], fitted(i, c).predict_proba(STATES[dev, i]))
                    for i in range(4)
                ]
            )
            for c in (1e-3, 1e-2, 0.1, 1)
        }
        c = min(losses, key=losses.get)
        assert fold.penalties["layers 0"] == c
        probes = [fitted(layer, c) for layer in range(4)]
        on_dev = [
            f1_score(LABELS[dev], probe.predict(STATES[dev, i]), average="macro")
            for i, probe in enumerate(probes)
        ]
        best = int(np.argmax(np.round(on_dev, 12)))
        said[test] = probes[best].predict(STATES[test, best])
        chosen[best] += 1
    one, two = found.comparisons
    assert one.selection.times_chosen == tuple(chosen[layer] for layer in range(4))
    assert len(chosen) > 1
    assert two.selection.layers == (1, 2)
    np.testing.assert_array_equal(np.array(stored.classes)[stored.probes["selected 1"]], said)
    expected = f1_score(LABELS, said, average="macro")
    assert one.score.macro_f1 == found.best_layers[0].score.macro_f1 == pytest.approx(expected)


def test_a_folds_labels_never_change_its_own_choices(found, tmp_path):
    first = found.predictions[0].evidence.folds[0]
    rows = [row | {"split": split} for row, split in zip(ROWS, first.splits(), strict=True)]
    shuffled = [row | {"pos": "NOUN"} if row["split"] == "test" else row for row in rows]
    alone = audited(synthetic.bundle(tmp_path / "x.h5", shuffled, STATES), k=(1, 2), c=None)
    (fold,) = alone.predictions[0].evidence.folds
    assert (fold.roles, fold.dev_scores) == (first.roles, pytest.approx(first.dev_scores))


def test_the_interval_is_wider_than_the_pooled_predictions_alone_give(found, tmp_path):
    frame = found.to_frame("predictions")[["group", "label", "text + selected 1", "surface-text"]]
    frame.rename(columns={"text + selected 1": "selected"}).to_csv(tmp_path / "p.csv", index=False)
    (pooled,) = wazn.compare_predictions(tmp_path / "p.csv").comparisons
    ours, theirs = found.beyond_text[0].gain, pooled.gain
    seen = [gain.standard_error**2 - gain.limits.allowance for gain in (ours, theirs)]
    assert ours.delta == pytest.approx(theirs.delta)
    assert seen[0] / seen[1] == pytest.approx(FOLD_WIDENING**2)


def test_the_gain_in_bits_is_the_difference_of_two_log_losses(ours):
    found = audited(ours, folds=1)
    (stored,), (gain,) = found.predictions, found.beyond_text
    alone, joint = stored.bits["surface-text"], stored.bits[f"text + layers {gain.layers[0]}"]
    assert gain.bits.delta == pytest.approx(alone.mean() - joint.mean())
    assert 0 < gain.bits.interval[0] < gain.bits.delta < gain.bits.interval[1]
    # The spelling tells nothing of three even classes, and a right answer has over a third.
    assert alone.mean() == pytest.approx(np.log2(3), abs=0.25)
    is_right = stored.probes[f"text + layers {gain.layers[0]}"] == stored.truth
    assert joint[is_right].max() < np.log2(3)
    assert joint[~is_right].min() > 1


def test_a_supplied_split_is_kept_unless_folds_are_asked_for(ours, tmp_path):
    theirs = synthetic.bundle(tmp_path / "x.h5", ROWS, STATES)
    kept, asked, own = audited(theirs), audited(theirs, folds=4), audited(ours, folds=1)
    assert [found.samples[0].folds for found in (kept, asked, own)] == [1, 4, 1]
    assert "--folds 7" in codes(kept)["one-split"]
    assert "one-split" not in codes(own)
    assert own.comparisons == kept.comparisons


def in_sentences(words_each):
    order = np.random.default_rng(0).permutation(len(ROWS))
    return [row | {"sentence": f"s{n // words_each}"} for row, n in zip(ROWS, order, strict=True)]


def test_words_that_share_sentences_get_folds_that_share_none(tmp_path):
    found = audited(synthetic.bundle(tmp_path / "x.h5", in_sentences(2), STATES, folds=True))
    assert (found.samples[0].folds, found.samples[0].held_out) == (7, ("root", "sentence"))


def test_the_report_says_why_there_are_no_folds(tmp_path):
    rows = [
        row | {"root": f"r{root}", "pattern": f"p{pattern}", "surface": f"w{root}x{pattern}"}
        for root in range(24)
        for pattern, row in enumerate(ROWS[root : root + 12])
    ]
    rows = [{name: row[name] for name in ("surface", "root", "pattern", "pos")} for row in rows]
    path = synthetic.bundle(tmp_path / "x.h5", rows, by="root+pattern")
    found = audited(path)
    assert found.samples[0].folds == 1
    assert "share so many patterns that a fold would keep only" in codes(found)["one-split"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--folds", 2], "from 3 to 20"),
        (["--folds", 20, "--keep", f"root={ROWS[0]['root']}"], "20 folds can't be made"),
        (["--keep", "kind=c"], "has kind = c. It has a, b"),
        (["--merge", "X=NOUN,PRON"], "'PRON', which is no class of pos"),
        (["--merge", "X=NOUN", "--merge", "Y=NOUN"], "a class to only one"),
        (["--merge", "X=NOUN,ADJ,VERB"], "only one class"),
        (["--by", "dialect"], "no column 'dialect'"),
        (["--by", "surface"], "the limit is 100"),
    ],
)
def test_bad_options_are_refused(audit, ours, tmp_path, options, message):
    assert message in audit("run", ours, "-o", tmp_path / "r", *options, status=2).stderr


@pytest.mark.usefixtures("blank_figures")
def test_items_are_kept_merged_and_broken_down_with_no_new_capture(audit, ours, tmp_path):
    options = ["--keep", "Gender=F", "--merge", "Nominal=noun,ADJ", "--by", "Kind"]
    audit("run", ours, "-o", tmp_path / "r", "--k", 1, "--c", 0.1, "--draws", 99, *options)
    found = wazn.load_report(tmp_path / "r")
    frame = found.to_frame("predictions")
    kept = [row for row in ROWS if row["gender"] == "f"]
    assert list(frame["label"]) == ["VERB" if r["pos"] == "VERB" else "Nominal" for r in kept]
    is_right = frame[found.predictions[0].contests[0][0]] == frame["label"]
    expected = is_right.groupby([row["kind"] for row in kept]).mean().to_dict()
    assert {row.value: row.score.accuracy for row in found.breakdown} == pytest.approx(expected)
    assert outcome(tmp_path / "r", ours).status == "reproduced"


def test_a_report_of_folds_reproduces_and_a_forged_fold_does_not(found, ours, tmp_path):
    report = undrawn(found, tmp_path / "r")
    assert outcome(report, ours).status == "reproduced"
    assert json.loads((report / "report.json").read_bytes())["samples"][0]["folds"] == 7

    def mend_one_answer(forged):
        (stored,) = forged.predictions
        item = np.flatnonzero(stored.probes["layers 0"] != stored.truth)[-1]
        stored.probes["layers 0"][item] = stored.truth[item]

    def cheaper_labels(forged):
        forged.predictions[0].bits["text + selected 1"][:] *= 0.9

    for pattern, change in {
        "no near ties": mend_one_answer,
        r"\.bits\.text": cheaper_labels,
    }.items():
        assert_caught(
            outcome(edited_findings(report, tmp_path / pattern[:2], change), ours), pattern
        )


def test_a_contrast_pairs_bundles_whose_own_splits_differ(ours, tmp_path):
    weaker = synthetic.states(ROWS, (0.5, 0.5), seed=1)
    other = synthetic.bundle(tmp_path / "y.h5", ROWS, weaker, folds=True, seed=5)
    found = wazn.contrast_conditions([ours, other], settings=wazn.Settings(c=0.1, draws=999))
    (contrast,) = found.contrasts
    assert (contrast.verdict, contrast.gain.limits.items) == ("better", len(ROWS))
    assert outcome(undrawn(found, tmp_path / "r"), ours, other).status == "reproduced"
    (in_a_run,) = audited([ours, other], draws=999).contrasts
    assert in_a_run.gain == contrast.gain


def test_a_transfer_tests_every_item_of_both_kinds_once(ours, tmp_path):
    found = audited(ours, train_on="kind=a")
    (transfer,), kinds = found.transfer, Counter(row["kind"] for row in ROWS)
    assert (transfer.best.at_home.tested, transfer.best.away.tested) == (kinds["a"], kinds["b"])
    assert found.samples[0].held_out == ("root",)
    assert outcome(undrawn(found, tmp_path / "r"), ours).status == "reproduced"


def test_a_lora_plan_gets_layers_that_its_test_words_did_not_help_to_choose(found, ours, tmp_path):
    draft, dev_scores = draft_from_report(undrawn(found, tmp_path / "r"), 1, None, None, None)
    alone = audited(ours, folds=1, c=None)
    assert tuple(draft["layers"]) == alone.comparisons[0].selection.layers
    assert dev_scores == [row.dev_macro_f1 for row in alone.layers]
