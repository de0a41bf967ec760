import json

import numpy as np
import pytest

from tests import synthetic
from wazn.audit.compare import compare_predictions
from wazn.audit.settings import Settings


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
                "root": str(stored["group"][i]),
                **dict(zip(names, own, strict=True)),
            }
            for i, own in enumerate(answers)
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
    lines = ["ID;Gold;Root;System;Prediction"]
    lines += [
        f"{r['id']};{r['label']};{r['root']};{s};{r[s].lower()}"
        for s in ("c3", "selected", "c9")
        for r in rows
    ]
    (tmp_path / "p.csv").write_text("\r\n".join(lines), "utf-8")
    wide, quick = synthetic.write_jsonl(tmp_path / "p.jsonl", rows), Settings(draws=99)
    first = compare_predictions(tmp_path / "p.csv", settings=quick).comparisons[0]
    second = compare_predictions(wide, controls=["c3", "c9"], settings=quick).comparisons[0]
    assert (first.gain, first.bootstrap) == (second.gain, second.bootstrap)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda row: row | {"c3": ""} if row["id"] == "4" else row,
            "line 5: there is no value for c3",
        ),
        (lambda row: row | {"confidence": "0.9"}, "most values of confidence are not labels"),
        (lambda row: row | {"root": "x"}, "at least two groups"),
        (lambda row: {k: v for k, v in row.items() if k != "root"}, "--group"),
        (lambda row: {k: v for k, v in row.items() if k != "selected"}, "--selected"),
    ],
)
def test_a_bad_table_is_refused(audit, rows, tmp_path, change, message):
    table = synthetic.write_jsonl(tmp_path / "p.jsonl", map(change, rows))
    assert message in audit("compare", table, "-o", tmp_path / "r", status=2).stderr
