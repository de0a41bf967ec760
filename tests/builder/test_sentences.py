"""Every word of a sentence is captured in one pass over it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import synthetic, tiny_models
from tests.builder.capturing import item_states, relative_error, worst_error
from tests.torch_oracle import Oracle
from wazn.builder.build import build_bundle
from wazn.builder.capture import batching, recording
from wazn.builder.capture.batching import Batching, capture_jobs
from wazn.builder.data.user_data import Reading
from wazn.builder.llama.context import Context
from wazn.packages.bundle import Position, Tokens, load_bundle
from wazn.packages.bundle.merging import merge_shards

pytestmark = pytest.mark.usefixtures("sound_models")


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    rng = np.random.default_rng(0)
    words = [word for word in tiny_models.WORDS if sum(word in w for w in tiny_models.WORDS) == 1]
    sentences = [rng.permutation(words)[: rng.integers(2, 6)] for _ in range(40)]
    rows = [
        {"sentence": f"{number} {' '.join(own)} .", "surface": word, "split": "train"}
        for number, own in enumerate(sentences)
        for word in own
    ]
    return synthetic.write_jsonl(tmp_path_factory.mktemp("treebank") / "words.jsonl", rows)


def build(model, data, output, **options):
    options |= {"prompt": "{sentence}", "reading": Reading(fill=False), "threads": 1}
    return build_bundle("pos", output, model=model, data=data, **options)


@pytest.mark.parametrize("kind", ["bert", "llama3.2"])
def test_each_sentence_is_run_once_and_gives_transformers_states(
    kind, tiny, treebank, tmp_path, monkeypatch
):
    computed, evaluate, write_bundle = [], Context.evaluate, recording.write_bundle

    def counting(context, batch, outputs):
        computed.append(len(batch.tokens))
        evaluate(context, batch, outputs)

    def after_the_checks(*arguments):
        monkeypatch.setattr(Context, "evaluate", counting)
        return write_bundle(*arguments)

    monkeypatch.setattr(recording, "write_bundle", after_the_checks)
    path = build(tiny(kind)[1], treebank, tmp_path / "x.h5", positions=tuple(Position))
    oracle = Oracle(tiny(kind)[0])
    assert worst_error(path, oracle) < 0.005
    with load_bundle(path) as bundle:
        sentences = oracle.tokenizer(sorted(set(bundle.items["prompt"])))["input_ids"]
    assert len(computed) > 1
    assert 0.7 * sum(map(len, sentences)) < sum(computed) <= sum(map(len, sentences))


def test_shards_of_sentences_merge_to_the_whole(tiny, treebank, tmp_path):
    model = tiny("bert")[1]
    for index in (1, 2):
        build(model, treebank, tmp_path / "parts", shard=f"{index}/2")
    merged = merge_shards([tmp_path / "parts"], tmp_path / "merged.h5")[0]
    with load_bundle(merged) as ours, load_bundle(build(model, treebank, tmp_path / "x.h5")) as one:
        assert ours.digest == one.digest


def test_a_text_with_more_words_than_a_batch_holds_is_run_again(
    tiny, treebank, tmp_path, monkeypatch
):
    whole = build(tiny("llama3.2")[1], treebank, tmp_path / "a.h5")
    monkeypatch.setattr(batching, "MAX_WORDS", 2)
    cut = build(tiny("llama3.2")[1], treebank, tmp_path / "b.h5")
    assert relative_error(*(item_states(path, "word-last/mlp") for path in (cut, whole))) < 0.003


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=12),
    st.booleans(),
)
def test_jobs_serve_every_word_and_are_the_same_after_any_interruption(texts, causal):
    prompts = sorted({Tokens(tuple(ids), (at, at + 1)) for ids in texts for at in range(len(ids))})
    plan = ["word-last"], Batching(12, 3, causal, not causal)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batching, "MAX_WORDS", 4)
        jobs, done = list(capture_jobs(prompts, *plan)), 0
        for index, job in enumerate(jobs):
            assert list(capture_jobs(prompts[done:], *plan)) == jobs[index:]
            assert len(job.prompts) <= 4
            for prompt, path in job.prompts:
                assert prompt == prompts[done]
                needed = prompt.ids[: prompt.span[1]] if causal else prompt.ids
                assert tuple(job.batch.tokens[node] for node in path[: len(needed)]) == needed
                done += 1
    assert done == len(prompts)
