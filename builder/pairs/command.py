"""Find a treebank's agreeing words, make their pairs, and write them."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from wazn.builder.data.data_files import Paths, listed_paths
from wazn.builder.pairs.adjectives import find_adjective
from wazn.builder.pairs.agreement import Agreement, LeftOut
from wazn.builder.pairs.balance import balanced
from wazn.builder.pairs.demonstratives import find_demonstrative
from wazn.builder.pairs.masking import framed_pairs, masked_pairs, nouns_in_use
from wazn.builder.pairs.spoiling import PairRow, spoilt_pairs
from wazn.builder.pairs.trees import TreeWord, read_trees
from wazn.builder.pairs.verbs import find_verb
from wazn.lexicon.camel import Camel, open_camel
from wazn.lexicon.concord import check_features
from wazn.packages.errors import InputError
from wazn.packages.progress import task
from wazn.packages.runtime.publish import check_new, published
from wazn.packages.tables.table import Table
from wazn.packages.tables.writing import table_writer

_FORMULA_STARTS = tuple("=+-@")

log = logging.getLogger(__name__)


def make_pairs(
    treebanks: Paths,
    output: str | Path,
    *,
    masked: bool = False,
    balance: bool = True,
    seed: int = 17,
    lexicon: str | Path | None = None,
) -> Table:
    """Write minimal pairs from CoNLL-U `treebanks` to a .tsv, .csv or .jsonl file, and return them.

    In each pair one agreeing word is inflected wrongly, for `wazn score`. `balance` keeps as many
    pairs in each direction as in its opposite, chosen by `seed`. With `masked` the noun changes and
    the agreeing word is masked, for `wazn patch`. `lexicon` is a CAMeL database, by default r13.
    """
    output, paths = Path(output), listed_paths(treebanks)
    write = table_writer(output)
    check_new(output)
    words, camel = read_trees(paths), open_camel(lexicon)
    check_features(camel)
    rows: dict[tuple[str, ...], PairRow] = {}
    left_out = Counter[LeftOut]()
    make = _masked if masked else _spoilt
    for result in make(camel, words):
        if isinstance(result, LeftOut):
            left_out[result] += 1
            continue
        texts = tuple(result[name] for name in (("base", "source") if masked else ("good", "bad")))
        if texts[0].startswith(_FORMULA_STARTS):
            left_out[LeftOut.FORMULA] += 1
        elif rows.setdefault(texts, result) is not result:
            left_out[LeftOut.REPEATED] += 1
    kept = list(rows.values())
    if balance and not masked:
        kept = balanced(kept, seed)
        left_out[LeftOut.SURPLUS] = len(rows) - len(kept)
    reasons = "; ".join(f"{count:,} where {why}" for why, count in (+left_out).most_common())
    if not kept:
        raise InputError(_why_none(paths, reasons, bool(rows)))
    if reasons:
        log.info("Left out: %s.", reasons)
    table = Table({name: [row[name] for row in kept] for name in kept[0]}, str(output))
    with published(output) as draft:
        write(draft, table)
    return table


def _agreements(camel: Camel, words: Sequence[TreeWord]) -> Iterator[Agreement | LeftOut]:
    with task("Making pairs", len(words)) as advance:
        for word in words:
            for find in (find_adjective, find_demonstrative, find_verb):
                if (found := find(camel, word)) is not None:
                    yield found
            advance(1)


def _spoilt(camel: Camel, words: Sequence[TreeWord]) -> Iterator[PairRow | LeftOut]:
    for found in _agreements(camel, words):
        yield from [found] if isinstance(found, LeftOut) else spoilt_pairs(found)


def _masked(camel: Camel, words: Sequence[TreeWord]) -> Iterator[PairRow | LeftOut]:
    in_use = nouns_in_use(words)
    for found in _agreements(camel, words):
        yield from [found] if isinstance(found, LeftOut) else masked_pairs(found, in_use)
    nouns = {word.lemma or word.letters: word for word in words if word.pos == "NOUN"}
    for noun in nouns.values():
        yield from framed_pairs(camel, noun, in_use)


def _why_none(paths: Sequence[Path], reasons: str, is_one_sided: bool) -> str:
    start = f"No pair can be made from {' + '.join(map(str, paths))}"
    if is_one_sided:
        return f"{start} that has one in the opposite direction. --no-balance keeps them all."
    if reasons:
        return f"{start}. Left out: {reasons}."
    return f"{start}: it has no Arabic noun with an adjective, a demonstrative or a verb."
