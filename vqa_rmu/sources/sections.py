"""Splits bytes at each discontinuity that needs a new demuxer and decoder.

FFmpeg follows neither a new video PID or codec in MPEG-TS nor a second MP4 initialization segment.
A section is the run of bytes between two such changes, and can be opened as a file of its own.
"""

import io
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, BinaryIO, Protocol, cast

from vqa_rmu.sources.mp4 import FragmentScanner, starts_with_box
from vqa_rmu.sources.mpegts import SYNC_WINDOW_BYTES, TransportStreamScanner, find_sync
from vqa_rmu.sources.source import Source
from vqa_rmu.sources.tar import open_member

SNIFF_BYTES = 2 * SYNC_WINDOW_BYTES
INDEX_MAGIC = b"vqa-rmu sections"
_OFFSET = struct.Struct(">Q")


class Scanner(Protocol):
    """Finds the end of one section in a container format."""

    window_bytes: int
    """How many bytes of a file to pass to `scan_bytes` at a time."""

    def scan_bytes(self, data: bytes) -> tuple[int, bool]:
        """Return how many bytes belong to this section, and whether a new one begins there.

        The count may exceed `len(data)`, and is 0 if more data is needed. The next call's `data`
        must begin at that count.
        """

    def is_truncated(self, remainder_bytes: int) -> bool:
        """Return whether the input is incomplete if it ends `remainder_bytes` after the last count.

        `remainder_bytes` is negative if the input ends before that count.
        """


class _NullScanner:
    """The `Scanner` for formats that always have one section."""

    window_bytes = 1

    def scan_bytes(self, data: bytes) -> tuple[int, bool]:
        return sys.maxsize, False

    def is_truncated(self, remainder_bytes: int) -> bool:
        return False


def _create_scanner(head: bytes) -> Scanner:
    if starts_with_box(head):
        return FragmentScanner()
    return TransportStreamScanner() if find_sync(head[:SNIFF_BYTES]) else _NullScanner()


def append_section_index(file: BinaryIO, offsets: Sequence[int]) -> None:
    """Append a footer to `file` that makes `split_file` start a section at each of `offsets`.

    It preserves the discontinuities that are known only from a playlist.
    """
    if offsets:
        file.write(b"".join(map(_OFFSET.pack, [*offsets, len(offsets)])) + INDEX_MAGIC)


def split_file(source: Source, on_data: Callable[[], None] = lambda: None) -> list[Source]:
    """Return the sections of a seekable `source`.

    MPEG-TS is read in full to find them. `on_data` is called after each read, to report progress.
    """
    offsets = [0]
    for start, end in pairwise(_read_section_index(source)):
        offsets += [*_iter_boundaries(source, start, end, on_data), end]
    if len(offsets) == 2:
        return [source]
    return [
        replace(source, file=open_member(source.file, start, end - start), size=end - start)
        for start, end in pairwise(offsets)
    ]


def _read_section_index(source: Source) -> list[int]:
    """Return 0, the offsets given to `append_section_index`, and the end of the media data."""
    footer_offset = source.size - len(INDEX_MAGIC) - _OFFSET.size
    footer = source.read(footer_offset, _OFFSET.size + len(INDEX_MAGIC))
    if footer.endswith(INDEX_MAGIC):
        end = footer_offset - _OFFSET.size * _OFFSET.unpack_from(footer)[0]
        entries = _OFFSET.iter_unpack(source.read(end, footer_offset - end))
        offsets = [0, *(offset for (offset,) in entries), end]
        if all(earlier < later for earlier, later in pairwise(offsets)):
            return offsets
    return [0, source.size]


def _iter_boundaries(
    source: Source, offset: int, end: int, on_data: Callable[[], None]
) -> Iterator[int]:
    scanner = _create_scanner(source.read(offset, SNIFF_BYTES))
    while offset < end:
        count, is_boundary = scanner.scan_bytes(
            source.read(offset, min(scanner.window_bytes, end - offset))
        )
        offset += count
        on_data()
        if is_boundary:
            yield offset
            scanner = _create_scanner(source.read(offset, SNIFF_BYTES))
        elif not count:
            return


def split_stream(
    chunks: Iterator[bytes], on_truncation: Callable[[], None] = lambda: None
) -> Iterator[Source]:
    """Yield the sections of unseekable input. Stop if one of them is not read to its end.

    `on_truncation` is called if `chunks` ends inside a packet or a media box.
    """
    head: bytes | None = b""
    while head is not None:
        section = _StreamSection(chunks, head, on_truncation)
        yield Source("", cast(BinaryIO, section), 0, "")
        head = section.next_head


class _StreamSection(io.RawIOBase):
    """Reads from `head` and then `chunks`, and reports the end of the file at a boundary."""

    def __init__(
        self, chunks: Iterator[bytes], head: bytes, on_truncation: Callable[[], None]
    ) -> None:
        self.next_head: bytes | None = None
        """The bytes after the boundary, once the boundary has been reached."""
        self._blocks = self._iter_blocks(chunks, head, on_truncation)
        self._block = io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        while not (count := self._block.readinto(buffer)):
            if (block := next(self._blocks, None)) is None:
                break
            self._block = io.BytesIO(block)
        return count

    def _iter_blocks(
        self, chunks: Iterator[bytes], data: bytes, on_truncation: Callable[[], None]
    ) -> Iterator[bytes]:
        while len(data) < SNIFF_BYTES and (chunk := next(chunks, None)) is not None:
            data += chunk
        scanner, accepted_count = _create_scanner(data), 0
        while True:
            is_boundary = False
            while accepted_count < len(data) and not is_boundary:
                window = data[accepted_count : accepted_count + scanner.window_bytes]
                count, is_boundary = scanner.scan_bytes(window)
                if not count:
                    break
                accepted_count += count
            yield data[:accepted_count]
            data, accepted_count = data[accepted_count:], max(accepted_count - len(data), 0)
            if is_boundary:
                self.next_head = data
                return
            if (chunk := next(chunks, None)) is None:
                break
            data += chunk
        if scanner.is_truncated(len(data) - accepted_count):
            on_truncation()
        yield data
