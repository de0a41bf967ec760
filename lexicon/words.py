"""Draw real, unambiguous word forms from a CAMeL database."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from wazn.lexicon.camel import Camel
from wazn.packages.spelling.keys import root_key, strip_diacritics

PARTS_OF_SPEECH = ("NOUN", "ADJ", "VERB")

_NOMINAL = [
    {"num": num, "prc0": article, "stt": state, "cas": "u"}
    for num, (article, state) in product("sp", [("0", "i"), ("Al_det", "d")])
]
_VERBAL = [
    {"asp": aspect, "per": "3", "num": num, "vox": "a"} for aspect, num in product("pi", "sp")
]
_NO_CLITICS = {"prc1": "0", "prc2": "0", "prc3": "0", "enc0": "0"}
_GENDER = {"m": "masc", "f": "fem"}
_NUMBER = {"s": "sg", "d": "du", "p": "pl"}
_UNSEEN = -99.0


@dataclass(frozen=True)
class Word:
    """An unvocalised form and one reading of it. `pattern` is the template of its stem."""

    surface: str
    vocalised: str
    root: str
    lemma: str
    pattern: str
    pos: str
    gender: str
    number: str


def draw_words(camel: Camel, pos: str, seed: int) -> Iterator[Word]:
    """Yield one form of each lemma of this part of speech, in a seeded order.

    Lemmas that the database saw in a corpus come first. A form is used only if all of its
    analyses, clitic readings included, agree on part of speech, root, gender and number.
    """

    stems = {
        lemma: own
        for lemma, entries in camel.database.lemma_hash.items()
        if (own := [e for e in entries if e["pos"] == pos.lower() and root_key(e.get("root", ""))])
    }
    used: set[str] = set()
    for lemma in sorted(stems, key=lambda one: (not _is_seen(stems[one]), ticket(seed, one))):
        patterns = {stem["diac"]: stem.get("pattern", "") for stem in stems[lemma]}
        for form in _forms(camel, lemma, pos, seed):
            surface = strip_diacritics(form["diac"])
            if surface in used or form["stem"] not in patterns or not root_key(form["root"]):
                continue
            if {_labels(one) for one in camel.analyzer.analyze(surface)} == {_labels(form)}:
                used.add(surface)
                _, root, gender, number = _labels(form)
                pattern = patterns[form["stem"]]
                yield Word(surface, form["diac"], root, lemma, pattern, pos, gender, number)
                break


def _forms(camel: Camel, lemma: str, pos: str, seed: int) -> Iterator[dict[str, Any]]:
    """The lemma's inflections without conjunctions, prepositions or pronouns, shuffled."""

    def best_draw(cell: dict[str, str]) -> bytes:
        # Running text is mostly singular, so a singular draws three tickets.
        return min(ticket(seed, lemma, cell, n) for n in range(3 if cell["num"] == "s" else 1))

    for cell in sorted(_VERBAL if pos == "VERB" else _NOMINAL, key=best_draw):
        forms = camel.generator.generate(lemma, {"pos": pos.lower(), **_NO_CLITICS, **cell})
        # The generator's own order follows Python's string hashes, which change from run to run.
        yield from sorted(forms, key=lambda f: ticket(seed, f["diac"], f["stem"], _labels(f)))


def ticket(*parts: object) -> bytes:
    """A sort key that is random, and the same on every platform."""
    return hashlib.sha256(" ".join(map(str, parts)).encode()).digest()


def _labels(analysis: dict[str, Any]) -> tuple[str, str, str, str]:
    gender = _GENDER.get(analysis.get("gen", ""), "")
    number = _NUMBER.get(analysis.get("num", ""), "")
    return analysis["pos"], analysis.get("root", ""), gender, number


def _is_seen(stems: list[dict[str, Any]]) -> bool:
    scores = (stem.get("pos_lex_freq") or stem.get("pos_lex_logprob") for stem in stems)
    return any(float(score or _UNSEEN) > _UNSEEN for score in scores)
