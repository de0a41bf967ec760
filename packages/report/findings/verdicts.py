"""The verdicts that a finding can have. Each is also the word that report.json holds."""

from enum import StrEnum


class Verdict(StrEnum):
    """On a claim that there is a gain."""

    SUPPORTED = "supported"
    NOT_SUPPORTED = "not-supported"
    """A gain as large as the margin is ruled out."""
    INCONCLUSIVE = "inconclusive"
    UNTESTABLE = "untestable"
    """The items or the model can't put the claim to a test."""

    __repr__ = str.__repr__


class ContrastVerdict(StrEnum):
    """On a difference that may go either way."""

    BETTER = "better"
    WORSE = "worse"
    EQUIVALENT = "equivalent"
    INCONCLUSIVE = "inconclusive"

    __repr__ = str.__repr__
