"""What a LoRA pilot's stored predictions say about its conditions and its rule."""

from typing import Any

import numpy as np

from wazn.audit.claims.schema import SuccessRule
from wazn.audit.claims.study_design import false_positive_rate
from wazn.audit.inference.resampling import TIE
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.packages.report.findings import Pilot, Predictions


def recalculate_pilot(stated: Pilot, stored: Predictions) -> dict[str, Any]:
    """The predictions hold the test items once for each seed. The rule itself is the plan's."""
    seeds = len(stated.conditions[0].macro_f1_by_seed)
    truth = stored.truth.reshape(seeds, -1)[0]
    test = HeldOut(truth, stored.items["group"][: len(truth)])
    labels, conditions, scores = [stored.classes[label] for label in test.classes], [], []
    for condition in stated.conditions:
        by_seed = test.metrics(stored.probes[condition.name].reshape(seeds, -1))
        mean = by_seed.mean(axis=0).tolist()
        scores += [mean[MACRO_F1]] * (condition.role != "head-only")
        conditions.append(
            {
                "name": condition.name,
                "accuracy": mean[ACCURACY],
                "macro_f1": mean[MACRO_F1],
                "macro_f1_by_seed": by_seed[:, MACRO_F1].tolist(),
                "class_f1": dict(zip(labels, mean[-len(labels) :], strict=True)),
            }
        )
    selected, *controls = scores
    rule = SuccessRule(controls=len(controls), **stated.rule)
    wins = sum(control < selected - TIE for control in controls)
    above_mean = bool(selected > np.mean(controls) + TIE)
    return {
        "conditions": conditions,
        "controls": len(controls),
        "wins": wins,
        "above_mean": above_mean,
        "rule_met": wins >= rule.beats and (above_mean or not rule.above_mean),
        "false_positive_rate": false_positive_rate(rule),
    }
