"""The study's analyses, on planted structure."""

import json

import numpy as np
import pytest

from wazn.audit.fitting.study.similarity import debiased_gram
from wazn.audit.reproduce import reproduce_reports
from wazn.audit.run import run_audit
from wazn.audit.settings import Settings
from wazn.builder.data.items import prepare_items
from wazn.packages.bundle import Contents, write_bundle
from wazn.packages.tables.table import Table
from wazn.reports.names import Names
from wazn.reports.sections.study.sentences import answers

WIDTH, ROOTS, PATTERNS = 60, 60, 8
NOISE, ROOT, PATTERN, APART, SHARED, CURVED = range(6)
ALIGNMENT = {"fertility": 2.5, "boundary_f1": 0.41, "morpheme_f1": 0.32, "coverage": 0.23}


def planted_study(path, seed=0, accuracy=(0.4, 0.7), alignment=ALIGNMENT):
    """Six layers, each with one kind of structure; the attention sites hold noise."""
    rng, letters = np.random.default_rng(0), "بجدرز"
    triples = rng.permutation([[a, b, c] for a in range(5) for b in range(5) for c in range(5)])
    roots = triples[: ROOTS + 30]
    root, pattern = np.divmod(np.arange(len(roots) * PATTERNS), PATTERNS)
    names = ["".join(letters[i] for i in own) for own in roots[root]]
    stimuli = {
        "surface": [f"w{i}" for i in rng.permutation(len(root))],
        "root": names,
        "pattern": [f"p{i}" for i in pattern],
        "lexicality": ["nonce" if i < ROOTS else "real" for i in root],
        **{f"radical{n + 1}": [name[n] for name in names] for n in range(3)},
    }
    words = prepare_items(Table(stimuli), target="pattern", shares=(60, 10, 30))
    count, rng = len(words), np.random.default_rng(seed)
    items = words.take([*range(count)] * 2).with_columns(
        kind=["word"] * count + ["apply"] * count,
        prompt=[
            *words["surface"],
            *(f"{r} {p}" for r, p in zip(names, words["pattern"], strict=True)),
        ],
        word_tokens=["3"] * count + [""] * count,
    )
    root_code = np.eye(WIDTH)[roots[root] + [0, 5, 10]].sum(axis=1)
    pattern_code = np.eye(WIDTH)[20 + pattern]
    states = rng.normal(size=(6, count, WIDTH)) / 8
    states[ROOT] += root_code
    states[PATTERN] += pattern_code
    states[APART] += root_code + pattern_code
    states[SHARED] += root_code + np.eye(WIDTH)[pattern]
    # The pattern is in which feature is large, whatever its sign: no linear probe can read it.
    states[CURVED] += 3 * pattern_code * rng.choice([-1, 1], (count, 1))
    right = rng.random(count) < np.where(root < ROOTS, *accuracy)
    asked = rng.normal(size=states.shape) / 8
    asked[4:, :, 0] += right
    views = {
        "word-last/mlp": np.hstack([states, asked]),
        "word-last/attn": rng.normal(size=(6, 2 * count, WIDTH)),
    }
    provenance = {"recipe": {"study": {"nonce": ROOTS}, "target": "pattern"}}
    provenance["tokenizer"] = {"alignment": alignment}
    with write_bundle(
        path, Contents(items, range(2 * count), provenance, list(views), 6, WIDTH)
    ) as writer:
        marks = dict.fromkeys(
            ("strict", "letters", "lenient", "first_token_correct"), right.astype("u1")
        )
        writer.append_behaviour(
            "all", marks | {"item": count + np.arange(count), "expected_logprob": right - 2.0}
        )
        writer.append(views)
    return path


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return planted_study(tmp_path_factory.mktemp("study") / "a.h5")


@pytest.fixture(scope="module")
def found(bundle):
    unusable = {"fertility": "<b>", "coverage": [1], "boundary_f1": True}
    other = planted_study(bundle.with_name("b.h5"), seed=1, accuracy=(0, 0.02), alignment=unusable)
    settings = Settings(site="mlp", c=0.01, thorough=True)
    return run_audit([bundle, other], bundle.with_name("report"), settings)


def test_the_paper_gives_the_roots_split_and_score(found):
    root, table = curve(found, "root"), found.to_frame("verdicts")
    score = root.points[root.peak_layer].score
    assert f"is tested on {score.tested} words of new patterns" in found.methods()
    assert table.loc[0, ["row", "score", "base"]].tolist() == [
        *("root, nonce", score.macro_f1, root.text_macro_f1)
    ]


def curve(found, target, kind="word"):
    return next(
        c
        for c in found.curves
        if (c.bundle, c.target, c.kind, c.lexicality) == ("a", target, kind, "nonce")
    )


def above_chance(curve):
    return [point.layer for point in curve.points if point.p_chance < 0.002]


def test_the_root_and_its_radicals_are_found_where_they_were_planted(found):
    assert curve(found, "root").held_out == "pattern"
    for target in ("root", "radical1", "radical2", "radical3"):
        assert above_chance(curve(found, target)) == [ROOT, APART, SHARED]


def test_the_pattern_is_found_where_it_was_planted_and_not_in_the_other_prompts(found):
    assert above_chance(curve(found, "pattern")) == [PATTERN, APART, SHARED]
    assert above_chance(curve(found, "pattern", "apply")) == []
    assert curve(found, "pattern", "apply").text_macro_f1 == 1


def test_each_curve_has_its_peak_and_the_models_are_contrasted(found):
    assert len(found.peaks) == len(found.curves)
    for row, peak in zip(found.curves, found.peaks, strict=True):
        scores = [point.score.macro_f1 for point in row.points]
        assert np.argmax(scores) in peak.layers
        assert all(low <= f1 <= high for f1, (low, high) in zip(scores, peak.band, strict=True))
    root = curve(found, "root")
    assert found.to_frame("peaks")["peak"][0] == f"layers {ROOT} and {APART}"
    assert [(row.target, row.a[0], row.b[0]) for row in found.contrasts] == [
        ("root", "a", "b"),
        ("pattern", "a", "b"),
    ]
    assert found.conditions[0].score == root.points[root.peak_layer].score
    assert not {row.verdict for row in found.contrasts} & {"better", "worse"}


def test_a_non_linear_code_is_found_by_the_follow_up_alone(found):
    scores = {one.layer: one.score.macro_f1 for one in curve(found, "pattern").follow_ups}
    assert scores[CURVED] > 0.4
    assert scores[NOISE] < 0.25


def test_shared_directions_are_told_from_separate_ones(found):
    apart, shared = found.entanglement[APART], found.entanglement[SHARED]
    assert (shared.p_above, shared.overlap > shared.null_interval[1]) == (0.01, True)
    assert apart.p_above > 0.5
    assert min(shared.angles) < min(apart.angles)
    assert apart.pattern.erased.macro_f1 > 0.95
    assert shared.pattern.erased.macro_f1_interval[1] < shared.pattern.control.macro_f1
    assert apart.root.erased.macro_f1 > apart.root.intact.macro_f1 - 0.05


def test_right_and_wrong_answers_part_where_planted_or_are_too_few(found):
    assert above_chance(curve(found, "correct", "apply")) == [4, 5]
    assert [n.bundle for n in found.warnings if n.code == "too-few-answers"] == ["b", "b"]


def test_the_gap_between_real_and_nonce_has_an_interval_around_the_truth(found):
    rows = {
        (r.bundle, r.lexicality): r
        for r in found.behaviour
        if (r.measure, r.pattern) == ("strict", None)
    }
    for key, truth in [("nonce", 0.4), ("real", 0.7), ("real − nonce", 0.3)]:
        assert rows["a", key].interval[0] < truth < rows["a", key].interval[1] < truth + 0.15
    assert rows["b", "nonce"].value == 0 < rows["b", "nonce"].interval[1]


def test_the_table_of_models_has_the_tokenizer_beside_probes_and_answers(found):
    models = found.to_frame("models").set_index("bundle")
    assert models.loc["a", list(ALIGNMENT)].to_dict() == ALIGNMENT
    assert models.loc["b", list(ALIGNMENT)].isna().all()
    for target in ("root", "pattern"):
        own = curve(found, target)
        assert models.loc["a", target] == own.points[own.peak_layer].score.macro_f1
    exact = models[["nonce_exact", "real_exact"]].to_numpy()
    np.testing.assert_allclose(exact, [[0.4, 0.7], [0, 0.02]], atol=0.07)


def test_cka_matches_like_layers_across_models_and_nothing_else(found):
    across = next(pair for pair in found.similarities if pair.first != pair.second)
    cka = np.array(across.cka)
    assert min(cka[ROOT, ROOT], cka[PATTERN, PATTERN]) > 5 * across.null_maximum
    assert max(cka[ROOT, PATTERN], cka[NOISE, NOISE]) <= across.null_maximum


def test_cka_uses_song_et_als_unbiased_hsic():
    X, Y = np.random.default_rng(0).normal(size=(2, 9, 4))

    def hsic(A, B):
        K, L = (M @ M.T * (1 - np.eye(9)) for M in (A, B))
        return np.trace(K @ L) + K.sum() * L.sum() / (8 * 7) - 2 * (K @ L).sum() / 7

    assert np.vdot(debiased_gram(X), debiased_gram(Y)) == pytest.approx(
        hsic(X, Y) / np.sqrt(hsic(X, X) * hsic(Y, Y))
    )


def test_the_report_has_every_figure_keeps_the_cautions_and_reproduces(found, bundle):
    folder = bundle.with_name("report")
    figures = {path.stem for path in folder.glob("figures/*.svg")}
    assert figures == {
        "root",
        "radicals",
        "pattern",
        "answers-part",
        "subspaces",
        "behaviour",
        "cka",
        "contrasts",
        "transfer-1",
        "transfer-2",
    }
    page = (folder / "report.html").read_text("utf-8")
    for words in (
        "show that the information is absent",
        "memorised words or has learnt a rule",
        "show that their size is the cause",
        "positive control",
    ):
        assert words in page
    (result,) = reproduce_reports(folder, [bundle])
    assert (result.differences, result.flipped, result.without_bundle) == ([], 0, ["b"])
    assert result.refitted > 5_000


def test_the_default_gives_the_same_answers_from_fewer_probes(found, bundle):
    default = run_audit(bundle, settings=Settings(site="mlp", c=0.01))
    assert [(c.kind, c.lexicality, c.target) for c in default.curves] == [
        ("word", "nonce", "root"),
        ("word", "nonce", "pattern"),
        ("apply", "nonce", "correct"),
        ("apply", "real", "correct"),
    ]
    assert not default.similarities
    assert not any(c.follow_ups for c in default.curves)
    said = list(answers(default, Names(default)))
    assert len(said) == 5
    assert said == list(answers(found, Names(found)))[:5]


def test_no_panel_compares_a_model_with_itself(found):
    panel, _colour_bar = found.figure("cka").axes
    assert (panel.get_ylabel(), panel.get_xlabel()) == ("a", "b")


@pytest.mark.usefixtures("blank_figures")
def test_a_target_gets_the_usual_audit_on_the_word_prompts_alone(audit, bundle, tmp_path):
    audit("run", bundle, "-o", tmp_path / "r", "--target", "pattern", "--k", 1, "--draws", 99)
    sample = json.loads((tmp_path / "r/report.json").read_text("utf-8"))["samples"][0]
    assert sample["train"] + sample["dev"] + sample["test"] == (ROOTS + 30) * PATTERNS
