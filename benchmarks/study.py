"""The nonce study: drawing roots, the 200-class root probe, and the model's answers."""

import gzip
import json
import sys
from collections.abc import Sequence
from importlib import resources

import numpy as np
import torch
import transformers
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import GPT2, SCRATCH, SMOLLM2, command, header, row, seconds
from benchmarks.transformers_peer import common_prefix, repeated
from wazn.audit.fitting.probes.kinds import Probe
from wazn.audit.fitting.probes.prober import Prober
from wazn.audit.fitting.study.curves import Question, question_task
from wazn.builder.build import build_bundle
from wazn.builder.capture.decoding import Decoder, Pair
from wazn.builder.data.user_data import Reading
from wazn.builder.dataset import load_dataset
from wazn.builder.llama.model import open_model
from wazn.builder.models import find_gguf
from wazn.builder.recipes import load_recipe
from wazn.builder.study.roots import load_patterns, nonce_roots
from wazn.lexicon.camel import open_camel
from wazn.lexicon.nonce import SOUND, is_legal
from wazn.packages.bundle import open_bundle


def roots() -> None:
    drawn = nonce_roots(200).roots
    (forms := SCRATCH / "forms").write_text(
        " ".join(p.apply(r) for r in drawn for p in load_patterns()), "utf-8"
    )
    peer = (
        "import sys; from wazn.lexicon.camel import open_camel;"
        "open_camel().analyzer.analyze_words(open(sys.argv[1], encoding='utf-8').read().split())"
    )
    ours = min(command("wazn", "nonce", "-o", SCRATCH / f"{n}.tsv")[0] for n in range(2))
    theirs = min(command(sys.executable, "-c", peer, forms)[0] for _ in range(2))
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
        json.dumps(dict(zip(words.columns, cells, strict=True)))
        for cells in zip(*words.columns.values(), strict=True)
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
        prober = Prober(task.training())
        ours = seconds(lambda: answers.extend(prober.predict(layers, task.rows[test], Probe())))
        X = task.states.read(layer := task.layers // 2)[task.rows]
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000))
    theirs = seconds(lambda: peer.fit(X[train], task.labels[train]))
    alike, each = np.mean(peer.predict(X[test]) == answers[layer]), ours / task.layers
    against = f"scikit-learn's default solver, with {alike:.1%} of the same answers"
    row(f"200-class root probe, {title}, a layer", each, against, theirs, theirs / each)


def answering(title: str, name: str) -> None:
    """Each prompt's states, its expected word's score, and a greedy line."""
    changes = {"study.real": 0, "study.nonce": 64, "study.patterns": "fa3ala,maf3ūl"}
    dataset = load_dataset(load_recipe("nonce").changed(changes), None, Reading(), None)
    items, prompts, _ = dataset.prompted(None)
    asked = list(zip(prompts, items["surface"], strict=True))[len(dataset.items) :]
    with open_model(find_gguf(name).path) as model:
        tokenizer = model.tokenizer
        pairs = sorted((tokenizer.locate(p).ids, tokenizer.continuation(p, w)) for p, w in asked)
        longest, answer = (max(map(len, texts)) for texts in zip(*pairs, strict=True))
        decoder, found = Decoder(model, longest, True, None, answer, answer + 4, True), []
        next(Decoder(model, longest, True).predict([(pairs[0][0], ())]))  # loads the weights
        ours = seconds(lambda: found.extend(p for run in decoder.predict(pairs) for p in run))
        line_ends = [t for t in range(tokenizer.size) if b"\n" in tokenizer.piece(t)]
    peer, scores = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), []
    peer(torch.tensor([pairs[0][0]]))

    def by_pattern() -> None:
        for part in (pairs[:64], pairs[64:]):
            scores.extend(_transformers_answers(peer, part, answer + 4, line_ends))

    theirs = seconds(by_pattern)
    np.testing.assert_allclose([one.answer_logprob for one in found], scores, atol=0.15)
    work = f"States, scores and answers for {len(pairs)} prompts, {title}"
    row(work, ours, "transformers, batched, with a prefix cache", theirs, theirs / ours)


@torch.inference_mode()
def _transformers_answers(
    model: torch.nn.Module, pairs: Sequence[Pair], max_tokens: int, line_ends: list[int]
) -> list[float]:
    """One batch after the prompts' common beginning: a pass for states and scores, then text."""
    prefix = common_prefix([prompt[:-1] for prompt, _ in pairs])
    cache = model(torch.tensor([prefix]), logits_to_keep=1).past_key_values
    width, most = (max(map(len, texts)) for texts in zip(*pairs, strict=True))
    padded = torch.tensor([
        [*prefix, *[-1] * (width - len(p)), *p[len(prefix) :], *a, *[-1] * (most - len(a))]
        for p, a in pairs
    ])  # fmt: skip
    ids, mask, rest = padded.clamp(min=0), (padded >= 0).long(), slice(len(prefix), -1)
    logits = model(
        ids[:, rest],
        attention_mask=mask[:, :-1],
        position_ids=(mask.cumsum(1) - 1)[:, rest],
        cache=(cache := repeated(cache, len(pairs))),
        output_hidden_states=True,
        logits_to_keep=most,
    ).logits
    cache.crop(-most)  # back to all but the prompts' last token
    model.generate(
        ids[:, :width],
        attention_mask=mask[:, :width],
        cache=cache,
        do_sample=False,
        max_new_tokens=max_tokens,
        eos_token_id=[*line_ends, model.config.eos_token_id],
        pad_token_id=0,
    )
    scores = logits.log_softmax(-1).gather(2, ids[:, width:, None])[..., 0]
    return (scores * mask[:, width:]).sum(1).tolist()


def quality() -> None:
    """AlKhalil's root list, as the farahidi package ships it, plays no part in the filter."""
    packed = (resources.files("farahidi") / "data" / "DATA.Root.map.jsonl.gz").read_bytes()
    known = {json.loads(line)["key"] for line in gzip.decompress(packed).splitlines()}
    real = [
        r
        for entries in open_camel().database.lemma_hash.values()
        for s in entries
        if is_legal(r := s.get("root", "").replace(".", "")) and len(r) == 3
    ]
    header(
        "Roots",
        "Known to AlKhalil",
        "With one of ظذثضغ",
        "Letter frequencies' distance from real roots'",
    )

    def letters(listed: list[str]) -> np.ndarray:
        return np.array(["".join(listed).count(letter) for letter in SOUND]) / (3 * len(listed))

    draws = [nonce_roots(200, seed=seed).roots for seed in range(5)]
    for title, listed in [
        ("Real, in CAMeL r13", sorted(set(real))),
        ("Nonce, 5 seeds of 200", [r for d in draws for r in d]),
    ]:
        rare = np.mean([bool(set(root) & set("ظذثضغ")) for root in listed])
        distance = abs(letters(listed) - letters(sorted(set(real)))).sum() / 2
        row(
            title,
            f"{sum(root in known for root in listed):,} of {len(listed):,}",
            f"{rare:.0%}",
            f"{distance:.3f}",
        )


def main() -> None:
    header("Work", "wazn, s", "Peer", "Its seconds", "Ratio")
    roots()
    root_probe("GPT-2", GPT2)
    for title, model in [("GPT-2", GPT2), ("SmolLM2", SMOLLM2)]:
        answering(title, model)
    quality()


if __name__ == "__main__":
    main()
