"""What can be predicted with no model: the commonest class, and probes on the text itself."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from wazn.audit.fitting.evidence import Record
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.penalties import DevScore, search_penalty
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.probes.text_features import (
    feature_matrices,
    neighbour_features,
    typed_ngrams,
    without_twins,
    word_features,
)
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import ProbeSettings
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import Role
from wazn.packages.splits import SPLITS
from wazn.packages.tables.table import Table

_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)
"""Values of C. Features of 0 and 1 bear a weaker penalty than a layer's standardised ones."""
_COUNT_WEIGHTS = (0.3, 10.0)
"""The few counts of letters are lost among the other features unless they weigh much more. Where
the label doesn't go by them, that weight does harm, so dev chooses."""

Features = tuple[str, ...]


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
    """One for the word, one with its neighbours, and one with all the rest of the prompt.

    Each has the features of the one before it, and is left out where the items lack its text.
    """
    baselines: list[TextBaseline] = []
    features: list[Features] = [()] * len(task.items)
    for name, added in _added_features(task.items):
        features = [old + new for old, new in zip(features, added, strict=True)]
        if baselines and len(set(added)) == 1:  # a fixed instruction tells nothing
            baselines.append(replace(baselines[-1], name=name))
        else:
            weights = [baselines[0].count_weight] if baselines else _COUNT_WEIGHTS
            baselines.append(strongest(_fit(name, features, weights, task, settings, resources)))
    return baselines


def strongest(baselines: Iterable[TextBaseline]) -> TextBaseline:
    """The likeliest on dev, and the simplest among equals."""
    return min(baselines, key=lambda baseline: baseline.dev.loss)


def _added_features(items: Table) -> Iterator[tuple[str, list[Features]]]:
    words, prompts = items.get("surface"), items.get("prompt")
    if any(words):
        of_word = {word: tuple(word_features(word)) for word in set(words)}
        yield "surface-text", [of_word[word] for word in words]
    contexts = list(
        map(_context, words, prompts, *map(items.get, ("sentence", "start", "end")), strict=True)
    )
    if any(contexts):
        yield "context-text", [tuple(neighbour_features(*c)) if c else () for c in contexts]
    if any(prompts):
        rests = [
            " ".join(prompt.rsplit(word, 1)) if word else prompt
            for word, prompt in zip(words, prompts, strict=True)
        ]
        of_rest = {
            rest: tuple(f"prompt {gram}" for gram in set(typed_ngrams(rest))) for rest in set(rests)
        }
        yield "prompt-text", [of_rest[rest] for rest in rests]


def _context(word: str, prompt: str, sentence: str, start: str, end: str) -> tuple[str, str] | None:
    """The text before and after a word in its sentence, unless the model wasn't shown that."""
    if not sentence or (prompt and sentence not in prompt):
        return None
    if start.isdecimal():
        return sentence[: int(start)], sentence[
            int(end) if end.isdecimal() else int(start) + len(word) :
        ]
    first = f" {sentence} ".find(f" {word} ")
    first = sentence.find(word) if first < 0 else first
    return (sentence[:first], sentence[first + len(word) :]) if word and first >= 0 else None


def _fit(
    name: str,
    features: Sequence[Features],
    count_weights: Sequence[float],
    task: Task,
    settings: ProbeSettings,
    resources: Resources,
) -> Iterator[TextBaseline]:
    """One for each weight of the letters' counts."""
    distinct = {names: row for row, names in enumerate(dict.fromkeys(features))}
    rows = np.array([distinct[names] for names in features])
    train, dev, test = (rows[task.split(split)] for split in SPLITS)
    labels = task.labels[task.split("train")]
    probes = [Probe("logistic", c) for c in ([settings.c] if settings.c else _PENALTIES)]
    matrices = feature_matrices(list(distinct), train, count_weights)
    for weight, whole in zip(count_weights, matrices, strict=True):
        matrix = without_twins(whole, train)
        prober = Prober(TrainingSet([matrix].__getitem__, [0], train, labels), resources)
        search = search_penalty(prober, [(0,)], probes, task.held_out("dev"), dev, test)
        probe, on_dev, (answers,) = search.best
        yield TextBaseline(name, matrix, rows, weight, probe, on_dev, answers, search.test_scores)
