"""Walks the top-level boxes of an ISO base media (MP4) file."""

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

MIN_BOX_BYTES = 8
MAX_HEADER_BYTES = 16
"""A 32-bit size, the type and a 64-bit size."""
FIRST_BOX_TYPES = (
    *(b"ftyp", b"styp", b"moov", b"moof", b"sidx", b"emsg"),
    *(b"prft", b"free", b"skip", b"uuid", b"mdat"),
)


class Box(NamedTuple):
    """The type and byte range of a box."""

    type: bytes
    offset: int
    size: int
    """Includes the header. Below `MIN_BOX_BYTES` if invalid, or if the box extends to EOF."""


def starts_with_box(data: bytes) -> bool:
    """Return whether `data` begins with a box that can start an MP4 file or segment."""
    return data[4:8] in FIRST_BOX_TYPES


def parse_box(header: bytes, offset: int = 0) -> Box:
    """Parse the `header` of the box at byte `offset`."""
    size = int.from_bytes(header[:4])
    return Box(header[4:8], offset, int.from_bytes(header[8:16]) if size == 1 else size)


def iter_boxes(read: Callable[[int, int], bytes], file_size: int) -> Iterator[Box]:
    """Yield each box, up to the first without a valid size. `read` takes (offset, count)."""
    offset = 0
    while offset + MIN_BOX_BYTES <= file_size:
        yield (box := parse_box(read(offset, MAX_HEADER_BYTES), offset))
        if box.size < MIN_BOX_BYTES:
            return
        offset += box.size


class FragmentScanner:
    """A `sections.Scanner` that ends a section at the next initialization segment."""

    window_bytes = MAX_HEADER_BYTES

    def __init__(self) -> None:
        self._has_fragment = False
        self._is_media_box = False

    def scan_bytes(self, data: bytes) -> tuple[int, bool]:
        if len(data) < MAX_HEADER_BYTES:
            return 0, False
        box = parse_box(data)
        self._is_media_box = box.size >= MIN_BOX_BYTES and box.type in (b"moof", b"mdat")
        if box.size < MIN_BOX_BYTES:
            return sys.maxsize, False
        if self._has_fragment and box.type == b"ftyp":
            return 0, True
        self._has_fragment |= box.type == b"moof"
        return box.size, False

    def is_truncated(self, remainder_bytes: int) -> bool:
        return remainder_bytes < 0 and self._is_media_box
