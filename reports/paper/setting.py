"""The models, the data and the software of a run, and what a reader must be warned of."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from wazn.packages.arguments import one_or_more
from wazn.packages.bundle.pair_scores import PAIRS, WUG
from wazn.packages.report.findings import Command, Findings
from wazn.reports.names import Names, model_name, provenance_at, stated
from wazn.reports.paper.part import Part, once
from wazn.reports.section import GRAVE
from wazn.reports.wording import listed

Described = Mapping[str, Any]
"""An entry of `Findings.bundles`."""

_QUOTED = (
    *GRAVE,
    *("placeholder-roots", "unlabelled-items", "unknown-words", "misspelt-words"),
    *("duplicates-across-splits", "training-differs", "patching-controls"),
)
"""The warnings whose first sentence is part of the method."""
_LONGEST_PROMPT = 160
_DIGITS = 12
"""Of a revision or a digest."""


def models(found: Findings, names: Names) -> Part | None:
    if not found.bundles:
        return None
    described = once(_model(bundle, names) for bundle in found.bundles)
    return Part([f"We study {listed(described)}."])


def _model(bundle: Described, names: Names) -> str:
    shown, name = names.model(bundle["name"]), model_name(bundle)
    details = [name] if name != shown else []
    if not name:
        details = ["a model that its bundle does not name"]
    if revision := stated(bundle, "model", "revision"):
        details.append(f"revision {short(revision)}")
    elif digest := stated(bundle, "model", "sha256"):
        details.append(f"SHA-256 {short(digest)}")
    if stated(bundle, "model", "untrained"):
        details.append(f"re-initialised at random with seed {stated(bundle, 'model', 'seed') or 0}")
    if precision := stated(bundle, "model", "quantisation"):
        details.append(f"{precision} weights")
    if provenance_at(bundle, "imported_states"):
        details.append("states captured by another tool")
    return f"{shown} ({', '.join(details)})" if details else shown


def short(revision: str) -> str:
    """A hash's first digits, or all of a tag."""
    hashed = re.fullmatch(r"(?:sha256:)?([0-9a-f]{40,64})", revision)
    return hashed[1][:_DIGITS] if hashed else revision


def data(found: Findings, names: Names) -> Part | None:
    shown_to: dict[str, list[str]] = defaultdict(list)
    for bundle in found.bundles:
        shown_to[f"{_items(bundle)}{_prompt(bundle)}"].append(names.model(bundle["name"]))
    sentences = [
        f"For {listed(models)}, the data are {items}."
        if len(shown_to) > 1
        else f"The data are {items}."
        for items, models in shown_to.items()
    ]
    if found.bundles or found.command is Command.COMPARE:
        sentences += _choices(found, names)
    return Part(sentences)


def _items(bundle: Described) -> str:
    recipe, count = stated(bundle, "recipe", "name"), f"{bundle['items']:,}"
    lexicons = [source for source in bundle["sources"] if source != provenance_at(bundle, "data")]
    source = _source(provenance_at(bundle, "data"))
    if kept := provenance_at(bundle, "recipe", "keep"):
        source += f", where {_conditions(kept)}"
    if lexicons:
        noun = "lexicons" if lexicons[1:] else "lexicon"
        source += f", with the {noun} {listed(lexicon.get('name') for lexicon in lexicons)}"
    if recipe == WUG:
        nonce = stated(bundle, "recipe", "nonce")
        return f"{count} pairs of sentences, built on real nouns and {nonce} invented roots{source}"
    if recipe == PAIRS:
        identical = stated(bundle, "recipe", "identical_pairs")
        left_out = f", leaving out {identical} whose sentences are identical" if identical else ""
        return f"{count} minimal pairs{source}{left_out}"
    if provenance_at(bundle, "patching", "stimuli"):
        return f"words that cross roots with patterns{source}"
    if recipe == "patch pairs":
        return f"pairs of prompts{source}"
    if provenance_at(bundle, "recipe", "study"):
        return f"{count} prompts that cross roots with patterns{source}"
    return f"{count} items{source}"


def _source(source: Any) -> str:
    if not isinstance(source, dict) or not source.get("name"):
        return ""
    credit = f" ({source['credit']})" if source.get("credit") else ""
    return f" from {source['name']}{credit}"


def _prompt(bundle: Described) -> str:
    prompt = stated(bundle, "recipe", "prompt")
    if not prompt or provenance_at(bundle, "recipe", "study"):
        return ""
    if len(prompt) > _LONGEST_PROMPT:
        return f", each shown in a prompt whose template has {len(prompt):,} characters"
    return f", each shown in the prompt “{prompt}”"


def _conditions(kept: Any) -> str:
    if not isinstance(kept, Mapping):
        return str(kept)
    return " and ".join(
        f"{column} is {' or '.join(map(str, one_or_more(values)))}"
        for column, values in kept.items()
    )


def _choices(found: Findings, names: Names) -> Iterator[str]:
    if kept := found.settings.get("keep"):
        yield f"We use only the items whose {_conditions(kept)}."
    for name, parts in (found.settings.get("merge") or {}).items():
        yield f"The class {names.label(name)} merges {listed(parts)}."


def cautions(found: Findings, names: Names) -> Part:
    """A warning that all the tasks share is given once."""
    about: dict[str, list[str]] = defaultdict(list)
    grave = []
    for notice in (notice for notice in found.warnings if notice.code in _QUOTED):
        sentence = re.split(r"(?<=\.) (?=[A-Z`])", notice.message)[0]
        about[sentence].append(names.task(notice) if notice.bundle else "")
        grave += [sentence] if notice.code in GRAVE else []
    tasks = {(stored.bundle, stored.target) for stored in found.predictions}
    subjects = max(len(tasks), len(found.bundles))
    worded = {
        sentence: f"{sentence[:-1]} ({'; '.join(once(of))})."
        if all(of) and len(of) < subjects
        else sentence
        for sentence, of in about.items()
    }
    return Part(list(worded.values()), caption=[worded[sentence] for sentence in grave])


def software(found: Findings, _: Names) -> Part:
    versions = found.environment
    libraries = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy"}
    used = [f"{name} {versions[key]}" for key, name in libraries.items() if key in versions]
    wazn = f"wazn {versions.get('wazn', '')}".strip()
    details = ", ".join([*used, f"seed {found.settings['seed']}"])
    engines = once(
        f"llama-cpp-python {engine} under wazn {stated(bundle, 'environment', 'wazn')}"
        for bundle in found.bundles
        if (engine := stated(bundle, "environment", "llama-cpp-python"))
    )
    engines = [engine.removesuffix(f" under {wazn}") for engine in engines]
    inference = f", and model inference uses {listed(engines)}" if engines else ""
    return Part([f"The analysis uses {wazn} ({details}){inference}."])
