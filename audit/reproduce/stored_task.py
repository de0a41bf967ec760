"""One task's statistics, from its stored predictions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wazn.audit.contrast.verdicts import held_out
from wazn.audit.inference import summaries
from wazn.audit.inference.leads import ControlKind
from wazn.audit.inference.scoring import MACRO_F1
from wazn.audit.layers.controls import ControlRule
from wazn.audit.layers.selection import top_layers
from wazn.audit.reproduce.rerun import metric_in
from wazn.audit.reproduce.values import NAMING
from wazn.audit.settings import Settings
from wazn.packages.arrays import Floats, Ints
from wazn.packages.errors import InputError
from wazn.packages.report import findings
from wazn.packages.report.findings import (
    About,
    Embeddings,
    Findings,
    Predictions,
    ProbeName,
    Reads,
    Selection,
    StudyCurve,
)
from wazn.packages.report.records import as_json

Entry = dict[str, Any]
"""Some of the keys of a row of report.json."""

_RANKING_FIELDS = {"dev": "dev_macro_f1", "separation": "separation", "cka": "cka"}


def is_about(row: About, stored: Predictions) -> bool:
    """Whether a row of the findings rests on these predictions."""
    source = stored.source
    if (row.bundle, row.target, row.position) != (stored.bundle, stored.target, stored.position):
        return False
    if not isinstance(row, StudyCurve):
        # The embeddings are a task apart, in which no layers are selected.
        return "kind" not in source and isinstance(row, Embeddings) != bool(stored.contests)
    asked = source.get("kind"), source.get("lexicality"), stored.view and stored.view.site
    return asked == (row.kind, row.lexicality, row.site)


def compared_systems(stated: Findings) -> list[str]:
    """Of a report of `audit compare`: the selected system, and then its controls."""
    if "selected" not in stated.settings:
        raise InputError("Its probes' bundle is not among the bundles that it lists.")
    return [stated.settings["selected"], *stated.settings["controls"]]


class StoredTask:
    """Each method derives again those rows of one of the findings' lists that concern the task."""

    def __init__(self, stored: Predictions, stated: Findings, settings: Settings) -> None:
        self._stored, self._stated, self._settings = stored, stated, settings
        self._about = stored.bundle, stored.target
        self._test = held_out(stored, metric_in(stated))

    def contests(self) -> Entry:
        rows = self._of_task(self._stated.comparisons)
        contests = [self._contest(row.selection.k)[1] for row in rows]
        return {**self._stored.source, **_named(self._stored), "contests": contests}

    def comparisons(self) -> Iterator[findings.Comparison]:
        test, classes, settings = self._test, self._stored.classes, self._settings
        for row in self._of_task(self._stated.comparisons):
            selection, names, kind = self._contest(row.selection.k)
            answers = self._answers(*names)
            if self._stated.bundles:
                chance = self._chances(names[:1])[0]
                alpha, c = self._stored.alphas.get(names[0]), self._stored.cs.get(names[0])
                quality = findings.Quality(*chance, compression=0.0, selectivity=None)
                selection = replace(selection, alpha=alpha, c=c, quality=quality)
            yield summaries.compare(
                self._about, test, classes, answers[0], answers[1:], kind, settings, selection
            )

    def rivals(self) -> Iterator[findings.Rival]:
        for row in self._of_task(self._stated.rivals):
            theirs = ProbeName.of(row.layers) if row.layers else row.name
            yield self._lead(row.k, row.name, row.layers, self._contest(row.k)[1][0], theirs)

    def beyond_text(self) -> Iterator[findings.BeyondText]:
        test, classes = self._test, self._stored.classes
        for row in self._of_task(self._stated.beyond_text):
            layers, purpose = self._contest(row.k)[0].layers, f"beyond text {row.k}"
            joint, text = self._answers(name := ProbeName.of(layers, Reads.WITH_TEXT), row.baseline)
            yield findings.BeyondText(
                *self._about,
                k=row.k,
                layers=layers,
                c=self._stored.cs[name],
                baseline=row.baseline,
                text_macro_f1=summaries.score(test, text).macro_f1,
                score=summaries.score(test, joint),
                gain=summaries.paired_gain(test, classes, joint, text, self._settings, purpose),
            )

    def beyond_text_by_layer(self) -> Iterator[findings.LayerGain]:
        for row in self._of_task(self._stated.beyond_text_by_layer):
            text = self._of_task(self._stated.beyond_text)[0].baseline
            lead = self._lead(1, text, (), ProbeName.of([row.layer], Reads.WITH_TEXT), text)
            yield findings.LayerGain(*self._about, row.layer, lead.delta, lead.interval)

    def baselines(self) -> Iterator[Entry]:
        for row in self._of_task(self._stated.baselines):
            yield _named(row) | self._score(row.name)

    def embeddings(self) -> Iterator[Entry]:
        for row in self._of_task(self._stated.embeddings):
            yield _named(row) | self._score(ProbeName.of([0]))

    def layers(self) -> list[Entry]:
        rows = self._of_task(self._stated.layers)
        return self._with_chance(rows, [ProbeName.of([row.layer]) for row in rows])

    def curves(self) -> Iterator[Entry]:
        for row in self._of_task(self._stated.curves):
            points, follow_ups = row.points, row.follow_ups
            follow_up_scores = self._with_chance(
                follow_ups, [ProbeName.of([f.layer], Reads.PERCEPTRON) for f in follow_ups]
            )
            for entry in follow_up_scores:
                del entry["chance_macro_f1"]
            yield _named(row) | {
                "text_macro_f1": self._score("text")["macro_f1"],
                "peak_layer": top_layers(np.array([p.dev_macro_f1 for p in points]), 1)[0][0],
                "points": self._with_chance(points, [ProbeName.of([p.layer]) for p in points]),
                "follow_ups": follow_up_scores,
            }

    def _contest(self, k: int | None) -> tuple[Selection, list[str], ControlKind]:
        """The selected probe and the controls that the scores and the seed call for."""
        stated, settings = self._stated, self._settings
        if stated.pilot:
            layers = stated.pilot.conditions[0].layers
            names = [c.name for c in stated.pilot.conditions if c.role != "head-only"]
            return Selection(len(layers), layers), names, "sampled"
        if k is None:
            names = compared_systems(stated)
            kind: ControlKind = "fixed" if stated.settings["fixed_controls"] else "sampled"
            return Selection(None, (), system=names[0]), names, kind
        ranking = [
            getattr(r, _RANKING_FIELDS[settings.rank_by]) for r in self._of_task(stated.layers)
        ]
        selected, tied = top_layers(np.array(ranking), k)
        size = self._of_task(stated.samples)[0].train * len(self._stored.classes)
        rule = ControlRule(settings, len(ranking), size, len(self._stored.truth))
        controls = rule.choose(selected, self._macro_f1)
        kind = "all" if len(controls) == math.comb(len(ranking), k) else "sampled"
        return Selection(k, selected, tied), list(map(ProbeName.of, [selected, *controls])), kind

    def _macro_f1(self, sets: Sequence[tuple[int, ...]]) -> Floats:
        return self._test.metrics(self._answers(*map(ProbeName.of, sets)))[:, MACRO_F1]

    def _lead(
        self, k: int, name: str, layers: tuple[int, ...], first: str, second: str
    ) -> findings.Rival:
        ours, theirs = self._answers(first, second)
        return summaries.rival(
            self._about, self._test, k, name, layers, ours, theirs, self._settings
        )

    def _score(self, probe: str) -> Entry:
        return dict(as_json(summaries.score(self._test, self._answers(probe)[0])))

    def _with_chance(self, rows: Sequence[Any], probes: Sequence[str]) -> list[Entry]:
        chances = self._chances(probes) if probes else []
        return [
            _named(row) | self._score(probe) | {"chance_macro_f1": chance, "p_chance": p}
            for row, probe, (chance, p) in zip(rows, probes, chances, strict=True)
        ]

    def _chances(self, probes: Sequence[str]) -> list[tuple[float, float]]:
        rows = np.array(self._stored.items["row"], int)
        return summaries.against_chance(self._test, self._answers(*probes), rows, self._settings)

    def _of_task[Row: About](self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if is_about(row, self._stored)]

    def _answers(self, *probes: str) -> Ints:
        if lacking := [name for name in probes if name not in self._stored.probes]:
            raise InputError(f"Its predictions of {self._stored.target} lack {lacking[0]}.")
        return np.stack([self._stored.probes[name] for name in probes])


def _named(row: object) -> Entry:
    return {name: getattr(row, name) for name in NAMING if hasattr(row, name)}
