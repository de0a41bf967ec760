"""How far a probe's score drops on the other kind of item, beside the text baseline's own drop."""

import math

import numpy as np

from wazn.audit.beyond_text.baselines import fit_text_baselines, strongest
from wazn.audit.inference.intervals import bounded
from wazn.audit.inference.summaries import score
from wazn.audit.layers.selection import fit_curve, top_layers
from wazn.audit.settings import Settings
from wazn.audit.transfer.tasks import TransferTask
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import Drop, Score, Transfer


def measure_transfer(transfer: TransferTask, settings: Settings) -> Transfer:
    """Every choice is made on the dev items of the kind that the probes are trained on."""
    task = transfer.both
    tests = transfer.at_home().held_out("test"), transfer.away().held_out("test")
    sides = [transfer.at_home().classes, transfer.away().classes]

    def drop(predictions: Ints) -> Drop:
        answers = np.split(np.array(task.classes)[predictions], [-transfer.transferred])
        at_home, away = (
            score(test, np.searchsorted(classes, labels))
            for test, classes, labels in zip(tests, sides, answers, strict=True)
        )
        return Drop(
            at_home, away, at_home.macro_f1 - away.macro_f1, difference_interval(at_home, away)
        )

    curve = fit_curve(task, task.training(), settings)
    texts = fit_text_baselines(task, settings)
    return Transfer(
        task.bundle,
        task.target,
        trained_on=transfer.trained_on,
        tested_on=transfer.tested_on,
        site=task.states.view.site.value,
        left_out=transfer.left_out,
        layer=top_layers(curve.rankings["dev"], 1)[0][0],
        by_layer=list(map(drop, curve.test_predictions)),
        text=drop(strongest(texts).predictions) if texts else None,
    )


def difference_interval(first: Score, second: Score) -> tuple[float, float]:
    """From the two scores' own intervals, by Zou and Donner's (2008) recovery of variance.

    It takes the scores to be independent, so it errs on the wide side where they share roots.
    """
    (low_1, high_1), (low_2, high_2) = first.macro_f1_interval, second.macro_f1_interval
    a, b = first.macro_f1, second.macro_f1
    return bounded(
        a - b - math.hypot(a - low_1, high_2 - b), a - b + math.hypot(high_1 - a, b - low_2)
    )
