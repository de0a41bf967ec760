import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

from tests import synthetic
from wazn.builder.data.items import prepare_items
from wazn.packages import splits
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table


def table(rows):
    return Table({name: [row[name] for row in rows] for name in rows[0]})


@given(st.lists(st.lists(st.integers(0, 25), min_size=1, max_size=3), min_size=1, max_size=25))
def test_groups_are_scipys_connected_components(keys):
    edges = np.array([(linked[0], key) for linked in keys for key in linked]).T
    component = csgraph.connected_components(coo_array((np.ones(edges.shape[1]), edges), (26, 26)))[
        1
    ]
    ours = splits.connect([[(key,) for key in linked] for linked in keys])
    theirs = [component[linked[0]] for linked in keys]
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


@given(st.integers(3, 60), st.integers(0, 999), st.randoms())
def test_no_root_crosses_and_row_order_is_irrelevant(roots, seed, random):
    rows = synthetic.words(roots, seed)
    shuffled = random.sample(rows, len(rows))
    first, second = (prepare_items(table(order), seed=seed) for order in (rows, shuffled))
    assert set(first["split"]) == set(splits.SPLITS)
    assert not splits.crossing(first["root"], first["split"])
    assert set(zip(first["surface"], first["split"], strict=True)) == set(
        zip(second["surface"], second["split"], strict=True)
    )


def test_a_seed_gives_this_split_on_every_platform():
    groups = [f"g{i // 2}" for i in range(24)]
    dealt = splits.assign(groups, ["a", "b", "b"] * 8, (2, 1, 1), seed=17)
    assert " ".join(dealt[::2]) == "dev test dev train train train test dev train train train test"


def test_roots_lemmas_and_surfaces_link_but_placeholders_do_not():
    rows = [
        ("سأل", "س.أ.ل", "سأل"), ("سؤال", "س.#.ل", "سؤال"),
        ("باريس", "NTWS", "باريس"), ("لندن", "NTWS", "لندن"), ("بلندن", "NTWS", "لَنْدَن"),
        ("قال", "ق.و.ل", "قال"), ("قَالَ", "ق.ل.ل", "قَلَّ"),
    ]  # fmt: skip
    items = prepare_items(
        Table(dict(zip(["surface", "root", "lemma"], zip(*rows, strict=True), strict=True)))
    )
    assert [items["group"].index(name) for name in items["group"]] == [0, 0, 2, 3, 3, 5, 5]


@pytest.mark.parametrize("seed", range(5))
def test_words_split_with_classes_and_frequent_roots_spread(seed):
    rng, vocabulary = np.random.default_rng(1), synthetic.words(700)
    weights = 1 / np.arange(60, len(vocabulary) + 60)
    drawn = rng.choice(len(vocabulary), 1400, p=weights / weights.sum())
    items = prepare_items(table([vocabulary[i] for i in drawn]), seed=seed)
    sizes, counts = Counter(items["group"]), Counter(zip(items["split"], items["pos"], strict=True))
    for split, share in zip(splits.SPLITS, (0.7, 0.15, 0.15), strict=True):
        for pos, total in Counter(items["pos"]).items():
            assert counts[split, pos] / total == pytest.approx(share, abs=0.015)
        groups = {g for g, s in zip(items["group"], items["split"], strict=True) if s == split}
        assert sum(sizes[group] > 5 for group in groups) >= 5


def test_a_supplied_split_is_kept_and_its_leak_reported_by_both_tools(wazn, audit, tmp_path):
    rows = [
        r | {"split": ["Train", "train", "validation", "TEST"][i % 4]}
        for i, r in enumerate(synthetic.words(60))
    ]
    np.save(tmp_path / "s.npy", synthetic.states(rows))
    data = synthetic.write_jsonl(tmp_path / "d.jsonl", rows)
    assert (
        "leaks"
        in wazn(
            "import", "--data", data, "--states", tmp_path / "s.npy", "-o", tmp_path / "x.h5"
        ).stderr
    )
    assert (
        "group-crosses-splits"
        in audit("run", tmp_path / "x.h5", "-o", tmp_path / "r", "--k", 1).stdout
    )


def test_the_split_command_keeps_every_column(wazn, tmp_path):
    rows = synthetic.words(30)
    wazn("split", synthetic.write_jsonl(tmp_path / "a.jsonl", rows), "-o", tmp_path / "b.jsonl")
    written = [json.loads(line) for line in (tmp_path / "b.jsonl").read_text("utf-8").splitlines()]
    assert all(new.items() > old.items() for new, old in zip(written, rows, strict=True))
    assert {row["split"] for row in written} == set(splits.SPLITS)


def test_words_without_roots_are_not_passed_off_as_root_held_out():
    with pytest.raises(InputError, match="gives no root"):
        prepare_items(Table({"surface": ["كتب", "كاتب", "مكتوب"]}))


def test_labels_typed_another_way_are_one_class():
    rows = [row | {"pos": "NOUN"} for row in synthetic.words(9)]
    for row, typed in zip(rows, ["noun", "Noun.", "ＮＯＵＮ", "NOUN\u200f"], strict=False):
        row["pos"] = typed
    assert set(prepare_items(table(rows))["pos"]) == {"NOUN"}
