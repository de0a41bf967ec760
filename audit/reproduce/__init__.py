"""`audit reproduce`: does a report follow from its predictions, and they from the bundle?"""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from wazn.audit.layers.probing import fit_baselines
from wazn.audit.layers.selection import fit_curve, top_layers
from wazn.audit.probes.kinds import Probe
from wazn.audit.reproduce.recalculate import agrees, recalculate
from wazn.audit.run import open_bundles
from wazn.audit.settings import Settings
from wazn.audit.study.curves import Question, fit_follow_up, question_task, text_baseline
from wazn.audit.tasks.stored import layers_of, probe_name
from wazn.audit.tasks.task import Task, load_task
from wazn.packages import progress, sealing
from wazn.packages.arrays import Ints
from wazn.packages.bundle import Bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.files import read_report, report_folders
from wazn.reports.findings import Predictions
from wazn.reports.prediction_files import read_predictions


@dataclass
class Reproduction:
    """What came out the same, and what didn't."""

    report: str
    figures: int = 0
    differences: list[str] = field(default_factory=list)
    refitted: int = 0
    """The predictions that were made again."""
    flipped: int = 0
    rounded: bool = False
    """Whether the states were a float16 copy, in which case a few flips are to be expected."""
    without_bundle: list[str] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        return not self.differences and self.flipped <= self.rounded * self.refitted // 100

    def describe(self) -> str:
        """The outcome in a few lines."""
        lines = [f"{self.report}: {'reproduced' if self.succeeded else 'NOT reproduced'}."]
        lines.append(f"  Recomputed {self.figures:,} figures from the stored predictions.")
        lines += [f"  Differs: {one}" for one in self.differences[:20]]
        if self.refitted:
            states = " from float16 states" * self.rounded
            lines.append(
                f"  Refitted{states}: {self.flipped:,} of {self.refitted:,} predictions flip."
            )
        if self.without_bundle:
            lines.append(f"  Not refitted, for want of --bundle: {first_few(self.without_bundle)}.")
        return "\n".join(lines)


def reproduce_reports(path: str | Path, bundles: Sequence[str | Path] = ()) -> list[Reproduction]:
    """Reproduce a report, or every report of a deposit with the deposit's own bundles."""
    path = Path(path)
    if (checked := sealing.verify(path)).status == "altered":
        return [Reproduction(str(path), differences=[f"it is altered. {checked.problem}"])]
    paths = bundles or (sorted(path.glob("*.h5")) if path.is_dir() else [])
    with open_bundles(paths) as opened, report_folders(path) as folders:
        by_digest = {b.stated("derived_from") or b.digest: b for b in opened.values()}
        documents = {name: read_report(folder) for name, folder in folders.items()}
        try:
            audited = {
                one["content_digest"] for own in documents.values() for one in own["bundles"]
            }
            if bundles and (
                strangers := [b.path for d, b in by_digest.items() if d not in audited]
            ):
                raise InputError(
                    f"{path} is not about {first_few(strangers)}: the content digests differ."
                )
            return [_reproduce(n, folders[n], own, by_digest) for n, own in documents.items()]
        except (LookupError, TypeError, ValueError, AttributeError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} holds a report that is not well formed: {error!r}."
            ) from error


def _reproduce(
    name: str, folder: Path, document: Mapping[str, Any], bundles: Mapping[str, Bundle]
) -> Reproduction:
    stored = [read_predictions(folder, entry) for entry in document["predictions"]]
    with progress.task("Recomputing the statistics"):
        figures = list(recalculate(document, stored))
    result = Reproduction(name, len(figures))
    result.differences = [f"{f[0]} is {f[1]}, and we get {f[2]}" for f in figures if not agrees(f)]
    if result.differences and (made_with := document["environment"]["numpy"]) != np.__version__:
        result.differences.insert(0, f"NumPy's random draws may not be those of its {made_with}.")
    for described in document["bundles"]:
        if (bundle := bundles.get(described["content_digest"])) is None:
            result.without_bundle.append(described["name"])
            continue
        result.rounded |= bool(bundle.stated("derived_from"))
        for own in stored:
            if own.bundle == described["name"]:
                _refit(result, document, own, bundle)
    return result


def _refit(
    result: Reproduction, document: Mapping[str, Any], own: Predictions, bundle: Bundle
) -> None:
    given, source = document["settings"], own.source
    settings = Settings(**{name: given[name] for name in ("probe", "alpha", "rank_by", "seed")})
    if "kind" in source:
        question = Question(source["kind"], source["lexicality"], own.target)
        task = question_task(bundle, own.bundle, source["view"], question, settings.seed)
    else:
        task = load_task(bundle, own.bundle, own.target, source["view"])
    test = task.split("test")
    tested = (task.classes, task.labels[test].tolist(), task.groups[test].tolist())
    if tested != (own.classes, own.truth.tolist(), own.items["group"]):
        result.differences.append(f"the test items of {own.target} are not those of {bundle.path}")
        return
    for name, predictions in _fitted_again(task, own, settings):
        result.refitted += len(predictions)
        result.flipped += int((predictions != own.probes[name]).sum())
    if own.contests and not result.rounded:  # rounding may reorder layers that nearly tie
        ranking = fit_curve(task, task.training(), settings).rankings[settings.rank_by]
        for stated, *_ in own.contests:
            if (ours := probe_name(top_layers(ranking, stated.count("+") + 1)[0])) != stated:
                result.differences.append(f"it selects {stated}, and the bundle gives {ours}")


def _fitted_again(task: Task, own: Predictions, settings: Settings) -> Iterator[tuple[str, Ints]]:
    groups = {name: group for name in own.probes if (group := layers_of(name))}
    training, rows = task.training(), task.rows[task.split("test")]

    def manner(name: str) -> tuple[int, float]:
        return len(groups[name]), own.alphas.get(name, 0.0)

    for (_, alpha), same in groupby(sorted(groups, key=manner), manner):
        names, probe = list(same), Probe("ridge", alpha) if alpha else Probe()
        yield from zip(
            names, training.predict([groups[n] for n in names], rows, probe), strict=True
        )
    if "kind" not in own.source:
        yield from fit_baselines(task).items()
    else:
        yield "text", text_baseline(task)
    for name in own.probes:
        if name.startswith("mlp "):
            yield name, fit_follow_up(task, training, int(name[4:]), settings.seed)
