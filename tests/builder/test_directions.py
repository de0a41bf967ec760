"""`wazn patch --direction` on planted decoders: true cases are found, and impostors refused."""

import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import wazn
from tests import synthetic
from tests.planted_models import ONE, Circuit
from wazn.builder.patching.pair_experiment import design_direction
from wazn.packages.bundle import load_bundle
from wazn.packages.errors import InputError
from wazn.packages.patching.directions import DirectionFitter, length_differences

pytestmark = pytest.mark.usefixtures("sound_models")

LETTERS = "abcdfghjklmnop"
ENDINGS = "ABCDUV"


def planted(folder, route):
    """The final token reads the word's mean state, and so chooses between q and z.

    B and C mark a plural by one feature, and D by another. Every letter has a feature too, which
    sways the answer a little. `route` is what else the answer follows:
    - "used": the plural's features, at layer 2.
    - "already read": the same at layer 0, so that what stays at the word is never used.
    - "in context": U or V at layer 2, with a meaning that an X or a Y before the word reverses.
    - "length": how long the word is.
    """
    circuit, rng = Circuit(), np.random.default_rng(0)
    for letter in LETTERS + ENDINGS + "XY":
        circuit.embed(letter, letter)
        circuit.embed(letter, "word" if letter not in "XY" else "context")
    for ending in "BC":
        circuit.embed(ending, "plural", 3)
    circuit.embed("D", "other plural", 3)
    circuit.embed("H", "start")
    at_the_word = [(ONE, "word", 20)]
    circuit.look_for(2, at_the_word, [(letter, f"saw {letter}") for letter in LETTERS])
    for letter in LETTERS:
        circuit.read_out(f"saw {letter}", "z", 0.1 * rng.normal())
    if route == "length":
        circuit.look_for(0, [], [("word", "length")])
        circuit.look_for(2, at_the_word, [("length", "z")])
    elif route == "in context":
        circuit.look_for(0, [(ONE, "context", 20)], [("X", "after X"), ("Y", "after Y")])
        for context, letter in ["XU", "YV"]:
            matches = [(f"after {context}", "word", 40), (ONE, "start", 20)]
            circuit.look_for(2, matches, [(letter, "z")])
    else:
        moves = [("plural", "z"), ("other plural", "z")]
        circuit.look_for(2 if route == "used" else 0, at_the_word, moves)
    circuit.read_out("z", "z", {"length": 60, "in context": 20}.get(route, 7))
    return circuit.save(folder)


def pairs(endings, count=40, seed=0, longest=6, **columns):
    """`endings(row)` gives a context, and what the base's word and the source's end in."""
    rng, rows = np.random.default_rng(seed), []
    for row in range(count):
        stem = "".join(rng.choice(list(LETTERS), rng.integers(3, longest + 1)))
        context, *ends = endings(row)
        base, source = (f"H {context} {rng.choice(list(LETTERS))}{stem}{end} is" for end in ends)
        rows.append({"base": base, "source": source, "base_answer": "q", "source_answer": "z"})
    return [row | columns for row in rows]


def plural(ending):
    return lambda _: ("X", "A", ending)


def judged(folder, route, rows, **options):
    table = synthetic.write_jsonl(folder / "pairs.jsonl", rows)
    model = planted(folder / "model", route)
    bundle = wazn.patch_pairs(
        table, folder / "x.h5", model=model, direction=True, threads=1, **options
    )
    found = wazn.run_audit(bundle)
    return found, [claim.verdict for claim in found.patching_tests]


def test_a_used_direction_is_found_where_it_is_used_and_reproduces(tmp_path, audit):
    found, verdicts = judged(tmp_path, "used", pairs(plural("B"), 30, longest=3))
    assert verdicts == ["supported"] * 2
    assert {claim.layer for claim in found.patching_tests} <= {0, 1}
    assert "swap that component alone" in found.methods()
    assert found.to_frame("verdicts")["verdict"].dropna().tolist() == verdicts
    audit("run", tmp_path / "x.h5", "-o", tmp_path / "report")
    rows = json.loads((tmp_path / "report" / "report.json").read_text("utf-8"))["directions"]
    assert [row["layer"] for row in rows] == [0, 1, 2]
    assert [row["effect"] for row in rows] == pytest.approx([1, 1, 0], abs=0.05)
    assert [row["control"] for row in rows] == pytest.approx([0, 0, 0], abs=0.05)
    assert [(row["decodable"]["value"], len(row["shuffled"])) for row in rows] == [(1, 20)] * 3
    assert wazn.reproduce_reports(tmp_path / "report", tmp_path / "x.h5")[0].status == "reproduced"


def test_a_direction_that_is_decodable_and_no_longer_read_is_not_called_used(tmp_path):
    found, verdicts = judged(tmp_path, "already read", pairs(plural("B")))
    assert min(point.decodable.value for point in found.directions) == 1
    assert verdicts == ["not-supported"] * 2


def test_nor_is_a_decodable_one_beside_a_code_that_is_used(tmp_path):
    rows = pairs(lambda row: ("X", "VA", "UB") if row % 2 else ("Y", "UA", "VB"))
    found, verdicts = judged(tmp_path, "in context", rows)
    point = found.directions[0]
    assert min(point.decodable.value, point.whole_state.value) > 0.9
    assert "supported" not in verdicts


def test_pairs_that_go_both_ways_teach_no_direction_and_rule_nothing_out(tmp_path):
    rows = pairs(plural("B"), 30, longest=3)
    for row in rows[::2]:
        row.update(base=row["source"], source=row["base"], base_answer="z", source_answer="q")
    found, verdicts = judged(tmp_path, "already read", rows)
    assert max(claim.restored.interval[1] for claim in found.patching_tests) < 0.02
    assert verdicts == ["inconclusive"] * 2


def test_a_direction_that_only_carries_the_length_is_not_called_used(tmp_path):
    found, verdicts = judged(
        tmp_path, "length", pairs(lambda row: ("X", "", "B" + "a" * (row % 2)))
    )
    point = found.directions[0]
    assert min(point.mean.interval[0], point.probe.interval[0]) > 0.5
    assert point.length.value == pytest.approx(1, abs=0.1)
    assert verdicts == ["inconclusive"] * 2


def test_words_whose_length_tells_their_side_get_a_warning_and_no_support(tmp_path, caplog):
    _, verdicts = judged(tmp_path, "used", pairs(lambda _: ("X", "", "B"), 20, longest=3))
    assert "length all but tells a source from a base" in caplog.text
    assert verdicts == ["inconclusive"] * 2


def test_a_longer_plural_is_still_found_if_its_length_is_not_what_is_used(tmp_path):
    _, verdicts = judged(tmp_path, "used", pairs(lambda _: ("X", "", "B")))
    assert verdicts[0] == "supported"


@pytest.mark.parametrize(("ending", "verdict"), [("C", "supported"), ("D", "not-supported")])
def test_a_direction_works_on_other_words_only_if_they_share_it(tmp_path, ending, verdict):
    others = pairs(lambda _: ("X", "U", ending), 12, seed=1, frame="a")
    others += pairs(plural(ending), 3, seed=2, frame="b")
    options = {"test_on": synthetic.write_jsonl(tmp_path / "others.jsonl", others)}
    options["reading"] = wazn.Reading(keep={"frame": "a"})
    found, verdicts = judged(tmp_path, "used", pairs(plural("B"), 18, frame="a"), **options)
    assert verdicts[0] == verdict
    assert found.directions[0].whole_state.value > 0.9
    assert [row.items for row in found.patching_preferences] == [18, 12]


def test_no_word_of_the_test_is_learnt_from_and_shards_agree(tmp_path, wazn):
    tested = pairs(plural("C"), 6, seed=1, plural="broken")
    twin = tested[0] | {"source": "H X ggB is", "plural": "sound"}
    table = synthetic.write_jsonl(tmp_path / "p.jsonl", [*pairs(plural("B"), 6), twin, *tested])
    options = ["--model", planted(tmp_path / "model", "used"), "--direction", "--threads", 1]
    options += ["--test-on", "plural=broken"]
    assert "1 pairs share a word" in wazn("patch", table, *options, "-o", tmp_path / "x.h5").output
    for shard in ("1/2", "2/2"):
        wazn("patch", table, *options, "--shard", shard, "-o", tmp_path / "shards")
    wazn("merge", tmp_path / "shards", "-o", tmp_path / "merged.h5")
    whole, merged = (load_bundle(tmp_path / name) for name in ("x.h5", "merged.h5"))
    assert whole.digest == merged.digest
    frame = whole.to_frame().query("kind != 'stimulus'")
    assert frame.groupby("split").size().to_dict() == {"dev": 2, "test": 6, "train": 4}
    assert set(frame.plural[frame.split == "test"]) == {"broken"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda _, text: text, {"direction": False, "test_on": "a=b"}, "Add --direction"),
        (lambda _, text: text, {"test_on": "base_answer=q"}, "none is left to learn from"),
        (lambda row, text: f"{row} {text[-4:]}", {}, "form 1 groups, and --direction needs at"),
        (lambda _, text: f"{text[:-3]} [MASK] {text[-4]}", {}, "on one side of"),
    ],
)
def test_a_design_that_cant_test_a_direction_is_refused(tmp_path, change, options, message):
    rows = [
        pair | {side: change(row, pair[side]) for side in ("base", "source")}
        for row, pair in enumerate(pairs(plural("B"), 12))
    ]
    table = synthetic.write_jsonl(tmp_path / "pairs.jsonl", rows)
    with pytest.raises(InputError, match=message):
        wazn.patch_pairs(table, tmp_path / "x.h5", model="none", **{"direction": True} | options)


def test_two_conditions_are_not_blended_unless_both_are_asked_for(tmp_path):
    rows = pairs(plural("B"), 6, condition="number") + pairs(plural("D"), 6, 1, condition="gender")
    with pytest.raises(InputError, match="have the conditions number"):
        judged(tmp_path, "used", rows)
    reading = wazn.Reading(keep={"condition": "number,gender"})
    assert len(design_direction([tmp_path / "pairs.jsonl"], reading, None, 0).items) == 12


def test_the_token_that_gives_the_answer_is_never_edited(tmp_path):
    rows = [
        {"base": f"H {a}", "source": f"H {b}", "base_answer": ".", "source_answer": ","}
        for a, b in zip(LETTERS, "0123456789qrst", strict=True)
    ]
    with pytest.raises(InputError, match=r"line 1: .* would only write that answer"):
        judged(tmp_path, "used", rows)


def test_the_directions_are_the_mean_difference_and_a_ridge_probes():
    rng = np.random.default_rng(0)
    states = rng.normal([[[0]], [[0.5]]], size=(2, 4000, 6)) @ rng.normal(size=(6, 6))
    fitter = DirectionFitter(states, np.arange(4000))
    ridge = Ridge(1e-3).fit(np.vstack(states), np.repeat([0, 1], 4000)).coef_
    for method, theirs in {"mean": np.diff(states.mean(axis=1), axis=0)[0], "probe": ridge}.items():
        ours = fitter.directions[method]
        assert ours @ theirs / np.linalg.norm(theirs) > 0.98
        shuffled = fitter.shuffled(method, rng)
        assert [shuffled @ ours, shuffled @ shuffled] == pytest.approx([0, 1], abs=1e-9)


def test_length_gets_what_it_predicts_even_beyond_the_lengths_of_train():
    letters = np.array([[3, 4, 5, 6, 3, 4, 5, 20], [4, 5, 6, 7, 4, 5, 6, 22]])
    side, train = np.array([[0] * 8, [1] * 8]), np.arange(8) < 7
    states = np.dstack([letters, letters >= 5, side]).astype(float)
    predicted = length_differences(states, letters[..., None], train)
    assert predicted[:, 0] == pytest.approx(letters[1] - letters[0])
    assert predicted[:7, 1] == pytest.approx([0, 1, 0, 0, 0, 1, 0], abs=1e-9)
    assert predicted[:, 2] == pytest.approx(0, abs=1e-9)
    confounded = length_differences(states, 3 + side[..., None], train)
    assert confounded[:, 2] == pytest.approx(1)
