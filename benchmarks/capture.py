"""Capture, beside one prompt per `llama_decode` and beside batched transformers.

Every side gets loaded weights and token ids, and keeps both sites of every block. The peers get
every item, and are timed on a sample that is scaled up by its tokens.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import gguf
import numpy as np
import torch

from benchmarks.harness import header, in_turns, peak_flops, row, seconds, shared
from benchmarks.inputs import INSTRUCTION, MODELS, QWEN, gguf_of, tenfold_words
from benchmarks.qwen_shape import qwen_folder, qwen_gguf
from benchmarks.transformers_peer import BATCH, Peer
from wazn.builder.capture.model import Model, open_model
from wazn.builder.capture.states import Batching, capture, capture_batches, plan_batches
from wazn.builder.data.prompts import render_prompts
from wazn.builder.recipes import load_recipe
from wazn.packages.bundle import Tokens
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table

_PEERS_TOKENS = 600


def tokenised(model: Model, items: Table, template: str, position: str) -> list[Tokens]:
    return [model.tokenizer.locate(p) for p in render_prompts(template, items, position != "final")]


def capture_timer(
    model: Model, prompts: Sequence[Tokens], position: str, batching: Batching
) -> Callable[[], float]:
    next(capture(model, prompts[:1], [position], batching))  # brings the weights into memory
    return lambda: seconds(lambda: sum(1 for _ in capture(model, prompts, [position], batching)))


def _single_timer(model: Model, prompts: Sequence[Tokens], position: str) -> Callable[[], float]:
    sample = prompts[:: max(1, _tokens_in(prompts) // _PEERS_TOKENS)]
    alone = Batching(max(len(prompt.ids) for prompt in sample), 1, False)
    timer = capture_timer(model, sample, position, alone)
    return lambda: timer() * _tokens_in(prompts) / _tokens_in(sample)


def _transformers_timer(peer: Peer, prompts: Sequence[Tokens]) -> Callable[[], float]:
    ordered = sorted(prompts, key=lambda prompt: len(prompt.ids))
    # Whole batches from the sorted list, so that the sample pads no more than the full run.
    count = min(3, math.ceil(2 * _PEERS_TOKENS / (BATCH * len(ordered[len(ordered) // 2].ids))))
    starts = np.linspace(0, len(ordered) - BATCH, 2 * count + 1)[1::2].astype(int)
    sample = [prompt for start in starts for prompt in ordered[start : start + BATCH]]
    given = [(prompt.ids, prompt.span[1] - 1) for prompt in sample]
    peer.run(given[:2])
    return lambda: seconds(lambda: peer.run(given)) * _tokens_in(ordered) / _tokens_in(sample)


def _tokens_in(prompts: Sequence[Tokens]) -> int:
    return sum(len(prompt.ids) for prompt in prompts)


def flops_a_token(path: Path) -> int:
    """Of the products with the blocks' weights."""
    tensors = gguf.GGUFReader(path).tensors
    return 2 * sum(int(t.n_elements) for t in tensors if t.name[:4] == "blk." and len(t.shape) == 2)


def compare(work: str, title: str, path: Path, items: Table, template: str, peak: float) -> None:
    position = "final" if template.endswith(".") else "word-last"
    source = qwen_folder() if title == QWEN else MODELS[title]
    with open_model(path) as model:
        prompts = tokenised(model, items, template, position)
        distinct = sorted(set(prompts))
        batching = plan_batches(model, distinct)
        computed = sum(len(b.tokens) for b in capture_batches(distinct, [position], batching))
        timers = {
            "wazn": capture_timer(model, distinct, position, batching),
            "single": _single_timer(model, prompts, position),
            "float32": _transformers_timer(Peer(source, torch.float32), prompts),
            "bfloat16": _transformers_timer(Peer(source, torch.bfloat16), prompts),
        }
        ours, *peers = in_turns(timers, 3 if computed < 5_000 else 2).values()
        row(
            f"{work}: {title}, {model.quantisation}",
            len(prompts),
            f"{computed:,} of {_tokens_in(prompts):,}",
            ours,
            f"{computed * flops_a_token(path) / ours / peak:.0%}",
            *(theirs / ours for theirs in peers),
        )


def main() -> None:
    peak, pilot, words = peak_flops(), read_table(shared()), read_table(tenfold_words())
    ones = torch.ones(3_072, 3_072, dtype=torch.bfloat16)
    bfloat16 = 2 * len(ones) ** 3 / seconds(lambda: ones @ ones, 5)
    print(f"Peaks: {peak / 1e9:.0f} GFLOP/s in float32, {bfloat16 / 1e9:.0f} in torch's bfloat16.")
    header(
        "Work", "Items", "Tokens computed", "wazn, s", "Of the peak", "One a decode",
        "transformers, float32", "transformers, bfloat16",
    )  # fmt: skip
    for title in ("GPT-2", "SmolLM2", QWEN):
        compare("Instruction", title, gguf_of(title), pilot, INSTRUCTION, peak)
    compare("Instruction", QWEN, qwen_gguf("q8_0"), pilot, INSTRUCTION, peak)
    compare("Instruction", "GPT-2", gguf_of("GPT-2"), words, INSTRUCTION, peak)
    sentences = read_table(shared("ar_pud-150.conllu"))
    for work, title, items, template in [
        ("Bare words", "SmolLM2", words.take(range(0, 14_160, 14)), "{surface}"),
        ("Bare words", QWEN, words.take(range(0, 14_160, 28)), "{surface}"),
        ("Long prompt", "SmolLM2", pilot.take(range(0, 1_416, 9)), _long_prompt()),
        ("Every word of some sentences", "SmolLM2", sentences.take(range(600)), "{sentence}"),
        ("One word of each sentence", "SmolLM2", _one_each(sentences), "{sentence}"),
        ("Instruction", "mBERT", pilot, INSTRUCTION),
    ]:
        compare(work, title, gguf_of(title), items, template, peak)


def _long_prompt() -> str:
    return load_recipe("geometry-pilot").prompt[0]


def _one_each(words: Table) -> Table:
    """The last, after which there is nothing to skip."""
    return words.take(list({text: row for row, text in enumerate(words["sentence"])}.values())[:64])


if __name__ == "__main__":
    main()
