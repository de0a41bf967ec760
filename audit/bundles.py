"""Open the bundles of an audit, and describe them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from wazn.packages.arguments import one_or_more
from wazn.packages.bundle import Bundle, View, open_bundle
from wazn.packages.errors import InputError

Paths = str | Path | Sequence[str | Path]


def as_paths(paths: Paths) -> list[Path]:
    """One path serves where a list is allowed."""
    return list(map(Path, one_or_more(paths)))


@contextmanager
def open_bundles(paths: Paths) -> Iterator[dict[str, Bundle]]:
    """Open and verify bundles, and name each by its file."""
    with ExitStack() as stack:
        opened: dict[str, Bundle] = {}
        for path in as_paths(paths):
            bundle = stack.enter_context(open_bundle(path, verify=True))
            for other in opened.values():
                if other.digest == bundle.digest:
                    raise InputError(f"{other.path} and {path} are the same bundle.")
            name = path.stem if path.stem not in opened else f"{path.stem}-{bundle.digest[7:15]}"
            opened[name] = bundle
        yield opened


def is_study(bundle: Bundle) -> bool:
    """Whether it is of the root-and-pattern study."""
    return bool(bundle.stated("recipe", "study"))


def is_our_split(bundle: Bundle) -> bool:
    """Whether wazn made its split, and not the user or a paper."""
    return bool(bundle.stated("recipe", "split_made_by") == "wazn")


def usual_target(bundle: Bundle) -> str:
    return str(bundle.stated("recipe", "target") or "pos").lower()


def described(name: str, bundle: Bundle, views: Sequence[View]) -> dict[str, Any]:
    """A bundle's entry in a report."""
    return {"name": name, "audited_states": ", ".join(dict.fromkeys(views)), **bundle.summary()}
