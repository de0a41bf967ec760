"""Real processes, really killed."""

import os
import pickle
import random
import re
import resource
import signal
import subprocess
import sys
import time

import pytest

from tests import synthetic
from wazn.builder.recipes import Study
from wazn.builder.study.stimuli import crossed_stimuli
from wazn.packages.bundle import open_bundle

# A tiny model finishes in a blink, so each decode is slowed, and announced. To start quickly, the
# process skips the trial of its model, and is handed a study's stimuli. Other tests cover both.
SLOWED = """
import os, pickle, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
from wazn.builder import build
from wazn.builder.capture import recording, trial
from wazn.builder.llama.context import Context
from wazn.builder.cli import wazn
from wazn.builder import dataset
build._with_alignment = lambda dataset, *_: dataset
trial._try_once = lambda *_: None
dataset.crossed_stimuli = lambda *_: pickle.load(open(os.environ["STIMULI"], "rb"))
evaluate = Context.evaluate
def slowly(*arguments):
    print("decode", flush=True)
    time.sleep(0.002)
    evaluate(*arguments)
write_bundle = recording.write_bundle
def writing(*arguments):
    Context.evaluate = slowly
    return write_bundle(*arguments)
recording.write_bundle = writing
wazn()
"""


@pytest.fixture(scope="module")
def job(tiny, tmp_path_factory):
    data = synthetic.write_jsonl(tmp_path_factory.mktemp("job") / "w.jsonl", synthetic.words(900))
    return [
        *synthetic.build_command(tiny("qwen3")[1], data),
        "--threads",
        1,
    ]


def start(job, output, *options, **popen):
    command = [sys.executable, "-c", SLOWED, *map(str, [*job, "-o", output, *options])]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen
    )


def finish(process, status=0):
    """The number of decodes that it made, and its messages."""
    with process:
        output, messages = process.stdout.read(), process.stderr.read()
    assert process.returncode == status, messages
    assert "Traceback" not in messages
    return output.count("decode\n"), messages


def stop_after(process, decodes, how, delay=0.0):
    for _ in range(decodes):
        assert process.stdout.readline() == "decode\n"
    time.sleep(delay)
    process.send_signal(how)
    return decodes + finish(process, {signal.SIGINT: 130, signal.SIGTERM: 143}.get(how, -how))[0]


def digest(path):
    with open_bundle(path, verify=True) as bundle:
        return bundle.digest


@pytest.fixture(scope="module")
def unbroken(job, tmp_path_factory):
    output = tmp_path_factory.mktemp("unbroken") / "x.h5"
    return finish(start(job, output))[0], digest(output)


def test_kills_at_random_moments_lose_a_batch_each_and_change_nothing(
    job, unbroken, audit, tmp_path
):
    rng, decodes = random.Random(0), 0
    signals = [
        signal.SIGKILL,
        signal.SIGKILL,
        signal.SIGINT,
        signal.SIGABRT,
        signal.SIGTERM,
        signal.SIGKILL,
    ]
    for how in signals:
        decodes += stop_after(
            start(job, tmp_path / "x.h5"), rng.randint(1, 4), how, rng.uniform(0, 0.01)
        )
        assert not (tmp_path / "x.h5").exists()
    assert (
        "unfinished"
        in audit("run", next(tmp_path.rglob("bundle.h5")), "-o", tmp_path / "r", status=2).stderr
    )
    last, messages = finish(start(job, tmp_path / "x.h5"))
    assert "Resuming after" in messages
    assert decodes + last <= unbroken[0] + len(signals)
    assert digest(tmp_path / "x.h5") == unbroken[1]
    assert os.listdir(tmp_path) == ["x.h5"]


@pytest.mark.real
def test_a_study_resumes_inside_its_behaviour(tiny, tmp_path, monkeypatch):
    stimuli = crossed_stimuli(Study(nonce=20, real=0), 17, None)
    (tmp_path / "stimuli").write_bytes(pickle.dumps(stimuli))
    monkeypatch.setenv("STIMULI", str(tmp_path / "stimuli"))
    job = [
        "build",
        "nonce",
        "--model",
        tiny("qwen3")[1],
        "--nonce",
        20,
        "--real",
        0,
        "--threads",
        1,
    ]
    whole = finish(start(job, tmp_path / "a.h5"))[0]
    stop_after(start(job, tmp_path / "b.h5"), 4, signal.SIGKILL)
    stop_after(start(job, tmp_path / "b.h5"), whole // 2, signal.SIGKILL)
    assert finish(start(job, tmp_path / "b.h5"))[0] < 0.8 * whole
    assert digest(tmp_path / "a.h5") == digest(tmp_path / "b.h5")


def test_a_write_that_fails_midway_is_explained_and_resumed(job, unbroken, tmp_path):
    stop_after(start(job, tmp_path / "x.h5"), 8, signal.SIGKILL)

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20))

    assert "File too large" in finish(start(job, tmp_path / "x.h5", preexec_fn=no_room), 2)[1]
    assert finish(start(job, tmp_path / "x.h5"))[0] <= unbroken[0] - 7
    assert digest(tmp_path / "x.h5") == unbroken[1]


def test_too_little_space_is_refused_before_the_start(job, wazn, tmp_path, monkeypatch):
    import shutil

    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(10**9, 0, 10**6))
    assert re.search(r"needs 0\.00\d+ GB", wazn(*job, "-o", tmp_path / "x.h5", status=2).stderr)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("change", ["model", "prompt", "data"])
def test_it_never_resumes_across_a_change(job, tiny, tmp_path, change):
    model, data = tmp_path / "m.gguf", tmp_path / "w.jsonl"
    model.write_bytes(job[3].read_bytes())
    data.write_bytes(job[5].read_bytes())
    copied = [*job[:3], model, "--data", data, *job[6:]]
    stop_after(start(copied, tmp_path / "x.h5"), 3, signal.SIGKILL)
    if change == "model":
        model.write_bytes(model.read_bytes()[:-4] + bytes(4))
    elif change == "data":
        data.write_text(data.read_text("utf-8").replace('"f"', '"m"', 1), "utf-8")
    messages = finish(
        start(copied, tmp_path / "x.h5", *["--prompt", "{surface}"] * (change == "prompt"))
    )[1]
    assert ("Starting afresh" in messages, "Resuming" in messages) == (True, False)


def test_a_second_build_to_the_same_output_is_turned_away(job, unbroken, tmp_path):
    first = start(job, tmp_path / "x.h5")
    assert first.stdout.readline() == "decode\n"
    first.send_signal(signal.SIGSTOP)
    try:
        messages = finish(start(job, tmp_path / "x.h5", "--seed", 1), 2)[1]
    finally:
        first.send_signal(signal.SIGCONT)
    assert "Another run is writing" in messages
    finish(first)
    assert digest(tmp_path / "x.h5") == unbroken[1]
