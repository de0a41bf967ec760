"""A real scheduler and real worker processes, on loopback."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import distributed
import numpy as np
import pytest

from tests import synthetic
from tests.forging import undrawn
from wazn.audit.fitting.parallel.cluster import connect
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.probes.training import TrainingSet
from wazn.audit.fitting.resources import Resources
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.errors import InputError

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard"]
SETTINGS = Settings(k=4, c=0.001, controls=700, draws=99)
OPTIONS = ["--k", 4, "--c", 0.001, "--controls", 700, "--draws", 99]


class Dask:
    def __init__(self, stack, folder):
        self._stack, self._folder, self.workers = stack, folder, {}
        file = folder / "scheduler.json"
        self.scheduler = self._start(
            "scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file
        )
        self.client = stack.enter_context(
            distributed.Client(scheduler_file=str(file), set_as_default=False, timeout=60)
        )
        self.address = self.client.scheduler.address

    def _start(self, *arguments):
        command = [*DASK, *map(str, arguments), *LOOPBACK]
        # Far from the bundle and from the checkout.
        process = subprocess.Popen(command, cwd=self._folder, stderr=subprocess.DEVNULL)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def add_workers(self, *names, preload=""):
        count = len(self.client.nthreads()) + len(names)
        for name in names:
            options = ["--no-nanny", "--nthreads", 1, "--name", name]
            options += ["--preload", preload] * bool(preload)
            self.workers[name] = self._start("worker", self.address, *options)
        self.client.wait_for_workers(count, timeout=60)

    def busy_worker(self):
        """The name of one that is in the middle of a fit."""

        def fitting(dask_worker):
            return any("wazn-fit" in task.key for task in dask_worker.state.executing)

        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            for address, busy in self.client.run(fitting).items():
                if busy:
                    return self.client.scheduler_info()["workers"][address]["name"]
            time.sleep(0.01)
        raise AssertionError("No worker ever fitted a probe.")


@pytest.fixture
def dask(tmp_path_factory):
    with ExitStack() as stack:
        yield Dask(stack, tmp_path_factory.mktemp("dask"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Its layers are large enough to travel by themselves."""
    rows = synthetic.words(220)
    values = synthetic.states(rows, np.linspace(0, 2, 14), width=290)
    return synthetic.bundle(tmp_path_factory.mktemp("cluster") / "x.h5", rows, values)


@pytest.fixture(scope="module")
def alone(bundle, tmp_path_factory):
    found = run_audit(bundle, settings=SETTINGS)
    return contents(undrawn(found, tmp_path_factory.mktemp("alone") / "report"))


def contents(folder):
    report = json.loads((folder / "report.json").read_text("utf-8"))
    with np.load(next((folder / "predictions").iterdir())) as stored:
        return report, stored["predictions"].tolist()


@contextmanager
def meanwhile(action):
    done = []
    thread = threading.Thread(target=lambda: done.append(action()))
    thread.start()
    try:
        yield
    finally:
        thread.join()
    assert done


@pytest.mark.usefixtures("blank_figures")
def test_a_cluster_gives_one_machines_report_though_a_worker_is_killed(
    dask, bundle, alone, audit, tmp_path
):
    dask.add_workers("a", "b")
    with meanwhile(lambda: dask.workers[dask.busy_worker()].kill()):
        audit("run", bundle, "-o", tmp_path / "r", "--scheduler", dask.address, *OPTIONS)
    assert [worker.poll() for worker in dask.workers.values()].count(-9) == 1
    assert contents(tmp_path / "r") == alone
    # At least three jobs of sets.
    fits = dask.client.run_on_scheduler(
        lambda dask_scheduler: dask_scheduler.task_prefixes["wazn-fit"].state_counts["memory"]
    )
    assert fits >= 3


@pytest.mark.usefixtures("blank_figures")
def test_work_waits_for_a_new_worker_when_the_last_one_dies(dask, bundle, alone, tmp_path):
    def replace_the_worker():
        dask.workers[dask.busy_worker()].kill()
        while dask.client.nthreads():
            time.sleep(0.05)
        dask.add_workers("late")

    dask.add_workers("first")
    with meanwhile(replace_the_worker):
        run_audit(bundle, tmp_path / "r", SETTINGS, scheduler=dask.address)
    assert contents(tmp_path / "r") == alone


@pytest.mark.parametrize("probe", [Probe(), Probe("ridge", 10)])
def test_scores_are_the_same_to_the_last_bit(probe, dask):
    dask.add_workers("a", "b")
    rng, rows = np.random.default_rng(0), np.arange(400)
    X, labels = rng.normal(size=(12, 400, 30)).astype("f"), rng.integers(3, size=400)
    groups = [tuple(sorted(rng.choice(12, 3, replace=False))) for _ in range(300)]
    with connect(dask.address) as cluster:
        training = TrainingSet(X.__getitem__, range(12), rows, labels)
        scores = [
            Prober(training, resources).scores(groups, rows, probe)
            for resources in (Resources(), Resources(cluster))
        ]
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize(
    ("preload", "cause"),
    [
        ("import sys; sys.modules['wazn'] = None", "need this release"),
        (
            "import wazn.audit.fitting.parallel.cluster as c; c.VERSIONS['numpy'] = '1.0'",
            "numpy 1.0 for 2",
        ),
    ],
)
def test_a_worker_with_other_software_is_named(preload, cause, dask, bundle, tmp_path):
    dask.add_workers("odd", preload=preload)
    with pytest.raises(InputError, match=cause):
        run_audit(bundle, tmp_path / "r", SETTINGS, scheduler=dask.address)
    assert not list(tmp_path.iterdir())


def test_a_scheduler_that_dies_or_is_dead_is_explained(dask, bundle, audit, tmp_path, monkeypatch):
    monkeypatch.setattr("wazn.audit.fitting.parallel.cluster.CONNECT_SECONDS", 2)
    dask.add_workers("a")
    run = ["run", bundle, "-o", tmp_path / "r", *OPTIONS, "--scheduler"]

    def stop_the_scheduler():
        dask.busy_worker()
        dask.client.close()
        dask.scheduler.kill()

    with meanwhile(stop_the_scheduler):
        assert "has gone away" in audit(*run, dask.address, status=2).stderr
    for address in (dask.address, "127.0.0.1", "", "what://127.0.0.1:0"):
        assert "Can't reach a Dask scheduler" in audit(*run, address, status=2).stderr
    assert {path.name for path in tmp_path.iterdir()} <= {".r.unfinished"}  # to resume from


def test_a_failed_connection_leaves_no_thread_behind():
    before = {thread for thread in threading.enumerate() if thread.name == "IO loop"}
    with pytest.raises(InputError, match="Can't reach") as kept, connect("what://127.0.0.1:0"):
        pass
    assert kept.value.__cause__
    assert {thread for thread in threading.enumerate() if thread.name == "IO loop"} <= before
