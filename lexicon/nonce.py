"""Draw roots that could be Arabic but are unattested, and real roots to match them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from wazn.lexicon.camel import Camel
from wazn.lexicon.errors import LexiconError
from wazn.lexicon.inventories import Inventory
from wazn.lexicon.patterns import Pattern
from wazn.lexicon.transliteration import LETTERS, WEAK
from wazn.lexicon.words import ticket
from wazn.packages.spelling.keys import strip_diacritics, vowel_key

SOUND = "".join(letter for letter in LETTERS if letter not in WEAK)
PLACE_CLASSES = ("بفم", "تدطضثذظسزصش", "لرن", "كقجغخ", "حعهغخ")
"""A root takes at most one consonant from each: the obligatory contour principle."""
_CLASHES = {pair for place in PLACE_CLASSES for pair in permutations(place, 2)}


@dataclass(frozen=True)
class Draw:
    """Roots in the order drawn, and how many candidates were rejected for each reason."""

    roots: list[str]
    rejected: dict[str, int]


def is_legal(root: str) -> bool:
    """Three different sound consonants, no two of them from one place class."""
    return len(set(root).intersection(SOUND)) == 3 and _CLASHES.isdisjoint(combinations(root, 2))


def real_forms(camel: Camel, root: str, patterns: Sequence[Pattern]) -> Iterable[str]:
    """The root's forms that have any analysis, even by way of a clitic."""
    forms = dict.fromkeys(pattern.apply(root, "unvocalised") for pattern in patterns)
    return (form for form in forms if camel.analyzer.analyze(form))


def draw_nonce_roots(
    count: int,
    seed: int,
    patterns: Sequence[Pattern],
    camel: Camel,
    inventories: Sequence[Inventory],
    suits: Callable[[str], bool] = lambda _: True,
) -> Draw:
    """Legal roots that no inventory lists, and none of whose forms in `patterns` is a word.

    Forms are analysed only for candidates that come up, so that count grows with `count`.
    `suits` is a further test that each must pass.
    """
    rejected: Counter[str] = Counter()
    candidates = []
    for root in map("".join, permutations(SOUND, 3)):
        listed = next((lexicon.name for lexicon in inventories if root in lexicon.roots), None)
        if not is_legal(root):
            rejected["two consonants of one place class"] += 1
        elif listed:
            rejected[f"attested in {listed}"] += 1
        elif not all(pattern.suits(root) for pattern in patterns):
            rejected["a pattern doesn't suit it"] += 1
        else:
            candidates.append(root)

    def has_no_word(root: str) -> bool:
        is_word = any(real_forms(camel, root, patterns))
        rejected["a form is a real word"] += is_word
        return not is_word and suits(root)

    roots = _draw_matched(candidates, count, seed, inventories[0], has_no_word)
    if len(roots) < count:
        raise LexiconError(
            f"Only {len(roots):,} nonce roots exist for these patterns, not {count:,}."
        )
    return Draw(roots, dict(rejected))


def draw_real_roots(
    count: int, seed: int, patterns: Sequence[Pattern], camel: Camel, inventory: Inventory
) -> dict[str, list[Pattern]]:
    """Real roots of the same shape, with their patterns whose forms the lexicon confirms.

    A root is taken if that is at least two in five of the patterns.
    """
    confirmed: dict[str, list[Pattern]] = {}

    def is_productive(root: str) -> bool:
        confirmed[root] = [pattern for pattern in patterns if confirms(camel, root, pattern)]
        return 5 * len(confirmed[root]) >= 2 * len(patterns)

    roots = _draw_matched(
        sorted(filter(is_legal, inventory.roots)), count, seed, inventory, is_productive
    )
    if len(roots) < count:
        raise LexiconError(
            f"Only {len(roots):,} real roots have confirmed forms in enough of these patterns, "
            f"not {count:,}. Ask for fewer with --real."
        )
    return {root: confirmed[root] for root in roots}


def confirms(camel: Camel, root: str, pattern: Pattern) -> bool:
    """Whether the form is a word of this root, with the very vowels that the pattern gives it."""
    form = pattern.apply(root)
    key = vowel_key if form != strip_diacritics(form) else strip_diacritics
    return any(
        analysis.get("root") == ".".join(root) and key(analysis["diac"]) == key(form)
        for analysis in camel.analyzer.analyze(strip_diacritics(form))
    )


def _draw_matched(
    candidates: Sequence[str], count: int, seed: int, real: Inventory, accept: Callable[[str], bool]
) -> list[str]:
    """Take, each time, the candidate whose letters the sample most lacks, by place in the root.

    Unattested roots are rich in rare letters, so a uniform sample would differ from real roots in
    more than being new. Arithmetic is in integers, so that a seed's roots are the same anywhere.
    """

    def cells(roots: Iterable[str]) -> np.ndarray:
        return np.array(
            [[3 * SOUND.index(c) + i for i, c in enumerate(r)] for r in roots], np.int64
        ).reshape(-1, 3)

    letters, real_letters = cells(candidates), cells(filter(is_legal, real.roots))
    frequency, unit = np.bincount(real_letters.ravel(), minlength=3 * len(SOUND)), len(real_letters)
    # Up to three roots' worth of luck, so that seeds differ in more than their tie-breaks.
    luck = np.array(
        [int.from_bytes(ticket(seed, root)[:4]) % (3 * unit + 1) for root in candidates]
    )
    lack, left = frequency.copy(), np.arange(len(candidates))
    roots: list[str] = []
    while len(roots) < count and len(left):
        best = int(left[np.argmax(lack[letters[left]].sum(axis=1) + luck[left])])
        left = left[left != best]
        if accept(candidates[best]):
            roots.append(candidates[best])
            lack += frequency
            lack[letters[best]] -= unit
    return roots
