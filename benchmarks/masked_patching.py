"""Patching masked models inside llama.cpp, against batched hooks in transformers.

Both sides have their weights loaded and their prompts tokenised. Each patches the noun and the mask
after every layer, in both directions. With `--cpu`, the clock is the process's own.
"""

import numpy as np
import torch

from benchmarks import patching_peers as peers
from benchmarks.harness import MBERT, header, row
from benchmarks.patching import timed
from wazn.builder.llama.model import open_model
from wazn.builder.models import find_gguf
from wazn.builder.patching.interventions import Trial, shared_end, shared_start
from wazn.builder.patching.masked_engine import MaskedEngine
from wazn.builder.patching.masked_pairs import MaskedPair, pose_masked
from wazn.builder.patching.pairs import COLUMNS, pair_runs
from wazn.builder.scoring.checkpoint import find_checkpoint
from wazn.packages.tables.table import Table

XLMR = "FacebookAI/xlm-roberta-base"
NOUNS = ("book", "film", "game", "road", "song", "school", "student", "car")
FRAMES = {
    "A short sentence": "The {} near the river [MASK] old.",
    "A long one": (
        "According to a report that was published in the city last year, the {} that we all talked "
        "about during the long winter [MASK] much older than anyone had thought."
    ),
}


def table_of(frame: str) -> Table:
    rows = [(frame.format(noun), frame.format(f"{noun}s"), "is", "are") for noun in NOUNS]
    return Table(dict(zip(COLUMNS, zip(*rows, strict=True), strict=True)))


def ours(engine: MaskedEngine, pairs: list[MaskedPair]) -> np.ndarray:
    """[pair, direction, span, layer]."""
    trials = [Trial(0, pair_runs(pair, engine.model.layers)) for pair in pairs]
    scores = np.concatenate(list(engine.run(engine.pack(trials))))
    return np.diff(scores.reshape(len(pairs), -1, 2))[:, 2:].reshape(len(pairs), 2, 2, -1)


def theirs(hooks: peers.MaskedHooks, pair: MaskedPair) -> torch.Tensor:
    base, source = (pair.at_the_words(side).ids for side in ("base", "source"))
    answers = [filled.answer_ids[0] for filled in pair.filled["base"]]
    span = len(shared_start(base, source)), len(base) - shared_end(base, source)
    given = peers.Pair(torch.tensor([base, source]), answers, *span)
    return hooks.all_patches(given, base.index(pair.mask))


def compare(name: str) -> None:
    hooks = peers.MaskedHooks(name)
    with open_model(find_gguf(name).path) as model:
        engine = MaskedEngine(model, find_checkpoint(name), torch.get_num_threads())
        for title, frame in FRAMES.items():
            posed = pose_masked(engine, table_of(frame), None)
            # Hooks can't patch spans of unequal length.
            pairs = [p for p in posed if len({len(f[0].ids) for f in p.filled.values()}) == 1]
            pairs = pairs[: len(pairs) // 2 * 2]
            ours(engine, pairs[:1]), theirs(hooks, pairs[0])  # so that the weights are in memory
            seconds, found = timed(lambda pairs=pairs: ours(engine, pairs))
            hooked, expected = timed(lambda pairs=pairs: [theirs(hooks, pair) for pair in pairs])
            tokens, error = len(pairs[0].at_the_answer().ids), float(abs(found - expected).max())
            times = f"{hooked / seconds:.1f}×"
            row(name.rpartition("/")[2], title, tokens, seconds / len(pairs), times, error)


if __name__ == "__main__":
    header(
        "Model", "Pairs", "Tokens", "wazn, seconds a pair", "Batched hooks, float32",
        "Largest difference in logits",
    )  # fmt: skip
    for name in (MBERT, XLMR):
        compare(name)
