"""Root spellings, patterns, nonce roots and the scoring of answers."""

import gzip
import json
import re
import unicodedata
from importlib import resources

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wazn.builder.study.roots import check_roots, load_patterns, read_roots
from wazn.lexicon.errors import LexiconError
from wazn.lexicon.inventories import attest, load_inventories
from wazn.lexicon.nonce import confirms, draw_nonce_roots, is_legal
from wazn.lexicon.patterns import Pattern, built_in_patterns
from wazn.lexicon.scoring import Marks, mark
from wazn.lexicon.transliteration import LETTERS, parse_root, to_latin
from wazn.packages.errors import InputError
from wazn.packages.spelling.keys import strip_diacritics
from wazn.packages.spelling.transliteration import SCHEMES


@pytest.fixture(scope="module")
def inventories(camel):
    return load_inventories(camel)


@pytest.fixture(scope="module")
def drawn(camel, inventories):
    return draw_nonce_roots(200, 17, built_in_patterns(), camel, inventories)


def form(name, root, script="vocalised"):
    return unicodedata.normalize("NFC", built_in_patterns([name])[0].apply(root, script))


@pytest.mark.parametrize(
    ("root", "spellings"),
    [
        (
            "قلز",
            [
                "ق.ل.ز",
                "ق-ل-ز",
                "ق ل ز",
                "قَلَزَ",
                "\u200fقـلـز",
                "q-l-z",
                "qlz",
                "Q-L-Z",
                "√q–l–z",
                "Qlz",
            ],
        ),
        ("خشع", ["x$E", "kh-sh-ʿ", "ḫšʿ", "KH-SH-3"]),
        ("ضرب", [".d_r_b", ".d r b", "Drb", "ḍ-r-b", "d\u0323rb"]),
        ("سءل", ["سأل", "s>l", "s-ʾ-l"]),
        ("مدد", ["مدّ", "م.د.د"]),
    ],
)
def test_spellings_of_a_root(root, spellings):
    assert {parse_root(text) for text in spellings} == {root}


@given(st.text(LETTERS, min_size=3, max_size=3))
def test_transliterations_read_back(root):
    from wazn.lexicon.camel import _import_offline

    _import_offline()
    from camel_tools.utils.charmap import CharMapper

    assert parse_root(to_latin(root), "scholarly") == root or "h" in to_latin(root)
    assert parse_root("-".join(to_latin(root))) == root
    assert parse_root(CharMapper.builtin_mapper("ar2bw")(root), "buckwalter") == root


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shdh", "ambiguous: it may be سهذ .* or شده"),
        ("S-H-D", r"ambiguous: it may be صحض \(buckwalter\) or سهد"),
        ("'lm", "ambiguous"),
        ("كتبت", "has 4 letters"),
        ("k-t", "has 2 letters"),
        ("كپب", "has 'پ'"),
        ("كtب", "has 't'"),
        ("k-p-b", "has 'p'"),
    ],
)
def test_a_bad_or_ambiguous_root_is_named(text, message):
    with pytest.raises(LexiconError, match=f"{text}.*{message}"):
        parse_root(text)


def test_all_thirty_patterns_put_the_radicals_where_their_names_do():
    patterns = built_in_patterns(["all"])
    assert len(patterns) == 30
    radicals = str.maketrans("فعل", "قلز")
    for pattern in patterns:
        assert pattern.apply("قلز") == pattern.wazn().translate(radicals)
        latin = pattern.apply("قلز", "transliterated")
        assert latin.lstrip("ʾ") == pattern.name.translate(str.maketrans("f3l", "qlz")).lstrip("ʾ")
        consonants = to_latin(strip_diacritics(pattern.apply("قلز")))
        assert re.sub("[^btdfklmnqsz]", "", consonants.replace("ة", "")) == re.sub(
            r"(.)\1", r"\1", re.sub("[^btdfklmnqsz]", "", latin)
        )


def test_the_plans_own_examples():
    assert [form(name, "قلز", "transliterated") for name in ("fa3ala", "maf3uul")] == [
        "qalaza",
        "maqlūz",
    ]
    assert len({pattern.wazn("unvocalised") for pattern in built_in_patterns()}) == 10


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "root", "bare", "latin"),
    [
        ("ifta3ala", "صدم", "اصطدم", "iṣṭadama"),
        ("ifta3ala", "زحم", "ازدحم", "izdaḥama"),
        ("ifta3ala", "طلع", "اطلع", "iṭṭalaʿa"),
        ("ifta3ala", "تبع", "اتبع", "ittabaʿa"),
        ("ifta3ala", "ذخر", "ادخر", "iddaḫara"),
        ("ifti3āl", "ضرب", "اضطراب", "iḍṭirāb"),
        ("mufta3il", "زهر", "مزدهر", "muzdahir"),
    ],
)
def test_form_viii_assimilates_as_real_words_do(camel, name, root, bare, latin):
    assert (form(name, root, "unvocalised"), form(name, root, "transliterated")) == (bare, latin)
    assert camel.analyzer.analyze(bare)


@pytest.mark.real
def test_the_lexicon_confirms_only_a_roots_own_vowels(camel):
    verdicts = [
        confirms(camel, "كتب", p)
        for p in built_in_patterns(["yaf3ulu", "yaf3alu", "maf3ūl", "fa3lān", "istaf3ala"])
    ]
    assert verdicts == [True, False, True, False, True]


@pytest.mark.parametrize(
    ("template", "message"), [("مَ1ْ2ُو", "lacks the slot 3"), ("1234", "slot 4"), ("m123", "has 'm'")]
)
def test_a_bad_pattern_is_named_with_its_line(tmp_path, template, message):
    (tmp_path / "p.csv").write_text(f"name,template_ar\ngood,123\nmine,{template}\n", "utf-8")
    with pytest.raises(InputError, match=f"line 3: The pattern mine .*{message}"):
        load_patterns(tmp_path / "p.csv")


def test_form_vii_avoids_sonorants():
    assert [built_in_patterns(["infa3ala"])[0].suits(root) for root in ("نقز", "قلز")] == [
        False,
        True,
    ]
    assert Pattern("x", "123").suits("نقز")


@pytest.mark.real
def test_the_plans_example_and_three_published_nonce_roots_are_real(wazn, drawn):
    roots = ["دقس", "ذحج", "نفغ", *drawn.roots[:3]]
    found = json.loads(wazn("roots", "q-l-z", *roots, "--json").stdout)
    assert [root["root"] for root in found if root["attested"]] == ["قلز", "دقس", "ذحج", "نفغ"]
    assert found[0]["sources"] == ["CAMeL r13", "Arramooz", "Tashaphyne"]
    assert found[0]["evidence"][1]["words"] == ["قَلَزَ"]


@pytest.mark.real
def test_nonce_roots_are_legal_unattested_and_make_no_word(drawn, camel, inventories):
    assert len(set(drawn.roots)) == 200
    for root in drawn.roots:
        assert is_legal(root)
        assert not attest(root, inventories)
        assert not any(
            camel.analyzer.analyze(pattern.apply(root)) for pattern in built_in_patterns()
        )
    assert len(drawn.rejected) == 5
    assert min(drawn.rejected.values()) > 0


@pytest.mark.real
def test_nonce_roots_are_unknown_to_a_fourth_inventory_and_not_heavy_in_rare_letters(drawn):
    packed = (resources.files("farahidi") / "data" / "DATA.Root.map.jsonl.gz").read_bytes()
    known = {json.loads(line)["key"] for line in gzip.decompress(packed).splitlines()}
    assert {"كتب", "قلز"} <= known
    assert not known & set(drawn.roots)
    assert (
        sum(bool(set(root) & set("ظذثضغ")) for root in drawn.roots) < 0.42 * 200
    )  # the pool has 53%


@pytest.mark.real
def test_one_root_serves_where_a_list_is_allowed():
    assert [(report.root, report.attested) for report in check_roots("k-t-b")] == [("كتب", True)]


@pytest.mark.real
def test_the_nonce_command_is_seeded_and_knows_its_limit(wazn, drawn, tmp_path):
    assert "attested in Arramooz" in wazn("nonce", "-n", 20, "-o", tmp_path / "a.tsv").stdout
    lines = (tmp_path / "a.tsv").read_text("utf-8").splitlines()
    assert [line.split("\t")[0] for line in lines] == ["root", *drawn.roots[:20]]
    assert not any(
        root.attested for root in check_roots([line.split("\t")[1] for line in lines[1:]])
    )
    assert (
        "Only 1,411 nonce roots exist"
        in wazn("nonce", "-n", 9_999, "-o", tmp_path / "b.tsv", status=2).stderr
    )


@pytest.mark.parametrize(
    ("answer", "expected", "marks"),
    [
        (" «مَقْلُوزٌ».\nNext", "مَقْلُوز", (True, True, True)),
        ("مَقلوز", "مَقْلُوز", (True, True, True)),
        ("قُلِزَ", "قَلَزَ", (False, True, True)),
        ("قَلَّزَ", "قَلَزَ", (False, True, True)),
        ("قَالِز", "قالز", (True, True, True)),
        ("قالز أو مقلوز", "مقلوز", (False, False, True)),
        ("**Maqlūz**", "maqlūz", (True, True, True)),
        ("maqluz", "maqlūz", (False, False, False)),
        ("", "قلز", (False, False, False)),
    ],
)
def test_answers_are_marked_three_ways(answer, expected, marks):
    assert mark(answer, expected) == Marks(*marks)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1256"])
@pytest.mark.parametrize("heading", ["", "root\r\n"])
def test_a_list_of_roots_is_read_as_a_spreadsheet_saves_it(encoding, heading, tmp_path):
    (path := tmp_path / "roots.csv").write_bytes(f"{heading}كتب\r\nقلز\r\n".encode(encoding))
    assert list(read_roots(path).values()) == ["كتب", "قلز"]


def test_the_roots_command_offers_every_scheme(wazn):
    assert f"[{'|'.join(SCHEMES)}]" in wazn("roots", "--help").stdout
