"""Make a report's findings again, with the function that made them."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from wazn.audit.claims.check import check_claims
from wazn.audit.claims.schema import Claims
from wazn.audit.contrast.audited import UNPAIRED
from wazn.audit.contrast.command import contrast_conditions
from wazn.audit.inference.scoring import metric_named
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.bundle import View
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Findings
from wazn.packages.report.records import from_json
from wazn.packages.runtime.toml_files import validate

Command = Literal["run", "contrast", "claims", "compare", "adapt"]


def command_of(stated: Findings) -> Command:
    """Which subcommand of `audit` wrote a report."""
    if stated.paper is not None or "claims" in stated.settings:
        return "claims"
    if stated.bundles:
        return "contrast" if "layers" in stated.settings else "run"
    return "adapt" if stated.pilot else "compare"


def settings_of(stated: Findings) -> Settings:
    """The settings under which today's code fits the report's probes."""
    given = stated.settings | ({"c": 1.0} if stated.method == 1 else {})
    if "selected" in given:
        given.pop("controls", None)  # which `audit compare` uses for the other systems' names
    settings: Settings = from_json(Settings, given, {}, "settings")
    return settings


def metric_in(stated: Findings) -> str:
    """The one by which its leads are judged."""
    return metric_named(str(stated.settings.get("metric", "macro-f1")))


def rerun(stated: Findings, bundles: Mapping[str, Path]) -> Findings | None:
    """`bundles` has the files that are at hand, by their names in the report.

    None if nothing can be made without a bundle, another tool's table or a pilot's results.
    """
    if not bundles and command_of(stated) != "claims":
        return None
    has_all = all(described["name"] in bundles for described in stated.bundles)
    if command_of(stated) == "contrast" and not has_all:
        return None  # its probes are fitted on the items that all share
    tested_on = stated.settings.get("test_on")
    is_across = any(described["name"] == tested_on for described in stated.bundles)
    if is_across and (tested_on not in bundles or len(bundles) < 2):
        return None  # a transfer between bundles needs both
    with tempfile.TemporaryDirectory() as scratch:
        # An audit names each bundle by its file, whatever that is called by now.
        links = [_file_named(name, Path(scratch, str(n))) for n, name in enumerate(bundles)]
        for link, path in zip(links, bundles.values(), strict=True):
            link.symlink_to(path.resolve())
        found = _audit_again(stated, settings_of(stated), links)
    if found is not None:
        found.bundles = [_as_the_original(described, stated) for described in found.bundles]
        if not has_all:  # some of the bundles make another family, under other names
            found.conditions, found.contrasts = [], []
            found.warnings = [notice for notice in found.warnings if notice.code not in UNPAIRED]
    return found


def _audit_again(stated: Findings, settings: Settings, paths: Sequence[Path]) -> Findings | None:
    if command_of(stated) == "contrast":
        asked = {name: stated.settings[name] for name in ("layers", "sites", "metric")}
        return contrast_conditions(paths, None, settings, **asked)
    if command_of(stated) == "claims":
        if stated.method > 1:
            claims = validate(stated.settings.get("claims"), Claims, "settings.claims")
            return check_claims(claims, paths, None, settings)
        if paths:  # Method 1 didn't keep the claims, which chose the sizes and the position.
            sizes = tuple(sorted({row.selection.k or 1 for row in stated.comparisons}))
            position = View.parse(stated.bundles[0]["audited_states"]).position.value
            settings = replace(settings, k=sizes, position=position)
    return run_audit(paths, None, settings) if paths else None


def _as_the_original(described: dict[str, Any], stated: Findings) -> dict[str, Any]:
    """A float16 copy is described as the bundle that it stands in for."""
    provenance = dict(described["provenance"])
    origin = provenance.pop("derived_from", None)
    for theirs in stated.bundles:
        if (theirs["name"], theirs["content_digest"]) == (described["name"], origin):
            original = {"content_digest": origin, "dtype": theirs["dtype"]}
            return described | original | {"provenance": provenance}
    return described


def _file_named(name: str, folder: Path) -> Path:
    if (file := folder / f"{name}.h5").stem != name or "\0" in name or len(name) > 250:
        raise InputError(f"No file can have had the name {name!r}.")
    folder.mkdir()
    return file
