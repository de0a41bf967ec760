"""Reports of method 1, which wazn 0.2.0 and its forerunners wrote.

Their probes are today's with C = 1, so every choice of layers and every score must still agree.
What the method has changed since is set beside today's value, and is never called reproduced.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wazn.audit.reproduce.differences import describe, quote
from wazn.audit.reproduce.outcome import Reproduction
from wazn.audit.reproduce.values import Key, Row, Values, flatten, kind_of
from wazn.packages import sealing
from wazn.packages.errors import first_few
from wazn.packages.report.files import read_report

_KEYS = {
    *("format", "format_version", "environment", "paper", "pilot", "settings", "bundles"),
    *("samples", "layers", "comparisons", "baselines", "rivals", "resplits", "curves"),
    *("entanglement", "behaviour", "similarities", "warnings", "checks", "predictions"),
}
_FILES = re.compile(
    r"report\.(html|json)|signer\.pub|tables/[\w-]+\.(csv|tex)|figures/[\w-]+\.(svg|pdf)"
    r"|predictions/\d+\.(npz|csv)"
)
_CHANGED = re.compile(
    r"^(warnings|resplits)|text_macro_f1$"
    r"|\.(\w*interval|standard_error|detectable|verdict|p_(swap|holm|chance|two_sided))$"
    r"|\.(chance_macro_f1|effective_test_items|draws_missing_a_class)$"
)
_FOLLOW_UPS = ("curves.follow_ups", "predictions.answers.mlp")
_TEXT_BASELINE = re.compile(r'"name": "[^"]*text[^"]*"')
_FOREMOST = (
    *("comparisons.verdict", "warnings", "comparisons.interval", "comparisons.p_holm"),
    *("baselines.macro_f1", "curves.text_macro_f1", "resplits.delta"),
)
_TODAY = "today's method gives"


class EarlierReport:
    """Tells which of today's values a report of method 1 should have, and which it should equal."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._document = folder, read_report(folder)
        self._kinds = {kind_of(key) for key in flatten(self._document)}

    def check_files(self, result: Reproduction) -> None:
        """Claiming to be old doesn't make room for anything that the old method never wrote."""
        document: Mapping[str, Any] = self._document
        extra = sorted(document.keys() - _KEYS)
        extra += [f"settings.{key}" for key in ("c", "claims") if key in document["settings"]]
        extra += [name for name in sealing.files_of(self._folder) if not _FILES.fullmatch(name)]
        if extra:
            result.differences.append(
                f"It passes for a report of method 1, which never wrote {first_few(extra)}."
            )
        result.unchecked.append(
            "The page, the tables and the figures, which an earlier wazn drew. To get a report "
            "that can be checked whole, run the audit again."
        )

    def has(self, key: Key) -> bool:
        """Whether method 1 had such a value, and today's code can say what it should be."""
        if key[0] in ("settings", "paper", "checks") or key[0] not in _KEYS:
            return False
        if key[0] == "predictions":  # whose items may have more columns today
            if key[2:3] == ("position",):
                return False
            return key[2:3] != ("items",) or key[3] in ("id", "surface", "group", "row")
        return (len(key) == 2 and isinstance(key[1], Row)) or kind_of(key) in self._kinds


def has_changed(key: Key, in_both: bool) -> bool:
    """Whether today's method computes this value in another way, or for other rows."""
    if kind_of(key).startswith(_FOLLOW_UPS) and not in_both:  # which go by `p_chance`
        return True
    if key[0] == "predictions" and "text" in str(key[3:4]) and key[2] == "answers":
        return True
    rows = (step.names for step in key if isinstance(step, Row))
    return bool(_CHANGED.search(kind_of(key))) or any(map(_TEXT_BASELINE.search, rows))


def beside_today(keys: Iterable[Key], stated: Values, today: Values) -> list[str]:
    """The values that conclusions rest on, each with today's, and then the kinds of the rest."""
    by_kind: dict[str, list[Key]] = {kind: [] for kind in _FOREMOST}
    for key in keys:
        by_kind.setdefault(kind_of(key), []).append(key)
    sentences = [
        f"It doesn't ask what the layers add to the text. Today's method finds, for "
        f"{quote(today, key[:2])}: {value.content}."
        for key, value in today.items()
        if kind_of(key) == "beyond_text.verdict"
    ]
    sentences[:0] = describe(by_kind.pop(_FOREMOST[0]), stated, today, _TODAY)
    for kind in _FOREMOST[1:]:
        sentences += describe(by_kind.pop(kind), stated, today, _TODAY)
    for kind, alike in by_kind.items():
        if (present := [key for key in alike if key in stated and key in today]) and (
            not kind.startswith("warnings")
        ):
            more = f" {len(present) - 1:,} more of that kind differ." * (len(present) > 1)
            sentences.append(describe(present[:1], stated, today, _TODAY)[0] + more)
    return sentences
