"""The wug test: its words, and its verdicts on models whose knowledge is planted."""

import json
import re

import pytest

from tests.planted_agreement import agreeing_model
from wazn import InputError, load_report, reproduce_reports, run_audit, score_wug, wug_prompts
from wazn.builder.capture import trial
from wazn.builder.scoring.wug import FRAMES, wug_words
from wazn.lexicon.inventories import attest, load_inventories
from wazn.lexicon.plurals import PLURAL_PATTERNS, fill, scrambled_templates
from wazn.packages.tables.files import read_table

pytestmark = pytest.mark.real

COUNTS = {"nonce": 14, "real": 6}


@pytest.fixture(scope="module")
def words(camel):
    table = wug_words(**COUNTS, seed=17, lexicon=None).table
    rows = zip(*table.columns.values(), strict=True)
    return [dict(zip(table.columns, row, strict=True)) for row in rows]


def test_a_scramble_has_its_plurals_letters_and_is_no_word(words, camel):
    nonce = [word for word in words if word["lexicality"] == "nonce"]
    plurals = {(w["pattern"], w["group"]): w["surface"] for w in nonce if w["form"] == "plural"}
    assert len(plurals) == 14 * 6
    for word in nonce:
        surface, plural = word["surface"], plurals[word["pattern"], word["group"]]
        assert not camel.analyzer.analyze(surface)
        assert not attest(word["group"], load_inventories(camel))
        assert surface.endswith("ات") == (surface == plural and word["plural"] == "suffixed")
        if word["form"] == "scrambled":
            assert sorted(surface) == sorted(plural)
            assert surface[-1] == word["group"][-1] or surface[0] == plural[0] == "أ"
            assert surface != plural


def test_no_scramble_is_a_pattern_of_arabic():
    scrambles = {
        fill(t, "فعل") for pattern in PLURAL_PATTERNS for t in scrambled_templates(pattern)
    }
    real = "أفاعل مفعال فاعول فعاول فعايل تفاعل تفعال افتعل فعوال فماعل فعاميل"
    assert scrambles.isdisjoint(real.split())
    assert all(len(scrambled_templates(pattern)) >= 3 for pattern in PLURAL_PATTERNS)


def test_the_real_nouns_are_common_plurals_of_things(words):
    real = {w["surface"]: w["group"] for w in words if w["lexicality"] == "real"}
    known = {"أهداف": "هدف", "مجالس": "مجلس", "شوارع": "شارع", "مشاريع": "مشروع", "قرارات": "قرار"}
    assert known.items() <= real.items()
    assert not any(singular.endswith("ة") for singular in real.values())


@pytest.fixture(scope="module")
def report(words, audit, tmp_path_factory):
    """All three models find a long word feminine, whatever its letters' order."""
    folder = tmp_path_factory.mktemp("wug")
    long_words = {f"##{letter}": 2 for letter in "أائمويت"}
    real = {
        f"ال{w['surface']}": 9 for w in words if (w["lexicality"], w["form"]) == ("real", "plural")
    }
    suffix = long_words | real | {"##ات": 12, "الأ": 8}
    known = [w["surface"] for w in words if (w["pattern"], w["form"]) == ("مفاعل", "plural")]
    pulls = {
        "length": long_words | real,
        "suffix": suffix,
        "pattern": suffix | {f"ال{word}": 12 for word in known},
    }
    sides = [frame.feminine for frame in FRAMES], [frame.masculine for frame in FRAMES]
    others = dict.fromkeys(re.findall("[ء-ي]+", " ".join(frame.template for frame in FRAMES)), 0)
    models = [agreeing_model(folder / name, *sides, pulls[name], others) for name in pulls]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial, "_run_apart", lambda *_: None)
        patch.setattr("wazn.builder.models.user_cache_path", lambda _: folder)
        score_wug(folder / "scores", model=models, **COUNTS)
    audit("run", *(folder / "scores").glob("*.h5"), "-o", folder / "report")
    return folder / "report"


def verdicts(report, bundle):
    return {row.pattern: row.verdict for row in load_report(report).wug if row.bundle == bundle}


def supported(report, bundle):
    return {name for name, verdict in verdicts(report, bundle).items() if verdict == "supported"}


def test_beating_the_singular_by_length_or_first_letter_supports_no_pattern(report):
    rows = {row.pattern: row for row in load_report(report).wug if row.bundle == "suffix"}
    for pattern in ("أفعال", "مفاعل", "فواعل", "فعائل"):
        assert rows[pattern].over_singular_interval[0] > 0.25
        assert rows[pattern].verdict == "not-supported"
    assert supported(report, "suffix") == {"فعلات"}


def test_a_known_pattern_is_supported(report):
    assert supported(report, "pattern") == {"فعلات", "مفاعل"}


def test_a_model_that_fails_the_positive_control_is_untestable(report):
    assert set(verdicts(report, "length").values()) == {"untestable"}


def test_the_report_has_its_keys_and_reproduces(report):
    row = json.loads((report / "report.json").read_text("utf-8"))["wug"][0]
    assert {"bundle", "pattern", "over_singular", "over_scrambled", "verdict"} <= row.keys()
    (result,) = reproduce_reports(report, list(report.parent.glob("scores/*.h5")))
    assert (result.differences, result.unchecked) == ([], [])


def test_the_leads_are_means_over_roots(report):
    found = load_report(report)
    items = found.to_frame("wug-words").query("bundle == 'pattern' and pattern == 'مفاعل'")
    means = (
        items.query("lexicality == 'nonce'").pivot_table("feminine_odds", "group", "form").mean()
    )
    (row,) = (row for row in found.wug if (row.bundle, row.pattern) == ("pattern", "مفاعل"))
    assert row.over_singular == pytest.approx(means["plural"] - means["singular"])
    assert row.over_scrambled == pytest.approx(means["plural"] - means["scrambled"])


def test_a_decoder_takes_the_test_too(tiny, tmp_path):
    report = run_audit(score_wug(tmp_path / "x.h5", model=tiny("qwen2")[1], nonce=6, real=6))
    assert [row.verdict for row in report.wug] == ["untestable"] * 6


def test_the_words_are_written_as_prompts_for_patching(wazn, words, tmp_path):
    wazn("wug", "nonce", "-n", 14, "-o", tmp_path / "nonce.tsv")
    table = read_table(tmp_path / "nonce.tsv")
    assert len(table) == 14 * 6 * 4
    singular, plural = (word["surface"] for word in words[:2])
    first = [table[name][0] for name in ("base", "source", "base_answer", "source_answer")]
    assert first == [
        *(f"تحدث عن [MASK] ال{noun} أمس." for noun in (singular, plural)),
        "هذا",
        "هذه",
    ]
    with pytest.raises(InputError, match="at least 6"):
        wug_prompts("real", tmp_path / "few.tsv", count=2)
