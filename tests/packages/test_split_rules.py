"""Shares, rare classes, heads and other scripts in a new split."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import synthetic
from wazn.builder.data.items import prepare_items, used_items
from wazn.packages import splits
from wazn.packages.tables.table import Table


def table(rows):
    return Table({name: [row.get(name, "") for row in rows] for name in rows[0]})


def in_sentences(seed=0):
    rng, rows = random.Random(seed), synthetic.words(120)
    return [row | {"sentence": f"s{rng.randrange(150)}"} for row in rows]


@pytest.mark.parametrize("rows", [synthetic.words(120), in_sentences()])
@pytest.mark.parametrize("shares", [(0.7, 0.2, 0.1), (7, 2, 1), (0.07, 0.02, 0.01)])
def test_only_the_shares_proportions_count(rows, shares):
    expected = prepare_items(table(rows), shares=(70, 20, 10))["split"]
    assert prepare_items(table(rows), shares=shares)["split"] == expected


@pytest.mark.parametrize("rows", [synthetic.words(120), in_sentences()])
def test_a_split_does_not_depend_on_how_the_interpreter_adds_floats(rows, monkeypatch):
    """`sum` added floats one by one until Python 3.12, and is free to change again."""

    def one_by_one(values, total=0):
        for value in values:
            total = total + value
        return total

    groups, labels, sentences = map(table(rows).get, ("root", "pos", "sentence"))
    expected = splits.assign_crossed(groups, labels, (0.7, 0.2, 0.1), 17, sentences=sentences)
    for module in (splits.dealing, splits.crossed):
        monkeypatch.setattr(module, "sum", one_by_one, raising=False)
    assert expected == splits.assign_crossed(
        groups, labels, (0.7, 0.2, 0.1), 17, sentences=sentences
    )


def with_duals(roots_with_duals, each):
    roots = sorted({row["root"] for row in synthetic.words(60)})
    return table(
        [
            {"surface": f"{root}{form}", "root": root, "number": number}
            for index, root in enumerate(roots)
            for form, number in enumerate(["sg", "pl"] + ["du"] * each * (index < roots_with_duals))
        ]
    )


@given(st.integers(0, 999), st.integers(3, 5))
def test_a_rare_class_is_both_learnt_and_tested(seed, roots):
    items = prepare_items(with_duals(roots, 4), target="number", seed=seed)
    held = Counter(zip(items["number"], items["split"], strict=True))
    assert held["du", "train"] >= held["du", "test"] >= 4
    assert not splits.crossing(items["root"], items["split"])


def test_a_class_that_cannot_reach_test_is_named(caplog):
    items = prepare_items(with_duals(1, 12), target="number")
    assert ("du", "train") in zip(items["number"], items["split"], strict=True)
    assert "No item of test has the number du (12 of all items)" in caplog.text


def test_a_split_that_tests_every_class_is_the_plain_deal():
    items = prepare_items(table(synthetic.words(120)))
    assert items["split"] == splits.assign(items["group"], items["pos"], (70, 15, 15), 17)


def with_heads(seed):
    """Each sentence's words depend on one of 60 nouns, whose gender is a coin's."""
    rng, rows = random.Random(seed), in_sentences(seed)
    genders = [rng.choice("fm") for _ in range(60)]
    heads = [int(row["sentence"][1:]) % 61 for row in rows]
    return table(
        [
            row | {"head_lemma": "", "head_gender": ""}
            if head == 60
            else row | {"head_lemma": f"noun{head}", "head_gender": genders[head]}
            for row, head in zip(rows, heads, strict=True)
        ]
    )


@pytest.mark.parametrize("share_sentences", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_label_of_the_head_holds_the_head_out(seed, share_sentences):
    words = with_heads(seed)
    plain = used_items(prepare_items(words, seed=seed, share_sentences=share_sentences))
    assert splits.crossing(plain["head_lemma"], plain["split"])
    items = used_items(
        prepare_items(words, target="head_gender", seed=seed, share_sentences=share_sentences)
    )
    assert items["held_out"][0] == "root+head"
    assert splits.held_out_units(items)[:2] == ("root", "head")
    assert 2 * len(items) > len(words)
    for column in ["root", "head_lemma", *([] if share_sentences else ["sentence"])]:
        assert not splits.crossing(items[column], items["split"])


def test_a_supplied_split_that_shares_heads_is_reported(caplog):
    prepare_items(prepare_items(with_heads(0)), target="head_gender")
    assert "heads are in more than one split" in caplog.text


@pytest.mark.parametrize("held_out", ["lemma", "surface"])
def test_words_in_another_script_need_no_option(held_out, caplog):
    rows = [{"surface": f"ספר{i}{end}", "lemma": f"ספר{i}"} for i in range(30) for end in "וי"]
    words = table([{name: row[name] for name in ("surface", held_out)} for row in rows])
    items = prepare_items(words)
    assert items["held_out"][0] == held_out
    assert not splits.crossing(items[held_out], items["split"])
    assert ("Add a lemma column" in caplog.text) == (held_out == "surface")
