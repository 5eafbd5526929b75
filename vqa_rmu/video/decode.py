"""Decodes and deinterlaces as a player does, and distinguishes damage from harmless errors."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, groupby
from typing import cast

from av import CodecContext, FFmpegError, Packet, VideoCodecContext, VideoFrame, VideoStream
from av.bitstream import BitStreamFilterContext
from av.filter import Graph

from vqa_rmu.video.container import DECODER_LIMITS

VideoPacket = Packet[VideoStream]

JOIN_GRACE_PACKETS = 32
"""A stream joined midway references frames from before the join for about this many packets."""
SPLICE_GRACE_PACKETS = 3
"""A splice breaks MPEG-TS continuity counters at most this many packets before a key frame."""
LENIENT, STRICT = "0", "crccheck+explode"
ERROR_DETECTION = {"h264": LENIENT, "tiff": LENIENT, "hevc": "explode"}
"""FFmpeg's `err_detect` by codec. The default is STRICT, without which most decoders hide damage.

H.264 flags the frames that it conceals. TIFF would fail on any unknown tag, and checking HEVC's
picture hashes doubles its decoding time.
"""
METADATA_FILTERS = {"hevc": "filter_units=remove_types=39|40|62"}
"""Bitstream filters that remove metadata, in which an error does not affect the frames."""
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""FFmpeg's native VP8 and VP9 decoders ignore the alpha channel of a WebM track."""


class Decoder:
    """Decodes the packets of one video stream, and reports damage.

    Fast mode runs one strict decoder, which drops each frame that has an error. Thorough mode
    returns the frames of a lenient decoder, while a strict one checks the same packets without
    their metadata. It uses one thread, because frame threads conceal errors nondeterministically.

    Attributes:
        is_thorough: Whether the frames remain valid after an error. If not, the caller must decode
            the stream again in thorough mode.
    """

    def __init__(
        self,
        stream: VideoStream,
        fast_thread_count: int,
        on_error: Callable[[], None],
        *,
        is_live: bool,
    ) -> None:
        """Configure the decoder of `stream`.

        Args:
            stream: The track to decode.
            fast_thread_count: The number of threads in fast mode. 0 selects thorough mode.
            on_error: Called once for each sign of damage.
            is_live: Whether to omit the strict decoder, for which a live stream leaves no time.
        """
        self._on_error = on_error
        self._codec = codec = _select_decoder(stream)
        self._thread_count = fast_thread_count or 1
        error_detection = ERROR_DETECTION.get(codec.name, STRICT)
        codec.options = {
            **DECODER_LIMITS,
            "err_detect": error_detection if fast_thread_count else LENIENT,
        }
        codec.thread_type, codec.thread_count = "AUTO", self._thread_count
        self._strict_decoder: VideoCodecContext | None = None
        self._metadata_filter: BitStreamFilterContext | None = None
        if not fast_thread_count and error_detection != LENIENT and not is_live:
            self._strict_decoder = create_secondary_decoder(stream, error_detection)
            if description := METADATA_FILTERS.get(codec.name):
                with suppress(FFmpegError):
                    self._metadata_filter = BitStreamFilterContext(description, stream)
        self.is_thorough = not fast_thread_count or (
            error_detection == LENIENT and fast_thread_count == 1
        )
        self.reset_state(is_joined_midway=False, allows_splices=False)

    def reset_state(self, *, is_joined_midway: bool, allows_splices: bool) -> None:
        """Prepare for a new run of packets, at the start of the stream or after a seek."""
        self._is_joined_midway, self._allows_splices = is_joined_midway, allows_splices
        self._first_keyframe_pts: float | None = None
        self._packets_since_first_keyframe = self._corruption_countdown = 0
        self._max_packet_pts = self._max_frame_pts = -math.inf
        for codec in (self._codec, self._strict_decoder):
            if codec and codec.is_open:
                codec.flush_buffers()

    def decode_packet(self, packet: VideoPacket | None) -> list[VideoFrame]:
        """Return the frames that `packet` completes. None drains the decoder."""
        is_valid = True
        if packet is not None:
            self._track_timestamps(packet)
            self._check_corruption_flag(packet)
            is_valid = self._passes_strict_decoder(packet)
        try:
            frames = self._codec.decode(packet)
        except FFmpegError:
            frames, is_valid = [], False
        for frame in frames:
            pts = math.inf if frame.pts is None else frame.pts
            self._max_frame_pts = max(self._max_frame_pts, pts)
            is_valid &= not frame.decode_error_flags
        is_in_grace_period = (
            self._is_joined_midway and self._packets_since_first_keyframe <= JOIN_GRACE_PACKETS
        )
        if not is_valid and not is_in_grace_period:
            self._on_error()
        # PyAV drops errors that occur while frame threads drain. Missing frames reveal them.
        if packet is None and self._thread_count > 1 and self._max_frame_pts < self._max_packet_pts:
            self._on_error()
        return frames

    def _passes_strict_decoder(self, packet: VideoPacket) -> bool:
        if self._strict_decoder is None:
            return True
        try:
            if self._metadata_filter:
                # Filter a copy: a bitstream filter takes ownership of its packet's data.
                for filtered_packet in self._metadata_filter.filter(Packet(bytes(packet))):
                    self._strict_decoder.decode(filtered_packet)
            else:
                self._strict_decoder.decode(packet)
        except FFmpegError:
            return False
        return True

    def _track_timestamps(self, packet: VideoPacket) -> None:
        pts = math.nan if packet.pts is None else packet.pts
        if self._first_keyframe_pts is None and packet.is_keyframe:
            self._first_keyframe_pts = pts
        self._packets_since_first_keyframe += self._first_keyframe_pts is not None
        self._is_joined_midway |= (
            self._first_keyframe_pts is None or pts < self._first_keyframe_pts or packet.is_discard
        )
        if not packet.is_discard:
            self._max_packet_pts = max(self._max_packet_pts, pts)

    def _check_corruption_flag(self, packet: VideoPacket) -> None:
        """Report a packet that the demuxer flagged, unless a key frame shows it to be a splice."""
        if not self._allows_splices:
            if packet.is_corrupt:
                self._on_error()
        elif packet.is_keyframe:
            self._corruption_countdown = 0
        elif self._corruption_countdown:
            self._corruption_countdown -= 1
            if not self._corruption_countdown:
                self._on_error()
        elif packet.is_corrupt:
            self._corruption_countdown = SPLICE_GRACE_PACKETS


def _select_decoder(stream: VideoStream) -> VideoCodecContext:
    """Return the stream's own decoder, unless only another one decodes its alpha channel."""
    native = stream.codec_context
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    if tags.get("alpha_mode") != "1" or native.name not in ALPHA_DECODERS:
        return native
    decoder = cast(VideoCodecContext, CodecContext.create(ALPHA_DECODERS[native.name], "r"))
    decoder.color_primaries, decoder.color_trc = native.color_primaries, native.color_trc
    decoder.colorspace, decoder.color_range = native.colorspace, native.color_range
    return decoder


def create_secondary_decoder(
    stream: VideoStream, error_detection: str = LENIENT
) -> VideoCodecContext:
    """Return a single-threaded decoder for `stream` that is independent of the stream's own."""
    primary = stream.codec_context
    decoder = cast(VideoCodecContext, CodecContext.create(primary.codec, "r"))
    decoder.width, decoder.height = primary.width, primary.height
    decoder.extradata = primary.extradata
    decoder.bits_per_coded_sample = primary.bits_per_coded_sample
    decoder.thread_count = 1
    if primary.pix_fmt:
        decoder.pix_fmt = primary.pix_fmt
    with suppress(ValueError):  # For a container without codec tags, PyAV returns a description.
        decoder.codec_tag = primary.codec_tag
    decoder.options = {**DECODER_LIMITS, "err_detect": error_detection}
    return decoder


def deinterlace_frames(frames: Iterable[VideoFrame]) -> Iterator[VideoFrame]:
    """Deinterlace `frames`, so that combing that a player removes is not scored as a distortion.

    The frames must have timestamps. Progressive frames pass through unchanged.
    """
    for _, group in groupby(frames, lambda frame: (frame.width, frame.height, frame.format.name)):
        for frame in group:
            if frame.interlaced_frame:
                yield from _apply_bwdif(frame, group)  # noqa: B031
            else:
                yield frame


def _apply_bwdif(first_frame: VideoFrame, frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=first_frame.width,
        height=first_frame.height,
        format=first_frame.format,
        time_base=first_frame.time_base or Fraction(1),
    )
    bwdif = graph.add("bwdif", "mode=send_frame:deint=interlaced")
    graph.link_nodes(source, bwdif, graph.add("buffersink")).configure()
    for frame in chain([first_frame], frames, [None]):
        graph.vpush(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                yield graph.vpull()
