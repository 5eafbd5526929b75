"""Matches the clips of two or more directories, each of which holds one system's output."""

import os
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Self

from vqa_rmu.batch.inputs import InputResolver, make_absolute
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.temp_files import TempFileStore
from vqa_rmu.batch.versions import fetch_versions, find_largest_display
from vqa_rmu.errors import UsageError
from vqa_rmu.files import VIDEO_SUFFIXES, get_suffix
from vqa_rmu.redaction import redact
from vqa_rmu.scoring.systems import UnmatchedClip
from vqa_rmu.sources.image_sequence import has_images, is_frame_directory
from vqa_rmu.sources.urls import is_http
from vqa_rmu.video.options import ReadOptions

_SEPARATORS = f"/{os.sep}"


@dataclass(frozen=True)
class ClipMatches:
    """The videos of each clip in each system.

    Attributes:
        names: The systems: their directories as given, without a trailing separator.
        paths_by_clip: For each clip, the paths in each system that has it. Two paths in one
            system differ only in their extensions.
    """

    names: Sequence[str]
    paths_by_clip: Mapping[str, Mapping[str, Sequence[str]]]

    @classmethod
    def from_inputs(cls, inputs: Sequence[str], read: ReadOptions) -> Self | None:
        """Match the clips of `inputs`, or return None if fewer than two of them are directories.

        Raises:
            UsageError: Directories are mixed with other inputs, a directory is repeated or has
                no videos, or no clip is in two directories.
        """
        listings = [(name, _list_directory(name, read)) for name in inputs]
        directories = [(name, paths) for name, paths in listings if paths is not None]
        others = [name for name, paths in listings if paths is None]
        # A mistyped directory must not turn the clips of the other one into a ladder.
        absent_count = sum(
            not (os.path.lexists(name) or get_suffix(name) or is_http(name)) for name in others
        )
        if not directories or len(directories) + absent_count < 2:
            return None
        if others:
            raise UsageError(
                f"{redact(others[0])} is not a directory of videos, unlike "
                f"{redact(directories[0][0])}; name only directories, or only versions of one clip"
            )
        names: dict[str, str] = {}
        paths_by_clip: dict[str, dict[str, list[str]]] = {}
        for directory, paths in directories:
            name = redact(directory.rstrip(_SEPARATORS) or directory)
            if make_absolute(name) in names:
                raise UsageError(f"{name} is named twice; name each system's directory once")
            if not paths:
                needs_fps = read.fps is None and has_images(directory)
                hint = "; to read its images as frames, give --fps" if needs_fps else ""
                raise UsageError(f"{name}: the directory has no videos{hint}")
            names[make_absolute(name)] = name
            for path in paths:
                clip = _get_clip_name(path, directory)
                paths_by_clip.setdefault(clip, {}).setdefault(name, []).append(path)
        matches = cls(list(names.values()), dict(sorted(paths_by_clip.items())))
        if not matches.job_count:
            raise UsageError(
                f"no clip has the same relative path in two of {', '.join(matches.names)}; "
                "to rank versions of one clip, name the files"
            )
        return matches

    @property
    def job_count(self) -> int:
        """The number of jobs that `iter_jobs` yields."""
        return sum(len(versions) for versions in self.paths_by_clip.values() if len(versions) > 1)

    def list_unmatched(self) -> list[UnmatchedClip]:
        """Return the clips that at least one system lacks."""
        return [
            UnmatchedClip(clip, [name for name in self.names if name not in versions])
            for clip, versions in self.paths_by_clip.items()
            if len(versions) < len(self.names)
        ]

    def iter_jobs(
        self, read: ReadOptions, store: TempFileStore, *, use_largest_display: bool
    ) -> Iterator[Job]:
        """Yield a job, with the columns `system` and `clip`, for each version of a matched clip.

        Args:
            read: The read options of every job.
            store: Receives the downloads of remote videos.
            use_largest_display: Whether to set each clip's display size to its largest version's.
        """
        for clip, versions in self.paths_by_clip.items():
            if len(versions) < 2:
                continue
            jobs = {name: _create_job(paths, store) for name, paths in versions.items()}
            display = read.display
            if use_largest_display:
                display = find_largest_display(jobs.values(), read.fps)
            for name, job in jobs.items():
                columns = {"system": name, "clip": clip}
                yield replace(job, read=replace(read, display=display), columns=columns)


def _list_directory(name: str, read: ReadOptions) -> list[str] | None:
    """Return the videos under a directory or an object store prefix.

    Returns:
        None if `name` is neither, or is a directory that holds the frames of one video.

    Raises:
        UsageError: The directory holds such frames, and other videos too.
    """
    has_fps = read.fps is not None
    paths = list(InputResolver(image_sequences=has_fps).resolve_paths([name]))
    if os.path.isdir(name):  # noqa: PTH112
        videos = [path for path in paths if path != name]
        if not (has_fps and is_frame_directory(name)):
            return videos
        if videos:
            raise UsageError(
                f"{name} holds both frames and other videos, such as {videos[0]}; select the "
                "frames with a pattern such as %05d.png, or move them into a subdirectory"
            )
        return None
    prefix = f"{name.rstrip('/')}/"
    return (
        paths if paths and all(path.startswith(prefix) and path != name for path in paths) else None
    )


def _get_clip_name(path: str, directory: str) -> str:
    """Return `path` relative to `directory`, without the extension of a video.

    >>> _get_clip_name("old/city/a.v2.MP4", "old/"), _get_clip_name("new/city/a.v2", "new")
    ('city/a.v2', 'city/a.v2')
    """
    relative_path = PurePath(path.removeprefix(directory).lstrip(_SEPARATORS))
    if relative_path.suffix.lower() in VIDEO_SUFFIXES:
        relative_path = relative_path.with_suffix("")
    # File systems differ in the normal form of accented names.
    return unicodedata.normalize("NFC", relative_path.as_posix())


def _create_job(paths: Sequence[str], store: TempFileStore) -> Job:
    if len(paths) > 1:
        others = ", ".join(map(redact, paths[1:]))
        return Job(paths[0], error_message=f"the clip name is ambiguous: {others} also has it")
    (job,), _ = fetch_versions(paths, store)
    return job
