"""What a report settles of a pilot: its model, data, task and selected layers."""

from pathlib import Path
from typing import Any

from wazn.packages import sealing
from wazn.packages.bundle import View
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.findings import About, Comparison, Findings, LayerSet, ProbeName, Role
from wazn.packages.report.loading import load_findings
from wazn.packages.runtime.digests import file_sha256


def draft_from_report(
    folder: Path, k: int, name: str | None, target: str | None, position: str | None
) -> tuple[dict[str, Any], list[float]]:
    """A draft's keys as one of the report's audits settles them, and each layer's dev score."""
    sealing.require_intact(folder)
    report = load_findings(folder)
    wanted = {"--k": str(k), "--bundle": name, "--target": target, "--position": position}
    chosen = _choose(report, wanted, folder)
    if report.settings.get("train_on") or report.settings.get("test_on"):
        raise InputError(f"{folder} tests a transfer, and a pilot trains on a bundle's own split.")
    if report.settings.get("keep") or report.settings.get("merge"):
        raise InputError(
            f"{folder} filters items or merges classes, and a pilot trains on a bundle as it is."
        )
    bundle, (layers, dev_scores) = _bundle_of(report, chosen), _choice(report, chosen, folder)
    template = bundle["provenance"].get("recipe", {}).get("prompt")
    ranking = report.settings["rank_by"].replace("dev", "dev macro-F1")
    found = {
        "from_paper": [],
        "layers": list(layers),
        "model": bundle["provenance"].get("model", {}).get("name"),
        "data_url": None,
        "data_sha256": bundle["content_digest"].removeprefix("sha256:"),
        "split_sha256": bundle["split_sha256"],
        "target": chosen.target,
        "prompt": template or "{prompt}",
        "position": _position_of(report, chosen) if template else "final",
        "selection": f"The top {k} by {ranking}, in the report whose checksum list has the SHA-256 "
        f"{file_sha256(folder / sealing.SUMS)}.",
    }
    return found, dev_scores


def _choice(report: Findings, audit: Comparison, folder: Path) -> tuple[LayerSet, list[float]]:
    """The selected layers, and every layer's dev score, on the bundle's own split.

    Folds choose with the help of every word, and so also of those that the pilot will be tested on.
    """

    def is_its(row: About) -> bool:
        return (row.bundle, row.target, row.position) == (
            audit.bundle,
            audit.target,
            audit.position,
        )

    if not audit.selection.times_chosen:
        return audit.selection.layers, [row.dev_macro_f1 for row in report.layers if is_its(row)]
    evidence = next(filter(is_its, report.predictions)).evidence
    if evidence is None or evidence.own_split is None:
        raise InputError(f"{folder}: no probe can be fitted on its bundle's own split.")
    own, role = evidence.own_split, Role.selected(len(audit.selection.layers))
    return ProbeName.stored(own.roles[role]).layers, list(own.dev_scores.values())


def _choose(report: Findings, wanted: dict[str, str | None], folder: Path) -> Comparison:
    """The one audit that has every value that is `wanted`, by the option that gives it."""
    if not (report.bundles and report.comparisons):
        raise InputError(f"{folder} selects no layers of a bundle. Give a report of `audit run`.")
    audits = [(one, _options_of(report, one)) for one in report.comparisons]
    fitting = [
        (one, options)
        for one, options in audits
        if all(options[name].lower() == value.lower() for name, value in wanted.items() if value)
    ]
    if len(fitting) == 1:
        return fitting[0][0]
    choices = [options for _, options in fitting or audits]
    differing = [name for name in wanted if len({options[name] for options in choices}) > 1]
    listed = (" ".join(f"{n} {options[n]}" for n in differing or wanted) for options in choices)
    found = f"has {len(fitting)} audits that fit" if fitting else "has no such audit"
    raise InputError(f"{folder} {found}. Choose one of: {first_few(listed, 12)}.")


def _options_of(report: Findings, audit: Comparison) -> dict[str, str]:
    return {
        "--k": str(audit.selection.k),
        "--bundle": audit.bundle,
        "--target": audit.target,
        "--position": _position_of(report, audit),
    }


def _bundle_of(report: Findings, audit: Comparison) -> dict[str, Any]:
    return next(described for described in report.bundles if described["name"] == audit.bundle)


def _position_of(report: Findings, audit: Comparison) -> str:
    return audit.position or View.parse(_bundle_of(report, audit)["audited_states"]).position.value
