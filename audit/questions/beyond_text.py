"""What does the text give with no model, and what do the layers add to it?"""

from wazn.audit.inference.summaries import paired_gain, rival, score
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.report.findings import (
    BASELINES,
    Baseline,
    BeyondText,
    Findings,
    LayerGain,
    ProbeName,
    Reads,
    Role,
)


def baselines_of(task: TaskEvidence) -> list[str]:
    return [name for name in BASELINES if name in task.stored.probes]


def score_baselines(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    baselines = [
        Baseline(
            *task.about,
            name,
            score(task.test, task.answers(name)),
            task.mean(lambda fold: fold.dev_scores, name),
            task.c(name),
        )
        for name in baselines_of(task)
    ]
    return Findings(baselines=baselines)


def gains_over_text(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    """What each selected set adds to the strongest text baseline, and what each layer does."""
    found = Findings()
    if Role.TEXT not in task.roles:
        return found
    test, text, baseline = task.test, task.answers(Role.TEXT), str(task.usual(Role.TEXT))
    for k in task.evidence.sizes:
        joint, classes = task.answers(Role.with_text(k)), task.stored.classes
        found.beyond_text.append(
            BeyondText(
                *task.about,
                k=k,
                layers=task.layers_of(Role.selected(k)),
                c=task.stored.cs[task.stored_name(Role.with_text(k))],
                baseline=baseline,
                text_macro_f1=score(test, text).macro_f1,
                score=score(test, joint),
                gain=paired_gain(test, classes, joint, text, settings, f"beyond text {k}"),
            )
        )
    for layer in range(task.layers):
        joint = task.answers(ProbeName.of([layer], Reads.WITH_TEXT))
        lead = rival(task.about, test, 1, baseline, (), joint, text, settings)
        found.beyond_text_by_layer.append(LayerGain(*task.about, layer, lead.delta, lead.interval))
    return found
