"""From models with planted circuits to reports: true cases are found, and impostors refused."""

import json
import string

import pytest

import wazn
from tests import planted_roots, synthetic
from tests.planted_models import copying_model

pytestmark = pytest.mark.usefixtures("sound_models")


def patched_pairs(folder, source="Y", **planted):
    """Whether the prompt has X or Y decides between the answers ` q` and ` z`."""
    rows = [
        {
            "base": f"Here X {letter * (1 + count % 3)} is",
            "source": f"Here {source} {letter * (1 + count % 3)} is",
            "base_answer": "q",
            "source_answer": "z",
        }
        for count, letter in enumerate(string.ascii_lowercase[:12])
    ]
    model = copying_model(folder / "model", **planted)
    pairs = synthetic.write_jsonl(folder / "pairs.jsonl", rows)
    return wazn.patch_pairs(pairs, folder / "planted.h5", model=model, threads=1)


def test_a_planted_circuit_is_found_packed_and_reproduced(tmp_path, audit):
    bundle, report = patched_pairs(tmp_path, source="Y and more"), tmp_path / "report"
    output = " ".join(audit("run", bundle, "-o", report).output.split())
    assert "after layer 2 (95% interval 2 to 2)" in output
    rows = json.loads((report / "report.json").read_text("utf-8"))["patching"]
    assert len(rows) == 2 * 2 * 4
    for row in rows:  # the Y is not the last token of its span
        planted = float((row["layer"] >= 2) == (row["span"] == "final"))
        assert [row["effect"], row["reverse"]["effect"]] == pytest.approx([planted] * 2, abs=0.02)
        assert row["band"][0] <= row["interval"][0] <= row["interval"][1] <= row["band"][1]
    (result,) = wazn.reproduce_reports(wazn.pack_deposit([bundle, report], tmp_path / "deposit"))
    assert result.status == "reproduced"
    (result,) = wazn.reproduce_reports(report)
    assert result.status == "partly reproduced"
    assert "patching" in result.unchecked[0]


def test_layers_that_are_all_alike_get_a_wide_description_and_no_verdict(tmp_path):
    found = wazn.run_audit(patched_pairs(tmp_path, layers=(1, 2, 3)))
    (where,) = found.patching_hand_overs
    assert (where.layer, where.quartiles, found.patching_tests) == (2, (1, 3), [])


def test_a_model_that_always_leans_to_one_answer_is_testable_if_it_heeds_the_prompt(tmp_path):
    (row,) = wazn.run_audit(patched_pairs(tmp_path, lean=10)).patching_preferences
    assert (row.verdict, row.base_accuracy, row.source_accuracy) == ("testable", 1, 0)


@pytest.mark.parametrize(
    "planted",
    [{"answers": "", "lean": 10}, {"answers": "zq"}, {"strength": 0.01}],
    ids=["ignores the prompt", "prefers the wrong answers", "heeds it as little as rounding"],
)
def test_pairs_that_a_model_does_not_answer_are_untestable(tmp_path, planted):
    found = wazn.run_audit(patched_pairs(tmp_path, **planted))
    assert [row.verdict for row in found.patching_preferences] == ["untestable"]
    assert found.patching == found.patching_hand_overs == []


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    """The report on a planted word builder, and its verdicts by question, name and `across`."""
    made = {}

    def get(*planted):
        if planted not in made:
            folder = tmp_path_factory.mktemp("builder")
            model = planted_roots.word_builder(folder / "model", *planted)
            options = {"study": planted_roots.study(folder), "trials": 12, "erase_at": [1]}
            bundle = wazn.patch_nonce(folder / "x.h5", model=model, threads=1, **options)
            found = wazn.run_audit(bundle)
            verdicts = {(c.question, c.name, c.across): c.verdict for c in found.patching_tests}
            made[planted] = found, verdicts, bundle
        return made[planted]

    return get


SOUND, COPIER, READER = ("root", "used"), ("word", "first letter"), ("letter", "read later")


def pattern_erased(found):
    return next(point for point in found.patching_erasures if point.name == "pattern")


@pytest.mark.real
def test_true_slot_states_and_a_used_pattern_are_found_and_unused_radicals_are_not(judged):
    verdicts = dict(judged(*SOUND)[1])
    unused = [verdicts.pop(("use", f"radical{slot}", False)) for slot in (1, 2, 3)]
    assert list(verdicts.values()) == ["supported"] * 7
    assert unused[:2] == ["not-supported"] * 2
    assert unused[2] != "supported"


@pytest.mark.real
def test_a_copy_from_the_word_so_far_is_no_slot_state(judged):
    found, verdicts, _ = judged(*COPIER)
    assert verdicts["slot", "radical1", False] == "not-supported"
    assert verdicts["slot", "radical3", False] == "supported"
    assert found.patching_slots[0].foreign.value > 0.8


@pytest.mark.real
def test_a_state_that_holds_the_next_letter_is_no_slot_state(judged):
    found, verdicts, _ = judged(*READER)
    assert {verdict for key, verdict in verdicts.items() if key[0] == "slot"} == {"not-supported"}
    assert min(point.copied.value for point in found.patching_slots) > 0.8


@pytest.mark.real
def test_a_pattern_that_only_chooses_the_first_letter_is_not_called_used(judged):
    found, verdicts, _ = judged(*COPIER)
    point = pattern_erased(found)
    assert point.loss == pytest.approx(point.first_letter_loss, abs=0.02)
    assert point.loss > 0.3
    assert verdicts["use", "pattern", False] == "not-supported"


@pytest.mark.real
def test_nor_is_one_whose_first_letter_is_read_again_later(judged):
    found, verdicts, _ = judged(*READER)
    point = pattern_erased(found)
    assert point.loss - point.first_letter_loss > 0.5 > 0.05 > point.later_loss
    assert verdicts["use", "pattern", False] in ("not-supported", "inconclusive")


@pytest.mark.real
def test_half_of_the_erased_words_start_with_a_radical(judged):
    frame = wazn.load_bundle(judged(*SOUND)[2]).to_frame().query("kind == 'erasure'")
    bare = frame.pattern.isin(["p3", "p4"])
    assert list(bare.groupby(frame.split).mean()) == [0.5, 0.5]
