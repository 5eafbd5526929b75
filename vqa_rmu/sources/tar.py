"""Reads the members of an uncompressed tar shard (WebDataset) in place, without extraction."""

import io
import os
import posixpath
import re
import tarfile
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, BinaryIO, NamedTuple, cast

from vqa_rmu.errors import VideoError

BLOCK_BYTES = tarfile.BLOCKSIZE
MAX_LINK_DEPTH = 40
Extents = Sequence[tuple[int, int]]
"""The stored ranges of a sparse member, as (offset within the member, size)."""


class MemberLocation(NamedTuple):
    """Where a member's data is in its shard."""

    offset: int
    size: int
    extents: Extents | None = None
    """None unless the member is sparse."""


@dataclass(frozen=True)
class TarIndex:
    """The members of a shard."""

    locations: dict[str, MemberLocation]
    """By member name. A repeated name gets the suffix `::2`, `::3` and so on."""
    error_message: str
    """Describes truncation or corruption. Empty if the shard is intact."""
    broken_links: dict[str, str] = field(default_factory=dict)
    """The target of each link that does not resolve to a file in the shard."""

    def get_location(self, name: str) -> MemberLocation:
        """Return the location of the member `name`. Raise VideoError if there is none."""
        if name not in self.locations:
            raise VideoError("; ".join(filter(None, ["no such member", self.error_message])))
        return self.locations[name]


def is_shard(name: str) -> bool:
    """Return whether the path or URL `name` ends in `.tar`, before any query."""
    return re.search(r"\.tar(\?.*)?$", name, re.IGNORECASE) is not None


def read_tar_index(shard: BinaryIO) -> TarIndex:
    """Index a seekable `shard`. After a corrupt region, continue at the next valid header.

    Raises:
        VideoError: `shard` is not an uncompressed tar archive.
    """
    size = shard.seek(0, io.SEEK_END)
    view = open_member(shard, 0, size)
    members, gaps, end = [], [], 0
    # Data that tarfile fails to read is reported below, as corruption or truncation.
    with (
        suppress(tarfile.TarError, ValueError),
        tarfile.open(fileobj=view, mode="r:", ignore_zeros=True) as archive,
    ):
        for member in archive:
            gaps.append((end, member.offset))
            stored_size = _get_stored_size(*_locate_member(member)[1:]) if member.isreg() else 0
            end = member.offset_data + _round_to_blocks(stored_size)
            members.append(member)
    locations, broken_links = _resolve_members(members)
    gaps.append((end, size))
    corrupt_offsets = [start for start, stop in gaps if _has_data(view, start, stop)]
    if not locations and corrupt_offsets:
        raise VideoError("not a tar archive, or a compressed one")
    error_message = ""
    if end + BLOCK_BYTES > size:
        error_message = f"the shard is truncated at byte {size}; any later members are lost"
    elif corrupt_offsets:
        error_message = f"the shard is corrupt at byte {corrupt_offsets[0]}; members there are lost"
    return TarIndex(locations, error_message, broken_links)


def _locate_member(member: tarfile.TarInfo) -> MemberLocation:
    if member.sparse is None:
        return MemberLocation(member.offset_data, member.size)
    extents = [extent for extent in cast(Extents, member.sparse) if extent[1] > 0]
    return MemberLocation(member.offset_data, member.size, extents)


def _get_stored_size(size: int, extents: Extents | None) -> int:
    return size if extents is None else sum(length for _, length in extents)


def _round_to_blocks(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES


def _resolve_members(
    members: list[tarfile.TarInfo],
) -> tuple[dict[str, MemberLocation], dict[str, str]]:
    """Return the location of each file and link, and the target of each broken link."""
    by_path: dict[str, tarfile.TarInfo] = {}
    by_name: dict[str, tarfile.TarInfo] = {}
    name_counts = Counter[str]()
    for member in members:
        if member.isreg() or member.islnk() or member.issym():
            # A hard link refers to an earlier member, and a symbolic link to the last of its name.
            target = by_path.get(posixpath.normpath(member.linkname)) if member.islnk() else None
            name_counts[member.name] += 1
            name = member.name + f"::{name_counts[member.name]}" * (name_counts[member.name] > 1)
            by_name[name] = by_path[posixpath.normpath(member.name)] = target or member
    locations, broken_links = {}, {}
    for name, member in by_name.items():
        target = member
        for _ in range(MAX_LINK_DEPTH):
            if target is None or not target.issym():
                break
            path = posixpath.join(posixpath.dirname(target.name), target.linkname)
            target = by_path.get(posixpath.normpath(path))
        if target and target.isreg():
            locations[name] = _locate_member(target)
        else:
            broken_links[name] = member.linkname
    return locations, broken_links


def _has_data(shard: BinaryIO, start: int, stop: int) -> bool:
    """Return whether the range holds anything but zero padding and global pax headers."""
    while start < stop:
        shard.seek(start)
        block = shard.read(min(BLOCK_BYTES, stop - start))
        start += BLOCK_BYTES
        if block.strip(b"\0"):
            try:
                header = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
            except tarfile.HeaderError:
                return True
            if header.type != tarfile.XGLTYPE or header.size < 0:
                return True
            start += _round_to_blocks(header.size)
    return False


def open_member(
    shard: BinaryIO, offset: int, size: int, extents: Extents | None = None
) -> BinaryIO:
    """Return `size` bytes of `shard` at `offset` as a seekable, read-only file.

    `shard` may be any seekable file, and must stay open. `extents` describes a sparse member.

    Raises:
        VideoError: `shard` ends before the range does.
    """
    # A stream that is truncated between two frames would otherwise decode without an error.
    end = offset + _get_stored_size(size, extents)
    if end > (shard_size := shard.seek(0, io.SEEK_END)):
        raise VideoError(f"the member ends at byte {end}, but the shard has {shard_size} bytes")
    extents = [(0, size)] if extents is None else extents
    return io.BufferedReader(_MemberFile(_create_reader(shard), offset, size, extents))


def _create_reader(shard: BinaryIO) -> Callable[[int, int], bytes]:
    """Return `read(size, offset)`. It prefers `pread`, as forked processes share a position."""

    def seek_and_read(size: int, offset: int) -> bytes:
        shard.seek(offset)
        return shard.read(size)

    if hasattr(os, "fork") and isinstance(getattr(shard, "raw", shard), io.FileIO):
        return lambda size, offset: os.pread(shard.fileno(), size, offset)
    return seek_and_read


class _MemberFile(io.RawIOBase):
    """A file view of a byte range. The holes between `extents` read as zeros."""

    def __init__(
        self, read: Callable[[int, int], bytes], offset: int, size: int, extents: Extents
    ) -> None:
        self._read, self._size, self._position = read, size, 0
        self._starts = [0, *(start for start, _ in extents), size]
        self._lengths = [0, *(length for _, length in extents)]
        self._shard_offsets = list(accumulate(self._lengths, initial=offset))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise ValueError(f"negative seek position {position}")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        index = bisect_right(self._starts, self._position) - 1
        extent_offset = self._position - self._starts[index]
        count = min(len(buffer), self._starts[index + 1] - self._position)
        if extent_offset < self._lengths[index]:
            count = min(count, self._lengths[index] - extent_offset)
            content = self._read(count, self._shard_offsets[index] + extent_offset)
        else:
            content = bytes(count)
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
