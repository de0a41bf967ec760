"""Does the model see the words that it is given? A tokenizer may drop vowels, hamza or all."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from wazn.builder.data.prompts import WORD_COLUMN, Prompt
from wazn.builder.llama.model import Model
from wazn.builder.llama.tokenizer import Tokenizer
from wazn.builder.recipes import Recipe
from wazn.packages.bundle import Tokens
from wazn.packages.bundle.layout import MISSPELT_COLUMN
from wazn.packages.errors import InputError
from wazn.packages.spelling.keys import strip_invisible
from wazn.packages.tables.table import Table

log = logging.getLogger(__name__)

MAX_ERASED_SHARE = 0.02
"""Of the labelled items. Hamza alone parts a few words in any large set; that is only counted."""

_NOTHING = "∅"
_FARASA_CLITICS = ("ال+", "و+", "ب+", "+ة", "+ات", "+ها")


def misspellings(
    tokenizer: Tokenizer, items: Table, prompts: Sequence[Prompt], tokens: Sequence[Tokens]
) -> list[str]:
    """For each item, what the tokens spell in place of its word; empty if they spell it."""
    found = []
    for word, prompt, located in zip(items[WORD_COLUMN], prompts, tokens, strict=True):
        if prompt.span:
            word, ids = prompt.text[slice(*prompt.span)], located.ids[slice(*located.span)]
        elif word in prompt.text:
            ids = tokenizer.encode(word, framed=False)
        else:
            word, ids = "", ()
        spelt = tokenizer.spell(ids).decode(errors="ignore").strip()
        # The word's first and last tokens may also hold some of its neighbours.
        found.append("" if _visible(word) in _visible(spelt) else spelt or _NOTHING)
    return found


def check_spelling(model: Model, recipe: Recipe, items: Table, tokens: Sequence[Tokens]) -> None:
    """Refuse a tokenizer that erases the distinction under study, and warn of lesser losses."""
    check_segmentation(model, tokens)
    words = [
        row for row, kind in enumerate(items.get("kind")) if kind == "word" or not recipe.study
    ]
    items, tokens = items.take(words), [tokens[row] for row in words]
    pairs = [
        pair for pair in zip(items[WORD_COLUMN], items[MISSPELT_COLUMN], strict=True) if pair[1]
    ]
    if not pairs:
        return
    loss = (
        f"The tokens of {model.path.name} don't spell {len(pairs):,} of the {len(items):,} words: "
        f"it reads {pairs[0][0]} as {pairs[0][1]}, for example."
    )
    if recipe.study and len(pairs) > len(items) / 2:
        raise InputError(
            f"{loss} So the study would not be of {recipe.study.script} words. Choose a model "
            "whose tokenizer keeps them, or another --script."
        )
    for target in dict.fromkeys([recipe.target.lower(), *(["root"] if recipe.study else [])]):
        labels = items.get(target)
        erased = _forced_errors(tokens, labels) - _forced_errors(items["prompt"], labels)
        if erased > MAX_ERASED_SHARE * sum(map(bool, labels)):
            raise InputError(
                f"{loss} Words that differ in {target} then look the same to the model, so that "
                f"any probe must get {erased:,} of them wrong. Choose a model whose tokenizer "
                "keeps the difference, or spell the words as this one reads them."
            )
    log.warning("%s The bundle's column %s has each of them.", loss, MISSPELT_COLUMN)


def _forced_errors(inputs: Sequence[Hashable], labels: Sequence[str]) -> int:
    """The fewest errors that a classifier can make, if it sees nothing but these inputs."""
    counts: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for seen, label in zip(inputs, labels, strict=True):
        if label:
            counts[seen][label] += 1
    return sum(count.total() - max(count.values()) for count in counts.values())


def check_segmentation(model: Model, tokens: Sequence[Tokens]) -> None:
    """A vocabulary that holds Farasa's marked clitics was learnt from segmented text."""
    if model.metadata("tokenizer.ggml.model") != "bert":
        return
    clitics = {i for i, text in enumerate(model.tokenizer.vocabulary()) if text in _FARASA_CLITICS}
    if len(clitics) > len(_FARASA_CLITICS) / 2 and all(clitics.isdisjoint(t.ids) for t in tokens):
        raise InputError(
            f"{model.path.name} was trained on text that Farasa had segmented, such as ال+ كتاب, "
            "as AraBERT v1 and v2 were. These prompts reach it with no such clitic as a token, so "
            "its states would not be those of its training. Use AraBERT v02, which reads plain "
            "text, or capture with AraBERT's own preprocessor and use `wazn import`."
        )


def _visible(text: str) -> str:
    """One spelling for all that look alike: no spaces, invisible marks or ligatures."""
    return "".join(unicodedata.normalize("NFKD", strip_invisible(text)).split())
