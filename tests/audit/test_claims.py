"""`audit claims` on printed numbers alone."""

import json
import re
import statistics
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import paper_tables
from tests.test_docs import blocks
from wazn.audit import claims as package
from wazn.audit.claims.check import check_claims
from wazn.audit.claims.schema import Claims, load_claims
from wazn.audit.inference.success_rules import false_positive_rate

PILOT = (Path(package.__file__).parent / "geometry-pilot.toml").read_text("utf-8")


def checks_of(row, test=212, **protocol):
    paper = {
        "title": "t",
        "data": {"test": test},
        "protocol": protocol,
        "row": [{"model": "m", "k": 1, **row}],
    }
    return {
        check.id.removeprefix("m/k1/"): check
        for check in check_claims(Claims.model_validate(paper)).checks
    }


def test_the_pilots_numbers_hold_and_its_design_could_show_nothing(audit, tmp_path):
    audit("claims", "geometry-pilot", "-o", tmp_path / "r")
    document = json.loads((tmp_path / "r/report.json").read_text("utf-8"))
    computed = {check["id"]: check["computed"] for check in document["checks"]}
    assert {
        c["status"] for c in document["checks"] if not re.search("design|precision", c["id"])
    } == {"holds"}
    assert [len(sets) for name, sets in computed.items() if name.endswith("/controls")] == [
        1,
        6,
        11,
        5,
        6,
        3,
    ]
    assert computed["Qwen3-0.6B/k1/controls"] == [[176, 179, 180, 182, 183]]
    assert computed["recall-changes"] == "42 ADJ, 134 NOUN, 36 VERB"
    assert computed["lora-parameters"] == 163_840
    assert (computed["design/smallest-p"], computed["design/smallest-p-holm"]) == (1 / 6, 1)
    assert round(computed["design/false-positive-rate"]) == 46
    assert [w["code"] for w in document["warnings"]] == [
        "too-few-controls",
        "lenient-success-rule",
        "underpowered",
    ]


@pytest.mark.parametrize(
    ("old", "new", "failing"),
    [
        ("85.85", "85.58", "Qwen3-0.6B/k4/accuracy"),
        ("control_sd = 1.16", "control_sd = 1.15", "Qwen3-0.6B/k1/controls"),
        ("difference = 4.06", "difference = 4.60", "Qwen3-0.6B/k4/difference"),
        ("percentile = 80", "percentile = 60", "Qwen3-0.6B/k2/percentile"),
        ("f1 = 6.00", "f1 = 6.10", "Qwen3-0.6B/k4/macro_f1_difference"),
        ("recall = 5.37", "recall = 5.52", "recall-changes"),
        ("dev = 213", "dev = 231", "split-sizes"),
        ("163_840", "131_072", "lora-parameters"),
        (
            "k = 4\nlayers = [7, 8, 18, 20]",
            "k = 4\nlayers = [7, 8, 18, 28]",
            "Qwen3-0.6B/k4/layers",
        ),
        ("percentile = 100", "percentile = 100\np = 0.03", "Qwen3-0.6B/k4/p"),
    ],
)
def test_a_typo_in_the_pilot_fails_its_check_and_exits_1(audit, tmp_path, old, new, failing):
    (tmp_path / "c.toml").write_text(PILOT.replace(old, new, 1), "utf-8")
    assert (
        f"{failing} fails"
        in audit("claims", tmp_path / "c.toml", "-o", tmp_path / "r", status=1).stdout
    )


@given(
    st.integers(0, 10**6),
    st.integers(20, 3000),
    st.integers(2, 12),
    st.integers(0, 3),
    st.sampled_from(["population", "sample"]),
)
def test_a_table_from_real_predictions_never_fails(seed, items, controls, digits, sd):
    paper = paper_tables.honest_paper(np.random.default_rng(seed), items, controls, digits, sd)
    assert not paper_tables.failures(paper)


@pytest.mark.parametrize(
    "key", ["accuracy", "control_mean", "difference", "macro_f1_difference", "recall", "f1"]
)
def test_most_planted_typos_are_caught(key):
    rng, caught = np.random.default_rng(0), 0
    for _ in range(20):
        paper = paper_tables.honest_paper(rng)
        paper_tables.plant_typo(paper, key, rng)
        caught += bool(paper_tables.failures(paper))
    assert caught >= 14


@given(st.lists(st.integers(0, 14), min_size=4, max_size=4), st.integers(1, 14), st.integers(0, 4))
def test_the_sets_of_control_scores_equal_brute_force(scores, selected, wins):
    def printed(counts):
        return f"{statistics.mean(counts) / 0.14:.1f}", f"{statistics.pstdev(counts) / 0.14:.1f}"

    expected = [
        list(counts)
        for counts in combinations_with_replacement(range(15), 4)
        if sum(counts) == sum(scores)
        and printed(counts) == printed(scores)
        and sum(x < selected for x in counts) == wins
    ]
    row = dict(zip(["control_mean", "control_sd"], printed(scores), strict=True))
    row |= {"accuracy": f"{selected / 0.14:.1f}", "wins": wins}
    checks = checks_of(row, 14, controls=4, sd="population", runs=1)
    assert (checks["controls"].computed or []) == expected


def test_a_report_keeps_the_claims_with_their_printed_digits(audit, tmp_path):
    audit("claims", "geometry-pilot", "-o", tmp_path / "r")
    kept = json.loads((tmp_path / "r/report.json").read_text("utf-8"))["settings"]["claims"]
    assert Claims.model_validate(kept) == load_claims("geometry-pilot")
    assert (kept["row"][2]["macro_f1_difference"], kept["row"][2]["wins"]) == ("4.70", "5/5")


def test_trailing_zeros_count_and_table_text_is_read():
    assert checks_of({"accuracy": "83.5"})["accuracy"].status == "holds"
    assert checks_of({"accuracy": "83.50%"})["accuracy"].status == "fails"
    assert checks_of({"accuracy": "83.5"}, sd="Population")["accuracy"].status == "holds"
    row = {
        "accuracy": "83.49 %",
        "control_mean": "84.91",
        "difference": "−1.42 pp",
        "wins": "1 of 5",
        "percentile": "20th",
    }
    assert [c.status for name, c in checks_of(row).items() if "design" not in name] == ["holds"] * 5


def test_a_search_past_its_bounds_is_unchecked(monkeypatch):
    row = {"accuracy": "83.49", "control_mean": "84.91", "control_sd": "1.15", "wins": 1}
    assert checks_of(row, controls=25)["controls"].status == "unchecked"
    row["control_sd"] = "1.16"
    monkeypatch.setattr("wazn.audit.claims.score_sets.MAX_STEPS", 2)
    assert checks_of(row, controls=5)["controls"].status == "unchecked"


def test_false_positive_rates_known_in_closed_form():
    assert false_positive_rate(5, 5, False) == 1 / 6
    assert false_positive_rate(5, 5, True) == 1 / 6
    assert false_positive_rate(9, 0, True) == pytest.approx(0.5, abs=0.003)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("control_sd = 2.61", "controls_sd = 2.61", "row[2].controls_sd: unknown key"),
        ("accuracy = 83.49", 'accuracy = "83,49"', "row[1].accuracy: '83,49' is not one number"),
        ("accuracy = 83.49", "accuracy = nan", "row[1].accuracy"),
        ("test = 212", "", "data.test: this key is required"),
        ("test = 212", "test = -1", "data.test"),
        ('wins = "1/5"', 'wins = "most"', "row[1].wins"),
        ('model = "Qwen3-0.6B"', 'model = "Qwen"', "row[1].model"),
        ("k = 2", "k = 1", "row[1].k"),
        ("[data]", "[data", "line 4"),
    ],
)
def test_a_malformed_file_names_the_key(audit, tmp_path, old, new, message):
    (tmp_path / "c.toml").write_text(PILOT.replace(old, new, 1), "utf-8")
    assert message in audit("claims", tmp_path / "c.toml", "-o", tmp_path / "r", status=2).stderr
    assert not (tmp_path / "r").exists()


def test_a_figure_is_shown_with_the_digits_that_make_it_fail(audit, tmp_path):
    """154 of 201 is 76.6169, which may be printed as 76.6 but not as 76.60."""
    paper = 'title = "t"\ndata.test = 201\nprotocol.runs = 1\n[[row]]\nmodel = "m"\naccuracy = '
    for figure, status in [("76.6", 0), ("76.60", 1)]:
        (tmp_path / "c.toml").write_text(paper + figure, "utf-8")
        said = audit("claims", tmp_path / "c.toml", "-o", tmp_path / figure, status=status).stdout
        for shown in (said, (tmp_path / figure / "tables/checks.csv").read_text("utf-8")):
            assert set(re.findall(r"76\.60?\b", shown)) == {figure}


@pytest.mark.parametrize("page", ["claims.md", "reference/claims.md"])
def test_the_documented_files_check_out(audit, tmp_path, page):
    (example,) = blocks(page, "toml")
    (tmp_path / "c.toml").write_text(example, "utf-8")
    assert " 0 fail" in audit("claims", tmp_path / "c.toml", "-o", tmp_path / "r").stdout
