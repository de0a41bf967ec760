"""What a careful reviewer would notice in the items, before any probe is fitted."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from wazn.audit.fitting.tasks.checks import tested_groups
from wazn.audit.fitting.tasks.task import Task
from wazn.packages import splits
from wazn.packages.bundle import Bundle
from wazn.packages.bundle.layout import MISSPELT_COLUMN
from wazn.packages.errors import first_few
from wazn.packages.report.findings.evidence import SIDE, TOKENS
from wazn.packages.tables.table import Table

_NOT_LABELS = {
    "id",
    "prompt",
    "split",
    "group",
    "root_key",
    "surface",
    "sentence",
    "text",
    "context",
    "start",
    "end",
    "word_index",
    "sent_id",
    "source_group",
    MISSPELT_COLUMN,
    SIDE,
    TOKENS,
}
_SAMPLE = 500


def find_flaws(bundle: Bundle, folds: Sequence[Task]) -> Iterator[tuple[str, str]]:
    """Yield a (code, message) for each flaw of a task. Its folds are all made alike."""
    task = folds[0].used()
    items = task.items
    if shown := revealed_columns(task, str(bundle.stated("recipe", "prompt") or "")):
        yield "prompt-reveals-labels", (
            f"The prompt shows label columns ({first_few(shown)}), so a probe may only be reading "
            f"the prompt. That is no evidence that the model knows the {task.target} of a word."
        )  # fmt: skip
    if not any(items["prompt"]):
        yield "prompt-unknown", "The bundle has no prompts, so what the model saw can't be checked."
    yield from split_flaws(items)
    yield from _label_flaws(bundle, task)
    yield from tokenizer_flaws(bundle)
    if (clusters := len(tested_groups(folds))) < 30:
        yield "few-test-groups", (
            f"The test split has only {clusters} groups. With so few, intervals are rough."
        )  # fmt: skip


def split_flaws(items: Table) -> Iterator[tuple[str, str]]:
    """Whatever lets a test item resemble a training item more than the split should."""
    if leak := splits.describe_leak(items["group"], items["split"]):
        yield "group-crosses-splits", leak
    if shared := splits.describe_shared_sentences(items):
        yield "sentence-crosses-splits", shared
    if repeated := splits.crossing(items.get("surface"), items["split"]):
        yield "duplicates-across-splits", (
            f"{len(repeated):,} words occur in more than one split ({first_few(repeated, 5)})."
        )  # fmt: skip
    if "root" not in (units := splits.held_out_units(items)) and (units or not leak):
        new = f"What is new in test is the {' and the '.join(units)}. " if units else ""
        yield "roots-not-held-out", (
            f"{new}The roots of the test words are unknown or also occur in train or dev, so the "
            "scores don't show that anything carries over to new roots."
        )  # fmt: skip


def tokenizer_flaws(bundle: Bundle) -> Iterator[tuple[str, str]]:
    """Words that the model never saw, because its tokenizer can't spell them."""
    if unknown := bundle.stated("tokenizer", "unknown_words"):
        yield "unknown-words", f"The tokenizer read {unknown} of the words as its unknown token."
    pairs = zip(bundle.items.get("surface"), bundle.items.get(MISSPELT_COLUMN), strict=True)
    if misspelt := [f"{word} as {read}" for word, read in pairs if read]:
        yield "misspelt-words", (
            f"The tokens don't spell {len(misspelt):,} of the {len(bundle.items):,} items' words, "
            "so the model never saw those as they are written. It reads "
            f"{first_few(dict.fromkeys(misspelt), 3)}."
        )  # fmt: skip


def _label_flaws(bundle: Bundle, task: Task) -> Iterator[tuple[str, str]]:
    if missing := bundle.items[task.target].count(""):
        yield "unlabelled-items", f"{missing:,} items have no {task.target} and were left out."
    trained = set(task.labels[task.split("train")].tolist())
    if unseen := sorted(set(task.labels[task.split("test")].tolist()) - trained):
        names = first_few(task.classes[label] for label in unseen)
        yield "class-not-in-train", f"No probe can predict {names}: in test, but not in train."
    spellings = Counter(name.casefold() for name in task.classes)
    if twins := [name for name in task.classes if spellings[name.casefold()] > 1]:
        yield "labels-differ-in-case", f"These count as different classes: {first_few(twins)}."
    labels_of_row = defaultdict(set)
    for row, label in zip(task.rows.tolist(), task.labels.tolist(), strict=True):
        labels_of_row[row].add(label)
    if clashes := sum(len(labels) > 1 for labels in labels_of_row.values()):
        yield "conflicting-labels", (
            f"{clashes:,} prompts occur with more than one {task.target}, so no probe can get "
            "every item right."
        )  # fmt: skip


def revealed_columns(task: Task, template: str) -> list[str]:
    """The label columns that the template names, or whose values show in the prompts."""
    named = set()
    with suppress(ValueError):
        named = {
            (name or "").strip().lower() for _, name, _, _ in string.Formatter().parse(template)
        }
    items = task.items.take(range(0, len(task.items), max(1, len(task.items) // _SAMPLE)))
    words = items.get("surface")
    # What is left of each prompt once the word, and any sentence around it, is taken out.
    rest = list(items["prompt"])
    for column in ("sentence", "text", "context", "surface"):
        pairs = zip(rest, items.get(column), strict=True)
        rest = [prompt.replace(text, " ") if text else prompt for prompt, text in pairs]
    return [
        name
        for name, cells in items.columns.items()
        if name not in _NOT_LABELS
        and list(cells) != list(words)
        and len(set(cells)) > 1
        and (name in named if named else _shows(cells, rest))
    ]


def _shows(cells: Sequence[str], prompts: Sequence[str]) -> bool:
    """Whether values occur more often in their own prompt than in that of another value.

    A prompt that lists every option contains the right one too, and gives nothing away.
    """
    examples = list(dict(zip(cells, prompts, strict=True)).items())
    other = {value: examples[i - 1][1] for i, (value, _) in enumerate(examples)}
    shown = [
        prompt.casefold().count(value.casefold()) > other[value].casefold().count(value.casefold())
        for value, prompt in zip(cells, prompts, strict=True)
        if value
    ]
    return 2 * sum(shown) > len(shown)
