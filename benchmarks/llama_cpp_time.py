"""Where the time goes when nothing is shared, and what each setting and precision changes."""

import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from unittest import mock

from benchmarks.capture import capture_timer, flops_a_token, tokenised
from benchmarks.harness import header, in_turns, peak_flops, row
from benchmarks.inputs import MODELS, gguf_of, pud_words
from wazn.builder.capture import parallel, states
from wazn.builder.capture.batching import Batching, capture_jobs, plan_batches
from wazn.builder.capture.callback import StateCallback
from wazn.builder.capture.precision import at_precision
from wazn.builder.capture.soundness import largest_error
from wazn.builder.capture.states import capture
from wazn.builder.llama import kernels, native
from wazn.builder.llama.model import Model, open_model
from wazn.builder.models import find_gguf
from wazn.packages.bundle import Tokens
from wazn.packages.runtime.environment import usable_processors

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


def without_kernels(timer: Timer) -> float:
    with mock.patch.object(kernels, "_are_plain", return_value=False):
        return timer()


def precisions(title: str, sentences: int) -> None:
    """A row for each of `--precision`'s types, against the default."""
    files, exact = find_gguf(MODELS[title]), None
    for precision in ("f16", "bf16", "q8_0"):
        with open_model(at_precision(files, precision).path) as model:
            prompts = tokenised(model, pud_words(sentences), "{sentence}", POSITION)
            batching = plan_batches(model, prompts)
            first = next(capture_jobs(prompts, [POSITION], batching)).prompts
            (found,) = capture(model, prompts[: len(first)], [POSITION], batching)
            timer = capture_timer(model, prompts, POSITION, batching)
            taken = min(timer(), timer())
        exact = exact or (found, taken)
        row(title, precision, exact[1] / taken, f"{largest_error(found, exact[0]):.2%}")


def main() -> None:
    peak = peak_flops() / usable_processors()
    with open_model(gguf_of("mBERT")) as model:
        prompts = tokenised(model, pud_words(24), "{sentence}", POSITION)
        batching = plan_batches(model, prompts)
        usual = capture_timer(model, prompts, POSITION, batching)
        spent = by_operation(model, prompts, batching)
        header("Operation on mBERT", "Share of the time")
        for name, taken in spent.most_common(4):
            row(name, f"{taken / spent.total():.0%}")
        tokens = sum(len(job.batch.tokens) for job in capture_jobs(prompts, [POSITION], batching))
        share = flops_a_token(model.path) * tokens / spent["MUL_MAT"] / peak
        print(f"\nMUL_MAT runs at {share:.0%} of a core's float32 peak.")
        timers = {
            "As wazn runs": usual,
            "llama.cpp's own products and GELU": lambda: without_kernels(usual),
            **{
                f"Batches of {size:,} tokens": capture_timer(
                    model, prompts, POSITION, replace(batching, tokens=size)
                )
                for size in (128, 1_024)
            },
            "No flash attention": lambda: without_flash_attention(usual),
            "All threads in one context": lambda: in_one_context(usual),
            "Another program busy on one core": lambda: beside_a_busy_core(usual),
        }
        header("Setting", "Speed")
        for name, taken in (times := in_turns(timers, 2)).items():
            row(name, times["As wazn runs"] / taken)
    header("Model", "`--precision`", "Speed", "Largest error against the default")
    precisions("mBERT", 24)
    precisions("SmolLM2", 8)


if __name__ == "__main__":
    main()
