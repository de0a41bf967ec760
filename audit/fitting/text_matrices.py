"""The features of a task's text as sparse matrices, which all its folds share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from wazn.audit.fitting.text_features import COUNT, neighbour_features, typed_ngrams, word_features
from wazn.packages.arrays import Ints
from wazn.packages.tables.table import Table

_COLUMNS = ("surface", "prompt", "sentence", "start", "end")

Features = tuple[str, ...]


@dataclass(frozen=True)
class TextMatrix:
    """All the features of one baseline."""

    name: str
    counts: sparse.csr_array
    """[row, feature]: how often each occurs."""
    is_count: NDArray[np.bool_]
    """The other features are only there or not."""
    rows: Ints
    """Each item's row. Items with the same text share one."""

    def for_training(self, train: Ints, count_weight: float) -> sparse.csr_array:
        """Features that none of the `train` rows has, or all do, tell nothing and are left out."""
        counts, train = self.counts, np.unique(train)
        having = np.bincount(counts[train].indices, minlength=counts.shape[1])
        telling = np.flatnonzero((having > 0) & (self.is_count | (having < len(train))))
        if not len(telling):
            return sparse.csr_array((counts.shape[0], 1))
        kept = counts[:, telling]
        kept.data = np.where(self.is_count[telling][kept.indices], count_weight * kept.data, 1)
        return without_twins(kept, train)


def text_matrices(items: Table) -> list[TextMatrix]:
    """For the word, with its neighbours, and with all the rest of the prompt.

    Each has the features of the one before it, and is left out where the items lack its text.
    """
    return _matrices(*(tuple(items.get(name)) for name in _COLUMNS))


def without_twins(matrix: sparse.csr_array, train: Ints) -> sparse.csr_array:
    """Merge the features that are equal in all training rows, as a rare word's are.

    A penalised probe gives m such twins one weight, so their sum over √m poses the same problem.
    """
    trained = matrix[np.unique(train)]
    # Only equal columns have the same product with a random vector.
    signatures = np.random.default_rng(0).random(trained.shape[0]) @ trained
    _, merged, twins = np.unique(signatures, return_inverse=True, return_counts=True)
    merging = sparse.csr_array((1 / np.sqrt(twins[merged]), merged, np.arange(len(merged) + 1)))
    return (matrix @ merging).sorted_indices()


@lru_cache(maxsize=1)
def _matrices(*columns: Sequence[str]) -> list[TextMatrix]:
    matrices: list[TextMatrix] = []
    features: list[Features] = [()] * len(columns[0])
    for name, added in _added_features(*columns):
        if matrices and len(set(added)) == 1:  # a fixed instruction tells nothing
            matrices.append(replace(matrices[-1], name=name))
        else:
            features = [old + new for old, new in zip(features, added, strict=True)]
            matrices.append(_matrix(name, features))
    return matrices


def _matrix(name: str, features: Sequence[Features]) -> TextMatrix:
    distinct = {names: row for row, names in enumerate(dict.fromkeys(features))}
    index = {feature: column for column, feature in enumerate(sorted(set().union(*distinct)))}
    indices = np.array([index[feature] for names in distinct for feature in names], np.int64)
    starts, shape = np.cumsum([0, *map(len, distinct)]), (len(distinct), len(index))
    counts = sparse.csr_array((np.ones(len(indices)), indices, starts), shape=shape)
    counts.sum_duplicates()
    is_count = np.array([feature.startswith(COUNT) for feature in index], bool)
    return TextMatrix(name, counts, is_count, np.array([distinct[names] for names in features]))


def _added_features(
    words: Sequence[str], prompts: Sequence[str], *places: Sequence[str]
) -> Iterator[tuple[str, list[Features]]]:
    if any(words):
        of_word = {word: tuple(word_features(word)) for word in set(words)}
        yield "surface-text", [of_word[word] for word in words]
    if any(contexts := list(map(_context, words, prompts, *places, strict=True))):
        yield "context-text", [tuple(neighbour_features(*c)) if c else () for c in contexts]
    if any(prompts):
        rests = [
            " ".join(prompt.rsplit(word, 1)) if word else prompt
            for word, prompt in zip(words, prompts, strict=True)
        ]
        of_rest = {
            rest: tuple(f"prompt {gram}" for gram in typed_ngrams(rest)) for rest in set(rests)
        }
        yield "prompt-text", [of_rest[rest] for rest in rests]


def _context(word: str, prompt: str, sentence: str, start: str, end: str) -> tuple[str, str] | None:
    """The text before and after a word in its sentence, unless the model wasn't shown that."""
    if not sentence or (prompt and sentence not in prompt):
        return None
    if start.isdecimal():
        stop = int(end) if end.isdecimal() else int(start) + len(word)
        return sentence[: int(start)], sentence[stop:]
    first = f" {sentence} ".find(f" {word} ")
    first = sentence.find(word) if first < 0 else first
    return (sentence[:first], sentence[first + len(word) :]) if word and first >= 0 else None
