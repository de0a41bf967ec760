"""A build of 60 words, which is nearly all start-up, with the model in the cache."""

import csv
import sys
from pathlib import Path

from benchmarks.commands import OUT, measure
from benchmarks.harness import MBERT, SCRATCH, header
from tests.synthetic import write_jsonl

WORDS = Path(__file__).parents[1] / "docs/examples/plurals.csv"


def main() -> None:
    with WORDS.open(encoding="utf-8-sig") as file:
        data = write_jsonl(SCRATCH / "words.jsonl", list(csv.DictReader(file))[:60])
    job = ["wazn", "build", "pos", "--data", data, "--target", "number", "--model", MBERT]
    job += ["--prompt", "{surface}", "-o", OUT]
    script = [sys.executable, "-m", "benchmarks.transformers_peer", MBERT, data, "{surface}", OUT]
    header("Command", "Seconds", "From Python", "Peak GB", "Peer", "Ratio")
    measure("60 bare words, mBERT", [*job, "--no-fill"], None, ("transformers", script), 4)
    measure("The same, looked up in the lexicon", [*job, "--fill"], rounds=4)


if __name__ == "__main__":
    main()
