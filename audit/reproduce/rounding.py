"""What can rounding the states to float16 change? We find out by shaking them.

A shake adds noise like the rounding error, but up to eight times as large. A value that differs
from the report's is excused only if shaking really moves it, or others of its kind, as far.
"""

import logging
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from wazn.audit.probes.kinds import KINDS
from wazn.audit.reproduce.values import Answers, Key, Values, agree, content_at, kind_of
from wazn.packages.arrays import Floats
from wazn.packages.bundle.rewriting import copy_with_states

log = logging.getLogger(__name__)

_STEPS = (4, 1, 4, 1, 4, 2)
"""For each pair of shakes, in steps of float16, of which rounding moves a value by at most half.
A large shake is sure to tip one near tie, and a small one leaves the others as they were."""
MAX_SHAKES = 2 * len(_STEPS)

_PENALTIES = "predictions.penalties"
_FOLLOW_THE_PENALTY = re.compile(r"(layers|comparisons)\.(compression|selectivity)")
_CHOICE = re.compile(r"\.(\w*layers?|selected)$")
_NUMBER = re.compile(r"[-−+]?\d[\d,.]*")


def shaken(states: Floats, layer: int, shake: int = 0) -> Floats:
    """Shakes come in pairs of opposite sign, so that one of each pair pushes a tie the right way.

    As in rounding, equal values of a feature move alike, so a constant feature stays constant.
    """
    rng, half = np.random.default_rng([shake // 2, layer]), states.astype(np.float16)
    most = _STEPS[shake // 2]
    noise = (-1) ** shake * rng.integers(-most, most + 1, 1 << 16, np.int8)
    steps = noise[half.view(np.uint16) + rng.integers(0, 1 << 16, half.shape[1], np.uint16)]
    step = np.spacing(np.abs(half).clip(max=1 << 15)).astype(np.float32)
    limit = float(np.finfo(np.float16).max)
    return np.asarray((half + steps * step).clip(-limit, limit), np.float32)


def shaken_runs(
    bundles: Mapping[str, Path], rounded: Sequence[str], run: Callable[[Mapping[str, Path]], Values]
) -> Iterator[Values]:
    """The audit's values, each time on other shaken copies of the `rounded` bundles."""
    for shake in range(MAX_SHAKES):
        log.info("Can rounding explain what differs? Try %d of at most %d", shake + 1, MAX_SHAKES)
        with tempfile.TemporaryDirectory() as scratch:
            copies = {name: Path(scratch, f"{n}.h5") for n, name in enumerate(rounded)}
            for name, copy in copies.items():
                copy_with_states(bundles[name], copy, partial(shaken, shake=shake))
            values = run({**bundles, **copies})
        yield values


def unexplained(
    disputed: Sequence[Key], stated: Values, ours: Values, runs: Iterator[Values]
) -> list[Key]:
    """Those of the disputed values that no shake explains. Only as many are run as are needed."""
    left, seen = list(disputed), [ours]
    while left and (run := next(runs, None)) is not None:
        seen.append(run)
        reach = cache(lambda kind: _reach(kind, seen))
        left = [
            key
            for key in left
            if not _explained(
                key, content_at(stated, key), [content_at(v, key) for v in seen], reach
            )
        ]
    # The search for a penalty can turn on several ties at once, which no shake may hit. Where it
    # is shown to be unstable, any of its candidates passes: ties.py has refitted with that one.
    candidates = [[penalty] for kind in KINDS.values() for penalty in kind.penalties]
    unstable = [
        key
        for key in left
        if kind_of(key).startswith(_PENALTIES)
        and content_at(stated, key) in candidates
        and any(content_at(run, key) != content_at(ours, key) for run in seen)
    ]
    if unstable:
        left = [k for k in left if k not in unstable and not _FOLLOW_THE_PENALTY.match(kind_of(k))]
    return left


def _explained(key: Key, stated: Any, found: Sequence[Any], reach: Callable[[str], float]) -> bool:
    """`found` has what each run gave."""
    kind = kind_of(key)
    if any(agree(stated, content) for content in found):
        return True
    if isinstance(stated, Answers):
        alike = [a.labels for a in found if isinstance(a, Answers) and a.penalty == stated.penalty]
        if not alike or len(alike[0]) != len(stated.labels):
            return False
        labels = np.array(alike)
        return bool(((labels[0] == stated.labels) | (labels != labels[0]).any(axis=0)).all())
    if kind.startswith(_PENALTIES):
        return False
    if not _CHOICE.search(kind) and min(_distance(stated, c) for c in found) <= reach(kind):
        return True
    # A choice among near ties, or a sentence that quotes a figure, may vary in many ways.
    varies = not all(agree(found[0], content) for content in found)
    is_figure = _distance(stated, stated) == 0 and not _CHOICE.search(kind)
    return varies and not is_figure and _wording(stated) in map(_wording, found)


def _reach(kind: str, runs: Sequence[Values]) -> float:
    """The farthest that a shake has moved any number of this kind."""
    moves = (
        _distance(value.content, content_at(run, key))
        for key, value in runs[0].items()
        if kind_of(key) == kind
        for run in runs[1:]
    )
    return max(filter(np.isfinite, moves), default=0.0)


def _distance(first: Any, second: Any) -> float:
    """Infinite, unless both are numbers or equally long lists of them."""
    a, b = np.array(first), np.array(second)
    if a.shape != b.shape or not a.size or not {a.dtype.kind, b.dtype.kind} <= {"f", "i"}:
        return np.inf
    return float(np.abs(a - b).max())


def _wording(content: Any) -> str:
    return _NUMBER.sub("#", str(content))
