"""The wheel is whole, and auditing needs nothing that has to be compiled."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PARTS = ("audit", "builder", "lexicon", "packages", "reports")
HEAVY = ("llama_cpp", "camel_tools", "torch", "transformers", "gguf", "huggingface_hub")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source = shutil.copytree(
        ROOT,
        folder / "source",
        ignore=shutil.ignore_patterns(".*", "build", "quickstart", "*.egg-info", "__pycache__"),
    )
    subprocess.run(
        [sys.executable, "-m", "build", "-wn", "-o", folder, source],
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def run(unpacked, folder, command, *arguments, without=HEAVY):
    module = {"wazn": "builder", "audit": "audit"}[command]
    code = f"""
import sys
class Uninstalled:
    def find_spec(name, *_):
        if name in {without}:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Uninstalled)
from wazn.{module} import cli
assert cli.__file__.startswith({str(unpacked)!r})
cli.{command}()
"""
    env = os.environ | {"PYTHONPATH": str(unpacked)}
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
    )


def test_the_wheel_holds_every_source_file(unpacked):
    def files(top):
        found = (path for part in PARTS for path in (top / part).rglob("*") if path.is_file())
        return {path.relative_to(top) for path in found if "__pycache__" not in path.parts}

    assert files(unpacked / "wazn") == files(ROOT) - {Path("builder/api/__init__.py")}
    assert (unpacked / "wazn/__init__.py").read_text() == (
        ROOT / "builder/api/__init__.py"
    ).read_text()


def test_a_plain_install_imports_audits_and_verifies(unpacked, planted, tmp_path):
    data, states = planted.with_suffix(".jsonl"), planted.with_suffix(".npy")
    for command in [
        ("wazn", "import", "--data", data, "--states", states, "-o", "x.h5"),
        ("audit", "run", "x.h5", "-o", "r", "--k", "2", "--c", "1", "--draws", "99"),
        ("audit", "verify", "r"),
    ]:
        result = run(unpacked, tmp_path, *command)
        assert result.returncode == 0, result.stderr
    refusal = run(unpacked, tmp_path, "wazn", "build", "pos", "-o", "y.h5")
    assert (refusal.returncode, "[build]" in refusal.stderr) == (2, True)


@pytest.mark.real
def test_the_main_job_runs_from_the_wheel_without_torch(unpacked, tmp_path):
    model = "google-bert/bert-base-multilingual-cased"
    for command in [
        ("wazn", "build", "pos", "--model", model, "--limit", "240", "-o", "x.h5"),
        ("audit", "run", "x.h5", "-o", "r", "--k", "1"),
    ]:
        result = run(unpacked, tmp_path, *command, without=("torch", "transformers"))
        assert result.returncode == 0, result.stderr
    assert "K = 1" in result.stdout
