"""States, scores and greedy text from one pass over each prompt, against transformers."""

import numpy as np
import pytest
import torch
import transformers

from tests import gguf_only_models
from wazn.builder.capture import decoding
from wazn.builder.capture.decoding import Decoder
from wazn.builder.llama.context import Context
from wazn.builder.llama.model import open_model

STEPS = 5
PROMPTS = [(0, 40, 50, 60 + i // 3, 70 + i) for i in range(14)]


def answered(decoder, pairs):
    runs = list(decoder.answer(pairs, ["final"]))
    return np.hstack([s["final/mlp"] for s, _ in runs]), [one for _, run in runs for one in run]


@pytest.mark.parametrize("kind", ["qwen3", "gemma2", "qwen35"])
def test_answers_that_leave_the_greedy_text_at_any_token(kind, tiny, tmp_path, monkeypatch):
    hybrid = kind == "qwen35"
    path = gguf_only_models.save(kind, tmp_path, *tiny("llama3.2"))[1] if hybrid else tiny(kind)[1]
    original = transformers.AutoModelForCausalLM.from_pretrained(
        path.parent if hybrid else tiny(kind)[0], dtype=torch.float32, attn_implementation="eager"
    )
    monkeypatch.setattr(decoding, "MAX_SEQUENCES", 10)
    with open_model(path) as model:
        decoder = Decoder(model, 5, not hybrid, 1, STEPS + 2, STEPS)
        greedy = [one.generated for one in answered(decoder, [(p, ()) for p in PROMPTS])[1]]
        pairs = [
            (prompt, text[: i % (STEPS + 1)] + (33, 34)[: i % 3] or (35,))
            for i, (prompt, text) in enumerate(zip(PROMPTS, greedy, strict=True))
        ]
        states, found = answered(decoder, pairs := [*pairs, (PROMPTS[-1], (36, 37))])
    assert sum(len(one.generated) for one in found) > 4 * len(PROMPTS)
    for index, ((prompt, answer), one) in enumerate(zip(pairs, found, strict=True)):
        with torch.no_grad():
            scored, written = (
                original(torch.tensor([prompt + ids]), output_hidden_states=True)
                for ids in (answer, one.generated)
            )
        logprobs, logits = scored.logits[0, 4:].log_softmax(-1), written.logits[0, 4:-1]
        expected = logprobs[range(len(answer)), answer].sum().item()
        assert one.answer_logprob == pytest.approx(expected, abs=0.05)
        chosen = logits[range(len(logits)), one.generated]
        assert (logits.amax(-1) - chosen < 0.03).all()  # rounding may decide a near tie
        theirs = scored.hidden_states[2][0, 4].numpy()
        assert np.linalg.norm(states[1, index] - theirs) < 0.005 * np.linalg.norm(theirs)


def test_no_token_is_computed_twice(tiny, monkeypatch):
    computed, evaluate = [], Context.evaluate

    def counting(context, batch, outputs):
        computed.extend(batch.tokens)
        evaluate(context, batch, outputs)

    with open_model(tiny("qwen3")[1]) as model:
        decoder = Decoder(model, 5, True, 1, STEPS, STEPS)
        greedy = [one.generated for one in answered(decoder, [(p, ()) for p in PROMPTS])[1]]
        pairs = [(p, (*text[:2], 33, 34, 35)) for p, text in zip(PROMPTS, greedy, strict=True)]
        monkeypatch.setattr(Context, "evaluate", counting)
        answered(decoder, pairs)
    texts = [p + text[: STEPS - 1] for p, text in [*pairs, *zip(PROMPTS, greedy, strict=True)]]
    assert len(computed) == len({text[: end + 1] for text in texts for end in range(len(text))})


def test_the_threads_change_no_score_after_a_long_prompt(tiny):
    """llama.cpp has a way of attending from a lone token that parts the cache by threads."""
    pairs = [(tuple(np.random.default_rng(0).integers(5, 99, 600).tolist()), (33, 34, 35))]
    with open_model(tiny("qwen3")[1]) as model:
        found = [answered(Decoder(model, 600, True, n, 3), pairs)[1][0] for n in (1, 3)]
    assert found[0].answer_logprob == found[1].answer_logprob
