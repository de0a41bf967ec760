"""Ask a decoder for each word, and store what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.decoding import Decoder, Ids, Prediction
from wazn.builder.capture.model import Model
from wazn.builder.data.prompts import Prompt
from wazn.builder.recipes import Study
from wazn.lexicon.scoring import mark
from wazn.packages import progress
from wazn.packages.bundle import BundleWriter, Tokens
from wazn.packages.bundle.shards import Shard
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table

_SPARE_TOKENS = 4


@dataclass(frozen=True, order=True)
class Question:
    prompt: Ids
    answer: Ids
    item: int
    expected: str


@dataclass(frozen=True)
class TokenisedQuestions:
    """The questions, sorted so that neighbours share their prefixes."""

    questions: Sequence[Question]
    max_tokens: int
    study: Study

    @property
    def longest(self) -> int:
        return max(len(question.prompt) + len(question.answer) for question in self.questions)

    def size(self, model: Model) -> int:
        """Roughly the bytes that the answers take."""
        return len(self.questions) * (1_000 + 4 * model.tokenizer.size * self.study.all_logits)


def tokenise_questions(
    model: Model, items: Table, prompts: Sequence[Prompt], tokens: Sequence[Tokens], study: Study
) -> TokenisedQuestions:
    """A question for each item that asks for a word. A generation always has room for the word."""
    questions = sorted(
        Question(tokens[i].ids, model.tokenizer.continuation(prompts[i], word), i, word)
        for i, word in enumerate(items["surface"])
        if items["kind"][i] != "word"
    )
    needed = max(len(question.answer) for question in questions) + _SPARE_TOKENS
    max_tokens = max(needed, study.max_new_tokens or (48 if study.chat else 0))
    if (
        total := max(len(question.prompt) for question in questions) + max_tokens
    ) > model.max_tokens:
        raise InputError(
            f"A prompt and its answer take {total:,} tokens; the limit is {model.max_tokens:,}."
        )
    return TokenisedQuestions(questions, max_tokens, study)


def record_behaviour(
    decoder: Decoder, asked: TokenisedQuestions, writer: BundleWriter, shard: Shard
) -> None:
    """Store the shard's logits and then its generations, going on from whatever is stored."""
    batches = {
        "logits": decoder.scoring_batches([(q.prompt, q.answer) for q in asked.questions]),
        "text": decoder.generating_batches([q.prompt for q in asked.questions], asked.max_tokens),
    }
    of_shard = {
        part: asked.questions[shard.share(len(batch.paths) for batch in packed)]
        for part, packed in batches.items()
    }

    def pending(part: str, count: int | None = None) -> Sequence[Question]:
        return of_shard[part][writer.behaviour_written(part) :][:count]

    pairs = [(question.prompt, question.answer) for question in pending("logits")]
    with progress.task("Scoring the expected words", len(pairs)) as advance:
        for run in decoder.predict(pairs):
            arrays = _logit_arrays(pending("logits", len(run)), run, asked.study)
            advance(writer.append_behaviour("logits", arrays))
    prompts = [question.prompt for question in pending("text")]
    with progress.task("Generating", len(prompts)) as advance:
        for ids in decoder.generate(prompts, asked.max_tokens, not asked.study.chat):
            spelt = (
                decoder.model.tokenizer.spell(answer).decode(errors="replace") for answer in ids
            )
            texts = [text.replace("\0", "\ufffd") for text in spelt]
            marks = [
                mark(t, q.expected) for t, q in zip(texts, pending("text", len(ids)), strict=True)
            ]
            arrays = {
                n: np.array([getattr(m, n) for m in marks], "u1")
                for n in ("strict", "letters", "lenient")
            }
            advance(writer.append_behaviour("text", arrays | {"generation": np.array(texts)}))


def _logit_arrays(
    questions: Sequence[Question], run: Sequence[Prediction], study: Study
) -> dict[str, NDArray[Any]]:
    logits = np.stack([prediction.logits for prediction in run])
    if not np.isfinite(logits).all():
        raise InputError("The model's logits are NaN or infinite.")
    k = min(study.top_k, logits.shape[1])
    top = np.sort(np.argpartition(logits, -k, axis=1)[:, -k:])
    top = np.take_along_axis(top, np.argsort(-np.take_along_axis(logits, top, 1), kind="stable"), 1)
    first = np.array([question.answer[0] for question in questions], "<i4")
    arrays = {
        "item": np.array([question.item for question in questions], "<i8"),
        "top_tokens": top.astype("<i4"),
        "top_logits": np.take_along_axis(logits, top, 1),
        "log_normaliser": np.array([prediction.log_normaliser for prediction in run], "<f4"),
        "expected_first_token": first,
        "first_token_correct": (top[:, 0] == first).astype("u1"),
        "expected_tokens": np.array([len(question.answer) for question in questions], "<i4"),
        "expected_logprob": np.array([prediction.answer_logprob for prediction in run], "<f4"),
    }
    return arrays | {"logits": logits} if study.all_logits else arrays
