"""The default worker count follows the limits of the process's cgroup."""

import os

import pytest

from vqa_rmu.batch.resources import get_cpu_count, get_default_worker_count

PROC_FILES = {
    "proc/self/cgroup": "4:cpu,cpuacct:/a\n0::/a/b\n",
    "proc/meminfo": "MemAvailable: 99000000 kB",
}


def test_without_limits_there_is_one_worker_per_cpu(tmp_path):
    assert get_cpu_count(tmp_path) == len(os.sched_getaffinity(0))
    assert get_default_worker_count(tmp_path) == len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    "cgroup_files",
    [
        {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000", "a/b/memory.max": "max"},
        {"cpu/a/cpu.cfs_quota_us": "100000", "cpu/a/cpu.cfs_period_us": "100000"},
        {"a/memory.max": str(1500 << 20)},
    ],
    ids=["v2 cpu", "v1 cpu", "v2 memory"],
)
def test_a_cgroup_limit_reduces_the_worker_count(tmp_path, cgroup_files):
    files = PROC_FILES | {f"sys/fs/cgroup/{name}": text for name, text in cgroup_files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert get_default_worker_count(tmp_path) == 1
