"""A report's parts in order: its opening, its warnings, its sections and its paper."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from wazn.packages.bundle.pair_scores import PAIRS, WUG
from wazn.packages.report.findings import Findings, Notice
from wazn.reports.names import Names, model_name, stated
from wazn.reports.paper import Paper, paper_of
from wazn.reports.renaming import relabelled
from wazn.reports.render.tables import ReportTable
from wazn.reports.section import GRAVE, Chart, Section
from wazn.reports.sections import SECTIONS
from wazn.reports.wording import capitalised, listed


@dataclass(frozen=True)
class Outline:
    title: str
    opening: list[str]
    grave: list[tuple[str, Notice]]
    warnings: list[tuple[str, Notice]]
    """Each with the name of what it is about."""
    sections: list[Section]
    paper: Paper | None

    @property
    def tables(self) -> dict[str, ReportTable]:
        tables = [table for section in self.sections for table in section.tables]
        tables += [self.paper.table.values] if self.paper and self.paper.table.panels else []
        return {table.name: table for table in tables}

    @property
    def charts(self) -> dict[str, Chart]:
        return {chart.name: chart for section in self.sections for chart in section.charts}


def outline_of(found: Findings) -> Outline:
    names = Names(found)
    found = relabelled(found, names.labels)
    notices = [(names.task(notice) if notice.bundle else "", notice) for notice in found.warnings]
    sections = filter(None, (make(found, names) for make in SECTIONS))
    title = _title(found, names)
    return Outline(
        title,
        list(_opening(found, names)),
        grave=[(about, notice) for about, notice in notices if notice.code in GRAVE],
        warnings=[(about, notice) for about, notice in notices if notice.code not in GRAVE],
        sections=list(map(_tidied, sections)),
        paper=paper_of(found, names, title),
    )


def _tidied(section: Section) -> Section:
    """Without its empty tables, and without saying one cause twice in a row."""
    answers, said = [], ""
    for answer in section.answers:
        if answer.cause and answer.cause == said:
            detail = answer.detail.replace(said, "The test set has the same weakness here.")
            answer = replace(answer, detail=detail)
        answers.append(answer)
        said = answer.cause or said
    return replace(section, answers=answers, tables=[t for t in section.tables if t.columns])


def _title(found: Findings, names: Names) -> str:
    if found.paper:
        return f"A check of {found.paper}"
    if found.pilot:
        return f"The LoRA pilot on {names.renamed_model(found.pilot.model) or found.pilot.model}"
    if not found.bundles:
        return (
            f"The systems of {listed(names.model(task.bundle) for task in names.tasks)}"
            if names.tasks
            else "No findings"
        )
    targets = [names.target(task.target) for task in names.tasks]
    targets += ["root", "pattern"] * bool(found.behaviour)
    targets += ["minimal pairs"] if found.preferences else []
    targets += ["the wug test"] if found.wug else []
    targets += ["interventions"] * bool(found.patching_preferences)
    models = dict.fromkeys(names.model(bundle["name"]) for bundle in found.bundles)
    return f"{capitalised(listed(dict.fromkeys(targets or ['states'])))} in {listed(models)}"


def _opening(found: Findings, names: Names) -> Iterator[str]:
    """The models, and the data that they were shown."""
    models_of: dict[str, list[str]] = {}
    for bundle in found.bundles:
        model = model_name(bundle) or f"not named in the bundle {bundle['name']}"
        details = [f"{bundle['layers']} layers"] if bundle["layers"] else []
        details += ["with random weights"] if stated(bundle, "model", "untrained") else []
        if names.is_renamed(bundle["name"]):
            model, details = names.model(bundle["name"]), [model, *details]
        described = f"{model} ({', '.join(details)})" if details else model
        models_of.setdefault(_data(bundle, _folds(found, bundle["name"])), []).append(described)
    for data, models in models_of.items():
        yield f"The model{'s are' if len(models) > 1 else ' is'} {listed(models)}. {data}"
    if found.bundles:
        for column, values in (found.settings.get("keep") or {}).items():
            yield f"Only the items whose {column} is {' or '.join(values)} are used."
        for name, parts in (found.settings.get("merge") or {}).items():
            yield f"The class {names.label(name)} joins {listed(parts)}."


def _folds(found: Findings, bundle: str) -> int:
    tasks = (stored.evidence for stored in found.predictions if stored.bundle == bundle)
    return max((len(evidence.folds) for evidence in tasks if evidence), default=1)


def _data(bundle: Mapping[str, Any], folds: int) -> str:
    sources = [str(source.get("name")) for source in bundle["sources"]]
    source = stated(bundle, "data", "name") or (listed(sources) if sources else "")
    if stated(bundle, "recipe", "name") == "patch pairs":
        return f"The data is {bundle['items']:,} pairs of prompts from {source}."
    if stated(bundle, "recipe", "name") == WUG:
        return (
            f"The data is {bundle['items']:,} pairs of sentences, with real nouns and "
            f"{stated(bundle, 'recipe', 'nonce')} invented roots."
        )
    if stated(bundle, "recipe", "name") == PAIRS:
        identical = stated(bundle, "recipe", "identical_pairs")
        left_out = f" Identical pairs are left out: {identical}." if identical else ""
        return f"The data is {bundle['items']:,} pairs of sentences from {source}.{left_out}"
    items = f"{bundle['items']:,} items from {source}" if source else f"{bundle['items']:,} items"
    if folds > 1:
        return (
            f"The data is {items}, in {folds} folds. Each fold is scored (test) by probes that "
            "were fitted (train) and chosen (dev) on the other folds."
        )
    train, dev, test = (bundle["splits"][name] for name in ("train", "dev", "test"))
    return (
        f"The data is {items}: {train:,} to "
        f"fit the probes (train), {dev:,} to make choices (dev) and {test:,} to score them (test)."
    )
