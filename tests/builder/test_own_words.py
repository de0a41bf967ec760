"""From a user's file to a bundle, with no recipe named."""

import csv

import numpy as np
import pytest

import wazn as api
from tests import synthetic
from wazn.builder.data.forecast import detectable_points
from wazn.packages.tables.files import read_table, write_json_lines

pytestmark = pytest.mark.usefixtures("sound_models")


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


@pytest.fixture
def build(wazn, tiny, tmp_path):
    def run(*arguments, status=0):
        output = tmp_path / f"{len(list(tmp_path.glob('*.h5')))}.h5"
        options = ["--model", tiny("llama2")[1], "--no-fill", "-o", output]
        said = " ".join(wazn("build", *arguments, *options, status=status).stderr.split())
        return said if status else (api.load_bundle(output), said)

    return run


def test_a_table_takes_the_place_of_a_recipe(build, tiny, tmp_path):
    path = write_csv(tmp_path / "words.csv", rows := synthetic.words(30))
    bundle, said = build(path, "--target", "Gender", "--shares", "50,20,30")
    assert bundle.items["split"].count("test") == pytest.approx(0.3 * len(rows), abs=3)
    assert bundle.stated("recipe", "split", "test") == 30
    assert bundle.stated("recipe", "split_made_by") == "wazn"
    assert f"These {len(rows)} words, tested in 7 folds, can show a gain on gender of" in said
    named, _ = build("pos", "--data", path, "--target", "gender", "--shares", "50,20,30")
    assert named.items.columns == bundle.items.columns
    options = {"model": tiny("llama2")[1], "reading": api.Reading(fill=False)}
    api.build_bundle(path, tmp_path / "py.h5", target="gender", shares=(50, 20, 30), **options)
    assert api.load_bundle(tmp_path / "py.h5").digest == bundle.digest


def test_several_files_supply_their_split(build, tmp_path):
    rows = synthetic.words(12)
    parts = {"train": rows[:-16], "dev": rows[-16:-8], "test": rows[-8:]}
    paths = [write_csv(tmp_path / f"{name}.csv", part) for name, part in parts.items()]
    bundle, said = build(*paths)
    assert bundle.stated("recipe", "split_made_by") == "supplied"
    assert "These 8 words, in test," in said
    assert "has a split already" in build(*paths, "--shares", "1,1,1", status=2)
    assert "must stand alone" in build("pos", paths[0], status=2)


def test_a_split_is_wazns_until_someone_changes_it(tmp_path):
    def maker(table, name):
        write_json_lines(tmp_path / name, table)
        np.save(tmp_path / "s.npy", synthetic.states(rows))
        output = api.import_states(tmp_path / name, tmp_path / "s.npy", tmp_path / f"{name}.h5")
        with api.load_bundle(output) as bundle:
            assert "wazn_split" not in bundle.items
            return bundle.stated("recipe", "split_made_by")

    api.split_file(write_csv(tmp_path / "a.csv", rows := synthetic.words(12)), tmp_path / "b.jsonl")
    table = read_table(tmp_path / "b.jsonl")
    swapped = [{"dev": "test", "test": "dev"}.get(name, name) for name in table["split"]]
    assert maker(table, "same.jsonl") == "wazn"
    assert maker(table.with_columns(split=swapped), "changed.jsonl") == "supplied"


def test_a_missing_value_is_no_class_unless_it_is_kept(build, tmp_path):
    rows = [row | {"region": ["NA", "EG", "LB"][i % 3]} for i, row in enumerate(synthetic.words(9))]
    path = write_csv(tmp_path / "words.csv", rows)
    bundle, said = build(path, "--target", "region")
    assert set(bundle.items["region"]) == {"", "EG", "LB"}
    assert "--not-missing NA" in said
    bundle, _ = build(path, "--target", "region", "--not-missing", "NA")
    assert set(bundle.items["region"]) == {"NA", "EG", "LB"}
    assert bundle.stated("recipe", "not_missing") == ["NA"]


def test_one_missing_sentence_does_not_silently_change_the_prompt(build, tmp_path):
    rows = [row | {"sentence": f"قال {row['surface']}"} for row in synthetic.words(9)]
    rows[3]["sentence"] = "NA"
    assert "line 5 has no sentence" in build(write_csv(tmp_path / "a.csv", rows), status=2)


def test_unimorph_in_another_script_needs_only_its_target(build, tmp_path):
    forms = [("", "SG"), ("s", "PL")]
    lines = [f"cat{i}\tcat{i}{end}\tN;{tag}\n" for i in range(20) for end, tag in forms]
    (tmp_path / "eng").write_text("".join(lines))
    items = build(tmp_path / "eng", "--target", "number")[0].items
    assert (items["number"][:2], items["prompt"][:2]) == (["SG", "PL"], ["cat0", "cat0s"])
    assert items["held_out"][0] == "lemma"


@pytest.mark.parametrize("sizes", [(150, 150), (400, 400, 100)])
def test_the_forecast_is_a_gain_that_is_found_at_least_four_times_in_five(sizes):
    """Two probes disagree on a tenth of the words. A z test, with no allowance, is the oracle."""
    labels = [str(label) for label, size in enumerate(sizes) for _ in range(size)]
    gain, rng = detectable_points(labels, in_folds=False) / 100, np.random.default_rng(0)
    chances = [0.05 - gain / 2, 0.9, 0.05 + gain / 2]
    changes = [rng.choice([-1, 0, 1], (2000, size), p=chances) for size in sizes]
    total = sum(each.mean(axis=1) for each in changes)
    error = np.sqrt(sum(each.var(axis=1, ddof=1) / each.shape[1] for each in changes))
    assert 0.8 < np.mean(total > 1.96 * error) < 0.95
