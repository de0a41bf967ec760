"""Tables that would earn a false verdict from `audit compare`, each beside a true one."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from wazn.audit.compare import compare_predictions
from wazn.audit.settings import Settings
from wazn.packages.errors import InputError

N = 600
ROWS = np.arange(N)
SHUFFLED = np.random.default_rng(0).permutation(N)
CODES = np.random.default_rng(1).integers(3, size=N)
GOOD = np.where(ROWS % 10 > 0, CODES, (CODES + 1) % 3)
POOR = np.where(ROWS % 10 > 3, CODES, (CODES + 1) % 3)
TAGS = np.array(["ADJ", "NOUN", "VERB"])
ITEMS = {"group": ROWS // 2, "label": TAGS[CODES]}


@pytest.fixture
def compared(tmp_path):
    def run(*tables, **options):
        paths = [tmp_path / f"{name}.csv" for name in "ab"[: len(tables)]]
        for path, table in zip(paths, tables, strict=True):
            pd.DataFrame(table).to_csv(path, index=False)
        return compare_predictions(paths, settings=Settings(draws=99), **options)

    return run


def accuracies(found):
    return [round(100 * condition.score.accuracy) for condition in found.conditions]


def refused(message):
    return pytest.raises(InputError, match=re.escape(message))


def shuffled(columns):
    return {name: cells[SHUFFLED] for name, cells in columns.items()}


@pytest.mark.parametrize("name", ["y_true", "Gold label", "target", "answer_key"])
@pytest.mark.parametrize("ids", [{}, {"id": ROWS}])
def test_a_files_own_labels_must_be_in_order_whatever_they_are_called(compared, name, ids):
    first = ids | ITEMS | {"prediction": TAGS[GOOD]}
    second = {name: TAGS[CODES], "y_pred": TAGS[POOR]}
    assert accuracies(compared(first, ids | second)) == [90, 60]
    with refused(f"has the {name.lower()} "):
        compared(first, ids | shuffled(second))


@pytest.mark.parametrize("name", ["doc_id", "word", "question"])
def test_rows_that_are_matched_by_order_must_agree_on_any_sign_of_it(compared, name):
    first = {"group": ROWS // 2, name: ROWS, "correct": GOOD == CODES, "seconds": ROWS / 7}
    second = {name: ROWS, "correct": POOR == CODES, "seconds": ROWS / 9}
    assert accuracies(compared(first, second, correctness=True)) == [90, 60]
    with refused("are matched by order"):
        compared(first, shuffled(second), correctness=True)


@pytest.mark.parametrize("order", [SHUFFLED, np.roll(ROWS, 1), np.r_[:400, 401:N, 400]])
def test_bare_answers_in_another_order_are_noticed(compared, order):
    first = ITEMS | {"prediction": TAGS[GOOD]}
    assert accuracies(compared(first, {"prediction": TAGS[POOR]})) == [90, 60]
    with refused("no better than chance"):
        compared(first, {"prediction": TAGS[GOOD][order]})


def test_a_baseline_at_chance_counts_if_its_order_is_shown_or_cannot_matter(compared):
    names = {"id": ROWS}
    first, guesses = names | ITEMS | {"prediction": TAGS[GOOD]}, TAGS[CODES][SHUFFLED]
    for second in [
        names | {"prediction": guesses},
        {"y_true": TAGS[CODES], "y_pred": guesses},
        {"prediction": ["NOUN"] * N},
    ]:
        assert 28 < accuracies(compared(first, second))[1] < 38


def test_tables_that_were_pasted_side_by_side_must_be_in_one_order(compared):
    left, right = ITEMS | {"selected": TAGS[GOOD]}, {"y_true": TAGS[CODES], "b": TAGS[POOR]}
    assert accuracies(compared(left | right)) == [90, 60]
    with refused("y_true holds the values of label in another order"):
        compared(left | shuffled(right))


def test_a_long_tables_ids_must_name_the_same_word_for_each_system(compared):
    table = pd.concat(
        pd.DataFrame({"id": ROWS, "group": ROWS // 2, "system": name, "word": words, "correct": 1})
        for name, words in [("selected", ROWS), ("b", SHUFFLED)]
    )
    with refused("item 0 has the word"):
        compared(table, correctness=True)


@pytest.mark.parametrize("spelt", [int, float, bool])
def test_predictions_of_0_and_1_are_not_taken_for_right_and_wrong(compared, spelt):
    truth, said = (CODES == 0).astype(spelt), (GOOD == 0).astype(spelt)
    about, constant = {"group": ROWS // 2, "label": truth}, np.ones(N, spelt)
    for tables in [
        [about | {"prediction": constant}, about | {"prediction": said}],
        [about | {"selected": constant, "b": said}],
    ]:
        with refused("looks like predictions"):
            compared(*tables, correctness=True)
        expected = accuracies(compared(*tables))
    marks = [about | {"correct": (one == truth).astype(spelt)} for one in (constant, said)]
    assert accuracies(compared(*marks, correctness=True)) == expected
    with refused("by its name, correct says right or wrong"):
        compared(*marks)


def runs(column, *shares, **about):
    """Each item once for each run, of which each has its share right."""
    return pd.concat(
        pd.DataFrame(about | {column: f"v{run}", "exact_match": 1.0 * (share > ROWS % 10)})
        for run, share in enumerate(shares)
    )


@pytest.mark.parametrize(
    ("column", "about", "group"),
    [
        ("filter", {"doc_id": ROWS}, "doc_id"),
        ("parser", {"doc_id": ROWS}, "doc_id"),
        ("seed", {"group": ROWS // 2}, None),
    ],
)
def test_several_runs_of_the_items_are_pooled_only_on_request(compared, column, about, group):
    tables = runs(column, 4, 7, **about), runs(column, 2, 9, **about)
    options = {"correctness": True, "columns": {"prediction": "exact_match"}, "group": group}
    for rows in (2 * N, 2 * N - 50):
        with refused(f"once for each {column} (v0, v1)"):
            compared(*(table[:rows] for table in tables), **options)
    for values, expected in [("v0", [40, 20]), ("v1", [70, 90]), ("v0,v1", [55, 55])]:
        assert accuracies(compared(*tables, keep={column: values}, **options)) == expected


def test_one_table_must_not_repeat_its_items_either(compared):
    once = pd.DataFrame({"id": ROWS} | ITEMS | {"selected": TAGS[GOOD], "b": TAGS[POOR]})
    with refused("the id 0 has come before"):
        compared(pd.concat([once, once]))
    with refused("once for each seed (1, 2)"):
        compared(pd.concat([once.assign(seed=1), once.assign(seed=2)]))
    in_sentences = once.assign(id=ROWS % 10, sent_id=ROWS // 10, pattern=ROWS % 2)
    assert accuracies(compared(in_sentences)) == [90, 60]


def test_labels_that_differ_in_letter_case_are_kept_apart(compared):
    roots = np.array(["hml", "Hml", "Sbr", "sbr"])
    truth, poor = roots[ROWS % 4], roots[(ROWS + (ROWS % 10 == 0)) % 4]
    table = {"group": ROWS // 4, "label": truth, "selected": roots[ROWS % 4 ^ 1], "b": poor}
    found = compared(table)
    assert accuracies(found) == [0, 90]
    assert found.conditions[1].score.macro_f1 == pytest.approx(
        f1_score(truth, poor, average="macro")
    )
    with refused("Spell them alike"):
        compared(ITEMS | {"selected": np.char.lower(TAGS[GOOD]), "b": TAGS[POOR]})


@pytest.mark.parametrize("name", ["fold", "Seed", "speaker_id", "is_nonce", "Unnamed: 0"])
def test_a_column_that_describes_the_items_is_no_control(compared, name):
    table = {"group": ROWS // 2, "label": CODES, "selected": GOOD, "b": POOR}
    assert compared(table | {name: ROWS % 7 % 3}).settings["controls"] == ["b"]


def test_a_column_of_numbers_that_may_be_no_system_must_be_named(compared):
    table = {"group": ROWS // 2, "label": CODES, "selected": GOOD, "b": POOR}
    with refused("annotator has nothing to do with label"):
        compared(table | {"annotator": ROWS % 3})
    assert compared(table | {"random": ROWS % 3}).settings["controls"] == ["b", "random"]
    assert len(compared(table | {"lstm": ROWS % 3}, controls=["b", "lstm"]).contrasts) == 2
    marks = {"group": ROWS // 4, "selected": GOOD == CODES, "b": POOR == CODES}
    with refused("seen is the same throughout each group"):
        compared(marks | {"seen": ROWS < 200}, correctness=True)


@pytest.mark.parametrize("gap", ["", "NA", "nan", "#N/A"])
def test_a_missing_label_is_no_class(compared, gap):
    """Its items would add 10 points to the system that echoes it."""
    truth, echo = (np.where(ROWS % 10 == 0, gap, TAGS[codes]) for codes in (CODES, GOOD))
    about = {"id": ROWS, "group": ROWS // 2, "label": truth}
    files = [about | {"prediction": answers} for answers in (echo, TAGS[GOOD])]
    long = pd.concat(pd.DataFrame(f | {"system": s}) for f, s in zip(files, "ab", strict=True))
    for tables in [files, [long], [about | {"a": echo, "b": TAGS[GOOD]}]]:
        found = compared(*tables, selected="a")
        assert (found.predictions[0].classes, accuracies(found)) == (list(TAGS), [100, 100])
        assert "60 items have no label" in str(found.warnings)
    if gap:
        assert accuracies(compared(*files, not_missing=gap)) == [100, 90]
        with refused("line 2: there is no value for b"):
            compared(ITEMS | {"selected": TAGS[GOOD], "b": echo})
