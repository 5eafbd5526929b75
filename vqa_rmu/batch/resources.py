"""The CPUs and memory that this process may use, including the limits of a container.

The `root` parameters name the directory that holds `proc` and `sys`.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path

MAX_THREADS = 12
"""The thread limit for one video. More threads only increase the number of frames in memory."""
WORKER_MEMORY_BYTES = 1 << 30
"""The memory that a worker needs for 2160p."""


def get_cpu_count(root: Path = Path("/")) -> int:
    """Return the number of CPUs that the affinity mask and the cgroup quotas allow."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cpu_count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    for cgroup in _iter_cgroups(root, "cpu"):
        v1_quota = _read_fields(cgroup / "cpu.cfs_quota_us")
        v1_period = _read_fields(cgroup / "cpu.cfs_period_us")
        match _read_fields(cgroup / "cpu.max") or v1_quota + v1_period:
            case [quota_us, period_us] if quota_us.isdecimal():
                cpu_count = min(cpu_count, math.ceil(int(quota_us) / int(period_us)))
    return cpu_count


def get_available_memory(root: Path = Path("/")) -> float:
    """Return the bytes that the system and the cgroup limits allow, or infinity if unknown."""
    limits = []
    if "MemAvailable:" in (meminfo := _read_fields(root / "proc/meminfo")):
        limits.append(int(meminfo[meminfo.index("MemAvailable:") + 1]) * 1024)
    for cgroup in _iter_cgroups(root, "memory"):
        fields = _read_fields(cgroup / "memory.max") or _read_fields(
            cgroup / "memory.limit_in_bytes"
        )
        limits += [int(field) for field in fields if field.isdecimal()]
    return min(limits, default=math.inf)


def get_default_worker_count(root: Path = Path("/")) -> int:
    """Return one worker for each CPU, as far as memory allows, and at least 1."""
    return max(int(min(get_cpu_count(root), get_available_memory(root) / WORKER_MEMORY_BYTES)), 1)


def _read_fields(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _iter_cgroups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroup and its ancestors, for cgroup v1 and v2."""
    for line in _read_fields(root / "proc/self/cgroup"):
        _, controllers, cgroup = f"{line}::".split(":")[:3]
        if not controllers or controller in controllers.split(","):
            mount_point = root / "sys/fs/cgroup" / (controllers and controller)
            for directory in (Path(cgroup), *Path(cgroup).parents):
                yield mount_point / str(directory).lstrip("/")
