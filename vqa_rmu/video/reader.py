"""Streams the frames of one video, and records the data that could not be read."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from typing import TypeAlias

from av import VideoFrame

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.image_sequence import ImageSequence, is_image_sequence, list_frames
from vqa_rmu.sources.losses import LossKind, LossLog
from vqa_rmu.sources.sections import split_file
from vqa_rmu.sources.source import Source, measure_sequence, open_source
from vqa_rmu.video import limits, unsupported
from vqa_rmu.video.container import Section, open_sections
from vqa_rmu.video.convert import FrameConverter
from vqa_rmu.video.decode import Decoder, deinterlace_frames
from vqa_rmu.video.demux import Demuxer
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.geometry import Aperture, Orientation
from vqa_rmu.video.image_reader import ImageSequenceReader
from vqa_rmu.video.options import RawFormat
from vqa_rmu.video.timestamps import TIMESTAMP_TOLERANCE_S, TimestampNormalizer

TIME_BASE = Fraction(1, 1_000_000)
UNINDEXED_SEEK_MARGIN_S = 12.0
"""A stream without an index seeks to any packet, and yields no frame until the next key frame."""
MIN_RATE_CHECK_FRAMES = 8

FrameReader: TypeAlias = "VideoReader | ImageSequenceReader"
"""Both have the public attributes and methods that `VideoReader` documents."""


class SuspectedDamageError(Exception):
    """A reader in fast mode met an error. Read the video again in thorough mode to assess it."""


@dataclass(frozen=True)
class Media:
    """An open input, from which readers can be created repeatedly.

    Attributes:
        content: The sections of a file; or an image sequence and its frame rate.
        size_bytes: The size of the file, or of all the images. 0 for a pipe.
        fingerprint: Changes when the content does. Empty if changes cannot be detected.
    """

    content: list[Source] | tuple[ImageSequence, float]
    size_bytes: int
    fingerprint: str

    def open_reader(
        self, raw: RawFormat | None = None, *, as_displayed: bool, fast_thread_count: int = 0
    ) -> AbstractContextManager[FrameReader]:
        """Open a reader at the first frame. `VideoReader` documents the keyword arguments.

        Args:
            raw: The frame layout, for headerless video.

        Raises:
            VideoError: No section has a readable video track, or the video exceeds a limit.
        """
        if isinstance(self.content, list):
            return _open_file_reader(self.content, raw, as_displayed, fast_thread_count)
        sequence, fps = self.content
        return nullcontext(
            ImageSequenceReader(
                sequence, fps, as_displayed=as_displayed, thread_count=fast_thread_count
            )
        )


@contextmanager
def open_media(
    path: str, fps: float | None = None, on_data: Callable[[], None] = lambda: None
) -> Iterator[Media]:
    """Open a file, a URL, or an image sequence.

    Args:
        path: Anything that `open_source` accepts; with `fps`, also a directory or a frame pattern.
        fps: The frame rate of an image sequence. Other input ignores it.
        on_data: Heartbeat, called while the input is downloaded or scanned.

    Raises:
        VideoError: The input is missing, unreadable or empty.
    """
    if fps and is_image_sequence(path):
        sequence = list_frames(path)
        yield Media((sequence, fps), *measure_sequence(sequence, on_data))
    else:
        with open_source(path, on_data) as source:
            yield Media(split_file(source, on_data), source.size, source.fingerprint)


@contextmanager
def open_video(
    path: str, *, as_displayed: bool = True, fps: float | None = None
) -> Iterator[FrameReader]:
    """Open the `path` and `fps` of `open_media` with a reader in thorough mode.

    Raises:
        VideoError: `path` cannot be opened, or has no readable video track.
    """
    with open_media(path, fps) as media, media.open_reader(as_displayed=as_displayed) as reader:
        yield reader


@contextmanager
def _open_file_reader(
    sources: Sequence[Source], raw: RawFormat | None, as_displayed: bool, fast_thread_count: int
) -> Iterator["VideoReader"]:
    losses = LossLog()
    with closing(open_sections(sources, losses, raw)) as sections:
        reader = VideoReader(
            sections,
            losses,
            as_displayed=as_displayed,
            fast_thread_count=fast_thread_count,
            is_seekable=len(sources) == 1,
        )
        with closing(reader):
            yield reader


class VideoReader:
    """Decodes consecutive sections onto one timeline, each with its own demuxer and decoder.

    Attributes:
        losses: The data that could not be read so far.
        width: The displayed width of the first frame; the coded width until that is decoded.
        height: The corresponding height.
        nominal_fps: The frame rate that the current section declares.
        declared_duration_s: The duration in the header. None if absent, or if unable to seek.
        end_s: The time at which the latest frame stops being displayed.
        on_frame: Called with the time of each decoded frame, including skipped ones.
    """

    def __init__(
        self,
        sections: Iterator[Section],
        losses: LossLog,
        *,
        as_displayed: bool,
        fast_thread_count: int = 0,
        is_seekable: bool = False,
    ) -> None:
        """Open the first readable section.

        Args:
            sections: The open containers, in playback order.
            losses: Receives unreadable sections, truncation and decoding errors.
            as_displayed: Whether to apply the container's crop and the sample aspect ratio.
            fast_thread_count: The number of decoding threads in fast mode, in which reading may
                raise `SuspectedDamageError`. 0 selects thorough mode; see `Decoder`.
            is_seekable: Whether `seek` may be used, which requires a single section.

        Raises:
            VideoError: No section has a readable video track.
        """
        self._sections, self.losses, self._is_seekable = sections, losses, is_seekable
        self._as_displayed, self._fast_thread_count = as_displayed, fast_thread_count
        self._timestamps = TimestampNormalizer()
        self._decoded_frames: Iterator[VideoFrame] | None = None
        self._frame_count = self._earlier_packet_count = self._earlier_byte_count = 0
        self._first_frame_s = self._last_frame_s = 0.0
        self._is_fully_read = self._has_skipped_to_end = self._has_seeked = False
        self.end_s = 0.0
        self.on_frame: Callable[[float], None] = lambda _: None

        if not self._open_next_section():
            cause = losses.get_cause(LossKind.SECTION) or losses.format_summary()
            raise VideoError(cause or "no frame was received")
        if self._is_live:  # Joining a live stream can take several attempts.
            losses.discard_loss(LossKind.SECTION)
        self._first_demuxer = self._demuxer
        self.declared_duration_s = self._demuxer.declared_duration_s if is_seekable else None
        self.width, self.height = self._codec.width, self._codec.height

    @property
    def measured_fps(self) -> float:
        """`nominal_fps`, unless the rate of the timestamps differs from it by more than 2%."""
        elapsed_s = self._last_frame_s - self._first_frame_s
        fps = (self._frame_count - 1) / elapsed_s if elapsed_s > 0 else self.nominal_fps
        return self.nominal_fps if math.isclose(fps, self.nominal_fps, rel_tol=0.02) else fps

    @property
    def video_kbps(self) -> float:
        """The bitrate of the video packets read so far."""
        byte_count = self._earlier_byte_count + self._demuxer.byte_count
        packet_count = self._earlier_packet_count + self._demuxer.packet_count
        return byte_count / max(packet_count, 1) * self.measured_fps / 125

    def seek(self, time_s: float) -> None:
        """Skip to a key frame at or before `time_s`, if the format allows it and it saves work."""
        target_s = time_s - (UNINDEXED_SEEK_MARGIN_S if self._demuxer.allows_splices else 0)
        if target_s <= self.end_s or self.declared_duration_s is None:
            return
        if self._decoded_frames is None and not self._has_seeked:
            # Decode the first frame, which may be the only one that carries the orientation.
            frames = self._decode_section()
            self._decoded_frames = self._decode_all_sections(chain(list(islice(frames, 1)), frames))
        if self._demuxer.seek(target_s, current_s=self.end_s):
            self._timestamps.reset_after_seek(self._demuxer.origin_s)
            self._decoded_frames, self._frame_count, self._has_seeked = None, 0, True

    def iter_frames(
        self, start_s: float = 0.0, stop_s: float = math.inf, max_duration_s: float = math.inf
    ) -> Iterator[Frame]:
        """Decode from the current position, and yield the frames that begin in [start_s, stop_s).

        Args:
            start_s: Earlier frames are decoded but not yielded; call `seek` first to skip them.
            stop_s: The first frame at or after this time ends the iteration.
            max_duration_s: Also stop this long after the first yielded frame.

        Raises:
            VideoError: The video is unsupported or exceeds a limit.
            SuspectedDamageError: A decoding error occurred in fast mode.
        """
        if self._decoded_frames is None:
            self._decoded_frames = self._decode_all_sections(self._decode_section())
        for decoded in self._decoded_frames:
            time_s = decoded.time or 0.0
            if time_s >= stop_s - TIMESTAMP_TOLERANCE_S:
                self.end_s = stop_s
                return
            self._record_frame(time_s)
            if time_s >= start_s - TIMESTAMP_TOLERANCE_S:
                stop_s = min(stop_s, time_s + max_duration_s)
                yield self._converters[decoded.width, decoded.height](decoded, time_s)
        self._is_fully_read = True
        if self._frame_count >= MIN_RATE_CHECK_FRAMES:
            limits.check_frame_rate(self.measured_fps)

    def skip_to_end(self) -> None:
        """Make `describe_damage` and `get_audio_only_s` cover the undecoded rest of the file."""
        self._has_skipped_to_end = True
        if not self._is_fully_read and self._demuxer.is_truncated(is_fully_read=False):
            self._record_truncation()

    def get_audio_only_s(self) -> tuple[float, float]:
        """Return how long audio runs before the first frame, and after the last one.

        The second value is 0 until the end has been read, or `skip_to_end` has been called.
        """
        leading_s, trailing_s = self._demuxer.get_audio_only_s(is_fully_read=self._is_fully_read)
        if self._first_demuxer is not self._demuxer:
            leading_s = self._first_demuxer.get_audio_only_s(is_fully_read=True)[0]
        return leading_s, trailing_s if self._is_fully_read or self._has_skipped_to_end else 0.0

    def describe_damage(self) -> str:
        """Return a description of the data lost so far; empty if there is none."""
        return self.losses.format_summary()

    def close(self) -> None:
        """Release the suspended decoding loop, which refers back to this reader."""
        self._decoded_frames = None

    def _open_next_section(self) -> bool:
        """Return whether a readable section remains. Unreadable ones are recorded as losses."""
        for section in self._sections:
            try:
                self._start_section(section)
            except VideoError as error:
                self.losses.record_loss(LossKind.SECTION, str(error))
            else:
                return True
        return False

    def _start_section(self, section: Section) -> None:
        # A reference cycle would keep the decoder's frame buffers until a full garbage collection.
        on_error = partial(VideoReader._handle_decode_error, weakref.proxy(self))
        demuxer = Demuxer(section.container, section.source, on_error)
        codec, is_live = demuxer.stream.codec_context, section.is_live
        if codec.width and codec.height:
            limits.check_frame_size(codec.width, codec.height)
        self._is_live, self._pending_error_count = is_live, 0
        self._decoder = Decoder(demuxer.stream, self._fast_thread_count, on_error, is_live=is_live)
        self.nominal_fps = demuxer.find_nominal_fps()
        self._demuxer, self._codec = demuxer, codec
        self._orientation: Orientation | None = None
        self._converters: dict[tuple[int, int], FrameConverter] = {}
        self._timestamps.start_section(
            self.nominal_fps, allows_splices=demuxer.allows_splices or is_live, is_live=is_live
        )

    def _decode_all_sections(self, frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
        """Yield `frames`, which are the rest of the open section, then every later section."""
        while True:
            try:
                yield from deinterlace_frames(frames)
            except VideoError as error:
                if not self._is_live:
                    raise
                self.losses.record_loss(LossKind.SECTION, str(error))
            finished_demuxer = self._demuxer
            if finished_demuxer.is_truncated(is_fully_read=True):
                self._record_truncation()
            # Requesting the next section would close this one, which a later seek needs.
            if self._is_seekable or not self._open_next_section():
                return
            self._earlier_byte_count += finished_demuxer.byte_count
            self._earlier_packet_count += finished_demuxer.packet_count
            frames = self._decode_section()

    def _decode_section(self) -> Iterator[VideoFrame]:
        """Yield the remaining frames of the open section, with normalized timestamps."""
        demuxer, decoder = self._demuxer, self._decoder
        tick_s = float(demuxer.stream.time_base)
        decoder.reset_state(
            is_joined_midway=self._has_seeked or self._is_live,
            allows_splices=demuxer.allows_splices,
        )
        for packet in chain(demuxer.iter_packets(), [None]):
            for frame in decoder.decode_packet(packet):
                if (frame.width, frame.height) not in self._converters:
                    self._converters[frame.width, frame.height] = self._create_converter(frame)
                timestamp = frame.best_effort_timestamp if demuxer.has_timestamps else None
                timestamp_s = None if timestamp is None else timestamp * tick_s
                time_s = self._timestamps.normalize_timestamp(timestamp_s)
                frame.pts, frame.time_base = round(time_s * TIME_BASE.denominator), TIME_BASE
                yield frame

    def _create_converter(self, frame: VideoFrame) -> FrameConverter:
        """Validate the first frame of each size, and return the converter for that size."""
        limits.check_frame_size(frame.width, frame.height)
        unsupported.check_frame(frame)
        is_first_size = self._orientation is None
        if not self._as_displayed:
            aperture = Aperture.from_frame(frame)
        elif is_first_size:
            ratio = self._demuxer.stream.sample_aspect_ratio or self._codec.sample_aspect_ratio
            cropping = self._codec.coded_side_data.get("frame_cropping")
            aperture = Aperture.from_frame(frame, float(ratio), cropping)
        else:  # The container's crop and aspect ratio describe only the first size.
            aperture = Aperture.from_frame(frame, float(self._codec.sample_aspect_ratio))
        size = aperture.display_width, aperture.height
        limits.check_frame_size(*size)
        self._orientation = self._orientation or Orientation.from_frame(frame)
        if is_first_size and not self._frame_count:
            self.width, self.height = size[::-1] if self._orientation.transpose else size
        return FrameConverter(self._orientation, aperture)

    def _record_frame(self, time_s: float) -> None:
        interval_s = time_s - self._last_frame_s if self._frame_count else 1 / self.nominal_fps
        if not self._frame_count:
            self._first_frame_s = time_s
        self._frame_count += 1
        self.on_frame(time_s)
        self._last_frame_s = time_s
        if self._pending_error_count:
            self.losses.record_decode_errors(self._pending_error_count)
            self._pending_error_count = 0
        self.end_s = time_s + min(interval_s, max(1 / self.nominal_fps, 0.1))
        self.losses.frame_count, self.losses.duration_s = self._frame_count, self.end_s

    def _record_truncation(self) -> None:
        declared_s = self.declared_duration_s or 0
        total = f" of {declared_s:.1f} s" if declared_s > self.end_s + 0.1 else ""
        self.losses.record_loss(LossKind.TRUNCATION, f"read {self.end_s:.1f} s{total}")

    def _handle_decode_error(self) -> None:
        if not self._decoder.is_thorough:
            raise SuspectedDamageError
        if self._is_live:  # Counted only once a frame follows: a connection may end anywhere.
            self._pending_error_count += 1
        else:
            self.losses.record_decode_errors(1)
