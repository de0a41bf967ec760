"""Simulated test sets and predictions, from populations whose true Δ is known exactly.

A probe is right on a word when a standard normal score is below the probe's threshold for the
word's class. The score sums effects of the root, the sentence and the word, each in part common
to all probes and in part the probe's alone. A wrong answer is another class, drawn by frequency.
So the thresholds fix every probe's confusion matrix, and with it the true macro-F1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from wazn.audit.inference.leads import ControlKind
from wazn.audit.inference.scoring import HeldOut
from wazn.packages.arrays import Floats, Ints

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


@dataclass(frozen=True)
class Design:
    """A population of test sets. By default its roots, repeats and classes are the pilot's."""

    roots: int = 111
    sizes: tuple[float, ...] = (56, 26, 16, 9, 4)
    """How often a root has 1, 2, ... items."""
    repeats: float = 0.38
    """The chance that an item is the same word as the one before it in its root."""
    shares: tuple[float, ...] = (134, 42, 36)
    recalls: tuple[float, ...] = (0.91, 0.65, 0.8)
    """The controls' accuracy on each class."""
    gaining: tuple[int, ...] | None = None
    """The classes on which the selected probe gains; by default all."""
    sentences: int = 0
    root_effect: float = 0.4
    sentence_effect: float = 0.0
    """Shares of the score's variance. The rest is the word's."""
    likeness: float = 0.7
    """The share of each effect that all probes have in common."""
    control_likeness: float = 0.0
    """The share of the remainder that the controls have in common, without the selected probe."""
    controls: int = 20
    kind: ControlKind = "all"
    control_spread: float = 0.0
    """The standard deviation of the controls' thresholds, drawn anew for each test set."""
    bundles: int = 1


class Study(NamedTuple):
    test: HeldOut
    rows: Ints
    """Each item's word."""
    contests: list[tuple[Ints, Ints]]
    """For each bundle, the selected probe's predictions and the controls'."""


def true_macro_f1(design: Design, lead: Floats | float) -> float:
    """Of a probe whose thresholds are `lead` above the average control's."""
    shares = np.array(design.shares) / sum(design.shares)
    hits = shares * special.ndtr(special.ndtri(design.recalls) + lead)
    strays = (shares - hits) / (1 - shares)
    predicted = hits + shares * (strays.sum() - strays)
    return float(np.mean(2 * hits / (predicted + shares)))


def lead_for(design: Design, delta: float) -> Floats:
    """What to add to the selected probe's thresholds, for a true gain of `delta`."""
    classes = np.arange(len(design.shares))
    gaining = np.isin(classes, design.gaining or classes)
    scores = [true_macro_f1(design, design.control_spread * node) for node in _NODES]
    # Where the controls are all layer sets, the selected one counts among them.
    gap = delta * (design.controls + (design.kind == "all")) / design.controls
    wanted = np.average(scores, weights=_WEIGHTS) + gap
    return gaining * optimize.brentq(lambda x: true_macro_f1(design, x * gaining) - wanted, -3, 6)


def draw_study(design: Design, lead: Floats, rng: np.random.Generator) -> Study:
    """New roots, words and predictions. A test set that lacks a class is drawn again."""
    shares = np.array(design.shares) / sum(design.shares)
    labels = np.zeros(0, int)
    while len(np.unique(labels)) < len(shares):
        root = np.repeat(np.arange(design.roots), 1 + _pick(design.sizes, design.roots, rng))
        repeated = (np.diff(root, prepend=-1) == 0) & (rng.random(len(root)) < design.repeats)
        word = np.cumsum(~repeated) - 1
        by_root, by_word = _pick(shares, design.roots, rng)[root], _pick(shares, len(root), rng)
        labels = np.where((rng.random(len(root)) < 0.6)[word], by_root, by_word[word])
    effects = [(root, design.root_effect), (word, 1 - design.root_effect - design.sentence_effect)]
    sentences = None
    if design.sentences:
        sentence = _pick(rng.gamma(4, size=design.sentences), len(root), rng)
        effects.append((sentence, design.sentence_effect))
        sentences = sentence.astype(str).tolist()

    def scores(probes: int) -> Floats:
        return sum(
            share**0.5 * rng.standard_normal((probes, unit.max() + 1))[:, unit]
            for unit, share in effects
        )

    common, contests = design.likeness**0.5 * scores(1), []
    for _ in range(design.bundles):
        apart = scores(1 + design.controls)
        if alike := design.control_likeness:
            apart[1:] = alike**0.5 * scores(1) + (1 - alike) ** 0.5 * apart[1:]
        leads = np.vstack(
            [lead, design.control_spread * rng.normal(size=(design.controls, 1)) + 0 * lead]
        )
        thresholds = (special.ndtri(design.recalls) + leads)[:, labels]
        right = common + (1 - design.likeness) ** 0.5 * apart < thresholds
        answers = np.where(right, labels, _other_class(labels, shares, rng.random(len(root))[word]))
        contests.append((answers[0], answers if design.kind == "all" else answers[1:]))
    return Study(HeldOut(labels, root, sentences), word, contests)


def _pick(weights: Floats | tuple[float, ...], count: int, rng: np.random.Generator) -> Ints:
    edges = np.cumsum(weights)
    return np.searchsorted(edges, edges[-1] * rng.random(count))


def _other_class(labels: Ints, shares: Floats, uniform: Floats) -> Ints:
    """For each item, a class that is not its label, in proportion to `shares`."""
    edges, point = np.cumsum(shares), uniform * (1 - shares[labels])
    return np.searchsorted(edges, point + shares[labels] * (point >= (edges - shares)[labels]))
