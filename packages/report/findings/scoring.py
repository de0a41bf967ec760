"""Which of two sentences a model prefers. docs/reference/scoring.md defines each field."""

from dataclasses import dataclass, field, fields

from wazn.packages.errors import InputError
from wazn.packages.report.findings.common import OMIT, Interval
from wazn.packages.report.findings.verdicts import Verdict

PREFERENCE = "good/bad"
"""The `target` of a contrast on minimal pairs. No column of a bundle can have this name."""
NEGLIGIBLE_LEAD = 0.25
"""In the wug test's log-odds. At even odds, it is six points of probability."""


@dataclass(frozen=True)
class _Columns:
    """A bundle's items and scores: a list for each column, which series.json holds."""

    bundle: str

    def __post_init__(self) -> None:
        lengths = {len(getattr(self, f.name)) for f in fields(self) if f.metadata == OMIT}
        if len(lengths) > 1 or 0 in lengths:
            raise InputError(f"the scores of {self.bundle} have columns of unlike lengths.")


@dataclass(frozen=True)
class ScoredPairs(_Columns):
    good: list[str] = field(metadata=OMIT)
    bad: list[str] = field(metadata=OMIT)
    condition: list[str] = field(metadata=OMIT)
    group: list[str] = field(metadata=OMIT)
    good_logprob: list[float] = field(metadata=OMIT)
    bad_logprob: list[float] = field(metadata=OMIT)
    good_alone: list[float] = field(metadata=OMIT)
    bad_alone: list[float] = field(metadata=OMIT)
    """These two are of the words that differ, with no sentence around them."""


@dataclass(frozen=True)
class ScoredWug(_Columns):
    surface: list[str] = field(metadata=OMIT)
    form: list[str] = field(metadata=OMIT)
    pattern: list[str] = field(metadata=OMIT)
    plural: list[str] = field(metadata=OMIT)
    lexicality: list[str] = field(metadata=OMIT)
    group: list[str] = field(metadata=OMIT)
    frame: list[str] = field(metadata=OMIT)
    feminine_odds: list[float] = field(metadata=OMIT)
    """The log-probability of feminine agreement, less that of masculine."""


@dataclass(frozen=True)
class BlindRule:
    """A way to choose that knows no grammar, and the model's lead over it."""

    name: str
    accuracy: float
    lead: float
    interval: Interval
    p: float


@dataclass(frozen=True)
class Preference:
    """How often the good sentence is the likelier, in one condition or, with None, in all."""

    bundle: str
    condition: str | None
    pairs: int
    groups: int
    ties: int
    accuracy: float
    interval: Interval
    baselines: list[BlindRule]
    p: float
    p_negligible: float
    verdict: Verdict
    p_holm: float = 1.0


@dataclass(frozen=True)
class WugResult:
    """How far a pattern moves a nonce noun's agreement towards the feminine, in log-odds."""

    bundle: str
    pattern: str
    is_control: bool
    roots: int
    over_singular: float
    over_singular_interval: Interval
    over_scrambled: float
    over_scrambled_interval: Interval
    over_same_start: float | None
    over_same_start_interval: Interval | None
    """Over the scrambles that keep the plural's first letter, where there can be any."""
    over_scrambled_by_frame: dict[str, float]
    feminine_shares: dict[str, float]
    """How often the feminine is preferred, with each form of the noun."""
    real_nouns: int
    real_over_singular: float | None
    real_over_singular_interval: Interval | None
    p: float
    p_negligible: float
    verdict: Verdict
    p_holm: float = 1.0
