"""One interface to a decoder's log-probabilities and a masked model's."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from wazn.builder.capture.batching import Batching
from wazn.builder.llama.model import Model
from wazn.packages.arrays import Floats
from wazn.packages.bundle import Tokens

type Span = tuple[int, int]


@dataclass(frozen=True, order=True, slots=True)
class Text:
    """A text as a model is given it. Its score is the sum over the tokens of its `units`.

    A token of a unit is predicted with neither itself nor the rest of that unit in view.
    """

    ids: tuple[int, ...]
    units: tuple[Span, ...]

    @property
    def prompt(self) -> Tokens:
        return Tokens(self.ids, (len(self.ids) - 1, len(self.ids)))

    @property
    def scored(self) -> list[int]:
        """The ids that count towards its score."""
        return [token for start, end in self.units for token in self.ids[start:end]]


class Scorer(Protocol):
    @property
    def model(self) -> Model: ...

    def described(self) -> dict[str, Any]:
        """For the provenance."""

    def encode(self, text: str, word: Span | None = None) -> Text:
        """`word` is the place of the only word that differs from the other text's, if known."""

    def cost(self, text: Text) -> int:
        """The tokens that the model computes for it, if it shares none."""

    def score(
        self, jobs: Sequence[Sequence[Text]], batching: Batching, threads: int | None
    ) -> Generator[Floats]:
        """Yield the scores of each job's texts. They depend on no other job."""
