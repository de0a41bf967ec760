"""The wug test's words, and the sentences in which a model must make something agree with them.

A plural of things takes feminine singular agreement. So if a model reads an invented word as such
a plural, it should prefer هذه to هذا more than it does with a masculine singular.
"""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from wazn.builder.data.pair_tables import as_test_items
from wazn.builder.data.sources import Source, Words
from wazn.builder.scoring.posing import PairSet
from wazn.lexicon.camel import open_camel
from wazn.lexicon.inventories import load_inventories
from wazn.lexicon.plurals import PLURAL_PATTERNS, SUFFIXED, fill, real_plurals, scrambles, wug_roots
from wazn.packages import progress
from wazn.packages.bundle.pair_scores import WUG
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import check_new, published
from wazn.packages.tables.table import Table
from wazn.packages.tables.writing import table_writer

NONCE_ROOTS, REAL_NOUNS, SEED = 40, 16, 17
FEWEST = 6
"""Of roots or nouns. With fewer, no exact test could pass."""


@dataclass(frozen=True)
class Frame:
    """A sentence with a place for the noun, and one for the word that agrees with it."""

    name: str
    template: str
    masculine: str
    feminine: str

    @property
    def word_index(self) -> int:
        return self.template.split().index("{word}")

    def filled(self, noun: str, word: str) -> str:
        return self.template.format(noun=f"ال{noun}", word=word)


FRAMES = (
    Frame("demonstrative", "تحدث عن {word} {noun} أمس.", "هذا", "هذه"),
    Frame("adjective", "رأيت {noun} {word} هناك.", "الجديد", "الجديدة"),
    Frame("relative", "وجدنا {noun} {word} في الصورة.", "الذي", "التي"),
    Frame("verb", "لكن {noun} {word} هنا.", "كان", "كانت"),
)


@dataclass(frozen=True)
class WugWord:
    surface: str
    form: str
    """`plural`, `singular` or `scrambled`."""
    pattern: str
    """The plural that it is, or that it is set against."""
    plural: str
    """`broken` or `suffixed`."""
    lexicality: str
    group: str
    """A nonce word's root, or a real one's singular."""


def wug_words(nonce: int, real: int, seed: int, lexicon: str | Path | None) -> Words:
    """Every nonce root in every pattern, and up to `real` nouns of the lexicon for each."""
    with progress.task("Drawing the words"):
        camel = open_camel(lexicon)
        inventories = load_inventories(camel)
        roots, words = wug_roots(nonce, seed, camel, inventories), []
        for pattern in PLURAL_PATTERNS:
            about = pattern.name, "suffixed" if pattern == SUFFIXED else "broken"
            for root in roots:
                forms = [(fill(pattern.singular, root), "singular")]
                forms += [(fill(pattern.plural, root), "plural")]
                forms += [(word, "scrambled") for word in scrambles(camel, pattern, root, seed)]
                words += [WugWord(*form, *about, "nonce", root) for form in forms]
            for singular, plural in real_plurals(camel, inventories[1], pattern, real):
                forms = [(singular, "singular"), (plural, "plural")]
                words += [WugWord(*form, *about, "real", singular) for form in forms]
    columns = {field.name: [getattr(w, field.name) for w in words] for field in fields(WugWord)}
    return Words(Table(columns, "the wug test"), lexicons=tuple(map(Source.of, inventories)))


def wug_sentences(nonce: int, real: int, seed: int, lexicon: str | Path | None) -> PairSet:
    """Each word in each frame, with feminine agreement and with masculine."""
    _check_counts(nonce=nonce, real=real)
    words = wug_words(nonce, real, seed, lexicon)
    table = words.table.take(row for row in range(len(words.table)) for _ in FRAMES)
    frames = FRAMES * len(words.table)
    nouns = list(zip(frames, table["surface"], strict=True))
    feminine = [frame.filled(noun, frame.feminine) for frame, noun in nouns]
    masculine = [frame.filled(noun, frame.masculine) for frame, noun in nouns]
    names = [frame.name for frame in frames]
    items = as_test_items(
        table, frame=names, feminine=feminine, masculine=masculine, prompt=feminine
    )
    recipe: dict[str, Any] = {"name": WUG, "nonce": nonce, "real": real, "seed": seed}
    recipe["frames"] = [asdict(frame) for frame in FRAMES]
    indices = [frame.word_index for frame in frames]
    provenance = {"recipe": recipe, **words.provenance()}
    return PairSet(items, ("feminine", "masculine"), indices, False, provenance)


def wug_prompts(
    lexicality: str,
    output: str | Path,
    *,
    count: int = NONCE_ROOTS,
    seed: int = SEED,
    lexicon: str | Path | None = None,
) -> Table:
    """Write the wug test's "real" or "nonce" nouns as a table for `patch_pairs`, and return it.

    The base has the singular and the source the plural, and `[MASK]` stands for the word that
    agrees. `count` is the number of nonce roots, or the most real nouns for each pattern.
    """
    if lexicality not in ("real", "nonce"):
        raise InputError(f"The wug test's words are real or nonce, not {lexicality!r}.")
    _check_counts(count=count)
    write = table_writer(output := Path(output))
    check_new(output)
    nonce, real = (count, 0) if lexicality == "nonce" else (0, count)
    words = wug_words(nonce, real, seed, lexicon).table
    singulars, plurals = (
        words.take(row for row, form in enumerate(words["form"]) if form == wanted)
        for wanted in ("singular", "plural")
    )
    rows = [
        {
            "base": frame.filled(singulars["surface"][row], "[MASK]"),
            "source": frame.filled(plurals["surface"][row], "[MASK]"),
            "base_answer": frame.masculine,
            "source_answer": frame.feminine,
            **{name: plurals[name][row] for name in ("group", "pattern", "plural", "lexicality")},
            "frame": frame.name,
        }
        for row in range(len(plurals))
        for frame in FRAMES
    ]
    if not rows:
        raise InputError("The lexicon has no frequent nouns of things with these plurals.")
    table = Table({name: [row[name] for row in rows] for name in rows[0]}, str(output))
    with published(output) as draft:
        write(draft, table)
    return table


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if count < FEWEST:
            raise InputError(f"--{name} must be at least {FEWEST}, or nothing could be tested.")
