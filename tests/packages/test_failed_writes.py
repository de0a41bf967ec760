"""A disk that takes no more: the message names the output, and nothing half-written takes it."""

import resource
import signal
from contextlib import contextmanager

import pytest

from tests import synthetic


@contextmanager
def files_of_at_most(size):
    """The kernel then fails a write as it does on a full disk, with no file's name."""
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.usefixtures("blank_figures", "report")
@pytest.mark.parametrize("name", ["split", "import", "pack", "float16", "plan", "run"])
def test_a_failed_write_names_its_output(wazn, audit, planted, tmp_path, name):
    data, states = planted.with_suffix(".jsonl"), planted.with_suffix(".npy")
    words = synthetic.write_jsonl(tmp_path / "w.jsonl", synthetic.words(30))
    command, *arguments = {
        "split": [wazn, "split", words, "--no-fill"],
        "import": [wazn, "import", "--data", data, "--states", states],
        "pack": [wazn, "pack", planted],
        "float16": [wazn, "pack", planted, "--float16"],
        "plan": [wazn, "adapt", "plan", "geometry-pilot"],
        "run": [audit, "run", planted, "--k", 1, "--c", 1, "--draws", 99],
    }[name]
    output = tmp_path / {"split": "out.tsv", "import": "out.h5"}.get(name, "out")
    with files_of_at_most(1_000):
        result = command(*arguments, "-o", output, status=2)
    assert f"Error: {output}: File too large" in result.stderr
    assert not output.exists()
