"""Why a verdict is inconclusive, and what would settle it."""

import math
from dataclasses import replace

from wazn.packages.errors import first_few
from wazn.packages.report.findings import ALPHA
from wazn.packages.report.findings.inference import Gain, Limits, ThinClass
from wazn.reports.wording import counted

FEW_CLUSTERS = 30
"""Below this, Student's t and the chance of missing an odd cluster both widen an interval."""

_NORMAL_REACH = 2.8
"""In a large test set, a gain of this many standard errors is found with 80% power."""

_NO_DISTANCE = 1e-6


def why_inconclusive(gain: Gain, margin: float) -> str:
    """Plain sentences to follow an inconclusive verdict: its causes, and then the remedy."""
    limits = gain.limits
    if limits is None:
        return "The test set is too small to tell."
    causes = [_lost_to_the_tests(gain, margin), weaknesses(limits), _few_controls(limits)]
    stated = " ".join(filter(None, causes))
    stated = stated or f"The test set's {limits.items:,} items are too few to tell."
    return f"{stated} {_remedy(gain, limits, margin)}".strip()


def why_undecided(gain: Gain, margin: float) -> str:
    """As `why_inconclusive`, for a difference that may go either way."""
    low, high = gain.interval
    if gain.limits is None or (low <= 0 <= high and max(-low, high) >= margin):
        upward = replace(gain, delta=abs(gain.delta), interval=(-1.0, 1.0))
        return why_inconclusive(upward, margin)
    if max(-low, high) >= margin and gain.p_swap > ALPHA:
        return "The interval leaves out zero, but the swap test doesn't confirm the difference."
    return (
        "Taken alone, this pair would get a verdict, but not after allowing for the number of "
        "pairs. It would help to ask only about the pairs that matter."
    )


def weaknesses(limits: Limits) -> str:
    """The causes that lie in the test set, and so hold for every verdict on it."""
    return f"{_thin_classes(limits.thin_classes)} {_few_clusters(limits)}".strip()


def _lost_to_the_tests(gain: Gain, margin: float) -> str:
    low, high = gain.interval
    if low > 0 and gain.p_swap > ALPHA:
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
            f"The class {worst.label} has only {counted(worst.items, 'test item')}, and one item "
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
    few = []
    if limits.groups < FEW_CLUSTERS:
        few.append(f"{counted(limits.groups, 'group')} (such as roots)")
    if limits.sentences and limits.sentences < FEW_CLUSTERS:
        few.append(counted(limits.sentences, "sentence"))
    if not few:
        return ""
    return (
        f"The test items come from only {' and '.join(few)}. Words that share one tend to be "
        "right or wrong together, so more words of the same ones would add little."
    )


def _few_controls(limits: Limits) -> str:
    if limits.control_share < 0.5:
        return ""
    return (
        "The controls count as a random sample of possible controls, and are too few to say how "
        "good the average one is. More controls would help most. If these are the only ones of "
        "interest, `audit compare --fixed-controls` says so."
    )


def _remedy(gain: Gain, limits: Limits, margin: float) -> str:
    """The test set that would settle it with 80% power, if the true gain is the one observed."""
    distance = max(gain.delta, margin - gain.delta)
    if distance < _NO_DISTANCE or _few_controls(limits):
        return ""
    seen = max(0.0, gain.standard_error**2 - limits.allowance)

    def detectable(times: float) -> float:
        error = math.sqrt(seen / times + limits.allowance / times**2)
        return _NORMAL_REACH * error + max(limits.corrections) / times

    times = max(1.5, FEW_CLUSTERS / min(limits.groups, limits.sentences or limits.groups))
    while detectable(times) > distance:
        times *= 1.05
    size = f"{_about(times * limits.items)} test items from {_about(times * limits.groups)} groups"
    if limits.sentences:
        size += f" and {_about(times * limits.sentences)} sentences"
    if limits.thin_classes:
        thinnest = limits.thin_classes[0]
        size += f", with {_about(times * thinnest.items)} of {thinnest.label}"
    return (
        f"Settling it would take at least about {size}, if the true gain is near the one observed. "
        f"There are now {limits.items:,} items from {limits.groups:,} groups."
    )


def _about(count: float) -> str:
    """Rounded up to two significant digits."""
    unit = 10 ** max(0, len(str(int(count))) - 2)
    return f"{math.ceil(count / unit) * unit:,}"
