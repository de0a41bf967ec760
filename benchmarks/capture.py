"""Capture, beside transformers at the same precision.

Both sides get loaded weights and token ids, and keep both sites of every block. Their states are
compared, so they do the same work.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import gguf
import numpy as np
import torch

from benchmarks.harness import header, in_turns, peak_flops, row, seconds, shared
from benchmarks.inputs import INSTRUCTION, MODELS, QWEN, gguf_of, pud_words
from benchmarks.qwen_shape import qwen_folder
from benchmarks.transformers_peer import Peer
from wazn.builder.capture.batching import Batching, capture_jobs, plan_batches
from wazn.builder.capture.precision import at_precision
from wazn.builder.capture.soundness import largest_error
from wazn.builder.capture.states import capture
from wazn.builder.data.prompts import render_prompts
from wazn.builder.llama.model import Model, open_model
from wazn.builder.models import find_gguf
from wazn.builder.recipes import load_recipe
from wazn.packages.bundle import Tokens
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table


def tokenised(model: Model, items: Table, template: str, position: str) -> list[Tokens]:
    """The distinct prompts, in the order of a build."""
    prompts = render_prompts(template, items, position != "final")
    return sorted(set(map(model.tokenizer.locate, prompts)))


def capture_timer(
    model: Model, prompts: Sequence[Tokens], position: str, batching: Batching
) -> Callable[[], float]:
    next(capture(model, prompts[:1], [position], batching))  # brings the weights into memory
    return lambda: seconds(lambda: sum(1 for _ in capture(model, prompts, [position], batching)))


def flops_a_token(path: Path) -> int:
    """Of the products with the blocks' weights."""
    tensors = gguf.GGUFReader(path).tensors
    return 2 * sum(int(t.n_elements) for t in tensors if t.name[:4] == "blk." and len(t.shape) == 2)


def compare(
    work: str, title: str, items: Table, template: str, peak: float, bf16: bool = False
) -> None:
    position = "final" if template.endswith(".") else "word-last"
    source = qwen_folder() if title == QWEN else MODELS[title]
    peer = Peer(source, torch.bfloat16 if bf16 else torch.float32)
    path = at_precision(find_gguf(source), "bf16").path if bf16 else gguf_of(title)
    with open_model(path) as model:
        prompts = tokenised(model, items, template, position)
        batching = plan_batches(model, prompts)
        computed = sum(len(job.batch.tokens) for job in capture_jobs(prompts, [position], batching))
        words = [(prompt.ids, prompt.span[1] - 1) for prompt in prompts]
        found = next(capture(model, prompts[:4], [position], batching))[view := f"{position}/mlp"]
        expected = peer.run(words[: found.shape[1]])[:, 1::2].swapaxes(0, 1)
        error = largest_error({view: found}, {view: expected})
        np.testing.assert_array_less(error, 0.4 if bf16 else 0.01)
        timers = {
            "wazn": capture_timer(model, prompts, position, batching),
            "peer": lambda: seconds(lambda: peer.run(words)),
        }
        ours, theirs = in_turns(timers, 2).values()
    share = f"{computed * flops_a_token(path) / ours / peak:.0%}"
    row(f"{work}: {title}", len(items), computed, peer.computed, ours, share, theirs, theirs / ours)


def start_table() -> float:
    """It returns the peak."""
    peak = peak_flops()
    print(f"The peak is {peak / 1e9:.0f} GFLOP/s in float32.")
    header(
        "Work", "Items", "Tokens computed", "By transformers", "wazn, s", "Of the peak",
        "transformers, s", "Ratio",
    )  # fmt: skip
    return peak


def main() -> None:
    peak, pilot = start_table(), read_table(shared())
    long_prompt = load_recipe("geometry-pilot").prompt[0]
    for work, title, items, template in [
        ("Every word of 150 sentences", "mBERT", pud_words(150), "{sentence}"),
        ("Every word of 80 sentences", "SmolLM2", pud_words(80), "{sentence}"),
        ("Instruction", "GPT-2", pilot.take(range(0, 1_416, 2)), INSTRUCTION),
        ("Instruction", "SmolLM2", pilot.take(range(0, 1_416, 3)), INSTRUCTION),
        ("Instruction", QWEN, pilot.take(range(0, 1_416, 7)), INSTRUCTION),
        ("Instruction", "mBERT", pilot.take(range(0, 1_416, 14)), INSTRUCTION),
        ("Bare words", "SmolLM2", pilot.take(range(1, 1_416, 5)), "{surface}"),
        ("Long prompt", "SmolLM2", pilot.take(range(0, 1_416, 90)), long_prompt),
    ]:
        compare(work, title, items, template, peak)


if __name__ == "__main__":
    main()
