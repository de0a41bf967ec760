"""How do the scores differ between kinds of item?"""

import numpy as np

from wazn.audit.inference.summaries import bare_gain, score
from wazn.audit.questions.task import TaskEvidence, held_out
from wazn.audit.settings import InferenceSettings
from wazn.packages.report.findings import Breakdown, Estimate, Findings, Role
from wazn.packages.report.findings.evidence import BY


def break_down(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    rows = [
        _part(task, column, value)
        for column, cells in task.stored.items.items()
        if column.startswith(BY)
        for value in sorted(set(cells))
    ]
    return Findings(breakdown=rows)


def _part(task: TaskEvidence, column: str, value: str) -> Breakdown:
    part, k = task.stored.take(np.array(task.stored.items[column]) == value), task.evidence.sizes[0]
    test, about = held_out(part), (*task.about, column.removeprefix(BY), value)
    selected = score(test, part.probes[task.stored_name(Role.selected(k))])
    if Role.TEXT not in task.roles:
        return Breakdown(*about, selected, None, None, None)
    text, joint = (part.probes[task.stored_name(r)] for r in (Role.TEXT, Role.with_text(k)))
    # A part may lack classes, so its macro-F1 can't be set beside another's.
    gain = bare_gain(held_out(part, "accuracy"), joint, text[None])
    scores = selected, score(test, text), score(test, joint)
    return Breakdown(*about, *scores, Estimate(gain.delta, gain.interval))
