"""One question of the root-and-pattern study, at every layer of one site."""

from wazn.audit.inference.summaries import against_chance, score
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.bundle import View
from wazn.packages.report.findings import CurvePoint, Findings, FollowUp, Reads, Role, StudyCurve


def score_curve(task: TaskEvidence, settings: InferenceSettings) -> Findings:
    test, source, on_dev = task.test, task.stored.source, task.ranking("dev").tolist()
    chances = against_chance(test, task.curve, task.rows, settings)
    points = [
        CurvePoint(layer, on_dev[layer], score(test, answers), *chances[layer])
        for layer, answers in enumerate(task.curve)
    ]
    follow_ups = []
    for name in task.stored.names:
        if name.reads is Reads.PERCEPTRON:
            answers = task.answers(name)
            ((_, p),) = against_chance(test, answers[None], task.rows, settings)
            follow_ups.append(FollowUp(name.layers[0], score(test, answers), p))
    curve = StudyCurve(
        *task.about,
        source["kind"],
        source["lexicality"],
        site=View.parse(source["view"]).site.value,
        held_out=task.evidence.held_out[0],
        classes=len(test.classes),
        text_macro_f1=score(test, task.answers(Role.TEXT)).macro_f1,
        peak_layer=task.layers_of(Role.BEST_LAYER)[0],
        points=points,
        follow_ups=follow_ups,
    )
    return Findings(curves=[curve])
