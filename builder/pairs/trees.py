"""A treebank's table as sentences whose words know their heads and their neighbours."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from wazn.builder.data.data_files import read_data
from wazn.lexicon.concord import Concord, letters_of
from wazn.packages.errors import InputError
from wazn.packages.spelling.keys import strip_diacritics

FEATURES = ("gender", "number", "case", "definite", "person", "aspect", "voice", "mood")

_LETTERS = {"Masc": "m", "Fem": "f", "Sing": "s", "Dual": "d", "Plur": "p"}


@dataclass(eq=False)
class TreeWord:
    """A syntactic word, which may be only part of what stands between two spaces."""

    id: str
    sentence_id: str
    position: int
    sentence: str
    start: int
    end: int
    lemma: str
    pos: str
    deprel: str
    features: dict[str, str]
    head: TreeWord | None = field(default=None, repr=False)
    children: list[TreeWord] = field(default_factory=list, repr=False)
    previous: TreeWord | None = field(default=None, repr=False)
    next: TreeWord | None = field(default=None, repr=False)

    @property
    def written(self) -> str:
        return self.sentence[self.start : self.end]

    @property
    def letters(self) -> str:
        """Without vowel signs, and with the alif that the article loses after ل."""
        letters = strip_diacritics(self.written)
        after_li = self.has_prefix and self.sentence[self.start - 1] == "ل"
        if after_li and self.features["definite"] == "Def" and not self.suffix:
            return "ا" + letters if letters.startswith("ل") else letters
        return letters

    @property
    def key(self) -> str:
        """The lemma, as word lists are matched."""
        return letters_of(self.lemma or self.written)

    @property
    def relation(self) -> str:
        return self.deprel.partition(":")[0]

    @property
    def number(self) -> str:
        return _LETTERS.get(self.features["number"], "")

    @property
    def concord(self) -> Concord | None:
        gender = _LETTERS.get(self.features["gender"], "")
        return Concord(gender + self.number) if gender and self.number else None

    @property
    def has_prefix(self) -> bool:
        return self.previous is not None and _are_joined(self.previous, self)

    @property
    def suffix(self) -> str:
        """The pronoun that is written on to this word."""
        if self.next is None or not _are_joined(self, self.next):
            return ""
        return strip_diacritics(self.next.written)

    @property
    def token_span(self) -> tuple[int, int]:
        """Where it starts and ends, with its clitics."""
        first = last = self
        while first.previous is not None and _are_joined(first.previous, first):
            first = first.previous
        while last.next is not None and _are_joined(last, last.next):
            last = last.next
        return first.start, last.end

    @property
    def word_index(self) -> int:
        """Its place among the words between spaces, from 0."""
        return len(re.findall(r"\S+", self.sentence[: self.start + 1])) - 1

    def dependents(self, *relations: str) -> list[TreeWord]:
        return [child for child in self.children if child.relation in relations]

    def ancestors(self) -> list[TreeWord]:
        """From its head upwards."""
        found: list[TreeWord] = []
        word = self.head
        while word is not None and word not in found:  # a faulty tree may have a cycle
            found.append(word)
            word = word.head
        return found

    def before(self) -> Iterator[TreeWord]:
        """The earlier words, nearest first."""
        word = self
        while word.previous is not None:
            word = word.previous
            yield word

    def after(self) -> Iterator[TreeWord]:
        word = self
        while word.next is not None:
            word = word.next
            yield word

    def between(self, other: TreeWord) -> list[TreeWord]:
        first, last = sorted((self, other), key=lambda word: word.start)
        return [word for word in first.after() if word.start < last.start]


def _are_joined(first: TreeWord, second: TreeWord) -> bool:
    return first.end >= second.start and "PUNCT" not in (first.pos, second.pos)


def read_trees(paths: Sequence[Path]) -> list[TreeWord]:
    """The words of some CoNLL-U files, in order."""
    for path in paths:
        if path.suffix.lower() not in (".conllu", ".conll"):
            raise InputError(f"{path} is not a treebank. Pairs are made from a .conllu file.")
    table = read_data(paths, splits=False)
    if not all(any(table.get(name)) for name in ("head", "deprel", "number")):
        raise InputError(f"{table.source} has no dependencies or no features. Pairs need both.")
    names = ("id", "sentence", "start", "end", "lemma", "pos", "deprel", *FEATURES)
    rows = zip(*map(table.get, names), strict=True)
    words = [_word(dict(zip(names, cells, strict=True))) for cells in rows]
    sentence: list[tuple[TreeWord, str]] = []
    for word, head in zip(words, table["head"], strict=True):
        # A sentence may repeat the one before it, even in its name.
        if sentence and word.position <= sentence[-1][0].position:
            _link(sentence)
            sentence = []
        sentence.append((word, head))
    _link(sentence)
    return words


def _word(cells: dict[str, str]) -> TreeWord:
    return TreeWord(
        id=cells["id"],
        sentence_id=cells["id"].rpartition(":")[0],
        position=int(cells["id"].rpartition(":")[2]),
        sentence=cells["sentence"],
        start=int(cells["start"]),
        end=int(cells["end"]),
        lemma=cells["lemma"],
        pos=cells["pos"].upper(),
        deprel=cells["deprel"].lower(),
        features={name: cells[name].capitalize() for name in FEATURES},
    )


def _link(sentence: Sequence[tuple[TreeWord, str]]) -> None:
    """Tell each word its head, which comes as a position, and its neighbours."""
    by_position = {str(word.position): word for word, _ in sentence}
    for word, head in sentence:
        word.head = by_position.get(head)
        if word.head is not None:
            word.head.children.append(word)
    for (first, _), (second, _) in pairwise(sentence):
        first.next, second.previous = second, first
