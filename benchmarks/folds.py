"""What folds gain over one split, and what they cost beside a nested cross-validation.

The peer is what a user would write for the layer curve alone: scikit-learn on the same folds, with
C chosen for each layer on the fold's dev. It gets float32 states, which is its quicker path.
"""

import json
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import MBERT, SCRATCH, call, command, header, row, seconds
from benchmarks.inputs import pilot_bundle
from wazn.audit.fitting.probes.kinds import KINDS
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.builder.build import build_bundle
from wazn.packages.bundle import open_bundle
from wazn.packages.splits import SPLITS
from wazn.reports.report import load_report

TUTORIAL = Path(__file__).parents[1] / "docs" / "examples" / "plurals.csv"


def nested_curve(bundle: Path, report: Path) -> float:
    """Its seconds, once the states are in memory. Each fit starts from the last."""
    (stored, *_), penalties = load_report(report).predictions, KINDS["logistic"].penalties
    with open_bundle(bundle) as opened:
        layers = [opened.states(layer) for layer in range(opened.layers)]
        y = np.array(opened.items[stored.target])

    def work() -> None:
        for fold in stored.evidence.folds:
            train, dev, test = (np.array(fold.splits()) == name for name in SPLITS)
            for states in layers:
                X = StandardScaler().fit(states[train]).transform(states)
                model, best = LogisticRegression(warm_start=True, max_iter=1_000), np.inf
                for c in penalties:
                    model.set_params(alpha=1 / c).fit(X[train], y[train])
                    loss = log_loss(y[dev], model.predict_proba(X[dev]), labels=model.classes_)
                    if loss < best:
                        best, _ = loss, model.predict(X[test])

    return seconds(work)


def measure(title: str, bundle: Path) -> None:
    for folds in (1, 7):
        report = SCRATCH / f"{bundle.stem}-{folds}"
        cost = command("audit", "run", bundle, "--folds", folds, "-o", report)
        python = call(run_audit, bundle, report.with_suffix(".again"), Settings(folds=folds))
        gain = json.loads((report / "report.json").read_bytes())["beyond_text"][0]
        low, high = gain["interval"]
        peer = nested_curve(bundle, report) if folds > 1 else ""
        row(title, folds, 100 * (high - low), 100 * gain["detectable"], *cost, python, peer)


if __name__ == "__main__":
    header(
        *("Words in mBERT", "Folds", "Interval's width", "Detectable"),
        *("Command, s", "Peak GB", "Python, s", "scikit-learn's curve, s"),
    )
    measure(
        "The tutorial's 300",
        build_bundle(TUTORIAL, SCRATCH / "plurals.h5", model=MBERT, target="number"),
    )
    measure("The pilot's 1,416", pilot_bundle("mBERT"))
