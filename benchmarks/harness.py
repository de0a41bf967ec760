"""What the benchmarks share: inputs, clocks and table rows."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from platformdirs import user_cache_path

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MBERT = "google-bert/bert-base-multilingual-cased"

CACHE = user_cache_path("wazn") / "benchmarks"
"""Inputs that take minutes to make."""

_scratch = tempfile.TemporaryDirectory(prefix="wazn-bench-")
SCRATCH = Path(_scratch.name)
os.environ["XDG_CONFIG_HOME"] = _scratch.name  # sign with a key that is thrown away
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

# A child inherits its parent's peak memory, so a small process starts the one that is measured.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
_, child.returncode, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 976562))
sys.exit(bool(child.returncode))
"""
_CALL = """
import pickle, sys, time
function, arguments, options = pickle.load(sys.stdin.buffer)
start = time.perf_counter()
function(*arguments, **options)
print(time.perf_counter() - start)
"""


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


def shared(name: str = "pilot-1416.jsonl") -> Path:
    """A file of other people's data. The benchmark that asks is skipped without it."""
    path = Path(__file__).parents[2] / "shared" / "data" / name
    if not path.is_file():
        print(f"Skipped: {name} is expected in ../shared/data.")
        sys.exit(0)
    return path


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_turns(timers: Mapping[Any, Callable[[], Any]], rounds: int) -> dict[Any, Any]:
    """Each timer's least result. They take turns, so that a slow minute hits them all."""
    results = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {name: min(result[name] for result in results) for name in timers}


def command(*arguments: object) -> Cost:
    """Run a program, of this environment if it has one so named."""
    with ThreadPoolExecutor(1) as pool:
        running, peak = pool.submit(_python, "-S", "-c", _MEASURE, *map(str, arguments)), 0.0
        while not wait([running], 0.25).done:
            peak = max(peak, _gb_in_use())
    cost = Cost(*map(float, running.result().split()))
    return cost._replace(peak_gb=max(cost.peak_gb, peak))


def _gb_in_use() -> float:
    """By the measured program and its own processes. Their forks share their memory."""
    with suppress(psutil.Error):
        for starter in psutil.Process().children():
            if _MEASURE in starter.cmdline():
                programs = starter.children()
                own = [child for program in programs for child in program.children()]
                return sum(process.memory_info().rss for process in programs + own) / 1e9
    return 0.0


def call(function: Callable[..., object], *arguments: object, **options: object) -> float:
    """The seconds of a function's first call in a new process, once it is imported."""
    return float(_python("-c", _CALL, given=pickle.dumps((function, arguments, options))))


def _python(*arguments: str, given: bytes = b"") -> bytes:
    done = subprocess.run([sys.executable, *arguments], input=given, capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return done.stdout


def peak_flops(dtype: type = np.float32) -> float:
    """What NumPy's BLAS reaches on all processors, in one large matrix product."""
    A, B = np.random.default_rng(0).random((2, 3_072, 3_072)).astype(dtype)
    return 2 * len(A) ** 3 / seconds(lambda: A @ B, 5)


def header(*cells: str) -> None:
    """Start a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(_cell, cells))} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if value < 999 else f"{value:,.0f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
