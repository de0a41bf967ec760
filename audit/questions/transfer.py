"""How far a probe's score drops on the other kind of item, and whether the text's drops as far."""

from dataclasses import replace

import numpy as np

from wazn.audit.inference.estimates import Estimates
from wazn.audit.inference.intervals import bounded
from wazn.audit.inference.mixes import less, weighted_scores, weights_for_one_mix
from wazn.audit.inference.rare_classes import too_rare
from wazn.audit.questions.task import TaskEvidence, held_out
from wazn.audit.settings import InferenceSettings
from wazn.packages.bundle import View
from wazn.packages.report.findings import (
    ContrastVerdict,
    Drop,
    Estimate,
    Findings,
    Notice,
    Predictions,
    ProbeName,
    Role,
    Score,
    Transfer,
)
from wazn.packages.report.findings.evidence import AWAY, HOME, SIDE

NO_SHARED_CLASSES = "no-shared-classes"


def measure_drops(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    whole, source = task.whole, task.whole.source
    shared = sorted(_scorable(whole, HOME) & _scorable(whole, AWAY))
    if len(shared) < 2:
        message = (
            f"The test items of {source['trained_on']} and {source['tested_on']} don't share two "
            "classes, so their scores can't be compared."
        )
        return Findings(warnings=[Notice(NO_SHARED_CLASSES, message, *task.about)])
    probes = [*(ProbeName.of([layer]) for layer in range(task.layers)), Role.BEST_LAYER]
    probes += [Role.TEXT] if Role.TEXT in task.roles else []
    stored = whole.take(np.isin(whole.truth, shared))
    drops, estimates = _drops(stored, list(map(task.stored_name, probes)))
    best, text = task.layers, task.layers + 1
    transfer = Transfer(
        *task.about,
        trained_on=source["trained_on"],
        tested_on=source["tested_on"],
        site=View.parse(source["view"]).site.value,
        left_out=task.evidence.related_items,
        layer=task.layers_of(Role.BEST_LAYER)[0],
        by_layer=drops[:best],
        text=None,
        best=drops[best],
        verdict=_verdict(drops[best], settings.margin),
        uncompared=tuple(whole.classes[c] for c in np.setdiff1d(whole.truth, shared).tolist()),
    )
    if Role.TEXT in task.roles:
        beyond = estimates.differences(np.array([best]), np.array([text]))
        difference = Estimate(float(beyond.values[0]), bounded(*beyond.intervals()[0]))
        transfer = replace(transfer, text=drops[text], beyond_text=difference)
    return Findings(transfer=[transfer])


def _scorable(stored: Predictions, side: str) -> set[int]:
    part = stored.take(np.array(stored.items[SIDE]) == side)
    return set(part.truth.tolist()) - set(too_rare(part.truth, part.items["group"]))


def _drops(stored: Predictions, probes: list[str]) -> tuple[list[Drop], Estimates]:
    test, answers = held_out(stored), np.stack([stored.probes[name] for name in probes])
    sides = [np.array(stored.items[SIDE]) == side for side in (HOME, AWAY)]
    by_side = [weighted_scores(test, answers, w) for w in weights_for_one_mix(test, sides)]
    scores = []
    for side, estimates in zip(sides, by_side, strict=True):
        tested, hits = int(side.sum()), (answers == test.labels)[:, side].sum(axis=1).tolist()
        rows = zip(hits, estimates.values.tolist(), estimates.intervals().tolist(), strict=True)
        scores.append(
            [
                Score(n, tested, n / tested, f1, bounded(low, high, 0.0))
                for n, f1, (low, high) in rows
            ]
        )
    drops = less(*by_side)
    return [
        Drop(at_home, away, at_home.macro_f1 - away.macro_f1, bounded(*interval))
        for at_home, away, interval in zip(*scores, drops.intervals().tolist(), strict=True)
    ], drops


def _verdict(drop: Drop, margin: float) -> ContrastVerdict:
    low, high = drop.interval
    if low > 0 or high < 0:
        return ContrastVerdict.WORSE if low > 0 else ContrastVerdict.BETTER
    is_narrow = max(-low, high) < margin
    return ContrastVerdict.EQUIVALENT if is_narrow else ContrastVerdict.INCONCLUSIVE
