"""The software and hardware behind a result, with nothing that names a person or a machine."""

import os
import platform
from contextlib import suppress

SELDOM = 100_000
"""A threshold for garbage collection, which the scientific stack's many objects make slow."""


def describe_environment(*distributions: str) -> dict[str, str]:
    """The platform, and the versions of Python, wazn and those distributions that are there."""
    from importlib import metadata  # slow to import, and `--help` never needs it

    found = {
        "platform": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }
    for name in ("wazn", "numpy", "h5py", *distributions):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def usable_processors() -> int:
    """The processors that this process may use, up to 16: our batches can't keep more busy."""
    return min(os.process_cpu_count() or 1, 16)
