"""`wazn pack`: bundles and reports as one flat, signed folder, since Zenodo keeps no folders."""

import re
import shutil
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from wazn.packages import progress, sealing
from wazn.packages.arguments import one_or_more
from wazn.packages.bundle import Bundle, open_bundle
from wazn.packages.bundle.float16 import write_float16
from wazn.packages.deposit.card import data_card
from wazn.packages.deposit.item_tables import write_items
from wazn.packages.deposit.metadata import Deposit, Entry, citation, croissant
from wazn.packages.errors import InputError, first_few
from wazn.packages.report.archives import zip_folder
from wazn.packages.report.files import read_report
from wazn.packages.runtime.publish import check_new, check_space
from wazn.packages.runtime.workspace import open_workspace
from wazn.packages.sealing.signatures import load_signer

MAX_FILES = 100
MAX_BYTES = 50 * 10**9
"""Zenodo's limits for one record."""

_METADATA_FILES = 6
_NAME_BYTES = 160


def pack_deposit(
    parts: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    title: str | None = None,
    authors: str | Sequence[str] = (),
    url: str | None = None,
    float16: bool = False,
    key: str | Path | None = None,
) -> Path:
    """Pack bundles and report folders, with their items, a data card and citation metadata.

    An author is "Family, Given" or an organisation. `url` is where the deposit will be
    published, such as a reserved DOI's address. With `float16` the bundles' states are rounded,
    and their provenance names the originals.
    """
    check_new(output := Path(output), folder=True)
    if url is not None and not re.fullmatch(r"https?://\S+", url):
        raise InputError(f"The deposit's address must start with https://, which {url!r} doesn't.")
    paths = list(dict.fromkeys(map(Path, one_or_more(parts))))
    authors = [a for a in one_or_more(authors) if a.strip(", ")]
    names, reports = _file_names(paths), [path for path in paths if path.is_dir()]
    with ExitStack() as stack:
        bundles = {
            p: stack.enter_context(open_bundle(p, verify=True)) for p in paths if p not in reports
        }
        if not bundles:
            raise InputError("A deposit needs a bundle, and only folders were given.")
        size = sum(_packed_size(bundle, float16) for bundle in bundles.values())
        _check_limits(3 * len(bundles) + len(reports) + _METADATA_FILES, size)
        for report in reports:
            _check_report(report, list(bundles.values()))
        signer = load_signer(key)
        with (
            open_workspace(output, "deposit") as workspace,
            workspace.published_folder() as draft,
            progress.task("Packing", len(paths)) as advance,
        ):
            check_space(output, size)
            entries = []
            for path in paths:
                if path in bundles:
                    entries.append(_add_bundle(bundles[path], draft / f"{names[path]}.h5", float16))
                else:
                    zip_folder(path, draft / f"{names[path]}.zip")
                advance(1)
            named = (
                title or f"Hidden states of Arabic words: {first_few(names[p] for p in bundles)}"
            )
            deposit = Deposit(named, authors, entries, [f"{names[r]}.zip" for r in reports], url)
            for name, text in [
                ("README.md", data_card(deposit)),
                ("CITATION.cff", citation(deposit)),
                ("croissant.json", croissant(deposit, draft)),
            ]:
                (draft / name).write_bytes(text.encode())
            sealing.seal(draft, signer)
            sizes = [file.stat().st_size for file in draft.iterdir()]
            _check_limits(len(sizes), sum(sizes))
    return output


def _packed_size(bundle: Bundle, float16: bool) -> int:
    """About the least that it will take."""
    halved = float16 and bundle.outline()["dtype"] != "float16"
    return bundle.path.stat().st_size // (2 if halved else 1)


def _check_limits(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_BYTES:
        raise InputError(
            f"The deposit would have at least {files:,} files and {size / 1e9:.4g} GB, and Zenodo "
            f"takes {MAX_FILES} files and {MAX_BYTES / 1e9:.4g} GB. Make several deposits, or "
            "halve the states with --float16."
        )


def _file_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Plain and distinct, even where letter case is ignored."""
    names: dict[Path, str] = {}
    for path in paths:
        name = stem = _plain(path.resolve().name.removesuffix(".h5")) or "part"
        taken = {other.lower() for p, other in names.items() if p.is_dir() == path.is_dir()}
        for number in range(2, len(paths) + 2):
            name = f"{stem}-{number}" if name.lower() in taken else name
        names[path] = name
    return names


def _plain(name: str) -> str:
    """The letters, marks and digits of any script stay, and all else becomes a hyphen."""
    kept = "".join(
        char if char == "_" or unicodedata.category(char)[0] in "LMN" else "-"
        for char in unicodedata.normalize("NFC", name)
    )
    return re.sub("-+", "-", kept).strip("-").encode()[:_NAME_BYTES].decode(errors="ignore")


def _check_report(folder: Path, bundles: Sequence[Bundle]) -> None:
    sealing.require_intact(folder)
    if not (folder / "report.json").exists():  # the plan or the results of a LoRA pilot
        return
    given = {
        digest for bundle in bundles for digest in (bundle.digest, bundle.stated("derived_from"))
    }
    audited = read_report(folder).get("bundles", [])
    if lacking := [
        entry.get("name") for entry in audited if entry.get("content_digest") not in given
    ]:
        raise InputError(
            f"{folder} is about bundles that are not among those given: {first_few(lacking)}."
        )


def _add_bundle(bundle: Bundle, target: Path, float16: bool) -> Entry:
    if float16 and bundle.views:
        write_float16(bundle, target)
    else:
        shutil.copyfile(bundle.path, target)
    workbook = write_items(bundle, table := target.with_name(f"{target.stem}-items.tsv"))
    with open_bundle(target) as packed:
        return Entry(target.name, table.name, workbook.name if workbook else None, packed.summary())
