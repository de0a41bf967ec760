"""Every question of `audit run`, asked of one task."""

from collections.abc import Iterator, Mapping, Sequence

from wazn.audit.beyond_text.analysis import gains_over_text
from wazn.audit.beyond_text.baselines import (
    TextBaseline,
    fit_text_baselines,
    majority_class,
    strongest,
)
from wazn.audit.beyond_text.conditional import JointProbe, fit_joint_probes
from wazn.audit.inference.summaries import score
from wazn.audit.layers.analysis import (
    against_rivals,
    compare_with_controls,
    describe_layers,
    measure_quality,
)
from wazn.audit.layers.probing import LayerSets, fit_layer_sets, set_sizes
from wazn.audit.layers.selection import fit_curve, top_layers
from wazn.audit.meanwhile import is_small, meanwhile
from wazn.audit.probes.fitting import LayerSet
from wazn.audit.probes.kinds import Probe
from wazn.audit.settings import Settings
from wazn.audit.tasks.stored import stored_predictions
from wazn.audit.tasks.task import Task
from wazn.packages import progress
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import Baseline, Embeddings, Findings, Notice, ProbeName, Reads
from wazn.packages.runtime.blas import blas_threads


def analyse(task: Task, settings: Settings) -> Findings:
    """Fit a task's probes and test them. Verdicts wait for the whole family."""
    with blas_threads(1 if is_small(task, settings) else None):
        training = task.training()
        curve = fit_curve(task, training, settings)
        with_text = meanwhile(_fit_with_text, task, settings, curve.rankings[settings.rank_by])
        by_size = fit_layer_sets(task, training, curve, settings)
        del training  # its kernels may fill the memory
        quality = meanwhile(measure_quality, task, settings, curve, by_size)
        comparisons = compare_with_controls(task, by_size, settings)
        with progress.task("Probing the text, alone and with the layers"):
            texts, joint = with_text()
        found = _against_baselines(task, by_size, texts, joint, settings)
        with progress.task("Measuring chance and the online code"):
            found.extend(describe_layers(task, curve, comparisons, quality()))
    if texts:
        found.warnings += _text_does_as_well(found, strongest(texts).name)
    answers: dict[str, tuple[Probe | None, Ints]] = {"majority": (None, majority_class(task))}
    answers |= {text.name: (text.probe, text.predictions) for text in texts}
    answers |= {ProbeName.of(layer): (curve.probe, a) for layer, a in curve.by_set().items()}
    for sets in by_size:
        answers |= {ProbeName.of(s): (sets.probes[s], a) for s, a in sets.predictions.items()}
    answers |= {
        ProbeName.of(s, Reads.WITH_TEXT): (j.probe, j.predictions) for s, j in joint.items()
    }
    contests = [[sets.selected, *sets.controls] for sets in by_size]
    found.predictions.append(stored_predictions(task, answers, contests))
    return found


def _fit_with_text(
    task: Task, settings: Settings, ranking: Floats
) -> tuple[list[TextBaseline], dict[LayerSet, JointProbe]]:
    """The text baselines, and the strongest together with the best layers of a ranking."""
    if not (texts := fit_text_baselines(task, settings)):
        return [], {}
    (best,), _ = top_layers(ranking, 1)
    selected = [top_layers(ranking, k)[0] for k in set_sizes(task, settings)]
    return texts, fit_joint_probes(task, strongest(texts), best, selected, settings)


def _against_baselines(
    task: Task,
    by_size: Sequence[LayerSets],
    texts: Sequence[TextBaseline],
    joint: Mapping[LayerSet, JointProbe],
    settings: Settings,
) -> Findings:
    """The baselines' scores, the selected sets' leads over all rivals, and what they add."""
    test, about, majority = task.held_out("test"), (task.bundle, task.target), majority_class(task)
    answers = {"majority": majority} | {text.name: text.predictions for text in texts}
    found = Findings(rivals=list(against_rivals(task, by_size, answers, settings)))
    found.baselines = [
        Baseline(*about, "majority", score(test, majority)),
        *(
            Baseline(*about, t.name, score(test, t.predictions), t.dev[0], t.probe.penalty)
            for t in texts
        ),
    ]
    if texts:
        selected = [sets.selected for sets in by_size]
        found.extend(gains_over_text(task, strongest(texts), joint, selected, settings))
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
