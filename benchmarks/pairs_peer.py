"""Minimal pairs as a user of conllu and camel-tools would make them: `python pairs_peer.py IN OUT`.

It changes one feature of each agreeing word, and drops the pairs that are spelt alike. It doesn't
ask whether the changed sentence is still good Arabic.
"""

import csv
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import conllu

from wazn.lexicon.camel import open_camel  # only to load r13, which camel-tools can't by itself

OTHER = {"gen": {"m": "f", "f": "m"}, "num": {"s": "p", "d": "s", "p": "s"}}
DEMONSTRATIVES = {"هذا": "هذه", "هذه": "هذا", "ذلك": "تلك", "تلك": "ذلك", "هؤلاء": "هذا"}


def agreeing_words(sentence: Any) -> Iterator[Any]:
    words = {word["id"]: word for word in sentence}
    for word in sentence:
        head = words.get(word["head"])
        if head and head["upos"] == "NOUN" and word["deprel"] in ("amod", "det"):
            yield word
        elif head and (word["upos"], word["deprel"], head["upos"]) == ("NOUN", "nsubj", "VERB"):
            yield head


def write_pairs(treebank: Path, output: Path) -> None:
    camel = open_camel()
    from camel_tools.morphology.generator import Generator
    from camel_tools.utils.dediac import dediac_ar

    generator = Generator(camel.database)

    @cache
    def paradigm(lemma: str, pos: str, article: str) -> list[dict[str, str]]:
        return generator.generate(lemma, {"pos": pos, "prc0": article})

    @cache
    def wrong_forms(form: str, pos: str) -> set[str]:
        if form in DEMONSTRATIVES:
            return {DEMONSTRATIVES[form]}
        analyses = [a for a in camel.analyzer.analyze(form) if a["pos"] == pos]
        if not analyses:
            return set()
        best = max(analyses, key=lambda a: float(a.get("pos_lex_freq") or -99))
        forms = paradigm(best["lex"], pos, best["prc0"])
        kept = {name: best[name] for name in ("gen", "num", "per", "asp", "vox", "cas")}
        wrong = set()
        for name, other in OTHER.items():
            wanted = kept | {name: other.get(best[name])}
            fitting = [f["diac"] for f in forms if wanted.items() <= f.items()]
            wrong.update(map(dediac_ar, fitting[:1]))
        if pos == "adj":
            wrong.add(form[2:] if best["prc0"] == "Al_det" else "ال" + form)
        return wrong - {dediac_ar(form)}

    with treebank.open(encoding="utf-8") as source, output.open("w", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t")
        writer.writerow(["good", "bad"])
        for sentence in conllu.parse_incr(source):
            for word in agreeing_words(sentence):
                for form in sorted(wrong_forms(word["form"], word["upos"].lower())):
                    writer.writerow([sentence.metadata["text"], text_of(sentence, word, form)])


def text_of(sentence: Any, changed: Any, form: str) -> str:
    parts = []
    for word in sentence:
        parts.append(form if word is changed else word["form"])
        if (word["misc"] or {}).get("SpaceAfter") != "No":
            parts.append(" ")
    return "".join(parts).strip()


if __name__ == "__main__":
    write_pairs(*map(Path, sys.argv[1:]))
