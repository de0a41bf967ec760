"""Every command and its Python function, beside what a user would run in its place.

A peer whose name starts with "Floor" does only a part of the job, which no tool could do without.
"""

import csv
import itertools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    GPT2,
    MBERT,
    SCRATCH,
    SMOLLM2,
    call,
    command,
    header,
    in_turns,
    row,
    shared,
)  # fmt: skip
from benchmarks.inputs import INSTRUCTION, pilot_bundle, tenfold_bundle, tenfold_words
from benchmarks.qwen_shape import qwen_folder
from wazn.audit.adapt import judge_pilot
from wazn.audit.claims.check import check_claims
from wazn.audit.compare import compare_predictions
from wazn.audit.contrast.command import contrast_conditions
from wazn.audit.reproduce import reproduce_reports
from wazn.audit.run import run_audit
from wazn.builder.adapt.planning import plan_pilot
from wazn.builder.adapt.running import run_pilot
from wazn.builder.build import build_bundle
from wazn.builder.data.user_data import Reading
from wazn.builder.importing import import_states
from wazn.builder.models import convert_model
from wazn.builder.splitting import split_file
from wazn.builder.study.roots import check_roots, nonce_roots
from wazn.packages.bundle.merging import merge_shards
from wazn.packages.deposit import pack_deposit
from wazn.packages.sealing import verify

OUT = Path("a new path")
AS_IT_IS = Reading(fill=False)
_numbers = itertools.count()

_H5PY = ("Floor: `import h5py`", [sys.executable, "-c", "import h5py"])
_SPLIT = """
import json, sys
from sklearn.model_selection import StratifiedGroupKFold
rows = [json.loads(line) for line in open(sys.argv[1], encoding="utf-8")]
folds = StratifiedGroupKFold(7).split(rows, [r["pos"] for r in rows], [r["root"] for r in rows])
json.dump([test.tolist() for _, test in folds], open(sys.argv[2], "w"))
"""
_STORE = """
import h5py, numpy, sys
h5py.File(sys.argv[2], "w")["states"] = numpy.load(sys.argv[1]).swapaxes(0, 1)
"""
_LEXICON = "from wazn.lexicon.camel import open_camel; open_camel().analyzer"


def measure(
    title: str,
    arguments: Sequence[object],
    function: Callable[[Path], float] | None = None,
    peer: tuple[str, Sequence[object]] | None = None,
    rounds: int = 1,
) -> Path:
    """Print a row, and return the command's output. `OUT` stands for a new path."""
    outputs = []

    def new() -> Path:
        return SCRATCH / f"output-{next(_numbers)}"

    def ours() -> tuple[float, float]:
        outputs.append(new())
        return command(*(outputs[-1] if one is OUT else one for one in arguments))

    timers = {"command": ours}
    if function:
        timers["function"] = lambda: function(new())
    if peer:
        timers["peer"] = lambda: command(*(new() if one is OUT else one for one in peer[1])).seconds
    times = in_turns(timers, rounds)
    against = (peer[0], times["peer"] / times["command"].seconds) if peer else ("", "")
    row(title, times["command"].seconds, times.get("function", ""), times["command"][1], *against)
    return outputs[0]


def _copy_and_hash(*paths: Path) -> tuple[str, list[object]]:
    script = 'to=$1; shift; mkdir "$to"; cp -r "$@" "$to"; find "$to" -type f -exec sha256sum {} +'
    return "Floor: `cp`, `sha256sum`", ["sh", "-c", script, "sh", OUT, *paths]


def building() -> None:
    for name, words, model in [("1,416", shared(), SMOLLM2), ("14,160", tenfold_words(), GPT2)]:
        job = ["wazn", "build", "pos", "--no-fill", "--model", model, "--data", words]
        job += ["--prompt", INSTRUCTION]
        options = {"model": model, "data": words, "prompt": INSTRUCTION, "reading": AS_IT_IS}
        script = [sys.executable, "-m", "benchmarks.transformers_peer", model, words, INSTRUCTION]
        measure(
            f"`wazn build`, {name} words, {'GPT-2' if model == GPT2 else 'SmolLM2'}",
            [*job, "-o", OUT],
            lambda to, options=options: call(build_bundle, "pos", to, **options),
            ("transformers, float32", [*script, OUT]),
        )
        for index in (1, 2):
            command(*job, "--shard", f"{index}/2", "-o", parts := SCRATCH / f"{name} words")
        measure(
            "`wazn merge`, the same in two shards",
            ["wazn", "merge", parts, "-o", OUT],
            lambda to, parts=parts: call(merge_shards, [parts], to),
            _copy_and_hash(parts),
        )


def tables(name: str, words: Path, shape: tuple[int, ...]) -> None:
    measure(
        f"`wazn split`, {name} words",
        ["wazn", "split", words, "--no-fill", "-o", OUT],
        lambda to: call(split_file, words, to, reading=AS_IT_IS),
        ("`StratifiedGroupKFold`", [sys.executable, "-c", _SPLIT, words, OUT]),
        rounds=2,
    )
    np.save(states := SCRATCH / "states.npy", np.random.default_rng(0).random(shape, np.float32))
    measure(
        f"`wazn import`, {name} × {shape[1]} × {shape[2]}",
        ["wazn", "import", "--data", words, "--states", states, "--no-fill", "-o", OUT],
        lambda to: call(import_states, words, states, to, reading=AS_IT_IS),
        ("Floor: h5py, the array alone", [sys.executable, "-c", _STORE, states, OUT]),
    )
    answers = np.random.default_rng(0).integers(3, size=(shape[0], shape[1] + 2))
    with (predictions := SCRATCH / "predictions.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["root", "label", "selected", *(f"c{i}" for i in range(shape[1]))]]
            + [[item // 3, *given] for item, given in enumerate(answers.tolist())]
        )
    measure(
        f"`audit compare`, {name} items, {shape[1]} controls",
        ["audit", "compare", predictions, "-o", OUT],
        lambda to: call(compare_predictions, predictions, to),
    )


def lexicon_and_models() -> None:
    loading = ("Floor: loading camel-tools", [sys.executable, "-c", _LEXICON])
    for count in (200, 1_000):
        drawn = measure(
            f"`wazn nonce -n {count}`",
            ["wazn", "nonce", "-n", count, "-o", OUT],
            lambda to, count=count: call(nonce_roots, count, to),
            loading,
        )
    listed = [line.split()[0] for line in drawn.read_text("utf-8").splitlines()[1:]]
    for roots in (listed[:1], listed):
        title, given = f"`wazn roots`, {len(roots):,} given", ["wazn", "roots", *roots]
        measure(title, given, lambda _, roots=roots: call(check_roots, roots), loading)
    for name, model in [("GPT-2", GPT2), ("Qwen3-0.6B's shape", qwen_folder())]:
        given = ["wazn", "convert", model, "-o", OUT]
        measure(f"`wazn convert`, {name}", given, lambda to, m=model: call(convert_model, m, to))


def auditing_and_archiving() -> None:
    default = ["wazn", "build", "pos", "--model", MBERT, "-o", OUT]
    bundle = measure("`wazn build pos`, mBERT, words from the lexicon", default)
    report = measure(
        "`audit run` on that",
        ["audit", "run", bundle, "-o", OUT],
        lambda to: call(run_audit, bundle, to),
    )
    measure(
        "`audit contrast` of two of its layers",
        ["audit", "contrast", bundle, "--layers", 6, "--layers", 11, "-o", OUT],
        lambda to: call(contrast_conditions, bundle, to, layers=[6, 11]),
    )
    measure(
        "`audit reproduce` on the first report",
        ["audit", "reproduce", report, "--bundle", bundle],
        lambda _: call(reproduce_reports, report, [bundle]),
    )
    measure(
        "`audit claims geometry-pilot`",
        ["audit", "claims", "geometry-pilot", "-o", OUT],
        lambda to: call(check_claims, "geometry-pilot", (), to),
    )
    large = tenfold_bundle("SmolLM2")
    for name, parts in [("0.3 GB", [bundle, report]), ("2 GB", [large])]:
        deposit = measure(
            f"`wazn pack`, {name}",
            ["wazn", "pack", *parts, "-o", OUT],
            lambda to, parts=parts: call(pack_deposit, parts, to),
            _copy_and_hash(*parts),
        )
        for kind, path in [("bundle", parts[0]), ("deposit", deposit)]:
            peer = ("`sha256sum`", ["sha256sum", *(path.iterdir() if path.is_dir() else [path])])
            given = ["audit", "verify", path]
            measure(f"`audit verify`, its {kind}", given, lambda _, p=path: call(verify, p), peer)
    given = ["audit", "verify", report]
    measure("`audit verify`, a report", given, lambda _: call(verify, report), _H5PY, 10)
    for name, path in [("1,416", pilot_bundle("mBERT")), ("3,600", bundle), ("14,160", large)]:
        measure(f"`wazn info`, {name} items", ["wazn", "info", path], None, _H5PY, 10)
    for program in ("wazn", "audit"):
        measure(f"`{program} --help`", [program, "--help"], None, _H5PY, 10)


def lora() -> None:
    options = {"model": SMOLLM2, "data": shared(), "changes": {"steps": 5, "controls": 3}}
    given = ["--model", SMOLLM2, "--data", shared(), "--set", "steps=5", "--controls", 3]
    plan = measure(
        "`wazn adapt plan`",
        ["wazn", "adapt", "plan", "geometry-pilot", *given, "-o", OUT],
        lambda to: call(plan_pilot, "geometry-pilot", to, **options),
    )
    results = measure(
        "`wazn adapt run`, SmolLM2, 5 conditions of 5 steps",
        ["wazn", "adapt", "run", plan, "-o", OUT],
        lambda to: call(run_pilot, plan, to),
    )
    given = ["audit", "adapt", results, "-o", OUT]
    measure("`audit adapt`", given, lambda to: call(judge_pilot, results, to))


if __name__ == "__main__":
    header("Command", "Seconds", "From Python", "Peak GB", "Peer", "Ratio")
    building()
    tables("1,416", shared(), (1_416, 12, 768))
    tables("14,160", tenfold_words(), (14_160, 28, 1_024))
    lexicon_and_models()
    auditing_and_archiving()
    lora()
