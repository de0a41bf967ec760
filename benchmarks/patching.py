"""Patching inside llama.cpp, against hooks in transformers and against nnsight.

All sides have their weights loaded and their prompts tokenised. Each patches two spans after every
layer, in both directions. With `--cpu`, the clock is the process's own, for a busy machine.
"""

import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from itertools import permutations

import numpy as np
import torch

from benchmarks import patching_peers as peers
from benchmarks.harness import GPT2, SMOLLM2, header, row
from wazn.builder.llama.model import Model, open_model
from wazn.builder.models import find_gguf
from wazn.builder.patching.answers import parting
from wazn.builder.patching.causal_engine import CausalEngine
from wazn.builder.patching.causal_pairs import CausalPair
from wazn.builder.patching.interventions import Trial, shared_end, shared_start
from wazn.builder.patching.pairs import pair_runs

CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter
PAIRS, CACHED_PAIRS = 16, 3
"""The peers take long, so those that run whole prompts are timed on one pair."""

ROOTS = (
    "Put the Arabic root into the pattern.\n\nPattern: maf3uul\nRoot: k-t-b\nWord: maktuub\n\n"
    "Pattern: maf3uul\nRoot: j-m-l\nWord: majmuul\n\nPattern: maf3uul\nRoot: {}\nWord:"
)
WORK = {
    "Two roots after two examples": [
        (ROOTS.format("-".join(a)), ROOTS.format("-".join(b)), f"ma{a[0]}", f"ma{b[0]}")
        for a, b in zip(permutations("dfgz", 3), permutations("bnqs", 3), strict=True)
    ],
    "Short sentences": [
        (
            f"The {word} king of the north said that",
            f"The {word} queen of the north said that",
            "he",
            "she",
        )
        for word in (
            *("old", "young", "wise", "new", "good", "last", "first", "great"),
            *("poor", "rich", "tall", "sad", "proud", "kind", "mad", "brave"),
        )
    ],
}


def timed(work: Callable[[], object]) -> tuple[float, np.ndarray]:
    start = CLOCK()
    result = np.asarray(work())
    return CLOCK() - start, result


def tokenised(model: Model, texts: tuple[str, ...]) -> CausalPair:
    encode = model.tokenizer.encode
    shared, answers = parting(model.tokenizer, *(encode(f" {a}", False) for a in texts[2:]))
    prompts = {"base": encode(texts[0]) + shared, "source": encode(texts[1]) + shared}
    return CausalPair(prompts, answers)


def ours(model: Model, pairs: list[CausalPair], threads: int) -> np.ndarray:
    """[pair, direction, span, layer]."""
    trials = [Trial(0, pair_runs(pair, model.layers)) for pair in pairs]
    engine = CausalEngine(model, threads)
    scores = np.concatenate(list(engine.run(engine.pack(trials))))
    return np.diff(scores.reshape(len(pairs), -1, 2))[:, 2:].reshape(len(pairs), 2, 2, -1)


def for_peers(pair: CausalPair) -> peers.Pair:
    base, source = pair.texts.values()
    start, end = len(shared_start(base, source)), len(base) - shared_end(base, source)
    return peers.Pair(torch.tensor([base, source]), list(pair.answers), start, end)


def bfloat16_is_faster() -> bool:
    def product(dtype: torch.dtype) -> float:
        A = torch.ones(512, 512, dtype=dtype)
        return min(timed(lambda: (A @ A).float())[0] for _ in range(3))

    return product(torch.bfloat16) < product(torch.float32)


def compare(name: str) -> None:
    exact = peers.Hooks(name, torch.float32)
    quick = peers.Hooks(name, torch.bfloat16) if bfloat16_is_faster() else exact
    nnsight = peers.Nnsight(name) if find_spec("nnsight") else None
    with open_model(find_gguf(name).path) as model:
        for title, texts in WORK.items():
            pairs = [tokenised(model, pair) for pair in texts[:PAIRS]]
            seconds, found = timed(lambda pairs=pairs: ours(model, pairs, torch.get_num_threads()))
            each, given = seconds / len(pairs), list(map(for_peers, pairs))
            whole, expected = timed(lambda given=given: exact.whole_prompts(given[0]))
            quick.cached_prefix(given[0])  # so that the prefix is ready, if the pairs share it
            cached, again = timed(
                lambda given=given: list(map(quick.cached_prefix, given[1 : 1 + CACHED_PAIRS]))
            )
            assert np.abs(again - found[1 : 1 + CACHED_PAIRS]).mean() < 0.5
            ratios = [whole / each, cached / CACHED_PAIRS / each]
            if nnsight and len(pairs[0].texts["base"]) < 20:
                traced, same = timed(lambda given=given: nnsight.whole_prompts(given[0]))
                assert np.allclose(same, expected, atol=0.01)
                ratios.append(traced / each)
            cells = [*(f"{ratio:.1f}×" for ratio in ratios), ""][:3]
            error = float(np.abs(found[0] - expected).max())
            dtype = str(quick.model.dtype).removeprefix("torch.")
            row(
                name.rpartition("/")[2],
                title,
                len(pairs[0].texts["base"]),
                each,
                *cells,
                dtype,
                error,
            )


if __name__ == "__main__":
    header(
        "Model", "Pairs", "Tokens", "wazn, seconds a pair", "Hooks, whole prompts, float32",
        "Hooks, cached prefix", "nnsight, whole prompts", "Type of the cached hooks",
        "Largest difference in logits",
    )  # fmt: skip
    for name in (GPT2, SMOLLM2):
        compare(name)
