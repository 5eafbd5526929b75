"""Loads playlist segments in order, logs the missing ones, and joins the rest into sections."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import BinaryIO

from vqa_rmu.errors import VideoError
from vqa_rmu.redaction import redact
from vqa_rmu.sources.download import check_download_size, get_download_limit_gb
from vqa_rmu.sources.losses import LossKind, LossLog
from vqa_rmu.sources.playlist import Rendition, Segment
from vqa_rmu.sources.playlist_loader import PlaylistLoader, iter_file_chunks
from vqa_rmu.sources.sections import append_section_index

MAX_CONSECUTIVE_FAILURES = 20


@dataclass(frozen=True)
class LoadedSegment:
    """A media segment and its bytes."""

    segment: Segment
    init_data: bytes
    """The content of the initialization segment, if there is one."""
    file: BinaryIO
    """Valid until the next segment is loaded."""
    is_section_start: bool
    """Whether it needs a new demuxer and decoder."""


def load_segments(
    segments: Iterable[Segment], loader: PlaylistLoader, losses: LossLog, *, is_finite: bool
) -> Iterator[LoadedSegment]:
    """Yield each segment that can be read, and record the others in `losses`.

    If `is_finite`, the segments after `MAX_CONSECUTIVE_FAILURES` failures are not requested, and
    count as missing.
    """
    init_segment, init_data, is_section_start, failure_count = None, b"", True, 0
    for segment in segments:
        is_section_start |= segment.is_discontinuity or segment.init_segment != init_segment
        current_uri = segment.uri
        try:
            if is_finite and failure_count >= MAX_CONSECUTIVE_FAILURES:
                raise VideoError(f"not requested after {failure_count} consecutive failures")
            if segment.init_segment and is_section_start:
                current_uri = segment.init_segment.uri
                init_data = loader.open_segment(segment.init_segment).file.read()
            init_segment, current_uri = segment.init_segment, segment.uri
            file = loader.open_segment(segment).file
        except VideoError as error:
            if not segment.is_optional:
                failure_count += 1
                losses.segment_count += 1
                losses.record_loss(LossKind.SEGMENT, f"{redact(current_uri)}: {error}")
            continue
        losses.segment_count += 1
        yield LoadedSegment(segment, init_data if init_segment else b"", file, is_section_start)
        is_section_start, failure_count = False, 0


def join_segments(segments: Iterator[LoadedSegment]) -> Iterator[Iterator[bytes]]:
    """Yield an iterator over the bytes of each section.

    If the caller abandons a section, the next segment starts a new one.
    """
    pending: LoadedSegment | None = None

    def iter_section(first: LoadedSegment) -> Iterator[bytes]:
        nonlocal pending
        yield first.init_data
        yield from iter_file_chunks(first.file)
        for loaded in segments:
            if loaded.is_section_start:
                pending = loaded
                return
            yield from iter_file_chunks(loaded.file)

    while first := pending or next(segments, None):
        pending = None
        yield iter_section(first)


def write_rendition(rendition: Rendition, loader: PlaylistLoader, target: BinaryIO) -> str:
    """Write the segments of `rendition` to `target` as one video, followed by a section index.

    Returns:
        A description of the missing segments, or "" if there are none.

    Raises:
        VideoError: No segment could be read, or the total size exceeds the download limit.
    """
    if rendition.error_message:
        raise VideoError(rendition.error_message)
    losses, section_offsets, limit_gb = LossLog(), [], get_download_limit_gb()
    with closing(loader):
        loaded = load_segments(rendition.segments, loader, losses, is_finite=True)
        for chunks in join_segments(loaded):
            section_offsets.append(target.tell())
            for chunk in chunks:
                target.write(chunk)
                check_download_size(target.tell(), limit_gb)
    if not section_offsets:
        if cause := losses.get_cause(LossKind.SEGMENT):
            raise VideoError(f"no segment could be read: {cause}")
        raise VideoError("the playlist has no segments")
    append_section_index(target, section_offsets[1:])
    return losses.format_summary()
