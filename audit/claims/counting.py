"""How a printed accuracy may have been counted: on one test set, or as a mean over several."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from wazn.audit.claims.printed import Printed, overlap
from wazn.audit.claims.rows import Claim

FEW = range(2, 11)
"""The numbers of runs, or of folds, that a paper may have averaged without saying so."""

_ANY_SIZE = 10**18
_MAX_ENUMERATED = 10**7


@dataclass(frozen=True)
class Counting:
    """A score is the mean of one accuracy for each run and fold, and each is a whole count."""

    sizes: tuple[tuple[int, int], ...]
    """Each size of test set, with the number of accuracies that are counted on that size."""
    words: str = ""
    """Such as "3 runs"; empty for a single test set."""
    is_stated: bool = True
    has_folds: bool = False
    spread_is_known: bool = False
    """Whether an SD beside the score can only be that of these very accuracies."""

    @property
    def parts(self) -> int:
        return sum(times for _, times in self.sizes)

    @property
    def denominator(self) -> int:
        """Every score is a multiple of one over this."""
        return math.lcm(*(size for size, _ in self.sizes)) * self.parts

    @property
    def is_whole(self) -> bool:
        """Whether the numerator counts right answers, as with test sets of one size."""
        return len(self.sizes) == 1 and self.sizes[0][0] != _ANY_SIZE

    def numerators(self, figure: Printed, scale: int, probes: int = 1) -> range:
        """Over `probes` × `denominator`, for a figure that is the mean score of so many probes."""
        total = probes * self.denominator
        fitting = overlap(figure.multiples(Fraction(scale, total)), range(total + 1))
        if fitting and len(self.sizes) > 1 and total <= _MAX_ENUMERATED:
            window = (1 << len(fitting)) - 1
            return fitting if _reachable(self.sizes, probes) >> fitting.start & window else range(0)
        return fitting


def countings(claim: Claim) -> Iterator[Counting]:
    """First what the paper states, then what it may have done without saying so."""
    runs, folds = claim.protocol.runs, claim.protocol.folds
    yield from _as_stated(claim, runs or 1, is_stated=True)
    if isinstance(folds, int) and folds > 1:
        # Folds that hold out roots or sentences have any sizes, and then any score is possible.
        yield Counting(((_ANY_SIZE, 1),), "folds of unequal sizes", False, has_folds=True)
        return
    for count in () if runs else FEW:
        yield from _as_stated(claim, count, is_stated=False)
    # A test set that is all of the data, or one part in a few, may be a cross-validation.
    for count in FEW if folds is None and runs != 1 else ():
        if claim.items and _is_shared_out(claim.items, count, claim.test):
            yield _over_folds(_even_sizes(claim.items, count), runs or 1, is_stated=False)


def _as_stated(claim: Claim, runs: int, is_stated: bool) -> Iterator[Counting]:
    folds, test = claim.protocol.folds, claim.test
    if folds in (None, 1):
        words = f"{runs} runs" if runs > 1 else ""
        yield Counting(((test, runs),), words, is_stated, spread_is_known=runs > 1)
        return
    if isinstance(folds, tuple):
        readings = [folds]
    elif claim.items and _is_shared_out(claim.items, folds or 1, test):
        readings = [_even_sizes(claim.items, folds or 1)]
    else:  # `test` should count all folds' items, but a paper may give only one fold's
        readings = [_even_sizes(test, folds or 1), (test,) * (folds or 1)]
    for sizes in filter(all, readings):
        yield _over_folds(sizes, runs, is_stated)
        if len(set(sizes)) > 1:
            words = f"{len(sizes)} pooled folds" + f" and {runs} runs" * (runs > 1)
            yield Counting(((sum(sizes), runs),), words, is_stated, has_folds=True)


def _over_folds(sizes: Sequence[int], runs: int, is_stated: bool) -> Counting:
    times = tuple((size, count * runs) for size, count in sorted(Counter(sizes).items()))
    words = f"{len(sizes)} folds" + f" and {runs} runs" * (runs > 1)
    return Counting(times, words, is_stated, True, spread_is_known=runs == 1 and len(times) == 1)


def _is_shared_out(items: int, folds: int, test: int) -> bool:
    """Whether `test` is the size of all the folds together, or of one of them."""
    return items >= folds and test in (items, items // folds, -(-items // folds))


def _even_sizes(items: int, folds: int) -> tuple[int, ...]:
    return tuple(items // folds + (fold < items % folds) for fold in range(folds))


@lru_cache(maxsize=32)
def _reachable(sizes: tuple[tuple[int, int], ...], probes: int) -> int:
    """An integer whose bit i is set if whole counts on these test sets give the numerator i."""
    common, bits = math.lcm(*(size for size, _ in sizes)), 1
    for size, times in sizes:
        left, chunk = size * times * probes, 1
        while left:  # chunks of 1, 2, 4... answers, and the remainder, add up to every count
            chunk = min(chunk, left)
            bits |= bits << chunk * (common // size)
            left, chunk = left - chunk, 2 * chunk
    return bits
