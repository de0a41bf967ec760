"""UniMorph's files, and its tags such as `N;DEF;FEM;PL` as columns.

The dimensions are those of Sylak-Glassman, "The Composition and Use of the Universal Morphological
Feature Schema" (2016).
"""

import re
from collections import defaultdict

from wazn.packages.tables.table import Table

UNIMORPH_HEADER = ("lemma", "surface", "tags")

_TAGS = {
    "pos": "N PROPN ADJ PRO CLF ART DET V ADV AUX ADP COMP CONJ NUM PART INTJ",
    "verbform": "V.PTCP V.MSDR V.CVB",
    "gender": "MASC FEM NEUT",
    "number": "SG PL DU TRI PAUC GRPL GPAUC INVN",
    "person": "0 1 2 3 4 INCL EXCL PRX OBV",
    "case": "NOM ACC ERG ABS NOMS DAT BEN PRP GEN REL PRT INS COM VOC COMPV EQTV PRIV PROPR AVR "
    "FRML TRANS BYWAY INTER AT POST IN CIRC ANTE APUD ON ONHR ONVR SUB REM PROX ESS ALL ABL APPRX "
    "TERM",
    "definiteness": "DEF INDF SPEC NSPEC",
    "possession": "PSSD ALN NALN",
    "tense": "PRS PST FUT IMMED HOD 1DAY RCT RMT",
    "aspect": "IPFV PFV PRF PROG PROSP ITER HAB",
    "mood": "IND SBJV REAL IRR AUPRP AUNPRP IMP COND PURP INTEN POT LKLY ADM OBLIG DEB PERM DED "
    "SIM OPT",
    "voice": "ACT MID PASS ANTIP DIR INV AGFOC PFOC LFOC BFOC ACFOC IFOC CFOC",
    "finiteness": "FIN NFIN",
    "polarity": "POS NEG",
    "comparison": "CMPR SPRL AB RL EQT",
    "animacy": "ANIM INAN HUM NHUM",
    "politeness": "INFM FORM ELEV HUMB POL AVOID LOW HIGH STELEV STSUPR LIT FOREG COL",
    "valency": "IMPRS INTR TR DITR REFL RECP CAUS APPL",
    "interrogativity": "DECL INT",
    "aktionsart": "STAT DYN TEL ATEL PCT DUR ACH ACCMP SEMEL ACTY",
    "evidentiality": "FH DRCT SEN VISU NVSEN AUD NFH QUOT RPRT HRSY INFER ASSUM",
}
_DIMENSIONS = {tag: name for name, tags in _TAGS.items() for tag in tags.split()}
_FAMILIES = {"PSS": "possession", "BANTU": "gender", "NAKH": "gender", "ARG": "argument"}
_SAMPLE = 50


def is_unimorph(text: str) -> bool:
    """Whether the lines hold a lemma, a form and tags from the very first, with no header."""
    lines = text[:50_000].split("\n")[:_SAMPLE]
    rows = [line.rstrip().split("\t") for line in lines if line.strip()]
    if not rows or any(len(row) != len(UNIMORPH_HEADER) for row in rows):
        return False
    tags = [row[-1] for row in rows]
    return "pos" in _features(tags[0]) and _are_tags(tags)


def with_tag_columns(table: Table) -> Table:
    """A column for each dimension in `tags`, if those are UniMorph's. The table's own ones stay."""
    cells = table.get("tags")
    features = {cell: _features(cell) for cell in dict.fromkeys(cells)}
    if not _are_tags([cell for cell in features if cell]):
        return table
    names = dict.fromkeys(name for found in features.values() for name in found)
    return table.with_columns(
        **{n: [features[cell].get(n, "") for cell in cells] for n in names if n not in table}
    )


def _are_tags(cells: list[str]) -> bool:
    with_pos = sum("pos" in _features(cell) for cell in cells)
    return 2 * with_pos > len(cells) and any(";" in cell for cell in cells)


def _features(cell: str) -> dict[str, str]:
    """Several tags of one dimension are joined with `+`. A tag of none goes to `other_tags`."""
    found = defaultdict(set)
    # What stands in brackets, as in PSS(3;SG), describes another word than this one.
    for written in re.findall(r"(?:\([^)]*\)|[^;])+", cell.upper()):
        if tag := written.strip():
            found[_dimension(tag)].add(tag)
    if "verbform" in found and "pos" not in found:
        found["pos"].add("V")
    return {name: "+".join(sorted(tags)) for name, tags in found.items()}


def _dimension(tag: str) -> str:
    first = re.split(r"[+/]", tag.strip("{}"))[0]  # MASC+FEM is both, and NOM/ACC is either
    families = (name for start, name in _FAMILIES.items() if tag.startswith(start))
    return _DIMENSIONS.get(first) or next(families, "other_tags")
