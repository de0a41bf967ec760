"""Probes on a split's layers. No choice here sees a test label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from wazn.audit.fitting.probes.geometry import label_cka, separation
from wazn.audit.fitting.probes.kinds import KINDS, Probe
from wazn.audit.fitting.probes.penalties import Search, search_penalty
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.selection.controls import draw_controls
from wazn.audit.selection.ranking import top_layers
from wazn.audit.settings import ProbeSettings
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import LayerSet

_MANY_ITEMS, _MANY_ITEMS_TIMES_CLASSES = 5_000, 70_000


@dataclass(frozen=True)
class Curve:
    """The single-layer probes."""

    dev: Floats
    """Their metrics on dev, [layer, metric]."""
    test_predictions: Ints
    rankings: dict[str, Floats]
    """For each way to rank, the layers' scores."""

    def top(self, k: int, rank_by: str = "dev") -> LayerSet:
        return top_layers(self.rankings[rank_by], k)[0]


class LayerProbes:
    """Each penalty is chosen once, and each set of layers is fitted once."""

    def __init__(
        self,
        task: Task,
        settings: ProbeSettings,
        resources: Resources,
        prober: Prober | None = None,
    ) -> None:
        """`prober` is one on the task's train split, if there is one already."""
        self.task, self._settings, self._resources = task, settings, resources
        self.prober = prober or Prober(task.training(), resources)
        self._searches: dict[int, Search] = {}
        self._predictions: dict[LayerSet, Ints] = {}

    def probe_for(self, k: int) -> Probe:
        """The probe for sets of k layers, with the penalty that suits such sets best on dev.

        One penalty serves the selected layers and their controls, so that neither is tuned more.
        """
        search = self.search_for(k)
        return search.best.probe if search else Probe(self._settings.kind, self._fixed_penalty)

    def search_for(self, k: int) -> Search | None:
        """None if the penalty is fixed."""
        if not self._fixed_penalty and k not in self._searches:
            self._searches[k] = search = self._search(k)
            self._predictions.update(zip(self.penalty_sets(k), search.best.answers, strict=True))
        return self._searches.get(k)

    def penalty_sets(self, k: int) -> list[LayerSet]:
        """The sets on which the penalty is tried. They are the same in every fold."""
        settings = self._settings
        rng = settings.rng(f"{KINDS[settings.kind].parameter} {k}")
        return draw_controls(range(self.task.layers), k, sets_tried(self.task, settings), rng)

    @cached_property
    def curve(self) -> Curve:
        """Probe every layer, and score the layers on train and dev."""
        task, training = self.task, self.prober.training
        dev, test = task.split("dev"), task.split("test")
        singles, rows = [(layer,) for layer in range(task.layers)], task.rows[[*dev, *test]]
        on_dev, on_test = np.hsplit(
            self.prober.predict(singles, rows, self.probe_for(1)), [len(dev)]
        )
        self._predictions.update(zip(singles, on_test, strict=True))
        metrics = task.held_out("dev").metrics(on_dev)
        kernels, Y = training.kernels.dense, training.counts
        rankings = {
            "dev": metrics[:, MACRO_F1],
            "separation": np.array([separation(kernel, Y) for kernel in kernels]),
            "cka": np.array([label_cka(kernel, Y) for kernel in kernels]),
        }
        return Curve(metrics, on_test, rankings)

    def predict(self, sets: Sequence[LayerSet]) -> Ints:
        """The test predictions [set, item]."""
        rows, known = self.task.rows[self.task.split("test")], self._predictions
        missing = sorted(set(sets) - known.keys(), key=lambda layers: (len(layers), layers))
        for k, same in groupby(missing, len):
            run = list(same)
            known.update(zip(run, self.prober.predict(run, rows, self.probe_for(k)), strict=True))
        return np.stack([known[layers] for layers in sets])

    def predict_under(self, layers: LayerSet, probe: Probe) -> Ints:
        """One set's test predictions, under another penalty than its own."""
        (scores,) = self.prober.scores([layers], self.task.rows[self.task.split("test")], probe)
        return self.prober.training.classes[scores.argmax(axis=0)]

    @property
    def _fixed_penalty(self) -> float:
        return getattr(self._settings, KINDS[self._settings.kind].parameter) or 0.0

    def _search(self, k: int) -> Search:
        task, kind = self.task, self._settings.kind
        probes = [Probe(kind, penalty) for penalty in KINDS[kind].penalties]
        rows = (task.rows[task.split(name)] for name in ("dev", "test"))
        with self._resources.progress(f"Choosing the penalty for K = {k}"):
            sets = self.penalty_sets(k)
            return search_penalty(self.prober, sets, probes, task.held_out("dev"), *rows)


def sets_tried(task: Task, settings: ProbeSettings) -> int:
    """How many sets a penalty is tried on. A large task's probes are slow, and vary less."""
    items = len(task.items)
    is_large = items > _MANY_ITEMS or items * len(task.classes) > _MANY_ITEMS_TIMES_CLASSES
    return 2 if is_large else KINDS[settings.kind].sets_tried
