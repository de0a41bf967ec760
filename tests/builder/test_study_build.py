"""The study's stimuli and behaviour, against transformers."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
import transformers

from tests.builder.capturing import relative_error
from tests.torch_oracle import Oracle
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.builder.build import build_bundle
from wazn.builder.recipes import Study
from wazn.builder.study.roots import nonce_roots
from wazn.builder.study.stimuli import crossed_stimuli
from wazn.packages.bundle import load_bundle, open_bundle

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("sound_models")]

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def study(folder, model, recipe="nonce", **options):
    small = {"nonce": 3, "real": 0, "patterns": "fa3ala,maf3ūl,ifta3ala"}
    return build_bundle(recipe, folder / "x.h5", model=model, study=small | options, threads=1)


def greedy_until_a_near_tie(model, prompts, steps):
    """transformers' continuations, in one batch. Rounding may decide a near tie either way."""
    width = max(map(len, prompts))
    padded = torch.tensor([[-1] * (width - len(ids)) + ids for ids in prompts])
    run = model.generate(
        padded.clamp(min=0),
        attention_mask=(padded >= 0).long(),
        do_sample=False,
        max_new_tokens=steps,
        pad_token_id=model.config.eos_token_id,
        output_logits=True,
        return_dict_in_generate=True,
    )
    best_two = torch.stack(run.logits, dim=1).topk(2).values
    sure = (best_two[..., 0] - best_two[..., 1] >= 0.03).cumprod(dim=1).bool()
    return [ids[width:][kept] for ids, kept in zip(run.sequences, sure, strict=True)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("openai-community/gpt2", {"all_logits": True, "patterns": "maf3ūl,ifta3ala"}),
        (
            SMOLLM2,
            {
                "chat": True,
                "shots": 0,
                "language": "ar",
                "patterns": "fa3ala",
                "max_new_tokens": 20,
            },
        ),
        ("qwen3", {"chat": True, "script": "transliterated"}),
    ],
)
def test_behaviour_equals_transformers(tiny, tmp_path, name, options):
    original, ours = tiny(name) if name == "qwen3" else (name, name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(original)
    model = transformers.AutoModelForCausalLM.from_pretrained(original, dtype=torch.float32)
    chat, compared, asked = options.get("chat"), 0, []
    with open_bundle(study(tmp_path, ours, **options), verify=True) as bundle, torch.no_grad():
        stored = {key: bundle.array(f"behaviour/{key}") for key in bundle.names("behaviour")}
        assert ("logits" in stored) == ("all_logits" in options)
        for at, item in enumerate(stored["item"]):
            text, word = bundle.items["prompt"][item], bundle.items["surface"][item]
            if chat:
                text = tokenizer.apply_chat_template(
                    [{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True
                )
            ids, answer = (
                tokenizer(text)["input_ids"],
                tokenizer(word if chat else f" {word}")["input_ids"],
            )
            offsets = bundle.array("tokens/offsets")[bundle.rows[item] :]
            assert bundle.array("tokens/ids")[offsets[0] : offsets[1]].tolist() == ids
            logits = model(torch.tensor([ids + answer[:-1]]), logits_to_keep=len(answer)).logits[0]
            logprobs = logits.log_softmax(-1).numpy()
            top = stored["top_tokens"][at]
            np.testing.assert_allclose(
                stored["top_logits"][at] - stored["log_normaliser"][at], logprobs[0, top], atol=0.06
            )
            assert stored["expected_logprob"][at] == pytest.approx(
                logprobs[range(len(answer)), answer].sum(), abs=0.15
            )
            assert stored["first_token_correct"][at] == (top[0] == answer[0])
            asked.append(ids)
        steps = bundle.stated("generation", "max_new_tokens")
        for at, sure in enumerate(greedy_until_a_near_tie(model, asked, steps)):
            theirs = tokenizer.decode(sure, skip_special_tokens=True).rstrip("\ufffd")
            theirs = theirs if chat else theirs.partition("\n")[0]
            if name != "qwen3":  # random weights spell no valid text
                assert stored["generation"][at].startswith(theirs)
            compared += len(theirs)
    assert compared > 30


def test_the_states_that_come_with_the_answers_are_those_of_their_items(
    tiny, tmp_path, monkeypatch
):
    """Each prompt is asked twice, and batches of three part some of those pairs."""
    stimuli = crossed_stimuli(Study(nonce=4, real=0, patterns="fa3ala,maf3ūl"), 17, None)
    twice = replace(stimuli, table=stimuli.table.take([*range(8)] * 2))
    monkeypatch.setattr("wazn.builder.dataset.crossed_stimuli", lambda *_: twice)
    monkeypatch.setattr("wazn.builder.capture.decoding.MAX_SEQUENCES", 6)
    oracle = Oracle(tiny("qwen2")[0])
    with load_bundle(study(tmp_path, tiny("qwen2")[1])) as bundle:
        assert (bundle.row_count, len(bundle.array("behaviour/item"))) == (16, 16)
        states = bundle.array("states/word-last/mlp")
        for prompt, row in zip(bundle.items["prompt"], bundle.rows, strict=True):
            theirs = oracle.run(prompt, 0, len(prompt))[2]["final/mlp"]
            assert relative_error(states[:, row], theirs) < 0.005


def test_each_stimulus_has_a_prompt_with_its_labels_and_one_without(tiny, camel, tmp_path):
    with open_bundle(study(tmp_path, tiny("qwen2")[1], nonce=12, real=12)) as bundle:
        rows = [
            dict(zip(bundle.items.columns, row, strict=True))
            for row in zip(*bundle.items.columns.values(), strict=True)
        ]
        assert {source["licence"] for source in bundle.sources()} == {"GPL-2.0-only", "GPL-3.0"}
    assert sum(row["lexicality"] == "nonce" for row in rows) == 12 * 3 * 2
    for row in rows:
        states_labels = "-".join(row["root"]) in row["prompt"] and row["wazn"] in row["prompt"]
        assert states_labels == (row["kind"] == "apply") == (row["word_tokens"] == "")
        assert (row["surface"] in row["prompt"]) == (row["kind"] == "word")
        assert bool(camel.analyzer.analyze(row["surface"])) == (row["lexicality"] == "real")


def test_unvocalised_patterns_that_collapse_share_a_label(tiny, tmp_path):
    path = study(
        tmp_path,
        tiny("qwen2")[1],
        script="unvocalised",
        patterns="fa3ala,fu3ila,fā3il,fā3ala,maf3ūl",
    )
    with open_bundle(path) as bundle:
        assert set(bundle.items["pattern"]) == {"fa3ala|fu3ila", "fā3il|fā3ala", "maf3ūl"}
        assert len(bundle.items) == 3 * 3 * 2


def test_a_users_attested_root_counts_as_real(wazn, tiny, tmp_path):
    (tmp_path / "roots.txt").write_text("k-t-b\n\nخنم\nطجر\nجشل\n", "utf-8")
    options = [
        "--roots",
        tmp_path / "roots.txt",
        "--real",
        0,
        "--threads",
        1,
        "--model",
        tiny("qwen2")[1],
    ]
    assert "count as real: كتب" in wazn("build", "nonce", *options, "-o", tmp_path / "x.h5").stderr
    with open_bundle(tmp_path / "x.h5") as bundle:
        assert (
            dict(zip(bundle.items["root"], bundle.items["lexicality"], strict=True))["كتب"]
            == "real"
        )
        assert bundle.stated("recipe", "study", "roots") == "roots.txt"


def test_chat_needs_a_template(wazn, tiny, tmp_path):
    options = ["--nonce", 3, "--real", 0, "--chat", "--model", tiny("llama2")[1]]
    assert (
        "no chat template"
        in wazn("build", "nonce", *options, "-o", tmp_path / "x.h5", status=2).stderr
    )


def test_the_productivity_set_is_built_whole_and_audited(wazn, audit, tiny, tmp_path):
    def items(roots, suffixes):
        return [
            {"root": root, "template": wazn, "prefix": "", "suffix": suffix}
            | {"base_form": (base := wazn.translate(str.maketrans("فعل", root)))}
            | {"full_form": base + suffix}
            for root in roots.split()
            for wazn in ("فاعل", "مفعول", "استفعل", "فعال", "انفعل")
            for suffix in suffixes
        ]

    invented = [*nonce_roots(11).roots, "خرج"]
    listed = {
        "nonce_roots": items(" ".join(invented), [""]),
        "real_roots": items("درس شرب ضرب نصر قطع جمع", ["", "هم"]),
    }
    (data := tmp_path / "productivity.json").write_text(json.dumps(listed))
    result = wazn(
        "build",
        "productivity",
        "--data",
        data,
        "--model",
        tiny("qwen2")[1],
        "--threads",
        1,
        "-o",
        tmp_path / "x.h5",
    )
    assert "1 of the set's nonce roots are attested: خرج" in result.stderr
    with h5py.File(tmp_path / "x.h5") as file:
        kinds = file["items/kind"].asstr()[()].tolist()
        assert (kinds.count("word"), kinds.count("apply"), kinds.count("affix")) == (120, 90, 30)
        assert len(file["behaviour/generation"]) == 120
    output = audit(
        "run", tmp_path / "x.h5", "--thorough", "-o", tmp_path / "r", "--site", "mlp"
    ).stdout
    assert "too-few-answers" in output
    assert "never occur in train" in output


def test_an_encoder_is_shown_the_words_and_no_instruction(tiny, tmp_path):
    path = study(tmp_path, tiny("roberta")[1], nonce=12)
    with open_bundle(path) as bundle:
        assert set(bundle.items["kind"]) == {"word"}
        assert len(bundle.items) == bundle.row_count == 36
    report = run_audit(path, settings=Settings(site="mlp", draws=99))
    assert {curve.kind for curve in report.curves} == {"word"}
    assert not any("apply" in notice.message for notice in report.warnings)
