"""What does the text give with no model, and what do the layers add to it?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wazn.audit.inference.comparison import judge_family, nearby_gain
from wazn.audit.inference.estimates import Estimates
from wazn.audit.inference.summaries import bare_gain, paired_gain, score
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.report.findings import (
    BASELINES,
    Baseline,
    BeyondText,
    Estimate,
    Findings,
    LayerGain,
    Nearby,
    ProbeName,
    Reads,
    Role,
    Verdict,
)
from wazn.packages.report.findings.probe_names import STRONGER, WEAKER, at_penalty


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
            task.mean(lambda fold: fold.dev_bits, name),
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
    text_macro_f1 = score(test, text).macro_f1
    for k in task.evidence.sizes:
        joint, classes = task.answers(Role.with_text(k)), task.stored.classes
        found.beyond_text.append(
            BeyondText(
                *task.about,
                k=k,
                layers=task.layers_of(Role.selected(k)),
                c=task.stored.cs[task.stored_name(Role.with_text(k))],
                baseline=baseline,
                text_macro_f1=text_macro_f1,
                score=score(test, joint),
                gain=paired_gain(test, classes, joint, text, settings, f"beyond text {k}"),
                bits=gain_in_bits(task, k),
                lead_alone=score(test, task.answers(Role.selected(k))).macro_f1 - text_macro_f1,
                nearby=list(_nearby(task, k, settings.margin)),
            )
        )
    for layer in range(task.layers):
        joint = task.answers(ProbeName.of([layer], Reads.WITH_TEXT))
        gain = bare_gain(test, joint, text[None])
        found.beyond_text_by_layer.append(LayerGain(*task.about, layer, gain.delta, gain.interval))
    return found


def judge_gains(family: Sequence[BeyondText], margin: float) -> list[BeyondText]:
    """A gain is not ruled out where the joint probe has plainly failed to use its layers.

    That is so if they include a supported set, or lead the text by the margin on their own.
    """
    judged = judge_family(family, margin)
    supported = [row for row in judged if row.verdict is Verdict.SUPPORTED]
    for index, row in enumerate(judged):
        is_unused = any(map(row.includes, supported)) or (row.lead_alone or 0) >= margin
        if row.verdict is Verdict.NOT_SUPPORTED and is_unused:
            judged[index] = replace(row, verdict=Verdict.INCONCLUSIVE)
    return judged


def gain_in_bits(task: TaskEvidence, k: int) -> Estimate:
    alone, joint = (task.stored.bits[task.stored_name(r)] for r in (Role.TEXT, Role.with_text(k)))
    saved = Estimates.of_items(task.test, (alone - joint)[:, None])
    # With one sentence or group, nothing is known but that no label costs more than these.
    ((low, high),) = saved.intervals().clip(-joint.max(), alone.max()).tolist()
    return Estimate(float(saved.values[0]), (low, high))


def _nearby(task: TaskEvidence, k: int, margin: float) -> Iterator[Nearby]:
    text = task.answers(Role.TEXT)
    for step in (STRONGER, WEAKER):
        if (role := at_penalty(Role.with_text(k), step)) in task.roles:
            yield nearby_gain(step, bare_gain(task.test, task.answers(role), text[None]), margin)
