"""What a report calls its models, targets and tasks."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wazn.packages.errors import first_few
from wazn.packages.report.findings import About, Findings, Notice
from wazn.reports.renaming import display_names, given_names, labels_of, named_by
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


def provenance_at(bundle: Mapping[str, Any], *steps: str) -> Any:
    """A value from the provenance in an entry of `Findings.bundles`; None if there is none."""
    value = bundle.get("provenance")
    for step in steps:
        value = value.get(step) if isinstance(value, Mapping) else None
    return value


def stated(bundle: Mapping[str, Any], part: str, key: str) -> str:
    """The same as text, which is empty if there is none."""
    return str(provenance_at(bundle, part, key) or "")


def model_name(bundle: Mapping[str, Any]) -> str:
    """The name of a bundle's model, or of the one whose untrained control it is."""
    name = stated(bundle, "model", "name")
    return name.removesuffix(" (untrained)") if stated(bundle, "model", "untrained") else name


def tasks_of(rows: Iterable[About]) -> list[About]:
    """One finding of each bundle, target and position."""
    return list({_key(row): row for row in rows}.values())


def of_task[Row: About](rows: Iterable[Row], task: About) -> list[Row]:
    """The findings that are about the same bundle, target and position as `task`."""
    return [row for row in rows if _key(row) == _key(task)]


class Names:
    """Each name says no more than it takes to tell its subject from the report's others."""

    def __init__(self, found: Findings) -> None:
        self._found, self._given = found, given_names(found)
        self.tasks: list[About] = tasks_of(
            found.comparisons or (found.conditions if not found.curves else [])
        )
        self._all_targets = {stored.target for stored in found.predictions}
        self._all_labels = labels_of(found)
        self._targets = display_names(self._given, self._all_targets)
        self.labels = display_names(self._given, self._all_labels)
        """Those that the user renamed."""
        self._used = {
            key for key in self._given if named_by(key, self._all_targets | self._all_labels)
        }
        self._renamed_bundles: set[str] = set()
        models = {bundle["name"]: self._model_of(bundle) for bundle in found.bundles}
        if not found.bundles:  # a pilot's model, or another tool's table, stands for one
            pilot = self.renamed_model(found.pilot.model) if found.pilot else None
            for name in {stored.bundle for stored in found.predictions}:
                models[name] = self._renamed_bundle(name) or pilot or name
        uses = Counter(models.values())
        self._models = {name: m if uses[m] == 1 else f"{m} ({name})" for name, m in models.items()}

    def _model_of(self, bundle: Mapping[str, Any]) -> str:
        name, short = bundle["name"], model_name(bundle).rpartition("/")[2]
        of_bundle, of_model = self._renamed_bundle(name), self.renamed_model(model_name(bundle))
        if of_bundle or of_model:
            self._renamed_bundles.add(name)
        model = of_model or _MODELS.get(short, short) or name
        if stated(bundle, "model", "untrained"):
            model = f"untrained {model}"
        return of_bundle or model

    def _renamed_bundle(self, name: str) -> str | None:
        """A file is often named after its target, whose name then mustn't become the model's."""
        is_taken = named_by(name, self._all_targets | self._all_labels)
        return self._given_for([f"{name}.h5"] if is_taken else [f"{name}.h5", name])

    def renamed_model(self, name: str) -> str | None:
        """What the user calls a model, by its whole name, its last part or our name for it."""
        short = name.rpartition("/")[2]
        return self._given_for([name, short, _MODELS.get(short, short)])

    def _given_for(self, spellings: list[str]) -> str | None:
        keys = [key for name in spellings for key in self._given if named_by(key, [name])]
        self._used.update(keys)
        return self._given[keys[0]] if keys else None

    def unused(self) -> list[str]:
        """The user's old names that name nothing in the report."""
        return [key for key in self._given if key not in self._used]

    def is_renamed(self, bundle: str) -> bool:
        return bundle in self._renamed_bundles

    def model(self, bundle: str) -> str:
        return self._models.get(bundle, bundle)

    def target(self, column: str) -> str:
        return self._targets.get(column) or _TARGETS.get(column, column)

    def label(self, label: str) -> str:
        return self.labels.get(label, label)

    def states(self, about: About | Notice) -> str:
        """The model, and the position if the report has several."""
        model = self.model(about.bundle or "")
        if about.position is None or len({task.position for task in self.tasks}) < 2:
            return model
        return f"{model}, {POSITIONS.get(about.position, about.position)}"

    def task(self, about: About | Notice) -> str:
        """`mBERT, part of speech`."""
        return ", ".join(filter(None, [self.states(about), self.target(about.target or "")]))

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
                rare = (
                    f"{self.label(name)} ({counted(n, 'test item')})"
                    for name, n in row.rare.items()
                )
                clauses.append(f"{first_few(rare, 4)}, too rare to score")
            if row.untested:
                clauses.append(f"{first_few(map(self.label, row.untested), 4)}, with no test item")
        return f" This leaves out {', and '.join(clauses)}." if clauses else ""

    def held_out(self, about: About) -> tuple[str, ...]:
        """What is known to be new in a task's test split."""
        return next((sample.held_out for sample in of_task(self._found.samples, about)), ())


def _key(about: About) -> tuple[str, str, str | None]:
    return about.bundle, about.target, about.position
