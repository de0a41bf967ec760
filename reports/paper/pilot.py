"""A LoRA pilot, as its plan declared it."""

from collections.abc import Iterator, Mapping
from typing import Any

from wazn.packages.report.findings import Findings, Purpose
from wazn.reports.names import Names
from wazn.reports.paper.part import Block, Part, Row, Unit
from wazn.reports.paper.probes import probed
from wazn.reports.paper.setting import short
from wazn.reports.wording import counted, layer_phrase, listed


def part(found: Findings, names: Names) -> Part | None:
    if (pilot := found.pilot) is None:
        return None
    ((stored, evidence),) = probed(found, Purpose.PILOT)
    assert evidence.pilot
    seeds, protocol = evidence.pilot.seeds, evidence.pilot.protocol
    details = [pilot.model] if pilot.model != names.model(stored.bundle) else []
    details += [f"revision {short(protocol['model_revision'])}"] if protocol else []
    model = names.model(stored.bundle) + (f" ({', '.join(details)})" if details else "")
    tested = f"{len(stored.truth) // seeds:,} test items"
    asks = f"strictly beat {pilot.rule['beats']} of the {pilot.controls} controls"
    asks += " and their mean" if pilot.rule["above_mean"] else ""
    sentences = [
        f"We adapt {model} to predict {names.target(stored.target)} by LoRA on "
        f"{layer_phrase(pilot.conditions[0].layers)}, and likewise on "
        f"{counted(pilot.controls, 'control set')} of layers, with {counted(seeds, 'seed')} each.",
        *(_training(protocol) if protocol else ()),
        f"By the plan's rule (digest {short(pilot.plan_digest)}), the "
        f"selected layers' macro-F1 on {tested}, averaged over seeds, must {asks}; with no effect "
        f"that happens {pilot.false_positive_rate:.0%} of the time.",
        "We also set them against the controls' mean, taking the controls as a random sample and "
        "pooling the seeds' predictions.",
    ]
    verdict = "rule met" if pilot.rule_met else "rule not met"
    rule = Row(names.task(stored), f"beats {pilot.wins} of {pilot.controls}", verdict=verdict)
    return Part(
        sentences,
        [Block("the plan's rule", [rule], Unit.NONE)],
        [f"The pilot has {tested} and {counted(seeds, 'seed')}. Its rule is to {asks}."],
    )


def _training(protocol: Mapping[str, Any]) -> Iterator[str]:
    batch = protocol["batch_size"] * protocol["gradient_accumulation"]
    yield (
        f"Adapters of rank {protocol['rank']} (α = {protocol['alpha']}, dropout "
        f"{protocol['dropout']:g}) on {listed(protocol['modules'])} are trained with AdamW for "
        f"{counted(protocol['steps'], 'step')} of {batch} items, at a learning rate of "
        f"{protocol['learning_rate']:g} ({protocol['scheduler'].replace('_', ' ')} schedule, "
        f"{counted(protocol['warmup_steps'], 'warm-up step')}), and the last step is scored."
    )
    yield (
        f"The data has the SHA-256 {short(protocol['data_sha256'])}, and the prompt is "
        f"“{protocol['prompt']}”."
    )
