"""`wazn score`: its scores against transformers', its bundle, and what it refuses."""

import json
from itertools import pairwise

import numpy as np
import pytest
import transformers

from tests import scoring_oracle, tiny_models
from wazn import InputError, Reading, load_bundle, merge_shards, pack_deposit, score_pairs
from wazn.builder.llama.context import Context
from wazn.builder.scoring import recording
from wazn.builder.scoring.pairs import read_pairs
from wazn.packages.bundle.pair_scores import ALONE, IN_CONTEXT, pair_scores
from wazn.packages.spelling.differences import changed_letters, own_words, word_spans

pytestmark = pytest.mark.usefixtures("sound_models")

WORDS = tiny_models.WORDS[:7]
CHANGES = list(pairwise(WORDS))
PAIRS = [
    {"good": f"The word: {good} is here.", "bad": f"The word: {bad} is here."}
    for good, bad in CHANGES
]
INDEXED = [pair | {"word_index": 2} for pair in PAIRS]


def table(folder, rows, name="pairs.jsonl"):
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / name


def scores_of(path, dataset=IN_CONTEXT):
    with load_bundle(path, verify=True) as bundle:
        return pair_scores(bundle, dataset)


def expected(oracle, rows, **options):
    return np.array([[oracle(row[side], **options) for side in ("good", "bad")] for row in rows])


@pytest.mark.parametrize(
    ("kind", "pll"),
    [
        ("bert", "word"),
        ("bert", "original"),
        ("roberta", "word"),
        ("xlm-roberta", "word"),
        ("modernbert", "word"),
    ],
)
def test_a_masked_model_scores_sentences_and_words_as_transformers_does(kind, pll, tiny, tmp_path):
    folder, oracle = tiny(kind)[0], scoring_oracle.Masked(tiny(kind)[0])
    rows = PAIRS[:2] + INDEXED[2:]
    bundle = score_pairs(table(tmp_path, rows), tmp_path / "x.h5", model=folder, pll=pll)
    found = scores_of(bundle)
    assert found[:2] == pytest.approx(expected(oracle, PAIRS[:2], pll=pll), abs=0.02)
    for row in range(2, len(rows)):
        sides = zip(("good", "bad"), CHANGES[row], strict=True)
        words = [oracle(rows[row][side], pll, word) for side, word in sides]
        assert found[row] == pytest.approx(words, abs=0.02)
    alone = [oracle(f" {word}", pll) for word in CHANGES[3]]
    assert scores_of(bundle, ALONE)[3] == pytest.approx(alone, abs=0.02)


@pytest.mark.parametrize(
    ("kind", "bos"), [("qwen2", True), ("qwen2", False), ("llama2", True), ("gemma2", True)]
)
def test_a_decoder_scores_the_whole_sentence_as_transformers_does(kind, bos, tiny, tmp_path):
    folder, converted = tiny(kind)
    bundle = score_pairs(table(tmp_path, INDEXED), tmp_path / "x.h5", model=converted, bos=bos)
    oracle = scoring_oracle.Causal(folder)
    assert scores_of(bundle) == pytest.approx(expected(oracle, PAIRS, bos=bos), abs=0.03)


def test_a_decoder_computes_what_sentences_begin_with_once(tiny, tmp_path, monkeypatch):
    opening, batches, evaluate = "The word is here " * 5, [], Context.evaluate

    def counting(context, batch, outputs):
        batches.append(len(batch.tokens))
        evaluate(context, batch, outputs)

    monkeypatch.setattr(Context, "evaluate", counting)
    rows = [{"good": opening + good, "bad": opening + bad} for good, bad in CHANGES[:3]]
    with load_bundle(
        score_pairs(table(tmp_path, rows), tmp_path / "x.h5", model=tiny("qwen2")[1])
    ) as bundle:
        assert batches[-1] < bundle.array("behaviour/scored_tokens").sum() / 2


def test_the_name_of_the_mask_in_a_sentence_is_text(tiny, tmp_path):
    rows = [{"good": "The [MASK] is here", "bad": "The [ MASK ] is here"}, *PAIRS[:2]]
    found = scores_of(score_pairs(table(tmp_path, rows), tmp_path / "x.h5", model=tiny("bert")[0]))
    assert found[0, 0] == found[0, 1]


def test_only_the_word_is_scored_and_not_the_punctuation_on_it(tiny, tmp_path):
    good, bad = (f"The word ({word}), is here" for word in CHANGES[0])
    rows = [{"good": good, "bad": bad, "word_index": "2.0"}]
    folder = tiny("bert")[0]
    found = scores_of(score_pairs(table(tmp_path, rows), tmp_path / "x.h5", model=folder))
    assert found[0, 0] == pytest.approx(
        scoring_oracle.Masked(folder)(good, word=WORDS[0]), abs=0.02
    )


def test_where_two_sentences_differ():
    assert changed_letters("هذا بيت كبير.", "هذا  بيت كبيرة.") == ("", "ة")
    assert changed_letters("He can't help himself.", "He can't help herself.") == ("im", "er")
    assert own_words("A dog bit a man.", "A man bit a dog.") == ([], [])
    assert own_words("He «is» here.", "He «are» not here.") == (["is"], ["are", "not"])
    assert word_spans("a «كبير»،", "a «كبيرةٌ»،", 1) == [(3, 7), (3, 9)]
    assert word_spans("Yes !", "Yes !?", 1) == [(4, 5), (4, 6)]


@pytest.mark.parametrize("kind", ["bert", "qwen2"])
def test_threads_shards_and_an_interruption_change_nothing(kind, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "JOB_TOKENS", 40)
    pairs, model = table(tmp_path, INDEXED), tiny(kind)[0]
    whole = score_pairs(pairs, tmp_path / "whole.h5", model=model, threads=2)
    for shard in range(1, 9):  # more shards than jobs
        score_pairs(pairs, tmp_path / "shards", model=model, shard=f"{shard}/8", threads=1)
    (merged,) = merge_shards([tmp_path / "shards"], tmp_path / "merged.h5")

    entries, stored = recording._entries, []

    def interrupted(job, scores):
        stored.append(len(job.pairs))
        if len(stored) == 3:
            raise KeyboardInterrupt
        return entries(job, scores)

    monkeypatch.setattr(recording, "_entries", interrupted)
    with pytest.raises(KeyboardInterrupt):
        score_pairs(pairs, tmp_path / "resumed.h5", model=model)
    resumed = score_pairs(pairs, tmp_path / "resumed.h5", model=model)
    assert sum(stored) == len(PAIRS) + stored[2]
    assert len({load_bundle(path).digest for path in (whole, merged, resumed)}) == 1


def test_several_models_and_their_untrained_controls(wazn, tiny, tmp_path, monkeypatch):
    for module in ("wazn.builder.models", "wazn.builder.models.untrained"):
        monkeypatch.setattr(f"{module}.user_cache_path", lambda _: tmp_path)
    pairs = table(tmp_path, INDEXED)
    models = ["--model", tiny("bert")[0], "--model", tiny("qwen2")[0]]
    shown = wazn("score", pairs, *models, "-o", tmp_path / "out").output
    assert "pseudo-log-likelihoods (--pll word)" in shown
    wazn("score", pairs, *models, "--untrained", "-o", tmp_path / "out")
    for name in ("bert", "qwen2"):
        trained, untrained = (tmp_path / "out" / f"{name}{end}.h5" for end in ("", "-untrained"))
        assert load_bundle(untrained).stated("model", "untrained")
        assert np.abs(scores_of(trained) - scores_of(untrained)).max() > 0.1


@pytest.mark.parametrize("float16", [False, True])
def test_the_bundle_has_no_states_and_packs(float16, tiny, tmp_path):
    bundle = score_pairs(table(tmp_path, PAIRS), tmp_path / "x.h5", model=tiny("qwen2")[1])
    with pytest.raises(InputError, match="holds scores, and no states"):
        load_bundle(bundle).states(0)
    deposit = pack_deposit(bundle, tmp_path / "deposit", float16=float16)
    assert load_bundle(deposit / "x.h5").digest == load_bundle(bundle).digest
    card = (deposit / "README.md").read_text("utf-8")
    example, names = card.split("```python")[1].split("```")[0], {}
    exec(example.replace('"x.h5"', repr(str(bundle))), names)
    assert np.array_equal(names["scores"], scores_of(bundle))


def test_blimps_files_are_read_as_they_are(tiny, tmp_path, caplog):
    def blimp(name, count):
        rows = [
            {"sentence_good": f"{n} is here", "sentence_bad": f"{n} {name} here", "UID": name}
            for n in range(count)
        ]
        return table(tmp_path, rows, f"{name}.jsonl")

    files = [blimp("word", 20), blimp("is", 1), table(tmp_path, PAIRS[:1], "own.jsonl")]
    bundle = load_bundle(score_pairs(files, tmp_path / "x.h5", model=tiny("qwen2")[1]))
    assert bundle.items["condition"] == ["word"] * 20 + ["own"]
    assert bundle.stated("recipe", "identical_pairs") == 1
    assert "is.jsonl, line 1: good and bad are identical in 1 of the 22 pairs" in caplog.text


def test_odd_spaces_and_direction_marks_change_nothing(tmp_path):
    clean = INDEXED[:3]
    typed = {"good": "\u200f" + clean[0]["good"].replace(" ", "\xa0 ")}
    files = table(tmp_path, clean), table(tmp_path, [clean[0] | typed, *clean[1:]], "typed.jsonl")
    first, second = (read_pairs([file], Reading(), False).items.columns for file in files)
    assert first == second


def test_pairs_that_share_a_sentence_are_one_group(tiny, tmp_path):
    rows = [PAIRS[0] | {"group": "a"}, PAIRS[1], PAIRS[3] | {"split": "mine"}]
    path = score_pairs(table(tmp_path, rows), tmp_path / "x.h5", model=tiny("qwen2")[1])
    items = load_bundle(path).items
    assert (items["group"], items["own_split"]) == (["a", "a", "pair 3"], ["", "", "mine"])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"good": "is  here", "bad": "is here\u200f"}, "line 2: good and bad are identical"),
        ({"good": "is here", "bad": ""}, "line 2: bad is empty"),
        ({"good": "is " * 300, "bad": "is"}, "line 2: a sentence is too long: it has"),
        ({"good": "is" * 300_000, "bad": "is"}, "line 2: a sentence is too long, at 600,000"),
        (PAIRS[1] | {"word_index": 3}, "line 2: the word_index is 3.*seems to count from 1"),
        (PAIRS[1] | {"word_index": -1}, "line 2: the word_index is '-1', not a count"),
        ({"good": "a b c", "bad": "x b y", "word_index": 0}, "line 2: .* more than one word"),
    ],
)
def test_a_bad_pair_is_refused_before_anything_is_written(row, message, tiny, tmp_path):
    pairs = table(tmp_path, [PAIRS[0], row])
    with pytest.raises(InputError, match=message):
        score_pairs(pairs, tmp_path / "x.h5", model=tiny("bert")[0])
    assert list(tmp_path.iterdir()) == [pairs]


def test_a_model_that_cannot_score_is_refused_before_any_other_runs(tiny, tmp_path):
    folder, converted = tiny("bert")
    transformers.AutoModel.from_pretrained(folder).save_pretrained(tmp_path / "bare")
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(tmp_path / "bare")
    pairs = table(tmp_path, PAIRS)
    with pytest.raises(InputError, match="no head that predicts tokens"):
        score_pairs(pairs, tmp_path / "out", model=[folder, tmp_path / "bare"])
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="GGUF of an encoder lacks the head"):
        score_pairs(pairs, tmp_path / "x.h5", model=converted)
    unseen = table(tmp_path, [{"good": "is 日", "bad": "is 本"}], "unseen.jsonl")
    with pytest.raises(InputError, match="tokenizer keeps the difference"):
        score_pairs(unseen, tmp_path / "x.h5", model=folder)


@pytest.mark.real
@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-multilingual-cased",
        "FacebookAI/xlm-roberta-base",
        "openai-community/gpt2",
    ],
)
def test_real_models_score_as_transformers_does(name, tmp_path):
    rows = [
        {"good": "قرأ الطلاب هذه الكتب الجديدة.", "bad": "قرأ الطلاب هذا الكتب الجديدة."},
        {"good": "Ann can't help herself.", "bad": "Ann can't help himself."},
    ]
    oracle = (scoring_oracle.Causal if "gpt2" in name else scoring_oracle.Masked)(name)
    found = scores_of(score_pairs(table(tmp_path, rows), tmp_path / "x.h5", model=name))
    assert found == pytest.approx(expected(oracle, rows), abs=0.05)
