"""Reports of earlier releases, and reports that only claim to be."""

import shutil
from pathlib import Path

import pytest

from tests.forging import assert_caught, edit_arrays, edit_json, edited_files, outcome, undrawn
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages import sealing
from wazn.packages.deposit import pack_deposit
from wazn.packages.report.findings import Reads
from wazn.packages.report.loading import load_findings

FORMATS = Path(__file__).parents[1] / "formats"
BUNDLE = FORMATS / "1" / "bundle.h5"


@pytest.fixture(scope="module", params=["1", "2"])
def old(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    shutil.unpack_archive(FORMATS / request.param / "report.zip", folder)
    return next(folder.iterdir())


def test_an_old_report_packs_and_its_probes_are_refitted(old, tmp_path):
    deposit = pack_deposit([BUNDLE, old], tmp_path / "d")
    assert sealing.verify(deposit).status == "trusted"
    result, found = outcome(deposit), load_findings(old)
    (stored,) = found.predictions
    linear = [name for name in stored.names if name.reads is Reads.LINEAR]
    assert (result.status, result.flipped) == ("partly reproduced", 0), result.describe()
    assert result.refitted == len(linear) * len(stored.truth) > 500
    assert f"wazn {found.environment['wazn']} can check the rest" in result.unchecked[-1]


def test_an_old_report_with_no_bundle_is_not_accused(old):
    result = outcome(old)
    assert (result.status, result.refitted) == ("partly reproduced", 0)
    assert "For want of --bundle" in result.unchecked[0]


def in_json(change):
    return lambda folder: edit_json(folder, change)


def perfect(arrays):
    arrays["predictions"][arrays["contest-1"][0]] = arrays["truth"]


def other_labels(arrays):
    arrays["truth"] = arrays["truth"][::-1]


FORGERIES = {
    r"comparisons\[0\] has a score": in_json(lambda d: d["comparisons"][0].update(macro_f1=0.2)),
    r"layers\[1\] has a score": in_json(lambda d: d["layers"][1].update(correct=1)),
    "no near ties": lambda folder: edit_arrays(folder, perfect),
    "test labels are not": lambda folder: edit_arrays(folder, other_labels),
}


@pytest.mark.parametrize("pattern", FORGERIES)
def test_an_old_reports_predictions_and_scores_must_hold(old, pattern, tmp_path):
    assert_caught(outcome(edited_files(old, tmp_path / "r", FORGERIES[pattern]), BUNDLE), pattern)


@pytest.mark.parametrize("disguise", [lambda d: d.pop("method"), lambda d: d.update(method=2)])
def test_a_new_report_cant_pass_for_an_old_one(tmp_path, disguise):
    report = undrawn(run_audit(BUNDLE, None, Settings(k=1, draws=99, c=1)), tmp_path / "r")
    forged = edited_files(report, tmp_path / "f", in_json(disguise))
    assert_caught(outcome(forged), r"passes for a report of method \d, which wazn .* never used")
