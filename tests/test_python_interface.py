"""`import wazn`, as a notebook uses it."""

import importlib
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, f1_score

import wazn
from tests import synthetic
from wazn.packages.report.records import as_json


@pytest.fixture(scope="module")
def loaded(report):
    return wazn.load_report(report)


def test_importing_loads_nothing_heavy():
    code = "import sys, wazn; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith(("wazn.", "numpy", "h5py"))] == []
    assert wazn.__version__ == version("wazn")


def test_every_documented_function_is_here_and_at_its_documented_path():
    page = (Path(__file__).parents[1] / "docs/reference/python.md").read_text("utf-8")
    documented = re.findall(r"^\| `(\w+)` \|.*\| `(wazn[\w.]+)` \|$", page, re.M)
    assert {name for name, _ in documented} == set(wazn.__all__)
    for name, module in documented:
        assert getattr(wazn, name) is getattr(importlib.import_module(module), name)
    with pytest.raises(AttributeError):
        wazn.run_audits  # noqa: B018


def test_a_loaded_report_equals_the_fresh_one(planted, loaded):
    fresh = wazn.run_audit(planted, settings=wazn.Settings(draws=999, thorough=True))
    assert type(fresh) is type(loaded) is wazn.Report
    assert as_json(fresh) == as_json(loaded)
    assert fresh.tables == loaded.tables
    for name in fresh.tables:
        assert fresh.to_frame(name).equals(loaded.to_frame(name))


def test_frames_hold_the_unrounded_findings_under_the_names_of_the_json(loaded):
    layers, gains = loaded.to_frame("layers"), loaded.to_frame("beyond_text")
    assert layers["layer"].tolist() == list(range(8))
    assert layers["dev_macro_f1"].tolist() == [row.dev_macro_f1 for row in loaded.layers]
    assert gains[["bundle", "k", "delta", "interval_low", "verdict"]].values.tolist() == [
        [row.bundle, row.k, row.gain.delta, row.gain.interval[0], row.verdict]
        for row in loaded.beyond_text
    ]
    with pytest.raises(wazn.InputError, match=r"no table 'layer'. It has: .*layers"):
        loaded.to_frame("layer")


def test_predictions_stand_beside_their_items_and_explain_the_mistakes(loaded, planted):
    frame, selected = (
        loaded.to_frame("predictions"),
        f"layers {loaded.comparisons[0].selection.layers[0]}",
    )
    with wazn.load_bundle(planted) as bundle:
        items = bundle.to_frame().query("split == 'test'")
    assert frame[["surface", "label"]].values.tolist() == items[["surface", "pos"]].values.tolist()
    score = f1_score(frame["label"], frame["layers 5"], average="macro")
    assert score == pytest.approx(loaded.layers[5].score.macro_f1)
    matrix = loaded.to_frame("confusion").set_index("true_label")
    np.testing.assert_array_equal(matrix, confusion_matrix(frame["label"], frame[selected]))
    wrong = frame[frame["label"] != frame[selected]]
    assert set() < set(loaded.to_frame("misread")["word"]) <= set(wrong["surface"])


def test_the_embeddings_are_one_more_column_of_the_predictions(tmp_path):
    path = synthetic.bundle(tmp_path / "x.h5", embeddings=True)
    found = wazn.run_audit(path, settings=wazn.Settings(k=1, c=1, draws=99))
    frame = found.to_frame("predictions")
    assert (len(frame), frame.isna().sum().sum()) == (found.samples[0].test, 0)
    assert (frame["embeddings"] == frame["label"]).sum() == found.embeddings[0].score.correct


def test_figures_fit_an_acl_column_and_show_the_findings(loaded):
    figures = {name: loaded.figure(name) for name in loaded.figures}
    assert all(isinstance(f, Figure) and f.get_figwidth() <= 7.7 / 2.54 for f in figures.values())
    curve = loaded.figure("layers").axes[0].lines[0].get_ydata()
    assert list(curve) == pytest.approx([100 * row.score.macro_f1 for row in loaded.layers])


def test_the_repr_and_the_html_view_are_short(loaded):
    assert len(repr(loaded)) < 400
    assert "K = 2: supported" in repr(loaded)
    assert "K = 2: supported" in loaded._repr_html_()
    assert len(loaded._repr_html_()) < 3_000


def test_one_value_serves_where_a_list_is_allowed():
    one = wazn.Settings(k=np.int64(4), targets="gender", position=["final"], c=1)
    assert one == wazn.Settings(k=[4], targets=("gender",), position="final", c=1.0)
    assert (one.k, one.targets, one.position) == ((4,), ("gender",), "final")


@pytest.mark.parametrize("bad", [{"k": "4"}, {"k": 1.5}, {"margin": "2"}, {"seed": 1.5}, {"c": 0}])
def test_a_setting_of_the_wrong_kind_is_named(bad):
    with pytest.raises(wazn.InputError, match=f"Bad setting: {next(iter(bad))} must"):
        wazn.Settings(**bad)
