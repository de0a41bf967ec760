"""Cases that look like a claim about probes and are not, each beside one that is."""

import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import log_loss

import wazn
from tests import sklearn_oracle, synthetic
from tests.audit.test_beyond_text import LETTERS, random_words
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.inference.comparison import judge_family
from wazn.audit.inference.rare_classes import too_rare
from wazn.audit.questions.beyond_text import judge_gains
from wazn.builder.data.items import prepare_items
from wazn.packages.bundle import Contents, write_bundle
from wazn.packages.tables.table import Table
from wazn.reports.outline import outline_of

SPLIT = ["train", "train", "dev", "test", "test"]


def audited(folder, rows, states, **options):
    """Every five roots are split 2:1:2. `states` is [item, layer, width]."""
    roots = {root: i for i, root in enumerate(dict.fromkeys(row["group"] for row in rows))}
    rows = [
        {"split": SPLIT[roots[row["group"]] % 5], "prompt": row["surface"]}
        | {name: cell for name, cell in row.items() if name != "group"}
        for row in rows
    ]
    path = folder / f"{len(list(folder.iterdir()))}.h5"
    synthetic.bundle(path, rows, np.float32(states), reading=wazn.Reading(fill=False))
    return wazn.run_audit(path, settings=wazn.Settings(**{"k": 1, "draws": 199} | options))


def of_words(words, labels, **columns):
    """Each word has a root of its own."""
    rows = [
        {"surface": word, "root": f"r{i}", "group": i, "pos": str(label)}
        for i, (word, label) in enumerate(zip(words, labels, strict=True))
    ]
    return [row | {name: cells[i] for name, cells in columns.items()} for i, row in enumerate(rows)]


def coded(labels, strength=4.0, width=8, seed=0):
    """One layer, in which each class has a direction."""
    codes = np.unique(labels, return_inverse=True)[1]
    noise = np.random.default_rng(seed).normal(size=(len(codes), width))
    return (noise + strength * np.eye(width)[codes])[:, None]


def answers(found, question):
    (section,) = (s for s in outline_of(found).sections if question in s.question)
    return [f"{answer.headline} {answer.detail}" for answer in section.answers]


WORDS = list(dict.fromkeys(random_words(600, (4, 6))))
COINS = np.random.default_rng(1).integers(2, size=len(WORDS))
LATIN = ["".join(chr(97 + LETTERS.index(letter)) for letter in word) for word in WORDS]
SHADDA_FIRST = "\u0651\u064e"


@pytest.mark.parametrize(
    "typed",
    [
        [
            w[:2] + SHADDA_FIRST[:: 1 - 2 * coin] + w[2:]
            for w, coin in zip(WORDS, COINS, strict=True)
        ],
        [w.title() if coin else w for w, coin in zip(LATIN, COINS, strict=True)],
        [
            unicodedata.normalize("NFD" if c else "NFC", f"أ{w}")
            for w, c in zip(WORDS, COINS, strict=True)
        ],
    ],
    ids=["order of marks", "letter case", "decomposed hamza"],
)
def test_what_only_shows_in_the_typing_is_no_gain_over_the_spelling(typed, tmp_path):
    found = audited(tmp_path, of_words(typed, COINS), coded(COINS))
    assert found.layers[0].score.accuracy > 0.95
    assert found.beyond_text[0].verdict != "supported"
    assert found.beyond_text[0].text_macro_f1 > 0.99


def test_the_same_layer_adds_where_the_typing_tells_nothing(tmp_path):
    found = audited(tmp_path, of_words(WORDS, COINS), coded(COINS))
    assert found.beyond_text[0].verdict == "supported"
    assert "a logistic regression on the word's spelling alone" in answers(found, "spelling")[0]
    assert "can detect" not in answers(found, "spelling")[0]


def test_a_layer_that_counts_letters_adds_nothing_to_them(tmp_path):
    counts = np.array([[word.count(letter) for letter in LETTERS] for word in WORDS])
    labels = counts @ (np.arange(len(LETTERS)) % 3) >= 5
    found = audited(tmp_path, of_words(WORDS, labels), counts[:, None])
    assert found.layers[0].score.accuracy > 0.97
    assert found.beyond_text[0].verdict != "supported"


@pytest.mark.parametrize("blank", ["whole roots", "some words of each root"])
def test_words_of_unknown_root_carry_no_gain_on_new_roots(blank, tmp_path):
    rng, root = np.random.default_rng(0), np.arange(len(WORDS)) // 8
    labels = rng.integers(2, size=root.max() + 1)[root]
    identity = rng.normal(size=(root.max() + 1, 1, 128))[root]
    is_blank = (root if blank == "whole roots" else np.arange(len(root))) % 7 < 3
    rows = [
        row | ({"root": "", "group": -i} if is_blank[i] else {"root": f"r{r}", "group": r})
        for i, (row, r) in enumerate(zip(of_words(WORDS, labels), root, strict=True))
    ]
    found = audited(tmp_path, rows, identity + rng.normal(size=identity.shape) / 10)
    assert found.beyond_text[0].verdict != "supported"
    assert "not shown to beat chance" in answers(found, "be read")[0]
    assert (
        f"{is_blank.sum()} of" in {n.code: n.message for n in found.warnings}["placeholder-roots"]
    )
    true = audited(tmp_path, rows, coded(labels))
    assert "holds on new roots" in answers(true, "spelling")[0]


@pytest.mark.parametrize("none", [{"root": "NTWS"}, {"root": "", "pos": "PRON"}])
def test_words_that_have_no_root_are_kept(none, tmp_path):
    rows = [row if i % 4 else row | none for i, row in enumerate(of_words(WORDS, COINS))]
    found = audited(tmp_path, rows, coded(COINS), c=1)
    assert found.samples[0].test + found.samples[0].dev + found.samples[0].train == len(WORDS)


def with_duals(*items):
    labels = np.array(["sg", "pl"])[COINS].astype("U4")
    labels[list(items)] = "dual"
    return labels


def test_one_dual_does_not_undo_the_other_classes(tmp_path):
    labels = with_duals(0, 3)
    found = audited(tmp_path, of_words(WORDS, labels), coded(COINS), c=1)
    (decodable,), (beyond,) = answers(found, "be read"), answers(found, "spelling")
    assert found.best_layers[0].score.macro_f1 > 0.95
    assert "yes, a probe reads it" in decodable
    for verdict in (decodable, beyond, *answers(found, "special")):
        assert "leaves out dual (1 test item), too rare to score" in verdict


def test_a_verdict_names_a_class_that_its_test_set_lacks(tmp_path):
    labels = with_duals(*range(0, 100, 5))
    found = audited(tmp_path, of_words(WORDS, labels), coded(labels), c=1)
    assert "leaves out dual, with no test item" in answers(found, "be read")[0]


def test_a_gain_that_lies_in_one_thin_class_says_so(tmp_path):
    labels = with_duals(*range(40))
    words = [word + "ات" * coin for word, coin in zip(WORDS, COINS, strict=True)]
    found = audited(tmp_path, of_words(words, labels), coded(labels, 8))
    assert found.beyond_text[0].verdict == "supported"
    assert "mostly in the one class dual (16 test items)" in answers(found, "spelling")[0]


@pytest.mark.parametrize(
    ("sizes", "rare"),
    [((100, 100, 4), [2]), ((100, 100, 5), []), ((3,) * 40, []), ((100, 2), []), ((9, 9, 3), [])],
)
def test_rarity_goes_by_the_labels_alone_and_by_the_other_classes(sizes, rare):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    assert too_rare(labels, list(map(str, range(len(labels))))) == rare


@pytest.fixture(scope="module")
def weak(tmp_path_factory):
    states = np.hstack([coded(COINS, 1.0, 60), coded(COINS, 0, 60, seed=1)])
    folder = tmp_path_factory.mktemp("weak")
    return states, audited(folder, of_words(WORDS, COINS), states, k=(1, 2), draws=999)


def test_the_penalty_is_the_likeliest_on_dev(weak):
    (states, found), split = weak, np.resize(SPLIT, len(WORDS))
    train, dev = split == "train", split == "dev"

    def loss(c, layer):
        probe = sklearn_oracle.fit(states[train, layer], COINS[train], Probe("logistic", c))
        return log_loss(COINS[dev], probe.predict_proba(states[dev, layer]))

    best = min((1e-4, 1e-3, 1e-2, 0.1, 1), key=lambda c: loss(c, 0) + loss(c, 1))
    assert found.comparisons[0].selection.c == best


def test_a_gain_is_not_ruled_out_where_the_next_penalty_leaves_it_open(tmp_path):
    """The layer misleads on dev alone, so the penalty that is chosen there silences it."""
    is_dev = np.resize(SPLIT, len(WORDS)) == "dev"
    spelt = [i % 7 > 0 for i in range(len(WORDS))]
    words = [w + "تن"[coin] * known for w, coin, known in zip(WORDS, COINS, spelt, strict=True)]
    told = np.where(is_dev, 1 - COINS, COINS)
    states = np.repeat(coded(told, 8, 2), 80, axis=2)
    found = audited(tmp_path, of_words(words, COINS), states, margin=0.06)
    (gain,) = found.beyond_text
    assert (gain.c, gain.gain.interval[1] < 0.06, gain.verdict) == (1e-4, True, "inconclusive")
    assert judge_family([replace(gain, nearby=[])], 0.06)[0].verdict == "not-supported"
    assert "Under the next weaker penalty" in answers(found, "spelling")[0]
    useless = audited(tmp_path, of_words(words, COINS), coded(COINS, 0), margin=0.06)
    assert useless.beyond_text[0].verdict == "not-supported"


def test_a_gain_is_not_ruled_out_where_the_layer_alone_beats_the_text(tmp_path):
    """The spelling is perfect on dev, which silences the layer, and fails on some test words."""
    fails = (np.resize(SPLIT, len(WORDS)) == "test") & (np.arange(len(WORDS)) % 4 == 0)
    words = [w + "تن"[mark] * 2 for w, mark in zip(WORDS, COINS ^ fails, strict=True)]
    found = audited(tmp_path, of_words(words, COINS), coded(COINS, 2.5), margin=0.04)
    (gain,) = found.beyond_text
    assert judge_family([gain], 0.04)[0].verdict == "not-supported"
    assert (gain.lead_alone > 0.1, gain.verdict) == (True, "inconclusive")
    assert "with no text the layers score" in answers(found, "spelling")[0]


def test_layers_that_include_a_supported_set_are_never_ruled_out(weak):
    one, two = weak[1].beyond_text
    flat = replace(two, gain=replace(two.gain, delta=-0.2, p_swap=1.0), nearby=[], lead_alone=0)
    assert [row.verdict for row in judge_family([one, flat], 0.02)] == [
        "supported",
        "not-supported",
    ]
    assert [row.verdict for row in judge_gains([one, flat], 0.02)] == ["supported", "inconclusive"]
    assert judge_gains([replace(one, target="other"), flat], 0.02)[1].verdict == "not-supported"


def test_the_p_beside_a_verdict_is_the_one_that_decides_it(weak):
    for row in [*weak[1].beyond_text, *weak[1].comparisons]:
        assert (row.p_holm <= 0.025) == (row.verdict == "supported")
    shown = [column.heading for column in outline_of(weak[1]).tables["comparisons"].shown_columns()]
    assert [heading for heading in shown if heading.startswith("p ")] == ["p Holm"]


MANY = list(dict.fromkeys(random_words(1_200, (4, 5))))
MANY_COINS = np.random.default_rng(2).integers(2, size=len(MANY))


def carried(folder, words, away, states, **options):
    rows = of_words(words, MANY_COINS[: len(words)], kind=np.where(away, "b", "a").tolist())
    found = audited(folder, rows, states, train_on="kind=a", c=1, **options)
    return found.transfer[0], answers(found, "carry over")[0]


def test_another_mix_of_classes_is_no_drop(tmp_path):
    away = np.random.default_rng(0).random(len(MANY)) < np.where(MANY_COINS, 0.08, 0.92)
    transfer, said = carried(tmp_path, MANY, away, coded(MANY_COINS, 1.3))
    assert transfer.best.at_home.accuracy - transfer.best.away.accuracy > 0.3
    assert transfer.best.interval[0] < 0 < transfer.best.interval[1]
    assert (transfer.verdict, "can't tell" in said) == ("inconclusive", True)


def test_a_drop_is_set_against_the_texts(tmp_path):
    away = np.arange(600) % 2 == 1
    labels, others = MANY_COINS[:600], np.random.default_rng(3).integers(2, size=600)
    misleading = np.where(away, others, labels)

    def said(spelt):
        words = [word + "تن"[coin] for word, coin in zip(MANY[:600], spelt, strict=True)]
        return carried(tmp_path, words, away, coded(misleading, 8))[1]

    assert "loses, and more than the text" in said(labels)
    assert "loses, but is not shown to lose more than the text" in said(misleading)


def test_only_a_narrow_interval_shows_that_a_probe_carries_over(tmp_path):
    away, states = np.arange(len(MANY)) % 2 == 1, coded(MANY_COINS, 8)
    assert carried(tmp_path, MANY, away, states, margin=0.04)[0].verdict == "equivalent"
    few, _ = carried(tmp_path, MANY[:100], away[:100], states[:100], margin=0.04)
    assert (few.best.drop, few.verdict) == (0, "inconclusive")


def test_labels_are_matched_across_bundles_as_in_one_table(tmp_path):
    first, second = synthetic.words(100), synthetic.words(60, seed=1)
    home = synthetic.bundle(tmp_path / "a.h5", first, synthetic.states(first, [6]))
    lower = [row | {"pos": row["pos"].lower()} for row in second]
    away = synthetic.bundle(tmp_path / "b.h5", lower, synthetic.states(second, [6]))
    found = wazn.run_audit(home, settings=wazn.Settings(test_on=away, c=1, draws=99))
    assert found.transfer[0].best.away.accuracy > 0.95


def test_missing_values_in_a_bundle_are_no_class_unless_they_are_kept(tmp_path):
    labels = with_duals()[:200]
    labels[::4] = "NA"
    words = Table({"surface": WORDS[:200], "prompt": WORDS[:200], "pos": labels.tolist()})
    contents = Contents(prepare_items(words, by="surface"), range(200), {}, ["final/mlp"], 1, 8)
    with write_bundle(tmp_path / "x.h5", contents) as writer:
        writer.append({"final/mlp": coded(labels).swapaxes(0, 1)})
    for kept, classes in {"": ["pl", "sg"], "NA": ["NA", "pl", "sg"]}.items():
        settings = wazn.Settings(c=1, draws=99, not_missing=kept)
        assert (
            wazn.run_audit(tmp_path / "x.h5", settings=settings).predictions[0].classes == classes
        )
