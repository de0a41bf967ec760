"""Made-up words and states, where the right answer is known."""

import json
from itertools import permutations

import numpy as np

from wazn.builder.data.items import prepare_items
from wazn.builder.importing import import_states
from wazn.packages.tables.table import Table

CLASSES = ("ADJ", "NOUN", "VERB")
_PATTERNS = ("{}{}{}", "{}ا{}{}", "م{}{}و{}", "ي{}{}{}", "{}{}ا{}", "ت{}{}ي{}")


def words(roots=150, seed=0):
    """A few forms of each made-up root, with labels that the spelling doesn't tell."""
    rng = np.random.default_rng(seed)
    triples = list(permutations("بجدرزسشصضطعغفقكل", 3))
    rows = []
    for index in rng.permutation(len(triples))[:roots]:
        for pattern in _PATTERNS[: rng.integers(1, 7)]:
            word, root = pattern.format(*triples[index]), ".".join(triples[index])
            labels = {"pos": str(rng.choice(CLASSES)), "gender": str(rng.choice(["f", "m"]))}
            rows.append({"surface": word, "root": root, "lemma": word, "prompt": word, **labels})
    return rows


def states(rows, strengths=(0, 0, 3, 0, 0, 3, 0, 0), width=12, seed=0):
    """[item, layer, width]: noise, plus each class's own direction at each layer's strength."""
    noise = np.random.default_rng(seed).normal(size=(len(rows), len(strengths), width))
    direction = np.eye(width)[[CLASSES.index(row["pos"]) for row in rows]]
    return (noise + np.array(strengths)[:, None] * direction[:, None]).astype(np.float32)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(r, ensure_ascii=False) + "\n" for r in rows), "utf-8")
    return path


def bundle(path, rows=None, values=None, folds=False, **options):
    """Unless it is to get `folds`, its split counts as supplied, since one split is quicker."""
    rows = words() if rows is None else rows
    if not folds and "split" not in rows[0] and "by" not in options:
        table = Table({name: [row.get(name, "") for row in rows] for name in rows[0]})
        asked = {name: options[name] for name in ("seed", "target") if name in options}
        split = prepare_items(table, **asked)["split"]
        rows = [row | {"split": name} for row, name in zip(rows, split, strict=True)]
    np.save(path.with_suffix(".npy"), states(rows) if values is None else values)
    data = write_jsonl(path.with_suffix(".jsonl"), rows)
    return import_states(data, path.with_suffix(".npy"), path, **options)


def build_command(model, data):
    """`wazn build` of these words as they are, without its output."""
    return ["build", "pos", "--model", model, "--data", data, "--no-fill"]
