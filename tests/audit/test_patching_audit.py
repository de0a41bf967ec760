"""Judging made-up scores of `wazn patch nonce`, whose truth is known."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wazn
from benchmarks import patching_calibration as calibration
from tests.forging import assert_caught, edited_findings, outcome, put
from wazn.audit.inference.shares import sign_test
from wazn.audit.questions.patching.swaps import Swaps
from wazn.packages.bundle import Contents, write_bundle
from wazn.packages.report.records import as_json
from wazn.packages.tables.table import Table

LAYERS, SLOTS = range(3), (1, 2, 3)
CONCEPTS = ("radical1", "radical2", "radical3", "pattern")


def runs_of(kind, rng):
    """(run, layer, scores). Layer 1 moves the root, knows slot 2, and uses radical 1."""

    def noisy(*values):
        return np.array(values) + 0.03 * rng.normal(size=len(values))

    if kind in ("root", "pattern"):
        gap = 2 * (kind == "root")
        yield from [("base", -1, noisy(gap, 0)), ("source", -1, noisy(0, gap))]
        for layer in LAYERS:
            for span, carries in [("final", layer >= 1), ("differing", layer < 1)]:
                yield f"{span} into base", layer, noisy(gap * (not carries), gap * carries)
    elif kind == "slot":
        yield from ((f"slot {i}", -1, noisy(*np.eye(7)[i - 1])) for i in SLOTS)
        for i, j, across, layer in product(SLOTS, SLOTS, ("", " across"), LAYERS[:-1]):
            # Any other slot blurs the root's letters, which only the third slot's control shows.
            scores = 3 * np.eye(7)[i - 1] if i == j else np.array([2.0, 2, 2, 0, 0, 0, 0])
            scores[j - 1] += (j, across, layer) == (2, "", 1) and i != j
            for foreign in ["", *(f" with foreign {slot}" for slot in range(1, i))]:
                yield f"slot {i} from {j}{across}{foreign}", layer, noisy(*scores)
    elif kind == "erasure":
        yield "base", -1, [0, 0]
        for name, shuffled, layer in product(CONCEPTS, ("", "shuffled "), LAYERS[:-1]):
            later = 0.5 * (name == "radical3") + ((name, shuffled, layer) == ("radical1", "", 1))
            later += (name, shuffled) == ("radical3", "shuffled ")
            first = (name, shuffled) == ("radical2", "")
            scores = noisy(-first - later, -first)
            yield f"erase {shuffled}{name} but the first letter", layer, scores
            if not shuffled:
                yield f"erase {name}", layer, scores - 1


def made_up_bundle(path, dropped=None, version=2):
    rng = np.random.default_rng(0)
    sizes = {"train": 150, "dev": 30, "test": 60}
    listed = [("stimulus", split) for split, size in sizes.items() for _ in range(size)]
    for kind in ("root", "pattern", "slot", "erasure"):
        listed += [(kind, "dev")] * 6 + [(kind, "test")] * 16
    kinds, splits = zip(*listed, strict=True)
    ids, labels = list(map(str, range(len(kinds)))), rng.integers(3, size=(4, len(kinds)))
    columns = {"id": ids, "prompt": ids, "group": ids, "kind": kinds, "split": splits}
    columns |= {name: list(map(str, row)) for name, row in zip(CONCEPTS, labels, strict=True)}
    states = rng.normal(size=(3, len(kinds), 12))
    states[..., :9] += 4 * np.hstack(np.eye(3)[labels[:3]])  # the pattern is nowhere
    entries = [
        (item, run, layer, answer, score)
        for item, kind in enumerate(kinds)
        for run, layer, scores in runs_of(kind, rng)
        for answer, score in enumerate(scores)
        if (run, layer) != dropped
    ]
    names = ("item", "run", "layer", "answer", "logprob")
    items = Table(columns | {"lexicality": ["nonce"] * len(ids), "surface": ["m"] * len(ids)})
    provenance = {"patching": {"version": version}}
    contents = Contents(items, range(len(ids)), provenance, ["final/mlp"], 3, 12)
    with write_bundle(path, contents) as writer:
        arrays = map(np.array, zip(*entries, strict=True))
        writer.append_behaviour("scores", dict(zip(names, arrays, strict=True)))
        writer.append({"final/mlp": states})
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patching")
    wazn.run_audit(made_up_bundle(folder / "x.h5"), folder / "report")
    return folder


def test_each_claim_gets_the_planted_verdict_at_the_planted_layer(home):
    found = wazn.load_report(home / "report")
    claims = {(c.question, c.name, c.across): c for c in found.patching_tests}
    shown = {key: claim.layer for key, claim in claims.items() if claim.verdict == "supported"}
    planted = [("slot", "radical2"), ("use", "radical1")]
    assert shown == {(*key, False): 1 for key in planted}
    untestable = {key[:2] for key, claim in claims.items() if claim.verdict == "untestable"}
    assert untestable == {("use", "pattern")}
    damaged = claims["slot", "radical3", True]
    assert damaged.effect.interval[0] > 0.2
    assert damaged.verdict == claims["use", "radical2", False].verdict == "not-supported"
    assert claims["use", "radical3", False].verdict == "inconclusive"  # the control does more harm
    assert [(row.kind, row.interval) for row in found.patching_hand_overs] == [("root", (1, 1))]
    assert found.figures == ["patching-1", "slots-1", "erasure-1"]


def test_a_forged_verdict_or_curve_is_caught(home, tmp_path):
    def forge(found):
        put(found.patching_tests, -2, verdict="supported")
        put(found.patching_slots, 0, moved__value=0.9)

    result = outcome(edited_findings(home / "report", tmp_path / "r", forge), home / "x.h5")
    assert_caught(result, r"patching_tests\[8\].verdict is supported, and we get inconclusive")
    assert_caught(result, r"patching_slots\[0\].moved.value")


def test_a_float16_deposit_still_reproduces(home, tmp_path):
    deposit = wazn.pack_deposit([home / "x.h5", home / "report"], tmp_path / "d", float16=True)
    assert outcome(deposit).succeeded
    assert "Interventions: `/behaviour`" in (deposit / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"dropped": ("final into base", 2)}, "doesn't hold the run 'final into base' once"),
        ({"version": 3}, "Upgrade wazn"),
    ],
)
def test_a_bundle_that_cant_be_judged_is_refused(tmp_path, fault, message):
    with pytest.raises(wazn.InputError, match=message):
        wazn.run_audit(made_up_bundle(tmp_path / "x.h5", **fault))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Bundles of scores 1, and their report, as wazn 0.3.2 wrote them."""
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "patching-1.tar.xz", folder)
    return folder


def test_a_released_report_opens_whole_and_its_verdicts_carry_a_warning(released):
    report = wazn.load_report(released / "report")
    stored = json.loads((released / "report" / "report.json").read_text("utf-8"))
    for key in (key for key in stored if key.startswith("patching")):
        for row, theirs in zip(as_json(getattr(report, key)), stored[key], strict=True):
            assert row.items() >= theirs.items()
    for table in (released / "report" / "tables").glob("*.csv"):
        name = table.stem.replace("preferences", "unpatched")
        assert len(report.to_frame(name)) == len(pd.read_csv(table))
    assert all(report.figure(name).axes for name in report.figures)
    assert report._repr_html_().count("by a method that lacked a control") > 6


def test_released_scores_give_the_same_curves_and_no_verdict(released):
    found = wazn.run_audit([released / "pairs.h5", released / "nonce.h5"])
    before = wazn.load_report(released / "report")
    assert set(found.patching) >= set(before.patching) != set()
    assert found.patching_tests == []
    assert [notice.code for notice in found.warnings] == ["patching-controls"]


def test_an_effect_is_a_ratio_of_means_and_not_a_mean_of_ratios():
    base, source, patched = np.array([[-1, -0.01, -3], [1, 0.01, 3], [0, 1, 0]])
    swaps = Swaps(base, source, {"final into base": patched[:, None]}, np.arange(3))
    assert swaps.effects("final").values == pytest.approx([5.01 / 8.02])


def test_the_preference_is_an_exact_sign_test_over_groups():
    right = np.array([1, 1, 1, 1, 0.5, 0, 1, 0, 1, 1, 1])
    groups = np.array(list("aaabcdeefgh"))
    expected = stats.binomtest(5, 6, alternative="greater").pvalue
    assert sign_test(right - 0.5, groups) == pytest.approx(expected)


def test_false_verdicts_are_rare_and_bands_cover():
    rng = np.random.default_rng(0)
    titles = ["Slot, where any other slot does damage", "Use, the shuffled loss in a fifth"]
    assert (
        calibration.share(calibration.claim_rates(0, 300, rng, titles)["family"], "supported")
        < 0.04
    )
    false, _, _, band, hand_over = calibration.pair_rates(calibration.PAIRS["10 pairs"], 200, rng)
    assert false < 0.025
    assert min(band, hand_over) > 0.95
