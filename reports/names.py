"""What a report calls its models, targets and tasks."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wazn.packages.errors import first_few
from wazn.packages.report.findings import About, Findings, Notice
from wazn.reports.render.tables import Spec
from wazn.reports.wording import counted, in_words, layer_phrase

_MODELS = {
    "bert-base-multilingual-cased": "mBERT",
    "gpt2": "GPT-2",
    "xlm-roberta-base": "XLM-R",
}
_TARGETS = {"pos": "part of speech", "upos": "universal part of speech"}
POSITIONS = {
    "word-first": "first token",
    "word-last": "last token",
    "word-mean": "mean of tokens",
    "final": "end of prompt",
}


def stated(bundle: Mapping[str, Any], part: str, key: str) -> str:
    """A value from the provenance in an entry of `Findings.bundles`; empty if there is none."""
    provenance = bundle.get("provenance")
    described = provenance.get(part) if isinstance(provenance, dict) else None
    return str(described.get(key) or "") if isinstance(described, dict) else ""


def model_name(bundle: Mapping[str, Any]) -> str:
    """The name of a bundle's model, or of the one whose untrained control it is."""
    name = stated(bundle, "model", "name")
    return name.removesuffix(" (untrained)") if stated(bundle, "model", "untrained") else name


def target_name(column: str) -> str:
    return _TARGETS.get(column, column)


def tasks_of(rows: Iterable[About]) -> list[About]:
    """One finding of each bundle, target and position."""
    return list({_key(row): row for row in rows}.values())


def of_task[Row: About](rows: Iterable[Row], task: About) -> list[Row]:
    """The findings that are about the same bundle, target and position as `task`."""
    return [row for row in rows if _key(row) == _key(task)]


class Names:
    """Each name says no more than it takes to tell its subject from the report's others."""

    def __init__(self, found: Findings) -> None:
        models = {}
        for bundle in found.bundles:
            model = model_name(bundle).rpartition("/")[2]
            untrained = "untrained " * bool(stated(bundle, "model", "untrained"))
            models[bundle["name"]] = untrained + (_MODELS.get(model, model) or bundle["name"])
        uses = Counter(models.values())
        self._models = {name: m if uses[m] == 1 else f"{m} ({name})" for name, m in models.items()}
        self._found = found
        self.tasks: list[About] = tasks_of(
            found.comparisons or (found.conditions if not found.curves else [])
        )

    def model(self, bundle: str) -> str:
        return self._models.get(bundle, bundle)

    def states(self, about: About | Notice) -> str:
        """The model, and the position if the report has several."""
        model = self.model(about.bundle or "")
        if about.position is None or len({task.position for task in self.tasks}) < 2:
            return model
        return f"{model}, {POSITIONS.get(about.position, about.position)}"

    def task(self, about: About | Notice) -> str:
        """`mBERT, part of speech`."""
        return ", ".join(filter(None, [self.states(about), target_name(about.target or "")]))

    def columns(
        self, about: Callable[[Any], About] = lambda row: row, always: bool = False
    ) -> list[Spec[Any]]:
        """A table's first columns. People see just one, and only if there are several tasks."""
        several = always or len(self.tasks) > 1
        return [
            ("Bundle", lambda row: about(row).bundle, None),
            ("Target", lambda row: about(row).target, None),
            ("Position", lambda row: about(row).position, None),
            ("Task", lambda row: self.task(about(row)) if several else None, str),
        ]

    def folds(self, about: About) -> int:
        return next((sample.folds for sample in of_task(self._found.samples, about)), 1)

    def chosen(self, about: About, layers: tuple[int, ...]) -> str:
        """`layers 7 and 8` or, since each fold chooses its own, `the two chosen layers`."""
        if self.folds(about) == 1:
            return layer_phrase(layers)
        return f"the {in_words(len(layers))} chosen layers" if layers[1:] else "the chosen layer"

    def left_out(self, about: About) -> str:
        """What follows a verdict whose score doesn't cover all the classes."""
        clauses = []
        for row in of_task(self._found.unscored, about):
            if row.rare:
                rare = (f"{name} ({counted(n, 'test item')})" for name, n in row.rare.items())
                clauses.append(f"{first_few(rare, 4)}, too rare to score")
            if row.untested:
                clauses.append(f"{first_few(row.untested, 4)}, with no test item")
        return f" This leaves out {', and '.join(clauses)}." if clauses else ""

    def held_out(self, about: About) -> tuple[str, ...]:
        """What is known to be new in a task's test split."""
        return next((sample.held_out for sample in of_task(self._found.samples, about)), ())


def _key(about: About) -> tuple[str, str, str | None]:
    return about.bundle, about.target, about.position
