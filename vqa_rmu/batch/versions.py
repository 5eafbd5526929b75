"""Collects the versions of one video for `compare`: files, or the renditions of a playlist."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import BinaryIO

from vqa_rmu.batch.inputs import InputResolver
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.temp_files import TempFileStore
from vqa_rmu.errors import VideoError
from vqa_rmu.sources.download import download_url
from vqa_rmu.sources.http import HttpSession
from vqa_rmu.sources.image_sequence import is_image_sequence
from vqa_rmu.sources.playlist_loader import PlaylistLoader, PlaylistText, iter_file_chunks
from vqa_rmu.sources.segments import write_rendition
from vqa_rmu.sources.source import open_source
from vqa_rmu.sources.tar import is_shard
from vqa_rmu.sources.urls import is_http, is_playlist, is_url, split_member
from vqa_rmu.video.options import DISPLAY_RANGE
from vqa_rmu.video.reader import open_video
from vqa_rmu.video.renditions import list_renditions
from vqa_rmu.video.unsupported import starts_like_playlist

SNIFF_BYTES = 1 << 16


def fetch_versions(names: Iterable[str], store: TempFileStore) -> tuple[list[Job], bool]:
    """Download the remote videos and the playlist renditions in `names` into `store`.

    Returns:
        A job for each version, and whether any of `names` is a playlist.

    Raises:
        OutputError: A download cannot be written.
    """
    jobs, has_playlist = [], False
    for name in names:
        has_playlist |= is_playlist(name)
        try:
            for job, is_rendition in _iter_versions(name):
                has_playlist |= is_rendition
                jobs.append(store.stage_job(job))
        except VideoError as error:
            jobs.append(Job(name, error_message=str(error)))
    return jobs, has_playlist


def find_largest_display(jobs: Iterable[Job], fps: float | None = None) -> int | None:
    """Return the largest short side, clamped to `DISPLAY_RANGE`, or None if no video decodes.

    `fps` is the frame rate of image sequences.
    """
    short_sides = []
    for job in jobs:
        is_file = os.path.isfile(split_member(job.source_path)[0])  # noqa: PTH113
        if (is_file or is_image_sequence(job.source_path)) and not job.error_message:
            with suppress(VideoError), open_video(job.source_path, fps=fps) as reader:
                short_sides += [min(frame.luma.shape) for frame in islice(reader.iter_frames(), 1)]
    min_side, max_side = DISPLAY_RANGE
    return min(max(*short_sides, min_side), max_side) if short_sides else None


def _iter_versions(name: str) -> Iterator[tuple[Job, bool]]:
    """Yield each job for `name`, and whether it is a rendition of a playlist."""
    if is_playlist(name):
        if is_url(name) and not is_http(name):
            raise VideoError("a playlist must be a local file or an HTTP URL")
        loader = PlaylistLoader(name)
        yield from _iter_renditions(loader.read_playlist(name), loader)
    elif is_http(name) and not (is_shard(name) or split_member(name)[1]):
        yield from _iter_http_versions(name)
    else:
        for job in InputResolver().create_jobs([name]):
            if is_url(job.path) and not job.write_content:
                job = replace(job, write_content=partial(_copy_source, job.path))
            yield replace(job, fingerprint=None), False


def _iter_http_versions(url: str) -> Iterator[tuple[Job, bool]]:
    """Download `url`, whose content tells whether it is a video or a playlist."""
    session = HttpSession()
    with tempfile.TemporaryFile() as file:
        _, final_url = download_url(url, file, session=session)
        file.seek(0)
        head = file.read(SNIFF_BYTES)
        file.seek(0)
        if starts_like_playlist(head):
            playlist = PlaylistText.decode(iter_file_chunks(file), final_url)
            yield from _iter_renditions(playlist, PlaylistLoader(url, session))
        else:
            yield Job(url, write_content=partial(shutil.copyfileobj, file)), False


def _iter_renditions(playlist: PlaylistText, loader: PlaylistLoader) -> Iterator[tuple[Job, bool]]:
    for rendition in list_renditions(playlist, loader):
        yield Job(rendition.name, write_content=partial(write_rendition, rendition, loader)), True


def _copy_source(url: str, target: BinaryIO) -> None:
    with open_source(url) as source:
        source.file.seek(0)
        shutil.copyfileobj(source.file, target)
