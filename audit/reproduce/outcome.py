"""What reproducing a report showed, and how that is told."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

_MOST_LINES = 20


@dataclass
class Reproduction:
    """What came out the same, what didn't, and what couldn't be checked."""

    report: str
    figures: int = 0
    """The values of the findings that were derived again."""
    differences: list[str] = field(default_factory=list)
    refitted: int = 0
    """The predictions that were made again."""
    flipped: int = 0
    """Those that came out otherwise. Any that is not a near tie is also among the differences."""
    rounded: bool = False
    """Whether the states were a float16 copy of those that were audited."""
    without_bundle: list[str] = field(default_factory=list)
    files: int = 0
    """The files that were written again and compared."""
    unchecked: list[str] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        """Whether all that could be checked agrees. `status` tells whether that was everything."""
        return not self.differences

    @property
    def status(self) -> Literal["reproduced", "partly reproduced", "NOT reproduced"]:
        if self.differences:
            return "NOT reproduced"
        return "partly reproduced" if self.unchecked else "reproduced"

    def describe(self) -> str:
        """The outcome, for a reader."""
        lines = []
        if self.figures:
            files = f", and {self.files:,} files" * bool(self.files)
            lines.append(f"Derived again and compared: {self.figures:,} values{files}.")
        if self.refitted:
            states = " from float16 states" * self.rounded
            ties = ", all of them near ties" * (self.flipped > 0 and self.succeeded)
            lines.append(
                f"Refitted{states}: {self.flipped:,} of {self.refitted:,} predictions flip{ties}."
            )
        lines += _listed("Differs", self.differences)
        lines += _listed("Not checked", self.unchecked)
        return "\n  ".join([f"{self.report}: {self.status}.", *lines])


def _listed(heading: str, entries: Sequence[str]) -> Iterator[str]:
    # A report's own text may hold line breaks, which must not pass for lines of ours.
    yield from (f"{heading}: {' '.join(entry.split())}" for entry in entries[:_MOST_LINES])
    if len(entries) > _MOST_LINES:
        yield f"{heading}: {len(entries) - _MOST_LINES:,} more, which `reproduce_reports` returns."
