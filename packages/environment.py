"""The software and hardware behind a result, with nothing that names a person or a machine."""

import platform
from contextlib import suppress
from importlib import metadata


def describe_environment(*distributions: str) -> dict[str, str]:
    """The platform, and the versions of Python, wazn and those distributions that are there."""
    found = {
        "platform": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
    }
    for name in ("wazn", "numpy", "h5py", *distributions):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
