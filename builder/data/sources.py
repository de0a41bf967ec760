"""Get a recipe's words, and note where they came from."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platformdirs import user_cache_path

from wazn.packages import progress
from wazn.packages.errors import InputError
from wazn.packages.runtime.digests import file_sha256
from wazn.packages.runtime.publish import cached
from wazn.packages.tables.table import Table

if TYPE_CHECKING:
    from wazn.builder.recipes import Data

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A file that words came from. Only its name is kept, never its path."""

    name: str
    sha256: str
    licence: str = "not stated"
    credit: str = ""

    @classmethod
    def of(cls, lexicon: Any) -> Source:
        """From anything with the same four fields."""
        return cls(*(getattr(lexicon, field.name) for field in fields(cls)))

    def stating(self, licence: str | None, credit: str | None) -> Source:
        """With the licence and credit that the user gave, if any."""
        return replace(self, licence=licence or self.licence, credit=credit or self.credit)


@dataclass(frozen=True)
class Words:
    """A table of words, with the data file or the lexicons behind it."""

    table: Table
    data: Source | None = None
    lexicons: tuple[Source, ...] = ()
    files: tuple[Source, ...] = ()
    """If `data` stands for several files, each of them."""

    @classmethod
    def from_files(cls, table: Table, paths: Sequence[Path], known: Data | None = None) -> Words:
        """Several files count as one source, whose digest is that of their `sha256sum` listing."""
        files = tuple(file_source(path, known) for path in paths)
        if len(files) == 1:
            return cls(table, files[0])
        listing = "".join(f"{file.sha256}  {file.name}\n" for file in files)
        digest = hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()
        return cls(table, Source(", ".join(file.name for file in files), digest), files=files)

    def provenance(self) -> dict[str, Any]:
        """The `data` and `lexicons` entries of a bundle's provenance."""
        files = [{"name": file.name, "sha256": file.sha256} for file in self.files]
        return {
            "data": self.data and asdict(self.data) | ({"files": files} if files else {}),
            "lexicons": [asdict(lexicon) for lexicon in self.lexicons],
        }


def file_source(path: Path, known: Data | None = None) -> Source:
    """A file takes the recipe's licence and credit only if it is the recipe's own."""
    sha256 = file_sha256(path)
    if known and (known.sha256 == sha256 or (known.path and Path(known.path) == path)):
        return Source(path.name, sha256, known.licence, known.credit)
    return Source(path.name, sha256)


def data_file(data: Data) -> Path:
    """The file of a recipe's `[data]`, downloaded the first time if it has a URL."""
    path = Path(data.path) if data.path else _download(data)
    if data.sha256 and file_sha256(path) != data.sha256:
        raise InputError(f"{path} lacks the recipe's SHA-256, {data.sha256}.")
    return path


def lexicon_words(count: int, seed: int, lexicon: str | Path | None) -> Words:
    """Real words, as many of each part of speech."""
    from wazn.lexicon.camel import open_camel
    from wazn.lexicon.words import PARTS_OF_SPEECH, Word, draw_words

    camel = open_camel(lexicon)
    rows = []
    with progress.task(f"Drawing {count:,} words from {camel.name}", count) as advance:
        for index, pos in enumerate(PARTS_OF_SPEECH):
            wanted = len(range(index, count, len(PARTS_OF_SPEECH)))
            drawn = 0
            for word in islice(draw_words(camel, pos, seed), wanted):
                rows.append(astuple(word))
                drawn += 1
                advance(1)
            if drawn < wanted:
                raise InputError(
                    f"{camel.name} has {drawn:,} {pos} lemmas with an unambiguous form, so it "
                    f"gives at most {drawn * len(PARTS_OF_SPEECH):,} words, not {count:,}."
                )
    columns = dict(zip((f.name for f in fields(Word)), zip(*rows, strict=True), strict=True))
    return Words(Table(columns, f"the words of {camel.name}"), lexicons=(Source.of(camel),))


def _download(data: Data) -> Path:
    import urllib.request
    from http.client import HTTPException

    url = str(data.url)

    def fetch(draft: Path) -> None:
        log.info("Fetching %s (%s)", url, data.licence)
        try:
            with urllib.request.urlopen(url, timeout=60) as response, draft.open("wb") as file:
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(f"Can't fetch {url} ({error}). Give a copy with --data.") from error
        if file_sha256(draft) != data.sha256:
            raise InputError(f"{url} lacks the recipe's SHA-256, {data.sha256}.")

    return cached(user_cache_path("wazn") / "data" / str(data.sha256) / Path(url).name, fetch)
