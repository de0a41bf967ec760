"""From the conditional probes' predictions to findings."""

from collections.abc import Mapping, Sequence

from wazn.audit.beyond_text.baselines import TextBaseline
from wazn.audit.beyond_text.conditional import JointProbe
from wazn.audit.inference.summaries import paired_gain, rival, score
from wazn.audit.probes.fitting import LayerSet
from wazn.audit.settings import Settings
from wazn.audit.tasks.task import Task
from wazn.packages.report.findings import BeyondText, Findings, LayerGain


def gains_over_text(
    task: Task,
    text: TextBaseline,
    joint: Mapping[LayerSet, JointProbe],
    selected: Sequence[LayerSet],
    settings: Settings,
) -> Findings:
    """What each selected set adds to the text, and what each layer does. Verdicts come later."""
    found, test, about = Findings(), task.held_out("test"), (task.bundle, task.target)
    text_macro_f1 = score(test, text.predictions).macro_f1
    for layers in selected:
        answers, purpose = joint[layers].predictions, f"beyond text {len(layers)}"
        found.beyond_text.append(
            BeyondText(
                *about,
                k=len(layers),
                layers=layers,
                c=joint[layers].probe.penalty,
                baseline=text.name,
                text_macro_f1=text_macro_f1,
                score=score(test, answers),
                gain=paired_gain(test, task.classes, answers, text.predictions, settings, purpose),
            )
        )
    for layer in range(task.layers):
        lead = rival(
            about, test, 1, text.name, (), joint[layer,].predictions, text.predictions, settings
        )
        found.beyond_text_by_layer.append(LayerGain(*about, layer, lead.delta, lead.interval))
    return found
