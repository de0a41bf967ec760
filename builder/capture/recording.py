"""Run one model on one set of prompts, into one bundle."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wazn.builder.capture.model import Model, open_model
from wazn.builder.capture.native import llama
from wazn.builder.capture.states import Batching, capture, capture_batches, plan_batches
from wazn.builder.data.dataset import Dataset
from wazn.builder.data.prompts import Prompt
from wazn.builder.models.hub import ModelFiles
from wazn.builder.study.behaviour import record_behaviour, set_exam
from wazn.packages import progress
from wazn.packages.bundle import BundleWriter, Contents, Tokens, write_bundle
from wazn.packages.bundle.layout import SITES
from wazn.packages.bundle.reader import is_written
from wazn.packages.bundle.shards import WHOLE, Shard
from wazn.packages.errors import InputError
from wazn.packages.runtime.environment import describe_environment
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Output:
    """A bundle's file; or that of one shard, with the name that its bundle gets in a folder."""

    path: Path
    name: str
    shard: Shard | None = None


def record(
    dataset: Dataset,
    items: Table,
    prompts: Sequence[Prompt],
    template: str | None,
    files: ModelFiles,
    output: Output,
    threads: int | None,
) -> None:
    """Capture the states, and a decoder's behaviour in a study. A finished bundle is left alone."""
    recipe = dataset.recipe
    with open_model(files.path) as model:
        tokens = _tokenise(model, prompts, items)
        rows = {one: row for row, one in enumerate(sorted(set(tokens)))}
        batching = plan_batches(model, list(rows))
        provenance = dataset.provenance | _describe_model(model, files, tokens)
        provenance |= {
            "recipe": provenance["recipe"] | {"prompt": template},
            "batching": asdict(batching),
        }
        exam = None
        if recipe.study:
            pairs = zip(tokens, items["kind"], strict=True)
            counts = [str(t.span[1] - t.span[0]) if kind == "word" else "" for t, kind in pairs]
            items = items.with_columns(word_tokens=counts)
            if model.causal:
                exam = set_exam(model, items, prompts, tokens, recipe.study)
                provenance["generation"] = {"greedy": True, "max_new_tokens": exam.max_tokens}
        views = [f"{position}/{site}" for position in recipe.positions for site in SITES]
        shard, distinct = output.shard or WHOLE, list(rows)
        batches = capture_batches(model, distinct, recipe.positions, batching)
        share = shard.share(len(batch.paths) for batch in batches)
        if output.shard:
            provenance["shard"] = {**asdict(shard), "name": output.name, "first_row": share.start}
        contents = Contents(
            items,
            [rows[one] for one in tokens],
            provenance,
            views,
            model.layers,
            model.width,
            distinct,
            shard_rows=share if output.shard else None,
        )
        if is_written(output.path, contents):
            log.info("%s is already built.", output.path)
            return
        extra = exam.size(model) // shard.count if exam else 0
        with write_bundle(output.path, contents, extra) as writer:
            if exam:
                record_behaviour(model, exam, writer, shard, threads)
            _record_states(model, distinct[share], recipe.positions, batching, writer, threads)


def _record_states(
    model: Model,
    prompts: Sequence[Tokens],
    positions: Sequence[str],
    batching: Batching,
    writer: BundleWriter,
    threads: int | None,
) -> None:
    # Batches begin where the last stored one ended, so they are those of an unbroken run.
    pending = prompts[writer.rows_written :]
    if writer.rows_written:
        log.info("Resuming after %d of %d prompts.", writer.rows_written, len(prompts))
    with (
        progress.task(f"Capturing {len(pending):,} distinct prompts", len(pending)) as advance,
        # Its threads must have stopped before the model is freed, also after an error.
        closing(capture(model, pending, positions, batching, threads)) as captured,
    ):
        for states in captured:
            advance(writer.append(states))


def _tokenise(model: Model, prompts: Sequence[Prompt], items: Table) -> list[Tokens]:
    located: dict[Prompt, Tokens] = {}
    for row, prompt in enumerate(prompts):
        if prompt in located:
            continue
        try:
            # Tokenising takes long on a text that is far beyond any model's reach.
            if len(prompt.text) > 100 * model.max_tokens:
                raise InputError(f"the prompt is too long, at {len(prompt.text):,} characters")
            located[prompt] = tokens = model.tokenizer.locate(prompt)
            if len(tokens.ids) > model.max_tokens:
                raise InputError(
                    f"the prompt is too long: it has {len(tokens.ids):,} tokens, and the limit "
                    f"for this model is {model.max_tokens:,}"
                )
        except InputError as error:
            raise InputError(f"{items.place(row)}: {error}.") from error
    return [located[prompt] for prompt in prompts]


def _describe_model(model: Model, files: ModelFiles, tokens: Sequence[Tokens]) -> dict[str, Any]:
    tokenizer = model.tokenizer
    unknown = sum(tokenizer.unknown in one.ids[slice(*one.span)] for one in tokens)
    if unknown:
        log.warning(
            "The tokenizer can't spell %d of the words, and reads them as unknown.", unknown
        )
    return {
        "model": {
            "name": files.name,
            "title": model.metadata("general.name"),
            "revision": files.revision,
            "sha256": files.sha256,
            "architecture": model.architecture,
            "quantisation": model.quantisation,
            "licence": model.metadata("general.license") or "not stated",
        },
        "tokenizer": {
            "opening_tokens": tokenizer.opening,
            "closing_tokens": tokenizer.closing,
            "nfc": tokenizer.nfc,
            "special_tokens_parsed": False,
            "unknown_words": unknown,
        },
        "environment": {
            **describe_environment("llama-cpp-python", "gguf", "camel-tools"),
            "cpu_features": llama.llama_print_system_info().decode().strip(" |"),
        },
    }
