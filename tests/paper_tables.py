"""Honest papers: tables computed from predictions by scikit-learn, and typos to plant in them."""

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from wazn.audit.claims.check import check_printed
from wazn.audit.claims.schema import Claims


def _scores(labels, answers):
    """[probe, accuracy then each class's precision, recall and F1], the selected probe first."""
    classes = np.unique(labels)
    by_class = [
        precision_recall_fscore_support(labels, p, labels=classes, average=None, zero_division=0)[
            :3
        ]
        for p in answers
    ]
    return np.c_[np.mean(answers == labels, axis=1), np.reshape(by_class, (len(answers), -1))]


def row_of(labels, selected, controls, digits=2, ddof=0):
    """A row of a claims file, with every figure printed to `digits` decimals."""
    return mean_row([(labels, np.vstack([selected, controls]))], digits, ddof)


def mean_row(evaluations, digits=2, ddof=0):
    """The same for the mean over runs or folds, each of them (labels, [probe, item] answers)."""

    def printed(fraction):
        return f"{100 * fraction:.{digits}f}"

    each = np.array([_scores(labels, answers) for labels, answers in evaluations])
    selected, controls = each.mean(axis=0)[0], each.mean(axis=0)[1:]
    changes = (selected - controls.mean(axis=0))[1:].reshape(3, -1)
    wins = int((controls[:, 0] < selected[0] - 1e-12).sum())
    spread = {"accuracy_sd": printed(each[:, 0, 0].std(ddof=ddof))} if len(each) > 1 else {}
    return {
        "accuracy": printed(selected[0]),
        **spread,
        "control_mean": printed(controls[:, 0].mean()),
        "control_sd": printed(controls[:, 0].std(ddof=ddof)),
        "difference": printed(selected[0] - controls[:, 0].mean()),
        "wins": f"{wins}/{len(controls)}",
        "percentile": f"{100 * wins / len(controls):.0f}",
        "macro_f1_difference": printed(changes[2].mean()),
        "classes": [
            {"name": str(name), "precision": printed(p), "recall": printed(r), "f1": printed(f)}
            for name, (p, r, f) in zip(np.unique(evaluations[0][0]), changes.T, strict=True)
        ],
    }


def honest_paper(
    rng, items=212, controls=5, digits=2, sd="population", runs=1, folds=None, resplit=False
):
    """`folds` lists the folds' sizes. With `resplit`, each run has a test set of its own."""

    def draw_labels(size):
        return np.r_[0:3, rng.choice(3, size - 3, p=[0.2, 0.63, 0.17])]

    evaluations = []
    for size in folds or [items]:
        labels = draw_labels(size)
        for _ in range(runs):
            labels = draw_labels(size) if resplit else labels
            guesses = rng.integers(3, size=(controls + 1, size))
            evaluations.append(
                (labels, np.where(rng.random(guesses.shape) < 0.77, labels, guesses))
            )
    protocol = {"controls": controls, "sd": sd, "runs": runs} | ({"folds": folds} if folds else {})
    return {
        "title": "t",
        "data": {"test": items},
        "protocol": protocol,
        "row": [{"model": "m", "k": 4, **mean_row(evaluations, digits, ddof=sd == "sample")}],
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
