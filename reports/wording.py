"""Numbers and verdicts in plain words, the same in the terminal and on the page."""

from collections import Counter
from collections.abc import Iterable, Sequence

from wazn.reports.findings import About, Check, Comparison, Findings, Interval, Notice

GRAVE = ("prompt-reveals-labels", "text-baseline-not-beaten", "group-crosses-splits")
"""Warnings that change what the verdicts mean, and so stand above them."""

LIMITS = (
    "A probe shows that a label can be decoded from some layers. It does not show that the model "
    "uses that information, or that those layers cause its behaviour: decodable is not causal.",
    "A verdict concerns this model, prompt and training set, on new roots like those of the test "
    "split. It says nothing of other models, prompts or labels, or of fine-tuning those layers.",
    "“Supported” means better than the average control, not better than every rival or than the "
    "text alone. “Inconclusive” means that the test set is too small to tell, not that there is "
    "no effect.",
)


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}"


def points(fraction: float) -> str:
    return f"{round(100 * fraction, 1) + 0.0:+.1f}".replace("-", "−")


def span(interval: Interval) -> str:
    return f"{points(interval[0])} to {points(interval[1])}"


def p_value(p: float) -> str:
    return f"{p:.4f}" if p < 0.1 else f"{p:.2f}"


def layer_list(layers: Iterable[int]) -> str:
    own = list(layers)
    run = len(own) > 4 and own == list(range(own[0], own[-1] + 1))
    return f"{own[0]}–{own[-1]}" if run else ", ".join(map(str, own))


def subject(about: About | Notice) -> str:
    """The bundle and target of a finding."""
    return f"{about.bundle} ({about.target})" if about.target else str(about.bundle)


def contender(comparison: Comparison) -> str:
    """`K = 4`, or the name of another tool's system."""
    return comparison.selection.system or f"K = {comparison.selection.k}"


def verdict_sentence(comparison: Comparison, margin: float) -> str:
    """What was found, and how surely."""
    gain, controls, layers = comparison.gain, comparison.controls, comparison.selection.layers
    who = comparison.selection.system or f"Layer{'s' * (len(layers) > 1)} {layer_list(layers)}"
    rivals = (
        f"all {controls.count:,} groups" if controls.exhaustive else f"{controls.count:,} controls"
    )
    ending = {
        "supported": "The gain holds on new roots.",
        "not-supported": f"No gain is shown, and one of {100 * margin:g} points is ruled out.",
        "inconclusive": "The data can neither establish a gain nor rule one out.",
    }
    return (
        f"{who} scored {percent(comparison.score.macro_f1)}% macro-F1, and "
        f"{'the control' if controls.count == 1 else rivals + ' on average'} "
        f"{percent(controls.mean_macro_f1)}%: a difference of {points(gain.delta)} points "
        f"(95% interval {span(gain.interval)}). {ending[comparison.verdict]} "
        f"This test set can detect a gain of {percent(gain.detectable)} points."
    )


def tally(checks: Sequence[Check]) -> str:
    """How the checks of a paper came out."""
    n = Counter(check.status for check in checks)
    return f"Checks: {n['holds']} hold, {n['fails']} fail and {n['unchecked']} are unchecked."


def grave_and_other(found: Findings) -> tuple[list[Notice], list[Notice]]:
    """The warnings that stand above the verdicts, and the rest."""
    grave = [notice for code in GRAVE for notice in found.warnings if notice.code == code]
    return grave, [notice for notice in found.warnings if notice.code not in GRAVE]
