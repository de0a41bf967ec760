"""Seal a folder with a signed checksum list, and check one."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from wazn.packages.errors import InputError, first_few
from wazn.packages.report.files import unzipped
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
    listing = "".join(f"{file_sha256(folder / name)}  {name}\n" for name in _files(folder)).encode()
    (folder / SUMS).write_bytes(listing)
    (folder / SIGNATURE).write_bytes(signer.sign(listing))


def verify(path: str | Path, signers: str | Path | None = None) -> Verification:
    """Check a sealed folder (a report or a deposit), a zipped report or a bundle.

    With `signers`, only the keys in that file are trusted; without it, the personal key.
    """
    path = Path(path)
    if path.suffix == ".zip" and path.is_file():
        with unzipped(path) as folder:
            return verify(folder, signers)
    if path.is_file():
        return _verify_bundle(path)
    if not any((path / name).exists() for name in (SUMS, SIGNATURE, SIGNER, "report.json")):
        raise InputError(f"{path} is not a report, a bundle or a deposit: it has no {SUMS}.")
    if lost := [name for name in (SUMS, SIGNATURE) if not _is_plain(path / name)]:
        return Verification("altered", problem="It is not signed.", missing=lost)
    if any((path / name).stat().st_size > _MAX_LIST_BYTES for name in (SUMS, SIGNATURE)):
        raise InputError(f"{path}: {SUMS} or its signature is over the limit of 64 MiB.")
    listing = (path / SUMS).read_bytes()
    fingerprint = signatures.fingerprint(listing, path / SIGNATURE)
    if fingerprint is None:
        return Verification("altered", problem=f"{SIGNATURE} is no signature of {SUMS}.")
    listed, present = parse_sums(listing, path / SUMS), set(_files(path))
    # Only files that the walk found are opened, so no line of the list can lead outside.
    changed = [
        name
        for name in sorted(present & listed.keys())
        if not _is_plain(path / name) or file_sha256(path / name) != listed[name]
    ]
    missing, added = sorted(listed.keys() - present), sorted(present - listed.keys())
    if changed or missing or added:
        problem = "Its files are not those that were signed."
        return Verification("altered", None, fingerprint, None, problem, changed, missing, added)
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


def _files(folder: Path) -> list[str]:
    """All but the folders and the seal itself. A link counts as a file, and is not followed."""
    names = []
    for top, folders, files in os.walk(folder):
        links = [name for name in folders if Path(top, name).is_symlink()]
        names += [Path(top, name).relative_to(folder).as_posix() for name in files + links]
    return sorted(set(names) - {SUMS, SIGNATURE})


def require_intact(folder: Path) -> None:
    """Refuse a sealed folder that has changed."""
    if (checked := verify(folder)).status == "altered":
        files = first_few([*checked.changed, *checked.missing, *checked.added])
        raise InputError(
            f"{folder} has been altered since it was signed. {checked.problem} {files}"
        )
