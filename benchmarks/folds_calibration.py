"""How often the intervals of folds miss, on whole studies that are drawn and really fitted.

Run as `python -m benchmarks.folds_calibration [STUDIES [WORDS...]]`. A study is some roots of a
pool of real words in mBERT. Its probes also answer other roots of the pool, and their mean gain
there is the truth. The three "layers" are two random sets of 64 features of layer 6, and noise.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from benchmarks.harness import header, row
from benchmarks.inputs import pool_bundle
from wazn.audit.fitting.evidence import stored_predictions
from wazn.audit.fitting.joint import JointTask, add_tuned
from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.record import Record, fit_folds
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.folds import split_task
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.fitting.text import add_text_baselines
from wazn.audit.inference.scoring import MACRO_F1, HeldOut
from wazn.audit.inference.summaries import bare_gain
from wazn.audit.questions.beyond_text import gain_in_bits
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import Settings
from wazn.packages.bundle import load_bundle
from wazn.packages.report.findings import Evidence, ProbeName, Purpose, Role
from wazn.packages.splits import UNUSED

STUDIES = {150: 120, 300: 120, 1_416: 40}
WIDTH, TRUTH_WORDS = 64, {150: 2_000, 300: 3_000, 1_416: 8_000}
SETTINGS = Settings()
HALVES, NOISE = ("layers 0", "layers 1"), "layers 2"
WITH_NOISE = "text + noise"
QUESTIONS = {
    "The chosen layer over the text": (Role.with_text(1), [Role.TEXT]),
    "Noise over the text": (WITH_NOISE, [Role.TEXT]),
    "Two equal layers": (HALVES[0], [HALVES[1]]),
    "The chosen layer over all": (Role.BEST_LAYER, [*HALVES, NOISE]),
}
BITS = "The first, in bits"


class Outcome(NamedTuple):
    delta: float
    low: float
    high: float
    truth: float


@cache
def pool(labels: str) -> Task:
    """Two classes tell nouns from the rest, and many join the part of speech and the gender."""
    bundle = load_bundle(pool_bundle())
    task = load_task(bundle, "pool", "pos", bundle.view())
    columns = [task.items[name] for name in ("pos", "gender")]
    named = {
        "two": [str(pos == "NOUN") for pos in task.items["pos"]],
        "many": list(map(" ".join, zip(*columns, strict=True))),
    }
    layer = task.states.read(6)
    return replace(
        task.with_column("pos", named[labels]), states=replace(task.states, read=lambda _: layer)
    )


def draw(task: Task, words: int, rng: np.random.Generator) -> tuple[list[Task], np.ndarray]:
    """A study's folds, each of which also tests the words that give the truth."""
    names, group = np.unique(task.groups, return_inverse=True)
    order = np.argsort(rng.permutation(len(names))[group], kind="stable")
    study = np.sort(order[:words])
    rest = order[words:][group[order[words:]] != group[order[words - 1]]][: TRUTH_WORDS[words]]
    real = task.states.read(0)
    features = rng.permutation(real.shape[1])[: 2 * WIDTH].reshape(2, -1)
    layers = [*(real[:, f] for f in features), rng.standard_normal((len(real), WIDTH), np.float32)]
    task = replace(task, states=replace(task.states, layers=3, read=layers.__getitem__))
    own = np.resize(["train"] * 5 + ["dev", "test"], words).tolist()
    settings = replace(SETTINGS.tasks, seed=int(rng.integers(1 << 30)), folds=7)
    folds = []
    for fold in split_task(
        task.take(study.tolist()).with_column("split", own), True, settings
    ).folds:
        split = np.full(len(task.items), UNUSED)
        split[study], split[rest] = fold.items["split"], "test"
        folds.append(task.with_column("split", split.tolist()))
    return folds, np.isin(np.arange(len(task.items)), rest)


def fit(record: Record, resources: Resources) -> None:
    record.add_curve(LayerProbes(record.task, SETTINGS.probing, resources))
    text = add_text_baselines(record, SETTINGS.probing, resources)
    joint = JointTask(record.task, text, resources)
    add_tuned(record, joint, (2,), WITH_NOISE, SETTINGS.probing)
    best = record.fold.roles[Role.BEST_LAYER]
    add_tuned(record, joint, ProbeName.stored(best).layers, Role.with_text(1), SETTINGS.probing)


def apart(record: Record, is_rest: np.ndarray) -> tuple[Record, Record]:
    """A fold's record on the study's own words, and on the rest."""
    task, parts = record.task, []
    tested = task.split("test")
    for kept in (~is_rest, is_rest):
        split = np.array(task.items["split"])
        split[tested[~kept[tested]]] = UNUSED
        part = Record(task.with_column("split", split.tolist()))
        part.fold = replace(record.fold, split=part.fold.split)
        part.probes = record.probes
        part.answers = {name: said[kept[tested]] for name, said in record.answers.items()}
        part.bits = {name: costs[kept[tested]] for name, costs in record.bits.items()}
        parts.append(part)
    return parts[0], parts[1]


def outcomes(task: Task, words: int, seed: int) -> Iterator[tuple[str, Outcome]]:
    folds, is_rest = draw(task, words, np.random.default_rng([words, seed]))
    own, rest = zip(
        *(apart(r, is_rest) for r in fit_folds(folds, fit, Resources().quiet())), strict=True
    )
    study = TaskEvidence(stored_predictions(own, Evidence(Purpose.AUDIT)))
    truth = rest[0].task.labels[rest[0].task.split("test")]
    scored = np.isin(truth, study.test.classes)
    beyond = HeldOut(truth[scored], np.zeros(scored.sum()))

    def true_score(probe: str) -> float:
        said = [part.answers[part.fold.roles.get(probe, probe)][scored] for part in rest]
        return float(beyond.metrics(np.stack(said))[:, MACRO_F1].mean())

    def true_bits(probe: str) -> float:
        return float(np.mean([part.bits[part.fold.roles[probe]][scored] for part in rest]))

    for name, (first, controls) in QUESTIONS.items():
        gain = bare_gain(
            study.test, study.answers(first), np.stack(list(map(study.answers, controls)))
        )
        true_gain = true_score(first) - np.mean(list(map(true_score, controls)))
        yield name, Outcome(gain.delta, *gain.interval, true_gain)
    bits = gain_in_bits(study, 1)
    yield (
        BITS,
        Outcome(bits.delta, *bits.interval, true_bits(Role.TEXT) - true_bits(Role.with_text(1))),
    )


def rate(misses: np.ndarray) -> str:
    """With the upper end of its one-sided 95% interval."""
    most = stats.binomtest(int(misses.sum()), len(misses), alternative="less").proportion_ci().high
    return f"{misses.mean():.1%} ({most:.1%})"


def print_row(*names: object, found: list[Outcome], scale: float = 100) -> None:
    _, low, high, truth = np.array(found).T
    half_width = scale * float((high - low).mean()) / 2
    row(
        *names,
        len(found),
        scale * float(truth.mean()),
        half_width,
        rate(low > truth),
        rate(high < truth),
    )


if __name__ == "__main__":
    count, *sizes = map(int, sys.argv[1:] or [0])
    header(
        "Words", "Classes", "Question", "Studies", "True gain", "Half-width", "Too high", "Too low"
    )
    pooled: dict[str, list[Outcome]] = {}
    for words in sizes or STUDIES:
        for labels in ("two", "many"):
            cell: dict[str, list[Outcome]] = {}
            for seed in range(count or STUDIES[words]):
                for name, outcome in outcomes(pool(labels), words, seed):
                    cell.setdefault(name, []).append(outcome)
            for name, found in cell.items():
                print_row(words, labels, name, found=found, scale=1 if name == BITS else 100)
                pooled.setdefault(name, []).extend(found)
    for name, found in pooled.items():
        print_row("All", "both", name, found=found, scale=1 if name == BITS else 100)
