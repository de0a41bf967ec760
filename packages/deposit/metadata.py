"""A deposit's metadata for machines: CITATION.cff and Croissant."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from wazn.packages.runtime.digests import file_sha256

_CROISSANT_TERMS = (
    *("citeAs", "column", "containedIn", "extract", "field", "fileObject", "fileProperty"),
    *("fileSet", "format", "includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField"),
    *("path", "recordSet", "references", "regex", "repeated", "replace", "separator", "source"),
    *("subField", "transform"),
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in _CROISSANT_TERMS},
}
_UNSTATED = "not stated"
_MEDIA = {
    ".h5": "application/x-hdf5",
    ".json": "application/json",
    ".tsv": "text/tab-separated-values",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".zip": "application/zip",
}


@dataclass(frozen=True)
class Entry:
    """A bundle of the deposit."""

    file: str
    items_file: str
    workbook: str | None
    summary: dict[str, Any]

    @property
    def json_file(self) -> str:
        return Path(self.items_file).with_suffix(".json").name

    @property
    def files(self) -> list[str]:
        return list(filter(None, [self.file, self.items_file, self.json_file, self.workbook]))


@dataclass(frozen=True)
class Deposit:
    title: str
    authors: Sequence[str]
    bundles: Sequence[Entry]
    reports: Sequence[str]
    url: str | None = None

    @property
    def description(self) -> str:
        return (
            "Hidden states of language models for Arabic words, with the words' labels and their "
            "grouped split, and signed reports of the probes fitted to them. Made with wazn."
        )

    @property
    def sources(self) -> list[dict[str, Any]]:
        """Each file that words came from, once."""
        every = (source for entry in self.bundles for source in entry.summary["sources"])
        return list({json.dumps(source, sort_keys=True): source for source in every}.values())


def citation(deposit: Deposit) -> str:
    """CITATION.cff, version 1.2.0, which asks for `Anonymous` where no author is named."""
    authors = []
    for author in dict.fromkeys(deposit.authors or ["Anonymous"]):
        family, _, given = (part.strip() for part in author.partition(","))
        authors.append(
            {"family-names": family, "given-names": given} if family and given else {"name": author}
        )
    document = {
        "cff-version": "1.2.0",
        "message": "If you use these data, please cite them, and the sources named in README.md.",
        "type": "dataset",
        "title": deposit.title,
        "abstract": deposit.description,
        "authors": authors,
        "date-released": date.today().isoformat(),
        **({"url": deposit.url} if deposit.url else {}),
    }
    return str(yaml.safe_dump(document, allow_unicode=True, sort_keys=False))


def croissant(deposit: Deposit, folder: Path) -> str:
    """Croissant 1.0, with a record set for each table of items."""
    files = [name for entry in deposit.bundles for name in entry.files]
    licences = {str(source.get("licence") or _UNSTATED) for source in deposit.sources}
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": deposit.title,
        "description": deposit.description,
        # Until it has an address, a deposit is the folder that this file is in.
        "url": deposit.url or "./",
        "citeAs": "See CITATION.cff.",
        "datePublished": date.today().isoformat(),
        "version": "1.0.0",
        "inLanguage": "ar",
        "license": [_licence(name) for name in sorted(licences or {_UNSTATED})],
        "creator": [
            {"@type": "sc:Person" if "," in a else "sc:Organization", "name": a}
            for a in deposit.authors or ["Anonymous"]
        ],
        "distribution": [
            {
                "@type": "cr:FileObject",
                "@id": name,
                "name": name,
                "contentUrl": name,
                "contentSize": f"{(folder / name).stat().st_size} B",
                "encodingFormat": _MEDIA[Path(name).suffix],
                "sha256": file_sha256(folder / name),
            }
            for name in [*files, *deposit.reports]
        ],
        "recordSet": [_record_set(entry) for entry in deposit.bundles],
    }
    return json.dumps(document, ensure_ascii=False, indent=1) + "\n"


def _licence(name: str) -> str | dict[str, str]:
    """Croissant takes an address or a creative work, and no bare text."""
    is_address = name.startswith(("https://", "http://"))
    return name if is_address else {"@type": "sc:CreativeWork", "name": name}


def _record_set(entry: Entry) -> dict[str, Any]:
    name = Path(entry.items_file).stem
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{column if column.isascii() and column.isidentifier() else index}",
            "name": column,
            "dataType": "sc:Integer" if column == "row" else "sc:Text",
            "source": {
                "fileObject": {"@id": entry.json_file},
                "extract": {"jsonPath": f"$.data[*][{index}]"},
            },
        }
        for index, column in enumerate([*entry.summary["columns"], "row"])
    ]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}
