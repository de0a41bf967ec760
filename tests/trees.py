"""Small model-written treebanks, in a notation short enough to read in a test.

A word is `form/tags/head/relation`, with `/lemma` after it if that differs. The tags are a part of
speech and then features, joined by dots. A `+` in place of a space joins two words.
"""

import re

POS = {"N": "NOUN", "A": "ADJ", "V": "VERB", "P": "ADP", "PN": "PROPN", "D": "DET", "C": "CCONJ"}
FEATURES = {
    **{"m": "Gender=Masc", "f": "Gender=Fem"},
    **{"s": "Number=Sing", "d": "Number=Dual", "p": "Number=Plur"},
    **{case.lower(): f"Case={case}" for case in ("Nom", "Acc", "Gen")},
    **{"perf": "Aspect=Perf|Person=3", "imp": "Aspect=Imp|Person=3", "3": "Person=3"},
    **{"pass": "Voice=Pass", "def": "Definite=Def"},
}


def conllu(*sentences):
    return "".join(_block(f"s{number}", words) for number, words in enumerate(sentences, 1))


def _block(name, sentence):
    lines = [f"# sent_id = {name}"]
    for index, (word, gap) in enumerate(re.findall(r"([^\s+]+)(\+?)", sentence), 1):
        form, tags, head, relation, *lemma = word.split("/")
        pos, *features = tags.split(".")
        cells = [index, form, *(lemma or [form.removeprefix("ال")]), POS.get(pos, pos), "_"]
        cells += ["|".join(FEATURES[name] for name in features) or "_", head, relation, "_"]
        lines.append("\t".join(map(str, [*cells, "SpaceAfter=No" if gap else "_"])))
    return "\n".join(lines) + "\n\n"
