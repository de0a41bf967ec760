"""Every question of `audit run`, asked of one task."""

from collections.abc import Iterator

from wazn.audit.beyond_text.analysis import gains_over_text
from wazn.audit.beyond_text.baselines import fit_text_baselines, majority_class, strongest
from wazn.audit.beyond_text.conditional import fit_joint_probes
from wazn.audit.inference.summaries import score
from wazn.audit.layers.analysis import analyse_layers
from wazn.audit.layers.probing import fit_layer_sets
from wazn.audit.layers.selection import fit_curve, top_layers
from wazn.audit.probes.kinds import Probe
from wazn.audit.settings import Settings
from wazn.audit.tasks.stored import stored_predictions
from wazn.audit.tasks.task import Task
from wazn.packages import progress
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import Baseline, Embeddings, Findings, Notice, ProbeName, Reads


def analyse(task: Task, settings: Settings) -> Findings:
    """Fit a task's probes and test them. Verdicts wait for the whole family."""
    curve, by_size = fit_layer_sets(task, settings)
    with progress.task("Fitting the text baselines"):
        texts = fit_text_baselines(task, settings)
    answers: dict[str, tuple[Probe | None, Ints]] = {"majority": (None, majority_class(task))}
    answers |= {text.name: (text.probe, text.predictions) for text in texts}
    found = analyse_layers(task, curve, by_size, {n: a for n, (_, a) in answers.items()}, settings)
    test, about = task.held_out("test"), (task.bundle, task.target)
    found.baselines = [
        Baseline(*about, "majority", score(test, answers["majority"][1])),
        *(
            Baseline(*about, t.name, score(test, t.predictions), t.dev[0], t.probe.penalty)
            for t in texts
        ),
    ]
    answers |= {ProbeName.of(layer): (curve.probe, a) for layer, a in curve.by_set().items()}
    for sets in by_size:
        answers |= {ProbeName.of(s): (sets.probes[s], a) for s, a in sets.predictions.items()}
    if texts:
        text, selected = strongest(texts), [sets.selected for sets in by_size]
        (best,), _ = top_layers(curve.rankings[settings.rank_by], 1)
        with progress.task("Probing the text and the layers together"):
            joint = fit_joint_probes(task, text, best, selected, settings)
            found.extend(gains_over_text(task, text, joint, selected, settings))
        answers |= {
            ProbeName.of(s, Reads.WITH_TEXT): (j.probe, j.predictions) for s, j in joint.items()
        }
        found.warnings += _text_does_as_well(found, text.name)
    contests = [[sets.selected, *sets.controls] for sets in by_size]
    found.predictions.append(stored_predictions(task, answers, contests))
    return found


def analyse_embeddings(task: Task, settings: Settings) -> Findings:
    """The point at which the layers' curve starts, for a task on the embeddings."""
    curve = fit_curve(task, task.training(), settings)
    (answers,), (dev_macro_f1,) = curve.test_predictions, curve.rankings["dev"].tolist()
    tested = score(task.held_out("test"), answers)
    return Findings(
        embeddings=[Embeddings(task.bundle, task.target, dev_macro_f1, tested)],
        predictions=[stored_predictions(task, {ProbeName.of([0]): (curve.probe, answers)})],
    )


def _text_does_as_well(found: Findings, name: str) -> Iterator[Notice]:
    if all(rival.interval[0] <= 0 for rival in found.rivals if rival.name == name):
        text = next(baseline for baseline in found.baselines if baseline.name == name)
        best = max(comparison.score.correct for comparison in found.comparisons)
        message = (
            f"With no model at all, the text gets {text.score.correct:,} of "
            f"{text.score.tested:,} test items right. The selected layers by themselves get "
            f"{best:,} at best, and are not reliably better than the text in macro-F1."
        )
        yield Notice("text-baseline-not-beaten", message, text.bundle, text.target)
