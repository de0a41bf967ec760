"""Do our tests keep their error rates? Seeded studies with the pilot's roots and repeats."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import header, row, shared
from benchmarks.simulation import family_is_supported, guessing_beats_chance, simulate
from wazn.audit.tasks.task import Task
from wazn.builder.data.items import prepare_items
from wazn.packages.tables.files import read_table

STUDIES = {0.0: 2_000, 0.3: 200, 0.8: 100, 1.3: 100, 2.0: 100}
"""For each lead of the planted layers, the number of studies."""

RATES = {
    "supported": "`supported`",
    "five_control_rule": "Above the mean of five, beating three",
    "beats_all_five": "Beats all five",
    "rows_reject": "Row bootstrap above 0",
    "covered": "Our interval covers",
    "rows_cover": "Row bootstrap covers",
}


def main() -> None:
    items = prepare_items(read_table(shared()))
    shape = Task(
        "pilot", "pos", items, np.unique(items["surface"], return_inverse=True)[1], 0, np.zeros
    )
    header("Studies", "True Δ, points", "Mean `detectable`", *RATES.values())
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        for lead, count in STUDIES.items():
            outcomes = [
                asdict(one)
                for one in pool.map(partial(simulate, shape, lead), range(count), chunksize=20)
            ]
            mean = {key: np.mean([one[key] for one in outcomes]) for key in outcomes[0]}
            rates = (f"{mean[key]:.1%}" for key in RATES)
            row(
                f"{count:,}",
                f"{100 * mean['true_delta']:.2f}",
                f"{100 * mean['detectable']:.1f}",
                *rates,
            )
        header("With no effect", "Studies", "Rate")
        for title, check, count in [
            ("Any `supported` among K = 1, 2, 4", family_is_supported, 1_000),
            ("Guessing beats chance at 5%", guessing_beats_chance, 4_000),
        ]:
            row(
                title,
                f"{count:,}",
                f"{np.mean(list(pool.map(partial(check, shape), range(count), chunksize=20))):.1%}",
            )


if __name__ == "__main__":
    main()
