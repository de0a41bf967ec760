"""The words to tokenise, and their morphemes: the user's, or those that CAMeL is sure of."""

import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby, islice
from pathlib import Path

from wazn.builder.data.data_files import read_data
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading, choose_words
from wazn.lexicon.camel import open_camel
from wazn.lexicon.segments import cut_word, segment
from wazn.lexicon.words import PARTS_OF_SPEECH, draw_words
from wazn.packages import progress
from wazn.packages.errors import InputError
from wazn.packages.spelling.keys import is_placeholder
from wazn.packages.tables.table import Table

_WORDS_OF_EACH_POS = 400
_SEED = 17

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GoldWords:
    """Words, each with its pieces that are morphemes, or None where those aren't known."""

    words: Sequence[str]
    morphemes: Sequence[tuple[str, ...] | None]
    source: str


@cache
def default_words(lexicon: str | Path | None) -> GoldWords:
    """The first nouns, adjectives and verbs of the recipe `pos` that can be cut in only one way."""
    camel = open_camel(lexicon)
    found: dict[str, tuple[str, ...]] = {}
    for pos in PARTS_OF_SPEECH:
        cuts = (segment(camel, word.surface) for word in draw_words(camel, pos, _SEED))
        found |= {"".join(cut): cut for cut in islice(filter(None, cuts), _WORDS_OF_EACH_POS)}
    return GoldWords(list(found), list(found.values()), camel.name)


def read_words(paths: Sequence[Path], reading: Reading) -> GoldWords:
    """The words of a table, with its `segments` if it has that column."""
    table = read_data(paths, reading.header, splits=False)
    if list(table.columns) == ["segments"]:
        table = table.with_columns(surface=["".join(_parts(c, "")) for c in table["segments"]])
    table = choose_words(Words(table), reading).table
    words = table["surface"]
    if "segments" in table:
        return GoldWords(words, _stated_morphemes(table), "the segments column")
    camel = open_camel(reading.lexicon)
    cut, morphemes = cache(partial(segment, camel)), []
    with progress.task("Cutting words into morphemes", len(words)) as advance:
        for word in words:
            morphemes.append(cut(word))
            advance(1)
    return GoldWords(words, morphemes, camel.name)


def _stated_morphemes(table: Table) -> list[tuple[str, ...] | None]:
    words, cells = table["surface"], table["segments"]
    morphemes = [cut_word(w, _parts(cell, w)) for w, cell in zip(words, cells, strict=True)]
    stated = [row for row, cell in enumerate(cells) if morphemes[row] or not is_placeholder(cell)]
    if wrong := [row for row in stated if not morphemes[row]]:
        problem = (
            f"{table.place(wrong[0])}: the segments {cells[wrong[0]]!r} don't spell the word "
            f"{words[wrong[0]]} ({len(wrong):,} of {len(stated):,} rows are like this)."
        )
        if 2 * len(wrong) >= len(stated):
            raise InputError(f"{problem} Write the word with a + between its morphemes.")
        log.warning("%s Those words count towards fertility, but not alignment.", problem)
    return morphemes


def _parts(cell: str, word: str) -> list[str]:
    """Any space or sign that is not in the word parts two morphemes: + and | and +_ all do."""

    def is_text(sign: str) -> bool:
        return sign in word or unicodedata.category(sign)[0] in "LMN"

    return ["".join(signs) for kept, signs in groupby(cell, is_text) if kept]
