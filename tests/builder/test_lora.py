"""The LoRA pilot: its plan, its trainer and its verdict."""

import hashlib
import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from sklearn.metrics import f1_score

from tests import synthetic
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.builder.adapt import running
from wazn.builder.adapt.classifier import Example, adapted, planned_parameters
from wazn.builder.adapt.inputs import load_items, pin_model
from wazn.builder.adapt.planning import plan_pilot
from wazn.builder.adapt.training import evaluate, train
from wazn.packages import sealing, splits
from wazn.packages.errors import InputError
from wazn.packages.lora_plan import read_plan
from wazn.packages.sealing import signatures
from wazn.packages.tables.files import read_table

QUICK = [
    f"--set={setting}"
    for setting in (
        "steps=4",
        "warmup_steps=1",
        "learning_rate=0.01",
        "eval_every=3",
        "batch_size=8",
    )
]


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper") / "plan"
    plan_pilot("geometry-pilot", folder)
    return folder


@pytest.fixture(scope="module")
def plan(wazn, audit, tiny, tmp_path_factory):
    """From a real audit of a tiny model, on words whose first letter tells their class."""
    folder = tmp_path_factory.mktemp("pilot")
    rows = [
        r | {"pos": {"م": "ADJ", "ي": "VERB"}.get(r["surface"][0], "NOUN")}
        for r in synthetic.words(40)
    ]
    data = synthetic.write_jsonl(folder / "w.jsonl", rows)
    wazn(
        *synthetic.build_command(tiny("qwen3")[1], data),
        "--position",
        "word-mean",
        "-o",
        folder / "x.h5",
    )
    audit("run", folder / "x.h5", "-o", folder / "report", "--k", 2, "--draws", 99)
    options = [
        "--k",
        2,
        "--model",
        tiny("qwen3")[0],
        "--data",
        folder / "x.h5",
        "--seeds",
        "1,2",
        "--set",
        "control_pool=all",
    ]
    wazn("adapt", "plan", folder / "report", "-o", folder / "plan", *options, *QUICK)
    return folder / "plan"


@pytest.fixture(scope="module")
def results(wazn, tiny, plan):
    wazn("adapt", "run", plan, "-o", plan.with_name("results"), "--model", tiny("qwen3")[0])
    return plan.with_name("results")


@pytest.fixture
def body(tiny):
    return transformers.AutoModel.from_pretrained(tiny("qwen3")[0])


def edit(path, change):
    document = json.loads(path.read_text("utf-8"))
    change(document)
    path.write_text(json.dumps(document))


def test_the_papers_plan_has_its_layers_and_marks_our_choices(paper):
    frozen = read_plan(paper)
    selected, *controls, head = frozen.manifests
    assert (selected.layers, selected.rank, selected.alpha, selected.steps) == (
        (7, 8, 18, 20),
        8,
        16,
        200,
    )
    assert [m.expected_adapter_parameters for m in frozen.manifests] == [163_840] * 6 + [0]
    assert not {layer for control in controls for layer in control.layers} & set(selected.layers)
    assert head.layers == ()
    assert {"control_groups", "learning_rate", "model_revision", "seeds", "prompt"} <= set(
        frozen.index.our_choices
    )
    assert not {"layers", "rank", "steps", "success_rule"} & set(frozen.index.our_choices)


def test_a_table_is_pinned_by_its_bytes_and_by_its_split(tmp_path):
    rows = synthetic.words(12)
    roots = sorted({row["root"] for row in rows})
    for row in rows:
        row["split"] = ("train", "dev", "test")[roots.index(row["root"]) % 3]
    items, digest = load_items(table := synthetic.write_jsonl(tmp_path / "a.jsonl", rows), "pos")
    assert digest == hashlib.sha256(table.read_bytes()).hexdigest()
    assert list(items["split"]) == [row["split"] for row in rows]
    for change, same in [({"gender": "x"}, True), ({"split": "dev"}, False)]:
        changed = [row | change if row["root"] == roots[0] else row for row in rows]
        other, _ = load_items(synthetic.write_jsonl(tmp_path / "b.jsonl", changed), "pos")
        assert (splits.split_sha256(other) == splits.split_sha256(items)) == same


@pytest.mark.real
def test_the_papers_plan_pins_the_papers_data(paper, pilot_file):
    selected, (items, digest) = read_plan(paper).manifests[0], load_items(pilot_file, "pos")
    assert (digest, splits.split_sha256(items)) == (selected.data_sha256, selected.split_sha256)


def test_peft_confirms_the_count_on_a_model_of_qwens_shape(paper):
    selected = read_plan(paper).manifests[0]
    shape = {
        "hidden_size": 1024,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "head_dim": 128,
    }
    with torch.device("meta"):  # shapes without values
        model = transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**shape))
    config = peft.LoraConfig(
        r=8, target_modules=["q_proj", "v_proj"], layers_to_transform=[7, 8, 18, 20]
    )
    assert (
        peft.get_peft_model(model, config).get_nb_trainable_parameters()[0]
        == selected.expected_adapter_parameters
    )
    assert len(planned_parameters(model.model, selected)) == 16


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.pop("warmup_steps"), "warmup_steps: this key is required"),
        (lambda m: m.update(learning_rate=0.1), "control-2 differs from selected in learning_rate"),
        (lambda m: m.update(layers=[1, 2]), "in the number of layers"),
        (lambda m: m.update(early_stopping=True), "early_stopping"),
        (
            lambda m: m.update(expected_adapter_parameters=1),
            "expected_adapter_parameters should be 163840",
        ),
        (lambda m: m.update(layers=[0, 1, 2, 3]), "altered since it was signed"),
    ],
)
def test_a_bent_plan_is_refused_with_the_field(wazn, paper, tmp_path, change, message):
    edit(shutil.copytree(paper, tmp_path / "p") / "manifests/control-2.json", change)
    assert message in wazn("adapt", "run", tmp_path / "p", "-o", tmp_path / "r", status=2).stderr


def test_more_controls_and_an_unknown_key(wazn, tmp_path):
    assert (
        wazn(
            "adapt", "plan", "geometry-pilot", "-o", tmp_path / "a", "--controls", 39
        ).stdout.count("control-")
        == 39
    )
    assert (
        "lr: unknown key"
        in wazn(
            "adapt", "plan", "geometry-pilot", "-o", tmp_path / "b", "--set", "lr=1", status=2
        ).stderr
    )


@pytest.mark.usefixtures("blank_figures")
def test_a_plan_takes_one_of_a_reports_targets_with_its_own_scores(wazn, tiny, tmp_path):
    rows = synthetic.words(40)
    states = synthetic.states(rows, (0, 0, 0, 4))
    states[:, 1, -1] += [6 * (row["gender"] == "f") for row in rows]
    bundle = synthetic.bundle(tmp_path / "x.h5", rows, states)
    settings = Settings(targets=("pos", "gender"), k=1, c=1, draws=99)
    found = run_audit(bundle, tmp_path / "report", settings)
    command = ["adapt", "plan", tmp_path / "report", "--model", tiny("qwen3")[0]]
    command += ["--controls", 3]
    refusal = wazn(*command, "--k", 1, "-o", tmp_path / "p", status=2).stderr
    assert "Choose one of: --target pos, --target gender." in refusal
    for target, layer in [("pos", 3), ("gender", 1)]:
        wazn(*command, "--k", 1, "--target", target.upper(), "-o", tmp_path / target)
        frozen = read_plan(tmp_path / target)
        assert (frozen.protocol.target, frozen.manifests[0].layers) == (target, (layer,))
        scores = [row.dev_macro_f1 for row in found.layers if row.target == target]
        assert frozen.index.frozen_scores["selected"] == pytest.approx(scores[layer])


def test_another_model_or_dataset_than_the_planned_is_refused(wazn, tiny, plan, planted, tmp_path):
    run = ["adapt", "run", plan, "-o", tmp_path / "r"]
    assert "model_revision" in wazn(*run, "--model", tiny("qwen2")[0], status=2).stderr
    assert (
        "data_sha256" in wazn(*run, "--model", tiny("qwen3")[0], "--data", planted, status=2).stderr
    )


def test_a_model_that_sees_both_ways_is_not_planned(wazn, tiny, tmp_path):
    folder = shutil.copytree(tiny("qwen3")[0], tmp_path / "model")
    edit(folder / "config.json", lambda config: config.update(is_causal=False))
    command = ["adapt", "plan", "geometry-pilot", "--model", folder, "-o", tmp_path / "p"]
    assert "causal models only" in wazn(*command, status=2).stderr


def test_the_trie_gives_the_logits_and_gradients_of_one_example_at_a_time(plan, body):
    examples = [
        Example(ids, pooled, 0)
        for ids, pooled in [
            ((5, 6, 7), 2),
            ((9,), 1),
            ((5, 6), 1),
            ((5, 8, 7, 7), 3),
            ((5, 6, 7), 1),
        ]
    ]
    with adapted(body, read_plan(plan).manifests[0], 3, seed=0) as model:
        ((indices, logits),) = model.logits(examples)
        alone = torch.stack(
            [
                model.head(
                    body(torch.tensor([examples[i].ids]))[0][0, -examples[i].pooled :].mean(0)
                )
                for i in indices
            ]
        )
        torch.testing.assert_close(logits, alone, atol=1e-5, rtol=1e-4)
        ours, theirs = (
            torch.autograd.grad(scores.square().sum(), model.adapters) for scores in (logits, alone)
        )
        assert any(gradient.abs().max() > 0.01 for gradient in ours)
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-3)


def test_the_loss_falls_and_only_the_planned_layers_change(plan, body):
    manifest = read_plan(plan).manifests[0].model_copy(update={"steps": 60, "layers": (1, 3)})
    examples = [Example((10 + i % 3, 20 + i // 3, 9), 1, i % 3) for i in range(30)]
    before = {name: value.clone() for name, value in body.state_dict().items()}
    with adapted(body, manifest, 3, seed=0) as model:
        losses = train(model, manifest, examples, examples, seed=0)
        assert evaluate(model, examples).argmax(1).tolist() == [
            example.label for example in examples
        ]
        moved = {
            name.split(".")[1]
            for name, p in body.named_parameters()
            if "lora_B" in name and p.abs().max() > 0
        }
        body.layers[0].mlp.up_proj.weight.requires_grad_(True)
        with pytest.raises(InputError, match=r"layers\.0\.mlp\.up_proj"):
            planned_parameters(body, manifest)
    assert losses.train[-1] < losses.train[0] / 5
    assert moved == {"1", "3"}
    torch.testing.assert_close(dict(body.state_dict()), before, atol=0, rtol=0)


def test_conditions_share_their_head_and_data_order(results):
    runs = [json.loads(path.read_text()) for path in sorted(results.glob("runs/*.json"))]
    assert len(runs) == 7 * 2
    # Adapters start at zero, so with one head and one batch the first loss is everyone's.
    assert len({(run["seed"], round(run["train_losses"][0], 5)) for run in runs}) == 2
    assert len({run["train_losses"][-1] for run in runs}) == 14


def test_an_interrupted_run_resumes_by_condition(wazn, tiny, plan, results, tmp_path, monkeypatch):
    calls = []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 12:
            raise KeyboardInterrupt
        return train(*arguments)

    monkeypatch.setattr(running, "train", counted)
    command = ["adapt", "run", plan, "-o", tmp_path / "r", "--model", tiny("qwen3")[0]]
    wazn(*command, status=130)
    damaged = next(tmp_path.rglob("control-1-*.npz"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    wazn(*command)
    assert len(calls) == 14 + 2
    assert (tmp_path / "r/SHA256SUMS").read_text() == (results / "SHA256SUMS").read_text()


def test_the_verdict_gives_the_rule_its_error_rate_and_our_tests(audit, plan, results, tmp_path):
    assert (
        "46%"
        in audit("adapt", results, "--plan", plan, "-o", tmp_path / "r", "--draws", 999).stdout
    )
    document, items = (
        json.loads((tmp_path / "r/report.json").read_text("utf-8")),
        read_table(results / "items.jsonl"),
    )
    labels = [
        pos for pos, split in zip(items["pos"], items["split"], strict=True) if split == "test"
    ]
    scores = [
        np.mean(
            [
                f1_score(labels, json.loads(p.read_text())["predictions"], average="macro")
                for p in results.glob(f"runs/{name}-seed*")
            ]
        )
        for name in read_plan(plan).index.conditions
    ]
    pilot, wins = document["pilot"], sum(score < scores[0] for score in scores[1:6])
    assert [condition["macro_f1"] for condition in pilot["conditions"]] == pytest.approx(scores)
    assert (pilot["wins"], pilot["rule_met"]) == (
        wins,
        wins >= 3 and scores[0] > np.mean(scores[1:6]),
    )
    assert all(condition["frozen_score"] for condition in pilot["conditions"][:6])
    assert (document["comparisons"][0]["p_rank_floor"], document["rivals"][0]["name"]) == (
        1 / 6,
        "head-only",
    )
    protocol = json.loads((plan / "manifests/selected.json").read_text("utf-8"))
    methods = (tmp_path / "r/methods.md").read_text("utf-8")
    assert f"Adapters of rank {protocol['rank']} " in methods
    assert f"macro-F1 on {len(labels)} test items" in methods
    assert "the plan's rule" in (tmp_path / "r/tables/verdicts.tex").read_text("utf-8").lower()
    audit("reproduce", tmp_path / "r")


def test_results_that_do_not_match_their_plan_are_refused(audit, paper, results, tmp_path):
    def refusal(folder, *options):
        return audit("adapt", folder, "-o", tmp_path / "r", *options, status=2).stderr

    assert "split_sha256" in refusal(results, "--plan", paper)
    copy = shutil.copytree(results, tmp_path / "a")
    edit(copy / "runs/selected-seed-1.json", lambda run: run["predictions"].reverse())
    assert "altered" in refusal(copy)
    copy = shutil.copytree(results, tmp_path / "b")
    for path in copy.glob("plan/manifests/*"):
        edit(path, lambda manifest: manifest["success_rule"].update(beats=1))
    for folder in (copy / "plan", copy):
        sealing.seal(folder, signatures.load_signer())
    assert "its plan_digest is" in refusal(copy)


def test_the_frozen_rankings_p_is_exact():
    from types import SimpleNamespace

    from wazn.audit.questions.pilot import _agreement

    agreeing = [SimpleNamespace(frozen_score=i / 10, macro_f1=i**2 / 100) for i in range(6)]
    assert _agreement(agreeing) == pytest.approx(
        {"rank_correlation": 1, "p_rank_correlation": 1 / 720}
    )


def test_one_layer_serves_where_a_list_is_allowed(tmp_path):
    assert plan_pilot("geometry-pilot", tmp_path / "plan", layers=0).manifests[0].layers == (0,)


def test_a_garbled_size_in_the_config_is_named(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama", "hidden_size": "wide"}')
    for name in ("model.safetensors", "tokenizer.json"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="width"):
        pin_model(str(tmp_path))


def test_a_data_url_that_is_no_web_address_is_named(tmp_path):
    plan_pilot("geometry-pilot", tmp_path / "plan", changes={"data_url": "words.csv"})
    with pytest.raises(InputError, match="The data of the plan"):
        running.run_pilot(tmp_path / "plan", tmp_path / "results")
