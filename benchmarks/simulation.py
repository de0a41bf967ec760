"""One simulated study, run through the product's own probes and tests."""

from dataclasses import dataclass, replace

import numpy as np

from wazn.audit.inference.comparison import bootstrap_changes, estimate_gain, holm, verdict
from wazn.audit.inference.resampling import chance_test
from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.audit.layers.probing import fit_layer_sets
from wazn.audit.layers.selection import draw_controls, fit_curve, top_layers
from wazn.audit.probes.kinds import Probe
from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task

LAYERS, WIDTH, K = 9, 6, 4
STRENGTH = 2.3
DRAWS = 999
FRESH_COPIES = 60


@dataclass(frozen=True)
class Outcome:
    true_delta: float
    detectable: float
    supported: bool
    covered: bool
    five_control_rule: bool
    beats_all_five: bool
    rows_reject: bool
    rows_cover: bool


def draw_states(task: Task, lead: float, rng: np.random.Generator, copies: int = 1) -> np.ndarray:
    """[layer, copy · row, width] for a task's words.

    A state is its class's direction, plus noise of the word that all layers share, plus each
    layer's own noise of the word and of the root. K of the layers are `lead` stronger than the
    rest, so with no lead the layers are exchangeable.
    """
    first = np.unique(task.rows, return_index=True)[1]
    root = np.unique(task.groups[first], return_inverse=True)[1]
    strength = STRENGTH + lead * (np.isin(np.arange(LAYERS), np.arange(1, 2 * K, 2)) - 0.5)
    signal = strength[:, None, None, None] * np.eye(WIDTH)[task.labels[first]]
    own = rng.normal(size=(LAYERS, copies, len(first), WIDTH))
    of_root = rng.normal(size=(LAYERS, copies, root.max() + 1, WIDTH))[:, :, root]
    return (signal + own + of_root + 0.7 * rng.normal(size=own.shape[1:])).reshape(
        LAYERS, -1, WIDTH
    )


def simulate(shape: Task, lead: float, seed: int) -> Outcome:
    """A study with the labels, roots, repeats and split of `shape`, and new states."""
    rng, test_items = np.random.default_rng([seed, round(100 * lead)]), shape.split("test")
    # The true Δ of the fitted probes is measured on many more test sets of the same make.
    tested, fresh_rows = np.unique(shape.rows[test_items], return_inverse=True)
    fresh_shape = replace(shape, items=shape.items.take(test_items), rows=fresh_rows)
    states = draw_states(shape, lead, rng)
    fresh = states.shape[1] + (len(tested) * np.arange(FRESH_COPIES)[:, None] + fresh_rows).ravel()
    states = np.concatenate([states, draw_states(fresh_shape, lead, rng, FRESH_COPIES)], axis=1)
    task = replace(shape, layers=LAYERS, read=states.__getitem__)

    training, test = task.training(), task.held_out("test")
    selected = top_layers(fit_curve(task, training, Settings()).rankings["dev"], K)[0]
    groups = draw_controls(range(LAYERS), K, "all", rng)
    answers = training.predict(groups, np.r_[task.rows[test_items], fresh], Probe())
    controls, chosen = answers[:, : len(test_items)], groups.index(selected)
    truth = HeldOut(np.tile(test.labels, FRESH_COPIES), 0 * fresh).metrics(
        answers[:, len(test_items) :]
    )
    true_delta = truth[chosen, MACRO_F1] - truth[:, MACRO_F1].mean()

    gain = estimate_gain(test, controls[chosen], controls, "all", DRAWS, rng)
    scores = test.metrics(controls)[:, MACRO_F1]
    five = scores[rng.choice([i for i, g in enumerate(groups) if not {*g} & {*selected}], 5, False)]
    wins = (five < scores[chosen]).sum()
    by_row = HeldOut(test.labels, np.arange(len(test_items)))
    rows = bootstrap_changes(by_row, controls[chosen], controls, "all", task.classes, DRAWS, rng)
    low, high = rows.macro_f1.percentile_interval
    return Outcome(
        true_delta=true_delta,
        detectable=gain.detectable,
        supported=verdict(gain.p_swap, gain.interval, Settings().margin) == "supported",
        covered=gain.interval[0] <= true_delta <= gain.interval[1],
        five_control_rule=scores[chosen] > five.mean() and wins >= 3,
        beats_all_five=wins == 5,
        rows_reject=low > 0,
        rows_cover=low <= true_delta <= high,
    )


def family_is_supported(shape: Task, seed: int) -> bool:
    """Whether any of `audit run`'s verdicts for K = 1, 2 and 4 is `supported`, with no effect."""
    rng = np.random.default_rng([seed, 1_000])
    task = replace(shape, layers=LAYERS, read=draw_states(shape, 0, rng).__getitem__)
    test = task.held_out("test")
    gains = [
        estimate_gain(
            test, one.predictions[one.selected], one.control_predictions(), "all", DRAWS, rng
        )
        for one in fit_layer_sets(task, Settings(), rivals=False)[1]
    ]
    adjusted = holm([gain.p_swap for gain in gains])
    return any(
        verdict(p, gain.interval, 0) == "supported" for p, gain in zip(adjusted, gains, strict=True)
    )


def guessing_beats_chance(shape: Task, seed: int) -> bool:
    """At 5%, for a probe that knows nothing but mostly answers alike for the words of a root."""
    rng, test = np.random.default_rng([seed, 2_000]), shape.held_out("test")
    rows = np.unique(shape.rows[shape.split("test")], return_inverse=True)[1]
    by_root, by_word = rng.integers(3, size=test.clusters), rng.integers(3, size=len(rows))
    guesses = np.where(rng.random(len(rows))[rows] < 0.3, by_word[rows], by_root[test.cluster])
    return bool(chance_test(test, guesses[None], rows, 199, rng)[1][0] <= 0.05)
