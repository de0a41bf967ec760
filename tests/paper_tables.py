"""Honest papers: tables computed from predictions by scikit-learn, and typos to plant in them."""

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from wazn.audit.claims.check import check_printed
from wazn.audit.claims.schema import Claims


def row_of(labels, selected, controls, digits=2, ddof=0):
    """A row of a claims file, with every figure printed to `digits` decimals."""

    def printed(fraction):
        return f"{100 * fraction:.{digits}f}"

    own, others = np.mean(selected == labels), np.mean(controls == labels, axis=1)
    classes = np.unique(labels)
    by_class = np.array(
        [
            precision_recall_fscore_support(labels, p, labels=classes, zero_division=0)[:3]
            for p in (selected, *controls)
        ]
    )
    changes, wins = by_class[0] - by_class[1:].mean(axis=0), int((others < own).sum())
    return {
        "accuracy": printed(own),
        "control_mean": printed(others.mean()),
        "control_sd": printed(others.std(ddof=ddof)),
        "difference": printed(own - others.mean()),
        "wins": f"{wins}/{len(others)}",
        "percentile": f"{100 * wins / len(others):.0f}",
        "macro_f1_difference": printed(changes[2].mean()),
        "classes": [
            {"name": str(name), "precision": printed(p), "recall": printed(r), "f1": printed(f)}
            for name, (p, r, f) in zip(classes, changes.T, strict=True)
        ],
    }


def honest_paper(rng, items=212, controls=5, digits=2, sd="population"):
    labels = np.r_[0:3, rng.choice(3, items - 3, p=[0.2, 0.63, 0.17])]
    guesses = rng.integers(3, size=(controls + 1, items))
    answers = np.where(rng.random(guesses.shape) < 0.77, labels, guesses)
    row = row_of(labels, answers[0], answers[1:], digits, ddof=sd == "sample")
    protocol = {"controls": controls, "sd": sd}
    return {
        "title": "t",
        "data": {"test": items},
        "protocol": protocol,
        "row": [{"model": "m", "k": 4, **row}],
    }


def failures(paper):
    return [
        check for check in check_printed(Claims.model_validate(paper)) if check.status == "fails"
    ]


def plant_typo(paper, key, rng):
    """Change one digit of one figure, in place."""
    row = paper["row"][0]
    owner = row if key in row else row["classes"][rng.integers(3)]
    text = owner[key]
    at = rng.choice([i for i, char in enumerate(text.split("/")[0]) if char.isdigit()])
    owner[key] = text[:at] + str((int(text[at]) + rng.integers(1, 10)) % 10) + text[at + 1 :]
