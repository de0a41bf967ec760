"""What a Dask cluster costs or gains on one machine, with a worker process for each processor."""

import json
import os

import distributed

from benchmarks.harness import SCRATCH, command, header, row
from benchmarks.inputs import QWEN, pilot_bundle
from wazn.packages.runtime.environment import usable_processors


def main() -> None:
    header("`audit run`, 1,416 × 28 × 1,024", "Alone, s", "On the cluster, s", "The same report")
    environment = dict(os.environ)
    with distributed.LocalCluster(
        n_workers=usable_processors(), threads_per_worker=1, dashboard_address=None
    ) as cluster:
        os.environ.clear()  # of what Dask has set for its workers
        os.environ.update(environment)
        for number, options in enumerate(["--controls 1999", "--controls 199"]):
            times, reports = [], []
            for where in ([], ["--scheduler", cluster.scheduler_address]):
                folder = SCRATCH / f"{number}-{len(where)}"
                given = [pilot_bundle(QWEN), "-o", folder, *options.split(), *where]
                times.append(command("audit", "run", *given).seconds)
                reports.append(json.loads((folder / "report.json").read_bytes()))
            row(f"`{options}`", *times, "yes" if reports[0] == reports[1] else "NO")


if __name__ == "__main__":
    main()
