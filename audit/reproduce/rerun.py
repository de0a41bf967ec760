"""Make a report's findings again, with the function that made them."""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from wazn.audit.claims.check import check_claims
from wazn.audit.claims.schema import Claims
from wazn.audit.contrast.command import contrast_conditions
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Command, Findings
from wazn.packages.report.records import from_json
from wazn.packages.runtime.toml_files import validate


def settings_of(stated: Findings) -> Settings:
    given = dict(stated.settings)
    if stated.command is Command.COMPARE:
        given.pop("controls", None)  # which are the other systems' names
    settings: Settings = from_json(Settings, given, {}, "settings")
    return settings


def can_rerun(stated: Findings, at_hand: Collection[str]) -> bool:
    """Whether anything can be measured again with these of its bundles."""
    names = [described["name"] for described in stated.bundles]
    if stated.command is Command.CONTRAST:  # its probes are fitted on the items that all share
        return all(name in at_hand for name in names)
    if (tested_on := stated.settings.get("test_on")) in names:
        return tested_on in at_hand and len(at_hand) > 1
    return bool(at_hand) or stated.command is Command.CLAIMS


def rerun(stated: Findings, bundles: Mapping[str, Path]) -> Findings | None:
    """`bundles` has the files that are at hand, by their names in the report."""
    if not can_rerun(stated, bundles):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        # An audit names each bundle by its file, whatever that is called by now.
        links = [_file_named(name, Path(scratch, str(n))) for n, name in enumerate(bundles)]
        for link, path in zip(links, bundles.values(), strict=True):
            link.symlink_to(path.resolve())
        found = _audit_again(stated, settings_of(stated), links)
    found.bundles = [_as_the_original(described, stated) for described in found.bundles]
    return found


def _audit_again(stated: Findings, settings: Settings, paths: Sequence[Path]) -> Findings:
    if stated.command is Command.CONTRAST:
        asked = {name: stated.settings[name] for name in ("layers", "sites", "metric")}
        return contrast_conditions(paths, None, settings, **asked)
    if stated.command is Command.CLAIMS:
        claims = validate(stated.settings.get("claims"), Claims, "settings.claims")
        return check_claims(claims, paths, None, settings)
    return run_audit(paths, None, settings)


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
