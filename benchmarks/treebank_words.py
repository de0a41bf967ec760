"""A part-of-speech treebank of the usual size: 8,889 training words of 16 classes, in sentences.

The first 150 sentences are UD Arabic-PUD's, with its own tags. The others are real sentences too,
in which each word has the tag of CAMeL's likeliest analysis. Splits go by sentence.
"""

from collections.abc import Iterator
from functools import cache
from itertools import cycle
from pathlib import Path

from benchmarks.harness import CACHE, SMOLLM2, shared
from tests.synthetic import write_jsonl
from wazn.builder.build import build_bundle
from wazn.builder.data.data_files import read_data
from wazn.builder.data.user_data import Reading
from wazn.lexicon.camel import open_camel
from wazn.packages.runtime.publish import cached

TRAINING_WORDS = 8_889
_SPLITS = ("train",) * 7 + ("dev", "test") + ("train",) * 7 + ("dev", "test") * 2
_CLASSES = {
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
}

Word = dict[str, str]


def treebank_bundle() -> Path:
    """SmolLM2's states, 30 × 576."""
    words = cached(CACHE / "treebank.jsonl", lambda to: write_jsonl(to, list(_split_words())))
    return cached(
        CACHE / "treebank.h5",
        lambda to: build_bundle("pos", to, model=SMOLLM2, data=words, reading=Reading(fill=False)),
    )


def _split_words() -> Iterator[Word]:
    room = TRAINING_WORDS
    for split, words in zip(cycle(_SPLITS), _sentences(), strict=False):
        if split == "train":
            words = words[:room]
            room -= len(words)
        yield from (word | {"split": split} for word in words)
        if not room:
            return


def _sentences() -> Iterator[list[Word]]:
    table, names = read_data([shared("ar_pud-150.conllu")], ()), ("surface", "sentence", "start")
    by_sentence: dict[str, list[Word]] = {}
    for cells in zip(*(table[name] for name in (*names, "end", "pos")), strict=True):
        word = dict(zip((*names, "end", "pos"), cells, strict=True))
        by_sentence.setdefault(word["sentence"], []).append(word)
    yield from by_sentence.values()
    analyzer = open_camel().analyzer

    @cache
    def tag(word: str) -> str:
        analyses = analyzer.analyze(word)
        best = max(analyses, key=lambda a: float(a.get("pos_freq") or -99), default={"ud": "PROPN"})
        parts = [part for part in best["ud"].split("+") if part in _CLASSES] or ["X"]
        return next((part for part in parts if part in ("NOUN", "VERB", "ADJ", "PROPN")), parts[-1])

    lines = shared("subword-choice/train.tsv").read_text("utf-8").splitlines()
    for sentence in dict.fromkeys(line.split("\t")[0] for line in lines):
        words, start = [], 0
        for word in sentence.split(" "):
            place = {"sentence": sentence, "start": str(start), "end": str(start + len(word))}
            words += [{"surface": word, "pos": tag(word), **place}] if word else []
            start += len(word) + 1
        yield words
