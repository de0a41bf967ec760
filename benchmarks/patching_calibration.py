"""Do the verdicts on interventions keep their error rates? Simulated scores, judged by the product.

Run as `python -m benchmarks.patching_calibration [TEST_SETS [SEED]]`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.calibration import MARGIN, SEED, TEST_SETS
from benchmarks.harness import header, row
from wazn.audit.inference.comparison import judge_effects
from wazn.audit.questions.patching import directions
from wazn.audit.questions.patching.claims import Criteria, Observed, banded, try_claim
from wazn.audit.questions.patching.erasure import CRITERIA
from wazn.audit.questions.patching.slots import Slots, criteria
from wazn.audit.questions.patching.swaps import Swaps
from wazn.packages.patching.directions import DirectionFitter, length_differences
from wazn.packages.patching.scores import RADICALS, SHUFFLES, patch_run
from wazn.packages.report.findings.patching import HandOver, PatchEffect, PatchTest

Random = np.random.Generator

LAYERS, COUPLES = 3, 32
CURVE = np.array([0.0, 0.02, 0.05, 0.1, 0.45, 0.55, 0.8, 0.9, 0.95, 1.0])
HALF_WAY = int(np.argmax(CURVE > 0.5))


@dataclass(frozen=True)
class Pairs:
    sizes: tuple[int, ...]
    """Of the groups."""
    gap: float = 4.0
    """The mean gap, where a pair's has a standard deviation of about 2."""
    skewed: bool = False

    def draw(self, curve: np.ndarray, rng: Random) -> Swaps:
        """Each pair's patch restores `curve` of its own gap, give or take."""
        groups = np.repeat(np.arange(len(self.sizes)), self.sizes)

        def noise(width: int) -> np.ndarray:
            shape = len(self.sizes) + len(groups), width
            parts = rng.exponential(size=shape) - 1 if self.skewed else rng.normal(size=shape)
            return (parts[groups] + parts[len(self.sizes) :]) / 2**0.5

        bias, spread, shared = noise(3).T
        gap = self.gap + 2 * spread
        moved = gap[:, None] * (curve + 0.15 * noise(len(curve))) + 0.3 * shared[:, None]
        base = (bias if self.gap else rng.normal(size=len(gap))) - gap / 2
        return Swaps(base, base + gap, {patch_run("final", "base"): base[:, None] + moved}, groups)


PAIRS = {
    "10 pairs": Pairs((1,) * 10),
    "32 pairs, skewed": Pairs((1,) * 32, skewed=True),
    "32 pairs, a faint preference": Pairs((1,) * 32, gap=1.5),
    "78 pairs in groups of 1 to 12": Pairs(tuple(range(1, 13))),
}


def pair_rates(design: Pairs, test_sets: int, rng: Random) -> tuple[float, ...]:
    """False `testable`; true `testable`; and then the coverage of three kinds of interval."""
    ignorant, outcomes = Pairs(design.sizes, gap=0), []
    false = sum(is_testable(ignorant.draw(CURVE[:1], rng)) for _ in range(test_sets))
    for _ in range(test_sets):
        if is_testable(swaps := design.draw(CURVE, rng)):
            points = banded(swaps.effects("final"), rng)
            ends = np.array([(point.interval, point.band) for point in points])
            inside = (ends[..., 0] <= CURVE[:, None]) & (CURVE[:, None] <= ends[..., 1])
            curve = [
                PatchEffect("", "", None, "", "", layer, p.effect, p.interval, p.band, None)
                for layer, p in enumerate(points)
            ]
            low, high = HandOver.of(curve).interval
            outcomes.append((inside[:, 0].mean(), inside[:, 1].all(), low <= HALF_WAY <= high))
    return false / test_sets, len(outcomes) / test_sets, *np.mean(outcomes, axis=0)


def is_testable(swaps: Swaps) -> bool:
    return swaps.testability("", "").verdict == "testable"


def slot(damage: float, rival: float, effect: float, couples: int, rng: Random) -> Observed:
    """A source at another slot moves `damage` to each of the base's other letters.

    The claim is about the second slot. The others' states move `rival` from its letter to theirs.
    """
    shares = {}
    for i, j in product(RADICALS, RADICALS):
        mean = np.full(7, 0.05)
        if i != j:
            mean[:3] += damage
            mean[j - 1] += effect if j == 2 else rival
            mean[1] -= rival * (2 not in (i, j))
        mean[i - 1] += 1 - mean.sum()
        shares[i, j] = rng.dirichlet(2 * mean, (couples, LAYERS))
    return Slots(2, shares, np.arange(couples)).contrasts()


def erasure(lumpy: str, effect: float, couples: int, rng: Random) -> Observed:
    """Losses have long tails. In a `lumpy` run, one word in five bears all of the loss.

    With no `effect`, the true erasure does a damage of 0.2, as a shuffled one may.
    """
    size = couples, LAYERS
    bearing = 5 * (rng.random((couples, 1)) < 0.2)
    true, shuffled = (
        mean * rng.exponential(size=size) * (bearing if run == lumpy else 1)
        for run, mean in [("true", effect or 0.2), ("shuffled", 0.2)]
    )
    return Observed(np.stack([true - shuffled, true], axis=-1), np.arange(couples))


SLOT, USE = criteria(MARGIN), CRITERIA
Simulate = Callable[[float, int, Random], Observed]
CLAIMS: dict[str, tuple[Simulate, Criteria]] = {
    "Slot": (partial(slot, 0, 0), SLOT),
    "Slot, where any other slot does damage": (partial(slot, 0.15, 0), SLOT),
    "Slot, where the other slots have states": (partial(slot, 0.15, 0.1), SLOT),
    "Use": (partial(erasure, ""), USE),
    "Use, the true loss in a fifth of the words": (partial(erasure, "true"), USE),
    "Use, the shuffled loss in a fifth": (partial(erasure, "shuffled"), USE),
}


def claim_rates(times: float, test_sets: int, rng: Random, titles: list[str]) -> dict[str, list]:
    """Each test set's verdicts where effects are `times` the negligible: alone, and as a family."""
    verdicts: dict[str, list] = {title: [] for title in [*titles, "family"]}
    for _ in range(test_sets):
        family = []
        for title in titles:
            simulate, rules = CLAIMS[title]
            dev, test = (
                simulate(times * rules.negligible, n, rng) for n in (COUPLES // 2, COUPLES)
            )
            test = test.allowing_for_outliers(dev) if title.startswith("Use") else test
            blank = PatchTest("", "", title, "")
            family.append(try_claim(blank, range(LAYERS), dev, test, None, rules))
            verdicts[title].append({judge_effects(family[-1:])[0].verdict})
        verdicts["family"].append({claim.verdict for claim in judge_effects(family)})
    return verdicts


def direction(route: str, rng: Random) -> PatchTest:
    """The claim on the mean difference, from states of 16 features and a linear answer.

    Feature 0 marks the source, and feature 1 holds the word's length. The other features are noise
    that sways the answer. It also follows the `route`: "marker", "length", or "words", which is a
    code that no linear edit reaches.
    """
    train, count = np.arange(2 * COUPLES) < COUPLES, COUPLES
    letters = rng.integers(3, 8, 2 * count) + np.outer([0, 1], rng.integers(1, 3, 2 * count))
    states = rng.normal(size=(2, 2 * count, 16))
    states[1, :, 0] += 3
    states[..., 1] += letters
    weights = np.r_[route == "marker", 2 * (route == "length"), 0.2 * rng.normal(size=14)]
    differences = (states[1] - states[0])[~train]
    gap = differences @ weights + 3 * (route == "words")
    fitter = DirectionFitter(states[:, train], range(count))
    components = differences @ fitter.directions["mean"]
    moved = {
        "mean": components * (fitter.directions["mean"] @ weights),
        "length": length_differences(states, letters[..., None], train)[~train] @ weights,
        "words": gap,
    }
    patched = {patch_run(span, "base"): by[:, None] for span, by in moved.items()}
    patched |= {patch_run(span, "source"): (gap - by)[:, None] for span, by in moved.items()}
    swaps = Swaps(np.zeros(count), gap, patched, np.arange(count))
    pushes = np.array([fitter.shuffled("mean", rng) @ weights for _ in range(SHUFFLES)])
    turns = np.arange(4 * count).reshape(count, 4) % SHUFFLES
    tried = components[:, None] * pushes[turns]
    by_direction = np.array([tried[turns == number].mean() for number in range(SHUFFLES)])
    shuffled = directions.Shuffled(tried.mean(axis=1)[:, None], by_direction[:, None])
    test, rules = directions.contrasts(swaps, "mean", shuffled), directions.criteria(MARGIN)
    return judge_effects([try_claim(PatchTest("", "", "", None), [0], test, test, None, rules)])[0]


ROUTES = {
    "The direction is used": "marker",
    "It is decodable, and the answer takes another route": "words",
    "The answer follows the word's length": "length",
}


def share(verdicts: list[set[str]], verdict: str) -> float:
    return float(np.mean([verdict in given for given in verdicts]))


def main(test_sets: int = TEST_SETS, seed: int = SEED) -> None:
    rng = np.random.default_rng(seed)
    coverages = "Coverage of an interval", "Of the band", "Of the hand-over's interval"
    header("Pairs", "False `testable`", "`testable`", *coverages)
    for title, design in PAIRS.items():
        false, *rates = pair_rates(design, test_sets, rng)
        row(title, f"{false:.2%}", *(f"{rate:.1%}" for rate in rates))
    none, at_margin, large = (
        claim_rates(times, count, rng, list(CLAIMS))
        for times, count in [(0, test_sets), (1, test_sets), (5, test_sets // 20)]
    )
    header("Claim", "False `supported`", "False `not-supported`", "Power at five margins")
    for title in none:
        row(
            "All six as one family" if title == "family" else title,
            f"{share(none[title], 'supported'):.2%}",
            f"{share(at_margin[title], 'not-supported'):.2%}",
            "" if title == "family" else f"{share(large[title], 'supported'):.0%}",
        )
    header("Direction", "`supported`")
    for title, route in ROUTES.items():
        claims = [direction(route, rng) for _ in range(test_sets // 5)]
        row(title, f"{np.mean([claim.verdict == 'supported' for claim in claims]):.2%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
