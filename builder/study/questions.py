"""The study's prompts. What varies most comes last, so that the rest is computed once."""

from collections.abc import Sequence

from wazn.builder.data.prompts import Prompt, render_prompts
from wazn.builder.recipes import Study
from wazn.builder.study.roots import load_patterns
from wazn.lexicon.patterns import Pattern
from wazn.lexicon.transliteration import to_latin
from wazn.packages.tables.table import Table

_WORDING = {
    "en": {
        "word": "Arabic word: {surface}",
        "apply": "Put the Arabic root into the pattern. Answer with the word alone.",
        "apply-item": "Pattern: {wazn}\nRoot: {radicals}\nWord:",
        "affix": "Attach the affixes to the Arabic base. Answer with the word alone.",
        "affix-item": "Prefix: {prefix}\nSuffix: {suffix}\nBase: {base}\nWord:",
    },
    "ar": {
        "word": "الكلمة: {surface}",
        "apply": "صغ من الجذر كلمة على الوزن المذكور، وأجب بالكلمة وحدها.",
        "apply-item": "الوزن: {wazn}\nالجذر: {radicals}\nالكلمة:",
        "affix": "صل السابقة واللاحقة بالأصل، وأجب بالكلمة وحدها.",
        "affix-item": "السابقة: {prefix}\nاللاحقة: {suffix}\nالأصل: {base}\nالكلمة:",
    },
}
_EXAMPLE_ROOTS = ("كتب", "حمل")
"""An example shows the item's own pattern on the first of these that isn't the item's root."""
_NO_AFFIX = "-"


def pose(stimuli: Table, study: Study, word_template: str | None) -> tuple[Table, list[Prompt]]:
    """Two items for each stimulus, told apart by `kind`.

    A `word` prompt shows the derived word alone. An `apply` or `affix` prompt asks for it, and so
    states its labels; its states are those of the final token.
    """
    wording, count = _WORDING[study.language], len(stimuli)
    prompts = render_prompts(word_template or wording["word"], stimuli, locate_word=True)
    kinds = ["word"] * count
    known = (
        {p.wazn(study.script): p for p in load_patterns(study.patterns)}
        if not study.dataset
        else {}
    )
    names = ("root", "wazn", "base", "prefix", "suffix")
    for cells in zip(*map(stimuli.get, names), strict=True):
        item = dict(zip(names, cells, strict=True))
        kinds.append(kind := "affix" if item["prefix"] or item["suffix"] else "apply")
        blocks = [wording[kind]]
        if study.shots:
            example = _example(item, known, study.script)
            blocks.append(f"{_fill(wording[f'{kind}-item'], example, study)} {example['answer']}")
        blocks.append(_fill(wording[f"{kind}-item"], item, study))
        prompts.append(Prompt("\n\n".join(blocks), chat=study.chat))
    items = stimuli.take([*range(count), *range(count)])
    ids: Sequence[str] = [f"{name}-{kind}" for name, kind in zip(items["id"], kinds, strict=True)]
    return items.with_columns(kind=kinds, stimulus=items["id"], id=ids), prompts


def _fill(template: str, item: dict[str, str], study: Study) -> str:
    root = to_latin(item["root"]) if study.script == "transliterated" else item["root"]
    affixes = {name: item[name] or _NO_AFFIX for name in ("prefix", "suffix")}
    return template.format_map(item | affixes | {"radicals": "-".join(root)})


def _example(item: dict[str, str], known: dict[str, Pattern], script: str) -> dict[str, str]:
    root = next(root for root in _EXAMPLE_ROOTS if root != item["root"])
    if item["wazn"] in known:
        base = known[item["wazn"]].apply(root, script)
    else:  # a published set gives only the wazn, whose f, ʿ and l are the slots
        base = item["wazn"].translate(str.maketrans("فعل", root))
    stem = base.replace("ة", "ت") if item["suffix"] else base
    return item | {"root": root, "base": base, "answer": item["prefix"] + stem + item["suffix"]}
