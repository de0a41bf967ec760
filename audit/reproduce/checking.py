"""Compare each of a report's values with the best evidence that is at hand for it."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wazn.audit.reproduce import earlier, rounding
from wazn.audit.reproduce.differences import describe, reordered, summarise
from wazn.audit.reproduce.outcome import Reproduction
from wazn.audit.reproduce.recalculate import recalculate
from wazn.audit.reproduce.rerun import command_of, rerun, settings_of
from wazn.audit.reproduce.ties import DEV_SCORES, check_probes
from wazn.audit.reproduce.values import (
    Key,
    Row,
    Values,
    agree,
    content_at,
    is_name,
    kind_of,
    values_of,
)
from wazn.packages import progress
from wazn.packages.bundle import Bundle
from wazn.packages.errors import first_few
from wazn.packages.report.findings import Findings

_ROUNDING = (1e-3, 1e-4)
"""The relative and absolute change of a smooth figure, such as CKA, that needs no explaining."""
_LAST_DIGIT = 1.5e-4
"""CKA between layers is stored to four decimals, and another processor may round the other way."""
_OF_THE_FAMILY = ("p_holm", "verdict")
"""These depend on every bundle of an audit."""
_OF_ANY_TEST = ("settings", "warnings", "comparisons", "predictions")
_WITHOUT_BUNDLES = {
    "claims": ("settings", "warnings", "paper", "checks"),
    "compare": (*_OF_ANY_TEST, "conditions", "contrasts"),
    "adapt": (*_OF_ANY_TEST, "pilot", "rivals"),
}


class ValueCheck:
    """The evidence is the audit run again and, where that falls short, the stored predictions."""

    def __init__(
        self,
        result: Reproduction,
        stated: Findings,
        bundles: Mapping[str, Bundle],
        old: earlier.EarlierReport | None,
    ) -> None:
        """`bundles` has those that are at hand, by their names in the report."""
        self._result, self._stated, self._bundles, self._old = result, stated, bundles, old
        self._paths = {name: bundle.path for name, bundle in bundles.items()}
        audited = {described["content_digest"] for described in stated.bundles}
        self._rounded = [name for name, bundle in bundles.items() if bundle.digest not in audited]
        self._theirs = values_of(stated)
        self._ours: Values = {}
        self._derived: Values = {}

    def run(self) -> None:
        """Add to the result what differs, what can't be checked and what an old method gave."""
        result, stated, settings = self._result, self._stated, settings_of(self._stated)
        result.rounded = bool(self._rounded)
        if fresh := rerun(stated, self._paths):
            self._ours = values_of(fresh)
            check_probes(result, stated, fresh, self._bundles, self._rounded, settings)
        if not fresh or result.without_bundle or result.rounded or result.flipped:
            with progress.task("Recomputing the statistics"):
                self._derived = recalculate(stated, settings)
        self._compare()
        if result.differences and (made_with := stated.environment.get("numpy")) != np.__version__:
            result.differences.append(f"NumPy's random draws may not be those of its {made_with}.")

    def _compare(self) -> None:
        result, theirs = self._result, self._theirs
        derived_kinds = {kind_of(key) for key in self._derived if key[1:]}
        expected: Values = {}
        differing, superseded, disputed, unchecked = [], [], [], []
        for key in theirs | self._ours | self._derived:
            in_both = key in theirs and (key in self._ours or key in self._derived)
            has_changed = self._old is not None and earlier.has_changed(key, in_both)
            is_derived = kind_of(key) in derived_kinds and not (has_changed and key in self._ours)
            if self._old and not self._old.has(key):
                unchecked += [key] * (key[0] == "checks")
                continue
            if not is_derived and not self._was_run(key) and self._may_hold(key):
                unchecked.append(key)
                continue
            if key in (source := self._derived if is_derived else self._ours):
                expected[key] = source[key]
            result.figures += content_at(theirs, key) not in ([], None) and not is_name(key)
            pair = content_at(theirs, key), content_at(source, key)
            if agree(*pair) or (key[0] == "similarities" and agree(*pair, absolute=_LAST_DIGIT)):
                continue
            if has_changed:
                superseded.append(key)
            elif is_derived or not self._rounded or key[0] in ("settings", "bundles"):
                differing.append(key)
            elif kind_of(key) not in (*DEV_SCORES, "predictions.layer_sets"):  # see ties.py
                disputed += [key] * (not agree(*pair, *_ROUNDING))
        result.differences += describe(differing, theirs, expected)
        if not self._old and not result.without_bundle:
            result.differences += [
                f"{kind} has its rows in another order." for kind in reordered(theirs, self._ours)
            ]
        if self._old:
            result.superseded = earlier.beside_today(superseded, theirs, self._ours | expected)
        # That there is no warning is itself something that a reader relies on.
        said = [
            k for k in unchecked if k[0] == "warnings" or content_at(theirs, k) not in ([], None)
        ]
        self._name_unchecked(said)
        if self._rounded:
            self._settle(disputed)

    def _may_hold(self, key: Key) -> bool:
        """A report that names no bundle can't have findings about one."""
        if self._stated.bundles or content_at(self._theirs, key) is None:
            return True
        return key[0] in _WITHOUT_BUNDLES[command_of(self._stated)]

    def _was_run(self, key: Key) -> bool:
        """Whether the bundles at hand were enough to give this value, or to show there is none."""
        if not self._ours or not self._result.without_bundle:
            return bool(self._ours)
        if key[0] == "conditions":
            return False
        row = json.loads(key[1].names or "{}") if key[1:] and isinstance(key[1], Row) else {}
        if row.get("bundle") is not None:
            return (
                row["bundle"] not in self._result.without_bundle and key[-1] not in _OF_THE_FAMILY
            )
        # A claim is `recomputed` only to say that no bundle is of its model.
        return key in self._ours and not str(row.get("id")).endswith("/recomputed")

    def _settle(self, disputed: list[Key]) -> None:
        result = self._result

        def run(paths: Mapping[str, Path]) -> Values:
            return values_of(rerun(self._stated, paths) or Findings())

        result.unchecked.append(
            f"That the float16 states of {first_few(self._rounded)} are a copy of those that were "
            "audited, and the last digits of what depends on them. Give the original as --bundle."
        )
        if not disputed:
            return
        if result.differences:  # which more runs of the audit wouldn't mend
            result.unchecked.append(f"Whether rounding explains {summarise(disputed)}.")
            return
        runs = rounding.shaken_runs(self._paths, self._rounded, run)
        left = rounding.unexplained(disputed, self._theirs, self._ours, runs)
        result.differences += describe(left, self._theirs, self._ours)
        if excused := [key for key in disputed if key not in left]:
            result.unchecked.append(
                f"These differ, but by no more than rounding can explain: {summarise(excused)}."
            )

    def _name_unchecked(self, keys: list[Key]) -> None:
        result, command = self._result, command_of(self._stated)
        if self._old and command == "claims":
            result.unchecked.append("The checks, since method 1 didn't keep the paper's claims.")
            keys = [key for key in keys if key[0] != "checks"]
        derived = {key[0] for key in self._derived if key[1:]}
        what = summarise(key for key in keys if not (is_name(key) and key[0] in derived))
        if result.without_bundle:
            names = first_few(result.without_bundle)
            result.unchecked.append(f"For want of --bundle ({names}): {what}.")
        elif command == "adapt":
            result.unchecked.append(f"What only the pilot's own results can show: {what}.")
        elif command == "compare":
            result.unchecked.append(f"What only the other tool's own table can show: {what}.")
