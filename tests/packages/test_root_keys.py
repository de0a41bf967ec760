"""Roots in every spelling that users' files have."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wazn.packages.errors import InputError
from wazn.packages.spelling.keys import root_key, usual_spellings
from wazn.packages.spelling.roots import root_keys

ARABIC = "ءبتثجحخدذرزسشصضطظعغفقكلمنهوي"
BUCKWALTER = "'btvjHxd*rzs$SDTZEgfqklmnhwy"
ARABTEX = "' b t _t ^g .h _h d _d r z s ^s .s .d .t .z ` .g f q k l m n h w y"
SCHOLARLY = "ʾ b t th j ḥ kh d dh r z s sh ṣ ḍ ṭ ẓ ʿ gh f q k l m n h w y"


@pytest.mark.parametrize(
    ("signs", "separator"),
    [
        (ARABIC, ""),
        (BUCKWALTER, ""),
        (BUCKWALTER, "."),
        (ARABTEX.split(), "_"),
        (ARABTEX.split(), " "),
        (SCHOLARLY.split(), "-"),
    ],
)
@given(st.lists(st.text(ARABIC, min_size=3, max_size=4), max_size=6), st.sampled_from(["", "2"]))
def test_every_scheme_gives_the_arabic_key(signs, separator, roots, number):
    roots = [*roots, "شعر"]
    cells = [separator.join(signs[ARABIC.index(c)] for c in root) + number for root in roots]
    assert root_keys(cells) == [root_key(root) for root in roots]


@pytest.mark.parametrize(
    ("key", "cells"),
    [
        ("#.ك.ل", ["'kl", ">kl", "Akl", "Okl", "أكل", "ʾ-k-l", "'_k_l"]),
        (
            "ك.ت.ب",
            ["كتب1", "كتب ٢", "كتب (2)", "كتب²", "ك.ت.ب_1", "كتب II", "ktb3", "K-T-B", "کتب"],
        ),
        ("ص.ن.ع", [".s_n_`", ".s n `", "SnE", "ṣnʿ", "ṣ-n-3", "صنع"]),
        ("ر.خ.ص", ["r__h_.s", "r _h .s", "rxS", "r-kh-ṣ"]),
        ("م.د.د", ["md~", "مدّ", "m-d-d", "md"]),
        ("ق.#.ل", ["qwl", "qAl", "قول/قيل", "q.#.l"]),
        ("#.#.#", ["#.#.#", "أوى", "'wy"]),
        ("", ["OOV", "NTWS", "", "_", "#N/A", "<unk>", "2010", "b", "-"]),
    ],
)
def test_one_column_may_mix_spellings(key, cells):
    assert set(root_keys(cells)) == {key}


def test_letters_that_differ_by_case_or_a_mark_stay_apart():
    assert root_keys(["Hmd", "hmd", "xmd"]) == ["ح.م.د", "ه.م.د", "خ.م.د"]
    assert root_keys([".h_m_d", "h_m_d", "_h_m_d"]) == ["ح.م.د", "ه.م.د", "خ.م.د"]


def test_the_column_settles_an_ambiguous_spelling():
    assert root_keys(["dhwr", "Hmd", "Erf"])[0] == "د.ه.#.ر"
    assert root_keys(["shrb", "khrj", "ktb"])[0] == "ش.ر.ب"
    assert root_keys(["S-H-D", "K-T-B"])[0] == "س.ه.د"
    assert root_keys(["'-k-l", "ʿ-l-m"])[0] == "#.ك.ل"


def test_padt_gives_loans_and_particles_their_stem():
    cells = ["w r _t", "dUlAr", "bA.s", "bi", "fI", "^s", "OOV"]
    assert root_keys(cells) == ["#.ر.ث", "د.#.ل.#.ر", "ب.#.ص", "", "ف.#.#", "", ""]


def test_roots_that_are_only_numbered_are_kept():
    assert root_keys(["r1", "r3", "", "r13"]) == ["r1", "r3", "", "r13"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["ktb", "write"], "'write' is not in Arabic letters"),
        (["كتب", "r7"], "'r7' is not in Arabic letters"),
        (["f-t-7", "k-t-b"], "'f-t-7' is not"),
        (["كtب"], "'كtب' has the Latin 't'"),
        (["'-l-m", "sh-r-b"], "is ambiguous: it may be ءلم or علم"),
        (["وجد/جدد"], "several roots"),
    ],
)
def test_a_spelling_that_cannot_be_read_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        root_keys(cells)


def test_a_dagger_alif_may_be_written_out_or_dropped():
    assert usual_spellings("هٰذا") == ["هاذا", "هذا"]
    assert usual_spellings("صلوٰة")[0] == "صلاة"
    assert usual_spellings("علىٰ") == ["على"]
    assert "السموات" in usual_spellings("السمٰوٰت")
