"""Opens a path, URL or shard member as bytes, and fingerprints it to detect changes."""

import hashlib
import io
import os
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.image_sequence import (
    FPS_HINT,
    ImageSequence,
    has_images,
    is_frame_pattern,
    is_image_sequence,
    list_frames,
)
from vqa_rmu.sources.tar import TarIndex, is_shard, open_member, read_tar_index
from vqa_rmu.sources.urls import is_url, split_member

ENCRYPTED_MESSAGE = "the video is encrypted (DRM) and cannot be decoded; score an unencrypted copy"
FINGERPRINT_SAMPLE_BYTES = 8192
MAX_CACHED_INDEXES = 64
NOT_FOUND_STATUSES = (404, 410)


@dataclass(frozen=True)
class Source:
    """An open input."""

    name: str
    """The path or URL. For a shard member, the member's name."""
    file: BinaryIO
    size: int
    """In bytes. 0 for a pipe."""
    fingerprint: str
    """Changes when the content does. Empty if changes cannot be detected."""

    def read(self, offset: int, count: int) -> bytes:
        """Return up to `count` bytes at `offset`, and restore the file position for the demuxer."""
        if not 0 <= offset < self.size:
            return b""
        position = self.file.tell()
        self.file.seek(offset)
        content = self.file.read(count)
        self.file.seek(position)
        return content


@contextmanager
def open_source(name: str, on_data: Callable[[], None] = lambda: None) -> Iterator[Source]:
    """Open an input. A URL is first downloaded to a temporary file.

    Args:
        name: A path, a URL, or `SHARD::MEMBER`.
        on_data: Heartbeat, called during a download.

    Yields:
        The source, at an unspecified file position.

    Raises:
        VideoError: The input is missing, unreadable or empty.
    """
    with ExitStack() as stack:
        try:
            path, member = split_member(name)
            if member and is_url(path):
                file, fingerprint = _latest_remote_shard.open(path, on_data)
            else:
                file, fingerprint = _open_file(path, stack, on_data)
            if member:
                file = open_member(file, *_get_tar_index(file, fingerprint).get_location(member))
            size = file.seek(0, io.SEEK_END) if file.seekable() else 0
        except IsADirectoryError as error:
            hint = f"; {FPS_HINT}" if has_images(name) else ""
            raise VideoError(f"no video found in the directory{hint}") from error
        except (OSError, ValueError) as error:
            hint = f"; {FPS_HINT}" if is_frame_pattern(name) else ""
            raise VideoError(describe_open_error(error) + hint) from error
        if file.seekable() and not size:
            raise VideoError("the file is empty")
        yield Source(member or name, file, size, fingerprint)


def describe_open_error(error: OSError | ValueError) -> str:
    """Return a record's message for an exception from `open`. It omits the path."""
    if isinstance(error, FileNotFoundError):
        return "no such file"
    return f"cannot open: {getattr(error, 'strerror', None) or error}"


def get_current_fingerprint(name: str) -> str | None:
    """Return the fingerprint that `open_source(name)` would give now, without a download.

    Returns:
        The fingerprint; "" if the input has none or no longer exists; None if its server or
        filesystem is unavailable.
    """
    name = split_member(name)[0]
    if is_url(name):
        from vqa_rmu.sources.download import fetch_version

        try:
            return _compute_digest(fetch_version(name).encode())
        except FileNotFoundError:
            return ""
        except Exception as error:  # Each fsspec backend has its own exception classes.
            return "" if getattr(error, "code", 0) in NOT_FOUND_STATUSES else None
    if is_image_sequence(name):
        with suppress(VideoError):
            return measure_sequence(list_frames(name))[1]
    path = Path(name)
    try:
        if not path.is_file():  # An unmounted filesystem leaves a missing or empty directory.
            return "" if next(path.parent.iterdir(), None) else None
        with path.open("rb") as file:
            return _compute_file_fingerprint(file)
    except OSError:
        return None


def measure_sequence(
    sequence: ImageSequence, on_data: Callable[[], None] = lambda: None
) -> tuple[int, str]:
    """Return the total size in bytes and the fingerprint. `on_data` is called for each file.

    The fingerprint covers the name, size and modification time of every file, and samples of the
    first, middle and last.
    """
    paths, size_bytes, entries = sequence.paths, 0, []
    for index, path in enumerate(map(Path, paths)):
        on_data()
        entries.append(os.fsencode(path.name))
        with suppress(OSError):  # The reader reports an unreadable frame.
            status = path.stat()
            size_bytes += status.st_size
            entries.append(f"{status.st_size} {status.st_mtime_ns}".encode())
            if index in (0, len(paths) // 2, len(paths) - 1):
                with path.open("rb") as file:
                    entries.append(_compute_file_fingerprint(file).encode())
    return size_bytes, _compute_digest(b"/".join(entries))


def _open_file(name: str, stack: ExitStack, on_data: Callable[[], None]) -> tuple[BinaryIO, str]:
    """Return the file at a path or URL, and its fingerprint. `stack` closes the file."""
    if not is_url(name):
        file: BinaryIO = stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
        return file, _compute_file_fingerprint(file)
    from vqa_rmu.sources.download import download_url  # Local inputs do not import urllib3.

    # Most containers need to seek, and servers need not support range requests. The temporary file
    # is unlinked, so it cannot outlive this process.
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    try:
        return file, _compute_digest(download_url(name, file, on_data).version.encode())
    except VideoError:
        if is_shard(name) and file.seek(0, io.SEEK_END):
            return file, ""  # Complete members are usable, and the index reports the truncation.
        raise


class _LatestRemoteShard(threading.local):
    """Each thread's last downloaded shard, which is likely to hold the next member as well."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._entry: tuple[str, BinaryIO, str] | None = None

    def open(self, url: str, on_data: Callable[[], None]) -> tuple[BinaryIO, str]:
        """Return the shard and its fingerprint. Download it unless it is cached and unchanged."""
        if self._entry:
            cached_url, file, fingerprint = self._entry
            if cached_url == url and get_current_fingerprint(url) in (fingerprint, None):
                return file, fingerprint
        self._entry = None
        self._stack.close()
        file, fingerprint = _open_file(url, self._stack, on_data)
        self._entry = url, file, fingerprint
        return file, fingerprint


_latest_remote_shard = _LatestRemoteShard()
_tar_indexes: dict[str, TarIndex] = {}
"""By shard fingerprint, so that opening each member does not scan the whole shard again."""


def _get_tar_index(shard: BinaryIO, fingerprint: str) -> TarIndex:
    if not fingerprint or (index := _tar_indexes.get(fingerprint)) is None:
        if len(_tar_indexes) >= MAX_CACHED_INDEXES:
            _tar_indexes.clear()
        index = _tar_indexes[fingerprint] = read_tar_index(shard)
    return index


def _compute_file_fingerprint(file: BinaryIO) -> str:
    """Hash the size, the modification time, and samples from the start, middle and end.

    A hash of every byte would make `--resume` as slow as the disk. The samples are needed because
    a copy can preserve the modification time.
    """
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        return ""
    data = f"{status.st_size} {status.st_mtime_ns}".encode()
    last_offset = max(status.st_size - FINGERPRINT_SAMPLE_BYTES, 0)
    for offset in (0, last_offset // 2, last_offset):
        file.seek(offset)
        data += file.read(FINGERPRINT_SAMPLE_BYTES)
    return _compute_digest(data)


def _compute_digest(data: bytes) -> str:
    # The letter prefix stops a spreadsheet from parsing some digests as numbers.
    return f"f{hashlib.blake2b(data, digest_size=8).hexdigest()}" if data else ""
