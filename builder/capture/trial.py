"""Try a model in a process of its own, because llama.cpp aborts on some damaged files."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from wazn.builder.models.files import ModelFiles
from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import file_state
from wazn.packages.runtime.environment import describe_environment
from wazn.packages.runtime.remembering import remembered

_REFUSED = 2
_VOCABULARY, _GPU = "--vocabulary", "--gpu"


def try_model(path: Path) -> None:
    """Raise a clear error unless the model loads and gives finite states at every layer."""
    _try_once(path.absolute(), file_state(path))


def try_gpu(path: Path) -> None:
    """The same on the GPU, for a model that has passed on the CPU."""
    try:
        _run_apart(path, _GPU)
    except InputError as error:
        cause = str(error).removeprefix(f"{path} ").split(": ", 1)[-1].rstrip(".")
        raise InputError(
            f"{path} runs on the CPU, but not on the GPU, which may lack the memory: {cause}. "
            "Leave --gpu out, or choose a smaller model."
        ) from error


def try_vocabulary(path: Path, name: str) -> None:
    """Raise a clear error about the model `name` unless this file's tokenizer loads."""
    try:
        _run_apart(path, _VOCABULARY)
    except InputError as error:
        raise InputError(str(error).replace(str(path), name)) from error


@cache
def _try_once(path: Path, _state: tuple[int, ...]) -> None:
    """A file that has passed is not tried again, unless it or the software changes."""

    def passes() -> bytes:
        _run_apart(path)
        return b"passed"

    software = describe_environment("llama-cpp-python")
    remembered(f"trial with {software}", ModelFiles(path, path.name).parts, passes)


def _run_apart(path: Path, *options: str) -> None:
    trial = subprocess.run(
        [sys.executable, "-P", "-X", "utf8", "-m", __name__, str(path), *options],
        env={**os.environ, "GGML_NO_BACKTRACE": "1"},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if trial.returncode == _REFUSED:
        raise InputError(trial.stdout.strip())
    if trial.returncode:
        lines = trial.stderr.strip().splitlines() or [f"exit status {trial.returncode}"]
        cause = next((line for line in lines if "ASSERT" in line or "what()" in line), lines[-1])
        raise InputError(f"{path} is damaged or unsupported: llama.cpp crashed on it ({cause}).")


def _trial(path: Path, vocabulary_only: bool, gpu: bool) -> None:
    import numpy as np

    from wazn.builder.capture.batching import Batching
    from wazn.builder.capture.states import capture
    from wazn.builder.data.prompts import Prompt
    from wazn.builder.llama.model import open_model

    with open_model(path, vocabulary_only, gpu) as model:
        if vocabulary_only:
            return
        prompt = model.tokenizer.locate(Prompt("a b"))
        for states in capture(model, [prompt], ["final"], Batching(32, 1, False)):
            if not all(np.isfinite(block).all() and block.any() for block in states.values()):
                raise InputError(f"{path} is damaged: its states are NaN, infinite or all zero.")


if __name__ == "__main__":
    try:
        _trial(Path(sys.argv[1]), _VOCABULARY in sys.argv[2:], _GPU in sys.argv[2:])
    except InputError as error:
        sys.stdout.write(str(error))
        sys.exit(_REFUSED)
