"""The wrong forms are those of a grammar book, and no right sentence is called bad."""

import pytest

from tests.trees import conllu
from wazn import InputError, make_pairs

pytestmark = pytest.mark.real

ABOUT = "تحدثنا/V/0/root عن/P/3/case "
THAT = "إن/PART/3/mark "


@pytest.fixture
def wrong_forms(tmp_path):
    def make(sentence, word):
        (tmp_path / "t.conllu").write_text(conllu(sentence), "utf-8")
        try:
            table = make_pairs(tmp_path / "t.conllu", tmp_path / "p.tsv", balance=False)
        except InputError as error:
            if "No pair can be made" not in str(error):
                raise
            return set()
        rows = zip(table["good_form"], table["bad_form"], strict=True)
        return {bad for good, bad in rows if good == word}

    return make


# Each is (the sentence, the word that agrees, all of its wrong forms).
ADJECTIVES = {
    "a masculine thing": (
        ABOUT + "المكتب/N.m.s.gen/1/obl الجديد/A.m.s.gen/3/amod",
        "الجديد",
        "الجديدة الجديدين جديد",
    ),
    "a plural of things, beside which the feminine plural is right too": (
        ABOUT + "المشاريع/N.m.p.gen/1/obl/مشروع الصناعية/A.f.s.gen/3/amod/صناعي",
        "الصناعية",
        "الصناعي الصناعيين",
    ),
    "a dual": (
        ABOUT + "الشركتين/N.f.d.gen/1/obl/شركة الصناعيتين/A.f.d.gen/3/amod/صناعي",
        "الصناعيتين",
        "الصناعيين الصناعية",
    ),
    "a broken plural of the adjective": (
        ABOUT + "المعلمين/N.m.p.gen/1/obl/معلم الجدد/A.m.p.gen/3/amod/جديد",
        "الجدد",
        "الجديدات الجديد",
    ),
    "a colour": (
        ABOUT + "السيارة/N.f.s.gen/1/obl الحمراء/A.f.s.gen/3/amod/أحمر",
        "الحمراء",
        "الأحمر",
    ),
    "a feminine that nothing marks": (
        ABOUT + "الحرب/N.f.s.gen/1/obl الطويلة/A.f.s.gen/3/amod/طويل",
        "الطويلة",
        "الطويل الطويلتين",
    ),
    "a noun of both genders": (
        ABOUT + "الطريق/N.m.s.gen/1/obl الطويل/A.m.s.gen/3/amod",
        "الطويل",
        "الطويلين طويل",
    ),
    "a noun whose letters are also a plural": (
        ABOUT + "الكتاب/N.m.s.gen/1/obl الجديد/A.m.s.gen/3/amod",
        "الجديد",
        "الجديدين جديد",
    ),
    "an elative, which needn't agree": (
        ABOUT + "الدولة/N.f.s.gen/1/obl الكبرى/A.f.s.gen/3/amod/أكبر",
        "الكبرى",
        "",
    ),
    "an idafa, whose first noun the adjective could describe": (
        ABOUT + "سيارة/N.f.s.gen/1/obl الوزير/N.m.s.gen/3/nmod الجديد/A.m.s.gen/4/amod",
        "الجديد",
        "الجديدين جديد",
    ),
    "an adjective that would be the predicate without its article": (
        "المكتب/N.m.s.nom/3/nsubj الجديد/A.m.s.nom/1/amod مفيد/A.m.s.nom/0/root",
        "الجديد",
        "الجديدة الجديدان",
    ),
    "a noun that would start an idafa before the article": (
        ABOUT + "مكتب/N.m.s.gen/1/obl جديد/A.m.s.gen/3/amod",
        "جديد",
        "جديدة جديدين",
    ),
    "a noun that its tanwin closes": (
        ABOUT + "مكتبٍ/N.m.s.gen/1/obl/مكتب جديدٍ/A.m.s.gen/3/amod/جديد",
        "جديدٍ",
        "جديدةٍ جديدين الجديد",
    ),
    "an adjective that would name a person": (
        ABOUT + "فتاة/N.f.s.gen/1/obl مراهقة/A.f.s.gen/3/amod/مراهق",
        "مراهقة",
        "",
    ),
    "a masculine that is spelt like a plural": (
        ABOUT + "الأيام/N.m.p.gen/1/obl/يوم الأولى/A.f.s.gen/3/amod/أول",
        "الأولى",
        "",
    ),
    "a counted noun": (
        "تحدثنا/V/0/root عن/P/4/case عشرين/NUM/4/nummod مكتباً/N.m.s.acc/1/obl/مكتب "
        "جديداً/A.m.s.acc/4/amod/جديد",
        "جديداً",
        "",
    ),
    "a treebank's own mistake": (
        ABOUT + "الكتاب/N.m.s.gen/1/obl الجديدة/A.f.s.gen/3/amod/جديد",
        "الجديدة",
        "",
    ),
}
DEMONSTRATIVES = {
    "a plural of things": (
        "تحدثنا/V/0/root عن/P/4/case هذه/D/4/det المشاريع/N.m.p.gen/1/obl/مشروع",
        "هذه",
        "هذا هؤلاء",
    ),
    "a plural of people": (
        "تحدثنا/V/0/root عن/P/4/case هؤلاء/D/4/det المعلمين/N.m.p.gen/1/obl/معلم",
        "هؤلاء",
        "هذا",
    ),
    "the far plural, which things may take": (
        "تحدثنا/V/0/root عن/P/4/case تلك/D/4/det الأيام/N.m.p.gen/1/obl/يوم",
        "تلك",
        "ذلك",
    ),
    "a demonstrative that would be the subject": (
        "منع/V.m.s.perf/0/root هذه/D/3/det الظاهرة/N.f.s.acc/1/obj",
        "هذه",
        "هاتين",
    ),
}
VERBS = {
    "a verb before its plural subject": (
        "اجتمع/V.m.s.perf/0/root المعلمون/N.m.p.nom/1/nsubj/معلم",
        "اجتمع",
        "اجتمعت اجتمعوا",
    ),
    "a verb before a broken plural, which may be feminine": (
        "اجتمع/V.m.s.perf/0/root الوزراء/N.m.p.nom/1/nsubj/وزير",
        "اجتمع",
        "اجتمعوا",
    ),
    "a verb before a feminine thing, which may be masculine": (
        "ارتفعت/V.f.s.perf/0/root/ارتفع الحرارة/N.f.s.nom/1/nsubj",
        "ارتفعت",
        "",
    ),
    "a verb just before a woman": (
        "فازت/V.f.s.perf/0/root/فاز الطالبة/N.f.s.nom/1/nsubj/طالب",
        "فازت",
        "فاز",
    ),
    "a verb apart from a woman": (
        "فازت/V.f.s.perf/0/root/فاز أمس/ADV/1/advmod الطالبة/N.f.s.nom/1/nsubj/طالب",
        "فازت",
        "",
    ),
    "a subject that would be the object": (
        "وصل/V.m.s.perf/0/root الوزير/N.m.s.nom/1/nsubj",
        "وصل",
        "",
    ),
    "a verb after its subject": (
        THAT + "المعلمين/N.m.p.acc/3/nsubj/معلم يعملون/V.m.p.imp/0/root/عمل",
        "يعملون",
        "يعملن يعمل",
    ),
    "a verb after a plural of things": (
        THAT + "الأسعار/N.m.p.acc/3/nsubj/سعر ارتفعت/V.f.s.perf/0/root/ارتفع",
        "ارتفعت",
        "ارتفع ارتفعوا",
    ),
    "a weak verb in the jussive": (
        "الوزير/N.m.s.nom/3/nsubj لم/PART/3/advmod ينته/V.m.s.imp/0/root/انتهى",
        "ينته",
        "تنته ينتهيا ينتهوا",
    ),
    "a feminine that is spelt like another verb's masculine": (
        THAT + "المكتب/N.m.s.acc/3/nsubj يقدم/V.m.s.imp/0/root/قدم",
        "يقدم",
        "يقدمان",
    ),
    "a subject that would be a topic": (
        THAT + "الوزير/N.m.s.acc/3/nsubj اعترف/V.m.s.perf/0/root ب/P/5/case+ه/PRON.m.s.3/3/obl",
        "اعترف",
        "",
    ),
    "two subjects": (
        "فاز/V.m.s.perf/0/root الطالب/N.m.s.nom/1/nsubj و/C/4/cc+الطالبة/N.f.s.nom/2/conj",
        "فاز",
        "",
    ),
}


@pytest.mark.parametrize(("sentence", "word", "wrong"), ADJECTIVES.values(), ids=ADJECTIVES)
def test_an_adjectives_wrong_forms(wrong_forms, sentence, word, wrong):
    assert wrong_forms(sentence, word) == set(wrong.split())


@pytest.mark.parametrize(("sentence", "word", "wrong"), DEMONSTRATIVES.values(), ids=DEMONSTRATIVES)
def test_a_demonstratives_wrong_forms(wrong_forms, sentence, word, wrong):
    assert wrong_forms(sentence, word) == set(wrong.split())


@pytest.mark.parametrize(("sentence", "word", "wrong"), VERBS.values(), ids=VERBS)
def test_a_verbs_wrong_forms(wrong_forms, sentence, word, wrong):
    assert wrong_forms(sentence, word) == set(wrong.split())
