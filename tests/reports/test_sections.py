"""What the report says, and what it refrains from saying."""

from dataclasses import replace

import numpy as np
import pytest

import wazn
from tests import synthetic
from wazn.builder.data.items import prepare_items
from wazn.packages.bundle import Contents, write_bundle
from wazn.packages.tables.table import Table
from wazn.reports.outline import outline_of
from wazn.reports.wording import p_value

QUICK = wazn.Settings(k=1, c=1, draws=999)


def answers(found, question):
    (section,) = (s for s in outline_of(found).sections if question in s.question)
    return section.answers


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (lambda row, _: row, "The gain holds on new roots."),
        (lambda row, _: row | {"root": "NTWS"}, "The gain holds on new lemmas."),
        (lambda row, i: row | {"split": ("train", "dev", "test")[i % 3]}, "The gain holds on new "),
    ],
)
def test_only_a_split_that_holds_roots_out_speaks_of_new_roots(tmp_path, change, ending):
    rows = [change(row, i) for i, row in enumerate(synthetic.words())]
    path = synthetic.bundle(tmp_path / "x.h5", rows, by="lemma" if "lemma" in ending else "root")
    found = wazn.run_audit(path, settings=QUICK)
    for (answer,) in (answers(found, "spelling"), answers(found, "special")):
        assert ending in answer.detail
        assert ("new roots" in answer.detail) == ("roots" in ending)


def test_layers_that_are_all_good_are_readable_and_not_special(tmp_path):
    rows = synthetic.words(900)
    path = synthetic.bundle(
        tmp_path / "x.h5", rows, synthetic.states(rows, [9] * 3), model="openai-community/gpt2"
    )
    found = wazn.run_audit(path, settings=QUICK)
    (readable,), (special,) = answers(found, "be read"), answers(found, "special")
    assert readable.headline.startswith("GPT-2, part of speech: yes")
    assert (special.verdict, special.tone) == ("K = 1: not supported", "no")
    assert "no better than the average layer" in special.headline


def test_an_inconclusive_verdict_says_why(tmp_path):
    rows = synthetic.words(50)
    path = synthetic.bundle(tmp_path / "x.h5", rows, synthetic.states(rows, [1] * 3))
    (special,) = answers(wazn.run_audit(path, settings=QUICK), "special")
    assert special.verdict == "K = 1: inconclusive"
    assert "come from only" in special.detail


def test_no_p_value_prints_as_zero():
    assert list(map(p_value, [1e-6, 4e-5, 1e-4, 0.5])) == ["<0.0001", "<0.0001", "0.0001", "0.50"]


def test_positions_and_models_share_a_figure_that_starts_at_the_embeddings(tmp_path):
    rows = synthetic.words()
    items = prepare_items(Table({name: [row[name] for row in rows] for name in rows[0]}))
    strengths = {
        "word-first/embed": [0],
        "word-first/mlp": [0, 4],
        "word-last/embed": [4],
        "word-last/mlp": [4, 0],
    }
    for seed, name in enumerate("ab"):
        views = {
            v: synthetic.states(rows, s, seed=seed).swapaxes(0, 1) for v, s in strengths.items()
        }
        contents = Contents(items, range(len(rows)), {}, list(views), 2, 12)
        with write_bundle(tmp_path / f"{name}.h5", contents) as writer:
            writer.append(views)
    settings = replace(QUICK, position=["word-first", "word-last"])
    found = wazn.run_audit(sorted(tmp_path.glob("*.h5")), settings=settings)
    assert [(row.bundle, row.position, row.selection.layers) for row in found.comparisons] == [
        (name, position, layers)
        for name in "ab"
        for position, layers in [("word-first", (1,)), ("word-last", (0,))]
    ]
    lines = {line.get_label(): line for line in found.figure("layers").axes[0].lines}
    for name in "ab":
        assert list(lines[f"{name}, first token"].get_xdata()) == [-1, 0, 1]
        assert list(np.greater(lines[f"{name}, first token"].get_ydata(), 80)) == [0, 0, 1]
        assert list(np.greater(lines[f"{name}, last token"].get_ydata(), 80)) == [1, 1, 0]


def test_a_section_explains_a_weak_test_set_once(tmp_path):
    rows = synthetic.words(60)
    path = synthetic.bundle(tmp_path / "x.h5", rows, synthetic.states(rows, [1] * 4))
    first, second = answers(wazn.run_audit(path, settings=replace(QUICK, k=(1, 2))), "special")
    assert first.tone == second.tone == "unsure"
    assert "come from only" in first.detail
    assert "come from only" not in second.detail
    assert "the same weakness" in second.detail
