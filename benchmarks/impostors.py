"""How often a verdict on probes is earned by an impostor, and by the true case beside it.

Run as `python -m benchmarks.impostors [DRAWS]`. Each draw is a new study of 400 made-up words,
which is imported and audited with the default settings, at K = 1.
"""

import logging
import sys
from collections.abc import Callable

import numpy as np

from benchmarks.harness import SCRATCH, header, row
from tests import synthetic
from tests.audit.test_beyond_text import LETTERS
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.builder.data.user_data import Reading

WORDS, DRAWS = 400, 20

Rng = np.random.Generator
Study = tuple[dict[str, list[str]], np.ndarray]
"""Its columns, and its one layer of states."""


def spellings(rng: Rng) -> list[str]:
    return ["".join(rng.choice(LETTERS, 5)) for _ in range(WORDS)]


def showing(labels: np.ndarray, rng: Rng, strength: float = 3) -> np.ndarray:
    return rng.normal(size=(WORDS, 8)) + strength * np.eye(8)[labels.astype(int)]


def typing(rng: Rng, is_true: bool) -> Study:
    labels, others = rng.integers(2, size=(2, WORDS))
    marks = np.array(["\u0651\u064e", "\u064e\u0651"])[others if is_true else labels]
    words = [word + mark for word, mark in zip(spellings(rng), marks, strict=True)]
    return {"surface": words, "pos": labels.tolist()}, showing(labels, rng)


def counts(rng: Rng, is_true: bool) -> Study:
    words = spellings(rng)
    shown, hidden = (
        np.array([[word.count(letter) for letter in LETTERS] for word in spelt])
        for spelt in (words, spellings(rng))
    )
    states = hidden if is_true else shown
    return {"surface": words, "pos": (states @ (np.arange(len(LETTERS)) % 3) >= 5).tolist()}, states


def unknown_roots(rng: Rng, is_true: bool) -> Study:
    root = np.arange(WORDS) // 5
    labels = rng.integers(2, size=WORDS)[root]
    identity = rng.normal(size=(WORDS, 128))[root] + rng.normal(size=(WORDS, 128)) / 10
    roots = [f"r{n}" if rng.random() < 0.6 else "" for n in root]
    columns = {"surface": spellings(rng), "root": roots, "pos": labels.tolist()}
    return columns, showing(labels, rng) if is_true else identity


def mix(rng: Rng, is_true: bool) -> Study:
    labels = rng.integers(2, size=WORDS)
    away = rng.random(WORDS) < np.where(labels, 0.15, 0.85)
    states = showing(np.where(away, 1 - labels, labels) if is_true else labels, rng, 1.5)
    return {"surface": spellings(rng), "pos": labels.tolist(), "away": away.tolist()}, states


CASES: dict[str, Callable[[Rng, bool], Study]] = {
    "A gain over the text that is only the order of two marks": typing,
    "A gain that is only the counts of letters": counts,
    "A gain on new roots, where 40% of the roots are blank": unknown_roots,
    "A loss in a transfer that is only another mix of classes": mix,
}


def is_earned(case: Callable[[Rng, bool], Study], is_true: bool, seed: int) -> bool:
    columns, states = case(np.random.default_rng(seed), is_true)
    columns = {"root": [f"r{n}" for n in range(WORDS)], "prompt": columns["surface"]} | columns
    rows = [{name: str(cells[i]) for name, cells in columns.items()} for i in range(WORDS)]
    path = SCRATCH / f"{case.__name__}-{is_true}-{seed}.h5"
    synthetic.bundle(
        path, rows, states[:, None].astype(np.float32), folds=True, reading=Reading(fill=False)
    )
    train_on = "away=False" if "away" in columns else None
    found = run_audit(path, settings=Settings(draws=999, train_on=train_on))
    return (
        found.transfer[0].verdict == "worse"
        if train_on
        else found.beyond_text[0].verdict == "supported"
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    draws = int(sys.argv[1]) if sys.argv[1:] else DRAWS
    header("The impostor", "It earns the verdict", "The true case does")
    for title, case in CASES.items():
        earned = (
            f"{sum(is_earned(case, is_true, seed) for seed in range(count))} of {count}"
            for is_true, count in [(False, draws), (True, draws // 4)]
        )
        row(title, *earned)
