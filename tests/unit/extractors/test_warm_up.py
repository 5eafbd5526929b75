"""The division of the first run's compilation among processes."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from filelock import FileLock, Timeout
from numba.core import event

import vqa_rmu
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.extractors import warm_up

CONFIG = AnalysisConfig(("brisque", "tlvqm"))


@pytest.fixture(autouse=True)
def empty_marker_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(warm_up, "get_kernel_cache_directory", lambda _: tmp_path)


def test_each_column_is_in_exactly_one_part():
    config = vqa_rmu.load_model().create_analysis_config()
    columns = [name for part in warm_up._split_config(config) for name in part.columns]
    assert sorted(columns) == sorted(config.columns)


def test_concurrent_callers_compile_different_parts_at_once(monkeypatch):
    barrier, compiled_columns = Barrier(2, timeout=60), []

    def record_part(part, _lock_path):
        if part.columns:
            barrier.wait()
        compiled_columns.append(part.columns)

    monkeypatch.setattr(warm_up, "_compile_part", record_part)
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(warm_up.compile_kernels, [CONFIG] * 2))
    assert sorted(map(len, compiled_columns)) == [0, 36, 75]
    assert warm_up.are_kernels_cached(CONFIG)


def test_a_failed_part_leaves_the_configuration_uncached(monkeypatch):
    def fail_part(*_):
        raise OSError("disk full")

    monkeypatch.setattr(warm_up, "_compile_part", fail_part)
    with pytest.raises(OSError, match="disk full"):
        warm_up.compile_kernels(CONFIG)
    assert not warm_up.are_kernels_cached(CONFIG)


def test_cache_write_lock_is_held_only_between_compilations(tmp_path):
    def is_locked():
        try:
            with FileLock(tmp_path / "lock", blocking=False):
                return False
        except Timeout:
            return True

    lock = warm_up._CacheWriteLock(tmp_path / "lock")
    with event.install_listener("numba:compile", lock):
        for _ in range(2):
            with event.trigger_event("numba:compile"):
                with event.trigger_event("numba:compile"):  # A callee.
                    pass
                assert not is_locked()
            assert is_locked()
    lock.close()
    assert not is_locked()
