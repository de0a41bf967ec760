"""What can be predicted with no model: the commonest class, and probes on the text itself."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.penalties import DevScore, search_penalty
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.record import Record
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.text_matrices import TextMatrix, text_matrices
from wazn.audit.settings import ProbeSettings
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import Role
from wazn.packages.splits import SPLITS

_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)
"""Values of C. Features of 0 and 1 bear a weaker penalty than a layer's standardised ones."""
_COUNT_WEIGHTS = (0.3, 10.0)
"""The few counts of letters are lost among the other features unless they weigh much more. Where
the label doesn't go by them, that weight does harm, so dev chooses."""


@dataclass(frozen=True)
class TextBaseline:
    """A logistic regression on features of the text."""

    name: str
    features: sparse.csr_array
    rows: Ints
    """Each item's row of the features."""
    count_weight: float
    probe: Probe
    dev: DevScore
    predictions: Ints
    test_scores: Floats


def add_text_baselines(
    record: Record, settings: ProbeSettings, resources: Resources
) -> TextBaseline | None:
    """Record the commonest class and every text baseline, and give the strongest of those."""
    task = record.task
    commonest = np.bincount(task.labels[task.split("train")]).argmax()
    record.add("majority", None, np.full(len(task.split("test")), commonest))
    baselines = fit_text_baselines(task, settings, resources)
    if not baselines:
        return None
    for text in baselines:
        record.add(text.name, text.probe, text.predictions)
        record.add_bits(text.name, text.test_scores)
        record.fold.dev_scores[text.name] = text.dev.macro_f1
        record.fold.dev_bits[text.name] = text.dev.loss
    record.fold.roles[Role.TEXT] = strongest(baselines).name
    return strongest(baselines)


def fit_text_baselines(
    task: Task, settings: ProbeSettings, resources: Resources
) -> list[TextBaseline]:
    """One for each of the task's `text_matrices`."""
    baselines: list[TextBaseline] = []
    for text in text_matrices(task.items):
        if baselines and text.rows is baselines[-1].rows:  # it adds no feature
            baselines.append(replace(baselines[-1], name=text.name))
            continue
        weights = [baselines[0].count_weight] if baselines else _COUNT_WEIGHTS
        baselines.append(strongest(_fit(text, w, task, settings, resources) for w in weights))
    return baselines


def strongest(baselines: Iterable[TextBaseline]) -> TextBaseline:
    """The likeliest on dev, and the simplest among equals."""
    return min(baselines, key=lambda baseline: baseline.dev.loss)


def _fit(
    text: TextMatrix, weight: float, task: Task, settings: ProbeSettings, resources: Resources
) -> TextBaseline:
    train, dev, test = (text.rows[task.split(split)] for split in SPLITS)
    matrix, labels = text.for_training(train, weight), task.labels[task.split("train")]
    prober = Prober(TrainingSet(lambda _: matrix, [0], train, labels), resources)
    probes = [Probe("logistic", c) for c in ([settings.c] if settings.c else _PENALTIES)]
    search = search_penalty(prober, [(0,)], probes, task.held_out("dev"), dev, test)
    probe, on_dev, (answers,) = search.best
    return TextBaseline(
        text.name, matrix, text.rows, weight, probe, on_dev, answers, search.test_scores
    )
