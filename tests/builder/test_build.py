"""`wazn build` as a user meets it: recipes, prompts and bad input."""

import functools
import hashlib
import http.client
import http.server
import json
import re
import shutil
import threading
from pathlib import Path

import pytest

from tests import synthetic, tiny_models
from wazn.builder import recipes
from wazn.builder.data.prompts import render_prompts
from wazn.builder.data.sources import data_file
from wazn.packages.bundle import open_bundle
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table


@pytest.fixture
def build(wazn, tiny, tmp_path):
    data = synthetic.write_jsonl(tmp_path / "words.jsonl", synthetic.words(20))
    (tmp_path / "out").mkdir()

    def run(*options, status=0, recipe="pos"):
        usual = [] if "--model" in options else ["--model", tiny("qwen3")[1]]
        usual += [] if "--data" in options else ["--data", data]
        usual += [] if "-o" in options else ["-o", tmp_path / "out/x.h5"]
        usual += ["--no-fill", "--threads", 1]
        result = wazn("build", recipe, *usual, *options, status=status)
        assert status == 0 or not list((tmp_path / "out").iterdir())
        return result

    return run


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "nowhere/model.gguf"], "no model at nowhere/model.gguf"),
        (["--prompt", "Word: {word}"], "no column 'word'"),
        (["--prompt", "A word"], "names no column"),
        (["--prompt", ""], "names no column"),
        (["--prompt", "{surface.__class__}"], "no column 'surface.__class__'"),
        (["--prompt", "{surface:>999999999}"], "may only name columns"),
        (["--prompt", "{surface"], "malformed"),
        (["--prompt", "Root: {root}"], "line 1: the word"),
        (["--prompt", "x y " * 300 + "{surface}"], "line 1: the prompt is too long"),
        (["--target", "tense"], "no column 'tense'"),
    ],
)
def test_bad_options_are_named_and_leave_nothing(build, options, message):
    assert message in build(*options, status=2).stderr


@pytest.mark.parametrize("keep", [0, 3, 200, 0.5, 0.999])
def test_a_truncated_model_is_refused(build, tiny, tmp_path, keep):
    content = tiny("qwen3")[1].read_bytes()
    (tmp_path / "cut.gguf").write_bytes(content[: int(keep * len(content)) if keep < 1 else keep])
    assert "cut.gguf is damaged" in build("--model", tmp_path / "cut.gguf", status=2).stderr


def test_a_model_that_aborts_llama_cpp_is_refused(build, tiny, tmp_path):
    bad = tiny_models.rewrite(
        tiny("qwen3")[1], tmp_path / "bad.gguf", values={"qwen3.rope.dimension_count": 7}
    )
    assert "llama.cpp crashed on it" in build("--model", bad, status=2).stderr


def test_weights_that_give_nan_are_refused(build, tiny, tmp_path):
    content = tiny("qwen3")[1].read_bytes()
    (tmp_path / "nan.gguf").write_bytes(content[:-200_000] + b"\xff" * 200_000)
    assert "NaN" in build("--model", tmp_path / "nan.gguf", status=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "t5"}, "model_type is 't5'"),
        ({"hidden_act": "relu"}, "hidden_act is 'relu'"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "rope scaling is 'yarn'"),
    ],
)
def test_what_llama_cpp_would_compute_wrongly_is_not_converted(
    wazn, tiny, tmp_path, change, message
):
    folder = shutil.copytree(tiny("qwen3")[0], tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | change
    (folder / "config.json").write_text(json.dumps(config))
    assert message in wazn("convert", folder, "-o", tmp_path / "x.gguf", status=2).stderr
    assert not (tmp_path / "x.gguf").exists()


def test_a_target_with_one_class_is_refused(build, tmp_path):
    data = synthetic.write_jsonl(
        tmp_path / "one.jsonl", [r | {"pos": "NOUN"} for r in synthetic.words(9)]
    )
    assert "only one class" in build("--data", data, status=2).stderr


def test_an_existing_output_is_kept(build, tmp_path):
    (tmp_path / "mine.h5").write_text("mine")
    assert "already exists" in build("-o", tmp_path / "mine.h5", status=2).stderr
    assert (tmp_path / "mine.h5").read_text() == "mine"


def test_an_interrupt_inside_llama_cpp_stops_the_build(build, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("wazn.builder.llama.native.tensor_copy", interrupt)
    assert "Interrupted" in build(status=130).stderr


def test_info_shows_the_provenance(build, wazn, tiny, tmp_path):
    build("--limit", 30, "--position", "final")
    info = json.loads(wazn("info", tmp_path / "out/x.h5", "--json").stdout)
    assert (info["items"], info["layers"], info["states"]) == (
        30,
        4,
        ["final/attn", "final/embed", "final/mlp"],
    )
    assert min(info["splits"].values()) >= 4
    assert info["splits"]["train"] == pytest.approx(0.7 * 30, abs=2)
    assert (
        info["provenance"]["model"]["sha256"]
        == hashlib.sha256(tiny("qwen3")[1].read_bytes()).hexdigest()
    )
    assert info["content_digest"] in wazn("info", tmp_path / "out/x.h5").stdout


def test_the_pilot_recipe_keeps_the_pilots_split_prompt_and_licence(build, tmp_path):
    splits = ["train", "train", "dev", "test"]
    rows = [
        row | {"split": splits[sum(map(ord, row["root"])) % 4], "abstract_pattern": "1a2a3"}
        for row in synthetic.words(20)
    ]
    data = synthetic.write_jsonl(tmp_path / "pilot.jsonl", rows + rows[:5])
    recipe = (Path(recipes.__file__).parent / "geometry-pilot.toml").read_text("utf-8")
    pinned = f'sha256 = "{hashlib.sha256(data.read_bytes()).hexdigest()}"'
    (tmp_path / "r.toml").write_text(re.sub('sha256 = ".*"', pinned, recipe), "utf-8")
    result = build("--data", data, "--prompt", "word", recipe=tmp_path / "r.toml")
    with open_bundle(tmp_path / "out/x.h5") as bundle:
        assert bundle.items["split"] == [row["split"] for row in rows + rows[:5]]
        assert bundle.row_count == len(rows)
        assert bundle.views == ("final/attn", "final/embed", "final/mlp")
        assert bundle.items["prompt"] == bundle.items["surface"]
        assert bundle.stated("data", "licence") == "CC-BY-NC-SA-3.0"
    assert "leaks" not in result.stderr


def test_a_condition_names_its_bundle_in_any_letter_case(build, tmp_path):
    prompts = ["Word", "word", "Say {surface}"]
    options = [part for prompt in prompts for part in ("--prompt", prompt)]
    build(*options, "-o", tmp_path / "all", recipe="geometry-pilot")
    assert sorted(path.name for path in (tmp_path / "all").iterdir()) == [
        "qwen3-2.h5",
        "qwen3-word.h5",
    ]


def test_a_recipe_fetches_its_pinned_data_once(wazn, tiny, tmp_path, monkeypatch):
    model = tiny("qwen3")[1]
    monkeypatch.setattr("wazn.builder.data.sources.user_cache_path", lambda _: tmp_path / "cache")
    data = synthetic.write_jsonl(tmp_path / "words.jsonl", synthetic.words(9))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)

    def run(sha256, output, status):
        url = f"http://127.0.0.1:{server.server_port}/words.jsonl"
        (tmp_path / "r.toml").write_text(
            f'name = "r"\n[data]\nurl = "{url}"\nsha256 = "{sha256}"\nfill = false'
        )
        return wazn(
            "build", tmp_path / "r.toml", "--model", model, "-o", tmp_path / output, status=status
        )

    right = hashlib.sha256(data.read_bytes()).hexdigest()
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert "lacks the recipe's SHA-256" in run("0" * 64, "a.h5", 2).stderr
        run(right, "a.h5", 0)
        server.shutdown()
    run(right, "b.h5", 0)


@pytest.mark.parametrize("error", [http.client.IncompleteRead(b""), UnicodeError("not ASCII")])
def test_a_broken_download_or_address_is_explained(error, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("wazn.builder.data.sources.user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr("urllib.request.urlopen", fail)
    with pytest.raises(InputError, match="Give a copy with --data"):
        data_file(recipes.Data(url="https://example.invalid/words.csv", sha256="0" * 64))


def test_a_recipes_unknown_key_is_named(build, tmp_path):
    (tmp_path / "r.toml").write_text('name = "r"\n[split]\ntset = 3')
    assert "split.tset: unknown key" in build(recipe=tmp_path / "r.toml", status=2).stderr


def test_a_word_is_found_whole_inside_its_sentence_or_not_at_all():
    def span(sentence):
        table = Table({"surface": ["كتب"], "sentence": [sentence]})
        return render_prompts("> {sentence}", table, locate_word=True)[0].span

    assert span("المكتبة ثم كتب") == (13, 16)
    with pytest.raises(InputError, match="occurs 2 times"):
        span("كتب ثم كتب")


def test_braces_in_an_items_text_are_not_a_template():
    table = Table({"surface": ["{root}"], "root": ["x"]})
    assert render_prompts("{{{surface}}}", table, locate_word=True)[0].text == "{{root}}"
