"""`audit adapt`: judge a LoRA pilot by its declared rule, and then by our tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from wazn.audit.claims.schema import SuccessRule
from wazn.audit.claims.study_design import false_positive_rate
from wazn.audit.inference.comparison import judge_family
from wazn.audit.inference.resampling import TIE
from wazn.audit.inference.scoring import ACCURACY, MACRO_F1, HeldOut
from wazn.audit.inference.summaries import compare, rival
from wazn.audit.settings import Settings
from wazn.packages import sealing, splits
from wazn.packages.errors import InputError
from wazn.packages.lora_plan import Plan, Run, read_part, read_plan
from wazn.packages.report.findings import Condition, Findings, Notice, Pilot, Predictions, Selection
from wazn.packages.splits.grouping import sentences_of
from wazn.packages.tables.files import read_table
from wazn.packages.tables.table import Table
from wazn.reports.folder import reporting

_EXACT_ORDERS = 50_000


def judge_pilot(
    results: str | Path,
    output: str | Path | None = None,
    *,
    plan: str | Path | None = None,
    settings: Settings | None = None,
    key: str | Path | None = None,
) -> Findings:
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
    answers = {
        name: np.searchsorted(classes, [run.predictions for run in seeds])
        for name, seeds in runs.items()
    }
    pooled = tested.take([*range(len(tested))] * len(protocol.seeds))
    sentences = sentences_of(pooled)
    test = HeldOut(np.searchsorted(classes, pooled[protocol.target]), pooled["group"], sentences)
    probes = {name: by_seed.ravel() for name, by_seed in answers.items()}
    contest = [manifest.condition for manifest in frozen.manifests if manifest.role != "head-only"]
    about, layers = (Path(protocol.model).name, protocol.target), frozen.manifests[0].layers
    with reporting(output, key) as found:
        found.settings = {name: asdict(settings)[name] for name in ("margin", "draws", "seed")}
        found.pilot = _pilot(frozen, runs, answers, tested, classes)
        selected, *controls = (probes[name] for name in contest)
        chosen = Selection(len(layers), layers)
        comparison = compare(
            about, test, classes, selected, np.stack(controls), "sampled", settings, chosen
        )
        found.comparisons = judge_family([comparison], settings.margin)
        for name in probes.keys() - contest:
            found.rivals.append(
                rival(about, test, len(layers), name, (), selected, probes[name], settings)
            )
        columns = {name: pooled.get(name) for name in ("id", "surface", "group")}
        columns |= {"sentence": sentences} if any(sentences) else {}
        found.predictions = [Predictions(*about, columns, classes, test.labels, probes, [contest])]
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


def _pilot(
    plan: Plan,
    runs: Mapping[str, Sequence[Run]],
    answers: Mapping[str, np.ndarray],
    tested: Table,
    classes: Sequence[str],
) -> Pilot:
    test = HeldOut(np.searchsorted(classes, tested[plan.protocol.target]), tested["group"])
    conditions = []
    for manifest in plan.manifests:
        name, seeds = manifest.condition, runs[manifest.condition]
        metrics = test.metrics(answers[name])
        mean = metrics.mean(axis=0).tolist()
        conditions.append(
            Condition(
                name,
                manifest.role,
                manifest.layers,
                frozen_score=plan.index.frozen_scores.get(name),
                accuracy=mean[ACCURACY],
                macro_f1=mean[MACRO_F1],
                macro_f1_by_seed=metrics[:, MACRO_F1].tolist(),
                class_f1=dict(
                    zip((classes[c] for c in test.classes), mean[-len(test.classes) :], strict=True)
                ),
                train_losses=np.mean([run.train_losses for run in seeds], axis=0).tolist(),
            )
        )
    selected, *controls = (condition for condition in conditions if condition.role != "head-only")
    rule, scores = plan.protocol.success_rule, np.array([control.macro_f1 for control in controls])
    wins, above = (
        int((scores < selected.macro_f1 - TIE).sum()),
        bool(selected.macro_f1 > scores.mean() + TIE),
    )
    return Pilot(
        plan.digest,
        plan.protocol.model,
        list(plan.index.our_choices),
        rule.model_dump(),
        rule_met=wins >= rule.beats and (above or not rule.above_mean),
        above_mean=above,
        wins=wins,
        controls=len(controls),
        false_positive_rate=false_positive_rate(
            SuccessRule(controls=len(controls), **rule.model_dump())
        ),
        conditions=conditions,
        **_agreement([selected, *controls]),
    )


def _agreement(conditions: Sequence[Condition]) -> dict[str, float | None]:
    """Spearman's correlation of frozen and adapted scores, with a one-sided permutation p."""
    from scipy import stats

    frozen = [c.frozen_score for c in conditions if c.frozen_score is not None]
    adapted = [round(c.macro_f1, 12) for c in conditions]
    if len(frozen) < max(3, len(adapted)) or 1 in (len(set(frozen)), len(set(adapted))):
        return {"rank_correlation": None, "p_rank_correlation": None}
    orders = min(math.factorial(len(frozen)), _EXACT_ORDERS)
    method = stats.PermutationMethod(orders, rng=np.random.default_rng(0))
    result = stats.pearsonr(
        stats.rankdata(frozen), stats.rankdata(adapted), alternative="greater", method=method
    )
    return {"rank_correlation": float(result.statistic), "p_rank_correlation": float(result.pvalue)}
