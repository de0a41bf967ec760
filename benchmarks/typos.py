"""What share of one-digit typos does `audit claims` catch with no bundle?"""

import copy
from typing import Any

import numpy as np

from benchmarks.harness import header, row
from tests import paper_tables

PAPERS = 200
FIGURES = (
    *("accuracy", "accuracy_sd", "control_mean", "control_sd", "difference", "wins", "percentile"),
    *("macro_f1_difference", "f1", "recall", "precision"),
)
ALONE = "accuracy, with no other figure"


def papers(states_runs: bool = True, **design: Any) -> list[dict[str, Any]]:
    rng = np.random.default_rng(0)
    made = [paper_tables.honest_paper(rng, **design) for _ in range(PAPERS)]
    for paper in () if states_runs else made:
        del paper["protocol"]["runs"]
    return made


def share_failing(figure: str | None, honest: list[dict[str, Any]]) -> str:
    rng, failing = np.random.default_rng(1), 0
    for paper in copy.deepcopy(honest):
        if figure == "accuracy_sd" and figure not in paper["row"][0]:
            return ""
        if figure == ALONE:
            paper["row"] = [{key: paper["row"][0][key] for key in ("model", "accuracy")}]
        if figure:
            paper_tables.plant_typo(paper, figure.partition(",")[0], rng)
        failing += bool(paper_tables.failures(paper))
    return f"{failing / PAPERS:.0%}"


def main() -> None:
    designs = {
        "One run": papers(),
        "One run, unstated": papers(states_runs=False),
        "Three runs": papers(runs=3),
        "Three runs, unstated": papers(states_runs=False, runs=3),
        "Five folds": papers(folds=[43, 43, 42, 42, 42]),
        "One run of 2,000 items, 1 decimal": papers(items=2_000, digits=1),
    }
    header("Typo in", *designs)
    for figure in (None, ALONE, *FIGURES):
        row(figure or "nothing", *(share_failing(figure, made) for made in designs.values()))


if __name__ == "__main__":
    main()
