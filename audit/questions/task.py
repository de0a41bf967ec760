"""One task's evidence, as the questions read it."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from statistics import fmean

import numpy as np

from wazn.audit.inference.rare_classes import too_rare
from wazn.audit.inference.scoring import METRICS, HeldOut
from wazn.audit.selection.ranking import ranking_in
from wazn.packages.arrays import Floats, Ints
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Fold, LayerSet, Predictions, ProbeName, Purpose
from wazn.packages.report.findings.common import FOLD_WIDENING


class TaskEvidence:
    """A probe is asked for by its name or by its `Role`, which each fold may have given another."""

    def __init__(self, stored: Predictions, metric: str = "macro-f1") -> None:
        if stored.evidence is None:
            raise InputError(f"Its predictions of {stored.target} come with no evidence.")
        self.whole, self.evidence, self.folds = stored, stored.evidence, stored.evidence.folds
        self.about = (stored.bundle, stored.target)
        is_by_class = metric == "macro-f1" and not stored.is_for(Purpose.PILOT)
        self.rare = too_rare(stored.truth, stored.items["group"]) if is_by_class else []
        self.stored = stored.take(~np.isin(stored.truth, self.rare)) if self.rare else stored
        """Without the items of the `rare` classes."""
        self.test = held_out(self.stored, metric)

    @property
    def layers(self) -> int:
        """How many the model has."""
        return len(self.folds[0].cka)

    @property
    def roles(self) -> list[str]:
        return list(self.folds[0].roles)

    @cached_property
    def rows(self) -> Ints:
        """Each test item's row of the states, which items with the same prompt share."""
        return np.array(self.stored.items["row"], int)

    @cached_property
    def curve(self) -> Ints:
        """The single layers' answers, [layer, item]."""
        return np.stack([self.answers(ProbeName.of([layer])) for layer in range(self.layers)])

    def answers(self, probe: str) -> Ints:
        return self.stored.probes[self.stored_name(probe)]

    def stored_name(self, probe: str) -> str:
        if probe in self.stored.probes:
            return probe
        if self.folds and self.folds[0].roles.get(probe) in self.stored.probes:
            return self.folds[0].roles[probe]
        raise InputError(f"Its predictions of {self.stored.target} lack {probe}.")

    def chosen(self, probe: str) -> list[ProbeName]:
        """Its name in each fold."""
        return [ProbeName.stored(fold.roles.get(probe, probe)) for fold in self.folds]

    def usual(self, probe: str) -> ProbeName:
        """Its name in most folds."""
        return Counter(self.chosen(probe)).most_common(1)[0][0]

    def layers_of(self, probe: str) -> LayerSet:
        """Those that most folds chose and, among equals, the best on dev."""
        chosen = [name.layers for name in self.chosen(probe)]
        if len(set(chosen)) == 1:
            return chosen[0]
        times = Counter(layer for layers in chosen for layer in layers)
        on_dev = self.ranking("dev")
        ranked = sorted(times, key=lambda layer: (-times[layer], -on_dev[layer], layer))
        return tuple(sorted(ranked[: len(chosen[0])]))

    def times_chosen(self, probe: str) -> tuple[int, ...]:
        """For each layer, the number of folds that chose it. Empty for a single split."""
        times = Counter(layer for name in self.chosen(probe) for layer in name.layers)
        return tuple(times[layer] for layer in range(self.layers)) if self.folds[1:] else ()

    def ranking(self, rank_by: str) -> Floats:
        """Each layer's mean score over the folds."""
        return np.mean([ranking_in(fold, rank_by) for fold in self.folds], axis=0)

    def mean(self, table: Callable[[Fold], Mapping[str, float]], probe: str) -> float | None:
        """Of one of the folds' measurements, if they made it of this probe."""
        pairs = zip(self.folds, self.chosen(probe), strict=True)
        values = [table(fold)[name] for fold, name in pairs if name in table(fold)]
        return fmean(values) if values else None

    def c(self, probe: str) -> float | None:
        return self.stored.cs.get(self.stored_name(probe))

    def alpha(self, probe: str) -> float | None:
        return self.stored.alphas.get(self.stored_name(probe))


def held_out(stored: Predictions, metric: str = "macro-f1") -> HeldOut:
    is_folded = stored.evidence is not None and len(stored.evidence.folds) > 1
    clusters = stored.items["group"], stored.items.get("sentence")
    return HeldOut(stored.truth, *clusters, METRICS[metric], FOLD_WIDENING if is_folded else 1.0)
