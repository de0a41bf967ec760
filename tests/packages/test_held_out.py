"""A split holds out what it says: roots, sentences, patterns and the user's groups."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from tests import synthetic
from wazn.audit.fitting.tasks.design_flaws import split_flaws
from wazn.builder.data.items import prepare_items, used_items
from wazn.builder.data.user_data import Reading
from wazn.builder.splitting import split_file
from wazn.packages import splits
from wazn.packages.bundle import open_bundle
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table

AS_IS = Reading(fill=False)


def table(rows):
    return Table({name: [row.get(name, "") for row in rows] for name in rows[0]})


def corpus(sentences=120, length=12, roots=300, seed=0):
    """Running text: words drawn by Zipf's law, with a coin flipped for each sentence."""
    rng, vocabulary, rows = np.random.default_rng(seed), synthetic.words(roots, seed), []
    weights = 1 / np.arange(3, len(vocabulary) + 3)
    for number in range(sentences):
        words = [vocabulary[i] for i in rng.choice(len(weights), length, p=weights / weights.sum())]
        text = " ".join([*(word["surface"] for word in words), str(number)])
        rows += [word | {"sentence": text, "coin": str(number % 2)} for word in words]
    return rows


def crossed_words(roots=40, patterns=12):
    return [
        {"surface": f"{root}{p}", "root": root, "lemma": f"{root}{p}", "pattern": f"p{p}"}
        | {"pos": synthetic.CLASSES[(p + i) % 3]}
        for i, root in enumerate(sorted({row["root"] for row in synthetic.words(roots)}))
        for p in range(patterns)
    ]


@given(st.integers(30, 60), st.integers(1, 8), st.integers(0, 999), st.randoms())
def test_no_root_or_sentence_crosses_and_row_order_is_irrelevant(count, length, seed, random):
    rows = corpus(count, length, 80, seed)
    first, second = (
        used_items(prepare_items(table(order), seed=seed))
        for order in (rows, random.sample(rows, len(rows)))
    )
    for column in ("root", "sentence"):
        assert not splits.crossing(first[column], first["split"])
    placed = [
        sorted(zip(t["sentence"], t["surface"], t["split"], strict=True)) for t in (first, second)
    ]
    assert placed[0] == placed[1]


def test_running_text_keeps_half_its_words_with_shares_and_classes_in_balance(caplog):
    rows = corpus(400, 20, 1000)
    items = used_items(prepare_items(table(rows)))
    assert len(items) > len(rows) / 2
    assert f"{len(rows) - len(items):,} of 8,000 items are unused" in caplog.text
    overall = Counter(row["pos"] for row in rows)
    for split, share in zip(splits.SPLITS, (0.7, 0.15, 0.15), strict=True):
        labels = [pos for pos, s in zip(items["pos"], items["split"], strict=True) if s == split]
        assert len(labels) / len(items) == pytest.approx(share, abs=0.06)
        for pos, count in overall.items():
            assert labels.count(pos) / len(labels) == pytest.approx(count / len(rows), abs=0.05)
    assert len(set(items["group"])) > 300  # the groups are still roots


def test_a_few_shared_sentences_cost_nothing():
    rows = [row | {"sentence": f"s{i}"} for i, row in enumerate(synthetic.words(200))]
    for row in rows[:: len(rows) // 3]:
        row["sentence"] = "shared"
    items = prepare_items(table(rows))
    assert splits.UNUSED not in items["split"]
    assert splits.held_out_units(items) == ("root", "sentence")


def test_a_coin_flipped_for_each_sentence_is_not_decodable():
    def accuracy(seed, **options):
        """From states that say which sentence a word is in, and nothing else."""
        items = used_items(prepare_items(table(corpus(seed=seed)), target="coin", **options))
        sentence = np.unique(items["sentence"], return_inverse=True)[1]
        states = np.random.default_rng(seed).normal(size=(120, 150))[sentence]
        coins, split = np.array(items["coin"]), np.array(items["split"])
        probe = LogisticRegression().fit(states[split == "train"], coins[split == "train"])
        return probe.score(states[split == "test"], coins[split == "test"])

    assert accuracy(0, share_sentences=True) > 0.95
    assert np.mean([accuracy(seed) for seed in range(8)]) == pytest.approx(0.5, abs=0.1)


def test_two_sentences_are_shared_only_in_a_trial(caplog):
    assert set(prepare_items(table(corpus(2, 10)))["split"]) == set(splits.SPLITS)
    assert "too few sentences" in caplog.text
    with pytest.raises(InputError, match="Add more sentences"):
        prepare_items(table(corpus(2, 100)))


def test_a_supplied_split_that_shares_sentences_is_reported(caplog):
    shared = prepare_items(table(corpus()), share_sentences=True)
    items = prepare_items(shared)
    assert items["split"] == shared["split"]
    assert "shares sentences" in caplog.text
    assert dict(split_flaws(items)).keys() == {"sentence-crosses-splits"}
    assert splits.held_out_units(items) == ("root",)


@pytest.mark.parametrize(
    ("train", "test", "units"),
    [
        ({"root": "كتب"}, {"root": "درس"}, ("root",)),
        ({"root": "كتب1", "lemma": "a"}, {"root": "ktb", "lemma": "b"}, ("lemma",)),
        ({"root": "كتب"}, {"root": "NTWS"}, ("word",)),
        ({"root": "كتب"}, {"root": "write"}, ("word",)),
        ({"root": "جدد"}, {"root_candidates": "وجد جدد"}, ("word",)),
        ({"root": "كتب", "pattern": "a"}, {"root": "درس", "pattern": "b"}, ("root", "pattern")),
        ({"root": "كتب", "pattern": "a"}, {"root": "كتب", "pattern": "b"}, ("pattern",)),
        ({"surface": "", "group": "a"}, {"surface": "", "group": "b"}, ("group",)),
        ({"surface": "كِتَٰب"}, {"surface": "كتاب"}, ()),
    ],
)
def test_what_is_new_in_test_is_read_from_the_items(train, test, units):
    blank = dict.fromkeys([*train, *test], "")
    rows = [
        blank | {"surface": "x", "split": "dev"} | train,
        {"surface": "y", "split": "test"} | test,
    ]
    items = table(rows).with_columns(
        held_out=["root"] * 2, group=[r.get("group", "") for r in rows]
    )
    assert splits.held_out_units(items) == units
    assert ("roots-not-held-out" in dict(split_flaws(items))) == ("root" not in units)


def test_a_rootless_word_that_is_also_in_train_is_no_new_root():
    columns = {"surface": "aabc", "root": ["كتب", "", "درس", "علم"]}
    items = Table({name: list(cells) for name, cells in columns.items()})
    assert splits.held_out_units(items.with_columns(split=["train", "test", "test", "test"])) == ()


def test_a_users_groups_survive_a_split_an_import_and_another_split(tmp_path):
    roots = sorted({row["root"] for row in synthetic.words(120)})
    rows = [
        row | {"group": f"speaker{roots.index(row['root']) % 30}"} for row in synthetic.words(120)
    ]
    split_file(synthetic.write_jsonl(tmp_path / "a.jsonl", rows), tmp_path / "b.jsonl")
    again = split_file(tmp_path / "b.jsonl", tmp_path / "c.jsonl", by="surface", seed=3)
    written = [
        dict(zip(again.columns, r, strict=True)) for r in zip(*again.columns.values(), strict=True)
    ]
    with open_bundle(synthetic.bundle(tmp_path / "x.h5", written)) as bundle:
        items = bundle.items
    assert list(items["source_group"]) == [row["group"] for row in rows]
    assert len(set(items["group"])) == 30
    assert not splits.crossing(items["source_group"], items["split"])


@pytest.mark.parametrize(
    ("rows", "by", "units"),
    [
        (crossed_words(), "root+pattern", ("root", "pattern")),
        (corpus(), "root", ("root", "sentence")),
        (
            [r | {"sentence": f"s{i * 7 % 300}"} for i, r in enumerate(crossed_words(80))],
            "root+pattern",
            ("root", "pattern", "sentence"),
        ),
    ],
)
def test_what_is_held_out_is_named(rows, by, units):
    items = used_items(prepare_items(table(rows), by=by))
    assert splits.held_out_units(items) == units


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda i: {"root": "بلا"}, "of them have the root ب.ل.#"),
        (lambda i: {"group": f"speaker{(i + 6) // 12}"}, "your `group` column"),
    ],
)
def test_a_split_that_starves_dev_and_test_is_refused_with_its_cause(change, cause):
    words = crossed_words(30)
    rows = [row | change(i) for i, row in enumerate(words[:-24])]
    with pytest.raises(InputError, match=f"nearly empty: .* 1 in dev, 1 in test. .*{cause}"):
        prepare_items(table([*rows, words[-1], words[-13]]))


def test_words_that_an_analyser_found_no_root_for_are_groups_of_their_own():
    items = prepare_items(table([{"surface": name, "root": "OOV"} for name in "abcdefghij"]))
    assert len(set(items["group"])) == 10
    assert splits.held_out_units(items) == ("word",)


def test_an_unreadable_root_is_refused_with_its_line(tmp_path):
    (tmp_path / "a.csv").write_text("surface,root\nكتب,ktb\nدرس,study\n", "utf-8")
    with pytest.raises(InputError, match=r"a\.csv, line 3: The root 'study'"):
        split_file(tmp_path / "a.csv", tmp_path / "b.jsonl", reading=AS_IS)


@pytest.mark.real
@pytest.mark.parametrize(
    ("word", "root"),
    [("ٱلسَّمَٰوَٰتِ", "س.م.#"), ("ٱلْعَٰلَمِينَ", "ع.ل.م"), ("یکتب", "ك.ت.ب"), ("ٱلرَّحْمَٰنِ", "ر.ح.م")],
)
def test_the_look_up_reads_dagger_alifs_and_persian_letters(camel, word, root):
    from wazn.lexicon.lookup import look_up

    assert look_up(camel, word, {})["root"] == [root]


@pytest.mark.real
def test_a_looked_up_root_joins_the_same_root_in_latin_letters(tmp_path):
    lines = ["surface,root", "تصنيع,SnE", "مصنع,", "شركة,$rk", "مشاركة,N/A", "ترفض,rfD1", "مرفوض,"]
    (tmp_path / "a.csv").write_text("\n".join(lines), "utf-8")
    groups = split_file(tmp_path / "a.csv", tmp_path / "b.jsonl")["group"]
    assert groups[::2] == groups[1::2] == ["ص.ن.ع", "ش.ر.ك", "ر.ف.ض"]


@pytest.mark.real
def test_a_gap_among_numbered_roots_is_not_filled_with_a_real_one(tmp_path):
    lines = ["surface,root", "كاتب,r0", "مكتوب,", "درس,r1", "شرب,r2", "فهم,r4"]
    (tmp_path / "a.csv").write_text("\n".join(lines), "utf-8")
    items = split_file(tmp_path / "a.csv", tmp_path / "b.jsonl")
    assert (items["root"][1], bool(items["lemma"][1])) == ("", True)
