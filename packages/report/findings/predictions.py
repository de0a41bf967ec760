"""What each probe answered, which is all that the statistics need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from wazn.packages.bundle import Site, View
from wazn.packages.report.findings.common import About
from wazn.packages.report.findings.evidence import FOLD, Evidence, Purpose
from wazn.packages.report.findings.probe_names import ProbeName

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Predictions(About):
    """Every probe's answers on the test items, as indices into `classes`."""

    items: Mapping[str, Sequence[str]]
    """Any columns of the test items, such as `id`, `surface`, `group` and `sentence`."""
    classes: Sequence[str]
    truth: NDArray[np.integer[Any]]
    probes: Mapping[str, NDArray[np.integer[Any]]]
    contests: Sequence[Sequence[str]]
    """For each comparison, the selected probe and then its controls."""
    source: Mapping[str, str] = field(default_factory=dict)
    """Which states and items were probed: `view`, and in a study `kind` and `lexicality`."""
    alphas: Mapping[str, float] = field(default_factory=dict)
    """The penalty of each ridge probe."""
    cs: Mapping[str, float] = field(default_factory=dict)
    """Each logistic probe's C."""
    bits: Mapping[str, NDArray[np.floating[Any]]] = field(default_factory=dict)
    """What each item's label costs a text baseline, or the text with the selected layers."""
    evidence: Evidence | None = field(default=None, repr=False)
    """Reports of methods 1 and 2 have none."""

    @property
    def names(self) -> list[ProbeName]:
        return list(map(ProbeName.stored, self.probes))

    @property
    def view(self) -> View | None:
        """None for another tool's predictions."""
        return View.parse(self.source["view"]) if "view" in self.source else None

    def is_for(self, *purposes: Purpose) -> bool:
        return self.evidence is not None and self.evidence.purpose in purposes

    def take(self, kept: NDArray[np.bool_]) -> Predictions:
        """Those of some test items."""
        return replace(
            self,
            items={name: list(compress(cells, kept)) for name, cells in self.items.items()},
            truth=self.truth[kept],
            probes={name: answers[kept] for name, answers in self.probes.items()},
            bits={name: costs[kept] for name, costs in self.bits.items()},
        )

    def by_fold(self) -> list[Predictions]:
        """Each fold's part, in which every probe has its own name and its own penalty."""
        if self.evidence is None or len(self.evidence.folds) < 2:
            return [self]
        parts, folds = [], np.array(self.items[FOLD])
        for number, fold in enumerate(self.evidence.folds, 1):
            tested = self.take(folds == str(number))
            own = {name: fold.roles.get(name, name) for name in self.probes}
            part = replace(
                tested,
                probes={own[name]: answers for name, answers in tested.probes.items()},
                bits={own[name]: costs for name, costs in tested.bits.items()},
                contests=[[own[name] for name in contest] for contest in self.contests],
                alphas={own[name]: fold.penalties[own[name]] for name in self.alphas},
                cs={own[name]: fold.penalties[own[name]] for name in self.cs},
                evidence=replace(self.evidence, folds=[fold]),
            )
            parts.append(part)
        return parts

    def to_frame(self) -> pd.DataFrame:
        """A row for each test item, with its true `label` and a column for each probe's answer."""
        import pandas as pd

        about = {"bundle": self.bundle, "target": self.target, **self.source}
        answers = {
            name: pd.Categorical.from_codes(labels, pd.Index(self.classes))
            for name, labels in {"label": self.truth, **self.probes}.items()
        }
        return pd.DataFrame({**about, **self.items, **answers})


def predictions_frame(tasks: Sequence[Predictions]) -> pd.DataFrame:
    """All tasks' rows. A probe on the embeddings is a column beside those on the layers.

    Rows of its own would repeat each item, with no answer from any other probe.
    """
    import pandas as pd

    joined: list[Predictions] = []
    for task in tasks:
        if task.is_for(Purpose.TRANSFER):  # which repeats the items of another
            continue
        if joined and _starts_the_curve_of(task, joined[-1]):
            (answers,) = task.probes.values()
            joined[-1] = replace(joined[-1], probes={**joined[-1].probes, "embeddings": answers})
        else:
            joined.append(task)
    return pd.concat([task.to_frame() for task in joined], ignore_index=True)


def _starts_the_curve_of(task: Predictions, layers: Predictions) -> bool:
    return (
        layers.view is not None
        and task.view == View(layers.view.position, Site.EMBED) != layers.view
        and (task.bundle, task.target, len(task.probes)) == (layers.bundle, layers.target, 1)
    )
