"""Damage to an unfinished bundle costs only work: the result is that of an unbroken run."""

import shutil
from contextlib import suppress

import numpy as np
import pytest

from wazn.packages.bundle import Contents, open_bundle, write_bundle
from wazn.packages.runtime.zips import read_checked, write_checked
from wazn.packages.tables.table import Table

VIEW = "final/mlp"
STATES = np.random.default_rng(0).normal(size=(2, 6, 8))
ITEMS = Table(
    dict.fromkeys(["id", "surface", "group", "prompt"], "abcdef")
    | {"split": ["train", "dev", "test"] * 2}
)
CONTENTS = Contents(ITEMS, range(6), {}, [VIEW], 2, 8)


def write(output, stop_at=None):
    """Three parts of behaviour and then three of states. It returns how many it had to make."""
    made = 0
    with suppress(KeyboardInterrupt), write_bundle(output, CONTENTS) as writer:
        for start in range(writer.behaviour_written("scores"), 6, 2):
            writer.append_behaviour("scores", {"item": np.arange(start, start + 2)})
            made += 1
        for start in range(writer.rows_written, 6, 2):
            if start == stop_at:
                raise KeyboardInterrupt
            writer.append({VIEW: STATES[:, start : start + 2]})
            made += 1
    return made


def digest(path):
    with open_bundle(path, verify=True) as bundle:
        return bundle.digest


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 0x5A]) + content[at + 1 :]


DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "flipped": lambda content: flip(content, len(content) // 2),
}


@pytest.mark.parametrize("damage", [*DAMAGE, "removed"])
def test_a_damaged_part_is_made_again(tmp_path, damage):
    write(tmp_path / "whole.h5")
    write(tmp_path / "first/x.h5", stop_at=4)
    files = [file for file in (tmp_path / "first").rglob("*.*") if file.is_file()]
    assert len(files) == 5
    for number, original in enumerate(files):
        folder = shutil.copytree(tmp_path / "first", tmp_path / str(number))
        file = folder / original.relative_to(tmp_path / "first")
        if damage == "removed":
            file.unlink()
        else:
            file.write_bytes(DAMAGE[damage](file.read_bytes()))
        assert write(folder / "x.h5") <= 4
        assert digest(folder / "x.h5") == digest(tmp_path / "whole.h5")
    assert write(tmp_path / "first/x.h5") == 1


def test_a_changed_state_is_never_sealed(tmp_path, caplog):
    write(tmp_path / "x.h5", stop_at=4)
    content = (file := next(tmp_path.rglob("bundle.h5"))).read_bytes()
    file.write_bytes(flip(content, content.index(STATES[1, 3].astype("<f4").tobytes())))
    with caplog.at_level("INFO", "wazn"):
        assert write(tmp_path / "x.h5") == 3
    assert "is damaged in bundle.h5" in caplog.text
    with open_bundle(tmp_path / "x.h5") as bundle:
        np.testing.assert_array_equal(bundle.states(1), STATES[1].astype("<f4"))


def test_damage_to_any_byte_of_a_checkpoint_is_noticed_or_harmless(tmp_path):
    arrays = {"item": np.arange(3), "run": np.array(["a", "b", "c"])}
    write_checked(path := tmp_path / "x.npz", arrays)
    whole, noticed = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(flip(whole, at))
        if (found := read_checked(path)) is None:
            noticed += 1
        else:
            np.testing.assert_equal(found, arrays)
    assert len(whole) / 2 < noticed < len(whole)
