"""Seal a folder with a signed checksum list, and check one."""

import os
import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wazn.packages.errors import InputError, first_few
from wazn.packages.report.archives import as_folder, is_clutter, is_zip
from wazn.packages.runtime.digests import file_sha256
from wazn.packages.sealing import signatures

SUMS = "SHA256SUMS"
SIGNATURE = "SHA256SUMS.sig"
SIGNER = "signer.pub"

_MAX_LIST_BYTES = 64 << 20
_LINE = re.compile(r"([0-9a-f]{64}) [ *](?:\./)?(.+)")


@dataclass(frozen=True)
class Verification:
    """`intact` is for a bundle, which has a digest but no signer."""

    status: Literal["trusted", "unknown-signer", "intact", "altered"]
    signer: str | None = None
    fingerprint: str | None = None
    digest: str | None = None
    problem: str | None = None
    changed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


def seal(folder: Path, signer: signatures.Signer) -> None:
    """Add the signer's public key, the checksums of all files, and their signature."""
    (folder / SIGNER).write_bytes(f"{signer.public_key}\n".encode())
    files = files_of(folder)
    listing = "".join(f"{file_sha256(files[name])}  {name}\n" for name in files).encode()
    (folder / SUMS).write_bytes(listing)
    (folder / SIGNATURE).write_bytes(signer.sign(listing))


def verify(path: str | Path, signers: str | Path | None = None) -> Verification:
    """Check a sealed folder (a report or a deposit), a zip file of one, or a bundle.

    With `signers`, only the keys in that file are trusted; without it, the personal key.
    """
    path = Path(path)
    if path.is_file() and not is_zip(path):
        return _verify_bundle(path)
    with as_folder(path) as folder:
        if not any((folder / name).exists() for name in (SUMS, SIGNATURE, SIGNER, "report.json")):
            raise InputError(f"{path} is not a report, a bundle or a deposit: it has no {SUMS}.")
        return _verify_folder(folder, signers)


def _verify_folder(path: Path, signers: str | Path | None) -> Verification:
    if lost := [name for name in (SUMS, SIGNATURE) if not _is_plain(path / name)]:
        return Verification("altered", problem="It is not signed.", missing=lost)
    if any((path / name).stat().st_size > _MAX_LIST_BYTES for name in (SUMS, SIGNATURE)):
        raise InputError(f"{path}: {SUMS} or its signature is over the limit of 64 MiB.")
    listing = (path / SUMS).read_bytes()
    fingerprint = signatures.fingerprint(listing, path / SIGNATURE)
    if fingerprint is None:
        return Verification("altered", problem=f"{SIGNATURE} is no signature of {SUMS}.")
    listed = parse_sums(listing, path / SUMS)
    present = files_of(path, listed)
    # Only files that the walk found are opened, so no line of the list can lead outside.
    changed = [
        name
        for name in sorted(present.keys() & listed.keys())
        if not _is_plain(present[name]) or file_sha256(present[name]) != listed[name]
    ]
    missing, added = sorted(listed.keys() - present), sorted(present.keys() - listed.keys())
    if changed or missing or added:
        return Verification(
            "altered",
            fingerprint=fingerprint,
            problem="Its files are not those that were signed.",
            changed=changed,
            missing=missing,
            added=added,
        )
    name = signatures.trusted_as(listing, path / SIGNATURE, Path(signers) if signers else None)
    return Verification("trusted" if name else "unknown-signer", name, fingerprint)


def parse_sums(listing: bytes, source: Path) -> dict[str, str]:
    """File name → SHA-256, from a list as `sha256sum` writes it."""
    listed: dict[str, str] = {}
    for number, line in enumerate(listing.removesuffix(b"\n").split(b"\n"), 1):
        match = _LINE.fullmatch(line.decode(errors="replace"))
        if match is None or listed.setdefault(match[2], match[1]) != match[1]:
            raise InputError(f"{source}, line {number}: not the checksum of one more file.")
    return listed


def _verify_bundle(path: Path) -> Verification:
    from wazn.packages.bundle import open_bundle

    with open_bundle(path, shards=True) as bundle:
        if bundle.is_intact():
            return Verification("intact", digest=bundle.digest)
    return Verification("altered", problem="Its values don't match its content digest.")


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def files_of(folder: Path, signed: Container[str] = ()) -> dict[str, Path]:
    """Name → file, for all but the checksums, their signature and macOS's unsigned clutter.

    A link counts as a file, and is not followed. A `signed` name is found even if a file system
    has decomposed its letters, as some do with أ.
    """
    names = set()
    for top, folders, files in os.walk(folder):
        links = [name for name in folders if Path(top, name).is_symlink()]
        names |= {Path(top, name).relative_to(folder).as_posix() for name in files + links}
    found: dict[str, Path] = {}
    for name in sorted(names - {SUMS, SIGNATURE}):
        composed = unicodedata.normalize("NFC", name)
        if composed in signed and composed not in names and composed not in found:
            found[composed] = folder / name
        elif name in signed or not is_clutter(folder, name):
            found[name] = folder / name
    return found


def require_intact(folder: Path) -> None:
    """Refuse a sealed folder that has changed."""
    if (checked := verify(folder)).status == "altered":
        files = first_few([*checked.changed, *checked.missing, *checked.added])
        raise InputError(
            f"{folder} has been altered since it was signed. {checked.problem} {files}"
        )
