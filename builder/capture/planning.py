"""Decide all that a bundle will hold, and refuse a model that would give wrong states."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from wazn.builder.capture.batching import Batching, capture_jobs
from wazn.builder.capture.model import Model
from wazn.builder.capture.provenance import describe_machine, describe_model, describe_tokens
from wazn.builder.capture.soundness import sound_batching
from wazn.builder.capture.spelling import check_spelling, misspellings
from wazn.builder.capture.states import captured_views
from wazn.builder.capture.survey import survey
from wazn.builder.capture.tokenising import tokenise
from wazn.builder.data.dataset import Dataset
from wazn.builder.data.prompts import Prompt
from wazn.builder.models.hub import ModelFiles
from wazn.builder.study.behaviour import TokenisedQuestions, tokenise_questions
from wazn.packages.bundle import Contents, Tokens
from wazn.packages.bundle.layout import MISSPELT_COLUMN
from wazn.packages.bundle.shards import Shard
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class Plan:
    """A bundle's contents, and how its states and behaviour are to be computed."""

    contents: Contents
    positions: Sequence[str]
    batching: Batching
    questions: TokenisedQuestions | None
    """What a decoder is asked in a study."""

    @property
    def prompts(self) -> Sequence[Tokens]:
        """The distinct prompts whose states are to be stored, in the order of their rows."""
        return self.contents.tokens[self.contents.shard_rows or slice(None)]

    def of_shard(self, shard: Shard, name: str) -> Self:
        """The same for one shard of the bundle of this name."""
        jobs = capture_jobs(self.contents.tokens, self.positions, self.batching)
        rows = shard.share(len(job.prompts) for job in jobs)
        stated = {"shard": {**asdict(shard), "name": name, "first_row": rows.start}}
        provenance = {**self.contents.provenance, **stated}
        return replace(
            self, contents=replace(self.contents, provenance=provenance, shard_rows=rows)
        )


def plan_bundle(
    model: Model,
    files: ModelFiles,
    dataset: Dataset,
    items: Table,
    prompts: Sequence[Prompt],
    template: str | None,
    threads: int | None,
) -> Plan:
    """Tokenise the prompts, and check the tokens and the batching."""
    recipe = dataset.recipe
    tokens, bos_added = tokenise(model, prompts, items, recipe.bos)
    misspelt = misspellings(model.tokenizer, items, prompts, tokens)
    items = items.with_columns(**{MISSPELT_COLUMN: misspelt})
    check_spelling(model, recipe, items, tokens)
    rows = {prompt: row for row, prompt in enumerate(sorted(set(tokens)))}
    batching = sound_batching(model, list(rows), recipe.positions, threads)
    provenance = dataset.provenance | {
        "recipe": dataset.provenance["recipe"] | {"prompt": template},
        "model": describe_model(model, files),
        "tokenizer": describe_tokens(model.tokenizer, tokens, bos_added, misspelt)
        | dataset.provenance.get("tokenizer", {}),
        "batching": asdict(batching),
        "environment": describe_machine(),
    }
    questions = None
    if recipe.study:
        pairs = zip(tokens, items["kind"], strict=True)
        counts = [str(t.span[1] - t.span[0]) if kind == "word" else "" for t, kind in pairs]
        items = items.with_columns(word_tokens=counts)
        if survey(model).causal:
            questions = tokenise_questions(model, items, prompts, tokens, recipe.study)
            provenance["generation"] = {"greedy": True, "max_new_tokens": questions.max_tokens}
    contents = Contents(
        items,
        [rows[prompt] for prompt in tokens],
        provenance,
        captured_views(model, recipe.positions),
        model.layers,
        model.width,
        list(rows),
    )
    return Plan(contents, recipe.positions, batching, questions)
