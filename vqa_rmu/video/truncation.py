"""Detects truncation by comparing a file's size with the sizes that its structure declares.

FFmpeg reports most truncation as a normal end of file. The duration in a header is not sufficient
evidence, because complete files have wrong durations too.
"""

import struct
from collections.abc import Callable
from enum import Enum, auto

from vqa_rmu.sources.mp4 import MIN_BOX_BYTES, iter_boxes
from vqa_rmu.sources.mpegts import SYNC_BYTE
from vqa_rmu.sources.source import Source

MATROSKA_SEGMENT_ID = b"\x18\x53\x80\x67"
FLV_TAG_TYPES = (8, 9, 18)  # Audio, video and script data.
FLV_TAG_HEADER_BYTES, FLV_TAG_FOOTER_BYTES = 11, 4
GIF_TRAILER = b"\x00\x3b"
OGG_MAX_PAGE_BYTES = 66_000
OGG_END_OF_STREAM_FLAG = 4


class Completeness(Enum):
    """What a file's structure shows about its size."""

    TRUNCATED = auto()
    COMPLETE = auto()
    """The file declares its size, and has that size."""
    UNKNOWN = auto()


def assess_completeness(source: Source, format_name: str, last_packet_offset: int) -> Completeness:
    """Return whether `source` holds all the bytes that its container structure declares.

    Args:
        source: The file. The result for a pipe is UNKNOWN.
        format_name: The name of FFmpeg's demuxer.
        last_packet_offset: The byte offset of the last packet that was demuxed.
    """
    if not source.size:
        return Completeness.UNKNOWN
    if format_name.endswith("flv"):
        return _assess_flv(source, last_packet_offset)
    assess = _ASSESSORS.get(format_name.partition(",")[0])
    return assess(source) if assess else Completeness.UNKNOWN


def _to_completeness(is_truncated: bool, *, declares_size: bool = False) -> Completeness:
    if is_truncated:
        return Completeness.TRUNCATED
    return Completeness.COMPLETE if declares_size else Completeness.UNKNOWN


def _read_tail(source: Source, byte_count: int) -> bytes:
    return source.read(max(source.size - byte_count, 0), byte_count)


def _assess_mp4(source: Source) -> Completeness:
    end_offset, last_type, is_fragmented = 0, b"", False
    for box in iter_boxes(source.read, source.size):
        if box.size < MIN_BOX_BYTES:
            return Completeness.UNKNOWN
        end_offset, last_type = box.offset + box.size, box.type
        is_fragmented |= last_type == b"moof"
    # Phones append trailers that are not boxes, so only media data and its index count.
    is_overrun = end_offset > source.size and last_type in (b"mdat", b"moov")
    return _to_completeness(is_overrun or last_type == b"moof", declares_size=not is_fragmented)


def _assess_matroska(source: Source) -> Completeness:
    offset = 0
    while offset < source.size:
        header = source.read(offset, 16).ljust(16, b"\1")
        id_bytes = 9 - header[0].bit_length()
        length_bytes = 9 - header[id_bytes].bit_length()
        if id_bytes > 4 or length_bytes > 8:
            return Completeness.UNKNOWN
        value_mask = (1 << 7 * length_bytes) - 1
        length = int.from_bytes(header[id_bytes : id_bytes + length_bytes]) & value_mask
        # An element written to a pipe has an unknown length, all ones: walk its children instead.
        has_length = length != value_mask
        offset += id_bytes + length_bytes + (length if has_length else 0)
        if header.startswith(MATROSKA_SEGMENT_ID) and has_length:
            return _to_completeness(offset > source.size, declares_size=True)
    return _to_completeness(offset > source.size)


def _assess_avi(source: Source) -> Completeness:
    offset = 0
    while (header := source.read(offset, 8)).startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        if length in (0, 0xFFFFFFFF):
            return Completeness.UNKNOWN
        offset += 8 + length
    return _to_completeness(offset > source.size, declares_size=True)


def _assess_mpegts(source: Source) -> Completeness:
    # The last packet of a complete file has its sync byte 188 bytes from the end (204 with parity).
    candidates = (source.read(source.size - packet_bytes, 1) for packet_bytes in (188, 204))
    return _to_completeness(bytes([SYNC_BYTE]) not in candidates)


def _assess_flv(source: Source, offset: int) -> Completeness:
    # Follow the lengths in the tag headers: muxers disagree on the length in each tag's footer.
    while offset and (header := source.read(offset, 4)) and header[0] in FLV_TAG_TYPES:
        offset += FLV_TAG_HEADER_BYTES + int.from_bytes(header[1:]) + FLV_TAG_FOOTER_BYTES
    declares_size = b"filesize\0" + struct.pack(">d", source.size) in source.read(0, 4096)
    is_truncated = offset - FLV_TAG_FOOTER_BYTES > source.size
    return _to_completeness(is_truncated, declares_size=declares_size)


def _assess_gif(source: Source) -> Completeness:
    return _to_completeness(GIF_TRAILER not in _read_tail(source, 64))


def _assess_ogg(source: Source) -> Completeness:
    # The last page, after its capture pattern and version.
    page = _read_tail(source, OGG_MAX_PAGE_BYTES).rpartition(b"OggS\0")[2].ljust(22, b"\0")
    flags, segment_count = page[0], page[21]
    page_bytes = 22 + segment_count + sum(page[22 : 22 + segment_count])
    return _to_completeness(not flags & OGG_END_OF_STREAM_FLAG or len(page) < page_bytes)


_ASSESSORS: dict[str, Callable[[Source], Completeness]] = {
    "mov": _assess_mp4,
    "matroska": _assess_matroska,
    "avi": _assess_avi,
    "mpegts": _assess_mpegts,
    "gif": _assess_gif,
    "ogg": _assess_ogg,
}
