"""Draw real, unambiguous word forms from a CAMeL database, inflected as in running text."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wazn.lexicon import readings
from wazn.lexicon.camel import Camel
from wazn.lexicon.inflections import INFLECTIONS, Entry, Inflection, spellings
from wazn.packages.spelling.keys import root_key

PARTS_OF_SPEECH = tuple(INFLECTIONS)

_FREQUENT = 2e-5
"""A lemma this frequent may take a rare inflection."""


@dataclass(frozen=True)
class Word:
    """An unvocalised form and its common reading. `pattern` is the template of its stem.

    `gender` and `number` are empty where they are in doubt.
    """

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

    Lemmas that the database saw in a corpus come first. Each takes the inflection that the words
    so far most lack, among those in which it is unambiguous. Drawing inflections at random would
    leave out the ones that are often ambiguous, such as the feminine imperfect.
    """
    lemmas = _lemmas(camel, pos)
    frequencies = {lemma: max(map(readings.frequency, stems)) for lemma, stems in lemmas.items()}
    # A database without frequencies has all its lemmas level, and then any may take any form.
    frequent = min(_FREQUENT, max(frequencies.values(), default=0))
    counts, used = dict.fromkeys(INFLECTIONS[pos], 0), set[str]()
    for lemma in sorted(lemmas, key=lambda x: (frequencies[x] == readings.UNSEEN, ticket(seed, x))):
        forms = (
            (inflection, word)
            # Sainte-Laguë's rule, so that what one inflection can't fill is shared in proportion.
            for inflection in sorted(counts, key=lambda i: (2 * counts[i] + 1) / i.share)
            if not inflection.is_rare or frequencies[lemma] >= frequent
            for word in _inflect(camel, lemmas[lemma], inflection, seed)
            if word.surface not in used
        )
        if drawn := next(forms, None):
            counts[drawn[0]] += 1
            used.add(drawn[1].surface)
            yield drawn[1]


def ticket(*parts: object) -> bytes:
    """A sort key that is random, and the same on every platform."""
    return hashlib.sha256(" ".join(map(str, parts)).encode()).digest()


def _lemmas(camel: Camel, pos: str) -> dict[str, list[Entry]]:
    """The lemmas that have a root and are surely of this part of speech, with their stems."""
    lemmas = {}
    for lemma, entries in camel.database.lemma_hash.items():
        stems = [e for e in entries if e["pos"] == pos.lower() and root_key(e.get("root", ""))]
        if stems and not any(map(readings.has_doubtful_pos, stems)):
            lemmas[lemma] = stems
    return lemmas


def _inflect(
    camel: Camel, stems: Sequence[Entry], inflection: Inflection, seed: int
) -> Iterator[Word]:
    """The lemma's forms in this inflection, if that is how a reader would take them.

    All of a form's analyses, clitic readings included, must agree on part of speech and root.
    """
    lemma, pos = stems[0]["lex"], stems[0]["pos"]
    patterns = {stem["diac"]: stem.get("pattern", "") for stem in stems}
    for surface, stem in sorted(spellings(inflection, stems), key=lambda s: ticket(seed, *s)):
        analyses = camel.analyzer.analyze(surface)
        if len({(analysis["pos"], analysis.get("root")) for analysis in analyses}) != 1:
            continue
        for reading in readings.common_readings(analyses):
            is_meant = (reading["lex"], reading["pos"], reading["stem"]) == (lemma, pos, stem)
            if is_meant and reading["source"] != "spvar" and inflection.describes(reading):
                yield Word(
                    surface,
                    reading["diac"],
                    reading["root"],
                    lemma,
                    patterns[stem],
                    pos.upper(),
                    readings.sure_label(analyses, readings.gender),
                    readings.sure_label(analyses, readings.number),
                )
                break
