"""Open a CAMeL morphology database with camel-tools."""

import os
import pickle
import sys
import tempfile
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from wazn.lexicon.download import R13_SHA256, fetch_r13
from wazn.lexicon.errors import LexiconError
from wazn.packages.runtime.digests import file_sha256, file_state
from wazn.packages.runtime.remembering import remembered

_TOKENIZATIONS = b"###TOKENIZATIONS###"
_BACKOFF = b"###STEMBACKOFF###"
_R13_CREDIT = (
    "CAMeL Lab's almor-msa-r13, derived from the Buckwalter analyser's Aramorph 1.2.1 "
    "(QAMUS LLC, the University of Pennsylvania, Jon Dehdari)"
)


@dataclass(frozen=True, eq=False)
class Camel:
    """A loaded database, with camel-tools' analyzer on it."""

    name: str
    sha256: str
    licence: str
    credit: str
    database: Any
    analyzer: Any


_in_use: WeakValueDictionary[tuple[str, tuple[int, ...]], Camel] = WeakValueDictionary()


def find_database(source: str | Path | None = None) -> Path:
    """The file of r13, of a path, or of a database that `camel_data` installed, by its name."""
    if source is None:
        return fetch_r13()
    _import_offline()
    installed = _installed()
    if not (path := installed.get(str(source), Path(source))).is_file():
        raise LexiconError(
            f"The lexicon {source} is neither a file nor installed with camel_data "
            f"(installed: {', '.join(installed) or 'none'})."
        )
    return path


def open_camel(source: str | Path | None = None) -> Camel:
    """Load the database that `find_database` finds. One that is still in use is shared."""
    path, name = find_database(source), Path(str(source)).name
    if (camel := _in_use.get(key := (name, file_state(path)))) is None:
        camel = _in_use[key] = _load(path, name)
    return camel


def _load(path: Path, name: str) -> Camel:
    _import_offline()
    import camel_tools
    from camel_tools.morphology.analyzer import Analyzer

    work = f"parsing by camel-tools {camel_tools.__version__}"
    database = pickle.loads(remembered(work, [path], lambda: pickle.dumps(_parse(path))))
    sha256 = file_sha256(path)
    is_r13 = sha256 == R13_SHA256
    return Camel(
        name="CAMeL r13" if is_r13 else name,
        sha256=sha256,
        licence="GPL-2.0-only" if is_r13 else "not stated",
        credit=_R13_CREDIT if is_r13 else "",
        database=database,
        analyzer=Analyzer(database, backoff="NONE"),
    )


def _parse(path: Path) -> Any:
    from camel_tools.morphology.database import MorphologyDB
    from camel_tools.morphology.errors import MorphologyError

    content = path.read_bytes()
    if _TOKENIZATIONS not in content:  # camel-tools needs this section, which r13 predates
        content = content.replace(_BACKOFF, _TOKENIZATIONS + b"\n" + _BACKOFF, 1)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "morphology.db").write_bytes(content)
        try:
            database = MorphologyDB(str(Path(scratch, "morphology.db")), "r")
        except (MorphologyError, ValueError, LookupError, TypeError) as error:
            raise LexiconError(f"{path} is not a CAMeL database: {str(error)[:200]}") from error
    if not database.lemma_hash or not database.prefix_suffix_compat:
        raise LexiconError(f"{path} is not a whole CAMeL database: it lacks stems or tables.")
    # With one copy of each text, it loads faster and takes less than half the memory.
    for stem in chain.from_iterable(database.lemma_hash.values()):
        shared = {sys.intern(feature): sys.intern(value) for feature, value in stem.items()}
        stem.clear()
        stem.update(shared)
    return database


def _import_offline() -> None:
    """camel-tools downloads a catalogue on import if it has none, so lend it an empty one."""
    usual = "AppData/Roaming/camel_tools" if sys.platform == "win32" else ".camel_tools"
    home = Path(os.environ.get("CAMELTOOLS_DATA") or Path.home() / usual).expanduser()
    with tempfile.TemporaryDirectory() as scratch:
        empty = '{"version": "none", "packages": {}, "components": {}}'
        Path(scratch, "catalogue.json").write_text(empty)
        folder = str(home) if (home / "catalogue.json").is_file() else scratch
        before = os.environ.get("CAMELTOOLS_DATA")
        os.environ["CAMELTOOLS_DATA"] = folder
        try:
            import camel_tools.data  # noqa: F401
        finally:
            if before is None:
                del os.environ["CAMELTOOLS_DATA"]
            else:
                os.environ["CAMELTOOLS_DATA"] = before


def _installed() -> dict[str, Path]:
    from camel_tools.data import CATALOGUE

    component = CATALOGUE.components.get("MorphologyDB")
    datasets = component.datasets if component else {}
    paths = {name: Path(entry.path, "morphology.db") for name, entry in datasets.items()}
    return {name: path for name, path in paths.items() if path.is_file()}
