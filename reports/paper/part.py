"""What one question gives to a paper: sentences for its methods, and rows for its table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from string.templatelib import Template

from wazn.packages.report.findings import Interval
from wazn.reports.paper.works import HOLM

type Sentence = str | Template
"""A template may hold a `Work`, which is then cited, or another sentence. All else is text."""


class Unit(StrEnum):
    FRACTION = "fraction"
    """Shown in percent."""
    BITS = "bits"
    LOG_ODDS = "log-odds"
    LOG_PROBABILITY = "log-probability"
    LAYER = "layer"
    NONE = ""


@dataclass(frozen=True)
class Row:
    """`delta` is `score` less any `base`. The interval is its own or, without it, the score's."""

    subject: str
    label: str = ""
    score: float | None = None
    base: float | None = None
    delta: float | None = None
    interval: Interval | None = None
    verdict: str | None = None
    p_holm: float | None = None


@dataclass(frozen=True)
class Block:
    """The rows that answer one question. The heading says what is set against what."""

    heading: str
    rows: Sequence[Row]
    unit: Unit = Unit.FRACTION


@dataclass(frozen=True)
class Part:
    sentences: Sequence[Sentence] = ()
    blocks: Sequence[Block] = ()
    caption: Sequence[str] = ()


def once(sentences: Iterable[str]) -> list[str]:
    """Without the repeated and the empty."""
    return list(dict.fromkeys(filter(None, sentences)))


def from_to(counts: Iterable[int]) -> str:
    """`150`, or `140 to 150` if they differ."""
    numbers = sorted(set(counts))
    return f"{numbers[0]:,} to {numbers[-1]:,}" if numbers[1:] else f"{numbers[0]:,}"


def corrected(tests: int, noun: str = "test") -> Sentence:
    """What follows the statement of a family's test."""
    return t", after Holm's correction for {tests:,} {noun}s {HOLM}" if tests > 1 else ""


def margin_of(settings: dict[str, float]) -> str:
    points = f"{100 * settings['margin']:g}"
    return f"{points} point" if points == "1" else f"{points} points"
