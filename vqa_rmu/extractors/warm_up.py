"""Compiles the kernels of a configuration once. Processes that start together share the work."""

import hashlib
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numba.core import event

from vqa_rmu.extractors import registry
from vqa_rmu.extractors.config import PipelineConfig
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.pipeline import FeaturePipeline
from vqa_rmu.jit import get_kernel_cache_directory
from vqa_rmu.video.frame import Frame, create_frame

_PATTERN_FPS = 8
_PER_FRAME_SET = "presentation"
"""The feature set that needs the detection statistics, and so is compiled with their kernels."""


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, event: event.Event) -> None:
        self._callback()

    def on_end(self, event: event.Event) -> None:
        pass


class _CacheWriteLock(event.Listener):
    """Holds a file lock between compilations, which is when Numba writes to its cache.

    Two processes that store different signatures of a kernel at once would choose one file name.
    """

    def __init__(self, path: Path) -> None:
        from filelock import FileLock

        self._lock, self._depth = FileLock(path), 0

    def on_start(self, event: event.Event) -> None:
        self._depth += 1
        self.close()

    def on_end(self, event: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self._lock.acquire()

    def close(self) -> None:
        self._lock.release(force=True)


def register_compile_callback(callback: Callable[[], None]) -> None:
    """Call `callback` whenever Numba starts to compile a kernel in this process."""
    event.register("numba:compile", _CompileListener(callback))


def are_kernels_cached(config: PipelineConfig) -> bool:
    """Return whether `compile_kernels(config)` has completed, in any process."""
    return _get_marker_path(config).exists()


def compile_kernels(config: PipelineConfig) -> None:
    """Compile the kernels that `config` needs into the cache, unless they are cached.

    Each part of `config` has an inter-process lock. This compiles the parts that no other process
    has locked, and then waits for the rest.
    """
    if are_kernels_cached(config):
        return
    from filelock import FileLock, Timeout

    parts = _split_config(config)
    for is_blocking in (False, True):
        for part in parts:
            marker = _get_marker_path(part)
            with suppress(Timeout), FileLock(marker.with_suffix(".lock"), blocking=is_blocking):
                if not marker.exists():
                    _compile_part(part, marker.with_name("writing.lock"))
                    marker.touch()
    _get_marker_path(config).touch()


def _get_marker_path(config: PipelineConfig) -> Path:
    key = (
        *(config.feature_sets, config.columns, config.needs_events, config.preprocessing),
        get_kernel_cache_directory("detection"),  # The pipeline runs those kernels too.
    )
    digest = hashlib.sha256(repr(key).encode()).hexdigest()
    return get_kernel_cache_directory("extractors") / f"compiled-{digest[:16]}"


def _split_config(config: Any) -> list[PipelineConfig]:
    """Return a configuration for each feature group, and last one for the per-frame statistics.

    In this order, the motion search of the bundled models starts early. It compiles most slowly.
    """
    requested = config.columns or registry.list_columns(config.feature_sets)
    sets = tuple(name for name in config.feature_sets if name != _PER_FRAME_SET)
    groups = dict.fromkeys(g for name in sets for g in registry.load_feature_set(name).GROUPS)
    selections = [tuple(name for name in group.columns if name in requested) for group in groups]
    remaining = set(requested).difference(*selections)
    without_stats = replace(
        config,
        feature_sets=sets,
        needs_events=False,
        preprocessing=replace(config.preprocessing, by_shot=False),
    )
    return [
        *(replace(without_stats, columns=columns) for columns in selections if columns),
        replace(config, columns=tuple(sorted(remaining))),
    ]


def _compile_part(config: PipelineConfig, lock_path: Path) -> None:
    """Run the pipeline on a test pattern that reaches every kernel."""
    with closing(_CacheWriteLock(lock_path)) as lock, event.install_listener("numba:compile", lock):
        pipeline = FeaturePipeline(config, _PATTERN_FPS, BoundedExecutor(device=config.device))
        for index in range(_PATTERN_FPS):
            pipeline.add_frame(_create_test_frame(index))
        pipeline.finish(1.0)
        pipeline.detect_events(1.0)


def _create_test_frame(index: int) -> Frame:
    """Return a checkerboard, which has ties and clipping. It pans, and then one square changes."""
    checkerboard = np.kron(np.indices((6, 10)).sum(axis=0) % 2, np.full((16, 16), 219)) + 16
    luma = np.roll(checkerboard, min(index, _PATTERN_FPS - 2), axis=1).astype(np.uint8)
    luma[:8, :8] = 128 if index == _PATTERN_FPS - 1 else 16
    chroma = np.full((48, 80), 128, np.uint8)
    return create_frame(luma, lambda: (chroma, chroma), index / _PATTERN_FPS)
