"""The words to tokenise, and their morphemes: the user's, or those that CAMeL is sure of."""

import json
import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from itertools import groupby, islice
from pathlib import Path

from platformdirs import user_cache_path

from wazn.builder.data.data_files import read_data
from wazn.builder.data.sources import Words
from wazn.builder.data.user_data import Reading, choose_words
from wazn.lexicon.camel import find_database, open_camel
from wazn.lexicon.segments import cut_word, segment
from wazn.lexicon.words import PARTS_OF_SPEECH, draw_words
from wazn.packages import progress
from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import file_sha256
from wazn.packages.runtime.publish import cached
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


def default_words(lexicon: str | Path | None) -> GoldWords:
    """The first nouns, adjectives and verbs of the recipe `pos` that can be cut in only one way.

    Finding them takes longer than tokenising them, so they are kept in the cache.
    """

    def find(path: Path) -> None:
        camel = open_camel(lexicon)
        cuts: list[tuple[str, ...]] = []
        for pos in PARTS_OF_SPEECH:
            drawn = (segment(camel, word.surface) for word in draw_words(camel, pos, _SEED))
            cuts += islice(filter(None, drawn), _WORDS_OF_EACH_POS)
        path.write_text(json.dumps([camel.name, cuts]))

    key = f"{file_sha256(find_database(lexicon))}-{version('wazn')}"
    name, cuts = json.loads(cached(user_cache_path("wazn") / "morphemes" / key, find).read_text())
    found = {"".join(cut): tuple(cut) for cut in cuts}
    return GoldWords(list(found), list(found.values()), name)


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
