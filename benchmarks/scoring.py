"""`wazn score` against transformers scripts on the same pairs, and the default wug test.

All sides have their weights loaded and compute in float32. wazn's time also covers loading its
head, and scoring the differing words with no context, which the peers don't. With `--cpu`, the
clock is the process's own, for a busy machine, and the wug test is left out.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import transformers

from benchmarks import scoring_peers as peers
from benchmarks.harness import GPT2, MBERT, SCRATCH, command, header, row, shared
from wazn import Reading, make_pairs
from wazn.builder.capture.batching import plan_batches
from wazn.builder.llama.model import open_model
from wazn.builder.models import find_gguf
from wazn.builder.scoring.causal import causal_scorer
from wazn.builder.scoring.checkpoint import find_checkpoint
from wazn.builder.scoring.masked import MaskedScorer
from wazn.builder.scoring.pairs import read_pairs
from wazn.builder.scoring.posing import PairSet, pose_pairs
from wazn.builder.scoring.recording import plan_jobs
from wazn.builder.scoring.scorer import Scorer
from wazn.packages.spelling.differences import word_spans

CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter
XLMR = "FacebookAI/xlm-roberta-base"


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = CLOCK()
    scores = work()
    return CLOCK() - start, scores


def sample(path: Path, count: int, whole_sentences: bool) -> PairSet:
    """Pairs from all over the file, so that few share a sentence, which would favour wazn."""
    pairs = read_pairs([path], Reading(), whole_sentences)
    rows = np.linspace(0, len(pairs.items) - 1, count).astype(int).tolist()
    indices = [pairs.word_indices[row] for row in rows]
    return replace(pairs, items=pairs.items.take(rows), word_indices=indices)


def with_wazn(scorer: Scorer, pairs: PairSet) -> np.ndarray:
    posed = pose_pairs(scorer, pairs)
    sentences = [text for pair in posed for text in pair.sentences]
    batching = plan_batches(scorer.model, sorted({text.prompt for text in sentences}))
    jobs, scores = [job.texts for job in plan_jobs(scorer, posed)], {}
    for texts, found in zip(jobs, scorer.score(jobs, batching, None), strict=True):
        scores |= zip(texts, found, strict=True)
    return np.array([scores[text] for text in sentences])


def for_peers(pairs: PairSet) -> peers.Asked:
    asked = []
    rows = zip(pairs.items["good"], pairs.items["bad"], pairs.word_indices, strict=True)
    for good, bad, index in rows:
        spans = [None, None] if index is None else word_spans(good, bad, index)
        asked += zip((good, bad), spans, strict=True)
    return asked


def compare(scorer: Scorer, pairs: PairSet, rivals: list[Callable]) -> list[object]:
    """wazn's seconds, each rival's with wazn's speed-up, and the largest difference in a score."""
    ours, scores = timed(partial(with_wazn, scorer, pairs))
    cells, error = [ours], 0.0
    for rival in rivals:
        theirs, expected = timed(partial(rival, for_peers(pairs)))
        cells.append(f"{theirs:.3g} ({theirs / ours:.2f}x)")
        error = max(error, float(np.abs(scores - expected).max()))
    return [*cells, error]


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    make_pairs(shared("ar_pud-150.conllu"), arabic := SCRATCH / "pairs.tsv")
    english = shared("blimp/anaphor_gender_agreement.jsonl")
    work = {
        "24 Arabic pairs, the word alone": sample(arabic, 24, False),
        "40 pairs of BLiMP, every word": sample(english, 40, True),
    }
    header("Model", "Work", "wazn, s", "Head everywhere", "Head at the masks", "Largest difference")
    for name in (MBERT, XLMR):
        peer = peers.Masked(name)
        rivals = [partial(peer, head_everywhere=everywhere) for everywhere in (True, False)]
        with open_model(find_gguf(name, unrounded=True).path) as model:
            scorer = MaskedScorer(model, find_checkpoint(name), "word", None)
            peer([("a b", None)], True)  # both sides first read their weights from the disk
            with_wazn(scorer, sample(english, 1, True))
            for title, pairs in work.items():
                row(name, title, *compare(scorer, pairs, rivals))
    header("Model", "Work", "wazn, s", "transformers", "Largest difference")
    work = {"200 of BLiMP": sample(english, 200, True), "8 Arabic": sample(arabic, 8, True)}
    decoder = peers.Causal(GPT2)
    with open_model(find_gguf(GPT2, unrounded=True).path) as model:
        decoder([("a b", None)])
        with_wazn(causal_scorer(model, True), sample(english, 1, True))
        for title, pairs in work.items():
            row(GPT2, title, *compare(causal_scorer(model, True), pairs, [decoder]))
    if "--cpu" not in sys.argv:
        header("Command", "Seconds", "Peak GB")
        cost = command("wazn", "score", "wug", "--model", MBERT, "-o", SCRATCH / "wug.h5")
        row("wazn score wug, mBERT", *cost)


if __name__ == "__main__":
    main()
