"""`wazn nonce` and `wazn roots`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wazn.lexicon.camel import open_camel
from wazn.lexicon.errors import LexiconError
from wazn.lexicon.inventories import Evidence, attest, load_inventories
from wazn.lexicon.nonce import Draw, draw_nonce_roots, is_legal, real_forms
from wazn.lexicon.patterns import DEFAULT_PATTERNS, Pattern, built_in_patterns
from wazn.lexicon.transliteration import parse_root, to_latin
from wazn.packages.arguments import one_or_more
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import check_new, published
from wazn.packages.tables.files import read_saved_text, read_table

PatternChoice = str | Path | Sequence[str]
"""Names of built-in patterns, `all`, or a table of the user's own."""


@dataclass(frozen=True)
class RootReport:
    """What the lexicons know of a root."""

    root: str
    given: str
    transliteration: str
    attested: bool
    sources: list[str]
    evidence: list[Evidence]
    legal: bool
    """Three different sound consonants, no two of one place class."""
    real_words: list[str]
    """For a legal root, its forms in the chosen patterns that camel-tools can analyse."""


def load_patterns(choice: PatternChoice = DEFAULT_PATTERNS) -> list[Pattern]:
    """Built-in patterns by name, or a table with `name` and `template_ar` columns."""
    if not isinstance(choice, str | Path):
        return built_in_patterns(choice)
    if not Path(choice).is_file() and not Path(choice).suffix:
        return built_in_patterns(re.split(r"[,;\s]+", str(choice).strip(", ")))
    table, patterns = read_table(Path(choice)), {}
    rows = zip(
        table["name"],
        table["template_ar"],
        table.get("template_translit"),
        table.get("pos"),
        strict=True,
    )
    for row, (name, arabic, latin, pos) in enumerate(rows):
        if not name or name in patterns:
            raise InputError(
                f"{table.place(row)}: the pattern's name {name!r} is empty or repeated."
            )
        try:
            patterns[name] = Pattern(name, arabic, latin, pos.upper())
        except LexiconError as error:
            raise InputError(f"{table.place(row)}: {error}") from error
    return list(patterns.values())


def read_roots(path: Path, scheme: str | None = None) -> dict[str, str]:
    """Spelling → root, from a table's `root` column or a list with one root on each line."""
    if path.suffix.lower() == ".xlsx" or re.search(r"(?i)\broot\b", saved := read_saved_text(path)):
        table = read_table(path)
        listed = [(table.place(row), text) for row, text in enumerate(table["root"]) if text]
    else:
        lines = enumerate(saved.splitlines(), 1)
        listed = [
            (f"{path}, line {number}", line.strip()) for number, line in lines if line.strip()
        ]
    roots = {}
    for place, text in listed:
        try:
            roots[text] = parse_root(text, scheme)
        except LexiconError as error:
            raise InputError(f"{place}: {error}") from error
    if not roots:
        raise InputError(f"{path} lists no root.")
    return roots


def check_roots(
    roots: str | Sequence[str],
    *,
    scheme: str | None = None,
    patterns: PatternChoice = DEFAULT_PATTERNS,
    lexicon: str | Path | None = None,
) -> list[RootReport]:
    """Look roots up in CAMeL, Arramooz and Tashaphyne. See `parse_root` for the spellings."""
    roots = one_or_more(roots)
    parsed, chosen = [parse_root(text, scheme) for text in roots], load_patterns(patterns)
    camel = open_camel(lexicon)
    inventories, reports = load_inventories(camel), []
    for text, root in zip(roots, parsed, strict=True):
        evidence, legal = attest(root, inventories), is_legal(root)
        sources = list(dict.fromkeys(entry.source for entry in evidence))
        words = list(real_forms(camel, root, chosen)) if legal else []
        latin = "-".join(to_latin(root))
        reports.append(
            RootReport(root, text, latin, bool(evidence), sources, evidence, legal, words)
        )
    return reports


def nonce_roots(
    count: int = 200,
    output: str | Path | None = None,
    *,
    seed: int = 17,
    patterns: PatternChoice = DEFAULT_PATTERNS,
    lexicon: str | Path | None = None,
) -> Draw:
    """Draw nonce roots whose forms in `patterns` are no words, and write them as TSV if asked."""
    if output is not None:
        check_new(Path(output))
    chosen, camel = load_patterns(patterns), open_camel(lexicon)
    draw = draw_nonce_roots(count, seed, chosen, camel, load_inventories(camel))
    if output is not None:
        lines = "".join(f"{root}\t{'-'.join(to_latin(root))}\n" for root in draw.roots)
        with published(Path(output)) as draft:
            draft.write_bytes(f"root\ttransliteration\n{lines}".encode())
    return draw
