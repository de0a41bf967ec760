"""Every question of `audit run`, asked of one task."""

from collections.abc import Iterator

from wazn.audit.beyond_text.analysis import gains_over_text
from wazn.audit.beyond_text.baselines import fit_text_baselines, majority_class, strongest
from wazn.audit.beyond_text.conditional import fit_joint_probes
from wazn.audit.inference.summaries import score
from wazn.audit.layers.analysis import against_rivals, analyse_layers
from wazn.audit.layers.probing import fit_layer_sets, set_sizes
from wazn.audit.layers.selection import fit_curve, top_layers
from wazn.audit.meanwhile import is_small, meanwhile
from wazn.audit.probes.kinds import Probe
from wazn.audit.settings import Settings
from wazn.audit.tasks.stored import stored_predictions
from wazn.audit.tasks.task import Task
from wazn.packages import progress
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import Baseline, Embeddings, Findings, Notice, ProbeName, Reads
from wazn.packages.runtime.blas import blas_threads

Answers = dict[str, tuple[Probe | None, Ints]]


def analyse(task: Task, settings: Settings) -> Findings:
    """Fit a task's probes and test them. Verdicts wait for the whole family."""
    with blas_threads(1 if is_small(task, settings) else None):
        training = task.training()
        curve = fit_curve(task, training, settings)
        with_text = meanwhile(_probe_with_text, task, settings, curve.rankings[settings.rank_by])
        by_size = fit_layer_sets(task, training, curve, settings)
        del training  # its kernels may fill the memory
        found = analyse_layers(task, curve, by_size, settings)
        of_text, baselines, joint = with_text()
        found.extend(of_text)
        predictions = {name: answers for name, (_, answers) in baselines.items()}
        found.rivals += against_rivals(task, by_size, predictions, settings)
    if found.beyond_text:
        found.warnings += _text_does_as_well(found, found.beyond_text[0].baseline)
    answers = baselines | {ProbeName.of(s): (curve.probe, a) for s, a in curve.by_set().items()}
    for sets in by_size:
        answers |= {ProbeName.of(s): (sets.probes[s], a) for s, a in sets.predictions.items()}
    contests = [[sets.selected, *sets.controls] for sets in by_size]
    found.predictions.append(stored_predictions(task, answers | joint, contests))
    return found


def _probe_with_text(
    task: Task, settings: Settings, ranking: Floats
) -> tuple[Findings, Answers, Answers]:
    """What the best layers of a ranking add, with the answers of the baselines and joint probes."""
    with progress.task("Fitting the text baselines"):
        texts = fit_text_baselines(task, settings)
    test, about, majority = task.held_out("test"), (task.bundle, task.target), majority_class(task)
    found = Findings(baselines=[Baseline(*about, "majority", score(test, majority))])
    baselines: Answers = {"majority": (None, majority)}
    for text in texts:
        tested = score(test, text.predictions)
        found.baselines.append(Baseline(*about, text.name, tested, text.dev[0], text.probe.penalty))
        baselines[text.name] = text.probe, text.predictions
    if not texts:
        return found, baselines, {}
    text, (best,) = strongest(texts), top_layers(ranking, 1)[0]
    selected = [top_layers(ranking, k)[0] for k in set_sizes(task, settings)]
    with progress.task("Probing the text and the layers together"):
        joint = fit_joint_probes(task, text, best, selected, settings)
        found.extend(gains_over_text(task, text, joint, selected, settings))
    named = {ProbeName.of(s, Reads.WITH_TEXT): (j.probe, j.predictions) for s, j in joint.items()}
    return found, baselines, dict(named)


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
