"""Users' own word lists and treebanks."""

import csv
import json
from itertools import islice

import numpy as np
import openpyxl
import pytest

from tests import synthetic
from wazn.builder.data.user_data import Reading
from wazn.builder.splitting import split_file
from wazn.lexicon.words import PARTS_OF_SPEECH, draw_words
from wazn.packages import splits
from wazn.packages.bundle import open_bundle
from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_table

TREEBANK = """\
# sent_id = s1
# text = كتب الولد كتب وكلمته.
1\tكتب\tكَتَب\tVERB\t_\tGender=Masc\t0\troot\t_\tRoot=ك.ت.ب
2\tالولد\tوَلَد\tNOUN\t_\t_\t1\tnsubj\t_\t_
2.1\tيقول\t_\tVERB\t_\t_\t_\t_\t_\t_
3\tكتب\tكِتاب\tNOUN\t_\t_\t1\tobj\t_\t_
4-6\tوكلمته\t_\t_\t_\t_\t_\t_\t_\tSpaceAfter=No
4\tو\tوَ\tCCONJ\t_\t_\t5\tcc\t_\t_
5\tكلمة\tكَلِمَة\tNOUN\t_\t_\t3\tconj\t_\t_
6\tه\tهُوَ\tPRON\t_\t_\t5\tnmod\t_\t_
7\t.\t.\tPUNCT\t_\t_\t1\tpunct\t_\t_
"""
AS_IS = Reading(fill=False)


@pytest.mark.parametrize(
    "text",
    [TREEBANK, "\ufeff\n" + TREEBANK.replace("\n", "\r\n"), TREEBANK.replace("# text", "# gloss")],
)
def test_a_treebanks_words_are_placed_in_their_sentence(tmp_path, text):
    (tmp_path / "t.conllu").write_bytes(text.encode())
    table = read_table(tmp_path / "t.conllu")
    spans = [(int(a), int(b)) for a, b in zip(table["start"], table["end"], strict=True)]
    assert [table["sentence"][0][a:b] for a, b in spans] == [
        "كتب",
        "الولد",
        "كتب",
        "و",
        "كلمت",
        "ه",
        ".",
    ]
    assert (spans[0], spans[2]) == ((0, 3), (10, 13))
    assert (table["id"][4], table["surface"][4], table["gender"][0], table["root"][0]) == (
        "s1:5",
        "كلمة",
        "Masc",
        "ك.ت.ب",
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("\tnsubj\t", "\t", "line 4: 9 tab"), ("= كتب الولد", "= كتب البنت", "line 1: its text")],
)
def test_a_broken_treebank_names_the_line(tmp_path, old, new, message):
    (tmp_path / "t.conllu").write_text(TREEBANK.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.conllu")


def test_a_repeated_word_is_captured_at_its_own_occurrence(wazn, tiny, tmp_path):
    from tests.torch_oracle import Oracle

    (tmp_path / "t.conllu").write_text(TREEBANK, "utf-8")
    folder, model = tiny("qwen3")
    command = synthetic.build_command(model, tmp_path / "t.conllu")
    wazn(*command, "--no-bos", "-o", tmp_path / "x.h5")
    with open_bundle(tmp_path / "x.h5") as bundle:
        for item, span in [(0, (0, 3)), (2, (10, 13))]:
            theirs = Oracle(folder).run(bundle.items["sentence"][0], *span)[2]["word-last/mlp"][3]
            np.testing.assert_allclose(
                bundle.deduplicated_states("word-last/mlp", 3)[bundle.rows[item]], theirs, atol=0.01
            )


@pytest.mark.real
def test_a_treebank_of_real_words_is_read_filled_in_and_split(camel, tmp_path):
    words = [word for pos in PARTS_OF_SPEECH for word in islice(draw_words(camel, pos, 1), 60)]
    sentences = [
        "".join(
            f"{i}\t{word.surface}\t{word.lemma}\t{word.pos}\t_\t_\t0\tdep\t_\t_\n"
            for i, word in enumerate(words[start::60], 1)
        )
        + "4\t.\t.\tPUNCT\t_\t_\t0\tpunct\t_\t_\n"
        for start in range(60)
    ]
    (path := tmp_path / "t.conllu").write_text("\n".join(sentences), "utf-8")
    table = split_file(path, tmp_path / "x.jsonl", reading=Reading(keep={"POS": "noun,adj,verb"}))
    assert list(table["surface"]) == [w.surface for start in range(60) for w in words[start::60]]
    roots = {word.surface: word.root for word in words}
    right = [
        roots[word] == root for word, root in zip(table["surface"], table["root"], strict=True)
    ]
    assert sum(right) > 0.9 * len(table)
    assert splits.held_out_units(table) == ("root", "sentence")
    assert table["split"].count("test") == pytest.approx(0.15 * len(table), abs=6)


@pytest.mark.real
def test_a_split_looks_up_the_patterns_that_it_is_to_balance(tmp_path):
    rows = [("كاتب", "ك.ت.ب"), ("مشروب", "ش.ر.ب"), ("استخرجوا", "خ.ر.ج")]
    path = synthetic.write_jsonl(
        tmp_path / "w.jsonl", [{"surface": w, "lemma": w, "root": root} for w, root in rows]
    )
    assert "pattern" not in split_file(path, tmp_path / "a.jsonl")
    assert any(split_file(path, tmp_path / "b.jsonl", target="pattern")["pattern"])


@pytest.mark.real
def test_ambiguous_and_unknown_words_are_listed_and_never_guessed(wazn, tmp_path):
    words = ["استخرجوا", "وجد", "قخضظ", "يتجدد", "موجود", "المدرسة", "اجتماعات"]
    (tmp_path / "w.csv").write_text("\n".join(["Word", *words]), "utf-8")
    stderr = wazn("split", tmp_path / "w.csv", "-o", tmp_path / "x.jsonl").stderr
    rows = [json.loads(line) for line in (tmp_path / "x.jsonl").read_text("utf-8").splitlines()]
    assert (rows[0]["root"], rows[1]["root"], rows[2]["root"]) == ("خ.ر.ج", "", "")
    assert rows[1]["lookup"].startswith("ambiguous: root #.ج.د or ")
    assert "1 items are unanalysed" in stderr
    assert "وجد" in stderr
    assert rows[1]["group"] == rows[3]["group"] == rows[4]["group"]


def test_every_format_gives_the_same_items(tmp_path):
    rows = [row | {"n": str(i)} for i, row in enumerate(synthetic.words(12))]
    grid = [
        [name.replace("surface", "Kalima") for name in rows[0]],
        *(list(row.values()) for row in rows),
    ]
    for name, delimiter in [("a.csv", ";"), ("a.tsv", "\t")]:
        with (tmp_path / name).open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(grid)
    book = openpyxl.Workbook()
    book.active.append(["Notes on my words"])
    sheet = book.create_sheet("Words")
    for cells in [
        [None, "My words"],
        [],
        [None, *grid[0]],
        *([None, *c[:-1], float(c[-1])] for c in grid[1:]),
    ]:
        sheet.append(cells)
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "a.json").write_text(
        json.dumps([dict(zip(grid[0], c, strict=True)) for c in grid[1:]], indent=2)
    )
    clean = split_file(synthetic.write_jsonl(tmp_path / "clean.jsonl", rows), tmp_path / "0.jsonl")
    for name in ("a.csv", "a.tsv", "a.xlsx", "a.json"):
        table = split_file(
            tmp_path / name, tmp_path / f"{name}.jsonl", reading=Reading({"surface": "kalima"})
        )
        assert {key: list(table[key]) for key in clean.columns} == clean.columns
    with pytest.raises(InputError, match="--column surface=NAME"):
        split_file(tmp_path / "a.csv", tmp_path / "1.jsonl")


def test_bare_quotation_marks_in_a_tsv_are_text(tmp_path):
    (tmp_path / "a.tsv").write_text('surface\tsentence\nقال\t"قال لي\nلي\tقال لي"\n', "utf-8")
    assert read_table(tmp_path / "a.tsv")["sentence"] == ['"قال لي', 'قال لي"']


@pytest.mark.parametrize("seed", range(4))
def test_pasted_spellings_never_part_a_word_or_a_root(tmp_path, seed):
    rows = [row | {"lemma": ""} for row in synthetic.words(30)]
    rows += [
        {"surface": word, "root": "NTWS"}
        for word in ("علم", "عـلم", "\u200fعلم", "ﻋﻠﻢ", "عَلَّم", "عَلَّم")
    ]
    rows += [
        {"surface": f"w{i}", "root": root}
        for i, root in enumerate(["سأل", "س.ء.ل", "سـؤل\u200e", "ﺱ-ﺃ-ﻝ"])
    ]
    table = split_file(
        synthetic.write_jsonl(tmp_path / "a.jsonl", rows),
        tmp_path / "b.jsonl",
        seed=seed,
        reading=AS_IS,
    )
    assert (len(set(table["group"][-10:-4])), len(set(table["group"][-4:]))) == (1, 1)


@pytest.mark.parametrize("by", ["lemma", "pattern", "root+pattern"])
def test_what_is_held_out_never_crosses_and_the_split_survives_an_import(wazn, tmp_path, by):
    roots = sorted({row["root"] for row in synthetic.words(40)})
    rows = [
        {
            "surface": f"{root}{p}",
            "root": root,
            "lemma": f"{root}{p // 2}",
            "pattern": f"p{p}",
            "pos": synthetic.CLASSES[p % 3],
        }
        for root in roots
        for p in range(12)
    ]
    table = split_file(
        synthetic.write_jsonl(tmp_path / "a.jsonl", rows), tmp_path / "b.jsonl", by=by
    )
    np.save(tmp_path / "s.npy", values := synthetic.states(rows))
    assert (
        "leaks"
        not in wazn(
            "import",
            "--data",
            tmp_path / "b.jsonl",
            "--states",
            tmp_path / "s.npy",
            "-o",
            tmp_path / "x.h5",
        ).stderr
    )
    with open_bundle(tmp_path / "x.h5") as bundle:
        used = [i for i, split in enumerate(table["split"]) if split != "unused"]
        np.testing.assert_array_equal(
            bundle.deduplicated_states(bundle.view(), 0)[bundle.rows], values[used, 0]
        )
        for column in ("root", "lemma", "pattern"):
            held_out = column in by or (column, by) == ("lemma", "root+pattern")
            assert bool(splits.crossing(bundle.items[column], bundle.items["split"])) != held_out


def test_one_recipe_gives_several_bundles_with_the_same_items(wazn, tiny, tmp_path):
    synthetic.write_jsonl(tmp_path / "words.jsonl", synthetic.words(12))
    models = json.dumps([str(tiny(kind)[1]) for kind in ("qwen2", "llama2")])
    (tmp_path / "r.toml").write_text(
        f'name = "mine"\nmodel = {models}\nprompt = ["{{surface}}", "long"]\n'
        'positions = ["final", "word-mean"]\n'
        '[conditions]\nlong = "Word: {surface}."\n'
        '[data]\npath = "words.jsonl"\nfill = false\nlicence = "MIT"'
    )
    wazn("build", tmp_path / "r.toml", "-o", tmp_path / "out")
    infos = {
        p.name: json.loads(wazn("info", p, "--json").stdout) for p in (tmp_path / "out").iterdir()
    }
    assert infos.keys() == {"qwen2-1.h5", "qwen2-long.h5", "llama2-1.h5", "llama2-long.h5"}
    assert (
        len(
            {
                (i["split_sha256"], i["sources"][0]["licence"], len(i["states"]))
                for i in infos.values()
            }
        )
        == 1
    )
    (tmp_path / "out/llama2-long.h5").unlink()
    assert (
        wazn("build", tmp_path / "r.toml", "-o", tmp_path / "out").stderr.count("already built")
        == 3
    )
    assert (
        "already exists"
        in wazn("build", tmp_path / "r.toml", "-o", tmp_path / "out", "--seed", 1, status=2).stderr
    )
