"""A report that its author edits and signs again is never reproduced."""

import re
import shutil

import numpy as np
import pytest

from tests import synthetic
from tests.forging import (
    assert_caught,
    edit_json,
    edited_files,
    edited_findings,
    outcome,
    put,
    signed,
    undrawn,
)
from wazn.audit import reproduce
from wazn.audit.reproduce import checking, rendered, reproduce_reports
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.deposit import pack_deposit
from wazn.packages.errors import InputError
from wazn.packages.report.findings import Notice
from wazn.packages.report.loading import load_findings

SETTINGS = Settings(k=(2,), controls=3, c=0.1, draws=99)


def small_bundle(path, seed=0, strengths=(0, 2, 1, 0, 2)):
    rows = synthetic.words(45, seed)
    return synthetic.bundle(path, rows, synthetic.states(rows, strengths, seed=seed))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("reproduce")
    run_audit(small_bundle(home / "x.h5"), home / "report", SETTINGS)
    return home


@pytest.fixture
def values_only(monkeypatch):
    """Drawing is the slow part, and a careful forger's pages would match anyway."""
    monkeypatch.setattr(reproduce, "check_files", lambda *_: None)


@pytest.fixture
def files_only(home, monkeypatch):
    """These forgeries leave the findings alone, so the honest report's files stand for ours."""
    monkeypatch.setattr(reproduce, "check_findings", lambda *_: None)
    monkeypatch.setattr(reproduce, "check_evidence", lambda *_: None)

    def copy(_, folder):
        seal = shutil.ignore_patterns("SHA256SUMS*", "signer.pub")
        shutil.copytree(home / "report", folder, ignore=seal, dirs_exist_ok=True)

    monkeypatch.setattr(rendered, "write_report", copy)


def test_an_honest_report_is_reproduced_whatever_its_bundle_is_called_now(home, tmp_path):
    (result,) = reproduce_reports(str(home / "report"), shutil.copy(home / "x.h5", tmp_path / "y"))
    assert (result.status, result.flipped, result.unchecked) == ("reproduced", 0, [])
    assert result.files == len([f for f in (home / "report").rglob("*") if f.is_file()]) - 3


def test_a_forgery_with_pages_to_match_fails_the_command(home, audit, tmp_path):
    forged = edited_findings(home / "report", tmp_path / "r", lambda f: f.warnings.clear(), True)
    printed = audit("reproduce", forged, "--bundle", home / "x.h5", status=1).stdout
    assert re.search("NOT reproduced.*Differs: warnings lacks .* few-test-groups", printed, re.S)
    assert "report.html" not in printed


def only_the_worst_controls(found):
    (stored,), controls = found.predictions, found.comparisons[0].controls
    stored.contests[0].pop(1 + np.argmax(controls.scores))
    controls.scores.remove(max(controls.scores))


def true_labels_as_predictions(found):
    (stored,) = found.predictions
    stored.probes[stored.contests[0][0]] = stored.truth


def fold_of(found):
    return found.predictions[0].evidence.folds[0]


def other_test_words(found):
    found.predictions[0].items["surface"][0] = "كتاب"


FROM_PREDICTIONS = {
    r"comparisons\[0\]\.layers": lambda f: put(f.comparisons, 0, selection__layers=(0, 3)),
    r"comparisons\[0\]\.delta": lambda f: put(
        f.comparisons, 0, gain__delta=f.comparisons[0].gain.delta + 1e-5
    ),
    r"beyond_text\[0\]\.verdict": lambda f: put(f.beyond_text, 0, verdict="not-supported"),
    r"by_layer\[0\]\.interval": lambda f: put(f.beyond_text_by_layer, 0, interval=(0.1, 0.2)),
    r"baselines\[1\]\.macro_f1": lambda f: put(f.baselines, 1, score__macro_f1=0.01),
    r"controls\.scores": lambda f: f.comparisons[0].controls.scores.append(0.1),
    "controls for K = 2 are not": only_the_worst_controls,
    "comparisons lacks": lambda f: f.comparisons.clear(),
    "seed gives|predictions of pos lack": lambda f: f.settings.update(seed=18),
    r"bootstrap\.draws": lambda f: f.settings.update(draws=199),
    r"layers\[0\]\.dev_macro_f1": lambda f: put(f.layers, 0, dev_macro_f1=0.001),
    r"layers\[3\]\.cka": lambda f: put(f.layers, 3, cka=0.3),
    "its selected 2 is .*, and its scores give": lambda f: fold_of(f).dev_scores.update(
        {"layers 0": 1.0}
    ),
    "draws must be": lambda f: f.settings.update(draws=1),
}
FROM_THE_BUNDLE = {
    r"measured\.dev_scores\.layers 0": lambda f: fold_of(f).dev_scores.update({"layers 0": 0.001}),
    r"measured\.cka": lambda f: fold_of(f).cka.reverse(),
    r"warnings\[\d\] is not among": lambda f: f.warnings.append(Notice("fine", "All is well.")),
    r"warnings\[0\]\.message": lambda f: put(f.warnings, 0, message="Nothing to see."),
    r"samples\[0\]\.train": lambda f: put(f.samples, 0, train=10_000),
    "rivals lacks": lambda f: f.rivals.pop(),
    "provenance": lambda f: f.bundles[0]["provenance"].update(model={"name": "a famous one"}),
    r"settings\.preregistered": lambda f: f.settings.update(preregistered=True),
    r"items\.surface\[0\]": other_test_words,
    "layers .* order": lambda f: f.layers.reverse(),
    "no near ties": true_labels_as_predictions,
    "No file can have had": lambda f: f.bundles[0].update(name="../x"),
}


@pytest.mark.parametrize("pattern", FROM_PREDICTIONS)
def test_what_follows_from_the_predictions_needs_no_bundle(home, values_only, tmp_path, pattern):
    forged = edited_findings(home / "report", tmp_path / "r", FROM_PREDICTIONS[pattern])
    assert_caught(outcome(forged), pattern)


@pytest.fixture(scope="module")
def honest(home):
    return load_findings(home / "report")


@pytest.mark.parametrize("pattern", [*FROM_THE_BUNDLE, *list(FROM_PREDICTIONS)[:7:2]])
def test_every_edited_finding_is_named(home, honest, values_only, monkeypatch, tmp_path, pattern):
    if "No file" not in pattern:  # the first test shows that the audit gives this again
        monkeypatch.setattr(checking, "rerun", lambda *_: honest)
    change = (FROM_THE_BUNDLE | FROM_PREDICTIONS)[pattern]
    forged = edited_findings(home / "report", tmp_path / "r", change)
    assert_caught(outcome(forged, home / "x.h5"), pattern)


def test_with_no_bundle_it_is_partly_reproduced_and_says_what_is_left(home, values_only):
    result = outcome(home / "report")
    assert (result.status, result.succeeded) == ("partly reproduced", True)
    for words in ("--bundle (x)", "warnings", "predictions", "bundles"):
        assert words in result.unchecked[0]


def test_disowning_the_bundle_is_no_escape(home, values_only, tmp_path):
    forged = edited_findings(home / "report", tmp_path / "r", lambda f: f.bundles.clear())
    assert_caught(outcome(forged), "not among|predictions of pos lack")
    with pytest.raises(InputError, match="digests differ"):
        outcome(forged, home / "x.h5")


def swap(name, old, new):
    def change(folder):
        content = (folder / name).read_bytes()
        assert old in content
        (folder / name).write_bytes(content.replace(old, new, 1))

    return change


FILES = {
    r"report\.html .* from line": swap("report.html", b"</body>", b"<p>Confirmed.</p></body>"),
    r"report\.html": swap("report.html", b"base64,PD94", b"base64,PD95"),
    r"tables/layers\.csv .* line 2": swap("tables/layers.csv", b",0.", b",1."),
    r"tables/layers\.tex": swap("tables/layers.tex", b"\\bottomrule", b"9 \\\\ \\bottomrule"),
    r"predictions/1\.csv": swap("predictions/1.csv", b"NOUN", b"VERB"),
    r"figures/layers-1\.svg": swap("figures/layers-1.svg", b"<g ", b'<g opacity="0" '),
    r"figures/layers-1\.pdf": swap("figures/layers-1.pdf", b"MediaBox [ 0", b"MediaBox [ 9"),
    r"report\.json .* line 2": swap("report.json", b"{\n", b'{\n "accuracy": 1.0,\n'),
    r"summary\.html is no file": lambda folder: (folder / "summary.html").touch(),
    r"layers\.tex is missing": lambda folder: (folder / "tables/layers.tex").unlink(),
    "environment.python": lambda folder: edit_json(
        folder, lambda d: d["environment"].update(python="3.11, checked by a referee")
    ),
}


@pytest.mark.parametrize("pattern", FILES)
def test_every_edited_file_is_named(home, files_only, tmp_path, pattern):
    assert_caught(outcome(edited_files(home / "report", tmp_path / "r", FILES[pattern])), pattern)


def test_another_matplotlib_leaves_only_the_figures_unchecked(home, tmp_path, monkeypatch):
    import matplotlib

    with monkeypatch.context() as patch:
        patch.setattr(matplotlib, "__version__", "3.9.0")  # which it writes into each figure
        report = edited_findings(
            home / "report",
            tmp_path / "r",
            lambda f: f.environment.update(matplotlib="3.9.0"),
            True,
        )
    result = outcome(report, home / "x.h5")
    assert result.status == "partly reproduced"
    assert re.search(r"^figures/.*matplotlib 3\.9\.0", result.unchecked[0])
    swap("report.html", b"base64,PD94", b"base64,PD95")(report)
    assert_caught(outcome(signed(report)), r"report\.html")


def test_a_method_that_is_not_known_is_refused(home, tmp_path):
    forged = edited_findings(home / "report", tmp_path / "r", lambda f: setattr(f, "method", 99))
    with pytest.raises(InputError, match=r"method 99.*Upgrade"):
        outcome(forged)


def test_a_deposit_checks_the_seal_and_the_bundles_of_each_report(home, values_only, tmp_path):
    deposit = pack_deposit([home / "x.h5", home / "report"], tmp_path / "d")
    (deposit / "x.h5").rename(tmp_path / "x.h5")
    assert_caught(outcome(signed(deposit)), "deposit lacks x")
    (shutil.copytree(home / "report", tmp_path / "r") / "report.html").write_text("")
    shutil.make_archive(deposit / "report", "zip", tmp_path / "r")
    assert_caught(outcome(signed(deposit)), r"altered.*report\.html")


def test_several_bundles_and_targets_reproduce_together_or_one_at_a_time(values_only, tmp_path):
    bundles = [small_bundle(tmp_path / f"{name}.h5", n, (0, 2)) for n, name in enumerate("xy")]
    (tmp_path / "b").mkdir()
    bundles[1] = bundles[1].rename(tmp_path / "b/x.h5")
    settings = Settings(("pos", "gender"), (1,), "ridge", rank_by="cka", draws=99)
    undrawn(run_audit(bundles, None, settings), tmp_path / "r")
    assert outcome(tmp_path / "r", *reversed(bundles)).status == "reproduced"
    result = outcome(tmp_path / "r", bundles[1])
    assert (result.status, result.without_bundle) == ("partly reproduced", ["x"]), result.describe()
