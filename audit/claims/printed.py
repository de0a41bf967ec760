"""A number as a paper prints it, which stands for every value that rounds to it."""

import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

_NUMBER = re.compile(
    r"([-+]?(?:\d{1,12}(?:\.\d{1,15})?|\.\d{1,15}))\s*(?:%|pp|points?|th|st|nd|rd)?"
)


@dataclass(frozen=True)
class Printed:
    """`83.49` stands for 83.485 to 83.495, both ends included, since ties round either way."""

    digits: Decimal

    @cached_property
    def low(self) -> Fraction:
        return Fraction(self.digits) - self._half_step

    @cached_property
    def high(self) -> Fraction:
        return Fraction(self.digits) + self._half_step

    @property
    def _half_step(self) -> Fraction:
        return Fraction(10) ** int(self.digits.as_tuple().exponent) / 2

    def meets(self, low: Fraction | float, high: Fraction | float | None = None) -> bool:
        """Whether a value, or any value of a range, may have been printed as this."""
        slack = 0 if isinstance(low, Fraction) else 1e-9
        return low <= self.high + slack and (low if high is None else high) >= self.low - slack

    def multiples(self, step: Fraction) -> range:
        """The integers i for which i · step may have been printed as this."""
        return range(-(-self.low // step), self.high // step + 1)

    def __float__(self) -> float:
        return float(self.digits)

    def __str__(self) -> str:
        return f"{self.digits:f}"


def parse_printed(value: Any) -> Printed:
    """From a TOML number, or text copied from a table such as "−1.42 pp" or "80th"."""
    text = f"{value:f}" if isinstance(value, Decimal) and abs(value.adjusted()) < 30 else str(value)
    match = _NUMBER.fullmatch(text.strip().lower().replace("−", "-").replace("–", "-"))
    if match is None:
        raise ValueError(f'{text[:40]!r} is not one number, such as 83.49 or "−1.42 pp"')
    return Printed(Decimal(match[1]))


def overlap(first: range, second: range) -> range:
    """The integers in both."""
    return range(max(first.start, second.start), min(first.stop, second.stop))


Figure = Annotated[Printed, PlainValidator(parse_printed), PlainSerializer(str, return_type=str)]
