"""What was measured on a task besides its test predictions. With those, it gives every finding."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from wazn.packages.report.findings.probe_names import LayerSet

SPLIT_LETTERS = {"train": "t", "dev": "d", "test": "x", "unused": "-"}

TOKENS, SIDE, FOLD = "Tokens", "Side", "Fold"
"""Columns that an audit adds to the test items. A user's own are all in lower case."""
BY = "By "
"""Starts the name of each column by which the scores are broken down."""
HOME, AWAY = "home", "away"
"""The sides of a transfer: the kind of item that the probes were trained on, and the other."""

BASELINES = ("majority", "surface-text", "context-text", "prompt-text")
"""The names of the probes that use no model, from the simplest on."""


class Purpose(StrEnum):
    """What a task's probes were fitted for, and so which questions are asked of them."""

    AUDIT = "audit"
    EMBEDDINGS = "embeddings"
    TRANSFER = "transfer"
    CONTRAST = "contrast"
    STUDY = "study"
    SYSTEMS = "systems"
    """The predictions of other tools."""
    PILOT = "pilot"


class Role:
    """The parts that a probe can be chosen for. Each fold makes its own choices."""

    BEST_LAYER = "best layer"
    """On dev."""
    TEXT = "text"
    """The strongest text baseline."""

    @staticmethod
    def selected(k: int) -> str:
        return f"selected {k}"

    @staticmethod
    def with_text(k: int) -> str:
        return f"text + selected {k}"

    @staticmethod
    def rival(k: int, name: str = "") -> str:
        return f"rival {k} {name}"


@dataclass(frozen=True)
class Fold:
    """The choices and measurements of one split. The tables are by the probes' names."""

    split: str
    """One of `SPLIT_LETTERS` for each of the task's items."""
    roles: dict[str, str] = field(default_factory=dict)
    """The probe that was chosen for each `Role`."""
    penalties: dict[str, float] = field(default_factory=dict)
    """Where there are several folds."""
    dev_scores: dict[str, float] = field(default_factory=dict)
    """Macro-F1."""
    dev_bits: dict[str, float] = field(default_factory=dict)
    """The text baselines' log loss."""
    separation: list[float] = field(default_factory=list)
    cka: list[float] = field(default_factory=list)
    compression: dict[str, float] = field(default_factory=dict)
    control_accuracy: dict[str, float] = field(default_factory=dict)
    """On a control task."""

    def splits(self) -> list[str]:
        """Each item's, by name."""
        names = {letter: name for name, letter in SPLIT_LETTERS.items()}
        return [names[letter] for letter in self.split]

    def size(self, split: str) -> int:
        return self.split.count(SPLIT_LETTERS[split])


@dataclass(frozen=True)
class TrainedCondition:
    """What a LoRA pilot's plan and runs say of a condition."""

    name: str
    role: str
    layers: LayerSet
    frozen_score: float | None
    train_losses: list[float]


@dataclass(frozen=True)
class PilotRuns:
    """A LoRA pilot, whose predictions hold the test items once for each seed."""

    plan_digest: str
    model: str
    our_choices: list[str]
    rule: dict[str, Any]
    seeds: int
    conditions: list[TrainedCondition]
    protocol: dict[str, Any] = field(default_factory=dict)
    """All that the plan's conditions share, such as the rank and the learning rate."""


@dataclass(frozen=True)
class Evidence:
    """It belongs to one task's predictions."""

    purpose: Purpose
    folds: list[Fold] = field(default_factory=list)
    held_out: tuple[str, ...] = ()
    """What is new in test, such as `root` and `sentence`."""
    words_in_train: float = 0.0
    """The share of test items whose word is also in train."""
    items_digest: str = ""
    """Of the words, their labels and their splits, in any order."""
    sizes: tuple[int, ...] = ()
    """The values of K."""
    ranked_by: str = "dev"
    penalty_sets: list[list[str]] = field(default_factory=list)
    """For each K, the probes on which its penalty was chosen."""
    own_split: Fold | None = None
    """Beside folds, the choices on the bundle's own split, which a LoRA plan takes."""
    conditions: list[str] = field(default_factory=list)
    """The probes or roles that `audit contrast` sets against each other."""
    related_items: int = 0
    """Those that a transfer leaves untested, since they are too like train or dev."""
    pilot: PilotRuns | None = None
