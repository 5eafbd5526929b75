"""Reads the main video track's packets, and checks them against what the header declares."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from statistics import median
from typing import cast

import av
from av import FFmpegError
from av.container import InputContainer
from av.format import Flags

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.source import ENCRYPTED_MESSAGE, Source
from vqa_rmu.video.container import DEFAULT_FPS, select_video_stream
from vqa_rmu.video.decode import VideoPacket, create_secondary_decoder
from vqa_rmu.video.truncation import Completeness, assess_completeness
from vqa_rmu.video.unsupported import has_protection_box

PLACEHOLDER_FRAME_COUNT = 1 << 30
"""A muxer that cannot seek back to its header declares at least this many frames."""
DURATION_TOLERANCE, MIN_DURATION_TOLERANCE_S = 0.1, 0.5
"""How much of the declared duration a complete file may lack: a fraction, and a lower bound."""
MAX_INTERLEAVE_S = 12.0
"""How far a muxer may let one track run ahead of another."""
MAX_TRAILER_BYTES = 256
"""A demuxing error this close to the end of the file is in a trailer, and is not damage."""
RATE_PROBE_PACKETS = 8
MIN_SEQUENCE_FRAMES = 4
"""Fewer images of one size are a photo with its previews, gain map or second stereo view."""


class _AudioOnlyTracker:
    """Measures how long audio runs before the first video packet and after the last one."""

    def __init__(self) -> None:
        self._video_interval: tuple[float, float] | None = None
        self._audio_interval: tuple[float, float] | None = None
        """From the start of the first packet to the end of the latest one."""
        self._leading_audio_s = self._trailing_audio_s = 0.0
        """The duration of the audio packets before the first video packet, and since the latest."""

    @property
    def has_audio_and_video(self) -> bool:
        return bool(self._video_interval and self._audio_interval)

    def add_audio_packet(self, start_s: float, end_s: float) -> None:
        self._audio_interval = self._audio_interval[0] if self._audio_interval else start_s, end_s
        self._trailing_audio_s += end_s - start_s
        if self._video_interval is None:
            self._leading_audio_s += end_s - start_s

    def add_video_packet(self, start_s: float, end_s: float) -> None:
        self._video_interval = self._video_interval[0] if self._video_interval else start_s, end_s
        self._trailing_audio_s = 0

    def get_durations_s(self) -> tuple[float, float]:
        """Return the (leading, trailing) timestamp differences, bounded by the audio read."""
        video, audio = self._video_interval, self._audio_interval
        if not (video and audio):
            return 0, 0
        leading_s = min(video[0] - audio[0], self._leading_audio_s + MAX_INTERLEAVE_S)
        trailing_s = min(audio[1] - video[1], self._trailing_audio_s + MAX_INTERLEAVE_S)
        return max(leading_s, 0), max(trailing_s, 0)


class Demuxer:
    """Reads the packets of the main video track in one container.

    Attributes:
        stream: The main video track.
        allows_splices: Whether the format allows timestamp discontinuities, as MPEG-TS does. Such
            formats have no seek index.
        has_timestamps: False for elementary streams.
        origin_s: The track's start time on the file's clock.
        packet_count: The number of packets of `stream` read so far.
        byte_count: Their total size.
    """

    def __init__(
        self, container: InputContainer, source: Source, on_error: Callable[[], None]
    ) -> None:
        """Select the track, or raise VideoError. `on_error` is called if demuxing fails midway."""
        self._container, self._source, self._on_error = container, source, on_error
        self.stream = select_video_stream(container)
        flags = Flags(container.format.flags)
        self.allows_splices = Flags.ts_discont in flags
        self.has_timestamps = Flags.no_timestamps not in flags
        self.origin_s = float((self.stream.start_time or 0) * self.stream.time_base)
        self.packet_count = self.byte_count = 0
        self._max_packet_end_s = 0.0
        """Over all tracks, on the file's clock."""
        self._max_frame_duration_s = 0.0
        self._last_packet_offset = self._end_offset = 0
        self._audio_indexes = {track.index for track in container.streams.audio}
        self._audio_only = _AudioOnlyTracker()
        self._prefetched_packets: Iterator[VideoPacket] | None = None

    @property
    def declared_duration_s(self) -> float | None:
        """The duration in the header, which may be wrong. None if it is absent."""
        stream = self.stream
        is_placeholder = stream.frames >= PLACEHOLDER_FRAME_COUNT
        if not self.has_timestamps or not self._source.size or is_placeholder:
            return None
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
        return self._container.duration / av.time_base if self._container.duration else None

    def find_nominal_fps(self) -> float:
        """Return the declared frame rate. Call this before `iter_packets`: it may read ahead."""
        stream = self.stream
        if not stream.codec_context.width and self.has_timestamps:
            # FFmpeg's probe ended before the first frame, so its guess is only the clock rate.
            return self._measure_initial_fps() or DEFAULT_FPS
        codec_fps = None if self.has_timestamps else stream.codec_context.framerate
        guessed_fps, average_fps = stream.guessed_rate, stream.average_rate
        # FFmpeg's guess is a common multiple of the frame intervals, which can be far too high.
        is_guess_plausible = guessed_fps and (
            not average_fps or guessed_fps < 1.5 * average_fps or self.allows_splices
        )
        container_fps = guessed_fps if is_guess_plausible else average_fps
        return float(codec_fps or container_fps or DEFAULT_FPS)

    def seek(self, time_s: float, current_s: float) -> bool:
        """Seek to the key frame at or before `time_s`, and return whether the position changed.

        There is no seek if the index shows that this key frame is not after `current_s`.
        """
        stream = self.stream
        if self.declared_duration_s is None or not stream.time_base:
            return False
        target_pts = int((self.origin_s + time_s) / stream.time_base)
        entry_index = stream.index_entries.search_timestamp(target_pts)
        if 0 <= entry_index < len(stream.index_entries) - 1:
            keyframe_s = float(stream.index_entries[entry_index].timestamp * stream.time_base)
            if keyframe_s - self.origin_s <= current_s:
                return False
        try:
            self._container.seek(target_pts, stream=stream)
        except FFmpegError:
            return False
        self._prefetched_packets = None
        return True

    def iter_packets(self) -> Iterator[VideoPacket]:
        """Return the packets from the current position. A photo has only its first image.

        Raises:
            VideoError: The track is encrypted.
        """
        packets = self._prefetched_packets or self._demux_video_packets()
        self._prefetched_packets = None
        format_name = self._container.format.name
        if not (format_name.endswith("_pipe") or format_name == "mjpeg"):
            return packets
        head = list(islice(packets, 2 * MIN_SEQUENCE_FRAMES))
        return chain(head, packets) if self._is_image_sequence(head) else iter(head[:1])

    def get_audio_only_s(self, *, is_fully_read: bool) -> tuple[float, float]:
        """Return how long audio runs before the first frame, and after the last one.

        Unless `is_fully_read`, the second value is derived from the durations in the header.
        """
        leading_s, trailing_s = self._audio_only.get_durations_s()
        if not is_fully_read and self._audio_only.has_audio_and_video:
            audio_s = max(
                float((track.duration or 0) * track.time_base)
                for track in self._container.streams.audio
            )
            trailing_s = max(audio_s - leading_s - (self.declared_duration_s or math.inf), 0)
        return leading_s, trailing_s

    def is_truncated(self, *, is_fully_read: bool) -> bool:
        """Return whether the file is truncated. Some evidence applies only if `is_fully_read`."""
        format_name, size = self._container.format.name, self._source.size
        if format_name == "yuv4mpegpipe":
            return is_fully_read and self._end_offset < size
        if format_name.startswith("mov") and (entries := self.stream.index_entries):
            last_entry = entries[len(entries) - 1]
            if last_entry.pos + last_entry.size > size > 0:
                return True
        completeness = assess_completeness(self._source, format_name, self._last_packet_offset)
        if completeness is Completeness.TRUNCATED:
            return True
        # If all bytes are present and were demuxed, a short duration is an error in the header.
        if completeness is Completeness.COMPLETE and self._end_offset > 0.95 * size - 4096:
            return False
        return is_fully_read and self._is_shorter_than_declared()

    def _is_shorter_than_declared(self) -> bool:
        declared_s = self.declared_duration_s
        if declared_s is None or self._container.duration_estimation_method != "stream":
            return False
        # Some headers count from the first frame, and others from 0.
        actual_s = self._max_packet_end_s - (self.origin_s if self.origin_s > declared_s else 0)
        # The last frame of variable-rate video may be displayed as long as any other.
        tolerance_s = max(
            DURATION_TOLERANCE * declared_s,
            MIN_DURATION_TOLERANCE_S,
            2 * self._max_frame_duration_s,
        )
        return actual_s < declared_s - tolerance_s

    def _measure_initial_fps(self) -> float:
        packets = self._demux_video_packets()
        head = list(islice(packets, RATE_PROBE_PACKETS))
        self._prefetched_packets = chain(head, packets)
        timestamps = sorted({packet.pts for packet in head if packet.pts is not None})
        steps = [later - earlier for earlier, later in pairwise(timestamps)]
        return 1 / (median(steps) * float(self.stream.time_base)) if steps else 0

    def _demux_video_packets(self) -> Iterator[VideoPacket]:
        previous_end_s = None
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                timestamp, tick_s = packet.pts or packet.dts or 0, float(packet.time_base)
                start_s, end_s = timestamp * tick_s, (timestamp + (packet.duration or 0)) * tick_s
                self._max_packet_end_s = max(self._max_packet_end_s, end_s)
                self._last_packet_offset = packet.pos or self._last_packet_offset
                self._end_offset = max(self._end_offset, self._last_packet_offset + packet.size)
                if packet.stream_index in self._audio_indexes:
                    self._audio_only.add_audio_packet(start_s, end_s)
                elif packet.stream_index == self.stream.index:
                    self._audio_only.add_video_packet(start_s, end_s)
                    self.packet_count += 1
                    self.byte_count += packet.size
                    if packet.has_sidedata("encryption_info"):
                        raise VideoError(ENCRYPTED_MESSAGE)
                    duration_s = 0 if previous_end_s is None else end_s - previous_end_s
                    self._max_frame_duration_s = max(self._max_frame_duration_s, duration_s)
                    previous_end_s = end_s
                    yield cast(VideoPacket, packet)
        except (FFmpegError, OSError):
            if not 0 <= self._source.size - self._end_offset <= MAX_TRAILER_BYTES:
                self._on_error()
        if not self.packet_count and has_protection_box(self._source):
            raise VideoError(ENCRYPTED_MESSAGE)

    def _is_image_sequence(self, packets: list[VideoPacket]) -> bool:
        if len(packets) < MIN_SEQUENCE_FRAMES:
            return False
        decoder, sizes = create_secondary_decoder(self.stream), []
        for packet in packets:
            with suppress(FFmpegError):
                sizes += [(frame.width, frame.height) for frame in decoder.decode(packet)]
        return bool(sizes) and sizes.count(sizes[0]) >= MIN_SEQUENCE_FRAMES
