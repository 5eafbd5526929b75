"""Resumable parallel work: each shard of a stage is one file, which is skipped if it exists."""

import os
import pickle
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import cv2

from vqa_rmu.files import write_atomically

_START_TIME = time.monotonic()


def log_progress(message: str) -> None:
    minutes = (time.monotonic() - _START_TIME) / 60
    print(f"{minutes:5.1f} min  {message}", file=sys.stderr, flush=True)


def read_shard(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def write_shards(job_count: int, tasks: Mapping[Path, Callable[[], object]]) -> None:
    """Store the result of each task at its path, unless the path exists."""
    pending = {path: task for path, task in tasks.items() if not path.exists()}
    # By default glibc returns each large array to the system, and page faults take half the time.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(1 << 30), MALLOC_TRIM_THRESHOLD_=str(1 << 31))
    with ProcessPoolExecutor(job_count, get_context("spawn"), _disable_threads) as pool:
        apply = map if min(job_count, len(pending)) == 1 else pool.map
        for count, path in enumerate(apply(_write_shard, pending, pending.values()), 1):
            log_progress(f"{path.parent.name}/{path.name}: {count} of {len(pending)}")


def _write_shard(path: Path, task: Callable[[], object]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, pickle.dumps(task()))
    return path


def _disable_threads() -> None:
    cv2.setNumThreads(0)
