"""A deposit's data card: what a stranger needs, years later and without wazn."""

import json
import re
from collections.abc import Iterator

from wazn.packages.deposit.metadata import Deposit, Entry

_TERMS = {
    r"\bNC\b|NON-?COMMERCIAL": "Non-commercial use only",
    r"GPL|\bSA\b|SHARE-?ALIKE|ODBL": "Copyleft: share what you derive on the same terms",
    r"\bND\b|NO-?DERIV": "No derivatives may be shared",
    r"NOT STATED|^NONE$": "No licence is stated, so assume no right to reuse it",
}

_METHOD = """\
## Method

Each item's prompt went through the model once. A bundle holds the residual stream of every block,
after the attention add (`attn`) and after the MLP add (`mlp`); layer 0 is the first block. In an
imported bundle the states were captured elsewhere, as its maker describes them. Items that share
what is held out, or are linked through a lemma or a spelling, form a `group`. A report ranks layers
on dev, scores them on test, and resamples whole groups. It lists any group that crosses splits.

## Read it

```python
import h5py

with h5py.File("{file}") as bundle:
    prompts = bundle["items/prompt"].asstr()[:]
    {reading}
```

The same items are in the TSV files. There, a cell that a spreadsheet would run as a formula, such
as `=1+1`, starts with a no-break space, which `str.strip` removes. The JSON files hold every cell
exactly, and Croissant reads those, since pandas would turn a TSV file's `001` into 1.

## Check it

Get the authors' public key from the authors, and save it beside this folder as `author.pub`. The
`signer.pub` in here proves nothing about who signed. Then, in this folder:

```sh
echo "author $(cat ../author.pub)" > ../allowed_signers
ssh-keygen -Y verify -f ../allowed_signers -I author -n wazn -s SHA256SUMS.sig < SHA256SUMS
sha256sum -c SHA256SUMS
```

A file that `SHA256SUMS` doesn't list is no part of the deposit. With wazn, `audit verify .
--signers ../author.pub` checks all of that, and `audit reproduce .` recomputes the reports.
"""


def data_card(deposit: Deposit) -> str:
    """README.md. Users' text is escaped, so that it can't become markup."""
    first = deposit.bundles[0]
    parts = [
        f"# {_text(deposit.title)}",
        "; ".join(map(_text, deposit.authors)),
        deposit.description,
        "## Sources and licences",
        "\n".join(_sources(deposit)),
        "## Contents",
        *("\n".join(_bundle(entry)) for entry in deposit.bundles),
        *(
            f"`{name}` is a report or plan, with a signature of its own."
            for name in deposit.reports
        ),
        _METHOD.format(file=first.file, reading=_reading(first)),
    ]
    return "\n\n".join(filter(None, parts))


def _reading(entry: Entry) -> str:
    """The lines of Python that read a bundle's values, in the order of its items."""
    if not entry.summary["states"]:
        lines = [
            'order = bundle["behaviour/item"][:].argsort()',
            'scores = bundle["behaviour/logprob"][:][order]  # as [item, sentence]',
        ]
    else:
        view = json.dumps(f"states/{entry.summary['states'][-1]}").replace("`", "\\x60")
        lines = [
            'rows = bundle["items/row"][:]',
            f"states = bundle[{view}][0][rows]  # layer 0, as [item, width]",
        ]
    return "\n    ".join(lines)


def _sources(deposit: Deposit) -> Iterator[str]:
    for source in deposit.sources:
        licence, credit = str(source.get("licence")), source.get("credit") or "not stated"
        yield f"- {_text(source.get('name'))}. Licence: {_text(licence)}. Credit: {_text(credit)}."
        for pattern, warning in _TERMS.items():
            if re.search(pattern, licence.upper()):
                yield f"  **Warning: {warning}.**"
    yield "\nThe states are also subject to the terms of the models that gave them."


def _bundle(entry: Entry) -> Iterator[str]:
    summary = entry.summary
    splits = ", ".join(f"{count:,} {name}" for name, count in summary["splits"].items())
    yield f"### `{entry.file}` and `{entry.items_file}`\n"
    if entry.workbook:
        yield f"In a spreadsheet, open `{entry.workbook}`, where a label such as `-u` stays text.\n"
    yield f"- Content digest: {_text(summary['content_digest'])}"
    yield f"- Items: {summary['items']:,} in {summary['groups']:,} groups ({splits})"
    if states := _text(", ".join(summary["states"])):
        shape = f"{summary['layers']} layers of width {summary['width']}"
        yield f"- States: {shape}, {summary['dtype']}, at {states}"
    if "scoring" in summary["provenance"]:
        yield (
            "- Scores, and no states: for each `item`, `/behaviour/logprob` has the "
            "log-probabilities of two sentences, `good` and `bad` or `feminine` and `masculine`"
        )
    if "patching" in summary["provenance"]:
        yield (
            "- Interventions: `/behaviour` has a log-probability (`logprob`) for each `item`, "
            "`run`, `layer` and `answer`. A run names a patch or an erasure that was made after "
            "that layer, and layer −1 is the unpatched model"
        )
    yield "- Provenance:\n"
    for line in json.dumps(summary["provenance"], ensure_ascii=False, indent=1).splitlines():
        yield f"      {line}"


def _text(value: object) -> str:
    return re.sub(r"([\\`*_\[\]<>&#|~$!])", r"\\\1", " ".join(str(value).split()))
