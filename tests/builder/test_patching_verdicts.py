"""From models with planted circuits to signed reports: are the verdicts the known ones?"""

import json
import string

import numpy as np
import pytest

import wazn
from tests import synthetic
from tests.planted_models import copying_model

pytestmark = pytest.mark.usefixtures("sound_models")

PATTERNS = "name\ttemplate_ar\ttemplate_translit\n" + "".join(
    f"{mark}\t{letter}123\t{mark}1a2a3\n" for mark, letter in zip("XYZ", "يمت", strict=True)
)


def patched_pairs(folder, answers):
    """Whether the prompt has X or Y decides between the answers ` q` and ` z`."""
    rows = [
        {
            "base": f"Here X {letter * (1 + count % 3)} is",
            "source": f"Here Y {letter * (1 + count % 3)} is",
            "base_answer": "q",
            "source_answer": "z",
        }
        for count, letter in enumerate(string.ascii_lowercase[:12])
    ]
    model = copying_model(folder / "model", "XY", answers, layer=2)
    pairs = synthetic.write_jsonl(folder / "pairs.jsonl", rows)
    return wazn.patch_pairs(pairs, folder / "planted.h5", model=model, threads=1)


def test_a_planted_circuit_is_found_packed_and_reproduced(tmp_path, audit):
    bundle, report = patched_pairs(tmp_path, "qz"), tmp_path / "report"
    assert "half the difference at layer 2" in audit("run", bundle, "-o", report).output
    rows = json.loads((report / "report.json").read_text("utf-8"))["patching"]
    assert len(rows) == 2 * 2 * 4
    for row in rows:
        planted = float((row["layer"] >= 2) == (row["span"] == "final"))
        assert [row["effect"], row["reverse"]["effect"]] == pytest.approx([planted] * 2, abs=0.02)
        assert row["band"][0] <= row["interval"][0] <= row["interval"][1] <= row["band"][1]
    (result,) = wazn.reproduce_reports(wazn.pack_deposit([bundle, report], tmp_path / "deposit"))
    assert result.status == "reproduced"
    (result,) = wazn.reproduce_reports(report)
    assert result.status == "partly reproduced"
    assert "patching" in result.unchecked[0]


def test_a_model_that_ignores_the_difference_is_untestable(tmp_path):
    found = wazn.run_audit(patched_pairs(tmp_path, ""))
    assert [row.verdict for row in found.patching_preferences] == ["untestable"]
    assert found.patching == []


@pytest.mark.real
@pytest.mark.parametrize(("answers", "verdict"), [("XYZ", "supported"), ("", "not-supported")])
def test_a_decodable_pattern_is_called_used_only_if_it_is(tmp_path, answers, verdict):
    (table := tmp_path / "patterns.tsv").write_text(PATTERNS, "utf-8")
    study = {"nonce": 110, "real": 0, "patterns": table, "script": "transliterated"}
    bundle = wazn.patch_nonce(
        tmp_path / "planted.h5",
        model=copying_model(tmp_path / "model", "XYZ", answers, layer=1),
        study=study | {"shots": 0, "chat": True},
        trials=11,
        erase_at=[0, 2],
        threads=1,
    )
    found = wazn.run_audit(bundle, tmp_path / "report" if answers else None)
    claims = {(c.question, c.name): (c.verdict, c.layer) for c in found.patching_tests}
    assert claims.pop(("use", "pattern")) == (verdict, 2)
    before, after = (point for point in found.patching_erasures if point.name == "pattern")
    assert (before.read.testable, after.read.decodable.value) == (False, 1)
    assert np.allclose(
        [before.read.decodable.value, after.read.erased.value, after.read.chance], 1 / 3
    )
    handed = claims.pop(("hand-over", "pattern"))
    assert handed == (("supported", 1) if answers else ("untestable", None))
    assert "supported" not in {verdict for verdict, _ in claims.values()}
    if answers:
        assert wazn.reproduce_reports(tmp_path / "report", bundle)[0].status == "reproduced"
