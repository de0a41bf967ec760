"""Float16 deposits: rounding excuses near ties, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest

from tests import synthetic
from tests.forging import assert_caught, edited_findings, outcome, put, undrawn
from wazn.audit import reproduce
from wazn.audit.fitting.layers import LayerProbes
from wazn.audit.fitting.resources import Resources
from wazn.audit.fitting.tasks.loading import load_task
from wazn.audit.questions import answer_questions, evidence_in
from wazn.audit.reproduce import checking
from wazn.audit.reproduce.refitting import shaken
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.bundle import open_bundle
from wazn.packages.bundle.float16 import write_float16
from wazn.packages.deposit import pack_deposit

ROWS = synthetic.words(70)
SETTINGS = Settings(k=(1,), draws=99)


@pytest.fixture(autouse=True)
def values_only(monkeypatch):
    monkeypatch.setattr(reproduce, "check_files", lambda *_: None)


def audited(folder, states, settings):
    """A bundle, its float16 copy and its report."""
    bundle = synthetic.bundle(folder / "x.h5", ROWS, states)
    with open_bundle(bundle) as opened:
        write_float16(opened, folder / "half.h5")
    undrawn(run_audit(bundle, None, settings), folder / "report")
    return folder


def coarse(seed):
    """States far from zero lose most of their digits, so that rounding does flip predictions."""
    return synthetic.states(ROWS, (1, 1), seed=seed) + np.float32(40)


@pytest.mark.parametrize(
    "choice",
    [lambda probes: probes.curve.top(1), lambda probes: probes.probe_for(1)],
    ids=["layer", "penalty"],
)
def test_an_honest_choice_that_rounding_reverses_is_not_accused(tmp_path, choice):
    with open_bundle(synthetic.bundle(tmp_path / "any.h5", ROWS, coarse(0))) as bundle:
        task = load_task(bundle, "x", "pos", bundle.view())

    def chosen(states):
        given = replace(task.states, read=lambda layer: states[:, layer])
        variant = replace(task, states=given, rows=np.arange(len(ROWS)))
        return choice(LayerProbes(variant, SETTINGS.probing, Resources()))

    states = next(s for s in map(coarse, range(10, 200)) if chosen(s) != chosen(s.astype("f2")))
    folder = audited(tmp_path, states, SETTINGS)
    result = outcome(folder / "report", folder / "half.h5")
    assert (result.status, result.rounded) == ("partly reproduced", True), result.describe()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    states = synthetic.states(ROWS, (0, 2.5, 1, 0, 0, 1.5))
    return audited(tmp_path_factory.mktemp("half"), states, Settings(k=(2,), draws=99, c=0.1))


def test_a_copy_is_only_partly_reproduced_and_the_original_wholly(home, tmp_path):
    deposit = pack_deposit([home / "x.h5", home / "report"], tmp_path / "d", float16=True)
    result = outcome(deposit)
    assert (result.status, "float16" in result.unchecked[0]) == ("partly reproduced", True)
    assert outcome(deposit, home / "x.h5").status == "reproduced"


def perfect(prefix):
    def change(found):
        (stored,) = found.predictions
        name = prefix + stored.contests[0][0]
        wrong = (stored.probes[name] != stored.truth).sum()
        assert 0 < wrong < len(stored.truth) * len(stored.probes) / 100  # the old allowance
        stored.probes[name] = stored.truth

    return change


def one_answer_mended(found):
    (stored,) = found.predictions
    answers = stored.probes["layers 0"]
    item = np.flatnonzero(answers != stored.truth)[0]
    answers[item] = stored.truth[item]


def better_on_dev(found):
    found.predictions[0].evidence.folds[0].dev_scores["layers 0"] += 0.002


def another_penalty(found):
    cs = found.predictions[0].cs
    cs.update({name: 0.101 for name in cs if name.startswith("layers") and "+" not in name})


FORGERIES = {
    r"probe on layers \d\+\d .* no near ties": perfect(""),
    "1 predictions of the probe on layers 0 ": one_answer_mended,
    r"probe on text \+ layers .* no near ties": perfect("text + "),
    "dev macro-F1 of layers 0": better_on_dev,
    r"comparisons\[0\]\.layers": lambda f: put(f.comparisons, 0, selection__layers=(0, 3)),
    r"comparisons\[0\]\.delta": lambda f: put(
        f.comparisons, 0, gain__delta=f.comparisons[0].gain.delta + 1e-5
    ),
    "warnings lacks": lambda f: f.warnings.clear(),
    r"warnings\[0\]\.message": lambda f: put(f.warnings, 0, message="Nothing to see."),
}


@pytest.fixture(scope="module")
def fresh(home):
    """The audit on the copy, which no forgery here changes."""
    return checking.rerun(reproduce.read_findings(home / "report"), {"x": home / "half.h5"})


@pytest.fixture
def forged_outcome(home, fresh, monkeypatch, tmp_path):
    monkeypatch.setattr(checking, "rerun", lambda *_: fresh)
    return lambda change: outcome(
        edited_findings(home / "report", tmp_path / "r", change), home / "half.h5"
    )


@pytest.mark.parametrize("pattern", FORGERIES)
def test_rounding_is_no_cover_for_a_forgery(forged_outcome, pattern):
    assert_caught(forged_outcome(FORGERIES[pattern]), pattern)


def test_evidence_that_differs_and_is_no_prediction_is_named_as_unchecked(forged_outcome):
    def change(found):
        another_penalty(found)
        derived = evidence_in(found)
        answer_questions(derived)
        vars(found).update(vars(derived))

    result = forged_outcome(change)
    assert result.status == "partly reproduced", result.describe()
    assert "rounding may be why: predictions (penalties" in result.unchecked[-1]


def test_a_shake_keeps_equal_values_equal_and_stays_finite():
    states = np.random.default_rng(0).normal(size=(500, 4)).astype("f2")
    states[:, 0], states[:, 1] = 0.5, 65_504
    moved = shaken(states, 0)
    assert np.ptp(moved[:, :2], axis=0).tolist() == [0, 0]
    assert np.isfinite(moved.astype("f2")).all()
    steps = (moved - states)[:, 2:] / np.spacing(np.abs(states[:, 2:]))
    assert set(steps.flat) == set(range(-4, 5))
