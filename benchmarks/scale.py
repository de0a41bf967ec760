"""Ten times the size: the builder's time and memory, and the audit's."""

import json
import random

from benchmarks.harness import SCRATCH, command, header, row
from benchmarks.inputs import (
    QWEN,
    gguf_of,
    pilot_bundle,
    tenfold_bundle,
    tenfold_words,
    wide_bundle,
)
from tests.synthetic import write_jsonl


def builder() -> None:
    """Bare words: the lexicon's, and then the same with one of three particles in front."""
    header("`wazn build` on GPT-2", "Seconds", "For each 1,000 more", "Peak GB")
    words = list(map(json.loads, tenfold_words().read_bytes().splitlines()))
    random.Random(0).shuffle(words)
    rows = [{**w, "surface": start + w["surface"]} for start in ("", "و", "ف", "أ") for w in words]
    before = None
    for count in (1_000, 5_000, 14_000, 50_000):
        data, output = write_jsonl(SCRATCH / "words.jsonl", rows[:count]), SCRATCH / "x.h5"
        options = ["--no-fill", "--prompt", "{surface}", "--data", data]
        cost = command("wazn", "build", "pos", "--model", gguf_of("GPT-2"), *options, "-o", output)
        output.unlink()
        more = before and 1_000 * (cost.seconds - before[1]) / (count - before[0])
        row(f"{count:,} items", cost.seconds, more or "", cost.peak_gb)
        before = count, cost.seconds


def audits() -> None:
    header("`audit run`", "Options", "Seconds", "Peak GB")
    tenfold = tenfold_bundle(QWEN)
    for number, (title, bundle, options) in enumerate(
        [
            ("1,416 × 28 × 1,024", pilot_bundle(QWEN), ""),
            ("1,416 × 32 × 4,096", wide_bundle(), ""),
            ("14,160 × 28 × 1,024", tenfold, ""),
            ("14,160 × 28 × 1,024", tenfold, "--probe ridge --alpha 1000"),
        ]
    ):
        cost = command("audit", "run", bundle, "-o", SCRATCH / str(number), *options.split())
        row(title, options and f"`{options}`", *cost)


if __name__ == "__main__":
    builder()
    audits()
