"""Atomic writes and the cache directory."""

import os
import stat

import pytest

from vqa_rmu.errors import OutputError
from vqa_rmu.files import get_cache_directory, open_atomic, write_atomically


def test_a_failed_write_leaves_the_file_unchanged(tmp_path):
    (path := tmp_path / "a").write_bytes(b"old")
    with pytest.raises(KeyError), open_atomic(path) as file:
        file.write(b"new")
        raise KeyError
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_follows_a_symlink_and_keeps_the_mode(tmp_path):
    (target := tmp_path / "target").touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(path, b"content")
        assert reader.read() == b"content"
    assert path.is_fifo()


def test_an_unusable_cache_directory_names_the_variable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("VQA_RMU_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(OutputError, match="VQA_RMU_CACHE"):
        get_cache_directory()
