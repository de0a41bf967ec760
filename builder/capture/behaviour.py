"""Ask a decoder for each word, and store what it answers."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wazn.builder.capture.continuing import Ids, Prediction
from wazn.builder.capture.decoding import Decoder
from wazn.builder.data.prompts import Prompt
from wazn.builder.llama.model import Model
from wazn.builder.recipes import Study
from wazn.lexicon.scoring import mark
from wazn.packages import progress
from wazn.packages.bundle import BundleWriter, Tokens
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table

_SPARE_TOKENS = 4
_PART = "answers"

log = logging.getLogger(__name__)


@dataclass(frozen=True, order=True)
class Question:
    prompt: Ids
    answer: Ids
    item: int
    expected: str
    new: bool = True
    """Whether it is the first with its prompt, and so gives a row of states."""


@dataclass(frozen=True)
class TokenisedQuestions:
    """The questions, sorted so that neighbours share their prefixes, and who answers them."""

    questions: Sequence[Question]
    decoder: Decoder
    study: Study

    def __getitem__(self, share: slice) -> Self:
        return replace(self, questions=self.questions[share])

    @property
    def pairs(self) -> list[tuple[Ids, Ids]]:
        return [(question.prompt, question.answer) for question in self.questions]

    @property
    def rows(self) -> int:
        return sum(question.new for question in self.questions)

    def size(self) -> int:
        """Roughly the bytes that the answers take."""
        logits = 4 * self.decoder.model.tokenizer.size * self.study.all_logits
        return len(self.questions) * (1_000 + logits)

    def batches(self) -> Iterator[tuple[int, int, int]]:
        """For each batch, its rows, its questions, and about how many tokens it will compute."""
        remaining = iter(self.questions)
        for job, answers in self.decoder.jobs(self.pairs):
            rows = sum(question.new for question in islice(remaining, len(answers)))
            yield rows, len(answers), len(job.batch.tokens) + 2 * sum(map(len, answers))


def tokenise_questions(
    decoder: Decoder,
    items: Table,
    prompts: Sequence[Prompt],
    tokens: Sequence[Tokens],
    study: Study,
) -> TokenisedQuestions:
    """A question for each item that asks for a word. A generation always has room for the word."""
    model = decoder.model
    questions = sorted(
        Question(tokens[i].ids, model.tokenizer.continuation(prompts[i], word), i, word)
        for i, word in enumerate(items["surface"])
        if items["kind"][i] != "word"
    )
    longest_answer = max(len(question.answer) for question in questions)
    needed = longest_answer + _SPARE_TOKENS
    max_tokens = max(needed, study.max_new_tokens or (48 if study.chat else 0))
    if (
        total := max(len(question.prompt) for question in questions) + max_tokens
    ) > model.max_tokens:
        raise InputError(
            f"A prompt and its answer take {total:,} tokens; the limit is {model.max_tokens:,}."
        )
    marked = [
        replace(question, new=not index or question.prompt != questions[index - 1].prompt)
        for index, question in enumerate(questions)
    ]
    decoder = replace(
        decoder, longest_answer=longest_answer, max_tokens=max_tokens, one_line=not study.chat
    )
    return TokenisedQuestions(marked, decoder, study)


def record_answers(
    asked: TokenisedQuestions, positions: Sequence[str], writer: BundleWriter
) -> None:
    """Store the behaviour and the first rows of states, going on from whatever is stored."""
    done = writer.behaviour_written(_PART)
    pending, row = asked[done:], asked[:done].rows
    if done:
        log.info("Resuming after %d of %d answers.", done, len(asked.questions))
    remaining, count = iter(pending.questions), len(pending.questions)
    with (
        progress.task(f"Asking for {count:,} words", count) as advance,
        # Its threads must have stopped before the model is freed, also after an error.
        closing(asked.decoder.answer(pending.pairs, positions)) as answered,
    ):
        for states, run in answered:
            questions = list(islice(remaining, len(run)))
            arrays = _logit_arrays(questions, run, asked.study)
            arrays |= _text_arrays(questions, run, asked.decoder.model)
            if new := [index for index, question in enumerate(questions) if question.new]:
                writer.hold(row, {view: values[:, new] for view, values in states.items()})
                row += len(new)
            advance(writer.append_behaviour(_PART, arrays))
    writer.append_held()


def _text_arrays(
    questions: Sequence[Question], run: Sequence[Prediction], model: Model
) -> dict[str, NDArray[Any]]:
    spelt = (model.tokenizer.spell(one.generated).decode(errors="replace") for one in run)
    texts = [text.replace("\0", "\ufffd") for text in spelt]
    marks = [mark(text, q.expected) for text, q in zip(texts, questions, strict=True)]
    names = ("strict", "letters", "lenient")
    arrays = {name: np.array([getattr(one, name) for one in marks], "u1") for name in names}
    return arrays | {"generation": np.array(texts)}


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
