"""Capture, beside one prompt per `llama_decode` and beside batched transformers.

Every side gets loaded weights and token ids, and keeps both sites of every block. The peers are
timed on a sample of the prompts and scaled up.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks.harness import GPT2, MBERT, SMOLLM2, header, row, seconds, shared
from wazn.builder.capture.model import Model, open_model
from wazn.builder.capture.states import Batching, capture, plan_batches
from wazn.builder.models import find_gguf
from wazn.builder.prompts import render_prompts
from wazn.builder.recipes import load_recipe
from wazn.packages.bundle import Tokens
from wazn.packages.table import Table
from wazn.packages.table_files import read_table

INSTRUCTION = "Name the part of speech of this Arabic word: {surface}"


def time_capture(
    model: Model, prompts: Sequence[Tokens], position: str, batching: Batching
) -> float:
    next(capture(model, prompts[:1], [position], batching))  # brings the weights into memory
    return seconds(lambda: sum(1 for _ in capture(model, prompts, [position], batching)))


def time_transformers(name: str | Path, prompts: Sequence[Tokens], dtype: torch.dtype) -> float:
    """Batches of 32, sorted by length, with hooks that copy out the captured token."""
    model = transformers.AutoModel.from_pretrained(name, dtype=dtype).eval()
    kept, last = [], [torch.zeros(0)]

    def keep(value: torch.Tensor | tuple[torch.Tensor]) -> None:
        states = value[0] if isinstance(value, tuple) else value
        kept.append(states[torch.arange(len(states)), last[0]].float())

    for key, module in model.named_modules():
        if key.endswith(("post_attention_layernorm", "ln_2", "intermediate")):
            module.register_forward_pre_hook(lambda _, given: keep(given))
            model.get_submodule(key.rpartition(".")[0]).register_forward_hook(lambda *a: keep(a[2]))

    def run(own: Sequence[Tokens]) -> None:
        for start in range(0, len(own), 32):
            batch = [torch.tensor(prompt.ids) for prompt in own[start : start + 32]]
            last[0] = torch.tensor([(p.span[1] or len(p.ids)) - 1 for p in own[start : start + 32]])
            ids = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True, padding_value=-1)
            with torch.inference_mode():
                model(ids.clamp(min=0), attention_mask=ids >= 0, use_cache=False)

    ordered = sorted(prompts, key=lambda prompt: len(prompt.ids))
    run(ordered[:2])
    # Whole batches from the sorted list, so that the sample pads no more than the full run.
    starts = np.linspace(0, len(ordered) - 32, 7)[1::2].astype(int)
    sample = [prompt for start in starts for prompt in ordered[start : start + 32]]
    return seconds(lambda: run(sample)) * tokens_in(ordered) / tokens_in(sample)


def tokens_in(prompts: Sequence[Tokens]) -> int:
    return sum(len(prompt.ids) for prompt in prompts)


def compare(
    title: str, name: str | Path, gguf: Path, items: Table, template: str, position: str
) -> None:
    with open_model(gguf) as model:
        prompts = [
            model.tokenizer.locate(p) for p in render_prompts(template, items, position != "final")
        ]
        distinct = sorted(set(prompts))
        ours = time_capture(model, distinct, position, plan_batches(model, distinct))
        sample = prompts[:: max(1, len(prompts) // 40)]
        alone = Batching(max(len(prompt.ids) for prompt in sample), 1, False)
        single = (
            time_capture(model, sample, position, alone) * tokens_in(prompts) / tokens_in(sample)
        )
    batched = min(
        time_transformers(name, prompts, kind) for kind in (torch.float32, torch.bfloat16)
    )
    row(
        title,
        f"{len(prompts):,} ({len(distinct):,})",
        ours,
        single,
        single / ours,
        batched,
        batched / ours,
    )


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    pilot = read_table(shared())
    header(
        "Work",
        "Items (distinct)",
        "wazn, s",
        "One a decode, s",
        "Ratio",
        "transformers, s",
        "Ratio",
    )
    for title, name in [("GPT-2", GPT2), ("SmolLM2", SMOLLM2), ("mBERT", MBERT)]:
        compare(
            f"{title}, words after an instruction",
            name,
            find_gguf(name).path,
            pilot,
            INSTRUCTION,
            "word-last",
        )
    long_prompt = load_recipe("geometry-pilot").prompt[0]
    compare(
        "SmolLM2, the pilot's long prompt",
        SMOLLM2,
        find_gguf(SMOLLM2).path,
        pilot.take(range(0, 1416, 6)),
        long_prompt,
        "final",
    )


if __name__ == "__main__":
    main()
