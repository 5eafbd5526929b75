"""Resolves files, directories, patterns, shards and in-memory videos to jobs."""

# Paths stay strings, as typed: pathlib would normalize them, and raises on overlong ones.
# ruff: noqa: PTH100, PTH110, PTH112, PTH113, PTH207

import glob
import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self, SupportsFloat, cast

from vqa_rmu.batch.braces import expand_braces
from vqa_rmu.batch.buffers import VideoInput, create_job, is_single_video, set_sequence_fps
from vqa_rmu.batch.job import STDIN_PATH, Job
from vqa_rmu.batch.prefetch import JobStream
from vqa_rmu.batch.shards import iter_member_jobs
from vqa_rmu.errors import UsageError
from vqa_rmu.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, PathLike, get_suffix
from vqa_rmu.redaction import redact
from vqa_rmu.sources.image_sequence import is_frame_directory, is_frame_pattern
from vqa_rmu.sources.tar import is_shard
from vqa_rmu.sources.urls import is_http, is_url, split_member
from vqa_rmu.video.options import ReadOptions


def create_jobs(
    videos: VideoInput | Iterable[VideoInput], fps: SupportsFloat | None, read: ReadOptions
) -> Iterable[Job]:
    """Lazily convert the inputs of `score_many` to jobs.

    Args:
        videos: Paths, directories, patterns, shards, or anything that `create_job` accepts.
        fps: The frame rate of arrays of frames and of image sequences.
        read: The batch's read options.

    Returns:
        For a collection, one job for each distinct video. For an iterator, a `JobStream` that
        keeps repeated paths.
    """
    items = [videos] if is_single_video(videos) else cast(Iterable[object], videos)
    create_resolver = partial(InputResolver, image_sequences=bool(fps or read.fps))
    shared_resolver = create_resolver() if isinstance(items, Collection) else None

    def iter_jobs() -> Iterator[Job]:
        for index, item in enumerate(items):
            if isinstance(item, str | os.PathLike):
                resolver = shared_resolver or create_resolver()
                for job in resolver.create_jobs(resolver.resolve_paths([item])):
                    yield set_sequence_fps(job, fps, read)
            else:
                yield create_job(item, f"<input {index}>", fps, read)

    return iter_jobs() if shared_resolver else JobStream(iter_jobs())


def compute_path_id(path: str) -> bytes:
    """Return a hash that is equal for relative, absolute and redacted forms of `path`."""
    canonical_path = make_absolute(redact(path)).encode(errors="backslashreplace")
    return hashlib.blake2b(canonical_path, digest_size=12).digest()


def make_absolute(path: str) -> str:
    """Make a local path absolute. A URL, and the member in `SHARD::MEMBER`, are unchanged."""
    if is_url(path):
        return path
    file_path, member = split_member(path)
    return os.path.abspath(file_path) + (f"::{member}" if member else "")


@dataclass(frozen=True)
class ShardSpec:
    """Partition `index` of `count`, counted from 1, of a batch that several runs share."""

    index: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse `K/N`, or raise UsageError."""
        match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(f"--shard must be K/N with K from 1 to N, such as 3/16; got '{text}'")
        return cls(int(match[1]), int(match[2]))

    def contains(self, path: str) -> bool:
        """Return whether `path` is in this partition. Adding a file moves no other file."""
        try:
            encoded_path = os.fsencode(path)
        except UnicodeError:  # JSON can hold surrogates that no file name has.
            encoded_path = path.encode(errors="backslashreplace")
        digest = hashlib.blake2b(encoded_path, digest_size=8).digest()
        return int.from_bytes(digest) % self.count == self.index - 1


class InputResolver:
    """Expands names to paths, and yields each path once in its lifetime.

    A file that is named is always an input. In a directory, only files with `suffixes` are. With
    `image_sequences`, each directory of frames is one input, and its images are not inputs.

    Attributes:
        skipped_count: The number of files that were found and are not inputs.
        expanded_ids: The path IDs of the directories, patterns and shards that were expanded.
    """

    def __init__(
        self, suffixes: frozenset[str] = VIDEO_SUFFIXES, *, image_sequences: bool = False
    ) -> None:
        self.skipped_count = 0
        self.expanded_ids: set[bytes] = set()
        self._suffixes, self._image_sequences = suffixes, image_sequences
        self._yielded_ids: set[bytes] = set()
        self._visited_directories: set[tuple[int, int]] = set()

    def resolve_paths(self, names: Iterable[PathLike]) -> Iterator[str]:
        """Expand directories, glob patterns, brace patterns and object store prefixes."""
        for name in map(os.fsdecode, names):
            for path in chain.from_iterable(map(self._expand_name, _expand_shard_list(name))):
                if path != name:
                    self.expanded_ids.add(compute_path_id(name))
                if (path_id := compute_path_id(path)) not in self._yielded_ids:
                    self._yielded_ids.add(path_id)
                    yield path

    def create_jobs(
        self, paths: Iterable[str], shard_spec: ShardSpec | None = None
    ) -> Iterator[Job]:
        """Yield a job for each resolved path in `shard_spec`. Tar shards are expanded lazily."""
        is_selected = (shard_spec or ShardSpec()).contains
        for path in paths:
            if not is_shard(path) or split_member(path)[1] or os.path.isdir(path):
                if is_selected(path):
                    yield Job(path)
            # A remote shard belongs to one partition, or every run would have to download it.
            elif not (is_remote := is_url(path)) or is_selected(path):
                self.expanded_ids.add(compute_path_id(path))
                jobs = iter_member_jobs(path, self._is_video_name)
                yield from (job for job in jobs if is_remote or is_selected(job.path))

    def _expand_name(self, name: str) -> Iterator[str]:
        if name == STDIN_PATH or is_http(name):
            yield name
        elif is_url(name):
            yield from self._list_object_store(name) or [name]
        elif os.path.isdir(name):
            is_new = _get_directory_id(name) not in self._visited_directories
            paths = self._walk_directory(name)
            first_path = next(paths, None)
            if first_path is not None or is_new:
                yield first_path or name  # A directory without videos gets an error record.
                yield from paths
        elif self._image_sequences and is_frame_pattern(name):
            yield from _expand_pattern_directories(name)
        elif os.path.lexists(name) or not (matches := sorted(glob.glob(name, recursive=True))):
            yield name
        else:
            for match in matches:
                yield from [match] if self._has_input_suffix(name) else self._visit_entry(match)

    def _has_input_suffix(self, name: str) -> bool:
        """Return whether the name or pattern selects its files itself, so none is filtered."""
        return Path(name).suffix.lower() in self._suffixes | IMAGE_SUFFIXES | {".tar"}

    def _is_video_name(self, path: str) -> bool:
        # macOS writes a `._` metadata file beside each file on other file systems.
        return Path(path).suffix.lower() in self._suffixes and not Path(path).name.startswith("._")

    def _list_object_store(self, url: str) -> list[str]:
        """Return nothing for a single object, or if listing fails: opening it reports the cause."""
        is_pattern = glob.has_magic(url)
        has_input_suffix = self._has_input_suffix(url.replace("/", "/_"))
        if has_input_suffix and not is_pattern:
            return []
        from vqa_rmu.sources.download import list_objects

        object_urls = list_objects(url, is_pattern=is_pattern)
        video_urls = [item for item in object_urls if has_input_suffix or self._is_video_name(item)]
        self.skipped_count += len(object_urls) - len(video_urls)
        return video_urls

    def _visit_entry(self, path: str) -> Iterator[str]:
        if os.path.isdir(path):
            yield from self._walk_directory(path)
        # A FIFO is skipped because it would block. A broken symlink gets an error record.
        elif self._is_video_name(path) and (os.path.isfile(path) or not os.path.exists(path)):
            yield path
        else:
            self.skipped_count += 1

    def _walk_directory(self, directory: str) -> Iterator[str]:
        if (directory_id := _get_directory_id(directory)) in self._visited_directories:
            return
        self._visited_directories.add(directory_id)
        try:
            with os.scandir(directory) as entries:
                # Symlinks sort last, so that a directory is found under its real name.
                sorted_entries = sorted((entry.is_symlink(), entry.path) for entry in entries)
        except OSError:
            yield directory
            return
        self.expanded_ids.add(compute_path_id(directory))
        paths = [path for _, path in sorted_entries]
        if self._image_sequences:
            # Hidden directories, such as `.ipynb_checkpoints`, hold copies of frames.
            paths = [path for path in paths if not _is_hidden_frame_directory(path)]
            if is_frame_directory(directory):
                yield directory
                paths = [path for path in paths if get_suffix(path) not in IMAGE_SUFFIXES]
        for path in paths:
            yield from self._visit_entry(path)


def _is_hidden_frame_directory(path: str) -> bool:
    return os.path.split(path)[1].startswith(".") and is_frame_directory(path)


def _expand_pattern_directories(frame_pattern: str) -> list[str]:
    """Expand the wildcards in the directory of a frame pattern, as in `clips/*/%05d.png`."""
    directory, name = os.path.split(frame_pattern)
    matches = [] if os.path.isdir(directory) else sorted(glob.glob(directory, recursive=True))
    return [str(Path(match, name)) for match in matches if os.path.isdir(match)] or [frame_pattern]


def _get_directory_id(directory: str) -> tuple[int, int]:
    status = Path(directory).stat()
    return status.st_dev, status.st_ino


def _expand_shard_list(name: str) -> list[str]:
    """Expand WebDataset's notation, `shard-{000..099}.tar`, unless a file has that name."""
    return expand_braces(name) if is_shard(name) and not os.path.lexists(name) else [name]
