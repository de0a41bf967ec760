"""What the benchmarks share: inputs, clocks and table rows."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MBERT = "google-bert/bert-base-multilingual-cased"

_scratch = tempfile.TemporaryDirectory(prefix="wazn-bench-")
SCRATCH = Path(_scratch.name)
os.environ["XDG_CONFIG_HOME"] = _scratch.name  # sign with a key that is thrown away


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


def command(*arguments: object) -> tuple[float, float]:
    """Run a program, of this environment if it has one so named; give its seconds and peak GB."""
    env = dict(os.environ)
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        child = subprocess.Popen(list(map(str, arguments)), stdout=log, stderr=log, env=env)
        _, status, usage = os.wait4(child.pid, 0)
        elapsed, child.returncode = time.perf_counter() - start, status
        if status:
            log.seek(0)
            raise RuntimeError(log.read().decode())
    return elapsed, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def header(*cells: str) -> None:
    """Start a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print(
        "| "
        + " | ".join(
            f"{c:,.3g}"
            if isinstance(c, float) and c < 999
            else f"{c:,.0f}"
            if isinstance(c, float)
            else str(c)
            for c in cells
        )
        + " |",
        flush=True,
    )
