"""Do the root probe and the pattern probe read the same directions?

The probes here are ridge classifiers, whose closed form lets the null hypothesis refit them.
"""

import numpy as np
from scipy import linalg

from wazn.audit.fitting.probes.features import mean_and_scale
from wazn.audit.fitting.probes.solvers.ridge import solve_regularised
from wazn.audit.fitting.tasks.task import Task
from wazn.audit.inference.summaries import score
from wazn.audit.settings import Seeded
from wazn.packages.arrays import Floats, Ints
from wazn.packages.report.findings import Entanglement, Erasure, Score

PERMUTATIONS = 99


class _Readout:
    """Ridge regression on a task's training items, with α equal to the width."""

    def __init__(self, task: Task, X: Floats) -> None:
        self._task, train = task, task.split("train")
        self._X = X[train] - (mean := X[train].mean(axis=0))
        self._new = X[task.split("test")] - mean
        self._scatter = self._X.T @ self._X
        self.classes, self.labels = np.unique(task.labels[train], return_inverse=True)
        self.rank = min(len(self.classes) - 1, X.shape[1] // 2)

    def _class_sums(self, labelings: Ints) -> Floats:
        count = len(self.classes)
        indicators = labelings[:, None] == np.arange(count)[:, None]
        return indicators.reshape(-1, len(self._X)).astype(float) @ self._X

    def subspaces(self, labelings: Ints) -> Floats:
        """[labeling, rank, width]: orthonormal rows that span the probe's leading directions."""
        W = solve_regularised(self._scatter.copy(), len(self._scatter), self._class_sums(labelings))
        W = W.reshape(len(labelings), len(self.classes), -1)
        leading = np.linalg.eigh(W @ W.mT).eigenvectors[:, :, -self.rank :].mT @ W
        return np.linalg.qr(leading.mT).Q.mT

    def score_without(self, U: Floats) -> Score:
        """The test score of a new probe, fitted once the rows of U are projected out."""

        def project(V: Floats) -> Floats:
            return V - (V @ U.T) @ U

        sums = project(self._class_sums(self.labels[None]))
        W = solve_regularised(project(project(self._scatter).T), len(self._scatter), sums)
        scores = self._new @ W.T + np.bincount(self.labels) / len(self.labels)
        return score(self._task.held_out("test"), self.classes[scores.argmax(axis=1)])


def entanglement(root: Task, pattern: Task, layer: int, settings: Seeded) -> Entanglement:
    """The two tasks have the same items, split in two ways.

    Overlap is the mean squared cosine of the principal angles. Its null comes from pattern labels
    shuffled within each root, which keeps all else about the states.
    """
    X = root.states.read(layer)[root.rows].astype(np.float64)
    X /= mean_and_scale(X, np.ones(len(X)))[1]
    roots, patterns = _Readout(root, X), _Readout(pattern, X)
    rng = settings.rng("subspaces")
    by_root = pattern.labelled("root").labels[pattern.split("train")]
    by_pattern = root.labelled("pattern").labels[root.split("train")]
    P, *null = patterns.subspaces(_with_shuffles(patterns.labels, by_root, PERMUTATIONS, rng))
    R, arbitrary = roots.subspaces(_with_shuffles(roots.labels, by_pattern, 1, rng))
    cosines = linalg.svdvals(P @ R.T).clip(max=1)
    overlap = float(np.mean(cosines**2))
    chance = ((np.array(null) @ R.T) ** 2).sum(axis=(1, 2)) / len(cosines)
    low, high = np.quantile(chance, [0.025, 0.975]).tolist()
    return Entanglement(
        root.bundle,
        root.states.view.site.value,
        layer,
        angles=np.degrees(np.arccos(cosines)).tolist(),
        overlap=overlap,
        null_interval=(low, high),
        p_above=(1 + int((chance >= overlap).sum())) / (PERMUTATIONS + 1),
        p_below=(1 + int((chance <= overlap).sum())) / (PERMUTATIONS + 1),
        root=Erasure(*(roots.score_without(U) for U in (P[:0], P, null[0]))),
        pattern=Erasure(*(patterns.score_without(U) for U in (R[:0], R, arbitrary))),
    )


def _with_shuffles(labels: Ints, blocks: Ints, count: int, rng: np.random.Generator) -> Ints:
    """The labels, and then `count` copies that are shuffled within blocks."""
    places = np.argsort(blocks, kind="stable")
    shuffled = np.empty((count, len(labels)), labels.dtype)
    shuffled[:, places] = labels[np.argsort(blocks + rng.random(shuffled.shape), axis=1)]
    return np.vstack([labels, shuffled])
