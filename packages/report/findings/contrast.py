"""This condition against that one, and the layers that can't be told from a curve's best."""

from dataclasses import dataclass, field

from wazn.packages.report.findings.common import INLINE, About, Interval
from wazn.packages.report.findings.inference import Gain, Score
from wazn.packages.report.findings.verdicts import ContrastVerdict


@dataclass(frozen=True)
class Contender(About):
    """A condition: a probe on some layers of a bundle, or a system of another tool."""

    name: str
    score: Score = field(metadata=INLINE)
    site: str | None = None
    layers: tuple[int, ...] = ()
    chosen_on_dev: bool = False
    lexicality: str | None = None
    """In a study, the kind of root whose words were probed."""
    varies_by_fold: bool = False
    """Whether the folds chose different layers, of which `layers` are the usual ones."""


@dataclass(frozen=True)
class Contrast:
    """The condition named `a` less that named `b`. The gain's p-values are for the one ahead."""

    a: str
    b: str
    target: str
    metric: str
    gain: Gain = field(metadata=INLINE)
    p_holm: float = 1.0
    """Two-sided, for any difference."""
    p_equivalent: float = 1.0
    """Also adjusted, for a difference within the margin."""
    verdict: ContrastVerdict = ContrastVerdict.INCONCLUSIVE


@dataclass(frozen=True)
class Peak(About):
    """What holds of a whole curve of test scores at once."""

    site: str
    kind: str | None
    lexicality: str | None
    """These two tell a study's curves apart."""
    layers: tuple[int, ...]
    """Those that can't be told from the best."""
    band: list[Interval]
