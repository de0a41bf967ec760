"""What share of one-digit typos does `audit claims` catch with no bundle?"""

import numpy as np

from benchmarks.harness import header, row
from tests import paper_tables

PAPERS = 200
FIGURES = (
    *("accuracy", "control_mean", "control_sd", "difference", "wins", "percentile"),
    *("macro_f1_difference", "f1", "recall", "precision"),
)


def share_failing(figure: str | None, items: int, digits: int) -> str:
    rng, failing = np.random.default_rng(0), 0
    for _ in range(PAPERS):
        paper = paper_tables.honest_paper(rng, items, digits=digits)
        if figure:
            paper_tables.plant_typo(paper, figure, rng)
        failing += bool(paper_tables.failures(paper))
    return f"{failing / PAPERS:.0%}"


def main() -> None:
    header("Typo in", "212 items, 2 decimals", "2,000 items, 1 decimal")
    for figure in (None, *FIGURES):
        row(
            f"`{figure}`" if figure else "nothing",
            share_failing(figure, 212, 2),
            share_failing(figure, 2_000, 1),
        )


if __name__ == "__main__":
    main()
