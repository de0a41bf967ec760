"""Run one model on one set of prompts, into one bundle."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from wazn.builder.capture.behaviour import record_answers
from wazn.builder.capture.planning import BundlePlan, plan_bundle
from wazn.builder.capture.states import capture
from wazn.builder.data.prompts import Prompt
from wazn.builder.dataset import Dataset
from wazn.builder.llama.model import Model, open_model
from wazn.builder.models.hub import ModelFiles
from wazn.packages import progress
from wazn.packages.bundle import BundleWriter, write_bundle
from wazn.packages.bundle.opening import is_written
from wazn.packages.bundle.shards import Shard
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import check_folder, check_new, file_name
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Output:
    """A bundle's file; or that of one shard, with the name that its bundle gets in a folder."""

    path: Path
    name: str
    shard: Shard | None = None

    @classmethod
    def for_each(cls, names: Sequence[str], path: Path, shard: Shard | None) -> list[Output]:
        """`path` is a folder if there are several names, or for a shard unless it ends in .h5."""
        if len(names) == 1 and not (shard and path.suffix != ".h5"):
            if not (shard and path.is_file()):  # a scheduler may run a finished job again
                check_new(path)
            return [cls(path, names[0], shard)]
        check_folder(path, "Shards" if len(names) == 1 else f"{len(names)} bundles")
        files = [path / file_name(name, shard.suffix if shard else ".h5") for name in names]
        if twice := [file for file in files if files.count(file) > 1]:
            raise InputError(f"Two of the models would both give {twice[0]}. Rename one.")
        return [cls(file, name, shard) for file, name in zip(files, names, strict=True)]


def record(
    dataset: Dataset,
    items: Table,
    prompts: Sequence[Prompt],
    template: str | None,
    files: ModelFiles,
    output: Output,
    threads: int | None,
    gpu: bool,
) -> None:
    """Capture the states, and a decoder's behaviour in a study. A finished bundle is left alone."""
    with open_model(files.path, gpu=gpu) as model:
        plan = plan_bundle(model, files, dataset, items, prompts, template, threads)
        if output.shard:
            plan = plan.of_shard(output.shard, output.name)
        if is_written(output.path, plan.contents):
            log.info("%s is already built.", output.path)
            return
        questions = plan.questions
        with write_bundle(
            output.path, plan.contents, questions.size() if questions else 0
        ) as writer:
            if questions:
                record_answers(questions, plan.positions, writer)
            _record_states(model, plan, writer, threads)


def _record_states(
    model: Model, plan: BundlePlan, writer: BundleWriter, threads: int | None
) -> None:
    # Batches begin where the last stored one ended, so they are those of an unbroken run.
    pending = plan.prompts[writer.rows_written :]
    if writer.rows_written > plan.asked_rows:
        log.info("Resuming after %d of %d prompts.", writer.rows_written, len(plan.prompts))
    with (
        progress.task(f"Capturing {len(pending):,} distinct prompts", len(pending)) as advance,
        # Its threads must have stopped before the model is freed, also after an error.
        closing(capture(model, pending, plan.positions, plan.batching, threads)) as captured,
    ):
        for states in captured:
            advance(writer.append(states))
