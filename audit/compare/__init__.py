"""`audit compare`: our tests on predictions from any other tool."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from wazn.audit.auditing import auditing
from wazn.audit.bundles import Paths, as_paths
from wazn.audit.compare.answers import check_size, choose_systems, encode_labels, encode_marks
from wazn.audit.compare.columns import Layout
from wazn.audit.compare.reading import read_predictions
from wazn.audit.compare.table import PredictionTable
from wazn.audit.inference.scoring import metric_named
from wazn.audit.settings import Settings
from wazn.packages.arguments import one_or_more
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings import Command, Evidence, Notice, Predictions, Purpose
from wazn.packages.tables.choosing import as_list
from wazn.reports.report import Report


def compare_predictions(
    predictions: Paths,
    output: str | Path | None = None,
    *,
    selected: str | None = None,
    controls: str | Sequence[str] = (),
    label: str | None = None,
    group: str | None = None,
    fixed_controls: bool = False,
    metric: str | None = None,
    correctness: bool = False,
    columns: Mapping[str, str] | None = None,
    keep: Mapping[str, Sequence[str]] | None = None,
    not_missing: str | Sequence[str] = (),
    settings: Settings | None = None,
    key: str | Path | None = None,
) -> Report:
    """Test the `selected` system against its controls' mean, and against each of them.

    One table has a row for each test item and a column for each system, or a row for each item
    and system, in the columns `id`, `system` and `prediction`. Several files hold one system each,
    and the first is the selected one. By default all other systems are controls. They count as a
    random sample of possible controls, unless `fixed_controls` says that they are the only ones of
    interest. With `correctness`, the answers say right or wrong, and the `metric` is accuracy.
    `columns` gives the file's name for each of ours, and `keep` the values whose rows count.
    `not_missing` lists the values, such as NA, that are real labels.
    """
    settings, paths = settings or Settings(), as_paths(predictions)
    metric = _metric(metric, correctness)
    controls = one_or_more(controls)
    if not paths:
        raise InputError("Give at least one file of predictions.")
    real_labels = as_list(not_missing or ())
    layout = Layout(label, group, columns or {}, keep or {}, correctness, real_labels)
    given = read_predictions(paths, layout)
    first = (selected or (given.systems[0] if paths[1:] else "selected")).lower()
    systems = choose_systems(given, first, [name.lower() for name in controls], layout)
    classes, truth, answers = (encode_marks if correctness else encode_labels)(given, systems)
    (clusters, rootless), sentences = given.clusters(), given.sentences()
    check_size(
        given, len(classes) if correctness else len(set(truth.tolist())), clusters, sentences
    )
    items = {"id": given.column("id"), "surface": given.column("surface"), "group": clusters}
    items |= {"sentence": sentences} if any(sentences) else {}
    about = (
        "predictions" if paths[1:] else paths[0].stem,
        "correctness" if correctness else given.label,
    )
    probes = dict(zip(systems, answers, strict=True))
    evidence = Evidence(Purpose.SYSTEMS)
    stored = Predictions(*about, items, classes, truth, probes, [systems], evidence=evidence)
    recorded = settings.without_probes | {
        "selected": first,
        "controls": systems[1:],
        "fixed_controls": fixed_controls,
        "metric": metric,
        "correctness": correctness,
        "columns": dict(columns or {}),
        "keep": {name: list(as_list(values)) for name, values in (keep or {}).items()},
        "not_missing": list(real_labels),
    }
    with auditing(Command.COMPARE, recorded, output, key) as (found, _):
        found.predictions = [stored]
        foreign = [] if correctness else [classes[i] for i in np.setdiff1d(answers, truth)]
        left_out = [] if controls else [name for name in given.annotations if name not in systems]
        notes = _notes(given, left_out, foreign, rootless)
        found.warnings += [Notice(code, message, *about) for code, message in notes]
    return found


def _metric(given: str | None, correctness: bool) -> str:
    metric = metric_named(given or ("accuracy" if correctness else "macro-f1"))
    if correctness and metric != "accuracy":
        raise InputError("Macro-F1 needs each answer's class. Right or wrong gives only accuracy.")
    return metric


def _notes(
    given: PredictionTable,
    left_out: Sequence[str],
    foreign: Sequence[str],
    rootless: int,
) -> Iterator[tuple[str, str]]:
    if given.unshared:
        yield "matched-on-shared-items", (
            f"{given.unshared:,} items are missing from some system's file, so all are scored on "
            f"the {len(given.table):,} that they share. That flatters a system that skips the "
            "hard ones."
        )  # fmt: skip
    if given.unlabelled:
        message = f"{given.unlabelled:,} items have no {given.label} and were left out."
        yield "unlabelled-items", message
    if left_out:
        yield "labels-not-controls", (
            "These columns are taken for further true labels, and so are not among the controls: "
            f"{first_few(left_out)}. If one is a system, name the controls with --control."
        )  # fmt: skip
    if foreign:
        message = f"These predictions are no item's label, so count as wrong: {first_few(foreign)}."
        yield "unknown-predictions", message
    if rootless:
        yield "placeholder-roots", (
            f"{rootless:,} of {len(given.table):,} items have no root. Each is clustered with the "
            "items of the same word or lemma, if the table gives those, and otherwise stands alone."
        )  # fmt: skip
