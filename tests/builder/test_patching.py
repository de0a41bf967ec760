"""`wazn patch PAIRS`: its scores against transformers' hooks, its refusals and its shards."""

import numpy as np
import pytest
from scipy.special import logsumexp

from tests import gguf_only_models, synthetic
from tests.patching_oracle import Hooked
from wazn.builder.capture.decoding import Decoder
from wazn.builder.llama.model import open_model
from wazn.builder.patching import causal_layout
from wazn.builder.patching.answers import continued
from wazn.builder.patching.causal_engine import CausalEngine
from wazn.builder.patching.causal_pairs import CausalPair
from wazn.builder.patching.command import patch_pairs
from wazn.builder.patching.interventions import Branch, CleanStates, Query, Run, Trial
from wazn.builder.patching.pairs import pair_runs
from wazn.packages.bundle import BundleWriter, load_bundle
from wazn.packages.bundle.merging import merge_shards
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import UNPATCHED, Scores

pytestmark = pytest.mark.usefixtures("sound_models")

COLUMNS = ("base", "source", "base_answer", "source_answer")
PAIRS = [
    ("The word is 2 here and it is", "The word is 7 here and it is", "he", "she"),
    ("The word: كتب is here", "The word: zq ضظ is here", "كتاب", "مكتوب"),
    ("The word is here", "The word 2027 is here", "word", "words"),
    ("It is 2", "It is 7", "2", "7"),
]


def write_pairs(folder, pairs=PAIRS):
    rows = [dict(zip(COLUMNS, pair, strict=True)) for pair in pairs]
    return synthetic.write_jsonl(folder / "pairs.jsonl", rows)


def expected_runs(oracle, pair, sites):
    """Run → [site, layer, answer], worked out from the pair's text alone."""
    base, source, *answers = pair
    encode = lambda text: oracle.tokenizer(text)["input_ids"]  # noqa: E731
    first, second = (encode(f"{base} {a}")[len(encode(base)) :] for a in answers)
    parting = next((i for i, token in enumerate(first) if token != second[i]), len(first))
    texts = {"base": encode(base) + first[:parting], "source": encode(source) + first[:parting]}
    ends = first[parting : parting + 1] or oracle.word_ends()

    def scored(logprobs):
        return np.stack([logsumexp(logprobs[..., 0, t], -1) for t in (ends, [second[parting]])], -1)

    runs = {name: scored(oracle.run(text))[None] for name, text in texts.items()}
    for name, host, donor in [("base", *texts.values()), ("source", *[*texts.values()][::-1])]:
        last = next(i for i in range(-1, -99, -1) if host[i] != donor[i])
        start = next(i for i in range(99) if host[i] != donor[i])
        if len(host) == len(donor):
            differing = host, donor, *[list(range(start - len(host), last + 1))] * 2
        else:  # the same states, laid out in the donor's length
            differing = donor, host, *[list(range(last + 1, 0))] * 2
        final = host, donor, [-1], [-1]
        for span, patch in {"differing": differing, "final": final}.items():
            runs[f"{span} into {name}"] = scored(np.array([oracle.patch(*patch, s) for s in sites]))
    return runs


def worst_error(path, oracle, pairs, sites=("attn", "mlp")):
    errors, moved = [], []
    with load_bundle(path, verify=True) as bundle:
        scores = Scores(bundle)
        for item, pair in enumerate(pairs):
            runs = expected_runs(oracle, pair, sites)
            for run, theirs in runs.items():
                layers = range(bundle.layers) if " " in run else [UNPATCHED]
                errors.append(np.abs(scores.of(run, [item], layers, 2) - theirs).max())
            moved.append(np.ptp(runs["differing into base"], axis=1).max())
    assert max(moved) > 0.1, "the patches must matter, or agreeing on them shows nothing"
    return max(errors)


@pytest.mark.parametrize("kind", ["qwen3", "llama3.2", "llama2", "gemma2", "gemma3"])
def test_patches_equal_hooks_at_both_sites_of_every_layer(tiny, tmp_path, kind):
    folder, gguf = tiny(kind)
    path = patch_pairs(write_pairs(tmp_path), tmp_path / "x.h5", model=gguf, threads=1)
    assert worst_error(path, Hooked(folder), PAIRS) < 0.02


@pytest.mark.real
@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_patches_equal_hooks_on_real_models(tmp_path, name):
    pairs = [
        ("The king said that", "The queen said that", "he", "she"),
        ("A blix is a tool. I have one", "A blix is a tool. I have two", "blix", "blixes"),
    ]
    path = patch_pairs(write_pairs(tmp_path, pairs), tmp_path / "x.h5", model=name, threads=1)
    assert worst_error(path, Hooked(name), pairs, ["attn"]) < 0.02


@pytest.mark.parametrize(
    ("prompt", "answer", "text"),
    [
        ("They left", ",", "They left,"),
        ("It is", ".5", "It is .5"),
        ("It is", "-5", "It is -5"),
        ("The king", "'s", "The king's"),
        ("Two dog", "-s", "Two dogs"),
        ("جاء المعلم", "ـون", "جاء المعلمون"),
        ("جاء المعلمـ", "ون", "جاء المعلمون"),
        ("جاء المعلم", "\u064f", "جاء المعلم\u064f"),
        ("جاء المعلم", "الجديد", "جاء المعلم الجديد"),
    ],
)
def test_punctuation_and_suffixes_join_their_prompt(prompt, answer, text):
    assert continued(prompt, answer) == text


@pytest.mark.real
def test_punctuation_is_scored_with_no_space_before_it(tmp_path):
    name, base = "openai-community/gpt2", "The cooks left the room"
    pairs = [(base, "When the cooks left the room", ".", ",")]
    path = patch_pairs(write_pairs(tmp_path, pairs), tmp_path / "x.h5", model=name, bos=False)
    oracle = Hooked(name)
    encode = oracle.tokenizer.encode
    with load_bundle(path) as bundle:
        joined = Scores(bundle).of("base", [0], [UNPATCHED], 2)[0, 0]
    assert joined == pytest.approx(
        oracle.run(encode(base))[0, 0, encode(".") + encode(",")], abs=0.02
    )


def test_a_self_patch_changes_nothing_and_patching_everything_gives_the_source(tiny):
    with open_model(tiny("qwen3")[1]) as model:
        base, source = (model.tokenizer.encode(text) for text in PAIRS[0][:2])
        branches = [
            Branch(base[:2], (CleanStates(base, 2),)),
            Branch((), (CleanStates(source, 0),)),
        ]
        run = Run("", range(model.layers), [Query(branch, (7,)) for branch in branches])
        (scores,) = CausalEngine(model, 1).run(causal_layout.pack_trials([Trial(0, [run])]))
        plain = Decoder(model, 64, False, 1).predict([(base, (7,)), (source, (7,))])
        expected = [prediction.answer_logprob for (prediction,) in plain]
    assert abs(np.diff(expected)) > 0.02
    assert np.abs(scores.reshape(-1, 2) - expected).max() < 0.002


def test_a_first_token_is_patched_only_after_a_bos(tiny, tmp_path):
    pairs = write_pairs(tmp_path, [("2 is here", "7 is here", "2", "7")])
    for bos in (None, False):
        path = patch_pairs(pairs, tmp_path / f"{bos}.h5", model=tiny("qwen3")[1], bos=bos)
        with load_bundle(path) as bundle:
            assert bundle.stated("tokenizer", "bos_added") is (bos is None)


def test_shards_threads_and_an_interruption_give_the_same_bundle(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(causal_layout, "_ROOM", (1, 1, 1))
    pairs, model = write_pairs(tmp_path), tiny("qwen3")[1]
    whole = patch_pairs(pairs, tmp_path / "whole.h5", model=model, threads=1)
    for index in range(1, 6):  # more shards than pairs
        patch_pairs(pairs, tmp_path / "shards", model=model, threads=1, shard=f"{index}/5")
    (merged,) = merge_shards([tmp_path / "shards"], tmp_path / "merged.h5")
    append, appended = BundleWriter.append_behaviour, []

    def fail_once(*arguments):
        appended.append(arguments)
        if len(appended) == 3:
            raise KeyboardInterrupt
        return append(*arguments)

    monkeypatch.setattr(BundleWriter, "append_behaviour", fail_once)
    with pytest.raises(KeyboardInterrupt):
        patch_pairs(pairs, tmp_path / "resumed.h5", model=model, threads=1)
    resumed = patch_pairs(pairs, tmp_path / "resumed.h5", model=model, threads=2)
    assert len(appended) == len(PAIRS) + 1
    assert len({load_bundle(path).digest for path in (whole, merged, resumed)}) == 1


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (("a b", "a b", "c", "d"), "line 2: base and source are the same prompt"),
        (("a b", "a c", "d", "d"), "line 2: base_answer and source_answer are the same"),
        (("a b", "a c", "", "d"), "line 2: base_answer is empty"),
    ],
)
def test_a_bad_pair_is_refused_before_the_model_is_looked_for(wazn, tmp_path, pair, message):
    pairs = write_pairs(tmp_path, [PAIRS[0], pair])
    result = wazn("patch", pairs, "--model", tmp_path / "no.gguf", "-o", tmp_path / "x", status=2)
    assert message in result.output


def test_an_option_of_the_other_form_is_refused(wazn, tmp_path):
    options = ("--model", "m", "-o", tmp_path / "x.h5")
    result = wazn("patch", write_pairs(tmp_path), *options, "--trials", 9, status=2)
    assert "--trials goes with `nonce`" in result.output
    assert "--keep goes with" in wazn("patch", "nonce", *options, "--keep", "a=b", status=2).output


def test_a_pair_shares_a_group_with_its_mirror_image(tiny, wazn, tmp_path):
    table = tmp_path / "pairs.csv"
    table.write_text("a b,a c,d,e,,k\na c,a b,e,d,,k\na f,a g,d,e,one,k\na h,a i,d,e,one,k\n")
    header = "first,source,base answer,source_answer,group,kind"
    options = ("--header", header, "--column", "base=first", "-o", tmp_path / "x.h5")
    assert "only 2 groups" in wazn("patch", table, "--model", tiny("qwen3")[1], *options).output
    items = load_bundle(tmp_path / "x.h5").items
    assert items["group"] == ["pair 1", "pair 1", "one", "one"]
    assert items["own_kind"] == ["k"] * 4


def test_an_encoder_without_its_head_and_a_recurrent_model_are_refused(tiny, tmp_path):
    _, hybrid = gguf_only_models.save("qwen35", tmp_path / "hybrid", *tiny("llama2"))
    for model, cause in [(tiny("bert")[1], "lacks the head"), (hybrid, "recurrent layers")]:
        with pytest.raises(InputError, match=cause):
            patch_pairs(write_pairs(tmp_path), tmp_path / "x.h5", model=model)
    assert not list(tmp_path.glob("*x.h5*"))


def test_a_model_that_goes_wrong_after_a_skipped_block_is_refused(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("wazn.builder.llama.native.tensor_write", lambda *_: None)
    with pytest.raises(InputError, match="patching a prompt with its own states moves"):
        patch_pairs(write_pairs(tmp_path), tmp_path / "x.h5", model=tiny("qwen3")[1])


@pytest.mark.parametrize(("count", "sizes"), [(1, [1]), (16, [8, 8]), (40, [10] * 4)])
def test_a_few_batches_are_even_in_size_and_in_number(count, sizes):
    pairs = (
        CausalPair({"base": (n, 1, *range(5)), "source": (n, 2, *range(5))}, (1, 2))
        for n in range(count)
    )
    trials = [Trial(n, pair_runs(pair, 2)) for n, pair in enumerate(pairs)]
    jobs = causal_layout.pack_trials(trials)
    assert [len(job.trials) for job in jobs] == sizes
    assert [trial for job in jobs for trial in job.trials] == trials
