"""Stimuli: roots crossed with patterns, or Alakeel et al.'s productivity set."""

import json
import logging
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from wazn.builder.data.sources import Source, Words
from wazn.builder.recipes import Study
from wazn.builder.study.roots import load_patterns, read_roots
from wazn.lexicon.camel import open_camel
from wazn.lexicon.inventories import attest, load_inventories
from wazn.lexicon.nonce import SOUND, confirms, draw_nonce_roots, draw_real_roots, real_forms
from wazn.lexicon.patterns import Pattern
from wazn.lexicon.transliteration import parse_root
from wazn.packages.errors import InputError, first_few
from wazn.packages.tables.files import read_text
from wazn.packages.tables.table import Table

MAX_STIMULI = 200_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stimulus:
    """A word to be derived. `wazn` is its pattern as prompts show it."""

    surface: str
    root: str
    pattern: str
    wazn: str
    lexicality: str
    pos: str = ""
    base: str = ""
    prefix: str = ""
    suffix: str = ""


def crossed_stimuli(study: Study, seed: int, lexicon: str | Path | None) -> Words:
    """Every nonce root in every pattern, and real roots where the lexicon confirms the form."""
    patterns = load_patterns(study.patterns)
    for pattern in patterns:
        pattern.wazn(study.script)  # fails now if the script needs a template that it lacks
    listed = (
        None if study.roots is None else list(dict.fromkeys(read_roots(Path(study.roots)).values()))
    )
    if weak := [root for root in listed or () if not set(root) <= set(SOUND)]:
        raise InputError(
            f"{study.roots}: {first_few(weak)} have a weak radical, which patterns change."
        )
    if (len(listed or ()) or study.nonce + study.real) * len(patterns) > MAX_STIMULI:
        raise InputError(f"These roots and patterns give more than {MAX_STIMULI:,} stimuli.")
    camel = open_camel(lexicon)
    inventories = load_inventories(camel)
    if listed is None:
        nonce = draw_nonce_roots(study.nonce, seed, patterns, camel, inventories).roots
        forms = dict.fromkeys(nonce, patterns)
    else:
        # The user's list is held to the same standard: what is attested is real.
        nonce = [root for root in listed if not attest(root, inventories)]
        forms = {
            root: [p for p in patterns if p.suits(root) and not any(real_forms(camel, root, [p]))]
            if root in nonce
            else [p for p in patterns if confirms(camel, root, p)]
            for root in listed
        }
        if attested := [root for root in listed if root not in nonce]:
            log.warning("These roots are attested, so they count as real: %s.", first_few(attested))
        if dropped := len(listed) * len(patterns) - sum(map(len, forms.values())):
            log.warning(
                "Left out %d forms: real words of nonce roots, or unconfirmed ones.", dropped
            )
    forms |= draw_real_roots(study.real, seed, patterns, camel, inventories[0])
    labels = pattern_labels(patterns, study.script)
    stimuli = {
        (root, labels[p][0]): Stimulus(
            p.apply(root, study.script), root, labels[p][0], p.wazn(study.script),
            "nonce" if root in nonce else "real", labels[p][1],
        )
        for root, suited in forms.items()
        for p in suited
    }  # fmt: skip
    return Words(
        _table(list(stimuli.values()), "the stimuli"), lexicons=tuple(map(Source.of, inventories))
    )


def pattern_labels(patterns: Sequence[Pattern], script: str) -> dict[Pattern, tuple[str, str]]:
    """Each pattern's label and part of speech. Those that the script spells alike share them."""
    labels = {}
    for pattern in patterns:
        alike = [other for other in patterns if other.wazn(script) == pattern.wazn(script)]
        agreed = len({other.pos for other in alike}) == 1
        labels[pattern] = "|".join(other.name for other in alike), pattern.pos if agreed else ""
    return labels


def productivity_stimuli(path: Path, source: Source, lexicon: str | Path | None) -> Words:
    """The items of Alakeel et al.'s JSON file, labelled nonce or real as they label them."""
    try:
        document = json.loads(read_text(path))
        stimuli = [
            Stimulus(
                item["full_form"].strip(), parse_root(item["root"]), item["template"].strip(),
                item["template"].strip(), lexicality, "", item["base_form"].strip(),
                item["prefix"].strip(), item["suffix"].strip(),
            )
            for lexicality in ("nonce", "real")
            for item in document[f"{lexicality}_roots"]
        ]  # fmt: skip
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a productivity set ({error!r}). It needs `real_roots` and "
            "`nonce_roots`, whose items have root, template, base_form, prefix, suffix, full_form."
        ) from error
    inventories = load_inventories(open_camel(lexicon))
    claimed = sorted({stimulus.root for stimulus in stimuli if stimulus.lexicality == "nonce"})
    if attested := [root for root in claimed if attest(root, inventories)]:
        log.warning(
            "%d of the set's nonce roots are attested: %s.", len(attested), first_few(attested)
        )
    odd = [s.surface for s in stimuli if not _adds_up(s)]
    if odd:
        log.warning(
            "%d full forms are not their prefix, base and suffix: %s.", len(odd), first_few(odd, 3)
        )
    table = _table(stimuli, str(path))
    flags = ["yes" if attest(stimulus.root, inventories) else "no" for stimulus in stimuli]
    return Words(table.with_columns(attested=flags), source, tuple(map(Source.of, inventories)))


def _adds_up(stimulus: Stimulus) -> bool:
    bases = {stimulus.base, stimulus.base.removesuffix("ة") + "ت", stimulus.base.removesuffix("ة")}
    return stimulus.surface in {stimulus.prefix + base + stimulus.suffix for base in bases}


def _table(stimuli: Sequence[Stimulus], source: str) -> Table:
    if not stimuli:
        raise InputError(f"There are no items in {source}.")
    cells = zip(*map(astuple, stimuli), strict=True)
    columns = {
        f.name: column for f, column in zip(fields(Stimulus), cells, strict=True) if any(column)
    }
    radicals = {f"radical{i + 1}": [stimulus.root[i] for stimulus in stimuli] for i in range(3)}
    return Table(columns | radicals, source)
