"""The kernel cache directory."""

import pytest

from vqa_rmu.errors import OutputError
from vqa_rmu.jit import get_kernel_cache_directory

find_directory = get_kernel_cache_directory.__wrapped__  # Without the memoization.


def test_each_package_has_its_own_directory_in_the_user_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("VQA_RMU_CACHE", str(tmp_path))
    directories = {find_directory("extractors"), find_directory("detection")}
    assert len(directories) == 2
    assert set(tmp_path.glob("kernels/*/*")) == directories


def test_directory_of_earlier_sources_is_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    current = find_directory("extractors")
    current.with_name("outdated").mkdir()
    find_directory("extractors")
    assert list(tmp_path.glob("vqa-rmu/kernels/*/*")) == [current]


def test_unwritable_directory_is_reported(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(OutputError, match="set NUMBA_CACHE_DIR"):
        find_directory("extractors")
