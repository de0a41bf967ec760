"""Why a verdict is inconclusive, and what would settle it."""

import math

from wazn.packages.errors import first_few
from wazn.reports.findings.inference import Gain, Limits, ThinClass

FEW_CLUSTERS = 30
"""Below this, Student's t and the chance of missing an odd cluster both widen an interval."""

_NORMAL_REACH = 2.8
"""In a large test set, a gain of this many standard errors is found with 80% power."""


def why_inconclusive(gain: Gain, margin: float) -> str:
    """Plain sentences to follow an inconclusive verdict: its causes, and then the remedy."""
    limits = gain.limits
    if limits is None:
        return "The test set is too small to tell."
    causes = [
        _lost_to_the_tests(gain, margin),
        _thin_classes(limits.thin_classes),
        _few_clusters(limits),
        _few_controls(gain, limits),
    ]
    stated = " ".join(filter(None, causes))
    stated = stated or f"The test set's {limits.items:,} items are too few for a gain this small."
    return f"{stated} {_remedy(gain, limits, margin)}".strip()


def _lost_to_the_tests(gain: Gain, margin: float) -> str:
    low, high = gain.interval
    if low > 0 and gain.p_swap > 0.025:
        return "The interval is above zero, but the swap test doesn't confirm the gain."
    if low > 0 or high < margin:
        return (
            f"Taken alone, this comparison would {'show' if low > 0 else 'rule out'} a gain, but "
            "not after allowing for the number of comparisons that were made."
        )
    return ""


def _thin_classes(thin: list[ThinClass]) -> str:
    if not thin:
        return ""
    worst = max(thin, key=lambda thin_class: thin_class.step)
    step = f"{100 * worst.step:.{int(worst.step < 0.1)}f}"
    if len(thin) == 1:
        cause = (
            f"The class {worst.label} has only {_count(worst.items, 'test item')}, and one item "
            f"moves macro-F1 by about {step} points."
        )
    else:
        listed = first_few((f"{each.label} ({each.items:,})" for each in thin), 6)
        cause = (
            f"These classes have few test items: {listed}. One item of {worst.label} moves "
            f"macro-F1 by about {step} points."
        )
    return f"{cause} It helps most to add items of a thin class, or to merge it with another."


def _few_clusters(limits: Limits) -> str:
    counts = [(limits.groups, "root"), (limits.sentences, "sentence")]
    few = [_count(count, unit) for count, unit in counts if count and count < FEW_CLUSTERS]
    if not few:
        return ""
    return (
        f"The test items come from only {' and '.join(few)}. Words that share one tend to be "
        "right or wrong together, so more words of the same ones would add little."
    )


def _few_controls(gain: Gain, limits: Limits) -> str:
    if 2 * limits.control_error**2 <= gain.standard_error**2:
        return ""
    return "The controls differ widely and are few, so their mean is uncertain: add more controls."


def _remedy(gain: Gain, limits: Limits, margin: float) -> str:
    """The test set that would settle it with 80% power, if the true gain is the one observed."""
    distance = max(gain.delta, margin - gain.delta)
    if distance <= 0 or _few_controls(gain, limits):
        return ""
    # With `times` the data, the standard error falls as its root and the correction in proportion:
    # distance = reach / √times + correction / times, a quadratic in √times.
    reach = _NORMAL_REACH * gain.standard_error
    root = (reach + math.sqrt(reach**2 + 4 * distance * limits.correction)) / (2 * distance)
    fewest = min(limits.groups, limits.sentences or limits.groups)
    times = max(root**2, FEW_CLUSTERS / fewest, 1.5)
    source = f"{_about(times * limits.groups)} roots"
    if limits.sentences:
        source += f" and {_about(times * limits.sentences)} sentences"
    return (
        f"If the true gain is near the one observed, about {_about(times * limits.items)} test "
        f"items from {source} would probably settle it; there are {limits.items:,} from "
        f"{limits.groups:,} now."
    )


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _about(count: float) -> str:
    """Rounded up to two significant digits."""
    unit = 10 ** max(0, len(str(int(count))) - 2)
    return f"{math.ceil(count / unit) * unit:,}"
