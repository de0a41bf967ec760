"""Reports of earlier releases, and reports that only claim to be."""

import re
import shutil
from pathlib import Path

import pytest

from tests.forging import assert_caught, edit_arrays, edit_json, edited_files, outcome, undrawn
from wazn.audit.reproduce import checking
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages import sealing
from wazn.packages.deposit import pack_deposit
from wazn.packages.report.loading import load_findings

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"
BUNDLE = FORMAT_1 / "bundle.h5"


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    shutil.unpack_archive(FORMAT_1 / "report.zip", folder := tmp_path_factory.mktemp("old"))
    return next(folder.iterdir())


@pytest.fixture(scope="module")
def today(old):
    return checking.rerun(load_findings(old), {"bundle": BUNDLE})


@pytest.fixture
def forged_outcome(old, today, monkeypatch, tmp_path):
    monkeypatch.setattr(checking, "rerun", lambda *_: today)
    return lambda change: outcome(edited_files(old, tmp_path / "r", change), BUNDLE)


def test_an_old_report_packs_and_is_refitted_beside_todays_figures(old, today, tmp_path):
    deposit = pack_deposit([BUNDLE, old], tmp_path / "d")
    assert sealing.verify(deposit).status == "trusted"
    result = outcome(deposit)
    assert (result.status, result.flipped, result.refitted) == ("partly reproduced", 0, 528)
    theirs, ours = (found.baselines[1].score.macro_f1 for found in (load_findings(old), today))
    said = f"baselines[1].macro_f1 is {theirs:.7g}, and today's method gives {ours:.7g}."
    assert f"Earlier method: {said}" in result.describe()
    assert "The page, the tables and the figures" in result.unchecked[-1]


def test_a_report_of_wazn_0_3_0_still_has_todays_findings_and_files(tmp_path):
    shutil.unpack_archive(FORMAT_1.with_name("2") / "report.zip", tmp_path)
    result = outcome(tmp_path / "report", BUNDLE)
    assert (result.differences, result.flipped) == ([], 0)
    assert (result.refitted > 500, result.files > 25) == (True, True)


def test_an_old_report_with_no_bundle_is_not_accused(old):
    assert outcome(old).status == "partly reproduced"


def in_json(change):
    return lambda folder: edit_json(folder, change)


def perfect(arrays):
    arrays["predictions"][arrays["contest-1"][0]] = arrays["truth"]


def one_control_fewer(arrays):
    arrays["contest-1"] = arrays["contest-1"][:-1]


FORGERIES = {
    r"comparisons\[0\]\.delta": in_json(lambda d: d["comparisons"][0].update(delta=0.2)),
    r"comparisons\[0\]\.layers": in_json(lambda d: d["comparisons"][0].update(layers=[9])),
    r"layers\[0\]\.dev_macro_f1": in_json(lambda d: d["layers"][0].update(dev_macro_f1=0.9)),
    "rivals lacks": in_json(lambda d: d.pop("rivals")),
    "no near ties": lambda folder: edit_arrays(folder, perfect),
    "contests": lambda folder: edit_arrays(folder, one_control_fewer),
    r"never wrote extra\.html": lambda folder: (folder / "extra.html").touch(),
}


@pytest.mark.parametrize("pattern", FORGERIES)
def test_what_the_method_has_not_changed_must_still_agree(forged_outcome, pattern):
    assert_caught(forged_outcome(FORGERIES[pattern]), pattern)


def test_a_verdict_or_warning_that_today_contradicts_is_set_beside_todays(forged_outcome):
    def change(document):
        document["comparisons"][0]["verdict"], document["warnings"] = "supported", []

    result = forged_outcome(in_json(change))
    assert result.status == "partly reproduced"
    assert re.match(r"comparisons\[0\]\.verdict is supported, and today's", result.superseded[0])
    assert any("few-test-groups" in line for line in result.superseded)


@pytest.mark.parametrize("disguise", [lambda d: d.pop("method"), lambda d: d.update(method=1)])
def test_a_new_report_cant_pass_for_an_old_one(tmp_path, disguise):
    report = undrawn(run_audit(BUNDLE, None, Settings(k=1, draws=99, c=1)), tmp_path / "r")
    forged = edited_files(report, tmp_path / "f", in_json(disguise))
    assert_caught(outcome(forged), "passes for a report of method 1.*beyond_text")
