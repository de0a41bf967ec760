"""A bundle as a notebook's user meets it, in both released formats."""

import json
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from wazn.packages.bundle import Contents, Position, Site, View, load_bundle, write_bundle
from wazn.packages.bundle.float16 import write_float16
from wazn.packages.errors import InputError
from wazn.packages.tables.table import Table

FORMATS = Path(__file__).parents[1] / "formats"
ROWS = [2, 0, 2, 1]
ITEMS = {
    "id": ["1", "2", "3", "4"],
    "prompt": ["ج", "ا", "ج", "ب"],
    "split": ["train", "dev", "train", "test"],
    "group": ["c", "a", "c", "b"],
    "<script>": ["NA", "", "007", "None"],
}
OFFSETS = {
    "word-first/mlp": 1_000,
    "word-last/mlp": 0,
    "word-last/attn": 200,
    "word-last/embed": 400,
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Each state is its view's offset + 10 × its layer + its stored row."""
    path = tmp_path_factory.mktemp("reading") / "x.h5"
    values = np.add.outer(10 * np.arange(3.0), np.arange(3))[:, :, None].repeat(2, axis=2)
    contents = Contents(Table(ITEMS), ROWS, {"model": {"name": "<b>m"}}, list(OFFSETS), 3, 2)
    with write_bundle(path, contents) as writer:
        for rows in (slice(2), slice(2, 3)):
            writer.append(
                {v: values[: 1 if "embed" in v else 3, rows] + n for v, n in OFFSETS.items()}
            )
    return path


def test_states_come_in_the_order_of_the_frames_rows(path):
    with load_bundle(path, verify=True) as bundle:
        assert bundle.to_frame()["prompt"].tolist() == ITEMS["prompt"]
        assert bundle.states(1).tolist() == [[12, 12], [10, 10], [12, 12], [11, 11]]
        assert bundle.states(-1, "word-first")[:, 0].tolist() == [1_022, 1_020, 1_022, 1_021]
        assert bundle.states(np.int64(2), site=Site.ATTN)[:, 0].tolist() == [222, 220, 222, 221]
        assert bundle.states(0, site="embed")[:, 0].tolist() == [402, 400, 402, 401]
        assert [bundle.layers_at(bundle.view(site=site)) for site in Site] == [1, 3, 3]
        assert (bundle.layers, bundle.block_sites) == (3, ("attn", "mlp"))


def test_the_frame_keeps_text_as_text_and_only_empty_cells_are_missing(path):
    with load_bundle(path) as bundle:
        labels = bundle.to_frame()["<script>"]
    assert labels.isna().tolist() == [False, True, False, False]
    assert labels.dropna().tolist() == ["NA", "007", "None"]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ((3,), "layers 0 to 2, and no layer 3"),
        (("1",), "no layer '1'"),
        ((1, None, "embed"), "layers 0 to 0"),
        ((0, "final"), "It has word-first/mlp"),
    ],
)
def test_states_that_it_lacks_are_named(path, asked, message):
    with load_bundle(path) as bundle, pytest.raises(InputError, match=message):
        bundle.states(*asked)


def test_it_stays_open_until_it_is_closed(path):
    bundle = load_bundle(str(path))
    assert bundle.states(0).shape == (4, 2)
    assert repr(bundle) == "<Bundle 'x.h5': 4 items, 3 layers of width 2>"
    bundle.close()
    assert repr(bundle).endswith("closed>")
    assert len(bundle.to_frame()) == 4
    with pytest.raises(InputError, match="has been closed"):
        bundle.states(0)


def test_its_html_view_is_escaped(path):
    with load_bundle(path) as bundle:
        page = bundle._repr_html_()
    assert ("&lt;script&gt;" in page, "&lt;b&gt;m" in page) == (True, True)
    assert ("<script>" in page, "<b>" in page) == (False, False)


def test_a_view_is_its_stored_name_and_keeps_its_parts():
    view = pickle.loads(pickle.dumps(View.parse("word-first/embed")))
    assert (view.position, view.site) == (Position.WORD_FIRST, Site.EMBED)
    assert (str(view), json.dumps(view)) == ("word-first/embed", '"word-first/embed"')
    with pytest.raises(InputError, match="site 'resid' is not one of embed, attn, mlp"):
        View("final", "resid")


@pytest.mark.parametrize(("version", "sites"), [(1, {"attn", "mlp"}), (2, set(Site))])
def test_each_released_format_opens_whole_and_is_copied_as_itself(version, sites, tmp_path):
    with load_bundle(FORMATS / f"{version}/bundle.h5", verify=True) as whole:
        write_float16(whole, tmp_path / "half.h5")
        with load_bundle(tmp_path / "half.h5", verify=True) as half:
            assert half.outline()["format_version"] == whole.version == version
            assert (half.views, half.stated("derived_from")) == (whole.views, whole.digest)
            assert {view.site for view in whole.views} == sites
            for view in whole.views:
                rounded = whole.array(f"states/{view}").astype("f2")
                np.testing.assert_array_equal(half.array(f"states/{view}"), rounded)


def test_format_1_has_no_embeddings(path, tmp_path):
    with h5py.File(copy := shutil.copy(path, tmp_path), "r+") as file:
        file.attrs["format_version"] = 1
    with pytest.raises(InputError, match="embed needs format version 2"):
        load_bundle(copy)
