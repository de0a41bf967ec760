import fcntl
import hashlib
import itertools
import json
import shutil
import time
from contextlib import ExitStack

import h5py
import numpy as np
import pytest

from tests import synthetic
from wazn.packages.bundle import Contents, guard, open_bundle, write_bundle
from wazn.packages.errors import InputError
from wazn.packages.runtime.publish import published
from wazn.packages.tables.table import Table


@pytest.fixture
def copy(planted, tmp_path):
    return shutil.copy(planted, tmp_path / "copy.h5")


def test_plain_h5py_reads_what_was_imported(planted):
    rows = synthetic.words()
    with h5py.File(planted) as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("wazn-bundle", 2)
        assert file["items/surface"].asstr()[()].tolist() == [row["surface"] for row in rows]
        stored = file["states/word-last/mlp"][()][:, file["items/row"][()]]
        np.testing.assert_array_equal(stored.swapaxes(0, 1), synthetic.states(rows))
        assert json.loads(file["provenance"][()])["data"]["name"] == "planted.jsonl"


def test_the_digest_is_the_one_that_the_specification_describes(planted):
    digest, paths = hashlib.sha256(b"wazn-bundle 2\n"), []
    with h5py.File(planted) as file:
        file.visit(paths.append)
        for path in sorted(p for p in paths if isinstance(file[p], h5py.Dataset)):
            values = np.asarray(file[path][()], file[path].dtype)
            kind = "str" if values.dtype == object else values.dtype.name
            digest.update(f'["/{path}","{kind}",[{",".join(map(str, values.shape))}]]\n'.encode())
            if kind == "str":
                for text in values.flat:
                    digest.update(len(text).to_bytes(8, "little") + text)
            else:
                digest.update(values.tobytes())
        assert file.attrs["content_digest"] == f"sha256:{digest.hexdigest()}"


def test_the_digest_survives_another_layout_but_not_another_value(copy, audit, tmp_path):
    with h5py.File(copy, "r+") as file:
        values = file.pop("states/word-last/mlp")[()]
        file.create_dataset("states/word-last/mlp", data=values.astype(">f4"), chunks=(1, 7, 5))
    assert "Intact" in audit("verify", copy).stdout
    with h5py.File(copy, "r+") as file:
        file["states/word-last/mlp"][3, 4, 5] += 1e-3
    assert "Altered" in audit("verify", copy, status=1).stdout
    assert "altered" in audit("run", copy, "-o", tmp_path / "r", status=2).stderr


def _replace(file, path, value=None, **options):
    del file[path]
    if options:
        file.create_dataset(path, **options)
    else:
        file[path] = value


def _virtual(file):
    layout = h5py.VirtualLayout((4,), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "x", (4,))
    file.create_virtual_dataset("extra", layout)


STATES = "states/word-last/mlp"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.attrs.modify("format_version", 4), "format version is 4"),
        (lambda f: f.attrs.pop("format"), "not a finished wazn bundle"),
        (lambda f: f.pop("items/group"), "/items/group is missing"),
        (lambda f: _replace(f, "items/pos", ["a", "b"]), "/items/pos must be text of shape"),
        (lambda f: _replace(f, "items/row", f["items/row"][()] + 1), "/items/row points outside"),
        (lambda f: _replace(f, "items/pos", h5py.SoftLink("/items/root")), "/items/pos is a soft"),
        (lambda f: _replace(f, STATES, h5py.ExternalLink("other.h5", "/x")), "external link"),
        (lambda f: _replace(f, STATES, shape=(9, 10**6, 10**4), dtype="f4"), "were not written"),
        (
            lambda f: _replace(f, STATES, shape=(1, 1, 1), dtype="f4", external=[("x.bin", 0, 4)]),
            "outside the file",
        ),
        (
            lambda f: _replace(f, STATES, data=np.ones((9, 999, 9)), compression="gzip"),
            "compressed",
        ),
        (lambda f: _replace(f, STATES, np.ones((600, 1, 1), "f4")), "the limits are"),
        (lambda f: _replace(f, "provenance", "[]"), "not a JSON object"),
        (lambda f: f.copy(STATES, "states/word-last/embed"), "embed must have the shape (1, "),
        (lambda f: f.copy(STATES, "states/middle/mlp"), "/states/middle/mlp is unknown"),
        (lambda f: f.create_dataset("states/final/attn", data=f[STATES][:1]), "shape (8, "),
        (lambda f: f.pop("states"), "/states is missing"),
        (_virtual, "/extra keeps its values outside"),
    ],
)
def test_a_spoilt_bundle_is_refused_with_the_place(copy, wazn, spoil, message):
    with h5py.File(copy, "r+") as file:
        spoil(file)
    assert message in wazn("info", copy, status=2).stderr


def test_a_truncated_bundle_is_refused(copy, wazn):
    copy.write_bytes(copy.read_bytes()[:-100])
    assert "damaged" in wazn("info", copy, status=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda v: v[1:], "but .* has"),
        (lambda v: v[:, 0], "three axes"),
        (lambda v: v.astype(object), "not a whole .npy file of numbers"),
        (lambda v: np.where(np.arange(len(v))[:, None, None] == 6, np.nan, v), "item 7 at layer 0"),
        (lambda v: v.astype(float) * 1e40, "infinite in float32"),
    ],
)
def test_bad_states_are_not_imported(tmp_path, change, message):
    rows = synthetic.words(9)
    with pytest.raises(InputError, match=message):
        synthetic.bundle(tmp_path / "x.h5", rows, change(synthetic.states(rows)))
    assert {path.name for path in tmp_path.iterdir()} == {"x.npy", "x.jsonl"}


def test_items_with_one_prompt_but_different_states_keep_their_own(tmp_path):
    rows = [row | {"prompt": "same"} for row in synthetic.words(9)]
    values = synthetic.states(rows)
    values[5] = values[2]
    with open_bundle(synthetic.bundle(tmp_path / "x.h5", rows, values)) as bundle:
        assert bundle.row_count == len(rows) - 1
        np.testing.assert_array_equal(
            bundle.deduplicated_states(bundle.view(), 1)[bundle.rows], values[:, 1]
        )


def test_a_bundle_with_unwritten_rows_is_never_published(tmp_path):
    items = Table({name: ["train"] * 2 for name in ("id", "prompt", "split", "group")})
    writing = write_bundle(tmp_path / "x.h5", Contents(items, [0, 1], {}, ["final/mlp"], 1, 2))
    with pytest.raises(RuntimeError, match="1 of 2 rows"), writing as writer:
        writer.append({"final/mlp": np.ones((1, 1, 2))})
    assert not (tmp_path / "x.h5").exists()
    with (
        pytest.raises(InputError, match="unfinished"),
        open_bundle(next(tmp_path.rglob("bundle.h5"))),
    ):
        pass


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    def race():
        with published(tmp_path / "x") as draft:
            draft.write_text("ours")
            (tmp_path / "x").write_text("theirs")

    with pytest.raises(InputError, match="already exists"):
        race()
    assert (tmp_path / "x").read_text() == "theirs"


def test_text_that_would_swell_in_memory_is_refused(copy, wazn):
    with h5py.File(copy, "r+") as file:
        file["items/lemma"][0] = "x" * 100_000
        offset, count = file["items/lemma"].id.get_offset(), len(file["items/lemma"])
    content = bytearray(copy.read_bytes())
    content[offset : offset + 16 * count] = content[offset : offset + 16] * count
    copy.write_bytes(content)
    assert "/items/lemma claims more text" in wazn("info", copy, status=2).stderr


def test_a_slow_disk_is_not_taken_for_damage(monkeypatch):
    monkeypatch.setattr(guard, "SECONDS", 0.1)
    guard.try_under_caps(lambda: time.sleep(0.3), 0)
    with pytest.raises(InputError, match="overran the cap"):
        guard.try_under_caps(lambda: sum(itertools.count()), 0)


@pytest.mark.parametrize("ours_first", [True, False])
def test_plain_h5py_reads_a_bundle_while_wazn_has_it_open(copy, ours_first):
    with ExitStack() as stack:
        if ours_first:
            bundle = stack.enter_context(open_bundle(copy))
        plain = stack.enter_context(h5py.File(copy))
        if not ours_first:
            bundle = stack.enter_context(open_bundle(copy))
        states = plain["states/word-last/mlp"][5][plain["items/row"][:]]
        np.testing.assert_array_equal(states, bundle.states(5))


def test_a_bundle_opens_where_it_cannot_be_locked(copy):
    with copy.open("rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        with pytest.raises(OSError, match="lock"):
            h5py.File(copy)
        with open_bundle(copy, verify=True) as bundle:
            assert bundle.layers == 8


def test_damage_that_makes_hdf5_loop_is_refused(copy, wazn, monkeypatch):
    monkeypatch.setattr("wazn.packages.bundle.guard.SECONDS", 1)
    content = bytearray(copy.read_bytes())
    heap = content.index(b"GCOL")
    content[heap + 16 : heap + 32] = bytes(16)  # an object of no size never moves it on
    copy.write_bytes(content)
    assert "damaged" in wazn("info", copy, status=2).stderr
