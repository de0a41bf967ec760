"""`audit reproduce`: does all that a report shows follow from its bundles and its settings?"""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from wazn.audit.bundles import Paths, as_paths
from wazn.audit.reproduce.checking import check_evidence, check_findings
from wazn.audit.reproduce.earlier import check_earlier
from wazn.audit.reproduce.outcome import Reproduction
from wazn.audit.reproduce.rendered import check_files
from wazn.packages import sealing
from wazn.packages.bundle import Bundle, open_bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.archives import as_folder
from wazn.packages.report.files import deposited, report_folders
from wazn.packages.report.findings import METHOD, Findings
from wazn.packages.report.loading import read_findings

__all__ = ["Reproduction", "reproduce_reports"]


def reproduce_reports(path: str | Path, bundles: Paths = ()) -> list[Reproduction]:
    """Reproduce a report, or every report of a deposit with the deposit's own bundles.

    Either may be a zip file. Any `bundles` are known by their digests, whatever they are called,
    and are preferred to a deposit's float16 copies of them.
    """
    with ExitStack() as stack:
        top = stack.enter_context(as_folder(path := Path(path)))
        if altered := _altered(top, str(path)):
            return [altered]
        folders = stack.enter_context(report_folders(top, str(path)))
        reports = {name: _read(folder, name) for name, folder in folders.items()}
        is_deposit = top not in folders.values()
        given, packed = (
            [stack.enter_context(open_bundle(file, verify=True)) for file in files]
            for files in (as_paths(bundles), deposited(top, ".h5") if is_deposit else [])
        )
        audited = {b["content_digest"] for found in reports.values() for b in found.bundles}
        if strangers := [b.path for b in given if not {b.digest, _origin(b)} & audited]:
            raise InputError(
                f"{path} is not about {first_few(strangers)}: the content digests differ."
            )
        at_hand = {_origin(b): b for b in packed + given} | {b.digest: b for b in packed + given}
        return [
            (is_deposit and _altered(folders[name], name))
            or _reproduce(Reproduction(name), folders[name], stated, at_hand, is_deposit)
            for name, stated in reports.items()
        ]


def _altered(folder: Path, name: str) -> Reproduction | None:
    try:
        checked = sealing.verify(folder)
    except InputError as error:
        raise InputError(str(error).replace(str(folder), name)) from error
    files = first_few([*checked.changed, *checked.missing, *checked.added])
    problem = f"It is altered. {checked.problem} {files}"
    return Reproduction(name, differences=[problem]) if checked.status == "altered" else None


def _read(folder: Path, name: str) -> Findings:
    stated = read_findings(folder, name)
    if not 1 <= stated.method <= METHOD:
        raise InputError(
            f"{name} was made by method {stated.method}, and this wazn knows methods 1 to "
            f"{METHOD}. Upgrade wazn to reproduce it."
        )
    for index, described in enumerate(stated.bundles):
        for key in ("name", "content_digest"):
            if not isinstance(described.get(key), str):
                raise InputError(f"{name} is not well formed: bundles[{index}].{key} is not text.")
    return stated


def _origin(bundle: Bundle) -> str:
    """The digest of the bundle that it is a float16 copy of, or else its own."""
    is_copy = bundle.outline()["dtype"] == "float16" and bundle.stated("derived_from")
    return str(bundle.stated("derived_from")) if is_copy else bundle.digest


def _reproduce(
    result: Reproduction,
    folder: Path,
    stated: Findings,
    at_hand: Mapping[str, Bundle],
    in_deposit: bool,
) -> Reproduction:
    digests = {described["name"]: described["content_digest"] for described in stated.bundles}
    bundles = {name: at_hand[digest] for name, digest in digests.items() if digest in at_hand}
    result.without_bundle = [name for name in digests if name not in bundles]
    if in_deposit and result.without_bundle:
        result.differences.append(f"Its deposit lacks {first_few(result.without_bundle)}.")
    result.rounded = any(bundle.digest != digests[name] for name, bundle in bundles.items())
    checks = [
        partial(check_findings, result, stated),
        partial(check_evidence, result, stated, bundles),
        partial(check_files, result, stated, folder),
    ]
    if stated.method < METHOD:
        checks = [partial(check_earlier, result, stated, bundles)]
    for check in checks:
        # An edited report can contradict itself in more ways than are worth a message each.
        try:
            check()
        except InputError as error:
            result.differences.append(f"It can't be derived again. {error}")
        except OSError, MemoryError:
            raise
        except Exception as error:
            result.differences.append(f"Its parts don't fit together: {error!r}.")
    return result
