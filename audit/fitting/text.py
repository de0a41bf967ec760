"""What can be predicted with no model: the commonest class, and probes on the text itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from wazn.audit.fitting.evidence import Record
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.penalties import DevScore, search_penalty
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.probes.text_features import (
    feature_matrix,
    neighbour_features,
    ngrams,
    without_twins,
    word_features,
)
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import ProbeSettings
from wazn.packages.arrays import Ints
from wazn.packages.report.findings import Role
from wazn.packages.tables.table import Table

_PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)
"""Values of C. Features of 0 and 1 bear a weaker penalty than a layer's standardised ones."""

Features = tuple[str, ...]


@dataclass(frozen=True)
class TextBaseline:
    """A logistic regression on features of the text."""

    name: str
    features: sparse.csr_array
    rows: Ints
    """Each item's row of the features."""
    probe: Probe
    dev: DevScore
    predictions: Ints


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
        record.fold.dev_scores[text.name] = text.dev[0]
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
            baselines.append(_fit(name, features, task, settings, resources))
    return baselines


def strongest(baselines: Sequence[TextBaseline]) -> TextBaseline:
    """The best on dev, and the simplest among equals."""
    return max(baselines, key=lambda baseline: baseline.dev)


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
            rest: tuple(f"prompt {gram}" for gram in set(ngrams(rest))) for rest in set(rests)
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
    task: Task,
    settings: ProbeSettings,
    resources: Resources,
) -> TextBaseline:
    distinct = {names: row for row, names in enumerate(dict.fromkeys(features))}
    rows = np.array([distinct[names] for names in features])
    train, dev, test = map(task.split, ("train", "dev", "test"))
    matrix = without_twins(feature_matrix(list(distinct), rows[train]), rows[train])
    prober = Prober(TrainingSet(lambda _: matrix, [0], rows[train], task.labels[train]), resources)
    probes = [Probe("logistic", c) for c in ([settings.c] if settings.c else _PENALTIES)]
    probe, best = search_penalty(prober, [(0,)], probes, task.held_out("dev"), rows[dev])
    return TextBaseline(
        name, matrix, rows, probe, best, prober.predict([(0,)], rows[test], probe)[0]
    )
