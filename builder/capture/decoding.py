"""A causal model's states, log-probabilities and greedy text, from one pass over each prompt."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

from wazn.builder.capture.batching import PromptBatch
from wazn.builder.capture.callback import StateCallback
from wazn.builder.capture.continuing import Ids, Prediction, continue_prompts
from wazn.builder.capture.parallel import in_parallel
from wazn.builder.capture.states import States, context_bytes, evaluate_job
from wazn.builder.llama.context import open_context
from wazn.builder.llama.model import Model
from wazn.builder.llama.trie import MAX_SEQUENCES, pack
from wazn.packages.bundle import Tokens
from wazn.packages.runtime.environment import usable_processors

Pair = tuple[Ids, Ids]
"""A prompt and its expected answer."""
Answered = tuple[States, list[Prediction]]

_FEWEST_PROMPTS, _STATE_VALUES = 32, 2**21
"""Many prompts make for fast products, but a large model's cache has room for fewer."""
_TOKENS_EACH = 8
"""Room in a batch for the end of a prompt, which no other shares."""
_PADDING = 64 + 256
"""The most that the sizes of a batch, and then of the cache, are rounded up by."""


@dataclass(frozen=True)
class Decoder:
    """A causal model, for prompts of up to `longest` tokens."""

    model: Model
    longest: int
    shared_prefixes: bool
    """If not, each prompt is run alone."""
    threads: int | None = None
    longest_answer: int = 1
    """Of the expected ones."""
    max_tokens: int = 0
    """To generate. A text also ends before an end-of-text token."""
    one_line: bool = False
    """Whether a text also ends with its first line."""

    def jobs(self, pairs: Sequence[Pair]) -> Iterator[tuple[PromptBatch, list[Ids]]]:
        """What `answer` evaluates first, with the expected answers."""
        remaining = iter(pairs)
        prompts = (prompt for prompt, _ in pairs)
        for batch in pack(prompts, self._capacity, True, self._most_prompts):
            batched = list(islice(remaining, len(batch.paths)))
            finals = (Tokens(prompt, (len(prompt) - 1, len(prompt))) for prompt, _ in batched)
            yield (
                PromptBatch(batch, list(zip(finals, batch.paths, strict=True))),
                [a for _, a in batched],
            )

    def answer(self, pairs: Sequence[Pair], positions: Sequence[str]) -> Generator[Answered]:
        """For consecutive runs of pairs. At every position the state is the final token's."""
        most = self._most_prompts
        cells = self._capacity + most * self._growth
        yield from in_parallel(
            partial(self._open_worker, positions),
            self.jobs(pairs),
            sum(1 for _ in self.jobs(pairs)),
            self.threads or usable_processors(),
            context_bytes(self.model, cells, most, len(positions)),
        )

    def predict(self, pairs: Sequence[Pair]) -> Iterator[list[Prediction]]:
        """The same without the states."""
        return (predictions for _, predictions in self.answer(pairs, ["final"]))

    @property
    def _growth(self) -> int:
        return self.longest_answer + self.max_tokens

    @property
    def _capacity(self) -> int:
        return self.longest + _TOKENS_EACH * self._most_prompts

    @property
    def _most_prompts(self) -> int:
        model = self.model
        wanted = max(_FEWEST_PROMPTS, _STATE_VALUES // (model.layers * model.width))
        free = model.short_context - self.longest - _PADDING
        fitting = free // (_TOKENS_EACH + self._growth + 1)  # its growth is rounded up
        most = min(wanted, fitting, MAX_SEQUENCES // 2)
        return max(1, most) if self.shared_prefixes else 1

    @contextmanager
    def _open_worker(
        self, positions: Sequence[str]
    ) -> Iterator[Callable[[tuple[PromptBatch, list[Ids]], int], Answered]]:
        def evaluate(asked: tuple[PromptBatch, list[Ids]], threads: int) -> Answered:
            job, expected = asked
            states = evaluate_job(context, reader, job, positions, threads)
            paths = job.batch.paths
            return states, continue_prompts(
                context, paths, expected, self.max_tokens, self.one_line
            )

        def on_to_the_logits(tensor: int, ask: bool, data: object) -> bool:
            return reader.callback(tensor, ask, data) or not ask

        reader, sequences = StateCallback(self.model), 2 * self._most_prompts
        growth = -(-self._growth // 2)
        with open_context(
            self.model, self._capacity, sequences, 1, on_to_the_logits, growth
        ) as context:
            yield evaluate
