"""A report reads back as the findings that were written."""

import json
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest

from tests import synthetic
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.deposit import pack_deposit
from wazn.packages.errors import InputError
from wazn.packages.report.findings import INLINE, METHOD, OMIT, Findings, Predictions
from wazn.packages.report.loading import load_findings, write_findings
from wazn.packages.report.records import as_json, from_json

OLD_REPORT = Path(__file__).parents[1] / "formats" / "1" / "report.zip"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("loading")


@pytest.fixture(scope="module")
def found(home):
    rows = synthetic.words(30)
    bundle = synthetic.bundle(home / "x.h5", rows, synthetic.states(rows, (0, 2, 1)))
    return run_audit(bundle, home / "report", Settings(k=(2,), draws=99, probe="ridge"))


def plain(stored):
    arrays = {"truth": list(stored.truth), "probes": {k: list(v) for k, v in stored.probes.items()}}
    bits = {name: list(costs) for name, costs in stored.bits.items()}
    return as_json(replace(stored, bits=bits, **arrays))


def test_loaded_findings_equal_those_that_the_audit_returned(found, home):
    loaded = load_findings(str(home / "report"))
    expected = replace(found, predictions=[], settings=as_json(found.settings))
    assert vars(replace(loaded, predictions=[])) == vars(expected)
    assert (loaded.method, len(loaded.comparisons[0].controls.scores)) == (METHOD, 3)
    assert list(map(plain, loaded.predictions)) == list(map(plain, found.predictions))


def test_items_keep_any_columns(tmp_path):
    names = ["sentence", "truth", "file", "contest-1", "item-truth", "جذر"]
    items, answers = {name: [name, ""] for name in names}, np.array([1, 0])
    stored = Predictions("b", "t", items, ["x", "y"], answers, {"p": answers}, [], cs={"p": 0.1})
    write_findings(Findings(predictions=[stored]), tmp_path)
    assert list(map(plain, load_findings(tmp_path).predictions)) == [plain(stored)]


def test_an_old_report_loads_with_its_controls_scores_recovered():
    loaded = load_findings(OLD_REPORT)
    assert (loaded.method, set(loaded.predictions[0].cs.values())) == (1, {1.0})
    for controls in [comparison.controls for comparison in loaded.comparisons]:
        assert len(controls.scores) == controls.count
        assert np.mean(controls.scores) == pytest.approx(controls.mean_macro_f1, abs=1e-12)


def test_a_deposit_with_several_reports_names_them(found, home, tmp_path):
    second = shutil.copytree(home / "report", tmp_path / "second")
    deposit = pack_deposit([home / "x.h5", home / "report", second], tmp_path / "d")
    with pytest.raises(InputError, match=r"2 reports.*report\.zip, .*second\.zip"):
        load_findings(deposit)
    assert load_findings(deposit / "second.zip").layers == found.layers


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["layers"][1].pop("macro_f1"), r"layers\[1\]\.macro_f1 is missing"),
        (lambda d: d["layers"][1].update(layer="1"), r"layers\[1\]\.layer should be .* integer"),
        (lambda d: d["layers"][0].update(cka=float("nan")), r"layers\[0\]\.cka should .* finite"),
        (lambda d: d["rivals"][0].update(interval=[0, None]), r"rivals\[0\]\.interval\[1\] should"),
        (lambda d: d["comparisons"][0].update(controls=[]), r"\]\.controls should be an object"),
        (lambda d: d.update(warnings=None), "warnings should be a list"),
        (lambda d: d["bundles"][0]["splits"].pop("dev"), r"bundles\[0\]\.splits\.dev is missing"),
        (lambda d: d["predictions"][0].pop("file"), r"predictions\[0\]\.file is missing"),
        (lambda d: d["predictions"][0].update(file="../x.npz"), "not the name of a file"),
    ],
)
def test_an_error_names_the_key(found, home, tmp_path, change, message):
    file = shutil.copytree(home / "report", tmp_path / "r") / "report.json"
    change(document := json.loads(file.read_bytes()))
    file.write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        load_findings(file.parent)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.pop("truth"), "truth is missing"),
        (lambda a: a.update(truth=a["truth"] + 3), "truth should hold indices from 0 to 2"),
        (lambda a: a.update(group=a["group"][1:]), "group has the shape"),
        (lambda a: a.update(classes=np.array([{}, {}])), "damaged"),
    ],
)
def test_an_error_names_the_array(found, home, tmp_path, change, message):
    file = shutil.copytree(home / "report", tmp_path / "r") / "predictions/1.npz"
    with np.load(file) as stored:
        change(arrays := dict(stored))
    np.savez(file, **arrays)
    with pytest.raises(InputError, match=rf"1\.npz.*{message}"):
        load_findings(tmp_path / "r")


@dataclass(frozen=True)
class Part:
    pair: tuple[int, str]
    curve: list[float] = field(metadata=OMIT)


@dataclass(frozen=True)
class Whole:
    by_name: dict[str, Part]
    several: tuple[Part | None, ...]
    inner: Part | None = field(default=None, metadata=INLINE)
    added_later: int = 7


@pytest.mark.parametrize("inner", [None, Part((3, "c"), [0.25])])
def test_a_new_kind_of_finding_needs_only_its_type_hints(inner):
    whole, omitted = Whole({"a": Part((1, "a"), [0.5])}, (None, Part((2, "b"), [])), inner), {}
    document = json.loads(json.dumps(as_json(whole, omitted)))
    assert (document["by_name"], omitted["by_name.a.curve"]) == ({"a": {"pair": [1, "a"]}}, [0.5])
    del document["added_later"]
    assert from_json(Whole, document, omitted) == whole
