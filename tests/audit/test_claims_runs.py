"""`audit claims` on means over runs and folds, and on tables without controls."""

import statistics
from fractions import Fraction
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import paper_tables
from wazn.audit.claims.check import check_claims, check_printed
from wazn.audit.claims.schema import Claims


def checks(rows, data, **protocol):
    rows = [{"model": "m", **row} for row in rows]
    claims = Claims.model_validate({"title": "t", "data": data, "protocol": protocol, "row": rows})
    assert Claims.model_validate(claims.as_json()) == claims
    return list(check_printed(claims))


def statuses(rows, test, **protocol):
    return [check.status for check in checks(rows, {"test": test}, **protocol)]


def test_a_mean_of_three_runs_holds_if_stated_and_is_unchecked_if_not():
    row = {"accuracy": "76.5"}  # 152, 154 and 155 of 201
    assert statuses([row], 201, runs=3) == statuses([row | {"runs": 3}], 201, runs=1) == ["holds"]
    assert statuses([row], 201, runs=1) == ["fails"]
    assert statuses([{"accuracy": "76.4"}], 201, runs=3) == ["fails"]
    (check,) = checks([row], {"test": 201})
    assert check.status == "unchecked"
    assert "a mean over 3 runs could explain it" in check.reason


def test_a_figure_that_no_few_runs_explain_still_fails():
    assert statuses([{"accuracy": "76.63"}], 201) == ["fails"]
    assert statuses([{"accuracy": "101.0"}], 201, folds=5) == ["fails"]


def test_a_table_by_model_condition_and_layer_fits_a_claims_file(audit, tmp_path):
    counts = np.random.default_rng(0).binomial(201, np.linspace(0.45, 0.82, 52), (3, 52))
    means_of_three_runs = [f"{100 * mean / 201:.1f}" for mean in counts.mean(axis=0)]
    cells = product(["mBERT", "XLM-R"], ["first", "last"], range(13))
    rows = "".join(
        f'[[row]]\nmodel = "{model}"\ncondition = "{part}"\nlayer = {layer}\naccuracy = {figure}\n'
        for (model, part, layer), figure in zip(cells, means_of_three_runs, strict=True)
    )
    for protocol, expected in [("", {"holds", "unchecked"}), ("runs = 3", {"holds"})]:
        path = tmp_path / "c.toml"
        path.write_text(f'title = "t"\n[data]\ntest = 201\n[protocol]\n{protocol}\n{rows}')
        found = check_claims(path)
        assert {check.status for check in found.checks} == expected
        assert len({check.id for check in found.checks}) == 52
    assert found.checks[6].id == "mBERT/first/layer6/accuracy"
    assert " 0 fail" in audit("claims", path, "-o", tmp_path / "r").stdout


def test_rows_have_their_own_task_and_test_size_and_repeats_are_numbered():
    rows = [
        {"task": "case", "test": 8, "accuracy": "62.5", "macro_f1": "58.1"},
        {"task": "gender", "test": 7, "accuracy": "62.5", "scores": {"selectivity": "9.3"}},
        *[{"k": 1, "test": 4, "accuracy": "75"}] * 2,
    ]
    assert [(check.id, check.status) for check in checks(rows, {}, runs=1)] == [
        ("m/case/accuracy", "holds"),
        ("m/case/macro_f1", "unchecked"),
        ("m/gender/accuracy", "fails"),
        ("m/gender/scores/selectivity", "unchecked"),
        ("m/k1/row3/accuracy", "holds"),
        ("m/k1/row4/accuracy", "holds"),
    ]


@pytest.mark.parametrize("sizes", [[3, 3, 4], [2, 5], [4, 4]])
def test_the_means_over_folds_that_hold_equal_brute_force(sizes):
    possible = {Fraction(count, sum(sizes)) for count in range(sum(sizes) + 1)} | {
        statistics.mean(map(Fraction, counts, sizes, strict=True))
        for counts in product(*(range(size + 1) for size in sizes))
    }
    figures = [Fraction(i, 360) for i in range(361)]
    rows = [{"accuracy": f"{float(100 * figure):.3f}"} for figure in figures]
    expected = ["holds" if figure in possible else "fails" for figure in figures]
    assert statuses(rows, sum(sizes), runs=1, folds=sizes) == expected


def test_folds_whose_sizes_are_unknown_can_give_any_score():
    rows = [{"accuracy": "76.50"}, {"accuracy": "76.53"}]
    assert statuses(rows, 200, folds=5) == ["holds", "unchecked"]
    assert statuses(rows, 200, folds=[40] * 5, runs=1) == ["holds", "fails"]


def test_the_sds_of_runs_that_hold_equal_brute_force():
    possible = {
        f"{statistics.stdev(counts) * 5:.1f}"
        for counts in combinations_with_replacement(range(21), 3)
        if sum(counts) == 46
    }
    figures = [f"{tenths / 10:.1f}" for tenths in range(300)]
    rows = [{"accuracy": "76.7", "accuracy_sd": figure} for figure in figures]
    expected = ["holds" if figure in possible else "fails" for figure in figures]
    assert statuses(rows, 20, runs=3, sd="sample")[1::2] == expected


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(2, 10), st.integers(1, 3), st.booleans(), st.booleans())
def test_a_table_of_means_over_runs_never_fails(seed, runs, digits, resplit, is_stated):
    rng = np.random.default_rng(seed)
    paper = paper_tables.honest_paper(rng, 101, 3, digits, runs=runs, resplit=resplit)
    if not is_stated:
        del paper["protocol"]["runs"]
    assert not paper_tables.failures(paper)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(2, 10), st.sampled_from(["sizes", "count", "nothing"]))
def test_a_table_of_means_over_folds_never_fails(seed, folds, stated):
    rng = np.random.default_rng(seed)
    items = int(rng.integers(100, 400))
    sizes = [len(fold) for fold in np.array_split(range(items), folds)]
    if stated != "nothing":  # as when folds hold out roots
        sizes = [size + int(rng.integers(9)) for size in sizes]
    paper = paper_tables.honest_paper(rng, sum(sizes), 3, folds=sizes)
    if stated == "count":
        paper["protocol"]["folds"] = folds
    elif stated == "nothing":
        del paper["protocol"]["folds"], paper["protocol"]["runs"]
        paper["data"] = {"items": items, "test": int(rng.choice([items, sizes[0]]))}
    assert not paper_tables.failures(paper)


def test_an_sd_over_the_controls_single_runs_is_not_accused():
    counts = np.array([[150, 170], [171, 151]])
    row = {"accuracy": "85.00", "control_mean": f"{counts.mean() / 2:.2f}", "wins": "2/2"}
    row["control_sd"] = f"{counts.std() / 2:.2f}"
    assert statuses([row], 200, runs=2) == ["holds", "holds", "unchecked"]
    assert statuses([row | {"wins": "0/2"}], 200, runs=2) == ["holds", "holds", "fails"]


@pytest.mark.parametrize("key", ["accuracy", "control_mean", "difference", "macro_f1_difference"])
@pytest.mark.parametrize("is_stated", [True, False])
def test_typos_in_a_table_of_three_runs_are_caught(key, is_stated):
    rng, caught = np.random.default_rng(0), 0
    for _ in range(8):
        paper = paper_tables.honest_paper(rng, controls=2, runs=3)
        paper["protocol"]["runs"] = 3 if is_stated else None
        paper_tables.plant_typo(paper, key, rng)
        caught += bool(paper_tables.failures(paper))
    assert caught >= 7


def test_recalls_under_runs_are_checked_where_the_class_sizes_are_fixed():
    def status(recall, runs, support=True):
        sizes = [{"support": 30}, {"support": 70}] if support else [{}, {}]
        classes = [{"name": "a", "recall": recall}, {"name": "b", "recall": "0.238"}]
        row = {"classes": [entry | size for entry, size in zip(classes, sizes, strict=True)]}
        return statuses([row], 100, controls=2, runs=runs)[0]

    # One more right answer in each class, over two controls and three runs.
    assert [status("0.556", runs) for runs in (3, None, 1)] == ["holds", "unchecked", "fails"]
    assert [status("0.566", runs) for runs in (3, None)] == ["fails", "fails"]
    assert status("0.566", 3, support=False) == "unchecked"


def test_a_last_layer_numbered_from_one_is_not_accused():
    def status(layer, **protocol):
        paper = {"title": "t", "data": {"test": 9}, "model": [{"name": "m", "layers": 12}]}
        paper |= {"protocol": protocol, "row": [{"model": "m", "layer": layer}]}
        return next(check_printed(Claims.model_validate(paper))).status

    assert [status(layer) for layer in (11, 12, 13)] == ["holds", "unchecked", "fails"]
    assert [status(12, first_layer=first) for first in (0, 1)] == ["fails", "holds"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("runs = 0", "row[1].runs"),
        ("folds = [5, 4]", "row[1].folds: the sizes add up to 9, and not to the 10"),
        ('folds = "five"', "row[1].folds: give the number of folds"),
        ("folds = []", "row[1].folds: give the number of folds"),
        ("layer = 1\nlayers = [1]", "row[1].layer: give `layer` or `layers`"),
    ],
)
def test_bad_runs_folds_and_layers_name_their_key(audit, tmp_path, text, message):
    (tmp_path / "c.toml").write_text(f'title = "t"\n[[row]]\nmodel = "m"\ntest = 10\n{text}')
    assert message in audit("claims", tmp_path / "c.toml", "-o", tmp_path / "r", status=2).stderr
