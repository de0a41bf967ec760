"""`wazn build` on every word of a treebank, and `wazn tokens`, with their start-up."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.commands import AS_IT_IS, OUT, measure
from benchmarks.harness import SCRATCH, call, header
from benchmarks.inputs import MODELS, pud_words
from tests.synthetic import write_jsonl
from wazn.builder.build import build_bundle
from wazn.builder.tokens import measure_tokenizers

_FERTILITY = """
import json, sys
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
words = [json.loads(line)["surface"] for line in open(sys.argv[1], encoding="utf-8")]
for name in sys.argv[2:]:
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json", local_files_only=True))
    found = tokenizer.encode_batch([" " + word for word in words], add_special_tokens=False)
    print(sum(map(len, found)) / len(words))
"""


def _words(sentences: int, *columns: str) -> Path:
    """All are in train, so that none is left out to keep a split clean."""
    table = pud_words(sentences)
    rows = [{name: table[name][i] for name in columns} for i in range(len(table))]
    path = SCRATCH / f"{sentences}-{len(columns)}.jsonl"
    return write_jsonl(path, [row | {"split": "train"} for row in rows])


def capturing(title: str, sentences: int) -> None:
    model, data = MODELS[title], _words(sentences, "surface", "sentence", "start", "pos")
    options = ["--no-fill", "--model", model, "--data", data, "--prompt", "{sentence}"]
    script = [sys.executable, "-m", "benchmarks.transformers_peer", model, data, "{sentence}", OUT]
    measure(
        f"`wazn build`, every word of {sentences} sentences, {title}",
        ["wazn", "build", "pos", *options, "-o", OUT],
        partial(
            call, build_bundle, "pos", model=model, data=data, prompt="{sentence}", reading=AS_IT_IS
        ),
        ("transformers, float32", script),
    )


def tokenising() -> None:
    """With `segments`, no lexicon is loaded. The peer counts tokens, and aligns none."""
    models = list(MODELS.values())
    job = ["wazn", "tokens", *(part for name in models for part in ("--model", name))]
    table = pud_words(150)
    cuts = [{"surface": word, "segments": f"{word[0]}+{word[1:]}"} for word in table["surface"]]
    data = write_jsonl(SCRATCH / "cut.jsonl", [cut for cut in cuts if cut["surface"].isalpha()])
    measure(
        "`wazn tokens`, three models, 150 sentences' words with their segments",
        [*job, "--data", data],
        lambda _: call(measure_tokenizers, models, data),
        ("tokenizers, fertility alone", [sys.executable, "-c", _FERTILITY, data, *models]),
    )
    measure(
        "`wazn tokens`, three models, the lexicon's words",
        job,
        lambda _: call(measure_tokenizers, models),
    )


def main() -> None:
    header("Command", "Seconds", "From Python", "Peak GB", "Peer", "Ratio")
    for title, sentences in [("mBERT", 10), ("mBERT", 150), ("SmolLM2", 80)]:
        capturing(title, sentences)
    tokenising()


if __name__ == "__main__":
    main()
