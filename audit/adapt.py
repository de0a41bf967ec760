"""`audit adapt`: judge a LoRA pilot by its declared rule, and then by our tests."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from wazn.audit.auditing import auditing
from wazn.audit.settings import Settings
from wazn.packages import sealing, splits
from wazn.packages.errors import InputError
from wazn.packages.lora_plan import Plan, Protocol, Run, read_part, read_plan
from wazn.packages.report.findings import Command, Evidence, Notice, Predictions, Purpose
from wazn.packages.report.findings.evidence import PilotRuns, TrainedCondition
from wazn.packages.splits.grouping import sentences_of
from wazn.packages.tables.files import read_table
from wazn.reports.report import Report


def judge_pilot(
    results: str | Path,
    output: str | Path | None = None,
    *,
    plan: str | Path | None = None,
    settings: Settings | None = None,
    key: str | Path | None = None,
) -> Report:
    """Judge the results of `wazn adapt run`. `plan` is the plan as it was published beforehand.

    The rule takes each condition's mean over its seeds. Our tests pool the seeds' predictions,
    with all of a root's in one cluster, and likewise all of a sentence's.
    """
    settings, results = settings or Settings(), Path(results)
    frozen = read_plan(Path(plan) if plan else results / "plan")
    protocol, items = frozen.protocol, read_table(results / "items.jsonl")
    if splits.split_sha256(items) != protocol.split_sha256:
        raise InputError(f"{items.source} doesn't have the plan's split_sha256.")
    labelled = zip(items["split"], items[protocol.target], strict=True)
    tested = items.take(i for i, (split, label) in enumerate(labelled) if split == "test" and label)
    runs = _read_runs(results, frozen, len(tested))
    sealing.require_intact(results)
    said = (label for seeds in runs.values() for run in seeds for label in run.predictions)
    classes = sorted({*items[protocol.target], *said} - {""})
    probes = {
        name: np.searchsorted(classes, [run.predictions for run in seeds]).ravel()
        for name, seeds in runs.items()
    }
    pooled = tested.take([*range(len(tested))] * len(protocol.seeds))
    columns = {name: pooled.get(name) for name in ("id", "surface", "group")}
    if any(sentences := sentences_of(pooled)):
        columns["sentence"] = sentences
    truth = np.searchsorted(classes, pooled[protocol.target])
    contest = [manifest.condition for manifest in frozen.manifests if manifest.role != "head-only"]
    about = (Path(protocol.model).name, protocol.target)
    evidence = Evidence(Purpose.PILOT, pilot=_described_runs(frozen, runs))
    with auditing(Command.ADAPT, settings.without_probes, output, key) as (found, _):
        found.predictions = [
            Predictions(*about, columns, classes, truth, probes, [contest], evidence=evidence)
        ]
        if leak := splits.describe_leak(items["group"], items["split"]):
            found.warnings.append(Notice("group-crosses-splits", leak, *about))
        if shared := splits.describe_shared_sentences(items):
            found.warnings.append(Notice("sentence-crosses-splits", shared, *about))
        if len(protocol.seeds) == 1:
            message = "With one seed, the luck of training may pass for an effect of the layers."
            found.warnings.append(Notice("one-seed", message, *about))
    return found


def _read_runs(results: Path, plan: Plan, tested: int) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = {}
    for manifest in plan.manifests:
        for seed in manifest.seeds:
            path = results / "runs" / f"{manifest.condition}-seed-{seed}.json"
            run = read_part(path, "run", Run)
            expected = {
                "plan_digest": (run.plan_digest, plan.digest),
                "condition": ((run.condition, run.seed), (manifest.condition, seed)),
                "adapter_parameters": (
                    run.adapter_parameters,
                    manifest.expected_adapter_parameters,
                ),
                "number of steps": (len(run.train_losses), manifest.steps),
                "number of predictions": (len(run.predictions), tested),
            }
            for name, (found, planned) in expected.items():
                if found != planned:
                    raise InputError(
                        f"{path} doesn't match its plan: its {name} is {found}, not {planned}."
                    )
            runs.setdefault(manifest.condition, []).append(run)
    return runs


def _described_runs(plan: Plan, runs: Mapping[str, Sequence[Run]]) -> PilotRuns:
    conditions = []
    for manifest in plan.manifests:
        name = manifest.condition
        losses = np.mean([run.train_losses for run in runs[name]], axis=0).tolist()
        frozen_score = plan.index.frozen_scores.get(name)
        conditions.append(
            TrainedCondition(name, manifest.role, manifest.layers, frozen_score, losses)
        )
    protocol = plan.protocol
    return PilotRuns(
        plan.digest,
        protocol.model,
        list(plan.index.our_choices),
        protocol.success_rule.model_dump(),
        len(protocol.seeds),
        conditions,
        protocol.model_dump(mode="json", include=set(Protocol.model_fields)),
    )
