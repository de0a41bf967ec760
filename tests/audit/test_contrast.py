"""`audit contrast`, and the contrasts and peaks of `audit run`."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests import synthetic
from tests.forging import assert_caught, edited_findings, outcome, put, undrawn
from wazn.audit import reproduce
from wazn.audit.contrast.command import contrast_conditions
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.packages.bundle import Bundle, open_bundle
from wazn.packages.deposit import pack_deposit
from wazn.packages.errors import InputError
from wazn.reports.outline import outline_of
from wazn.reports.sections.layer_axis import layer_runs

QUICK = Settings(draws=199, c=0.1)
SPLITS = ("train", "train", "dev", "test", "test")


def split_words(roots=250):
    rows = synthetic.words(roots)
    number = {root: n for n, root in enumerate(dict.fromkeys(row["root"] for row in rows))}
    return [row | {"split": SPLITS[number[row["root"]] % 5]} for row in rows]


ROWS = split_words()
STRONG = synthetic.states(ROWS, (0, 3, 3))
WEAK = synthetic.states(ROWS, (1, 0), seed=1)


@pytest.fixture(scope="module")
def strong(tmp_path_factory):
    return synthetic.bundle(tmp_path_factory.mktemp("c") / "strong.h5", ROWS, STRONG)


@pytest.fixture(scope="module")
def weak(strong):
    return synthetic.bundle(strong.with_stem("weak"), ROWS, WEAK)


@pytest.fixture
def values_only(monkeypatch):
    monkeypatch.setattr(reproduce, "check_files", lambda *_: None)


def variant(folder, kept=None, rows=ROWS, **options):
    """The strong model's states for some of the rows, in this order."""
    kept = range(len(rows)) if kept is None else kept
    return synthetic.bundle(folder / "other.h5", [rows[i] for i in kept], STRONG[kept], **options)


def codes(found):
    return {notice.code: notice.message for notice in found.warnings}


def test_two_layers_differ_by_what_scikit_learn_finds(audit, strong, tmp_path):
    options = "--layers", 0, "--layers", "1,2", "--c", 0.1, "--draws", 199
    said = audit("contrast", strong, *options, "-o", tmp_path / "r").stdout
    (row,) = json.loads((tmp_path / "r/report.json").read_bytes())["contrasts"]
    y, split = (np.array([item[name] for item in ROWS]) for name in ("pos", "split"))
    scores = []
    for X in (STRONG[:, 0], STRONG[:, 1:].reshape(len(y), -1)):
        probe = make_pipeline(StandardScaler(), LogisticRegression(alpha=10, tol=1e-8))
        answers = probe.fit(X[split == "train"], y[split == "train"]).predict(X[split == "test"])
        scores.append(f1_score(y[split == "test"], answers, average="macro"))
    assert (row["a"], row["b"]) == ("strong, layer 0", "strong, layers 1+2")
    assert row["delta"] == pytest.approx(scores[0] - scores[1])
    assert (row["verdict"], row["p_holm"]) == ("worse", 2 / 200)
    assert "layer 0 is worse than layers 1 and 2" in said
    assert outcome(tmp_path / "r", strong).status == "reproduced"


def test_given_layers_are_the_only_ones_that_are_read(strong, monkeypatch):
    read, original = set(), Bundle.deduplicated_states

    def recorded(self, view, layer):
        read.add(layer)
        return original(self, view, layer)

    monkeypatch.setattr(Bundle, "deduplicated_states", recorded)
    contrast_conditions(strong, layers=[0, -1], settings=Settings(draws=99))
    assert read == {0, 2}


def test_the_bundles_order_only_turns_the_verdict_round(strong, weak):
    (ab,), (ba,) = (
        contrast_conditions(pair, settings=QUICK).contrasts
        for pair in ([strong, weak], [weak, strong])
    )
    assert (ab.verdict, ba.verdict, ab.b) == ("better", "worse", "weak, layer 0")
    assert (ab.gain.delta, ab.p_holm) == (-ba.gain.delta, ba.p_holm)
    assert ab.gain.interval == (-ba.gain.interval[1], -ba.gain.interval[0])


def test_the_same_items_in_another_order_and_with_other_ids_are_paired(strong, tmp_path):
    other = variant(tmp_path, np.random.default_rng(0).permutation(len(ROWS)))
    settings = Settings(draws=199, c=0.1, k=1, margin=0.05)
    for found in (
        contrast_conditions([strong, other], settings=settings),
        run_audit([strong, other], settings=settings),
    ):
        (row,) = found.contrasts
        assert (row.gain.delta, row.verdict) == (0, "equivalent")
        assert not {"matched-on-shared-items", "training-differs"} & codes(found).keys()


def test_bundles_that_differ_are_trained_and_tested_on_what_they_share(
    strong, tmp_path, values_only
):
    moved = {row["root"] for row in ROWS[:90]}
    swap = {"train": "test", "dev": "train", "test": "dev"}
    rows = [row | {"split": swap[row["split"]]} if row["root"] in moved else row for row in ROWS]
    rows[-60] = rows[-60] | {"pos": "PART"}
    other = variant(tmp_path, range(len(rows) - 50), rows)
    found = contrast_conditions([strong, other], settings=QUICK, layers=1)
    tested = [
        a["surface"]
        for a, b in zip(ROWS, rows[:-50], strict=False)
        if a == b and a["split"] == "test"
    ]
    assert [list(stored.items["surface"]) for stored in found.predictions] == [tested, tested]
    # Equal states and equal training items leave no difference at all.
    assert np.array_equal(*(stored.probes["layers 1"] for stored in found.predictions))
    account = codes(found)["matched-on-shared-items"]
    assert f"{len(tested)} test" in account
    assert "Disagreement on the pos rules out 1." in account
    assert outcome(undrawn(found, tmp_path / "r"), strong, other).status == "reproduced"
    audited = run_audit([strong, other], settings=Settings(draws=99, c=0.1, k=1))
    assert (audited.contrasts, "strong and other" in codes(audited)["not-contrasted"]) == ([], True)


def test_a_run_warns_where_only_the_training_items_differ(strong, tmp_path):
    other = variant(tmp_path, [i for i, r in enumerate(ROWS) if r["split"] != "train" or i % 2])
    found = run_audit([strong, other], settings=Settings(draws=99, c=0.1, k=1))
    assert (len(found.contrasts), "training-differs" in codes(found)) == (1, True)


def test_splits_that_would_leak_are_refused(strong, tmp_path):
    swap = {"train": "test", "dev": "dev", "test": "train"}
    other = variant(tmp_path, rows=[row | {"split": swap[row["split"]]} for row in ROWS])
    with pytest.raises(InputError, match=r"share no test item.*would leak"):
        contrast_conditions([strong, other], settings=QUICK)
    leaky = [row | {"split": SPLITS[i % 5]} for i, row in enumerate(ROWS)]
    pair = [synthetic.bundle(tmp_path / f"{n}.h5", leaky[:n], STRONG[:n]) for n in (300, 400)]
    with pytest.raises(InputError, match="would be both trained on and tested"):
        contrast_conditions(pair, settings=QUICK)


def test_bundles_with_nothing_in_common_are_refused(strong, tmp_path):
    for name, change, message in [
        ("words", lambda row: {"surface": f"ال{row['surface']}"}, "share no item"),
        ("labels", lambda row: {"pos": row["pos"][0]}, "none of their shared items the same pos"),
    ]:
        other = synthetic.bundle(tmp_path / f"{name}.h5", [r | change(r) for r in ROWS], STRONG)
        with pytest.raises(InputError, match=message):
            contrast_conditions([strong, other], settings=QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "That is one condition"),
        (["--layers", "1", "--layers", "-2"], "That is one condition"),
        (["--layers", "1", "--layers", "3"], "has no layer 3"),
        (["--layers", "1", "--layers", "six"], "'six' is not a layer"),
        (["--layers", "1", "--layers", "2", "--k", "2"], "needs --layers best"),
        (["--site", "attn", "--site", "mlp"], "has no /states/*/attn"),
        (["--k", "1,2", "--target", "case"], "no column 'case'"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(audit, strong, tmp_path, options, message):
    assert message in audit("contrast", strong, *options, "-o", tmp_path / "r", status=2).stderr
    assert not (tmp_path / "r").exists()


def test_all_pairs_of_all_targets_are_one_family(strong, weak):
    settings = Settings(draws=99, c=0.1, targets=["pos", "gender"])
    found = contrast_conditions([strong, weak], settings=settings, layers=["best", 1])
    assert [row.target for row in found.contrasts] == ["pos"] * 6 + ["gender"] * 6
    # The swaps are raised to 959, or no pair could pass Holm's first step.
    assert min(row.p_holm for row in found.contrasts) == pytest.approx(12 * 2 / 960)
    assert len({(row.target, row.name) for row in found.conditions}) == 8
    assert "contrasts" in found.figures


@pytest.fixture(scope="module")
def audited(strong, weak):
    return run_audit([strong, weak], settings=QUICK)


def test_a_run_has_the_same_contrast_and_says_which_layers_share_the_peak(audited, strong, weak):
    assert audited.contrasts == contrast_conditions([strong, weak], settings=QUICK).contrasts
    assert [peak.layers for peak in audited.peaks] == [(1, 2), (0,)]
    for row, (low, high) in zip(audited.layers, audited.peaks[0].band, strict=False):
        assert low < row.score.macro_f1_interval[0] < row.score.macro_f1_interval[1] <= high
    headlines = [a.headline for s in outline_of(audited).sections for a in s.answers]
    assert "strong, part of speech: layers 1 and 2 can't be told from the best." in headlines
    assert "weak, part of speech: layer 0 is better than every other." in headlines
    labels = [line.get_label() for line in audited.figure("layers").axes[0].lines]
    assert {"strong", "weak"} <= set(labels)


def test_runs_of_layers_are_named_by_their_ends():
    assert layer_runs([0, 1, *range(4, 11), 13]) == "layers 0, 1, 4 to 10 and 13"


def test_a_forged_contrast_or_peak_is_caught_with_or_without_the_bundles(
    audited, strong, weak, tmp_path, values_only
):
    report = undrawn(audited, tmp_path / "r")
    assert outcome(report, strong, weak).status == "reproduced"
    assert outcome(report, weak).status == "partly reproduced", outcome(report, weak).describe()
    forgeries = {
        r"contrasts\[0\]\.verdict": lambda f: put(f.contrasts, 0, verdict="equivalent"),
        r"peaks\[0\]\.layers": lambda f: put(f.peaks, 0, layers=(1,)),
        r"conditions\[1\]\.macro_f1": lambda f: put(f.conditions, 1, score__macro_f1=0.9),
    }
    for number, (pattern, change) in enumerate(forgeries.items()):
        assert_caught(outcome(edited_findings(report, tmp_path / str(number), change)), pattern)
    hidden = edited_findings(report, tmp_path / "h", lambda f: f.contrasts.clear())
    assert_caught(outcome(hidden, strong, weak), "contrasts lacks")


def test_a_contrast_is_reproduced_from_a_deposit_of_rounded_states(strong, weak, tmp_path):
    contrast_conditions([strong, weak], tmp_path / "r", QUICK)
    assert outcome(tmp_path / "r", weak).status == "partly reproduced"
    pack_deposit([strong, weak, tmp_path / "r"], tmp_path / "d", float16=True)
    with open_bundle(tmp_path / "d/strong.h5") as copy:
        assert copy.outline()["dtype"] == "float16"
    result = outcome(tmp_path / "d")
    assert (result.succeeded, result.refitted > 0) == (True, True), result.describe()
