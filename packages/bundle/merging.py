"""`wazn merge`: from shards to the bundles that a single run would give."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wazn.packages import progress
from wazn.packages.bundle.contents import Contents
from wazn.packages.bundle.copying import contents_of, copy_behaviour, copy_states
from wazn.packages.bundle.opening import is_written, open_bundle
from wazn.packages.bundle.shards import Shard
from wazn.packages.bundle.writer import write_bundle
from wazn.packages.errors import InputError, first_few
from wazn.packages.runtime.publish import check_folder, file_name

log = logging.getLogger(__name__)

_DECIDING_LIBRARIES = ("wazn", "llama-cpp-python")


@dataclass(frozen=True)
class _Part:
    path: Path
    digest: str
    shard: Shard
    name: str
    rows: slice
    behaviour_bytes: int
    environment: dict[str, Any]
    job: dict[str, Any]
    """All that the shards of one build must agree on."""


def merge_shards(shards: Sequence[str | Path], output: str | Path) -> list[Path]:
    """Join shard files, or folders of them, in any order, and return the bundles' paths.

    If they are of several models or prompts, `output` is a folder. The shards are left in place.
    """
    output, builds = Path(output), defaultdict(list)
    for part in {p.digest: p for p in map(_describe, _files(shards))}.values():
        builds[part.name].append(part)
    if len(builds) > 1:
        check_folder(
            output, f"The shards are of {len(builds)} bundles ({first_few(builds)}), which"
        )
    into_folder = len(builds) > 1 or output.is_dir()
    plans = {
        output / file_name(name, ".h5") if into_folder else output: _in_order(name, parts)
        for name, parts in sorted(builds.items())
    }
    for path, parts in plans.items():
        _merge(parts, path)
    return list(plans)


def _files(paths: Sequence[str | Path]) -> list[Path]:
    files = []
    for path in map(Path, paths):
        found = sorted(path.glob("*.shard-*-of-*.h5")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no file named like NAME.shard-1-of-8.h5.")
        files += found
    if not files:
        raise InputError("There is no shard to merge.")
    return files


def _describe(path: Path) -> _Part:
    with open_bundle(path, shards=True) as opened:
        if not opened.shard:
            raise InputError(f"{path} is a whole bundle, not a shard of `wazn build --shard`.")
        job = dict(opened.provenance)
        stated, environment = job.pop("shard"), job.pop("environment", {})
        job |= {
            f"version of {name}": opened.stated("environment", name) for name in _DECIDING_LIBRARIES
        }
        items = Contents(
            opened.items, opened.rows.tolist(), {}, opened.views, opened.layers, opened.width
        )
        job["items"] = items.fingerprint()
        job["number of shards"] = opened.shard.count
        rows = slice(opened.first_row, opened.first_row + opened.row_count)
        size = sum(4 * math.prod(opened.shape(f"behaviour/{n}")) for n in opened.names("behaviour"))
        name = str(stated.get("name"))
        return _Part(path, opened.digest, opened.shard, name, rows, size, environment, job)


def _in_order(name: str, parts: Sequence[_Part]) -> list[_Part]:
    """Refuse any set but that of one whole build."""
    first, by_index = parts[0], dict[int, _Part]()
    for part in parts:
        if keys := [k for k in first.job | part.job if first.job.get(k) != part.job.get(k)]:
            raise InputError(
                f"{first.path} and {part.path} are of different builds: they differ in "
                f"{first_few(keys)}."
            )
        if (twin := by_index.setdefault(part.shard.index, part)) is not part:
            raise InputError(f"{twin.path} and {part.path} are both shard {part.shard.index}.")
    count = first.shard.count
    if missing := [f"{i}/{count}" for i in range(1, count + 1) if i not in by_index]:
        raise InputError(f"Of {name}, these shards are missing: {first_few(missing)}.")
    return [by_index[index] for index in sorted(by_index)]


def _merge(parts: Sequence[_Part], output: Path) -> None:
    contents = _whole(parts)
    if is_written(output, contents):
        log.info("%s is already merged.", output)
        return
    for part, after in zip(parts, [0, *(earlier.rows.stop for earlier in parts)], strict=False):
        if part.rows.start != after or (part is parts[-1] and part.rows.stop != contents.shape[1]):
            raise InputError(f"The rows of {part.path} don't fit those of the other shards.")
    starts: dict[str, int] = {}
    with (
        write_bundle(output, contents, sum(part.behaviour_bytes for part in parts)) as writer,
        progress.task(f"Merging {len(parts):,} shards", 2 * len(parts)) as advance,
    ):
        for part in parts:  # the file's layout waits for all the behaviour
            with open_bundle(part.path, verify=True, shards=True) as opened:
                copy_behaviour(opened, writer, starts)
            advance(1)
        for part in parts:
            with open_bundle(part.path, shards=True) as opened:
                copy_states(opened, writer, part.rows.start)
            advance(1)


def _whole(parts: Sequence[_Part]) -> Contents:
    with open_bundle(parts[0].path, shards=True) as first:
        contents = contents_of(first)
    provenance = {key: value for key, value in contents.provenance.items() if key != "shard"}
    if others := {
        str(part.shard.index): part.environment
        for part in parts
        if part.environment != parts[0].environment
    }:
        log.info("The shards ran on unlike machines. The provenance lists each one's environment.")
        provenance["shard_environments"] = others
    return replace(contents, provenance=provenance, origin=[part.digest for part in parts])
