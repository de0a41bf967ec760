"""Are words that the tokenizer cuts into many pieces read less well?"""

import numpy as np

from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.report.findings import AccuracyByTokens, Findings, Role
from wazn.packages.report.findings.evidence import TOKENS


def accuracy_by_tokens(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    """A row for each number of tokens among the test words, where those were counted."""
    found, truth, sizes = Findings(), task.stored.truth, task.evidence.sizes
    if not all(cells := task.stored.items.get(TOKENS, [""])):
        return found
    probe = Role.selected(sizes[0]) if sizes else Role.BEST_LAYER
    counts, right = np.array(cells, int), task.answers(probe) == truth
    text_is_right = task.answers(Role.TEXT) == truth if Role.TEXT in task.roles else None
    for count in np.unique(counts).tolist():
        alike = counts == count
        found.accuracy_by_tokens.append(
            AccuracyByTokens(
                *task.about,
                layers=task.layers_of(probe),
                tokens=count,
                items=int(alike.sum()),
                accuracy=float(right[alike].mean()),
                text_accuracy=None if text_is_right is None else float(text_is_right[alike].mean()),
            )
        )
    return found
