"""The bundles that the benchmarks audit. Each is made once, and cached."""

from dataclasses import asdict
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import CACHE, GPT2, MBERT, SCRATCH, SMOLLM2, shared
from benchmarks.qwen_shape import qwen_gguf
from tests.synthetic import write_jsonl
from wazn.builder.build import build_bundle
from wazn.builder.data.user_data import Reading
from wazn.builder.importing import import_states
from wazn.builder.models import find_gguf
from wazn.lexicon.camel import open_camel
from wazn.lexicon.words import draw_words
from wazn.packages.bundle import open_bundle
from wazn.packages.runtime.publish import cached, file_name
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table

INSTRUCTION = "Name the part of speech of this Arabic word: {surface}"
RECIPES = Path(__file__).parents[1] / "builder" / "recipes"
QWEN = "Qwen3-0.6B's shape"
MODELS = {"GPT-2": GPT2, "SmolLM2": SMOLLM2, "mBERT": MBERT}


def gguf_of(title: str) -> Path:
    return qwen_gguf("f16") if title == QWEN else find_gguf(MODELS[title]).path


def pud_words(sentences: int) -> Table:
    """Every word of the first sentences of UD Arabic-PUD."""
    words = read_table(shared("ar_pud-150.conllu"))
    first = set(list(dict.fromkeys(words["sentence"]))[:sentences])
    return words.take([row for row, text in enumerate(words["sentence"]) if text in first])


def pilot_bundle(title: str) -> Path:
    """The pilot's 1,416 items and its split."""
    return _bundle("pilot", title, shared())


def pool_bundle() -> Path:
    """11,000 words of the quick start's kind in mBERT, from which whole studies are drawn."""

    def make(to: Path) -> None:
        recipe = SCRATCH / "pool.toml"
        recipe.write_text(
            (RECIPES / "pos.toml").read_text("utf-8").replace("3600", "11000"), "utf-8"
        )
        build_bundle(recipe, to, model=MBERT)

    return cached(CACHE / "pool.h5", make)


def tenfold_bundle(title: str) -> Path:
    """14,160 distinct words, split 70:15:15 as the pilot's are."""
    return _bundle("tenfold", title, tenfold_words())


def tenfold_words() -> Path:
    """Words of the lexicon, with ten times the pilot's share of each part of speech."""

    def make(to: Path) -> None:
        camel, counts = open_camel(), {"NOUN": 8_950, "ADJ": 2_805, "VERB": 2_405}
        drawn = (word for pos, n in counts.items() for word in islice(draw_words(camel, pos, 1), n))
        write_jsonl(to, list(map(asdict, drawn)))

    return cached(CACHE / "tenfold.jsonl", make)


def _bundle(size: str, title: str, data: Path) -> Path:
    return cached(
        CACHE / file_name(f"{size}-{title}", ".h5"),
        lambda to: build_bundle(
            "pos", to, model=gguf_of(title), data=data, reading=Reading(fill=False)
        ),
    )


def wide_bundle() -> Path:
    """An 8B model's shape, 32 × 4,096: random projections of SmolLM2's states, with noise.

    The noise also makes the pilot's repeated words distinct, which is the harder case.
    """

    def make(to: Path) -> None:
        rng = np.random.default_rng(0)
        with open_bundle(pilot_bundle("SmolLM2")) as bundle:
            states = np.empty((len(bundle.rows), 32, 4_096), np.float32)
            for layer in range(32):
                X = bundle.deduplicated_states(bundle.view(), layer * bundle.layers // 32)[
                    bundle.rows
                ]
                X = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(bundle.width)
                states[:, layer] = np.tanh(X @ rng.standard_normal((bundle.width, 4_096)))
                states[:, layer] += rng.normal(0, 0.1, (len(X), 4_096))
        np.save(SCRATCH / "wide.npy", states)
        import_states(shared(), SCRATCH / "wide.npy", to, reading=Reading(fill=False))

    return cached(CACHE / "wide.h5", make)
