"""Expands a tar shard to a job for each video in it."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

from vqa_rmu.batch.job import Job
from vqa_rmu.errors import VideoError
from vqa_rmu.sources.source import open_source
from vqa_rmu.sources.tar import MemberLocation, open_member, read_tar_index
from vqa_rmu.sources.urls import is_url


def iter_member_jobs(shard_path: str, is_video_name: Callable[[str], bool]) -> Iterator[Job]:
    """Yield a job for each video member, then an error job if the shard is damaged or has none."""
    try:
        with open_source(shard_path) as source:
            index = read_tar_index(source.file)
            member_names = [
                name
                for name in (*index.locations, *index.broken_links)
                if is_video_name(name.partition("::")[0])
            ]
            for name in member_names:
                path = f"{shard_path}::{name}"
                if name in index.broken_links:
                    message = f"a link to '{index.broken_links[name]}', which is not in the shard"
                    yield Job(path, error_message=message)
                elif is_url(shard_path):  # Downloaded here once, instead of by every worker.
                    write_content = partial(copy_member, source.file, index.locations[name])
                    yield Job(path, write_content=write_content, fingerprint=source.fingerprint)
                else:
                    yield Job(path, fingerprint=source.fingerprint)
        error_message = index.error_message
        if not (error_message or member_names):
            error_message = "a shard in which no video could be found"
    except VideoError as error:
        error_message = str(error)
    except OSError as error:
        error_message = f"cannot read: {error.strerror}"
    if error_message:
        yield Job(shard_path, error_message=error_message)


def copy_member(shard_file: BinaryIO, location: MemberLocation, target: BinaryIO) -> None:
    """Copy the member at `location` in `shard_file` to `target`."""
    shutil.copyfileobj(open_member(shard_file, *location), target)
