"""The choices of an audit. A report records them all."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import seeded_hash

DEFAULT_K = (1, 2, 4)
MAX_CONTROLS = 250_000
MAX_DRAWS = 1_000_000

Ranking = Literal["dev", "separation", "cka"]


@dataclass(frozen=True)
class Settings:
    """See docs/audit.md for each field, under the option of the same name."""

    targets: tuple[str, ...] = ()
    """Label columns; by default the one that the bundle's recipe names, or `pos`."""
    k: tuple[int, ...] = ()
    """Group sizes; by default those of 1, 2 and 4 that the model has layers for."""
    probe: Literal["logistic", "ridge"] = "logistic"
    alpha: float | None = None
    controls: int | Literal["all"] = 1_999
    rank_by: Ranking = "dev"
    position: str | None = None
    site: str | None = None
    margin: float = 0.02
    draws: int = 9_999
    resplits: int = 0
    seed: int = 17
    c: float | None = None
    """The inverse penalty of every logistic regression; by default it is chosen on dev."""

    def __post_init__(self) -> None:
        rules = {
            "k must be 1 or more": all(k >= 1 for k in self.k),
            "probe must be logistic or ridge": self.probe in ("logistic", "ridge"),
            "rank_by must be dev, separation or cka": self.rank_by in ("dev", "separation", "cka"),
            "alpha must be from 1e-6 to 1e12, and goes with the ridge probe": self.alpha is None
            or (1e-6 <= self.alpha <= 1e12 and self.probe == "ridge"),
            "c must be from 1e-6 to 1e4": self.c is None or 1e-6 <= self.c <= 1e4,
            f"controls must be 'all' or from 2 to {MAX_CONTROLS:,}": self.controls == "all"
            or (isinstance(self.controls, int) and 2 <= self.controls <= MAX_CONTROLS),
            "margin is a fraction from 0 to 1, such as 0.02 for 2 points": 0 <= self.margin < 1,
            f"draws must be from 99 to {MAX_DRAWS:,}": 99 <= self.draws <= MAX_DRAWS,
            "resplits must be 0, or from 2 to 1,000": self.resplits == 0
            or 2 <= self.resplits <= 1_000,
        }
        for rule, kept in rules.items():
            if not kept:
                raise InputError(f"Bad setting: {rule}.")

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that no result depends on what else is run."""
        return np.random.default_rng(seeded_hash(self.seed, purpose))
