"""Does the model encode the label, or does the probe do the work? Two checks from the literature.

Hewitt and Liang, "Designing and Interpreting Probes with Control Tasks" (2019); Voita and Titov,
"Information-Theoretic Probing with Minimum Description Length" (2020).
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from wazn.audit.fitting.probes.kinds import KINDS, Probe
from wazn.audit.fitting.probes.penalties import code_lengths
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.record import Record
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.settings import ProbeSettings
from wazn.packages.report.findings import LayerSet, ProbeName
from wazn.packages.runtime.digests import seeded_hash

MIN_SHARED_WORDS = 0.1
"""The share of test items whose word must be in train for a control task to tell anything."""

_FRACTIONS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


def measure_capacity(
    record: Record, selected: Sequence[LayerSet], settings: ProbeSettings, resources: Resources
) -> None:
    """Record the control task and the online code, for each layer and each selected set."""
    task = record.task
    sets = [*((layer,) for layer in range(task.layers)), *selected]
    probes = {layers: record.probes[ProbeName.of(layers)] for layers in sets}
    for layers, accuracy in control_accuracies(task, probes, settings.seed, resources).items():
        record.fold.control_accuracy[ProbeName.of(layers)] = accuracy
    if not KINDS[settings.kind].gives_logits:  # a code needs probabilities
        probes = dict.fromkeys(probes, Probe("logistic", settings.c or 1.0))
    for layers, times in compression(task, probes, settings.seed, resources).items():
        record.fold.compression[ProbeName.of(layers)] = times


def shared_word_share(task: Task) -> float:
    """The share of test items whose word also occurs in train."""
    words = np.array(task.items.get("surface"))
    trained = set(words[task.split("train")]) - {""}
    return float(np.mean([word in trained for word in words[task.split("test")]]))


def control_accuracies(
    task: Task, probes: Mapping[LayerSet, Probe], seed: int, resources: Resources
) -> dict[LayerSet, float]:
    """Test accuracy when each word has a random label, drawn with the training frequencies.

    Empty where test words are new, since any probe is then at chance by construction.
    """
    if shared_word_share(task) < MIN_SHARED_WORDS:
        return {}
    pool = sorted(task.items[task.target][item] for item in task.split("train"))
    labels = [
        pool[seeded_hash(seed, f"control {word}") % len(pool)] for word in task.items["surface"]
    ]
    control, test = task.with_column(task.target, labels), task.split("test")
    if len({labels[item] for item in task.split("train")}) < 2:
        return {}
    prober = Prober(control.training(), resources)
    accuracies: dict[LayerSet, float] = {}
    for probe, sets in _by_probe(probes).items():
        right = prober.predict(sets, task.rows[test], probe) == control.labels[test]
        accuracies.update(zip(sets, right.mean(axis=1).tolist(), strict=True))
    return accuracies


def compression(
    task: Task, probes: Mapping[LayerSet, Probe], seed: int, resources: Resources
) -> dict[LayerSet, float]:
    """How many times shorter the online code of the training labels is than the uniform code.

    Labels are sent in blocks of whole split groups, each block coded by the probe of the
    blocks before it. `probes` must be logistic.
    """
    train = task.split("train")
    order = train[
        np.argsort(
            [seeded_hash(seed, f"mdl {g}") / 2**64 for g in task.groups[train]], kind="stable"
        )
    ]
    starts = np.flatnonzero(np.r_[True, task.groups[order][1:] != task.groups[order][:-1], True])
    cuts = np.unique([0, *starts[np.searchsorted(starts, np.multiply(_FRACTIONS, len(order)))]])
    classes = len(set(task.labels[train].tolist()))
    layers = sorted(set().union(*probes))
    bits = dict.fromkeys(probes, 0.0)
    for sent, end in pairwise(cuts):
        block = order[sent:end]
        if len(set(task.labels[order[:sent]].tolist())) < 2:
            bits = {key: spent + len(block) * np.log2(classes) for key, spent in bits.items()}
            continue
        prober = Prober(task.training(order[:sent], layers), resources)
        for probe, sets in _by_probe(probes).items():
            scores, seen = prober.scores(sets, task.rows[block], probe), prober.training.classes
            costs = code_lengths(scores, seen, task.labels[block], sent, classes).sum(axis=1)
            bits |= {key: bits[key] + cost for key, cost in zip(sets, costs, strict=True)}
    return {key: float(len(order) * np.log2(classes) / spent) for key, spent in bits.items()}


def _by_probe(probes: Mapping[LayerSet, Probe]) -> dict[Probe, list[LayerSet]]:
    sets = defaultdict(list)
    for layers, probe in probes.items():
        sets[probe].append(layers)
    return sets
