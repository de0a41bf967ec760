"""Choose the roots and patterns of `wazn patch nonce`. No model is involved yet."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest

from wazn.builder.patching.interventions import shared_start
from wazn.builder.recipes import Study
from wazn.builder.study.roots import load_patterns
from wazn.lexicon.nonce import SOUND
from wazn.lexicon.transliteration import to_latin
from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.tables.table import Table

PATTERNS_A_ROOT = 3
"""For the probes and the erasers, which learn more from new roots than from more of their words."""

_OTHER_LETTER = "ء"
_IN_PROMPTS = "فعلكتب"
"""The roots of the pattern's name and of the example."""

Rule = Callable[[str, str], bool]
"""Whether two roots make a couple."""


def share_no_letter(first: str, second: str) -> bool:
    return set(first).isdisjoint(second)


def share_only_the_first(first: str, second: str) -> bool:
    """Their words part at the second radical. At the first, small models copy the example's."""
    return first[0] == second[0] and share_no_letter(first[1:], second[1:])


@dataclass(frozen=True)
class Couple:
    """Four stimuli, by their rows, on two roots that join no other couple of their kind."""

    base: int
    source: int
    """The other root in the base's pattern."""
    across: int
    """The other root in another pattern."""
    repatterned: int
    """The base's root in another pattern."""


class Stimuli:
    """Roots crossed with patterns, and split by root."""

    def __init__(self, table: Table, study: Study, seed: int) -> None:
        self.table, self._script, self._seed = table, study.script, seed
        self._patterns = {p.wazn(study.script): p for p in load_patterns(study.patterns)}
        if len(set(table["pattern"])) < 2:
            raise InputError(
                "Swapping the pattern needs at least two patterns that look different."
            )

    def written(self, letters: str) -> str:
        """Arabic letters in the stimuli's script."""
        return to_latin(letters) if self._script == "transliterated" else letters

    def before_radicals(self, row: int, root: str = "") -> list[str]:
        """What the word has before each radical; nothing at all if one of them is assimilated.

        With `root`, it is the word of that root in the stimulus's pattern.
        """
        root, pattern = root or self.table["root"][row], self._patterns[self.table["wazn"][row]]
        word = pattern.apply(root, self._script)
        others = (pattern.apply(root.replace(r, _OTHER_LETTER), self._script) for r in root)
        starts = [shared_start(word, other) for other in others]
        written = "".join(word[len(start) :][:1] for start in starts)
        in_order = len(starts[0]) < len(starts[1]) < len(starts[2])
        return starts if written == self.written(root) and in_order else []

    def foreign_letter(self, couple: Couple) -> str:
        """One that neither root has, nor the base's prompt, and that can stand for a radical."""
        base, source = (self.table["root"][row] for row in (couple.base, couple.source))
        template = self._patterns[self.table["wazn"][couple.base]].template_ar
        usable = [
            letter
            for letter in SOUND
            if letter not in base + source + template + _IN_PROMPTS
            and self.before_radicals(couple.base, letter + base[1:])
        ]
        return min(usable, key=lambda letter: seeded_hash(self._seed, f"foreign {base} {letter}"))

    def probed(self) -> list[int]:
        """A few words of every root."""
        chosen = (self.alternating(root, turn) for turn, root in enumerate(self._by_root))
        return sorted(row for rows in chosen for row in rows[:PATTERNS_A_ROOT])

    def alternating(self, root: str, turn: int) -> list[int]:
        """A root's words, of which every other starts with a radical. `turn` decides the first.

        Were the words all of one kind, their first letter would tell either the pattern or the
        first radical, and erasing that one would harm it alone.
        """
        kinds: list[list[int]] = [[], []]
        for row in self._by_root[root]:
            bare = self._patterns[self.table["wazn"][row]].template_ar.startswith("1")
            kinds[(turn + bare) % 2].append(row)
        return [row for row in chain.from_iterable(zip_longest(*kinds)) if row is not None]

    def couples(self, trials: int, *rules: Rule) -> list[Couple]:
        """So many in test, and half as many in dev. Real roots beside nonce ones need no dev.

        The roots that one rule leaves single go on to the next.
        """
        main, *controls = sorted(set(self.table["lexicality"]))
        half = -(-trials // 2)
        wanted = {(main, "dev"): half, (main, "test"): trials}
        wanted |= {(control, "test"): half for control in controls}
        chosen = []
        for (lexicality, split), count in wanted.items():
            couples = list(islice(self._couples(lexicality, split, rules), count))
            if len(couples) < count:
                raise InputError(
                    f"The {split} split's {lexicality} roots make {len(couples)} couples, and "
                    f"{count} are needed. Ask for more roots with --{lexicality}, or for fewer "
                    "--trials."
                )
            chosen += couples
        return chosen

    @cached_property
    def _by_root(self) -> dict[str, list[int]]:
        """Each root's rows. Both are in a seeded order."""
        roots, words = self.table["root"], self.table["surface"]
        rows: dict[str, list[int]] = defaultdict(list)
        for row in sorted(
            range(len(roots)),
            key=lambda row: [seeded_hash(self._seed, f"patch {c[row]}") for c in (roots, words)],
        ):
            rows[roots[row]].append(row)
        return rows

    def _couples(self, lexicality: str, split: str, rules: Sequence[Rule]) -> Iterator[Couple]:
        table = self.table
        single = {
            root: self._forms(rows)
            for root, rows in self._by_root.items()
            if (table["lexicality"][rows[0]], table["split"][rows[0]]) == (lexicality, split)
        }
        for fits in rules:
            waiting: dict[str, dict[str, int]] = {}
            for root, forms in single.items():
                for other in waiting:
                    if fits(other, root) and (couple := _couple(waiting[other], forms)):
                        del waiting[other]
                        yield couple
                        break
                else:
                    waiting[root] = forms
            single = waiting

    def _forms(self, rows: Sequence[int]) -> dict[str, int]:
        """Pattern → row, best first. A radical that starts its word has the space in its token."""
        starts = {row: self.before_radicals(row) for row in rows}
        usable = sorted((row for row in rows if starts[row]), key=lambda row: not starts[row][0])
        return {self.table["pattern"][row]: row for row in usable}


def _couple(first: Mapping[str, int], second: Mapping[str, int]) -> Couple | None:
    shared = next((pattern for pattern in first if pattern in second), None)
    if shared is None or min(len(first), len(second)) < 2:
        return None
    across, repatterned = (
        next(row for pattern, row in forms.items() if pattern != shared)
        for forms in (second, first)
    )
    return Couple(first[shared], second[shared], across, repatterned)
