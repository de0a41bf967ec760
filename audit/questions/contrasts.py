"""Is this condition better than that one, on the test items that they share?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wazn.audit.inference.contrasts import difference, judge_contrasts, swaps_for
from wazn.audit.inference.pairing import merged_groups, rows_if_alike
from wazn.audit.inference.scoring import HeldOut
from wazn.audit.inference.summaries import score
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import Contender, Contrast
from wazn.packages.tables.table import Table


@dataclass(frozen=True)
class Candidate:
    """A condition: a probe of a task, or a system of another tool."""

    task: TaskEvidence
    probe: str
    name: str

    @property
    def target(self) -> str:
        return self.task.stored.target

    def described(self) -> Contender:
        task, view = self.task, self.task.stored.view
        is_chosen = view is not None and self.probe in task.roles
        return Contender(
            *task.about,
            position=view and view.position.value,
            name=self.name,
            score=score(task.test, task.answers(self.probe)),
            site=view and view.site.value,
            layers=task.layers_of(self.probe) if view else (),
            chosen_on_dev=is_chosen and task.evidence.ranked_by == "dev",
            varies_by_fold=len(set(task.chosen(self.probe))) > 1,
            lexicality=task.stored.source.get("lexicality"),
        )


class Pairing(NamedTuple):
    """Two conditions' answers on the same test items, as indices into `classes`."""

    test: HeldOut
    classes: Sequence[str]
    answers: Sequence[Ints]


def contrasts_among(candidates: Sequence[Candidate], settings: InferenceSettings) -> list[Contrast]:
    """One family, of every two conditions that have the same target and test items.

    Of another tool's systems, only the first is set against the others.
    """
    pairs = list(_pairs(candidates))
    draws, family = swaps_for(len(pairs), settings.draws), []
    for a, b, (test, classes, answers) in pairs:
        rng = settings.rng(f"contrast {a.target}")
        gain = difference(test, answers[0], answers[1], classes, draws, rng)
        family.append(Contrast(a.name, b.name, a.target, settings.metric, gain))
    return judge_contrasts(family, settings.margin)


def _pairs(candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate, Pairing]]:
    for a, b in combinations(candidates, 2):
        is_asked = a.target == b.target and (a.task.stored.view or a is candidates[0])
        if is_asked and (pairing := _paired(a, b)):
            yield a, b, pairing


def _paired(a: Candidate, b: Candidate) -> Pairing | None:
    answers, sides = [c.task.answers(c.probe) for c in (a, b)], [a.task.stored, b.task.stored]
    if a.task is b.task:
        return Pairing(a.task.test, sides[0].classes, answers)
    tables = [Table({**s.items, "label": [s.classes[i] for i in s.truth]}) for s in sides]
    if (rows := rows_if_alike(tables, "label")) is None:
        return None
    tables = [table.take(shared) for table, shared in zip(tables, rows.tolist(), strict=True)]
    classes = sorted({*sides[0].classes, *sides[1].classes})
    truth = np.searchsorted(classes, tables[0]["label"])
    sentences = max((table.get("sentence") for table in tables), key=any)
    recoded = [
        np.searchsorted(classes, stored.classes)[said[shared]]
        for stored, said, shared in zip(sides, answers, rows, strict=True)
    ]
    widening = max(a.task.test.widening, b.task.test.widening)
    test = HeldOut(truth, merged_groups(tables), sentences, a.task.test.metric, widening)
    return Pairing(test, classes, recoded)
