"""Caches the features of training videos on disk, by file content and feature version."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.analysis.result import MAX_LISTED_GAP_S
from vqa_rmu.batch.inference_server import serve_networks
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.runner import analyze_jobs
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.errors import VideoError
from vqa_rmu.extractors.checkpoint import prefetch_checkpoint
from vqa_rmu.extractors.registry import VERSIONS, list_columns
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.files import get_cache_directory, write_atomically
from vqa_rmu.sources.image_sequence import is_image_sequence, list_frames

HASH_THREAD_COUNT = 4


def extract_cached_features(
    paths: Sequence[str], config: AnalysisConfig, batch: Batch, watcher: Watcher
) -> Iterator[tuple[str, FeatureTable | VideoError]]:
    """Yield each path with the features of its non-blank seconds, or with an error.

    Cache hits come first. The other videos are analyzed and cached as each one finishes. A partly
    readable video is an error.

    Raises:
        OutputError: The cache cannot be written.
    """
    directory = get_cache_directory() / "features" / _hash_config(replace(config, device="cpu"))
    directory.mkdir(parents=True, exist_ok=True)
    missing_entries: dict[str, Path] = {}
    watcher.begin("Checking the cache", len(paths))
    with ThreadPoolExecutor(HASH_THREAD_COUNT) as threads:
        digests = threads.map(_hash_video, paths, repeat(config.read.fps))
        for path, digest in zip(paths, digests, strict=True):
            watcher.advance()
            if digest and (table := _load_entry(directory / digest)) is not None:
                yield path, table
            else:
                missing_entries[path] = directory / (digest or "unreadable")
    if not missing_entries:
        return
    prefetch_checkpoint(config.feature_sets)
    watcher.begin("Measuring", len(missing_entries))
    with serve_networks(config, batch) as client_config:
        for job, outcome in analyze_jobs(map(Job, missing_entries), client_config, batch, watcher):
            if isinstance(outcome, VideoError):
                yield job.path, outcome
            elif outcome.damage:
                yield job.path, VideoError(outcome.damage)
            else:
                _, row_indices = outcome.index_nonblank_seconds(MAX_LISTED_GAP_S)
                table = FeatureTable(outcome.features.columns, outcome.features.values[row_indices])
                content = save({"values": table.values}, {"columns": ",".join(table.columns)})
                write_atomically(missing_entries[job.path], content)
                yield job.path, table


def _hash_config(config: AnalysisConfig) -> str:
    # The columns are part of the key, because a set can gain columns and keep its version.
    columns = config.columns or list_columns(config.feature_sets)
    versions = [VERSIONS[name] for name in config.feature_sets]
    # `fps` affects only image sequences, so it is in the name of their entries instead.
    key = repr((config, columns, versions)).replace(f", fps={config.read.fps}", "")
    return hashlib.sha256(key.encode()).hexdigest()[:16]


def _hash_video(path: str, fps: float | None) -> str | None:
    if not (fps and is_image_sequence(path)):
        return _hash_file(path)
    try:
        sequence = list_frames(path)
    except VideoError:
        return None
    key = fps, sequence.missing_counts, [*map(_hash_file, sequence.paths)]
    return hashlib.sha256(repr(key).encode()).hexdigest()


def _hash_file(path: str) -> str | None:
    with suppress(OSError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _load_entry(path: Path) -> FeatureTable | None:
    with suppress(OSError, SafetensorError), safe_open(path, framework="numpy") as file:
        return FeatureTable(tuple(file.metadata()["columns"].split(",")), file.get_tensor("values"))
    return None
