"""A long audit loses nothing."""

import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from threading import Event

import numpy as np
import pytest

from tests import synthetic
from wazn.audit.fitting.parallel.workers import Threads, stop_if_abandoned
from wazn.audit.fitting.probes import passes, prober
from wazn.audit.fitting.probes.solvers import matrix_store
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.deposit import pack_deposit
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Findings
from wazn.packages.report.loading import write_findings
from wazn.packages.runtime import checkpoints
from wazn.reports import folder

OPTIONS = ("--k", "2", "--c", "0.1", "--draws", "99")
SETTINGS = Settings(k=2, c=0.1, draws=99)

_KILLED = """
import os, signal, sys
from {module} import {owner} as owner
from wazn.{cli} as command
real, calls = owner.{function}, []
def dying(*arguments):
    calls.append(real(*arguments))
    if len(calls) == {calls}:
        os.kill(os.getpid(), signal.SIGKILL)
owner.{function} = dying
command(sys.argv[1:])
"""


def killed(*arguments, **where):
    done = subprocess.run([sys.executable, "-c", _KILLED.format(**where), *map(str, arguments)])
    assert done.returncode == -signal.SIGKILL


def small(path, seed=0):
    rows = synthetic.words(45)
    return synthetic.bundle(path, rows, synthetic.states(rows, (0, 2, 1, 0, 2, 1), seed=seed))


def findings_in(report):
    with np.load(report / "predictions/1.npz") as stored:
        return (report / "report.json").read_bytes(), stored["predictions"].tolist()


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return small(tmp_path_factory.mktemp("resuming") / "x.h5")


@pytest.fixture(autouse=True)
def solved(monkeypatch):
    """The sets of each job that is scored. Each job is a checkpoint."""
    sizes, score = [], prober.decision_values

    def counting(training, fits, *arguments, **options):
        sizes.extend(len(member) for member, _ in fits)
        return score(training, fits, *arguments, **options)

    monkeypatch.setattr(prober, "decision_values", counting)
    monkeypatch.setattr(passes, "SECONDS_A_PASS", 0)
    monkeypatch.setattr(folder, "write_report", write_findings)  # drawing is slow
    return sizes


@pytest.fixture
def whole(bundle, tmp_path_factory, solved):
    """The findings of a run that nothing interrupts, and how many probes it fits."""
    run_audit(bundle, report := tmp_path_factory.mktemp("whole") / "r", SETTINGS)
    count = sum(solved)
    solved.clear()
    return findings_in(report), count


def failing_after(count, error, monkeypatch):
    """The checkpoint after the first `count` raises the error, once."""
    calls, save = [], np.savez

    def savez(file, **arrays):
        calls.append(file)
        if len(calls) == count + 1:
            file.write_bytes(b"PK\3\4")
            raise error
        save(file, **arrays)

    monkeypatch.setattr(checkpoints.np, "savez", savez)


@pytest.mark.parametrize(
    ("error", "status", "count"),
    [(KeyboardInterrupt, 130, 3), (OSError(errno.ENOSPC, "No space left on device"), 2, 6)],
)
def test_the_same_command_resumes_to_the_same_report(
    error, status, count, bundle, whole, solved, audit, tmp_path, monkeypatch
):
    command = ("run", bundle, "-o", tmp_path / "r", *OPTIONS)
    failing_after(count, error, monkeypatch)
    assert "same command to resume" in audit(*command, status=status).stderr
    assert not (tmp_path / "r").exists()
    lost = solved[-1]
    assert "Resuming" in audit(*command).stderr
    assert (findings_in(tmp_path / "r"), sum(solved) - lost) == whole
    assert [path.name for path in tmp_path.iterdir()] == ["r"]


def test_so_it_does_after_a_kill(bundle, whole, solved, tmp_path):
    killed(
        *("run", bundle, "-o", tmp_path / "r", *OPTIONS),
        cli="audit.cli import audit",
        module="wazn.packages.runtime.checkpoints",
        owner="Checkpoints",
        function="keep",
        calls=6,
    )
    run_audit(bundle, tmp_path / "r", SETTINGS)
    assert findings_in(tmp_path / "r") == whole[0]
    assert 0 < sum(solved) < whole[1] - 6
    assert [path.name for path in tmp_path.iterdir()] == ["r"]


def test_work_on_other_states_is_never_taken_over(bundle, whole, solved, tmp_path, monkeypatch):
    failing_after(6, KeyboardInterrupt, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        run_audit(small(tmp_path / "x.h5", seed=1), tmp_path / "r", SETTINGS)
    run_audit(bundle, tmp_path / "r", SETTINGS)
    assert findings_in(tmp_path / "r") == whole[0]


def test_a_report_that_fails_to_be_written_needs_no_probe_again(
    bundle, solved, tmp_path, monkeypatch
):
    def full(_, draft):
        (draft / "half").touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(folder, "write_report", full)
        with pytest.raises(OSError, match="No space"):
            run_audit(bundle, tmp_path / "r", SETTINGS)
    solved.clear()
    run_audit(bundle, tmp_path / "r", SETTINGS)
    assert not solved
    assert json.loads((tmp_path / "r/report.json").read_bytes())["comparisons"]
    assert not (tmp_path / "r/half").exists()


def test_the_output_is_claimed_before_the_work(bundle, solved, tmp_path):
    with (
        pytest.raises(InputError, match="Another run"),
        folder.reporting(Findings(), tmp_path / "r"),
    ):
        run_audit(bundle, tmp_path / "r", SETTINGS)
    assert not solved


@pytest.mark.parametrize(
    ("free", "resident", "cause"), [(2_010_000, 10**9, "it needs"), (10**7, -(10**7), "TMPDIR")]
)
def test_the_disks_are_checked_before_the_work(
    free, resident, cause, bundle, solved, audit, tmp_path, monkeypatch
):
    usage = shutil.disk_usage(tmp_path)._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(matrix_store, "RESIDENT_BYTES", resident)
    assert cause in audit("run", bundle, "-o", tmp_path / "r", status=2).stderr
    assert not solved
    assert not list(tmp_path.iterdir())


def test_a_killed_pack_leaves_nothing_once_it_is_run_again(bundle, tmp_path):
    killed(
        *("pack", bundle, "-o", tmp_path / "deposit"),
        cli="builder.cli import wazn",
        module="wazn.packages",
        owner="sealing",
        function="seal",
        calls=1,
    )
    assert list(tmp_path.rglob("x.h5"))
    pack_deposit(bundle, tmp_path / "deposit")
    assert [path.name for path in tmp_path.iterdir()] == ["deposit"]


def test_an_error_does_not_wait_for_the_jobs_that_are_running():
    started = Event()

    def work(_, job):
        if job == 0:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        for _ in range(5_000):
            stop_if_abandoned()
            time.sleep(0.01)
        finished.append(job)

    finished = []
    with pytest.raises(KeyboardInterrupt):
        list(Threads(2).map(work, None, range(4), 1))
    assert not finished
