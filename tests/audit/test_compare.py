import json
import re

import numpy as np
import pytest

from tests import synthetic
from wazn.audit.compare import compare_predictions
from wazn.audit.settings import Settings
from wazn.packages.errors import InputError
from wazn.reports.inconclusive import why_inconclusive


@pytest.fixture(scope="module")
def rows(report):
    """The K = 2 contest of the planted bundle, as another tool might have saved it."""
    with np.load(report / "predictions/1.npz") as stored:
        names = ["selected", *(f"c{i}" for i in range(28))]
        answers = stored["classes"][stored["predictions"][stored["contest-2"]]].T.tolist()
        labels = stored["classes"][stored["truth"]].tolist()
        return [
            {
                "id": str(i),
                "label": labels[i],
                "group": str(stored["group"][i]),
                **dict(zip(names, said, strict=True)),
            }
            for i, said in enumerate(answers)
        ]


def test_it_gives_audit_runs_figures_from_the_predictions_alone(audit, report, rows, tmp_path):
    audit(
        "compare",
        synthetic.write_jsonl(tmp_path / "p.jsonl", rows),
        "-o",
        tmp_path / "r",
        "--fixed-controls",
    )
    ours = json.loads((tmp_path / "r/report.json").read_text("utf-8"))["comparisons"][0]
    theirs = json.loads((report / "report.json").read_text("utf-8"))["comparisons"][1]
    for key in ("delta", "interval", "macro_f1", "detectable"):
        assert ours[key] == pytest.approx(theirs[key])
    assert ours["verdict"] == "supported"
    audit("verify", tmp_path / "r")


def test_a_long_table_in_another_case_and_order_equals_a_wide_one(rows, tmp_path):
    lines = ["ID;Gold;Group;System;Prediction"]
    lines += [
        f"{r['id']};{r['label']};{r['group']};{s.upper()};{r[s]}"
        for s in ("c3", "selected", "c9")
        for r in rows
    ]
    (tmp_path / "p.csv").write_text("\r\n".join(lines), "utf-8")
    wide, quick = synthetic.write_jsonl(tmp_path / "p.jsonl", rows), Settings(draws=99)
    first = compare_predictions(tmp_path / "p.csv", settings=quick).comparisons[0]
    second = compare_predictions(wide, controls=["c3", "c9"], settings=quick).comparisons[0]
    assert (first.gain, first.bootstrap) == (second.gain, second.bootstrap)


def compared(tmp_path, header, lines, **options):
    (tmp_path / "p.csv").write_text("\n".join([header, *lines]), "utf-8")
    return compare_predictions(tmp_path / "p.csv", settings=Settings(draws=199), **options)


def test_a_class_too_rare_to_score_is_left_out_and_named(audit, tmp_path):
    lines = [f"r{i // 2},{label},{label},{label}" for i, label in enumerate("NV" * 99)]
    lines += ["r99,ADJ,N,N", "r100,ADJ,N,N"]
    [found] = compared(tmp_path, "root,label,selected,c", lines).comparisons
    assert (found.verdict, found.score.tested) == ("not-supported", 198)
    said = audit("compare", tmp_path / "p.csv", "--draws", 199, "-o", tmp_path / "r").stdout
    assert "This leaves out ADJ (2 test items)" in " ".join(said.split())


def test_two_roots_settle_nothing(tmp_path):
    lines = [f"{root},{label},{label},{label}" for root in ("كتب", "درس") for label in "NV"]
    [found] = compared(tmp_path, "root,label,selected,c", lines).comparisons
    assert (found.verdict, found.gain.interval) == ("inconclusive", (-1, 1))
    assert "only 2 groups" in why_inconclusive(found.gain, 0.02)


def test_a_second_column_of_true_labels_is_no_control(tmp_path):
    lines = [f"r{i},{y},{y},{y},{y if i < 32 else 'NV'[y == 'N']}" for i, y in enumerate("NV" * 20)]
    found = compared(tmp_path, "root,label,upos,selected,random", lines)
    assert found.comparisons[0].gain.delta == pytest.approx(0.2)
    assert found.settings["controls"] == ["random"]
    assert "not among the controls: upos" in str(found.warnings)
    header = "root,label,tag,selected,random"
    with pytest.raises(InputError, match="tag equals label in every row"):
        compared(tmp_path, header, lines)
    named = compared(tmp_path, header, lines, controls=["tag", "random"])
    assert named.comparisons[0].gain.delta == pytest.approx(0.1)


def test_two_sampled_controls_that_differ_are_named_as_the_cause(tmp_path):
    lines = [
        f"r{i},{y},{y},{y if i % 5 else 'N'},{y if i % 3 else 'N'}"
        for i, y in enumerate("NV" * 300)
    ]
    sampled, fixed = (
        compared(tmp_path, "root,label,selected,a,b", lines, fixed_controls=choice).comparisons[0]
        for choice in (False, True)
    )
    assert (sampled.verdict, fixed.verdict) == ("inconclusive", "supported")
    assert "--fixed-controls" in why_inconclusive(sampled.gain, 0.02)


def test_every_spelling_of_the_test_split_counts(tmp_path):
    splits = ["test", "Testing", "TEST", "training", "validation"] * 4
    lines = [f"r{i},{'NV'[i % 2]},N,V,{split}" for i, split in enumerate(splits)]
    assert (
        compared(tmp_path, "root,label,selected,c,split", lines).comparisons[0].score.tested == 12
    )


@pytest.mark.parametrize(
    ("column", "cells", "groups"),
    [
        ("root", ["كتب", "ك.ت.ب", "ك-ت-ب", "كتب2", "قول", "ق.#.ل"], 2),
        ("root", ["ktb", "k.t.b", "كتب", "drs", "درس", "Elm"], 3),
        ("root", ["كتب", "درس", "NTWS", "NTWS", "OOV", ""], 6),
        ("group", ["كتب", "ك.ت.ب", "درس", "درس", "NTWS", "NTWS"], 4),
        ("group", ["نص1", "نص2", "نص3", "نص4", "نص5", "نص5"], 5),
        ("group", ["Ali", "ali", "Aly", "none", "none", "none"], 4),
    ],
)
def test_roots_are_read_as_a_split_reads_them_and_other_groups_as_spelt(
    tmp_path, column, cells, groups
):
    lines = [f"{cell},{'NV'[i % 2]},N,V" for i, cell in enumerate(cells)]
    found = compared(tmp_path, f"{column},label,selected,c", lines)
    assert found.comparisons[0].gain.limits.groups == groups


def test_repeats_of_a_word_with_no_root_stay_together(tmp_path):
    lines = ["NTWS,في,N,N,V", "NTWS,في,N,N,V", "NTWS,من,V,N,V", "كتب,كاتب,N,N,V"]
    found = compared(tmp_path, "root,word,label,selected,c", lines)
    assert found.comparisons[0].gain.limits.groups == 3
    assert "3 of 4 items have no root" in str(found.warnings)


@pytest.mark.parametrize("column", ["sentence", "sent_id", "Sentence ID"])
@pytest.mark.parametrize("long", [False, True])
def test_sentences_are_clusters_too(tmp_path, column, long):
    header = f"id,root,{column},label," + ("system,prediction" if long else "selected,c")
    lines = []
    for i, label in enumerate("NV" * 100):
        item, control = (
            f"{i},r{i % 50},S{i // 20},{label}",
            label if i >= 40 else "NV"[label == "N"],
        )
        lines += (
            [f"{item},selected,{label}", f"{item},c,{control}"]
            if long
            else [f"{item},{label},{control}"]
        )
    found = compared(tmp_path, header, lines)
    # The whole lead comes from two of ten sentences, so a quarter of their swaps do as well.
    assert found.comparisons[0].gain.p_swap == pytest.approx(0.25, abs=0.08)
    assert len(set(found.predictions[0].items["sentence"])) == 10


WIDE, LONG = "root,label,selected,c", "id,root,label,system,prediction"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (f"{WIDE} r1,N,N,V r2,V,N,", {}, "line 3: there is no value for c"),
        (f"{WIDE} r1,N,N,0.9 r2,V,N,0.8", {}, "most values of c are not labels. It has 0.9, 0.8"),
        (f"{WIDE} r1,N,0,N r2,V,1,N", {}, "name the system with --selected"),
        (f"{WIDE} كتب,N,N,V ك.ت.ب,V,N,V", {}, "all items are in one group"),
        (f"{WIDE} NTWS,N,N,V NTWS,V,N,V", {}, "the column root holds no root"),
        (f"{WIDE} كتب,N,N,V كxب,V,N,V", {}, "line 3: The root 'كxب'"),
        (f"{WIDE} r1,N,N,N r2,N,N,V", {}, "every label is N"),
        (f"{WIDE} r1,N,N,V r2,V,N,V", {"selected": "ours"}, "no system called 'ours'"),
        (f"{WIDE} r1,N,N,V r2,V,N,V", {"controls": ["d"]}, "Give --control one of: selected, c"),
        (f"{WIDE} r1,N,N,V r2,V,N,V", {"controls": ["selected"]}, "can't also be a --control"),
        (f"{WIDE} r1,N,N,V r2,V,N,V", {"controls": ["label"]}, "the column of true labels"),
        (f"{WIDE} r1,N,N,V r2,V,N,V", {"label": "tag"}, "no column 'tag'"),
        ("root,label,selected r1,N,N r2,V,N", {}, "no system but selected"),
        ("label,selected,c N,N,V V,N,V", {}, "column with --group"),
        (f"{WIDE},split r1,N,N,V,train r2,V,N,V,dev", {}, "no test rows: its splits are train"),
        (f"{WIDE},split r1,N,N,V,test r2,V,N,V,tset", {}, "line 3: the split 'tset'"),
        (f"{LONG} 1,r1,N,selected,N 1,r1,N,selected,V", {}, "has answered item 1 before"),
        (f"{LONG} 1,r1,N,selected,N 1,r1,V,c,V", {}, "has the label 'V', but 'N'"),
        (f"{LONG} 1,r1,N,selected,N 1,r1,N,label,V", {}, "label has the name of a column"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, options, message):
    header, *lines = text.split()
    with pytest.raises(InputError, match=re.escape(message)):
        compared(tmp_path, header, lines, **options)


def test_too_many_classes_are_refused_before_they_fill_the_memory(audit, tmp_path):
    lines = [WIDE, *(f"r{i % 9},w{i},w{i},w{i}" for i in range(20_000))]
    (tmp_path / "p.csv").write_text("\n".join(lines), "utf-8")
    result = audit("compare", tmp_path / "p.csv", "-o", tmp_path / "r", status=2)
    assert "20,000 classes" in result.stderr
