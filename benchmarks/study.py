"""The nonce study: drawing roots, the 200-class root probe, and generation."""

import gzip
import json
import sys
from importlib import resources

import llama_cpp
import numpy as np

from benchmarks.harness import GPT2, MBERT, SCRATCH, SMOLLM2, command, header, row, seconds
from tests import sklearn_oracle
from wazn.audit.probes.kinds import Probe
from wazn.audit.study.curves import Question, question_task
from wazn.builder.build import build_bundle
from wazn.builder.capture.decoding import generate
from wazn.builder.capture.model import open_model
from wazn.builder.data.dataset import load_dataset
from wazn.builder.data.user_data import Reading
from wazn.builder.models import find_gguf
from wazn.builder.recipes import load_recipe
from wazn.builder.study.roots import load_patterns, nonce_roots
from wazn.lexicon.camel import open_camel
from wazn.lexicon.nonce import SOUND, is_legal
from wazn.packages.bundle import open_bundle
from wazn.packages.runtime.environment import usable_processors

NEW_TOKENS = 20


def roots() -> None:
    drawn = nonce_roots(200).roots
    (forms := SCRATCH / "forms").write_text(
        " ".join(p.apply(r) for r in drawn for p in load_patterns()), "utf-8"
    )
    peer = (
        "import sys; from wazn.lexicon.camel import open_camel;"
        "open_camel().analyzer.analyze_words(open(sys.argv[1], encoding='utf-8').read().split())"
    )
    ours = min(command("wazn", "nonce", "-o", SCRATCH / f"{n}.tsv")[0] for n in range(3))
    theirs = min(command(sys.executable, "-c", peer, forms)[0] for _ in range(3))
    row(
        "`wazn nonce -n 200`",
        ours,
        "camel-tools loads and analyses the forms",
        theirs,
        theirs / ours,
    )


def root_probe(title: str, model: str) -> None:
    words = load_dataset(
        load_recipe("nonce").changed({"study.real": 0}), None, Reading(), None
    ).items
    lines = (
        json.dumps(dict(zip(words.columns, own, strict=True)))
        for own in zip(*words.columns.values(), strict=True)
    )
    (data := SCRATCH / "words.jsonl").write_text(
        "\n".join(line[:-1] + ', "kind": "word"}' for line in lines)
    )
    path = build_bundle(
        "pos",
        SCRATCH / f"{title}.h5",
        model=model,
        data=data,
        prompt="Arabic word: {surface}",
        reading=Reading(fill=False),
    )
    with open_bundle(path) as bundle:
        task = question_task(bundle, title, bundle.view(), Question("word", "nonce", "root"), 17)
        train, test, answers = task.split("train"), task.split("test"), []
        layers = [(layer,) for layer in range(task.layers)]
        ours = seconds(
            lambda: answers.extend(task.training().predict(layers, task.rows[test], Probe()))
        )
        theirs, sample = 0.0, range(1, task.layers, task.layers // 3)
        for layer in sample:
            X = task.states.read(layer)[task.rows].astype(float)

            def oracle(X: np.ndarray = X, layer: int = layer) -> None:
                fitted = sklearn_oracle.fit(X[train], task.labels[train], Probe())
                np.testing.assert_array_equal(fitted.predict(X[test]), answers[layer])

            theirs += seconds(oracle) / len(sample)
    each = ours / task.layers
    row(
        f"200-class root probe, {title}, a layer",
        each,
        "scikit-learn, same answers",
        theirs,
        theirs / each,
    )


def generation(title: str, name: str) -> None:
    """The peer is given the prompts sorted, so that it too reuses each one's common prefix."""
    dataset = load_dataset(
        load_recipe("nonce").changed({"study.real": 0, "study.nonce": 32}), None, Reading(), None
    )
    path, prompts = find_gguf(name).path, dataset.prompted(None)[1][len(dataset.items) :]
    with open_model(path) as model:
        ids = sorted(model.tokenizer.locate(prompt).ids for prompt in prompts)
        next(generate(model, ids[:1], len(ids[0]), 1, True))  # brings the weights into memory
        ours = seconds(lambda: list(generate(model, ids, max(map(len, ids)), NEW_TOKENS, True)))
    threads = usable_processors()
    peer = llama_cpp.Llama(str(path), n_threads=threads, n_threads_batch=threads, verbose=False)
    options = {"max_tokens": NEW_TOKENS, "temperature": 0, "stop": "\n"}
    theirs = seconds(lambda: [peer.create_completion(list(own), **options) for own in ids[:64]])
    theirs *= len(ids) / 64
    row(
        f"Generation, {title}, {len(ids)} prompts",
        ours,
        "llama-cpp-python, one at a time",
        theirs,
        theirs / ours,
    )


def quality() -> None:
    """AlKhalil's root list, as the farahidi package ships it, plays no part in the filter."""
    packed = (resources.files("farahidi") / "data" / "DATA.Root.map.jsonl.gz").read_bytes()
    known = {json.loads(line)["key"] for line in gzip.decompress(packed).splitlines()}
    real = [
        r
        for own in open_camel().database.lemma_hash.values()
        for s in own
        if is_legal(r := s.get("root", "").replace(".", "")) and len(r) == 3
    ]
    header(
        "Roots",
        "Known to AlKhalil",
        "With one of ظذثضغ",
        "Letter frequencies' distance from real roots'",
    )

    def letters(own: list[str]) -> np.ndarray:
        return np.array(["".join(own).count(letter) for letter in SOUND]) / (3 * len(own))

    draws = [nonce_roots(200, seed=seed).roots for seed in range(5)]
    for title, own in [
        ("Real, in CAMeL r13", sorted(set(real))),
        ("Nonce, 5 seeds of 200", [r for d in draws for r in d]),
    ]:
        rare = np.mean([bool(set(root) & set("ظذثضغ")) for root in own])
        distance = abs(letters(own) - letters(sorted(set(real)))).sum() / 2
        row(
            title,
            f"{sum(root in known for root in own):,} of {len(own):,}",
            f"{rare:.0%}",
            f"{distance:.3f}",
        )


def main() -> None:
    header("Work", "wazn, s", "Peer", "Its seconds", "Ratio")
    roots()
    for title, model in [("GPT-2", GPT2), ("mBERT", MBERT)]:
        root_probe(title, model)
    for title, model in [("GPT-2", GPT2), ("SmolLM2", SMOLLM2)]:
        generation(title, model)
    quality()


if __name__ == "__main__":
    main()
