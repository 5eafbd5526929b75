"""Reads the playlists and segments of one input, from local files or over HTTP."""

import io
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.download import (
    call_with_retries,
    check_download_size,
    copy_response,
    get_download_limit_gb,
)
from vqa_rmu.sources.http import CHUNK_BYTES, HttpSession
from vqa_rmu.sources.mp4 import iter_boxes, starts_with_box
from vqa_rmu.sources.mpegts import find_sync
from vqa_rmu.sources.playlist import ByteRange, PlaylistUrlPolicy, Segment
from vqa_rmu.sources.source import Source, describe_open_error
from vqa_rmu.sources.tar import open_member
from vqa_rmu.sources.urls import is_http

MAX_PLAYLIST_BYTES = 32 << 20
SNIFF_BYTES = 1 << 16
_MEDIA_SIGNATURE = re.compile(
    rb"\x47.{187}\x47|\x1a\x45\xdf\xa3|\x1f\x43\xb6\x75|ID3|\xff[\xe0-\xff]|\x0b\x77|FLV", re.DOTALL
)
"""A PAT and PMT; a WebM header or cluster; packed audio; FLV. MP4 and MPEG-TS have parsers."""


@dataclass(frozen=True)
class PlaylistText:
    """An unparsed HLS playlist or DASH manifest."""

    text: str
    base_uri: str
    """The playlist's path, or its URL after redirects. References are relative to it."""

    @classmethod
    def decode(cls, chunks: Iterable[bytes], base_uri: str) -> Self:
        """Decode `chunks`. Raise VideoError if they are too large or are not UTF-8."""
        content = bytearray()
        for chunk in chunks:
            content += chunk
            if len(content) > MAX_PLAYLIST_BYTES:
                raise VideoError(f"the playlist exceeds the limit of {MAX_PLAYLIST_BYTES >> 20} MB")
        try:
            return cls(content.decode("utf-8-sig"), base_uri)
        except UnicodeError as error:
            raise VideoError("not a playlist: the content is not UTF-8 text") from error


class PlaylistLoader:
    """Reads the files of one playlist, with one cookie jar.

    Args:
        root: The playlist that the user gave. Every other URI must pass `url_policy`.
        session: The session that fetched `root`, if it has been fetched already.
    """

    def __init__(self, root: str, session: HttpSession | None = None) -> None:
        self.url_policy = PlaylistUrlPolicy(root)
        self._session = session or HttpSession()
        self._open_files = ExitStack()
        self._full_download: tuple[str, BinaryIO] | None = None
        """The latest URL and file from a server that ignores `Range`. It serves later ranges."""

    def read_playlist(self, uri: str, *, retry: bool = True) -> PlaylistText:
        """Read the playlist at `uri`, retrying transient HTTP errors if `retry`.

        Raises:
            VideoError: `uri` is forbidden or unreadable, or its content is not text.
        """
        checked_uri = uri if uri == self.url_policy.root else self.url_policy.check_uri(uri)
        if not is_http(checked_uri):
            with _open_local_file(checked_uri) as file:
                return PlaylistText.decode(iter_file_chunks(file), uri)

        def request_playlist() -> PlaylistText:
            headers = {"Accept-Encoding": "gzip"}
            with self._session.request(checked_uri, headers=headers) as response:
                return PlaylistText.decode(response.iter_chunks(), response.url)

        return call_with_retries(request_playlist) if retry else request_playlist()

    def open_segment(self, segment: Segment) -> Source:
        """Return the bytes of `segment`, valid until the next call or `close`.

        Raises:
            VideoError: The segment is forbidden, unreadable, truncated, or not media data.
        """
        uri, byte_range = self.url_policy.check_uri(segment.uri), segment.byte_range
        if byte_range and self._full_download and self._full_download[0] == uri:
            file, file_offset = self._full_download[1], 0
        elif is_http(uri):
            self.close()
            file = self._open_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            file_offset = call_with_retries(partial(self._download_range, uri, byte_range, file))
        else:
            self.close()
            file, file_offset = self._open_files.enter_context(_open_local_file(uri)), 0
        file_size = file.seek(0, io.SEEK_END)
        offset, size = byte_range or (0, file_size)
        if not 0 <= offset - file_offset <= file_size - size:
            raise VideoError(
                f"the byte range {size}@{offset} is outside the available data "
                f"({file_size}@{file_offset})"
            )
        source = Source("", open_member(file, offset - file_offset, size), size, "")
        _check_media(source, is_fragment=segment.init_segment is not None)
        return source

    def close(self) -> None:
        """Close the current segment's file. The loader remains usable."""
        self._full_download = None
        self._open_files.close()

    def _download_range(self, url: str, byte_range: ByteRange | None, target: BinaryIO) -> int:
        """Download into `target`, and return the remote offset of its first byte."""
        headers = {"Range": f"bytes={byte_range.offset}-{byte_range.end - 1}"} if byte_range else {}
        limit_gb = get_download_limit_gb()
        with self._session.request(url, headers=headers) as response:
            copy_response(response, target, partial(check_download_size, limit_gb=limit_gb))
        if response.raw.status != 206:
            self._full_download = url, target
            return 0
        content_range = response.raw.headers.get("Content-Range", "")
        if not (match := re.match(r"bytes (\d+)-", content_range)):
            raise VideoError(f"HTTP 206 with an invalid Content-Range: {content_range!r}")
        return int(match[1])


def iter_file_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Yield the content of `file` from its current position."""
    return iter(partial(file.read, CHUNK_BYTES), b"")


def _open_local_file(path: str) -> BinaryIO:
    try:
        return Path(path).open("rb")
    except (OSError, ValueError) as error:
        raise VideoError(describe_open_error(error)) from error


def _check_media(source: Source, *, is_fragment: bool) -> None:
    """Reject an error page that was served with status 200, which a demuxer would silently skip."""
    head = source.read(0, SNIFF_BYTES)
    if not (starts_with_box(head) or _MEDIA_SIGNATURE.match(head) or find_sync(head)):
        raise VideoError(f"the segment's {source.size} bytes are not media data")
    if is_fragment and starts_with_box(head):
        # A box that overruns its segment would make every later segment unreadable.
        *_, last_box = iter_boxes(source.read, source.size)
        if last_box.offset + last_box.size != source.size:
            raise VideoError("the segment is truncated")
