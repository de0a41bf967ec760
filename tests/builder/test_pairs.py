"""`wazn pairs`: its tables, its balance and its refusals."""

from collections import Counter

import pytest

from tests.conftest import LOCAL_COPIES
from tests.trees import conllu
from wazn import Reading, make_pairs
from wazn.builder.patching.pairs import read_pairs
from wazn.packages.tables.files import read_table

pytestmark = pytest.mark.real

ABOUT = "تحدثنا/V/0/root عن/P/3/case "
OFFICE = ABOUT + "المكتب/N.m.s.gen/1/obl الجديد/A.m.s.gen/3/amod"
CAR = ABOUT + "السيارة/N.f.s.gen/1/obl الجديدة/A.f.s.gen/3/amod/جديد"
MINISTER = ABOUT + "الوزير/N.m.s.gen/1/obl المصري/A.m.s.gen/3/amod"


@pytest.fixture
def treebank(tmp_path):
    def write(*sentences, name="t.conllu"):
        (tmp_path / name).write_text(conllu(*sentences), "utf-8")
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def pud():
    if not (path := LOCAL_COPIES / "ar_pud-150.conllu").is_file():
        pytest.skip("The first 150 sentences of UD Arabic-PUD are expected in ../shared/data.")
    return path


def rows(table):
    columns = zip(*table.columns.values(), strict=True)
    return [dict(zip(table.columns, cells, strict=True)) for cells in columns]


def test_a_pair_records_its_word_its_distance_and_its_attractor(treebank, tmp_path):
    sentence = (
        "و/C/5/cc+مدير/N.m.s.nom/5/nsubj الشركة/N.f.s.gen/2/nmod س/PART/5/advmod"
        "+يعترف/V.m.s.imp/0/root/اعترف+./PUNCT/5/punct"
    )
    table = make_pairs(treebank(sentence), tmp_path / "p.tsv", balance=False)
    assert rows(table)[0] == {
        "id": "s1:5:feminine",
        "good": "ومدير الشركة سيعترف.",
        "bad": "ومدير الشركة ستعترف.",
        "word_index": "2",
        "condition": "verb gender",
        "group": "s1",
        "construction": "subject-verb",
        "feature": "gender",
        "direction": "masculine to feminine",
        "good_form": "يعترف",
        "bad_form": "تعترف",
        "noun": "مدير",
        "distance": "2",
        "attractors": "1",
        "attractor": "الشركة",
    }
    assert set(table["attractors"][1:]) == {"0"}


def test_a_token_of_several_words_keeps_its_clitics(tmp_path):
    (tmp_path / "t.conllu").write_text(
        "# text = وشركته أعلنته\n"
        "1-3\tوشركته\t_\t_\t_\t_\t_\t_\t_\t_\n"
        "1\tو\tوَ\tCCONJ\t_\t_\t4\tcc\t_\t_\n"
        "2\tشركة\tشَرِكَة\tNOUN\t_\tCase=Nom|Definite=Cons|Gender=Fem|Number=Sing\t4\tnsubj\t_\t_\n"
        "3\tه\tهُوَ\tPRON\t_\tGender=Masc|Number=Sing|Person=3\t2\tnmod\t_\t_\n"
        "4-5\tأعلنته\t_\t_\t_\t_\t_\t_\t_\t_\n"
        "4\tأعلنت\tأَعلَن\tVERB\t_\tAspect=Perf|Gender=Fem|Number=Sing|Person=3\t0\troot\t_\t_\n"
        "5\tه\tهُوَ\tPRON\t_\tGender=Masc|Number=Sing|Person=3\t4\tobj\t_\t_\n",
        "utf-8",
    )
    table = make_pairs(tmp_path / "t.conllu", tmp_path / "p.tsv", balance=False)
    assert list(table["bad"]) == ["وشركته أعلنه", "وشركته أعلنتاه"]


def test_a_direction_with_no_opposite_is_dropped(wazn, treebank, tmp_path):
    result = wazn("pairs", treebank(OFFICE, CAR, MINISTER), "-o", tmp_path / "p.tsv")
    directions = read_table(tmp_path / "p.tsv")["direction"]
    assert sorted(directions) == ["feminine to masculine", "masculine to feminine"]
    assert "2 pairs in 2 groups" in result.stdout


def test_the_seed_alone_decides_which_pairs_stay(treebank, tmp_path):
    def kept(sentences, seed, name):
        return frozenset(make_pairs(treebank(*sentences), tmp_path / name, seed=seed)["bad"])

    forward = [kept([OFFICE, CAR, MINISTER], seed, f"a{seed}.tsv") for seed in range(8)]
    assert forward == [kept([MINISTER, CAR, OFFICE], seed, f"b{seed}.tsv") for seed in range(8)]
    assert len(set(forward)) == 2


@pytest.mark.parametrize("suffix", [".tsv", ".csv", ".jsonl"])
def test_quotation_marks_survive_and_no_cell_is_a_formula(treebank, tmp_path, suffix):
    quoted = '"/PUNCT/3/punct+المكتب/N.m.s.nom/0/root الجديد/A.m.s.nom/2/amod+"/PUNCT/2/punct'
    path = treebank(quoted, quoted.replace('"', "="))
    table = make_pairs(path, tmp_path / f"p{suffix}", balance=False)
    assert set(table["good"]) == {'"المكتب الجديد"'}
    assert rows(read_table(tmp_path / f"p{suffix}")) == rows(table)


def test_two_files_give_a_repeated_sentence_once_and_keep_their_groups_apart(treebank, tmp_path):
    files = [treebank(OFFICE, name="a.conllu"), treebank(CAR, OFFICE, name="b.conllu")]
    table = make_pairs(files, tmp_path / "p.tsv", balance=False)
    assert len(set(table["bad"])) == len(set(table["id"])) == len(table)
    assert set(table["group"]) == {"1/s1", "2/s1"}


@pytest.mark.parametrize(
    ("sentences", "name", "output", "message"),
    [
        ([OFFICE], "t.conllu", "p.xlsx", "End it in .tsv, .csv or .jsonl"),
        ([OFFICE], "t.tsv", "p.tsv", "is not a treebank"),
        ([OFFICE], "t.conllu", "p.tsv", "--no-balance keeps them all"),
        (["مكتب/N/0/root"], "t.conllu", "p.tsv", "has no dependencies or no features"),
        (["cats/N.p/2/nsubj sleep/V/0/root"], "t.conllu", "p.tsv", "it has no Arabic noun"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(
    wazn, treebank, tmp_path, sentences, name, output, message
):
    result = wazn("pairs", treebank(*sentences, name=name), "-o", tmp_path / output, status=2)
    assert message in result.output
    assert not (tmp_path / output).exists()


def test_a_tree_with_a_cycle_does_not_hang(treebank, tmp_path):
    cycle = "مكتب/N.m.s.gen/2/nmod الوزير/N.m.s.gen/1/nmod المصري/A.m.s.gen/2/amod"
    assert "المصرية" in make_pairs(treebank(cycle), tmp_path / "p.tsv", balance=False)["bad_form"]


def masked(path, context):
    table = make_pairs(path, path.with_suffix(".tsv"), masked=True)
    names = ("condition", "base", "source", "base_answer", "source_answer")
    return [tuple(row[name] for name in names) for row in rows(table) if row["context"] == context]


def test_a_masked_pair_changes_the_noun_and_masks_the_whole_word(treebank):
    things = "و/C/4/cc+ب/P/4/case+هذه/D/4/det المكاتب/N.m.p.gen/5/obl/مكتب نعمل/V/0/root"
    minister = "تحدثنا عن الوزير [MASK]"
    assert masked(treebank(things, MINISTER), "sentence") == [
        ("plural of things", "[MASK] المكتب نعمل", "[MASK] المكاتب نعمل", "وبهذا", "وبهذه"),
        ("gender", minister, "تحدثنا عن الوزيرة [MASK]", "المصري", "المصرية"),
        ("number", minister, "تحدثنا عن الوزراء [MASK]", "المصري", "المصريين"),
    ]


@pytest.mark.parametrize(
    "rest",
    [
        " الجديد/A.m.s.gen/3/amod",
        " الذي/PRON.m.s/6/nsubj فاز/V.m.s.perf/3/acl",
        " و/C/6/cc+شكرنا/V/1/conj+ه/PRON.m.s.3/6/obj",
        " ثم/C/6/cc سافر/V.m.s.perf/1/conj",
        " كريم/PN.m.s/3/appos",
    ],
)
def test_a_noun_on_which_another_word_depends_is_only_framed(treebank, rest):
    assert masked(treebank(MINISTER + rest), "sentence") == []


def test_frames_give_each_form_its_own_agreement(treebank):
    found = masked(treebank(MINISTER, CAR, ABOUT + "المدرس/N.m.s.gen/1/obl"), "frame")
    assert {(source, answer) for _, _, source, _, answer in found if "[MASK] ال" in source} == {
        ("تحدث عن [MASK] الوزيرة أمس.", "هذه"),
        ("تحدث عن [MASK] الوزراء أمس.", "هؤلاء"),
        ("تحدث عن [MASK] المدرسين أمس.", "هؤلاء"),  # and not المدرسة, which is "the school"
    }


def test_no_liking_for_one_form_beats_chance_on_a_real_treebank(pud, tmp_path):
    pairs = rows(make_pairs(pud, tmp_path / "p.tsv"))
    assert len(pairs) > 170
    for pair in pairs:
        words = zip(pair["good"].split(), pair["bad"].split(), strict=True)
        differing = [index for index, (good, bad) in enumerate(words) if good != bad]
        assert differing == [int(pair["word_index"])]
    for form in ("masculine", "feminine", "singular", "dual", "plural", "definite"):
        lead = Counter()
        for pair in pairs:
            good, bad = pair["direction"].split(" to ")
            lead[pair["condition"]] += (good == form) - (bad == form)
        del lead["plural of things"]
        assert not any(lead.values())
    growths = [len(pair["bad"]) - len(pair["good"]) for pair in pairs]
    assert abs(sum((growth > 0) - (growth < 0) for growth in growths)) < 0.05 * len(pairs)


def test_patching_reads_the_masked_pairs_of_a_real_treebank(pud, tmp_path):
    table = make_pairs(pud, tmp_path / "m.tsv", masked=True)
    assert len(read_pairs([tmp_path / "m.tsv"], Reading()).table) == len(table)
    assert {text.count("[MASK]") for text in (*table["base"], *table["source"])} == {1}
    groups = Counter(name for name, _ in set(zip(table["condition"], table["group"], strict=True)))
    assert len(groups) == 3
    assert min(groups.values()) >= 20
