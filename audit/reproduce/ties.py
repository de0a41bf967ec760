"""Compare recorded probes with refitted ones, and excuse a difference only as a near tie."""

from collections.abc import Mapping, Sequence

import numpy as np

from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.reproduce.outcome import Reproduction
from wazn.audit.reproduce.refitting import Refit
from wazn.packages.report.findings import ProbeName


def check_answers(result: Reproduction, refit: Refit, names: Sequence[ProbeName]) -> None:
    """Count the test predictions that flip, and name the probes with some that shouldn't."""
    stored = refit.stored
    for name, answers, plausible in refit.fit(names, "test"):
        stated = stored.probes[name]
        result.flipped += int((stated != answers).sum())
        if clear := int((~plausible[stated, np.arange(len(stated))]).sum()):
            result.differences.append(
                f"{stored.bundle}, {stored.target}: {clear:,} predictions of the probe on {name} "
                "are not the refitted probe's, and are no near ties."
            )


def check_dev_scores(result: Reproduction, refit: Refit, stated: Mapping[ProbeName, float]) -> None:
    """Each must be the refitted probe's, give or take what its near ties could move."""
    dev, stored = refit.task.held_out("dev"), refit.stored
    for name, answers, plausible in refit.fit(list(stated), "dev"):
        ours, moves = dev.metrics(answers[None])[0, MACRO_F1], np.zeros(len(answers))
        plausible[answers, np.arange(len(answers))] = False
        for label, item in zip(*np.nonzero(plausible), strict=True):
            changed = answers.copy()
            changed[item] = label
            moves[item] = max(moves[item], abs(dev.metrics(changed[None])[0, MACRO_F1] - ours))
        # Flips in one class are not quite additive.
        slack = moves.sum() * (1 if np.count_nonzero(moves) < 2 else 1.25)
        if abs(stated[name] - ours) > slack + 1e-9:
            result.differences.append(
                f"{stored.bundle}, {stored.target}: the dev macro-F1 of {name} is "
                f"{stated[name]:.7g}, and we get {ours:.7g} ± {slack:.2g}."
            )
