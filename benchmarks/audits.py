"""Whole audits, by the command and from Python, beside scikit-learn on the same states.

Run as `python -m benchmarks.audits [CASE...]`. scikit-learn is counted in fits
of one set of four layers, by its usual pipeline with enough iterations to meet its own tolerance.
It gets the states in float32, as they are stored, which is its quicker path.
"""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import SCRATCH, call, command, header, row, seconds, shared
from benchmarks.inputs import QWEN, pilot_bundle
from benchmarks.treebank_words import treebank_bundle
from wazn.audit.contrast.command import contrast_conditions
from wazn.audit.run import run_audit
from wazn.audit.selection.controls import draw_controls
from wazn.audit.settings import Settings
from wazn.builder.importing import import_states
from wazn.packages.bundle import open_bundle


def scikit_learn(path: Path, sets: int, c: float = 1.0) -> float:
    """The mean seconds of a fit and its test predictions, once the states are in memory."""
    with open_bundle(path) as bundle:
        items, times = bundle.to_frame(), []
        train, test = ((items["split"] == name).to_numpy() for name in ("train", "test"))
        y = items["pos"].to_numpy(str)[train]
        for layers in draw_controls(range(bundle.layers), 4, sets, np.random.default_rng(0)):
            X = np.hstack([bundle.states(layer) for layer in layers])
            model = make_pipeline(StandardScaler(), LogisticRegression(alpha=1 / c, max_iter=5_000))
            times.append(seconds(lambda m=model, X=X: m.fit(X[train], y).predict(X[test])))
    return float(np.mean(times))


def controls_in(report: Path) -> str:
    comparisons = json.loads((report / "report.json").read_bytes())["comparisons"]
    return ", ".join(f"{one['controls']['count']:,}" for one in comparisons)


def small() -> None:
    """The pilot's items with made-up states."""
    header("1,416 × 12 × 32", "Import, s", "Audit, s", "Both from Python, s", "Controls")
    items = list(map(json.loads, shared().read_bytes().splitlines()))
    labels = [item["pos"] for item in items]
    word = np.unique([item["surface"] for item in items], return_inverse=True)[1]
    signal = np.eye(32)[np.unique(labels, return_inverse=True)[1], None]
    noise = np.random.default_rng(0).normal(size=(len(labels), 12, 32))
    strength = np.sin(np.linspace(0, 3, 12))[:, None]
    for title, states in [
        ("Plain in every layer, and one state for each word", noise[word] + 6 * signal),
        ("Independent layers", noise + strength * signal),
        ("Each layer adds to the last", (noise + strength * signal).cumsum(axis=1)),
    ]:
        (folder := SCRATCH / title).mkdir()
        np.save(array := folder / "states.npy", states.astype(np.float32))
        bundle, again = folder / "a.h5", folder / "b.h5"
        importing = command("wazn", "import", "--data", shared(), "--states", array, "-o", bundle)
        auditing = command("audit", "run", bundle, "-o", folder / "a")
        python = call(import_states, shared(), array, again) + call(run_audit, again, folder / "b")
        row(title, importing.seconds, auditing.seconds, python, controls_in(folder / "a"))


def treebank() -> None:
    """The default audit, and a contrast of two layers."""
    bundle = treebank_bundle()
    header("8,889 words, 16 classes, 30 × 576", "Seconds", "Peak GB", "In scikit-learn's fits")
    row("scikit-learn, one set of four", fit := scikit_learn(bundle, 1), "", 1)
    cost = command("audit", "run", bundle, "-o", report := SCRATCH / "treebank")
    row(f"`audit run`, with {controls_in(report)} controls", *cost, cost.seconds / fit)
    given = ["--layers", 12, "--layers", 29, "-o", SCRATCH / "contrast"]
    cost = command("audit", "contrast", bundle, *given)
    row("`audit contrast` of two layers", *cost, cost.seconds / fit)


def exhaustive() -> None:
    """All 20,475 sets of four at C = 1, with all else that the command does."""
    bundle = pilot_bundle(QWEN)
    header("The pilot's split, 28 × 1,024", "Seconds", "Peak GB", "scikit-learn's time over ours")
    row("scikit-learn, one set of four", fit := scikit_learn(bundle, 12), "", "")
    given = ["--k", 4, "--controls", "all", "--c", 1, "-o", SCRATCH / "exhaustive"]
    cost = command("audit", "run", bundle, *given)
    row("`audit run --k 4 --controls all --c 1`", *cost, 20_475 * fit / cost.seconds)


def from_python() -> None:
    """The two long cases again, and the contrast."""
    header("From Python", "Seconds")
    row("The treebank", call(run_audit, treebank_bundle(), SCRATCH / "1"))
    row(
        "Its contrast", call(contrast_conditions, treebank_bundle(), SCRATCH / "2", layers=[12, 29])
    )
    every_set = Settings(k=4, controls="all", c=1)
    row("All sets of four", call(run_audit, pilot_bundle(QWEN), SCRATCH / "3", every_set))


CASES = {case.__name__: case for case in (small, treebank, exhaustive, from_python)}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name]()
