"""Where llama.cpp's time goes when nothing is shared, and what each setting changes."""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from unittest import mock

import numpy as np

from benchmarks.capture import capture_timer, flops_a_token, tokenised
from benchmarks.harness import MBERT, SCRATCH, header, in_turns, peak_flops, row, shared
from benchmarks.inputs import INSTRUCTION, gguf_of
from wazn.builder.capture import native, parallel, states
from wazn.builder.capture.callback import StateCallback
from wazn.builder.capture.model import Model, open_model
from wazn.builder.capture.states import Batching, capture, plan_batches
from wazn.builder.capture.survey import survey
from wazn.builder.models import convert_model
from wazn.packages.bundle import Tokens
from wazn.packages.runtime.environment import usable_processors
from wazn.packages.tables.files import read_table

POSITION = "word-last"
Timer = Callable[[], float]


def by_operation(model: Model, prompts: Sequence[Tokens], batching: Batching) -> Counter[str]:
    spent: Counter[str] = Counter()

    class Stopwatch(StateCallback):
        def _visit(self, tensor: int, ask: bool, data: object) -> bool:
            if ask:
                super()._visit(tensor, ask, data)
                self.start = time.perf_counter()
                return True
            spent[native.tensor_operation(tensor).decode()] += time.perf_counter() - self.start
            return self._wanted is None or super()._visit(tensor, ask, data)

    with mock.patch.object(states, "StateCallback", Stopwatch):
        list(capture(model, prompts, [POSITION], batching, threads=1))
    return spent


def without_flash_attention(timer: Timer) -> float:
    params = native.llama.llama_context_default_params()
    params.flash_attn_type = native.llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
    with mock.patch.object(native.llama, "llama_context_default_params", return_value=params):
        return timer()


def in_one_context(timer: Timer) -> float:
    with mock.patch.object(parallel, "CONTEXTS_BYTES", 0):
        return timer()


def beside_a_busy_core(timer: Timer) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            return timer()
        finally:
            spinner.kill()


def weight_types(prompts: Sequence[Tokens], batching: Batching, usual: Timer) -> None:
    header("mBERT's weights", "Speed against F16", "Largest relative error against F32")
    exact = None
    for weights in ("f32", "f16", "bf16", "q8_0"):
        with open_model(convert_model(MBERT, SCRATCH / f"{weights}.gguf", weights)) as model:
            found = next(capture(model, prompts, [POSITION], batching))[f"{POSITION}/mlp"]
            exact = found if exact is None else exact
            error = np.linalg.norm(found - exact, axis=2) / np.linalg.norm(exact, axis=2)
            times = in_turns({0: usual, 1: capture_timer(model, prompts, POSITION, batching)}, 3)
        row(weights.upper(), times[0] / times[1], f"{error.max():.2%}")


def main() -> None:
    pilot, peak, busy = read_table(shared()), peak_flops(), {}
    with open_model(gguf_of("mBERT")) as model:
        prompts = sorted(set(tokenised(model, pilot, INSTRUCTION, POSITION)))[:150]
        batching = plan_batches(model, prompts)
        usual = capture_timer(model, prompts, POSITION, batching)
        spent = by_operation(model, prompts, batching)
        header("Operation on mBERT", "Share of the time")
        for name, taken in spent.most_common(4):
            row(name, f"{taken / spent.total():.0%}")
        flops = flops_a_token(model.path) * sum(len(prompt.ids) for prompt in prompts)
        share = flops / spent["MUL_MAT"] / (peak / usable_processors())
        print(f"\nMUL_MAT runs at {share:.0%} of a core's float32 peak.")
        timers = {
            "As wazn runs": usual,
            **{
                f"Batches of {size:,} tokens": capture_timer(
                    model, prompts, POSITION, replace(batching, tokens=size)
                )
                for size in (64, 512, 1_024)
            },
            "No flash attention": lambda: without_flash_attention(usual),
            "All threads in one context": lambda: in_one_context(usual),
        }
        header("Setting", "Speed")
        for name, taken in (times := in_turns(timers, 3)).items():
            row(name, times["As wazn runs"] / taken)
        weight_types(prompts, batching, usual)
    for title in ("mBERT", "SmolLM2", "GPT-2"):
        with open_model(gguf_of(title)) as model:
            prompts = sorted(set(tokenised(model, pilot, INSTRUCTION, POSITION)))
            prompts = prompts if survey(model).causal else prompts[:150]
            timer = capture_timer(model, prompts, POSITION, plan_batches(model, prompts))
            busy[title] = in_turns({0: timer, 1: lambda t=timer: beside_a_busy_core(t)}, 2)
    header("With one core busy", "Times as long")
    for title, times in busy.items():
        row(title, times[1] / times[0])


if __name__ == "__main__":
    main()
