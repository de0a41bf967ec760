"""Finding models by name, against a small hub on loopback."""

import hashlib
import http.server
import json
import re
import shutil
import threading
import time
from importlib import metadata
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import gguf
import pytest
from huggingface_hub import constants, hf_hub_download

from tests import synthetic
from wazn.builder.models import find_gguf
from wazn.builder.models.hub import is_local, locate_model, short_name
from wazn.packages.errors import InputError

STALL = "no answer"


class Hub(http.server.ThreadingHTTPServer):
    """Answers the two requests that fetching makes: for a revision's files, and for one file."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.revisions, self.downloads, self.requests = {}, [], 0
        self.refusal = self.file_refusal = None
        self.faults, self.waits, self.closing = {}, [], threading.Event()

    def publish(self, repo, files, revision="main"):
        if not isinstance(files, dict):
            files = {file.name: file.read_bytes() for file in files.iterdir()}
        commit = hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()
        self.revisions.setdefault(repo, {}).update(
            dict.fromkeys([revision, commit], (commit, files))
        )
        return commit


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests += 1
        listing = re.fullmatch(r"/api/models/([^/]+/[^/]+)(?:/revision/(.+))?()", path)
        asked = listing or re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path)
        if not asked:
            return self.answer(404, {})
        repo, revision, file = (unquote(part or "") for part in asked.groups())
        if passing := hub.faults.get((self.command, file)):
            fault = passing.pop(0)
            return hub.closing.wait() if fault == STALL else self.answer(*fault)
        if refusal := hub.refusal or (file and hub.file_refusal):
            return self.answer(*refusal)
        if repo not in hub.revisions:
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if (revision or "main") not in hub.revisions[repo]:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        commit, files = hub.revisions[repo][revision or "main"]
        if listing:
            info = {"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            return self.answer(200, {}, json.dumps(info).encode())
        if file not in files:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        hub.downloads += [file] if self.command == "GET" else []
        etag = hashlib.sha256(files[file]).hexdigest()
        return self.answer(200, {"X-Repo-Commit": commit, "ETag": f'"{etag}"'}, files[file])

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    from huggingface_hub import hf_api

    with Hub() as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setattr("wazn.builder.models.user_cache_path", lambda _: tmp_path / "cache")
        clock = SimpleNamespace(**vars(time) | {"sleep": server.waits.append})
        for module in ("huggingface_hub.utils._http", "wazn.builder.models.hub_requests"):
            monkeypatch.setattr(f"{module}.time", clock)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def header(path, key):
    return gguf.GGUFReader(path).fields[key].contents()


def split(source, folder, tensors_in_a_part=20):
    """Write a GGUF in several parts, as llama.cpp's own tools do."""
    reader = gguf.GGUFReader(source)
    folder.mkdir()
    architecture = reader.fields["general.architecture"].contents()
    writer = gguf.GGUFWriter(folder / "m.gguf", architecture, split_max_tensors=tensors_in_a_part)
    for key, field in reader.fields.items():
        if not key.startswith(("GGUF.", "general.architecture")):
            writer.add_key_value(key, field.contents(), *field.types[:2])
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return sorted(folder.iterdir())


def test_a_model_is_fetched_once_without_its_other_files_and_then_needs_no_network(hub, tiny):
    spare = {"pytorch_model.bin": b"x", "consolidated.safetensors": b"x", "README.md": b"x"}
    commit = hub.publish("lab/model", contents(tiny("qwen3")[0]) | spare)
    first = find_gguf("lab/model")
    assert (first.name, first.revision) == ("lab/model", commit)
    assert sorted(hub.downloads) == sorted(contents(tiny("qwen3")[0]))
    requests = hub.requests
    assert (find_gguf("lab/model"), hub.requests) == (first, requests)


def test_a_revision_names_a_branch_a_pull_request_or_a_commit(hub, tiny):
    main = hub.publish("lab/model", tiny("qwen3")[0])
    proposed = hub.publish("lab/model", tiny("qwen2")[0], "refs/pr/3")
    found = find_gguf("lab/model@refs/pr/3")
    assert (found.revision, header(found.path, "general.architecture")) == (proposed, "qwen2")
    assert locate_model("lab/model").revision == main
    assert locate_model(f"lab/model@{proposed}").revision == proposed
    assert locate_model("lab/model@refs/pr/3", commit=main).revision == main


@pytest.mark.parametrize(
    ("name", "local", "short"),
    [
        ("lab/model", False, "model"),
        ("lab/model@refs/pr/3", False, "model-refs-pr-3"),
        ("lab/model@v2:q4/m-00001-of-00002.gguf", False, "m-v2"),
        ("lab/model:m.gguf@v2", False, "m-v2"),
        ("./models/me@work/", True, "me@work"),
        ("models/m.gguf", True, "m"),
        ("models/me@work.gguf", True, "me@work"),
    ],
)
def test_names_are_told_from_paths(name, local, short):
    assert (is_local(name), short_name(name)) == (local, short)


def test_every_part_of_a_gguf_is_fetched_hashed_and_run(hub, tiny, wazn, tmp_path):
    parts = split(tiny("qwen3")[1], tmp_path / "parts")
    files = {f"q8/{part.name}": part.read_bytes() for part in parts}
    hub.publish("lab/model-GGUF", {**files, "other.gguf": b"x"})
    data = synthetic.write_jsonl(tmp_path / "words.jsonl", synthetic.words(9))
    name = f"lab/model-GGUF:q8/{parts[1].name}"
    wazn(*synthetic.build_command(name, data), "-o", tmp_path / "x.h5")
    assert (len(parts), hub.downloads) == (3, list(files))
    info = json.loads(wazn("info", tmp_path / "x.h5", "--json").stdout)
    whole = b"".join(files.values())
    assert info["provenance"]["model"]["sha256"] == hashlib.sha256(whole).hexdigest()


def test_a_cache_with_only_the_first_part_is_completed(hub):
    hub.publish("lab/m", {f"m-0000{n}-of-00002.gguf": bytes([n]) for n in (1, 2)})
    hf_hub_download("lab/m", "m-00001-of-00002.gguf")
    found = locate_model("lab/m:m-00001-of-00002.gguf")
    assert [part.read_bytes() for part in found.parts] == [b"\1", b"\2"]


def test_a_missing_local_part_is_named(tmp_path):
    for number in (1, 3):
        (tmp_path / f"m-0000{number}-of-00003.gguf").touch()
    with pytest.raises(InputError, match=r"3 parts, and its folder lacks m-00002-of-00003\.gguf"):
        find_gguf(tmp_path / "m-00001-of-00003.gguf")


@pytest.mark.parametrize("file", ["", ":q4.gguf"])
def test_a_repository_of_ggufs_lists_them(hub, file):
    names = ["q8.gguf", "f16-00001-of-00002.gguf", "f16-00002-of-00002.gguf", "config.json"]
    hub.publish("lab/m-GGUF", dict.fromkeys(names, b"{}"))
    with pytest.raises(InputError) as refusal:
        find_gguf(f"lab/m-GGUF{file}")
    assert str(refusal.value).endswith("as lab/m-GGUF:FILE:\n  f16-00001-of-00002.gguf\n  q8.gguf")
    assert not hub.downloads


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "jais"}, "model_type is 'jais'"),
        ({"quantization_config": {"bits": 4}}, "quantization_config is"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "rope scaling is 'yarn'"),
    ],
)
def test_a_model_is_refused_from_its_config_before_its_weights_come(hub, tiny, change, message):
    files = contents(tiny("qwen3")[0])
    files["config.json"] = json.dumps(json.loads(files["config.json"]) | change).encode()
    hub.publish("lab/model", files)
    with pytest.raises(InputError, match=message):
        find_gguf("lab/model")
    assert hub.downloads == ["config.json"]


def test_a_lora_plan_refuses_a_model_from_its_config(hub, tiny, wazn, tmp_path):
    hub.publish("lab/model", tiny("bert")[0])
    command = ["adapt", "plan", "geometry-pilot", "--model", "lab/model", "-o", tmp_path / "plan"]
    assert "is of type bert" in wazn(*command, status=2).stderr
    assert hub.downloads == ["config.json"]


@pytest.mark.parametrize("torch_version", [None, "2.5.1"])
def test_pickled_weights_without_a_safe_torch_get_both_ways_out(
    hub, tiny, monkeypatch, torch_version
):
    def version(package, installed=metadata.version):
        if package == "torch" and not torch_version:
            raise metadata.PackageNotFoundError(package)
        return torch_version if package == "torch" else installed(package)

    files = {name: data for name, data in contents(tiny("bert")[0]).items() if "model" not in name}
    hub.publish("lab/model", files | {"pytorch_model.bin": b"x"})
    monkeypatch.setattr(metadata, "version", version)
    with pytest.raises(InputError, match=r"pip install 'torch>=2\.6'.*REPO@refs/pr/NUMBER"):
        find_gguf("lab/model")
    assert hub.downloads == ["config.json"]


def test_a_cached_vocabulary_without_its_settings_is_completed_and_stays_cased(hub, tiny, tmp_path):
    folder = shutil.copytree(tiny("bert")[0], tmp_path / "model")
    vocabulary = json.loads((folder / "tokenizer.json").read_text("utf-8"))["model"]["vocab"]
    (folder / "vocab.txt").write_text("\n".join(vocabulary), "utf-8")
    (folder / "tokenizer.json").unlink()
    hub.publish("lab/cased", folder)
    for file in contents(folder).keys() - {"tokenizer_config.json"}:
        hf_hub_download("lab/cased", file)
    converted = find_gguf("lab/cased").path
    assert header(converted, "tokenizer.ggml.normalizer.lowercase") is False
    assert header(converted, "tokenizer.ggml.normalizer.strip_accents") is False


def test_a_tokenizer_model_is_fetched_only_where_nothing_replaces_it(hub, tiny):
    files = contents(tiny("llama2")[0]) | {"tokenizer.model": b"x"}
    hub.publish("lab/both", files)
    hub.publish("lab/alone", {name: files[name] for name in files.keys() - {"tokenizer.json"}})
    fetched = [contents(locate_model(name).path) for name in ("lab/both", "lab/alone")]
    assert ["tokenizer.model" in names for names in fetched] == [False, True]


def test_a_model_that_has_no_tokenizer_settings_also_needs_the_network_once(hub, tiny):
    files = contents(tiny("llama2")[0])
    del files["tokenizer_config.json"]
    hub.publish("lab/model", files)
    first, requests = locate_model("lab/model"), hub.requests
    assert (locate_model("lab/model"), hub.requests) == (first, requests)


BAD_TOKEN = {"X-Error-Message": "Invalid credentials in Authorization header"}


@pytest.mark.parametrize(
    ("name", "trouble", "cause"),
    [
        ("lab/modle", {}, "no model of that name. Check the spelling"),
        ("lab/a model", {}, "not a hub name"),
        ("lab/model@v9", {}, "no branch, tag or commit named v9"),
        ("lab/model", {"refusal": (429, {})}, "too many requests"),
        ("lab/model", {"refusal": (503, {})}, "the hub is failing (HTTP 503)"),
        ("lab/model", {"refusal": (401, BAD_TOKEN)}, "rejects your access token"),
        ("lab/model", {"file_refusal": (403, {"X-Error-Message": "Policy"})}, "download (Policy)"),
        ("lab/model", {"file_refusal": (401, {"X-Error-Code": "GatedRepo"})}, "it is gated"),
    ],
)
def test_a_failure_of_the_hub_is_given_its_real_cause(hub, tiny, name, trouble, cause):
    hub.publish("lab/model", tiny("qwen3")[0])
    vars(hub).update(trouble)
    with pytest.raises(InputError, match=re.escape(cause)) as refusal:
        find_gguf(name)
    assert ("gated" in str(refusal.value)) == ("gated" in cause)


def test_offline_mode_and_a_dropped_connection_are_told_apart(hub, monkeypatch):
    monkeypatch.setattr(Handler, "answer", lambda *_: None)
    with pytest.raises(InputError, match="the hub can't be reached"):
        find_gguf("lab/model")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="Unset HF_HUB_OFFLINE"):
        find_gguf("lab/model")


@pytest.mark.parametrize("fault", [(503, {}), (429, {}), STALL])
@pytest.mark.parametrize("asked", [("GET", ""), ("HEAD", "m.gguf"), ("GET", "m.gguf")])
def test_a_passing_fault_at_any_request_is_outlasted(hub, monkeypatch, asked, fault):
    for name in ("HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT"):
        monkeypatch.setattr(constants, name, 0.3)
    monkeypatch.setattr("huggingface_hub.file_download.time", SimpleNamespace(sleep=bool))
    hub.publish("lab/m", {"m.gguf": b"weights"})
    hub.faults[asked] = [fault]
    assert locate_model("lab/m:m.gguf").path.read_bytes() == b"weights"
    assert hub.faults[asked] == []


def test_the_hub_is_left_alone_for_as_long_as_it_asks(hub):
    hub.publish("lab/m", {"m.gguf": b"weights"})
    hub.faults["GET", ""] = [(429, {"Retry-After": 30})]
    locate_model("lab/m:m.gguf")
    assert hub.waits == [31]


def test_a_hub_that_never_answers_is_given_up(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.05)
    hub.faults["GET", ""] = [STALL] * 9
    with pytest.raises(InputError, match=r"the hub can't be reached \(.*timed out"):
        find_gguf("lab/model")
    assert hub.waits == [1, 2, 4]
