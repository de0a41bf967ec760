"""Verdicts on minimal pairs: a model that agrees passes, and one that only seems to doesn't."""

import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from tests.planted_agreement import agreeing_model
from wazn import InputError, load_report, pack_deposit, reproduce_reports, run_audit, score_pairs
from wazn.audit.inference.shares import clustered_share
from wazn.audit.questions.preferences import judge_pairs
from wazn.audit.questions.preferences.blind_rules import taste
from wazn.audit.settings import Settings
from wazn.builder.capture import trial
from wazn.packages.report.findings.scoring import ScoredPairs
from wazn.packages.sealing import seal
from wazn.packages.sealing.signatures import load_signer
from wazn.reports.folder import write_report

STEMS = ["".join(letters) for letters in permutations("بجدرس", 3)]
MASCULINE = [f"{stem}ي" for stem in STEMS]
FEMININE = [f"{word}ة" for word in MASCULINE]
IS_FEMININE = [row % 5 == 0 for row in range(len(STEMS))]
"""Four nouns in five are masculine."""


def sentence_pairs():
    for row, feminine in enumerate(IS_FEMININE):
        words = [MASCULINE[row], FEMININE[row]][:: -1 if feminine else 1]
        noun = STEMS[-1 - row] + ("ة" if feminine else "ق")
        good, bad = (f"هنا {noun} {word}." for word in words)
        condition = "feminine" if feminine else "masculine"
        yield {"good": good, "bad": bad, "word_index": 2, "condition": condition, "third": row % 3}


MODELS = {
    "agrees": {"pulls": {"##ة": 6, "هنا": -3}},
    "likes-masculine": {"likes": dict.fromkeys(MASCULINE, 2)},
    # With no context it likes the feminine, so that baseline alone wouldn't catch it.
    "likes-masculine-in-sentences": {"pulls": {"هنا": -6}, "likes": dict.fromkeys(FEMININE, 1)},
    "likes-the-attested-words": {
        "likes": {pair["good"].split()[2].strip("."): 2 for pair in sentence_pairs()}
    },
}


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("preferences")
    pairs = folder / "pairs.jsonl"
    pairs.write_text("".join(json.dumps(pair) + "\n" for pair in sentence_pairs()))
    models = [agreeing_model(folder / n, FEMININE, MASCULINE, **MODELS[n]) for n in MODELS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial, "_run_apart", lambda *_: None)
        patch.setattr("wazn.builder.models.user_cache_path", lambda _: folder)
        score_pairs(pairs, folder / "scores", model=models)
    return [folder / "scores" / f"{name}.h5" for name in MODELS]


@pytest.fixture(scope="module")
def judged(bundles, audit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("judged") / "report"
    shown = audit("run", *bundles, "-o", folder, "--draws", 999).output
    return folder, load_report(folder), shown


def rows_of(report, bundle):
    return {row.condition: row for row in report.preferences if row.bundle == bundle}


def test_a_model_that_agrees_is_supported(judged):
    rows = rows_of(judged[1], "agrees")
    assert {
        name: (row.accuracy, row.verdict) for name, row in rows.items() if name != "masculine"
    } == {
        None: (1, "supported"),
        "feminine": (1, "supported"),
    }
    rules = {rule.name: rule.accuracy for rule in rows[None].baselines}
    expected = {"chance": 0.5, "shorter": 0.8, "no-context": 0.5, "taste": 0.8**2 + 0.2**2}
    assert rules == pytest.approx(expected)
    # In that condition alone, the shorter form is always right.
    assert rows["masculine"].verdict == "untestable"


@pytest.mark.parametrize("impostor", list(MODELS)[1:])
def test_a_model_that_only_likes_some_forms_beats_chance_and_is_refused(impostor, judged):
    rows = rows_of(judged[1], impostor)
    assert rows[None].interval[0] > 0.6
    assert "supported" not in {row.verdict for row in rows.values()}


def test_any_column_can_choose_the_pairs_or_be_the_conditions(bundles):
    settings = Settings(keep={"third": "0,2"}, by="condition,third")
    rows = rows_of(run_audit(bundles[1], settings=settings), "likes-masculine")
    assert {name: (row.pairs, row.accuracy) for name, row in rows.items()} == {
        None: (40, 0.8),
        **{f"feminine, third={third}": (4, 0) for third in (0, 2)},
        **{f"masculine, third={third}": (16, 1) for third in (0, 2)},
    }


def test_the_models_are_contrasted(judged):
    verdicts = {(row.a, row.b): row for row in judged[1].contrasts}
    assert len(verdicts) == 6
    better = verdicts["agrees", "likes-masculine"]
    assert (better.verdict, better.gain.delta) == ("better", pytest.approx(0.2))
    assert "agrees is better than likes-masculine." in judged[2]


def test_the_report_has_its_keys_and_the_pairs_in_their_order(judged):
    folder, report, _ = judged
    first = json.loads((folder / "report.json").read_text("utf-8"))["preferences"][0]
    assert (first["bundle"], first["condition"], first["pairs"]) == ("agrees", None, 60)
    assert {"accuracy", "interval", "verdict"} <= first.keys()
    frame = report.to_frame("pairs").query("bundle == 'agrees'")
    assert frame["bad"].tolist() == [pair["bad"] for pair in sentence_pairs()]
    assert (frame["good_logprob"] > frame["bad_logprob"]).all()


def test_it_reproduces_alone_and_in_a_deposit(judged, bundles, tmp_path):
    deposit = pack_deposit([*bundles, judged[0]], tmp_path / "deposit", float16=True)
    for path in (judged[0], deposit):
        (result,) = reproduce_reports(path)
        assert result.differences == []
        assert bool(result.unchecked) == (path == judged[0])


@pytest.mark.usefixtures("blank_figures")
def test_an_edited_verdict_or_score_does_not_reproduce(bundles, tmp_path):
    def differences(name, **edits):
        (tmp_path / name).mkdir()
        write_report(replace(honest, **edits), tmp_path / name)
        seal(tmp_path / name, load_signer(None))
        return " ".join(reproduce_reports(tmp_path / name, bundles[1])[0].differences)

    honest = run_audit(bundles[1])
    flattering = [replace(row, verdict="supported") for row in honest.preferences]
    assert "verdict" in differences("verdict", preferences=flattering)
    (scored,) = honest.scored_pairs
    raised = replace(scored, good_logprob=[value + 0.1 for value in scored.good_logprob])
    assert "good_logprob" in differences("score", scored_pairs=[raised])
    with pytest.raises(InputError, match="columns of unlike lengths"):
        replace(scored, good=scored.good[1:])


def scored(needs_feminine, picks_feminine, groups, bundle="x"):
    """Forms of one length, and no preference without context."""
    words = [("تb", "يb") if needed else ("يb", "تb") for needed in needs_feminine]
    good, bad = ([f"{row} {pair[side]}" for row, pair in enumerate(words)] for side in (0, 1))
    leads = np.where(np.equal(needs_feminine, picks_feminine), 1.0, -1.0).tolist()
    zeros, names = [0.0] * len(good), list(map(str, groups))
    return ScoredPairs(bundle, good, bad, [""] * len(good), names, leads, zeros, zeros, zeros)


def verdict_on(pairs):
    return judge_pairs([pairs], Settings().inference).preferences[0].verdict


def test_taste_is_the_mean_accuracy_over_every_dealing_of_the_choices():
    needs, picks = [True, True, True, True, False], [True, False, True, True, False]
    dealt = np.mean([np.equal(needs, order) for order in permutations(picks)], axis=0)
    assert taste(scored(needs, picks, range(5)), np.equal(needs, picks) * 1.0) == pytest.approx(
        dealt
    )


def test_pairs_in_one_direction_or_in_few_groups_are_untestable():
    assert verdict_on(scored([False] * 200, [False] * 200, range(200))) == "untestable"
    both = [False, True] * 100
    assert verdict_on(scored(both, both, np.arange(200) // 40)) == "untestable"
    assert verdict_on(scored(both, both, np.arange(200) // 20)) == "supported"


@pytest.mark.parametrize(("share", "liking"), [(0.5, 0.5), (0.9, 0.8), (0.7, 0.95)])
def test_a_blind_model_is_seldom_supported(share, liking):
    """Each group's four pairs go the same way and get the same choice, which is the hard case."""
    rng, groups = np.random.default_rng(0), np.arange(120) // 4
    verdicts = [
        verdict_on(
            scored((rng.random(30) < share)[groups], (rng.random(30) < liking)[groups], groups)
        )
        for _ in range(100)
    ]
    assert verdicts.count("supported") <= 4


def test_the_interval_is_wilsons_for_lone_pairs_and_wider_for_copies():
    right = np.arange(200) < 150
    wilson = stats.binomtest(150, 200).proportion_ci(method="wilson")
    alone = clustered_share(right * 1.0, np.arange(200))[1]
    copied = clustered_share(np.repeat(right, 5) * 1.0, np.arange(1000) // 5)[1]
    assert alone == pytest.approx(wilson, abs=0.002)
    assert copied == pytest.approx(alone, abs=0.002)


def test_models_are_paired_by_their_sentences_and_not_by_their_rows():
    needs = np.arange(400) % 2 == 0
    first = scored(needs, needs ^ (np.arange(400) < 100), range(400), "first")
    columns = {n: cells[::-1] for n, cells in vars(first).items() if n != "bundle"}
    part = ScoredPairs("part", **{name: cells[:50] for name, cells in columns.items()})
    found = judge_pairs([first, ScoredPairs("reversed", **columns), part], Settings().inference)
    assert [(row.b, row.verdict) for row in found.contrasts] == [("reversed", "equivalent")]
    assert "first and part" in found.warnings[0].message
