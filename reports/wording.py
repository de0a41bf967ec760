"""Numbers as a reader sees them, the same in the terminal and on the page."""

from collections.abc import Iterable

from wazn.packages.report.findings import Interval

_NUMBER_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def points(fraction: float) -> str:
    return f"{round(100 * fraction, 1) + 0.0:+.1f}".replace("-", "−")


def span(interval: Interval) -> str:
    """The interval of a difference."""
    return " to ".join(map(points, interval))


def bits(value: float) -> str:
    return f"{round(value, 3) + 0.0:+.3f}".replace("-", "−")


def bit_span(interval: Interval) -> str:
    return " to ".join(map(bits, interval))


def percent_span(interval: Interval) -> str:
    """The interval of a score."""
    return " to ".join(map(percent, interval))


def p_value(p: float) -> str:
    return "<0.0001" if p < 0.0001 else f"{p:.4f}" if p < 0.1 else f"{p:.2f}"


def thousands(number: float) -> str:
    return f"{number:,.0f}"


def in_words(number: int) -> str:
    return _NUMBER_WORDS[number] if number < len(_NUMBER_WORDS) else thousands(number)


def counted(count: int, noun: str) -> str:
    """`1 group` or `1,200 groups`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def yes_or_no(value: bool) -> str:
    return "yes" if value else "no"


def listed(names: Iterable[object]) -> str:
    """`a, b and c`."""
    *first, last = map(str, names)
    return f"{', '.join(first)} and {last}" if first else last


def layer_list(layers: Iterable[int]) -> str:
    """For a table's cell: `7, 8, 18` or `0–11`."""
    numbers = list(layers)
    is_run = len(numbers) > 4 and numbers == list(range(numbers[0], numbers[-1] + 1))
    return f"{numbers[0]}–{numbers[-1]}" if is_run else ", ".join(map(str, numbers))


def layer_phrase(layers: tuple[int, ...]) -> str:
    """For a sentence: `layer 6` or `layers 7, 8 and 18`."""
    return f"layer{'s' * (len(layers) > 1)} {listed(layers)}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
