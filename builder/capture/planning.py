"""Decide all that a bundle will hold, and refuse a model that would give wrong states."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from wazn.builder.capture.batching import Batching, capture_jobs
from wazn.builder.capture.behaviour import TokenisedQuestions, tokenise_questions
from wazn.builder.capture.decoding import Decoder
from wazn.builder.capture.provenance import describe_machine, describe_model, describe_tokens
from wazn.builder.capture.soundness import sound_batching
from wazn.builder.capture.spelling import check_spelling, misspellings
from wazn.builder.capture.states import captured_views
from wazn.builder.capture.survey import survey
from wazn.builder.capture.tokenising import tokenise
from wazn.builder.data.prompts import Prompt
from wazn.builder.dataset import Dataset
from wazn.builder.llama.model import Model
from wazn.builder.models.hub import ModelFiles
from wazn.packages.bundle import Contents, Tokens
from wazn.packages.bundle.layout import MISSPELT_COLUMN
from wazn.packages.bundle.shards import Shard
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class BundlePlan:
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

    @property
    def asked_rows(self) -> int:
        """The first rows, whose states come with the answers to the questions."""
        return self.questions.rows if self.questions else 0

    def of_shard(self, shard: Shard, name: str) -> Self:
        """The same for one shard of the bundle of this name."""
        jobs = capture_jobs(self.contents.tokens[self.asked_rows :], self.positions, self.batching)
        batches = [*(self.questions.batches() if self.questions else ())]
        batches += [(len(job.prompts), 0, len(job.batch.tokens)) for job in jobs]
        sizes, answers, costs = zip(*batches, strict=True)
        rows = shard.share(sizes, costs)
        stated = {"shard": {**asdict(shard), "name": name, "first_row": rows.start}}
        provenance = {**self.contents.provenance, **stated}
        return replace(
            self,
            contents=replace(self.contents, provenance=provenance, shard_rows=rows),
            questions=self.questions and self.questions[shard.share(answers, costs)],
        )


def plan_bundle(
    model: Model,
    files: ModelFiles,
    dataset: Dataset,
    items: Table,
    prompts: Sequence[Prompt],
    template: str | None,
    threads: int | None,
) -> BundlePlan:
    """Tokenise the prompts, and check the tokens and the batching."""
    recipe = dataset.recipe
    if recipe.study and not survey(model).causal:  # an encoder can't answer an instruction
        words = [row for row, kind in enumerate(items["kind"]) if kind == "word"]
        items, prompts = items.take(words), [prompts[row] for row in words]
    tokens, bos_added = tokenise(model, prompts, items, recipe.bos)
    misspelt = misspellings(model.tokenizer, items, prompts, tokens)
    items = items.with_columns(**{MISSPELT_COLUMN: misspelt})
    check_spelling(model, recipe, items, tokens)
    distinct = sorted(set(tokens))
    batching = sound_batching(model, distinct, recipe.positions, threads)
    provenance = dataset.provenance | {
        "recipe": dataset.provenance["recipe"] | {"prompt": template},
        "model": describe_model(model, files),
        "tokenizer": describe_tokens(model.tokenizer, tokens, bos_added, misspelt)
        | dataset.provenance.get("tokenizer", {}),
        "batching": asdict(batching),
        "environment": describe_machine(model.gpu),
    }
    questions = None
    if recipe.study:
        pairs = zip(tokens, items["kind"], strict=True)
        counts = [str(t.span[1] - t.span[0]) if kind == "word" else "" for t, kind in pairs]
        items = items.with_columns(word_tokens=counts)
        if survey(model).causal:
            longest = max(len(prompt.ids) for prompt in distinct)
            decoder = Decoder(model, longest, batching.shared_prefixes, threads)
            questions = tokenise_questions(decoder, items, prompts, tokens, recipe.study)
            most = questions.decoder.max_tokens
            provenance["generation"] = {"greedy": True, "max_new_tokens": most}
            asked = {tokens[question.item] for question in questions.questions}
            distinct.sort(key=lambda prompt: prompt not in asked)
    rows = {prompt: row for row, prompt in enumerate(distinct)}
    contents = Contents(
        items,
        [rows[prompt] for prompt in tokens],
        provenance,
        captured_views(model, recipe.positions),
        model.layers,
        model.width,
        distinct,
    )
    return BundlePlan(contents, recipe.positions, batching, questions)
