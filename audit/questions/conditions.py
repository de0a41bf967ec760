"""The conditions of a report, which are set against each other where they share test items."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from wazn.audit.questions.contrasts import Candidate, contrasts_among
from wazn.audit.questions.task import TaskEvidence
from wazn.audit.settings import InferenceSettings
from wazn.packages.errors import first_few
from wazn.packages.report.findings import Findings, Notice, Purpose, Role, StudyCurve
from wazn.packages.report.findings.study import best_curve

UNPAIRED = ("not-contrasted", "training-differs")
"""The codes of the warnings that are given here."""
MAX_SYSTEMS = 100
"""With more controls than this, a selected system is not set against each."""


def contrast_tasks(
    tasks: Sequence[TaskEvidence], curves: Sequence[StudyCurve], settings: InferenceSettings
) -> Findings:
    """`curves` are those of any studies among the tasks."""
    chosen = [(task, probe) for task in tasks for probe in _probes_to_contrast(task, curves)]
    among = list(dict.fromkeys(task for task, _ in chosen))
    candidates = [Candidate(task, probe, _name(task, probe, among)) for task, probe in chosen]
    found = Findings(contrasts=contrasts_among(candidates, settings))
    paired = {(row.target, row.a, row.b) for row in found.contrasts}
    named = {(target, name) for target, *names in paired for name in names}
    found.conditions = [c.described() for c in candidates if (c.target, c.name) in named]
    found.warnings += _caveats(candidates, paired)
    for task in tasks:
        if task.evidence.purpose is Purpose.SYSTEMS and task not in among:
            message = (
                f"With over {MAX_SYSTEMS} controls, the selected system is set only against their "
                "mean. To set it against some one by one, name them with --control."
            )
            found.warnings.append(Notice(UNPAIRED[0], message, *task.about))
    return found


def _probes_to_contrast(task: TaskEvidence, curves: Sequence[StudyCurve]) -> Sequence[str]:
    """In a study, the root and the pattern of the word alone, at their best layer and site."""
    stored, purpose = task.stored, task.evidence.purpose
    if purpose is Purpose.AUDIT:
        return [Role.selected(task.evidence.sizes[0])]
    if purpose is Purpose.SYSTEMS:
        return stored.contests[0] if len(stored.contests[0]) <= 1 + MAX_SYSTEMS else []
    if stored.source.get("kind") == "word" and stored.target in ("root", "pattern"):
        best, view = best_curve(curves, *task.about, "word"), stored.view
        if (
            best
            and view
            and (best.lexicality, best.site) == (stored.source["lexicality"], view.site)
        ):
            return [Role.BEST_LAYER]
    return task.evidence.conditions


def _name(task: TaskEvidence, probe: str, among: Sequence[TaskEvidence]) -> str:
    """`pos, layer 6`, with the position and the site where those vary `among` the tasks."""
    if task.evidence.purpose is Purpose.SYSTEMS:
        return probe
    views = zip(*(other.stored.source["view"].split("/") for other in (task, *among)), strict=True)
    varying = [parts[0] for parts in views if len(set(parts)) > 1]
    layers = task.layers_of(probe)
    numbers = f"layer{'s' if layers[1:] else ''} {'+'.join(map(str, layers))}"
    name = ", ".join([task.stored.bundle, *varying, numbers])
    has_named_layers = any(other not in task.roles for other in task.evidence.conditions)
    return f"{name} (best on dev)" if probe in task.roles and has_named_layers else name


def _caveats(
    candidates: Sequence[Candidate], paired: set[tuple[str, str, str]]
) -> Iterator[Notice]:
    apart: dict[str, None] = {}
    unlike: dict[str, None] = {}
    for a, b in combinations(candidates, 2):
        first, second = a.task.stored.bundle, b.task.stored.bundle
        if a.target == b.target and first != second:
            if (a.target, a.name, b.name) not in paired:
                apart[f"{first} and {second}"] = None
            elif a.task.evidence.items_digest != b.task.evidence.items_digest:
                unlike[f"{first} and {second}"] = None
    advice = "`audit contrast` trains and tests their probes on the items that they share."
    if apart:
        yield Notice(UNPAIRED[0], (
            f"These bundles have different test items, so are not contrasted: {first_few(apart)}. "
            f"Their separate verdicts don't show which is the better. {advice}"
        ))  # fmt: skip
    if unlike:
        yield Notice(UNPAIRED[1], (
            f"These bundles share their test items, but not all others: {first_few(unlike)}. A "
            f"difference between them may come from what the probes were trained on. {advice}"
        ))  # fmt: skip
