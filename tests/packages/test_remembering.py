"""Slow work on a large file is done once, and never stands for a file that has changed."""

import os

import pytest

from wazn.builder.models.files import ModelFiles
from wazn.packages.runtime import remembering
from wazn.packages.runtime.digests import file_sha256
from wazn.packages.runtime.remembering import remembered


@pytest.fixture
def large(tmp_path, monkeypatch):
    monkeypatch.setattr(remembering, "SMALLEST_BYTES", 4)
    monkeypatch.setattr(remembering, "user_cache_path", lambda _: tmp_path / "cache")
    (path := tmp_path / "m.gguf").write_bytes(b"first")
    return path


def test_it_is_done_once_for_each_kind_of_work(large):
    assert remembered("a", [large], lambda: b"1") == b"1"
    assert remembered("a", [large], lambda: b"2") == b"1"
    assert remembered("b", [large], lambda: b"3") == b"3"


def test_a_file_that_is_replaced_under_its_old_size_and_date_gets_its_own_digest(large):
    before, status = ModelFiles(large, "m").sha256, large.stat()
    (other := large.with_name("other")).write_bytes(b"other")
    os.utime(other, ns=(status.st_atime_ns, status.st_mtime_ns))
    other.replace(large)
    assert before != ModelFiles(large, "m").sha256 == file_sha256(large)


def test_work_on_a_file_that_changed_meanwhile_is_not_kept(large, tmp_path):
    remembered("a", [large], lambda: bytes(large.write_bytes(b"a longer one")))
    assert not (tmp_path / "cache").exists()


def test_a_damaged_or_unwritable_cache_costs_only_the_work(large, tmp_path):
    remembered("a", [large], lambda: b"kept result")
    (entry,) = (tmp_path / "cache/remembered").iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"kept", b"lost"))
    assert remembered("a", [large], lambda: b"again") == b"again"
    entry.unlink()
    entry.parent.rmdir()
    entry.parent.touch()
    assert remembered("a", [large], lambda: b"anyway") == b"anyway"
