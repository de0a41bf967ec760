"""How far a probe's score drops on the other kind of item, beside the text baseline's own drop."""

import math

import numpy as np

from wazn.audit.inference.intervals import bounded
from wazn.audit.inference.summaries import score
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.arrays import Ints
from wazn.packages.bundle import View
from wazn.packages.report.findings import Drop, Findings, Role, Score, Transfer
from wazn.packages.report.findings.evidence import AWAY, HOME, SIDE


def measure_drops(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    source = task.stored.source
    sides = [np.array(task.stored.items[SIDE]) == side for side in (HOME, AWAY)]
    tests = [task.part(side) for side in sides]

    def drop(answers: Ints) -> Drop:
        at_home, away = (score(t, answers[side]) for t, side in zip(tests, sides, strict=True))
        return Drop(
            at_home, away, at_home.macro_f1 - away.macro_f1, difference_interval(at_home, away)
        )

    transfer = Transfer(
        *task.about,
        trained_on=source["trained_on"],
        tested_on=source["tested_on"],
        site=View.parse(source["view"]).site.value,
        left_out=task.evidence.related_items,
        layer=task.layers_of(Role.BEST_LAYER)[0],
        by_layer=list(map(drop, task.curve)),
        text=drop(task.answers(Role.TEXT)) if Role.TEXT in task.roles else None,
    )
    return Findings(transfer=[transfer])


def difference_interval(first: Score, second: Score) -> tuple[float, float]:
    """From the two scores' own intervals, by Zou and Donner's (2008) recovery of variance.

    It takes the scores to be independent, so it errs on the wide side where they share roots.
    """
    (low_1, high_1), (low_2, high_2) = first.macro_f1_interval, second.macro_f1_interval
    a, b = first.macro_f1, second.macro_f1
    return bounded(
        a - b - math.hypot(a - low_1, high_2 - b), a - b + math.hypot(high_1 - a, b - low_2)
    )
