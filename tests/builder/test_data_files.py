"""Files as researchers have them: several, without headers, or not quite matching their text."""

import json

import numpy as np
import pytest

from tests import synthetic
from wazn.builder.build import build_bundle
from wazn.builder.data.data_files import read_data
from wazn.builder.data.user_data import Reading
from wazn.builder.dataset import load_dataset
from wazn.builder.recipes import load_recipe
from wazn.builder.splitting import split_file
from wazn.packages.bundle import open_bundle
from wazn.packages.errors import InputError
from wazn.packages.tables.files import read_table

HEADER = "sentence,surface,word_index,case"
SENTENCES = {
    "train": ["كتب الولد كتب\tكتب\t2\tAcc", '" جاء الرجل " اليوم\tالرجل\t2\tNom'],
    "dev": ["قرأت والكتاب، معي\tالكتاب\t1\tNom"],
    "test": ["رأيت احمدَ هنا\tأحمد\t1\tAcc"],
}


def write(folder, name, *lines):
    (path := folder / name).parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def treebank(*sentences):
    """Each sentence is its text, then its words' forms."""
    for number, (text, *forms) in enumerate(sentences):
        yield from (f"# sent_id = s{number}", f"# text = {text}")
        for index, form in enumerate(forms, 1):
            yield f"{index}\t{form}\t_\tNOUN\t_\t_\t0\tdep\t_\t_"
        yield ""


def covered(table):
    rows = zip(table["sentence"], table["start"], table["end"], strict=True)
    return [sentence[int(start) : int(end)] for sentence, start, end in rows]


def test_three_files_without_headers_become_one_bundle(wazn, tiny, tmp_path):
    files = [write(tmp_path, f"{name}.tsv", *lines) for name, lines in SENTENCES.items()]
    data = [part for file in files for part in ("--data", file)]
    options = ["--header", HEADER, "--target", "case", "--no-fill", "--model", tiny("qwen3")[1]]
    wazn("build", "pos", *data, *options, "-o", tmp_path / "x.h5")
    with open_bundle(tmp_path / "x.h5") as bundle:
        assert list(bundle.items["split"]) == ["train", "train", "dev", "test"]
        assert covered(bundle.items) == ["كتب", "الرجل", "الكتاب", "احمدَ"]
        assert bundle.items["start"][0] == "10"
        assert [f["name"] for f in bundle.stated("data", "files")] == [f.name for f in files]
        assert str(tmp_path) not in json.dumps(bundle.provenance)


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["ar_padt-ud-train.csv", "ar_padt-ud-dev.csv"], ["train", "dev"]),
        (["arTestSet.csv", "VALID_2.csv", "trainset.csv"], ["test", "dev", "train"]),
        (["train/words.csv", "test/words.csv"], ["train", "test"]),
        (["latest.csv", "interval.csv"], ["", ""]),
        (["pud-test.csv", "padt-test.csv"], ["", ""]),
        (["ar_pud-ud-test.csv"], [""]),
    ],
)
def test_the_names_of_several_files_give_their_splits(tmp_path, names, splits):
    table = read_data([write(tmp_path, name, "id,surface", "1,كتب") for name in names])
    assert list(table.get("split")) == splits
    assert len(set(table["id"])) == len(names)


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("extra.csv", ["surface", "قلم"], "name of .*extra.csv doesn't say"),
        ("test.csv", ["surface,split", "قلم,dev"], r"test\.csv, line 2: the split is 'dev'"),
        ("train.csv", ["surface", "قلم"], "given twice"),
    ],
)
def test_files_that_disagree_are_refused(tmp_path, name, lines, message):
    with pytest.raises(InputError, match=message):
        read_data([write(tmp_path, "train.csv", "surface", "كتب"), write(tmp_path, name, *lines)])


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ([HEADER, "جاء الولد,الولد,2,Nom"], {}, "line 2: .* seems to count from 1"),
        ([HEADER.replace("word_i", "Word I"), "جاء الولد,الولد,x,Nom"], {}, "word_index is 'x'"),
        (["sentence,surface", "كتب ثم كتب,كتب"], {}, "2 times .* `word_index`"),
        (["surface,pos", "?????,NOUN", "???,VERB"], {}, "line 2: .* lost its letters"),
        (["surface", "قلم", "كت?ب"], {}, "line 3: .* lost a letter"),
        (["surface", "الكتاب".encode().decode("cp1256")], {}, "garbled"),
        (["surface", "الكتاب".encode().decode("cp1252")], {}, "garbled"),
        (["surface", "الكتاب".encode("cp1256").decode("cp1252")], {}, "garbled"),
        (["جاء الولد,الولد", "جاء الرجل,الرجل"], {}, "--header"),
        (["surface", "كتب"], {"target": "case"}, "no column 'case'"),
        (["surface", "كتب"], {"prompt": "{gloss} {surface}"}, "no column 'gloss'"),
        (["surface", "كتب"], {"by": "roots"}, "Can't hold out 'roots'"),
        (["surface,split", "كتب,tset"], {}, "the split is 'tset'"),
        ([], {"target": "case"}, "no column 'case'"),
    ],
)
def test_bad_words_and_options_are_refused_before_the_look_up(tmp_path, lines, options, message):
    data = write(tmp_path, "a.csv", *lines) if lines else None
    # Opening this lexicon would fail with another error.
    reading = Reading(lexicon=tmp_path / "absent.db")
    with pytest.raises(InputError, match=message):
        build_bundle("pos", tmp_path / "x.h5", data=data, reading=reading, **options)


def test_a_stray_question_mark_or_accent_is_a_word_like_any_other(tmp_path):
    rows = [f"{row['surface']},{row['root']}" for row in synthetic.words(9)]
    path = write(tmp_path, "a.csv", "surface,root", *rows, "???,", "ماذا?,", "café,", "«قال»,")
    assert (
        len(split_file(str(path), tmp_path / "b.jsonl", reading=Reading(fill=False)))
        == len(rows) + 4
    )


def test_forms_that_differ_from_the_text_in_vowels_or_hamza_are_aligned(tmp_path):
    lines = treebank(
        ("قرأ احمد الكتاب", "قرأ", "أحمد", "الكتاب"),
        ("كتب الولد", "كَتَبَ", "الوَلَدُ"),
        ("كَتَبَ \u200fمسئولٌ هذا الكتـاب.", "كتب", "مسؤول", "هٰذا", "الكِتَٰب", "."),
    )
    table = read_table(write(tmp_path, "a.conllu", *lines))
    assert " ".join(covered(table)) == "قرأ احمد الكتاب كتب الولد كَتَبَ مسئولٌ هذا الكتـاب ."
    assert (table["surface"][1], table["sent_id"][3]) == ("أحمد", "s1")


def test_the_vocalised_words_of_a_multiword_token_are_aligned(tmp_path):
    rows = [("1-3", "وكلمته"), ("1", "وَ"), ("2", "كَلِمَةُ"), ("3", "هُ")]
    path = write(tmp_path, "a.conllu", *(f"{i}\t{form}" + "\t_" * 8 for i, form in rows))
    assert covered(read_table(path)) == ["و", "كلمت", "ه"]


def test_a_sentence_that_cannot_be_aligned_is_left_out_and_counted(tmp_path, caplog):
    lines = treebank(("جاء الرجل", "جاء", "الولد"), ("نام الولد", "نام", "الولد"))
    assert read_table(write(tmp_path, "a.conllu", *lines))["surface"] == ["نام", "الولد"]
    assert "left out 1 of 2 sentences" in caplog.text


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("wazn", "build pos -o a.h5 --seed 1 --seed=2"),
        ("wazn", "build pos -o a.h5 --output b.h5"),
        ("wazn", "build pos -o a.h5 --fill --no-fill"),
        ("wazn", "build pos -o a.h5 --column surface=a --column Surface=b"),
        ("wazn", "adapt plan -o a -o b"),
        ("audit", "run a.h5 -o r --k 1 --k 2"),
    ],
)
def test_no_option_given_twice_is_silently_ignored(request, tool, arguments):
    stderr = request.getfixturevalue(tool)(*arguments.split(), status=2).stderr
    assert "is given 2 times" in stderr or "is given twice" in stderr


def test_the_values_of_a_repeated_keep_add_up(wazn, tmp_path):
    path = synthetic.write_jsonl(tmp_path / "a.jsonl", synthetic.words(30))
    wazn("split", path, "--keep", "pos=noun", "--keep", "POS=verb", "-o", tmp_path / "b.jsonl")
    assert set(read_table(tmp_path / "b.jsonl")["pos"]) == {"NOUN", "VERB"}


def test_one_string_serves_where_a_list_is_allowed(tiny, tmp_path):
    path = str(synthetic.write_jsonl(tmp_path / "a.jsonl", synthetic.words(12)))
    reading = Reading(keep={"gender": "f"}, fill=False)
    assert load_dataset(load_recipe("pos"), [path], reading, None).provenance["recipe"]["keep"] == {
        "gender": ["f"]
    }
    output = str(tmp_path / "x.h5")
    build_bundle(
        "pos", output, model=tiny("qwen3")[1], data=path, positions="final", reading=reading
    )
    with open_bundle(output) as bundle:
        assert bundle.view() == "final/mlp"


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("/home/layla/models/arabert/", "arabert"),
        (r"C:\Users\Layla Hassan\m.gguf", "m.gguf"),
        ("~nobody/m", "m"),
        ("secret-project/m.gguf", "m.gguf"),
        ("/x/hub/models--aubmindlab--arabert/snapshots/1a2b", "aubmindlab/arabert"),
        ("aubmindlab/arabert", "aubmindlab/arabert"),
        ("Qwen/Q-GGUF:q.gguf", "Qwen/Q-GGUF:q.gguf"),
    ],
)
def test_an_import_keeps_a_models_name_but_no_path(tmp_path, given, stored):
    rows = synthetic.words(9)
    path = synthetic.bundle(tmp_path / "x.h5", rows, model=given)
    with open_bundle(path) as bundle:
        assert bundle.stated("model", "name") == stored


def test_an_import_stores_leading_embeddings_apart_and_says_what_it_assumed(wazn, tmp_path):
    rows = synthetic.words(9)
    np.save(tmp_path / "s.npy", values := synthetic.states(rows))
    data = synthetic.write_jsonl(tmp_path / "a.jsonl", rows)
    command = ["import", "--data", data, "--states", tmp_path / "s.npy", "--position", "word-first"]
    assert "does not start with the embeddings" in wazn(*command, "-o", tmp_path / "a.h5").stderr
    assert "Assuming" not in wazn(*command, "--no-embeddings", "-o", tmp_path / "b.h5").stderr
    assert "layers 0 to 6" in wazn(*command, "--embeddings", "-o", tmp_path / "c.h5").stderr
    with open_bundle(tmp_path / "a.h5") as plain, open_bundle(tmp_path / "c.h5") as bundle:
        assert (plain.layers, bundle.layers) == (8, 7)
        for view, layer, theirs in [("embed", 0, 0), ("mlp", 0, 1), ("mlp", 6, 7)]:
            ours = bundle.deduplicated_states(f"word-first/{view}", layer)[bundle.rows]
            np.testing.assert_array_equal(ours, values[:, theirs])


def test_the_first_token_and_the_bos_are_chosen_on_the_command_line(wazn, tiny, tmp_path):
    data = synthetic.write_jsonl(tmp_path / "a.jsonl", synthetic.words(6))
    command = [*synthetic.build_command(tiny("qwen3")[1], data), "--prompt", "{surface}"]
    states = []
    for flag in ("--bos", "--no-bos"):
        wazn(*command, "--position", "word-first", flag, "-o", tmp_path / f"{flag}.h5")
        with open_bundle(tmp_path / f"{flag}.h5") as bundle:
            assert bundle.stated("recipe", "bos") is (flag == "--bos")
            states.append(bundle.deduplicated_states("word-first/mlp", 1)[bundle.rows])
    assert not np.allclose(*states, atol=0.01)
