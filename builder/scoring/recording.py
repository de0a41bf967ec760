"""Score one set of pairs with one model, into one bundle."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.batching import Batching
from wazn.builder.capture.provenance import describe_machine, describe_model
from wazn.builder.capture.recording import Output
from wazn.builder.capture.soundness import sound_batching
from wazn.builder.models.hub import ModelFiles
from wazn.builder.scoring.posing import PairSet, PosedPair
from wazn.builder.scoring.scorer import Scorer, Text
from wazn.packages import progress
from wazn.packages.arrays import Floats
from wazn.packages.bundle import Contents, Position, write_bundle
from wazn.packages.bundle.opening import is_written
from wazn.packages.bundle.pair_scores import VERSION
from wazn.packages.bundle.shards import WHOLE
from wazn.packages.errors import InputError

log = logging.getLogger(__name__)

JOB_TOKENS = 4_096
"""Enough to fill many batches, and so few that an interruption loses little."""
_PART = "scores"
_PAIR_BYTES = 64


@dataclass(frozen=True)
class Job:
    """Pairs that are scored and stored together, with their distinct texts."""

    pairs: list[PosedPair]
    texts: list[Text]
    cost: int


def record_scores(
    scorer: Scorer,
    files: ModelFiles,
    pairs: PairSet,
    posed: Sequence[PosedPair],
    output: Output,
    threads: int | None,
) -> None:
    """Go on from whatever an earlier run stored. A finished bundle is left alone."""
    sentences = sorted({text.prompt for pair in posed for text in pair.sentences})
    batching = sound_batching(scorer.model, sentences, [Position.FINAL], threads)
    contents = _contents(scorer, files, pairs, batching, output)
    if is_written(output.path, contents):
        log.info("%s is already built.", output.path)
        return
    jobs = list(plan_jobs(scorer, posed))
    jobs = jobs[(output.shard or WHOLE).share([1] * len(jobs), [job.cost for job in jobs])]
    ends = [0, *accumulate(len(job.pairs) for job in jobs)]
    with write_bundle(output.path, contents, _PAIR_BYTES * ends[-1]) as writer:
        if done := writer.behaviour_written(_PART):
            log.info("Resuming after %d of %d pairs.", done, ends[-1])
        jobs = jobs[ends.index(done) :]
        title, total = f"Scoring {ends[-1] - done:,} pairs", sum(job.cost for job in jobs)
        with (
            progress.task(title, total) as advance,
            # Its threads must have stopped before the model is freed, also after an error.
            closing(scorer.score([job.texts for job in jobs], batching, threads)) as results,
        ):
            for job, scores in zip(jobs, results, strict=True):
                writer.append_behaviour(_PART, _entries(job, scores))
                advance(job.cost)


def _contents(
    scorer: Scorer, files: ModelFiles, pairs: PairSet, batching: Batching, output: Output
) -> Contents:
    provenance = pairs.provenance | {
        "scoring": {"version": VERSION, **scorer.described()},
        "model": describe_model(scorer.model, files),
        "batching": asdict(batching),
        "environment": describe_machine(),
    }
    contents = Contents.without_states(pairs.items, provenance)
    if not output.shard:
        return contents
    shard = {**asdict(output.shard), "name": output.name, "first_row": 0}
    return replace(contents, provenance=provenance | {"shard": shard}, shard_rows=slice(0, 0))


def plan_jobs(scorer: Scorer, posed: Sequence[PosedPair]) -> Iterator[Job]:
    """Sorted, so that pairs which share a sentence, or its start, are mostly in one job."""
    pairs: list[PosedPair] = []
    costs: dict[Text, int] = {}
    for pair in sorted(posed, key=lambda pair: pair.sentences):
        if sum(costs.values()) >= JOB_TOKENS:
            yield Job(pairs, list(costs), sum(costs.values()))
            pairs, costs = [], {}
        pairs.append(pair)
        costs |= {text: scorer.cost(text) for text in pair.all_texts()}
    yield Job(pairs, list(costs), sum(costs.values()))


def _entries(job: Job, scores: Floats) -> dict[str, NDArray[Any]]:
    if not np.isfinite(scores).all():
        raise InputError("The model's logits are NaN or infinite.")
    score_of = dict(zip(job.texts, scores.tolist(), strict=True))
    entries: dict[str, NDArray[Any]] = {"item": np.array([p.item for p in job.pairs], "<i8")}
    for dataset in job.pairs[0].texts:
        sums = [[sum(score_of[t] for t in side) for side in p.texts[dataset]] for p in job.pairs]
        entries[dataset] = np.array(sums, "<f8")
    counts = [[len(text.scored) for text in pair.sentences] for pair in job.pairs]
    return entries | {"scored_tokens": np.array(counts, "<i4")}
