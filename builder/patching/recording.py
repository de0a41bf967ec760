"""Run one experiment on one model, into one bundle."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import accumulate, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.planning import BundlePlan
from wazn.builder.capture.provenance import describe_machine, describe_model, describe_tokens
from wazn.builder.capture.recording import Output
from wazn.builder.capture.soundness import sound_batching
from wazn.builder.capture.states import capture
from wazn.builder.capture.survey import survey
from wazn.builder.llama.model import Model
from wazn.builder.models.hub import ModelFiles
from wazn.builder.patching.engine import TrialBatch
from wazn.builder.patching.experiment import Experiment
from wazn.builder.patching.interventions import shared_start
from wazn.packages import progress
from wazn.packages.arrays import Floats
from wazn.packages.bundle import BLOCK_SITES, Contents, Position, Site, Tokens, View, write_bundle
from wazn.packages.bundle.opening import is_written
from wazn.packages.bundle.shards import WHOLE
from wazn.packages.errors import InputError
from wazn.packages.patching.scores import VERSION

log = logging.getLogger(__name__)

_PART = "scores"
_SCORE_BYTES = 80


def record_experiment[Q](
    files: ModelFiles, experiment: Experiment[Q], output: Output, threads: int | None
) -> None:
    """Store the scores and then the states, going on from whatever an earlier run stored."""
    engine, model = experiment.engine, experiment.engine.model
    whole = _plan(model, files, experiment, threads)
    plan = whole.of_shard(output.shard, output.name) if output.shard else whole
    if is_written(output.path, plan.contents):
        log.info("%s is already built.", output.path)
        return
    engine.check(max((prompt.ids for prompt in experiment.prompts), key=len))
    batches = engine.pack(experiment.trials)
    share = (output.shard or WHOLE).share([1] * len(batches))
    ends = [0, *accumulate(batch.scores for batch in batches[share])]
    with write_bundle(output.path, plan.contents, _SCORE_BYTES * ends[-1]) as writer:
        if done := ends.index(writer.behaviour_written(_PART)):
            log.info("Resuming after %d of %d batches of patches.", done, len(ends) - 1)
        left = slice(share.start + done, share.stop)
        costs = [engine.cost(batch) for batch in batches[left]]
        # An edit is learnt from the states of all the items, which then needn't be captured twice.
        learn = experiment.learn if batches[left] else None
        prompts = whole.prompts if learn else plan.prompts[writer.rows_written :]
        total = sum(costs) + sum(_costs(model, whole, prompts))
        with progress.task("Patching", total) as advance:
            states = _states(model, whole, prompts, advance, threads)
            with closing(states), closing(engine.run(batches, left)) as results:
                if learn:
                    every = np.hstack(list(states))
                    learn(lambda layer: every[layer, whole.contents.rows])
                for batch, cost, scores in zip(batches[left], costs, results, strict=True):
                    writer.append_behaviour(_PART, _entries(batch, scores))
                    advance(cost)
                for block in [every[:, plan.contents.stored_rows]] if learn else states:
                    writer.append({View(experiment.position, Site.MLP): block})


def _plan(
    model: Model, files: ModelFiles, experiment: Experiment[Any], threads: int | None
) -> BundlePlan:
    tokens, position = experiment.prompts, experiment.position
    rows = {prompt: row for row, prompt in enumerate(sorted(set(tokens)))}
    batching = sound_batching(model, list(rows), [position], threads)
    sites = [site.value for site in BLOCK_SITES if site in survey(model).stream.sites]
    provenance = experiment.provenance | {
        "patching": {"version": VERSION, "sites": sites}
        | experiment.engine.described()
        | experiment.provenance.get("patching", {}),
        "model": describe_model(model, files),
        "tokenizer": describe_tokens(model.tokenizer, tokens, experiment.bos_added, ()),
        "batching": asdict(batching),
        "environment": describe_machine(),
    }
    contents = Contents(
        experiment.items,
        [rows[prompt] for prompt in tokens],
        provenance,
        [View(position, Site.MLP)],
        model.layers,
        model.width,
        list(rows),
    )
    return BundlePlan(contents, [position], batching, None)


def _costs(model: Model, plan: BundlePlan, prompts: Sequence[Tokens]) -> list[int]:
    """Of capturing each prompt after the one before it, in the unit of `Engine.cost`."""
    texts = [prompt.ids for prompt in prompts]
    earlier = [(), *texts] if plan.batching.shared_prefixes else [()] * len(texts)
    pairs = zip(earlier, texts, strict=False)
    return [model.layers * (len(text) - len(shared_start(before, text))) for before, text in pairs]


def _states(
    model: Model,
    plan: BundlePlan,
    prompts: Sequence[Tokens],
    advance: Callable[[int], None],
    threads: int | None,
) -> Generator[Floats]:
    """[layer, prompt, width], for consecutive runs of the prompts."""
    costs = iter(_costs(model, plan, prompts))
    with closing(capture(model, prompts, plan.positions, plan.batching, threads)) as captured:
        for states in captured:
            yield (block := states[View(Position(plan.positions[0]), Site.MLP)])
            advance(sum(islice(costs, block.shape[1])))


def _entries(batch: TrialBatch[Any], scores: Floats) -> dict[str, NDArray[Any]]:
    if not np.isfinite(scores).all():
        raise InputError("The model's logits are NaN or infinite under a patch.")
    items, runs, layers, answers = zip(
        *(
            (trial.item, run.name, layer, answer)
            for trial in batch.trials
            for run in trial.runs
            for layer in run.layers
            for answer in range(len(run.queries))
        ),
        strict=True,
    )
    return {
        "item": np.array(items, "<i8"),
        "run": np.array(runs),
        "layer": np.array(layers, "<i4"),
        "answer": np.array(answers, "<i4"),
        "logprob": scores,
    }
