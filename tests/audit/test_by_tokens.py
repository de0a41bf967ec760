"""Accuracy by the word's number of tokens, against a direct count of the predictions."""

import numpy as np
import pytest

import wazn
from tests import synthetic
from wazn.builder.data.items import prepare_items
from wazn.packages.bundle import Contents, Tokens, write_bundle
from wazn.packages.tables.table import Table

QUICK = {"k": 1, "c": 1, "draws": 99}


def tokens_in(word):
    """A made-up tokenizer, whose count can't be told from a word's place in the bundle."""
    return 1 + sum(map(ord, word)) % 3


def bundle(path, words, position="word-last"):
    """Only words of one token carry their label. The rows of states are in no order."""
    items = prepare_items(Table({name: [word[name] for word in words] for name in words[0]}))
    counts = np.array([tokens_in(word) for word in items["surface"]])
    states = synthetic.states([{"pos": pos} for pos in items["pos"]], [9, 0])
    states[counts > 1] = synthetic.states(words, [0, 0], seed=1)[counts > 1]
    order = np.random.default_rng(len(words)).permutation(len(items))
    starts = (order % 4).tolist()
    tokens = [
        Tokens(tuple(range(9)), (start, start + count))
        for start, count in zip(starts, counts[order].tolist(), strict=True)
    ]
    view = f"{position}/mlp"
    with write_bundle(
        path, Contents(items, np.argsort(order).tolist(), {}, [view], 2, 12, tokens)
    ) as writer:
        writer.append({view: states[order].swapaxes(0, 1)})
    return path


@pytest.mark.parametrize("across", [False, True], ids=["one bundle", "tested on another"])
def test_each_row_is_a_direct_count_of_the_predictions(across, tmp_path):
    words = synthetic.words(300)
    first = bundle(tmp_path / "first.h5", words)
    marked = [word | {"surface": word["surface"] + "\u064f"} for word in words[:-50]]
    other = {"test_on": bundle(tmp_path / "second.h5", marked)} if across else {}
    found = wazn.run_audit(first, settings=wazn.Settings(**QUICK, **other))
    answers = found.to_frame("predictions")
    right = answers[["layers 0", found.beyond_text[0].baseline]].eq(answers["label"], axis=0)
    counted = [
        (count, len(part), *part.mean())
        for count, part in right.groupby(answers["surface"].map(tokens_in))
    ]
    rows = found.accuracy_by_tokens
    assert [(r.tokens, r.items, r.accuracy, r.text_accuracy) for r in rows] == counted
    assert [row.tokens for row in rows] == [1, 2, 3]
    assert max(rows[1].accuracy, rows[2].accuracy) < 0.6 < 0.95 < rows[0].accuracy


def test_a_bundle_that_located_no_word_has_no_such_rows(planted, tmp_path):
    final = bundle(tmp_path / "final.h5", synthetic.words(), "final")
    for path in (final, planted):
        assert wazn.run_audit(path, settings=wazn.Settings(**QUICK)).accuracy_by_tokens == []
