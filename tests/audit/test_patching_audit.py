"""Judging made-up scores of `wazn patch nonce`, whose truth is known."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import wazn
from benchmarks import patching_calibration as calibration
from tests.forging import assert_caught, edited_findings, outcome, put
from wazn.audit.patching.swaps import Swaps
from wazn.audit.patching.trials import sign_test
from wazn.packages.bundle import Contents, write_bundle
from wazn.packages.tables.table import Table

LAYERS, SLOTS = range(3), (1, 2, 3)
CONCEPTS = ("radical1", "radical2", "radical3", "pattern")


def runs_of(kind, rng):
    """(run, layer, scores). Layer 1 hands over, holds a state for slot 2, and uses radical 1."""

    def noisy(*values):
        return np.array(values) + 0.03 * rng.normal(size=len(values))

    if kind in ("root", "pattern"):
        gap = 2 * (kind == "root")
        yield from [("base", -1, noisy(gap, 0)), ("source", -1, noisy(0, gap))]
        for layer in LAYERS:
            for span, carries in [("final", layer >= 1), ("differing", layer < 1)]:
                yield f"{span} into base", layer, noisy(gap * (not carries), gap * carries)
    elif kind == "slot":
        yield from ((f"slot {i}", -1, noisy(*np.eye(6)[i - 1])) for i in SLOTS)
        for i, j, across, layer in product(SLOTS, SLOTS, ("", " across"), LAYERS):
            # Any other slot blurs the root's letters, which only the third slot's control shows.
            scores = 3 * np.eye(6)[i - 1] if i == j else np.array([2.0, 2, 2, 0, 0, 0])
            scores[j - 1] += (j, across, layer) == (2, "", 1) and i != j
            yield f"slot {i} from {j}{across}", layer, noisy(*scores)
    elif kind == "erasure":
        yield "base", -1, [0]
        for name, shuffled, layer in product(CONCEPTS, ("", "shuffled "), LAYERS):
            loss = 0.5 + ((name, shuffled, layer) == ("radical1", "", 1))
            yield f"erase {shuffled}{name}", layer, noisy(-loss)


def made_up_bundle(path, dropped=None, version=1):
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
    items = Table(columns | {"lexicality": ["nonce"] * len(ids)})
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
    planted = [("hand-over", "root"), ("slot", "radical2"), ("use", "radical1")]
    assert shown == {(*key, False): 1 for key in planted}
    untestable = {key[:2] for key, claim in claims.items() if claim.verdict == "untestable"}
    assert untestable == {("hand-over", "pattern"), ("use", "pattern")}
    damaged = claims["slot", "radical3", True]
    assert damaged.effect.interval[0] > 0.2
    assert damaged.verdict == claims["use", "radical2", False].verdict == "not-supported"
    assert {row.kind for row in found.patching} == {"root"}
    assert found.figures == ["patching-1", "slots-1", "erasure-1"]


def test_a_forged_verdict_or_curve_is_caught(home, tmp_path):
    def forge(found):
        put(found.patching_tests, -2, verdict="supported")
        put(found.patching_slots, 0, moved__value=0.9)

    result = outcome(edited_findings(home / "report", tmp_path / "r", forge), home / "x.h5")
    assert_caught(result, r"patching_tests\[10\].verdict is supported, and we get not-supported")
    assert_caught(result, r"patching_slots\[0\].moved.value")


def test_a_float16_deposit_still_reproduces(home, tmp_path):
    deposit = wazn.pack_deposit([home / "x.h5", home / "report"], tmp_path / "d", float16=True)
    assert outcome(deposit).succeeded
    assert "Interventions: `/behaviour`" in (deposit / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"dropped": ("final into base", 2)}, "doesn't hold the run 'final into base' once"),
        ({"version": 2}, "Upgrade wazn"),
    ],
)
def test_a_bundle_that_cant_be_judged_is_refused(tmp_path, fault, message):
    with pytest.raises(wazn.InputError, match=message):
        wazn.run_audit(made_up_bundle(tmp_path / "x.h5", **fault))


def test_an_effect_is_a_ratio_of_means_and_not_a_mean_of_ratios():
    base, source, patched = np.array([[-1, -0.01, -3], [1, 0.01, 3], [0, 1, 0]])
    swaps = Swaps(base, source, {"final into base": patched[:, None]}, np.arange(3))
    assert swaps.effects("final").values == pytest.approx([5.01 / 8.02])


def test_the_preference_is_an_exact_sign_test_over_groups():
    right = np.array([1, 1, 1, 1, 0.5, 0, 1, 0, 1, 1, 1])
    groups = np.array(list("aaabcdeefgh"))
    expected = stats.binomtest(5, 6, alternative="greater").pvalue
    assert sign_test(right, groups) == pytest.approx(expected)


def test_false_verdicts_are_rare_and_bands_cover():
    rng = np.random.default_rng(0)
    titles = ["Slot, where any other slot does damage", "Use, the shuffled loss in a fifth"]
    assert (
        calibration.share(calibration.claim_rates(0, 300, rng, titles)["family"], "supported")
        < 0.04
    )
    false, _, _, band = calibration.pair_rates(calibration.PAIRS["10 pairs"], 200, rng)
    assert false < 0.025
    assert band > 0.95
