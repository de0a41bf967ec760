"""The methods paragraph and the table of verdicts say what this very run did and found."""

import re
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

import wazn
from tests import synthetic
from tests.audit.test_patching_audit import made_up_bundle
from tests.forging import outcome
from tests.latex import compiled
from wazn.audit.questions import answer_questions
from wazn.packages.report.findings import Findings
from wazn.packages.report.findings.common import FOLD_WIDENING
from wazn.packages.report.findings.scoring import ScoredPairs, ScoredWug
from wazn.reports.folder import write_report
from wazn.reports.outline import outline_of
from wazn.reports.paper.table import MOST_LINES
from wazn.reports.render.markup import buckwalter
from wazn.reports.report import Report

pytestmark = pytest.mark.usefixtures("blank_figures")

QUICK = wazn.Settings(k=1, c=1, draws=99)
FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    rows = synthetic.words(50)
    rows = [row | {"variety": "egy" if i % 3 else "msa"} for i, row in enumerate(rows)]
    path, states = tmp_path_factory.mktemp("paper") / "pos.h5", synthetic.states(rows, (0, 3, 0))
    return synthetic.bundle(path, rows, states, model="openai-community/gpt2")


@pytest.fixture(scope="module")
def plain(bundle):
    return wazn.run_audit(bundle, settings=QUICK)


def scored(**scores):
    """The report of some scores, with no model."""
    found = Report(settings={"margin": 0.02, "draws": 99, "seed": 17}, **scores)
    answer_questions(found)
    return found


def scored_pairs(name, conditions, accuracy=0.9, size=12):
    count, rng = conditions * size, np.random.default_rng(0)
    good, bad = ([f"{i} {'ab'[(i + side) % 2]}" for i in range(count)] for side in (0, 1))
    named = [f"condition {i // size}" for i in range(count)]
    leads, ties = (accuracy - rng.random(count)).tolist(), [0.0] * count
    return ScoredPairs(name, good, bad, named, good, leads, ties, ties, ties)


def scored_wug():
    rng = np.random.default_rng(0)
    rows = [
        (form, form, pattern, plural, "nonce", str(root), "frame", rng.normal() + 3 * (i == 2))
        for pattern, plural in [("فعلات", "suffixed"), ("أفعال", "broken")]
        for root in range(12)
        for i, form in enumerate(["singular", "scrambled", "plural"])
    ]
    return ScoredWug("model", *map(list, zip(*rows, strict=True)))


def test_the_paragraph_gives_the_runs_own_figures(plain):
    (sample,), text = plain.samples, plain.methods()
    assert "GPT-2 (openai-community/gpt2, states captured by another tool)" in text
    assert (
        "part of speech (ADJ, NOUN, VERB) on the split that came with the data "
        f"({sample.train} train, {sample.dev} dev and {sample.test} test items); no root of"
    ) in text
    assert f"jackknife over {sample.test_groups} clusters" in text
    assert f"wazn {plain.environment['wazn']}" in text
    assert f"NumPy {np.__version__}" in text


@pytest.mark.parametrize(
    ("change", "comes", "goes"),
    [
        ({"folds": 3}, f"by a factor of {FOLD_WIDENING}", "the split that came with the data"),
        ({"folds": 4}, "in 4 folds", "3 folds"),
        ({"c": None}, "penalty chosen by log loss on dev", "C = 1"),
        ({"c": None}, "also under the penalties next to", "C = 1"),
        ({"probe": "ridge"}, "ridge classifier, with its penalty chosen by macro-F1", "L2-"),
        ({"probe": "ridge", "alpha": 50}, "α = 50", "L2-"),
        ({"rank_by": "cka"}, "CKA with train's labels", "own probes' macro-F1"),
        ({"k": (1, 2)}, "corrects for the 2 tests", "judged separately"),
        ({"k": 2}, "all 3 sets of 2", "single layers"),
        ({"margin": 0.05}, "gain of 5 points", "gain of 2 points"),
        ({"draws": 199, "seed": 3}, "(199 draws)", "seed 17"),
        ({"targets": "gender"}, "gender (f, m)", "part of speech"),
        ({"keep": {"pos": "NOUN,VERB"}}, "items whose pos is NOUN or VERB", "ADJ"),
        ({"merge": {"N": "ADJ,NOUN"}}, "class N merges ADJ and NOUN", "(ADJ, NOUN, VERB)"),
        ({"thorough": True}, "(Voita and Titov, 2020)", "Hewitt and Liang"),
        ({"train_on": "variety=egy"}, "trained on variety=egy and tested on the other", "Holm"),
    ],
)
def test_the_paragraph_changes_with_the_run(bundle, plain, change, comes, goes):
    text = wazn.run_audit(bundle, settings=replace(QUICK, **change)).methods()
    assert comes in text
    assert comes not in plain.methods()
    assert goes not in text


def test_it_owns_up_to_what_was_left_out_and_to_a_leak(tmp_path):
    rows = synthetic.words(60)
    states = synthetic.states(rows, (0, 3))
    rows[0] |= {"pos": "RARE"}
    rows[-1] |= {"root": "", "lemma": "", "surface": "ءءء"}
    path = synthetic.bundle(tmp_path / "a.h5", rows, states, folds=True)
    found = wazn.run_audit(path, settings=replace(QUICK, folds=3))
    assert f"1 of {len(rows)} items are left out, since their root is unknown" in found.methods()
    assert f"each of {len(rows) - 1} items once" in found.methods()
    for text in (found.methods(), outline_of(found).paper.table.caption):
        assert "leave out RARE (1 test item), too rare to score" in text
    rows = [row | {"split": ("train", "dev", "test")[i % 3]} for i, row in enumerate(rows)]
    found = wazn.run_audit(synthetic.bundle(tmp_path / "b.h5", rows, states), settings=QUICK)
    assert "roots are not known to be held out" in found.methods()
    for text in (found.methods(), outline_of(found).paper.table.caption):
        assert "The split leaks" in text


@pytest.fixture(scope="module")
def kinds(bundle, plain, tmp_path_factory):
    """A report of each kind, but for the slow ones, whose own tests check their paragraphs."""
    folder = tmp_path_factory.mktemp("kinds")
    lines = (f"{i % 2},{i // 2},{i % 2},{i % 3 % 2},{i % 5 % 2}\n" for i in range(60))
    (folder / "t.csv").write_text("label,group,selected,one,two\n" + "".join(lines))
    return {
        "run": plain,
        "transfer": wazn.run_audit(bundle, settings=replace(QUICK, train_on="variety=egy")),
        "contrast": wazn.contrast_conditions(bundle, settings=QUICK, layers=[0, "best"]),
        "compare": wazn.compare_predictions(folder / "t.csv", settings=QUICK, metric="accuracy"),
        "claims": wazn.check_claims("geometry-pilot"),
        "patching": wazn.run_audit(made_up_bundle(folder / "patched.h5")),
        "pairs": scored(scored_pairs=[scored_pairs("a", 2), scored_pairs("b", 2, 0.5)]),
        "wug": scored(scored_wug=[scored_wug()]),
    }


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        ("run", "(Hewitt et al., 2021)", "Schuirmann"),
        ("transfer", "weighted to one mix of classes", "Schuirmann"),
        ("contrast", "no root of a test item", "Hewitt"),
        ("compare", "2 controls (one, two), taken as a random sample, in accuracy", "probe"),
        ("claims", "are possible and agree", "jackknife"),
        ("patching", "(Belrose et al., 2023)", "permutation"),
        ("pairs", "for 6 tests (Holm, 1979)", "probe"),
        ("wug", "2 plural patterns with 12 invented roots", "probe"),
    ],
)
def test_each_kind_of_report_describes_itself_and_lists_every_verdict(kinds, kind, said, unsaid):
    found = kinds[kind]
    assert said in found.methods()
    assert unsaid not in found.methods()
    cited = set(re.findall(r"\\citep\{(.*?)\}", found.methods("latex")))
    assert cited == set(re.findall(r"@\w+\{(.*),", found.methods("bibtex")))
    lists = (getattr(found, f.name) for f in fields(Findings) if f.name != "patching_preferences")
    rows = [row for value in lists if isinstance(value, list) for row in value]
    rows += [row for row in found.patching_preferences if row.verdict == "untestable"]
    if verdicts := sorted(row.verdict for row in rows if getattr(row, "verdict", None)):
        assert sorted(found.to_frame("verdicts")["verdict"].dropna()) == verdicts


@pytest.mark.parametrize("kind", ["run", "transfer", "contrast", "compare", "pairs"])
def test_every_difference_is_its_score_less_its_base(kinds, kind):
    table = kinds[kind].to_frame("verdicts").dropna(subset="base")
    assert table["delta"].tolist() == pytest.approx((table["score"] - table["base"]).tolist())
    assert (table["interval_low"] <= table["delta"]).all()
    assert (table["delta"] <= table["interval_high"]).all()


def test_too_many_rows_are_counted_in_the_table_and_kept_in_its_file():
    found = scored(scored_pairs=[scored_pairs("a", 67)])
    overall, by_condition = outline_of(found).paper.table.panels
    assert (len(overall.rows), by_condition.rows) == (1, [])
    count = sum(row.verdict == "inconclusive" for row in found.preferences[1:])
    assert re.search(rf"67 rows, not shown \(.*{count} inconclusive", by_condition.heading)
    assert len(found.to_frame("verdicts")) == 68 > MOST_LINES


@pytest.mark.parametrize("method", [1, 2])
def test_an_earlier_method_is_not_described_as_todays(method, tmp_path):
    found = wazn.load_report(FORMATS / str(method) / "report.zip")
    with pytest.raises(wazn.InputError, match=f"of method {found.method}, and this wazn can"):
        found.methods()
    write_report(found, tmp_path)
    assert not [*tmp_path.glob("methods.*"), *tmp_path.glob("tables/verdicts.*")]
    assert "For a paper" not in (tmp_path / "report.html").read_text("utf-8")


def test_a_report_holds_its_paper(report):
    found = wazn.load_report(report)
    for file, form in [("md", "markdown"), ("tex", "latex"), ("bib", "bibtex")]:
        assert (report / f"methods.{file}").read_text("utf-8") == found.methods(form)
    page = (report / "report.html").read_text("utf-8")
    assert re.search('<p id="methods">We study .* Holm&#39;s method', page)
    assert f"{100 * found.comparisons[0].gain.delta:+.1f}" in page.partition('id="verdicts"')[2]


def test_names_show_everywhere_and_the_report_reproduces(bundle, audit, tmp_path):
    names = ["gpt2=Tiny model", "POS=word class", "noun=substantive", "nothing=x"]
    options = [word for name in names for word in ("--name", name)]
    result = audit("run", bundle, "-o", tmp_path / "r", "--k", 1, "--c", 1, "--draws", 99, *options)
    assert "--name is ignored for what the report lacks: nothing." in result.stderr
    found = wazn.load_report(tmp_path / "r")
    assert "Tiny model (openai-community/gpt2" in found.methods()
    assert "word class (ADJ, substantive, VERB)" in found.methods()
    page = (tmp_path / "r/report.html").read_text("utf-8")
    assert "<h1>Word class in Tiny model</h1>" in page
    assert not re.search("NOUN|GPT-2|part of speech", page + result.stdout)
    assert "substantive" in (tmp_path / "r/tables/confusion.tex").read_text("utf-8")
    (axes,) = found.figure("layers").axes
    assert (axes.get_title(), axes.get_legend_handles_labels()[1][0]) == (
        "word class",
        "Tiny model",
    )
    assert "NOUN" in found.predictions[0].classes
    assert outcome(tmp_path / "r", bundle).status == "reproduced"


def test_a_bundle_is_named_by_its_file_and_two_classes_never_look_alike(plain):
    names = {"pos.h5": "Mine", "ADJ": "NOUN"}
    text = replace(plain, settings=plain.settings | {"names": names}).methods()
    assert "We study Mine (" in text
    assert "part of speech (NOUN (ADJ), NOUN, VERB)" in text


def test_another_tools_systems_take_names(kinds):
    found = kinds["compare"]
    named = replace(found, settings=found.settings | {"names": {"Selected": "Ours", "one": "LSTM"}})
    assert "Ours against the mean of 2 controls (LSTM, two)" in named.methods()
    assert named.to_frame("verdicts")["row"].tolist() == ["Ours", "Ours vs. LSTM", "Ours vs. two"]


@pytest.mark.parametrize("names", [{"a": " "}, {"": "b"}, {"a": 1}, "a=b"])
def test_a_name_needs_both_its_sides(names):
    with pytest.raises(wazn.InputError, match="an old name and a new one"):
        wazn.Settings(names=names)


AWKWARD = {
    "NOUN": "اِسْم، جمع",
    "VERB": r"$x^$ \input{a} 50% #1 & <b>*c*</b> [d](e) a--b `f`",
    "pos": "a_very_long_name_of_a_column/with_no_space_in_it_at_all " * 2,
}


def test_users_text_stays_text(plain):
    found = replace(plain, settings=plain.settings | {"names": AWKWARD})
    _, paragraph, *_ = MarkdownIt("gfm-like", {"linkify": False}).parse(found.methods())
    (text,) = paragraph.children
    assert all(name.strip() in text.content for name in AWKWARD.values())
    assert r"\waznarabic{اِسْم}{Aisom}, \waznarabic{جمع}{jmE}" in found.methods("latex")


@pytest.mark.real
def test_buckwalter_is_camels():
    from camel_tools.utils.charmap import CharMapper

    letters = "".join(map(chr, [*range(0x621, 0x63B), *range(0x640, 0x653), 0x670, 0x671]))
    assert buckwalter(letters + "پچڤگ") == CharMapper.builtin_mapper("ar2bw")(letters + "پچڤگ")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles_and_fits_the_acls_column_or_page(kinds, plain, tmp_path):
    awkward = replace(plain, settings=plain.settings | {"names": AWKWARD})
    longest = scored(scored_pairs=[scored_pairs("a", MOST_LINES - 5)])
    log = compiled([*kinds.values(), awkward, longest], tmp_path)
    assert not re.findall(r"Overfull.*|Float too large.*|Missing character.*", log)
    assert r"\begin{table}" in (tmp_path / "0/verdicts.tex").read_text("utf-8")
