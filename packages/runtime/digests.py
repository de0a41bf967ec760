"""SHA-256 as a name for files, and as randomness that no platform or version changes."""

import hashlib
from pathlib import Path


def file_sha256(path: Path) -> str:
    """The file's SHA-256 in hexadecimal, read in constant memory."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def seeded_hash(seed: int, name: str) -> int:
    """A uniform 64-bit number that depends on the seed and the name alone."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest()[:8], "big")


def file_state(path: Path) -> tuple[int, ...]:
    """What changes whenever a file does, for a process that remembers its work on the file."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
