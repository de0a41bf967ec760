"""What each probe answered, which is all that the statistics need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from wazn.packages.bundle import Site, View
from wazn.packages.report.findings.common import About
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
    """Each logistic probe's C. A report of method 1 lists none, since C was always 1."""

    @property
    def names(self) -> list[ProbeName]:
        return list(map(ProbeName.stored, self.probes))

    @property
    def view(self) -> View | None:
        """None for another tool's predictions."""
        return View.parse(self.source["view"]) if "view" in self.source else None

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
