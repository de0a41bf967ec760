"""Does the model use what a probe reads? Set what erasing it costs beside how well it is read.

The prompt's final token chooses the word's first letter, which often tells the pattern or the first
radical. So the eraser of a claim leaves in what tells that letter, and only the loss in the rest of
the word counts.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wazn.audit.inference.estimates import Estimates
from wazn.audit.questions.patching.claims import Criteria, Observed, banded, measured, try_claim
from wazn.audit.questions.patching.trials import Trials
from wazn.audit.settings import Seeded
from wazn.packages.arrays import Floats
from wazn.packages.patching.readings import ErasedConcept, Readings
from wazn.packages.patching.scores import CONCEPTS, Erasure, erasure_run
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.patching import (
    NEGLIGIBLE_LOSS,
    USE,
    Decodability,
    ErasurePoint,
    PatchTest,
)

CRITERIA = Criteria(("effect", "later_loss"), ruling_out=(1,), negligible=NEGLIGIBLE_LOSS)
"""Only the loss itself can rule a use out. A control that does more damage hides any excess."""

_COMPARED: tuple[Erasure, Erasure] = ("kept", "shuffled")


def analyse_erasure(trials: Trials, readings: Readings, settings: Seeded) -> Findings:
    dev, test, real = trials.split("dev"), trials.split("test"), trials.real_beside_nonce()
    layers = trials.scores.layers(erasure_run(CONCEPTS[0], "kept"))
    found = Findings()
    for concept in CONCEPTS:
        first, rest = _losses(test, concept, "all", layers).mean(axis=1)
        later, shuffled = (
            _losses(test, concept, erasure, layers)[1].mean(axis=0) for erasure in _COMPARED
        )
        on_dev = _excess(dev, concept, layers)
        on_test = _excess(test, concept, layers).allowing_for_outliers(on_dev)
        excess = banded(on_test.curve(), settings.rng(f"band {concept}"))
        points = [
            ErasurePoint(
                *(trials.name, concept, layer),
                read=_decodability(readings.erasures[concept, layer]),
                loss=float(first[index] + rest[index]),
                shuffled_loss=float(shuffled[index]),
                excess=excess[index],
                first_letter_loss=float(first[index]),
                later_loss=float(later[index]),
            )
            for index, layer in enumerate(layers)
        ]
        claim = PatchTest(trials.name, USE, concept, trials.lexicality)
        if usable := [index for index, point in enumerate(points) if point.read.testable]:
            on_real = (
                _excess(real, concept, layers).allowing_for_outliers().only(usable)
                if real
                else None
            )
            sides = on_dev.only(usable), on_test.only(usable), on_real
            claim = try_claim(claim, [layers[i] for i in usable], *sides, CRITERIA)
        found.patching_erasures += points
        found.patching_tests.append(claim)
    return found


def _losses(trials: Trials, concept: str, erasure: Erasure, layers: Sequence[int]) -> Floats:
    """[part, item, layer], where the parts are the word's first letter and the rest of it."""
    erased = trials.patched(erasure_run(concept, erasure), 2, layers)
    whole, first = np.moveaxis(trials.unpatched("base", 2)[:, None] - erased, -1, 0)
    return np.array([first, whole - first])


def _excess(trials: Trials, concept: str, layers: Sequence[int]) -> Observed:
    true, shuffled = (_losses(trials, concept, erasure, layers)[1] for erasure in _COMPARED)
    return Observed(np.stack([true - shuffled, true], axis=-1), trials.groups)


def _decodability(read: ErasedConcept) -> Decodability:
    right = read.by_probes.astype(float)
    leads = Estimates.of_means(right - read.by_first_letter[:, None], read.groups).intervals()[:, 0]
    # One more item could always go the other way, even where all are right.
    accuracies = replace(Estimates.of_means(right, read.groups), step=np.full(3, 1 / len(right)))
    decodable, erased, remaining = measured(accuracies, is_share=True)
    return Decodability(
        *(read.rank, float(read.by_majority.mean()), decodable, erased, remaining),
        testable=bool(leads[0] > 0 >= leads[1]),
        first_letter=float(read.by_first_letter.mean()),
    )
