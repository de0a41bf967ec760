"""Reports of `audit claims`, `audit adapt` and `audit compare`."""

from dataclasses import replace

import numpy as np
import pytest

from tests import synthetic
from tests.forging import (
    assert_caught,
    edited_findings,
    outcome,
    put,
    undrawn,
)
from wazn.audit import reproduce
from wazn.audit.claims.check import check_claims
from wazn.audit.claims.schema import Claims
from wazn.audit.compare import compare_predictions
from wazn.audit.questions import answer_questions
from wazn.audit.settings import Settings
from wazn.packages.report.findings import Command, Evidence, Findings, Predictions, Purpose, Sample
from wazn.packages.report.findings.evidence import PilotRuns, TrainedCondition


@pytest.fixture
def values_only(monkeypatch):
    monkeypatch.setattr(reproduce, "check_files", lambda *_: None)


def test_a_check_of_claims_is_made_again(tmp_path):
    check_claims("geometry-pilot", output=tmp_path / "r")
    assert outcome(tmp_path / "r").status == "reproduced"
    forged = edited_findings(
        tmp_path / "r", tmp_path / "f", lambda f: put(f.checks, 0, status="fails"), True
    )
    assert_caught(outcome(forged), r"checks\[0\]\.status")


def test_a_check_of_claims_on_a_bundle_needs_it_only_for_what_was_recomputed(values_only, tmp_path):
    rows = synthetic.words(45)
    bundle = synthetic.bundle(tmp_path / "x.h5", rows, synthetic.states(rows, (0, 2)), model="toy")
    row = {"model": "toy", "k": 1, "accuracy": "50.0"}
    claims = Claims.model_validate({"title": "t", "data": {"test": 20}, "row": [row]})
    report = undrawn(check_claims(claims, bundle, settings=Settings(draws=99)), tmp_path / "r")
    assert outcome(report, bundle).status == "reproduced"
    result = outcome(report)
    assert (result.status, "checks" in result.unchecked[0]) == ("partly reproduced", True)
    forged = edited_findings(report, tmp_path / "f", lambda f: f.checks.pop(0))
    assert_caught(outcome(forged), "checks lacks")


def test_a_pilot_is_judged_again_from_its_predictions(values_only, tmp_path):
    truth, wrong = np.array([0, 1] * 6), np.array([1, 0] * 6)
    answers = {
        name: np.tile(np.r_[wrong[:errors], truth[errors:]], 2)
        for name, errors in {"selected": 2, "control-1": 0, "control-2": 4}.items()
    }
    trained = [
        TrainedCondition(name, name[:8].strip("-"), (i,), None, [1.0])
        for i, name in enumerate(answers)
    ]
    runs = PilotRuns("sha256:0", "m", [], {"beats": 1, "above_mean": False}, 2, trained)
    items, evidence = {"group": list("ghijklmnopqr") * 2}, Evidence(Purpose.PILOT, pilot=runs)
    stored = Predictions(
        "m", "pos", items, ["a", "b"], np.tile(truth, 2), answers, [[*answers]], evidence=evidence
    )
    settings = {"margin": 0.02, "draws": 99, "seed": 17}
    found = Findings(command=Command.ADAPT, settings=settings, predictions=[stored])
    answer_questions(found)
    pilot = found.pilot
    assert (pilot.wins, pilot.rule_met, pilot.above_mean) == (1, True, False)
    assert [c.macro_f1 for c in pilot.conditions] == pytest.approx([10 / 12, 1, 8 / 12])
    result = outcome(report := undrawn(found, tmp_path / "r"))
    assert result.status == "partly reproduced", result.describe()
    forged = edited_findings(
        report, tmp_path / "f", lambda f: setattr(f, "pilot", replace(pilot, wins=2))
    )
    assert_caught(outcome(forged), r"pilot\.wins is 2, and we get 1")


def test_another_tools_predictions_are_tested_again(values_only, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {"group": f"g{i // 2}", **dict(zip(("label", "selected", "a", "b"), cells, strict=True))}
        for i, cells in enumerate(rng.choice(["x", "y"], (40, 4)).tolist())
    ]
    table = synthetic.write_jsonl(tmp_path / "p.jsonl", rows)
    compare_predictions(table, tmp_path / "r", fixed_controls=True, settings=Settings(draws=99))
    result = outcome(tmp_path / "r")
    assert (result.status, "other tool" in result.unchecked[0]) == ("partly reproduced", True)
    sample = Sample("p", "label", 900, 90, 40, 40, 20, 40.0, 0.0)
    for number, (pattern, change) in enumerate(
        {
            "verdict": lambda f: put(f.comparisons, 0, verdict="supported"),
            "systems are not those": lambda f: f.settings["controls"].pop(),
            r"samples\[0\] is not among": lambda f: f.samples.append(sample),
        }.items()
    ):
        forged = edited_findings(tmp_path / "r", tmp_path / str(number), change)
        assert_caught(outcome(forged), pattern)
