"""How the items were split, and how the probes were fitted."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from wazn.packages.bundle import View
from wazn.packages.report.findings import Command, Evidence, Findings, Predictions, Purpose
from wazn.reports.names import Names, stated
from wazn.reports.paper.part import Part, Sentence, from_to, once
from wazn.reports.paper.works import CONTROL_TASKS, ONLINE_CODE, ROMANO_WOLF
from wazn.reports.wording import listed

_POSITIONS = {
    "word-first": "at the word's first token",
    "word-last": "at the word's last token",
    "word-mean": "averaged over the word's tokens",
    "final": "at the prompt's last token",
}
_SITES = {"embed": "at the embeddings", "attn": "after attention", "mlp": "after the MLP"}
_SPLIT_BY = {"wazn": "wazn's split", "supplied": "the split that came with the data"}
_MOST_CLASSES = 5


def probed(found: Findings, *purposes: Purpose) -> Iterator[tuple[Predictions, Evidence]]:
    for stored in found.predictions:
        if stored.evidence and stored.is_for(*purposes):
            yield stored, stored.evidence


def splits(found: Findings, names: Names) -> Part | None:
    """Tasks that were split alike share a sentence."""
    if not (tasks := list(probed(found, Purpose.AUDIT, Purpose.CONTRAST))):
        return None
    alike: dict[str, list[Predictions]] = defaultdict(list)
    for stored, evidence in tasks:
        alike[_split(found, stored, evidence)].append(stored)
    bundles, sentences = {stored.bundle for stored, _ in tasks}, []
    for split, same in alike.items():
        targets = listed(once(_target(stored, names) for stored in same))
        if (own := {stored.bundle for stored in same}) != bundles:
            targets += f" in {listed(map(names.model, sorted(own)))}"
        sentences.append(f"We probe {targets} {split}.")
    tested = from_to(len(stored.truth) for stored, _ in tasks)
    folds = [len(evidence.folds) for _, evidence in tasks]
    where = f", pooled over {from_to(folds)} folds" if min(folds) > 1 else ""
    if new := [unit for unit in tasks[0][1].held_out if all(unit in e.held_out for _, e in tasks)]:
        where += f", with {listed(f'{unit}s' for unit in new)} held out"
    return Part(sentences, caption=[f"Probes are tested on {tested} items{where}."])


def _target(stored: Predictions, names: Names) -> str:
    classes = stored.classes
    shown = f"{len(classes):,} classes" if classes[_MOST_CLASSES:] else ", ".join(classes)
    return f"{names.target(stored.target)} ({shown})"


def _split(found: Findings, stored: Predictions, evidence: Evidence) -> str:
    folds, tested = evidence.folds, len(stored.truth)
    train, dev = (round(fmean(fold.size(split) for fold in folds)) for split in ("train", "dev"))
    if folds[1:]:
        split = (
            f"in {len(folds)} folds, which test each of {tested:,} items once and make every "
            f"choice within the fold (on average {train:,} train and {dev:,} dev items)"
        )
    else:
        bundles = (bundle for bundle in found.bundles if bundle["name"] == stored.bundle)
        maker = stated(next(bundles, {}), "recipe", "split_made_by")
        sizes = f"{train:,} train, {dev:,} dev and {tested:,} test items"
        split = f"on {_SPLIT_BY.get(maker, 'one split')} ({sizes})"
    if evidence.held_out:
        split += f"; no {' or '.join(evidence.held_out)} of a test item is in train or dev"
    if "root" not in evidence.held_out:
        split += f"{', but' if evidence.held_out else ';'} roots are not known to be held out"
    return split


def probe(found: Findings, _: Names) -> Part | None:
    tasks = probed(found, Purpose.AUDIT, Purpose.CONTRAST, Purpose.STUDY)
    if not (views := [stored.view for stored, _ in tasks if stored.view]):
        return None
    settings = found.settings
    if settings["probe"] == "ridge":
        kind, penalty = "a ridge classifier", "its penalty chosen by macro-F1 on dev"
        penalty = f"α = {settings['alpha']:g}" if settings["alpha"] else penalty
    else:
        kind, penalty = "an L2-regularised logistic regression", logistic_penalty(found)
    sentences = [f"A probe is {kind}, with {penalty}, on {_states(views)}."]
    if found.command is Command.CONTRAST and any(row.chosen_on_dev for row in found.conditions):
        sentences.append(
            "The best layers are those whose own probes have the best macro-F1 on dev."
        )
    return Part(sentences)


def logistic_penalty(found: Findings) -> str:
    c = found.settings["c"]
    return f"C = {c:g}" if c else "its penalty chosen by log loss on dev"


def _states(views: list[View]) -> str:
    sites = " or ".join(once(_SITES[view.site.value] for view in views))
    positions = " or ".join(once(_POSITIONS[view.position.value] for view in views))
    return f"the standardised residual stream {sites}, {positions}"


def further_checks(found: Findings, _: Names) -> Part:
    sentences: list[Sentence] = []
    if found.peaks:
        sentences.append(
            t"A curve's peak is the set of layers that a step-down test cannot tell from the best "
            t"{ROMANO_WOLF}."
        )
    if any(row.quality.compression is not None for row in found.layers):
        sentences.append(t"Compression is that of an online code of train's labels {ONLINE_CODE}.")
    if any(row.quality.selectivity is not None for row in found.layers):
        sentences.append(t"Selectivity is measured against a control task {CONTROL_TASKS}.")
    return Part(sentences)
