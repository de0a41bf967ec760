import shutil
import signal

import h5py
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import synthetic
from tests.builder.test_resume import digest, finish, start, stop_after
from wazn.builder.models import convert_model
from wazn.packages.bundle import open_bundle, writer
from wazn.packages.bundle.layout import content_digest
from wazn.packages.bundle.merging import merge_shards
from wazn.packages.bundle.shards import Shard


@pytest.fixture(scope="module")
def job(tiny, tmp_path_factory):
    """Q8_0, whose states would show a batch that was cut elsewhere."""
    folder = tmp_path_factory.mktemp("job")
    model = convert_model(tiny("qwen3")[0], folder / "q.gguf", "q8_0")
    data = synthetic.write_jsonl(folder / "w.jsonl", synthetic.words(900))
    return [*synthetic.build_command(model, data), "--threads", 1]


@pytest.fixture(scope="module")
def built(job, wazn, tmp_path_factory):
    """The digest of a single run, and three shards."""
    folder = tmp_path_factory.mktemp("built")
    wazn(*job, "-o", folder / "whole.h5")
    for index in (1, 2, 3):
        wazn(*job, "--shard", f"{index}/3", "-o", folder / f"{index}.h5")
    return digest(folder / "whole.h5"), [folder / f"{index}.h5" for index in (1, 2, 3)]


@given(st.lists(st.integers(1, 9), max_size=12), st.integers(1, 20))
def test_shares_tile_the_prompts_in_whole_batches_and_evenly(batches, count):
    owner = [batch for batch, size in enumerate(batches) for _ in range(size)]
    shares = [owner[Shard(index, count).share(batches)] for index in range(1, count + 1)]
    assert [batch for share in shares for batch in share] == owner
    sizes = [len(set(share)) for share in shares]
    assert sum(sizes) == len(batches)
    assert max(sizes) - min(sizes) <= 1


@given(st.lists(st.integers(1, 50), min_size=1, max_size=12), st.integers(1, 20))
def test_batches_of_unlike_cost_are_shared_by_their_cost(costs, count):
    shares = [costs[Shard(i, count).share([1] * len(costs), costs)] for i in range(1, count + 1)]
    assert [cost for share in shares for cost in share] == costs
    assert max(map(sum, shares)) <= sum(costs) / count + max(costs)


def test_shards_in_any_order_merge_to_the_digest_of_a_single_run(built, wazn, tmp_path):
    whole, (first, second, third) = built
    wazn("merge", third, first, second, first, "-o", tmp_path / "x.h5")
    assert digest(tmp_path / "x.h5") == whole
    with open_bundle(first, shards=True) as part, open_bundle(tmp_path / "x.h5") as merged:
        assert merged.layers_at("word-last/embed") == 1
        assert 0 < part.row_count < merged.row_count / 2


def test_a_job_array_from_zero_survives_a_kill(job, built, wazn, tmp_path):
    array = [start(job, tmp_path / "parts", "--shard", f"{index}/2") for index in (0, 1)]
    stop_after(array[0], 3, signal.SIGKILL)
    finish(array[1])
    refusal = wazn("merge", tmp_path / "parts", "-o", tmp_path / "x.h5", status=2)
    assert "missing: 2/2" in refusal.output
    again = [finish(start(job, tmp_path / "parts", "--shard", f"{i}/2"))[1] for i in (0, 1)]
    assert "Resuming after" in again[0]
    assert "already built" in again[1]
    wazn("merge", tmp_path / "parts", "-o", tmp_path / "x.h5")
    assert digest(tmp_path / "x.h5") == built[0]


@pytest.mark.real
@pytest.mark.parametrize(("roots", "count"), [(20, 2), (5, 5)])
def test_a_study_of_two_models_merges_with_its_behaviour(roots, count, tiny, wazn, tmp_path):
    """With five roots, some shards have no batch."""
    models = ["--model", tiny("qwen3")[1], "--model", tiny("llama2")[1]][: 4 if count == 2 else 2]
    job = ["build", "nonce", *models, "--nonce", roots, "--real", 0, "--threads", 1]
    wazn(*job, "-o", tmp_path / "whole")
    for index in range(count):
        wazn(*job, "--shard", f"{index}/{count}", "-o", tmp_path / "parts")
    merged = merge_shards([tmp_path / "parts"], tmp_path / "merged")
    assert len(merged) == len(models) // 2
    for path in merged:
        assert digest(path) == digest(tmp_path / "whole" / path.relative_to(tmp_path / "merged"))
        with open_bundle(path) as bundle:
            assert bundle.has("behaviour/generation")


def test_an_interrupted_merge_resumes(built, tmp_path, monkeypatch):
    append, calls = writer.BundleWriter.append, []

    def failing(self, states):
        calls.append(self.rows_written)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return append(self, states)

    monkeypatch.setattr(writer.BundleWriter, "append", failing)
    with pytest.raises(KeyboardInterrupt):
        merge_shards(built[1], tmp_path / "x.h5")
    merge_shards(built[1], tmp_path / "x.h5")
    assert calls[2] == calls[1] > 0
    assert digest(tmp_path / "x.h5") == built[0]


def edited(source, target, old, new):
    shutil.copy(source, target)
    with h5py.File(target, "r+") as file:
        text = file["provenance"].asstr()[()]
        assert old in text
        file["provenance"][()] = text.replace(old, new)
        file.attrs["content_digest"] = content_digest(file)
    return target


def test_unlike_machines_are_recorded(built, tmp_path):
    other = edited(built[1][2], tmp_path / "3.h5", '"cpu_features": "', '"cpu_features": "ODD ')
    with open_bundle(merge_shards([*built[1][:2], other], tmp_path / "x.h5")[0]) as bundle:
        assert list(bundle.stated("shard_environments")) == ["3"]
        assert bundle.stated("shard_environments", "3", "cpu_features").startswith("ODD")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"seed": 17', '"seed": 18', "differ in recipe"),
        ('"count": 3', '"count": 4', "number of shards"),
        ('"wazn": "', '"wazn": "9', "version of wazn"),
        ('"index": 3', '"index": 2', "both shard 2"),
        ('"first_row": ', '"first_row": 1', "don't fit"),
        ('"first_row"', '"x"', "damaged"),
        ('"name": "q"', '"name": "r"', "need a folder"),
    ],
)
def test_shards_of_another_build_are_refused(old, new, cause, built, wazn, tmp_path):
    other = edited(built[1][2], tmp_path / "3.h5", old, new)
    assert cause in wazn("merge", *built[1][:2], other, "-o", tmp_path / "x.h5", status=2).output
    assert list(tmp_path.iterdir()) == [other]


def test_an_altered_shard_or_a_whole_bundle_is_refused(built, planted, wazn, tmp_path):
    other = shutil.copy(built[1][2], tmp_path / "3.h5")
    with h5py.File(other, "r+") as file:
        file["states/word-last/mlp"][0, 0, 0] += 1
    result = wazn("merge", *built[1][:2], other, "-o", tmp_path / "x.h5", status=2)
    assert "3.h5 has been altered" in result.output
    assert "whole bundle" in wazn("merge", planted, "-o", tmp_path / "x.h5", status=2).output
    assert "holds no file" in wazn("merge", tmp_path, "-o", tmp_path / "x.h5", status=2).output


def test_a_merge_replaces_nothing(built, planted, wazn, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    for taken in (notes, planted, built[1][0]):
        before = taken.read_bytes()
        assert "already exists" in wazn("merge", *built[1], "-o", taken, status=2).output
        assert taken.read_bytes() == before


def test_a_shard_is_never_taken_for_a_bundle(built, wazn, audit, tmp_path):
    part = built[1][0]
    assert "wazn merge" in audit("run", part, "-o", tmp_path / "r", status=2).output
    assert "wazn merge" in wazn("pack", part, "-o", tmp_path / "d", status=2).output
    assert "1 of 3" in wazn("info", part).output


@pytest.mark.parametrize("text", ["3/2", "1/0", "1", "-1/2", "a/b", "/4", "", "1/10001"])
def test_a_bad_shard_is_named(text, job, wazn, tmp_path):
    assert "is not I/N" in wazn(*job, "--shard", text, "-o", tmp_path / "x.h5", status=2).output
