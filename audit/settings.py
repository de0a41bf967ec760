"""The choices of an audit. A report records them all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from wazn.audit.inference.scoring import metric_named
from wazn.packages.arguments import one_or_more
from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import seeded_hash
from wazn.packages.tables.choosing import as_list

DEFAULT_K = (1, 2, 4)
MAX_CONTROLS = 250_000
MAX_DRAWS = 1_000_000
MAX_FOLDS = 20

Ranking = Literal["dev", "separation", "cka"]


@dataclass(frozen=True)
class Seeded:
    """A part of the settings that draws at random."""

    seed: int

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that no result depends on what else is run."""
        return np.random.default_rng(seeded_hash(self.seed, purpose))


@dataclass(frozen=True)
class TaskSettings(Seeded):
    """Which items and classes a task has, and how they are split."""

    keep: Mapping[str, Sequence[str]] = field(default_factory=dict)
    merge: Mapping[str, Sequence[str]] = field(default_factory=dict)
    not_missing: Sequence[str] = ()
    folds: int | None = None


@dataclass(frozen=True)
class ProbeSettings(Seeded):
    """How probes are fitted. A penalty that is None is chosen on dev."""

    kind: str = "logistic"
    c: float | None = None
    alpha: float | None = None
    thorough: bool = False


@dataclass(frozen=True)
class SelectionSettings(Seeded):
    """Which layers are selected, and how many controls they get."""

    sizes: tuple[int, ...] = ()
    rank_by: Ranking = "dev"
    controls: int | Literal["auto", "all"] = "auto"


@dataclass(frozen=True)
class InferenceSettings(Seeded):
    """How predictions are tested."""

    margin: float
    draws: int
    metric: str = "macro-f1"
    fixed_controls: bool = False
    """Whether another tool's controls are the only ones of interest, and not a random sample."""

    @classmethod
    def recorded_in(cls, settings: Mapping[str, Any]) -> Self:
        """From a report's settings, which are checked as a user's are."""
        checked = Settings(**{name: settings[name] for name in ("margin", "draws", "seed")})
        metric = metric_named(str(settings.get("metric", cls.metric)))
        is_fixed = bool(settings.get("fixed_controls"))
        return cls(checked.seed, checked.margin, checked.draws, metric, is_fixed)


@dataclass(frozen=True)
class Settings:
    """See docs/reference/audit.md for each field, under the option of the same name."""

    targets: str | Sequence[str] = ()
    """Label columns; by default the one that the bundle's recipe names, or `pos`."""
    k: int | Sequence[int] = ()
    """How many layers are selected; by default those of 1, 2 and 4 that the model has."""
    probe: Literal["logistic", "ridge"] = "logistic"
    alpha: float | None = None
    controls: int | Literal["auto", "all"] = "auto"
    rank_by: Ranking = "dev"
    position: str | Sequence[str] | None = None
    site: str | None = None
    margin: float = 0.02
    draws: int = 9_999
    seed: int = 17
    c: float | None = None
    """The inverse penalty of every logistic regression; by default it is chosen on dev."""
    train_on: str | None = None
    test_on: str | None = None
    """Each is `COLUMN=VALUE`. The second may also be another bundle of the same model."""
    folds: int | None = None
    """By default 7 where wazn made the split and the items are few, and otherwise 1."""
    keep: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """For a column, the values whose items are used."""
    merge: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """For a new class, the classes that it joins."""
    not_missing: str | Sequence[str] = ()
    by: str | Sequence[str] = ()
    thorough: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    """For a model, a bundle, a target or a label, the name that the report shows."""

    def __post_init__(self) -> None:
        # One value serves where a list is allowed, and lists are kept as tuples.
        positions = _several(self.position)
        object.__setattr__(
            self, "position", positions if positions[1:] else next(iter(positions), None)
        )
        object.__setattr__(self, "targets", _several(self.targets))
        object.__setattr__(self, "k", _several(self.k))
        object.__setattr__(self, "test_on", self.test_on and str(self.test_on))
        object.__setattr__(self, "keep", _lists("keep", self.keep, str.lower))
        object.__setattr__(self, "merge", _lists("merge", self.merge, str))
        object.__setattr__(self, "names", _display_names(self.names))
        object.__setattr__(self, "not_missing", as_list(self.not_missing or ()))
        object.__setattr__(self, "by", tuple(name.lower() for name in as_list(self.by or ())))
        merged = [part for parts in self.merge.values() for part in parts]
        for name in ("alpha", "c", "margin", "draws", "seed", "folds"):
            object.__setattr__(self, name, _number(name, getattr(self, name)))
        rules = {
            "k must be 1 or more, and whole": all(
                isinstance(k, int) and k >= 1 for k in self.sizes
            ),
            "targets must be names of columns": all(
                isinstance(t, str) for t in self.target_columns
            ),
            "probe must be logistic or ridge": self.probe in ("logistic", "ridge"),
            "rank_by must be dev, separation or cka": self.rank_by in ("dev", "separation", "cka"),
            "alpha must be from 1e-6 to 1e12, and goes with the ridge probe": self.alpha is None
            or (1e-6 <= self.alpha <= 1e12 and self.probe == "ridge"),
            "c must be from 1e-6 to 1e4": self.c is None or 1e-6 <= self.c <= 1e4,
            f"controls must be 'auto', 'all' or from 2 to {MAX_CONTROLS:,}": self.controls
            in ("auto", "all")
            or (isinstance(self.controls, int) and 2 <= self.controls <= MAX_CONTROLS),
            "margin is a fraction from 0 to 1, such as 0.02 for 2 points": 0 <= self.margin < 1,
            f"draws must be from 99 to {MAX_DRAWS:,}": 99 <= self.draws <= MAX_DRAWS,
            f"folds must be 1, which is the bundle's own split, or from 3 to {MAX_FOLDS}, since "
            "train, dev and test each need one": self.folds in (None, 1, *range(3, MAX_FOLDS + 1)),
            "merge needs a name for each new class": all(self.merge),
            "merge can give a class to only one new class": len(set(merged)) == len(merged),
        }
        for rule, kept in rules.items():
            if not kept:
                raise InputError(f"Bad setting: {rule}.")

    @property
    def without_probes(self) -> dict[str, Any]:
        """Those that apply where no probe is fitted."""
        return {name: getattr(self, name) for name in ("margin", "draws", "seed", "names")}

    @property
    def target_columns(self) -> tuple[str, ...]:
        return _several(self.targets)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The values of K."""
        return _several(self.k)

    @property
    def positions(self) -> tuple[str | None, ...]:
        """None stands for the bundle's usual one."""
        return _several(self.position) or (None,)

    @property
    def breakdown(self) -> tuple[str, ...]:
        """The columns of `by`."""
        return _several(self.by)

    @property
    def tasks(self) -> TaskSettings:
        return TaskSettings(self.seed, self.keep, self.merge, self.not_missing, self.folds)

    @property
    def probing(self) -> ProbeSettings:
        return ProbeSettings(self.seed, self.probe, self.c, self.alpha, self.thorough)

    @property
    def selection(self) -> SelectionSettings:
        return SelectionSettings(self.seed, self.sizes, self.rank_by, self.controls)

    @property
    def inference(self) -> InferenceSettings:
        return InferenceSettings(self.seed, self.margin, self.draws)


def _several(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(dict.fromkeys(map(_plain, one_or_more(given))))


def _lists(name: str, given: Any, spell: Callable[[str], str]) -> dict[str, tuple[str, ...]]:
    if not isinstance(given, Mapping):
        raise InputError(f"Bad setting: {name} must be a dictionary, such as {{'x': ['a', 'b']}}.")
    return {spell(str(key).strip()): as_list(_values(values)) for key, values in given.items()}


def _display_names(given: Any) -> dict[str, str]:
    if isinstance(given, Mapping) and all(isinstance(new, str) for new in given.values()):
        names = {str(old).strip(): " ".join(new.split()) for old, new in given.items()}
        if all(names) and all(names.values()):
            return names
    raise InputError(
        "Bad setting: each of names needs an old name and a new one, as in --name pl=plural or "
        "{'pl': 'plural'}."
    )


def _values(given: Any) -> Any:
    return given if isinstance(given, str) else one_or_more(given)


def _number(name: str, given: Any) -> Any:
    whole, value = name in ("draws", "seed", "folds"), _plain(given)
    if value is None and name in ("alpha", "c", "folds"):
        return None
    if not isinstance(value, int if whole else int | float):
        raise InputError(
            f"Bad setting: {name} must be a {'whole ' if whole else ''}number, not {given!r}."
        )
    return value if whole else float(value)


def _plain(value: Any) -> Any:
    """NumPy's numbers can't be written as JSON."""
    return value.item() if isinstance(value, np.generic) else value
