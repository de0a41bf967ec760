"""`audit compare`: the four verdicts, accuracy, and the other shapes of input."""

import json
import re

import numpy as np
import pytest
from scipy import stats

from benchmarks.contrasts import MARGIN, pair_rates
from tests.forging import assert_caught, edited_findings, outcome, put
from wazn.audit.compare import compare_predictions
from wazn.audit.settings import Settings
from wazn.packages.errors import InputError

QUICK = Settings(draws=199)
ITEMS = np.arange(1_500)
LABELS = np.array(["N", "N", "V"])[ITEMS % 3]
RIGHT = {
    "ours": ITEMS % 5 > 0,
    "poor": ITEMS % 5 > 1,
    "good": ITEMS % 50 > 0,
    "twin": (ITEMS % 5 > 0) | (ITEMS == 0),
    "rival": np.random.default_rng(0).permutation(ITEMS % 5 > 0),
}
ANSWERS = {
    name: np.where(right, LABELS, np.where(LABELS == "N", "V", "N"))
    for name, right in RIGHT.items()
}
ABOUT = {"id": ITEMS, "group": ITEMS // 2, "label": LABELS}


def written(path, columns, rows=ITEMS):
    lines = [",".join(columns), *(",".join(str(c[i]) for c in columns.values()) for i in rows)]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines), "utf-8")
    return path


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return written(tmp_path_factory.mktemp("t") / "p.csv", ABOUT | ANSWERS)


def test_each_control_gets_one_of_the_four_verdicts(table):
    found = compare_predictions(table, selected="ours", settings=QUICK)
    assert [(row.a, row.b, row.verdict) for row in found.contrasts] == [
        ("ours", "poor", "better"),
        ("ours", "good", "worse"),
        ("ours", "twin", "equivalent"),
        ("ours", "rival", "inconclusive"),
    ]


@pytest.mark.usefixtures("blank_figures")
def test_right_or_wrong_gives_the_accuracy_that_the_labels_give(audit, table, tmp_path):
    marks = RIGHT | {
        "poor": RIGHT["poor"].astype(int),
        "good": np.where(RIGHT["good"], "Right", "wrong"),
    }
    path = written(tmp_path / "m.csv", {"group": ITEMS // 2} | marks)
    options = "--selected", "ours", "--draws", 199, "-o", tmp_path / "r"
    assert "pass --correctness" in audit("compare", path, *options, status=2).stderr
    said = audit("compare", path, "--correctness", *options).stdout
    assert ("80.0% and 60.0% accuracy" in said, "(poor, good, twin, rival)" in said) == (True, True)
    assert "F1" not in said + (tmp_path / "r/tables/conditions.csv").read_text("utf-8")
    document = json.loads((tmp_path / "r/report.json").read_bytes())
    labelled = compare_predictions(table, selected="ours", metric="accuracy", settings=QUICK)
    for ours, theirs in zip(document["contrasts"], labelled.contrasts, strict=True):
        assert ours["delta"] == pytest.approx(0.8 - RIGHT[ours["b"]].mean())
        assert ours["interval"] == pytest.approx(theirs.gain.interval, abs=0.001)
        assert ours["verdict"] == theirs.verdict
    assert document["comparisons"][0]["delta"] == pytest.approx(labelled.comparisons[0].gain.delta)
    assert outcome(tmp_path / "r").succeeded
    forged = edited_findings(
        tmp_path / "r", tmp_path / "f", lambda f: put(f.contrasts, 3, p_holm=0.01)
    )
    assert_caught(outcome(forged), r"contrasts\[3\]\.p_holm")


def test_the_swaps_of_independent_items_are_mcnemars_exact_test(tmp_path):
    marks = {"group": ITEMS, "selected": ITEMS >= 5, "other": (ITEMS < 5) | (ITEMS >= 18)}
    found = compare_predictions(written(tmp_path / "m.csv", marks, range(60)), correctness=True)
    exact = stats.binomtest(13, 18, alternative="greater").pvalue
    assert found.contrasts[0].gain.p_swap == pytest.approx(exact, abs=0.007)


def test_one_and_zero_may_be_written_as_any_spreadsheet_writes_them(tmp_path):
    marks = {"group": "abcd", "other": "1000", "selected": ["1.0E+00", "1.00", "1e0", "0E+00"]}
    path = written(tmp_path / "m.csv", marks, range(4))
    found = compare_predictions(path, correctness=True, settings=QUICK)
    assert found.conditions[0].score.accuracy == 0.75
    for cell in ("0.5", "2", "inf"):
        written(path, marks | {"other": [cell] * 4}, range(4))
        with pytest.raises(InputError, match="--correctness needs 1 or 0"):
            compare_predictions(path, correctness=True)


def test_a_file_for_each_system_equals_one_table(table, tmp_path):
    whole = compare_predictions(table, selected="ours", controls="poor", settings=QUICK)
    shuffled = np.random.default_rng(0).permutation(ITEMS)
    files = [
        written(tmp_path / "ours/out.csv", ABOUT | {"prediction": ANSWERS["ours"], "p": ITEMS}),
        written(tmp_path / "poor/out.csv", {"id": ITEMS, "guess": ANSWERS["poor"]}, shuffled),
    ]
    (row,) = compare_predictions(files, settings=QUICK).contrasts
    assert (row.a, row.b, row.gain) == ("ours", "poor", whole.contrasts[0].gain)
    written(files[1], {"id": ITEMS, "guess": ANSWERS["poor"]}, shuffled[:-100])
    found = compare_predictions(files, settings=QUICK)
    assert (found.conditions[0].score.tested, "100 items" in str(found.warnings)) == (1_400, True)


def test_columns_are_renamed_and_rows_chosen(audit, tmp_path):
    lines = ["item,family,split,model,shots,ok"] + [
        f"{i},{i // 2},root-heldout,{name},{shots},{int(RIGHT[name][i] and shots)}"
        for name in ("ours", "poor")
        for shots in (0, 1)
        for i in range(200)
    ]
    (path := tmp_path / "p.csv").write_text("\n".join(lines), "utf-8")
    command = ["compare", path, "--correctness", "--selected", "ours", "-o", tmp_path / "r"]
    for name in ("id=item", "group=family", "system=model", "correct=ok"):
        command += ["--column", name]
    for cause, remedy in [
        ("the split 'root-heldout' is not train, dev or test", "split=root-heldout"),
        ("once for each shots (0, 1)", "shots=1"),
    ]:
        assert cause in audit(*command, status=2).stderr
        command += ["--keep", remedy]
    assert "ours is better than poor. They score 80.0% and 60.0%" in audit(*command).stdout


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        ("id,label,pred 1,N,N 2,N,V", {}, "line 3 has the label 'N', but"),
        ("label,pred V,N N,V", {}, "are matched by order"),
        ("pred N", {}, "b.csv has 1 rows"),
        ("id,pred 1,N 1,V", {}, "line 3: the id 1 has come before"),
        ("id,pred 3,N 4,V", {}, "No id is in all of"),
        ("id,x,y 1,N,N 2,V,V", {}, "Name it with --column prediction=NAME"),
        ("id,pred 1,N 2,", {}, "b.csv, line 3: there is no value for pred"),
        ("id,pred 1,N 2,V", {"keep": {"id": "7"}}, "has id = 7. It has 1, 2"),
        ("id,pred 1,N 2,V", {"correctness": True}, "a has 'V', and --correctness needs"),
        ("id,pred 1,N 2,V", {"correctness": True, "metric": "macro-f1"}, "only accuracy"),
        ("id,pred 1,N 2,V", {"metric": "auc"}, "is not macro-f1 or accuracy"),
    ],
)
def test_files_that_do_not_fit_are_refused_with_the_cause(tmp_path, second, options, message):
    for name, text in [("a", "id,group,label,pred 1,g,N,N 2,h,V,V"), ("b", second)]:
        (tmp_path / f"{name}.csv").write_text(text.replace(" ", "\n"), "utf-8")
    with pytest.raises(InputError, match=re.escape(message)):
        compare_predictions([tmp_path / "a.csv", tmp_path / "b.csv"], **options)


def test_lumpy_test_sets_seldom_get_a_false_verdict():
    cell = "20 roots of 40 words, wrong by the root", "right or wrong", 2
    none, at_margin = (pair_rates(*cell, delta, 200, [0]) for delta in (0, MARGIN))
    assert max(none["better"], none["worse"], at_margin["equivalent"]) <= 0.025
