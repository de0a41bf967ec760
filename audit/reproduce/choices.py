"""Do a report's choices follow from its dev scores and its seed? No bundle is needed to tell."""

from collections.abc import Iterator, Sequence

import numpy as np

from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.questions.task import TaskEvidence, held_out
from wazn.audit.reproduce.rerun import settings_of
from wazn.audit.selection.controls import ControlRule
from wazn.audit.selection.ranking import ranking_in, top_layers
from wazn.audit.settings import Settings
from wazn.packages.arrays import Floats
from wazn.packages.report.findings import (
    Command,
    Findings,
    Fold,
    LayerSet,
    ProbeName,
    Reads,
    Role,
)


def wrong_choices(task: TaskEvidence, stated: Findings) -> Iterator[str]:
    about, sizes, settings = ", ".join(task.about), task.evidence.sizes, settings_of(stated)
    if stated.command is Command.COMPARE:
        named = [stated.settings["selected"], *stated.settings["controls"]]
        if list(map(list, task.stored.contests)) != [named]:
            yield f"{about}: its systems are not those that its settings name."
    if sizes and task.evidence.ranked_by != settings.rank_by:
        yield f"{about}: its layers are not ranked by {settings.rank_by}, as its settings say."
    for fold in filter(None, [*task.folds, task.evidence.own_split]):
        for role, ours in _choices(fold, sizes, settings.rank_by).items():
            if fold.roles.get(role, ours) != ours:
                yield f"{about}: its {role} is {fold.roles[role]}, and its scores give {ours}."
        if fold.dev_bits and fold.dev_bits[fold.roles[Role.TEXT]] > min(fold.dev_bits.values()):
            yield f"{about}: its text baseline is not the one that is best on dev."
    for k, contest in zip(sizes, task.stored.contests if sizes else (), strict=True):
        if list(contest) != [task.stored_name(Role.selected(k)), *_controls(task, k, settings)]:
            yield f"{about}: its controls for K = {k} are not those that its seed gives."


def _choices(fold: Fold, sizes: Sequence[int], rank_by: str) -> dict[str, str]:
    if not fold.cka:  # no layer was chosen
        return {}
    ours = {Role.BEST_LAYER: ProbeName.of(top_layers(ranking_in(fold, "dev"), 1)[0])}
    for k in range(1, len(fold.cka) + 1):
        layers, _ = top_layers(ranking_in(fold, rank_by if sizes else "dev"), k)
        ours[Role.selected(k)] = ProbeName.of(layers)
        ours[Role.with_text(k)] = ProbeName.of(layers, Reads.WITH_TEXT)
    return dict(ours)


def _controls(task: TaskEvidence, k: int, settings: Settings) -> list[str]:
    def test_scores(sets: Sequence[LayerSet]) -> Floats:
        answers = np.stack([task.whole.probes[task.stored_name(ProbeName.of(s))] for s in sets])
        return held_out(task.whole).metrics(answers)[:, MACRO_F1]

    size = task.folds[0].size("train") * len(task.stored.classes)
    rule = ControlRule(
        settings.selection, task.layers, size, len(task.whole.truth), len(task.folds)
    )
    return list(map(ProbeName.of, rule.choose(task.layers_of(Role.selected(k)), test_scores)))
