"""Opens the container in a source, and selects the video track that a player would display."""

import re
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import BinaryIO

import av
from av import FFmpegError
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from vqa_rmu.errors import VideoError
from vqa_rmu.files import get_suffix
from vqa_rmu.sources.losses import LossKind, LossLog
from vqa_rmu.sources.source import Source
from vqa_rmu.video import unsupported
from vqa_rmu.video.limits import MAX_PIXELS, check_frame_rate, check_frame_size
from vqa_rmu.video.options import RAW_SUFFIX, RawFormat

ALLOWED_DEMUXERS = re.findall(
    r"\w+",
    """mov matroska avi mpegts mpeg flv live_flv asf ogg mxf nut rm ivf dv gxf wtv gif apng dhav
    yuv4mpegpipe rawvideo h261 h263 h264 hevc vvc av1 obu m4v mpegvideo vc1 dirac dnxhd mjpeg mpjpeg
    png_pipe jpeg_pipe bmp_pipe tiff_pipe webp_pipe webp_anim ppm_pipe pgm_pipe j2k_pipe gif_pipe
    dpx_pipe jpeg_mpf jpegls_pipe qoi_pipe apv ifv hxvs mxg mp3 flac wav aac aiff""",
)
"""Only demuxers that read frames from the file itself: no playlists, concat lists or patterns."""
DECODER_LIMITS = {"max_pixels": str(int(MAX_PIXELS * 1.05))}  # Decoders count their padding.
LIVE_PROBE_OPTIONS = {"analyzeduration": "500000"}
"""In microseconds. By default FFmpeg probes for 5 s before it returns the first frame."""
DEFAULT_FPS = 25
MAX_STILL_TRACK_FRAMES = 3
READ_BUFFER_BYTES = 1 << 18


class _AnonymousFile:
    """Hides a file's name, so that FFmpeg probes only content and sees no URL or pattern."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.tell, self.seekable = file.tell, file.seekable

    def read(self, size: int, /) -> bytes:
        return self._file.read(size)

    def seek(self, offset: int, whence: int, /) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):
            return -1  # Demuxers seek to offsets from damaged headers, and expect an error code.


@dataclass(frozen=True)
class Section:
    """An open container that holds the input from one discontinuity to the next."""

    container: InputContainer
    source: Source
    is_live: bool = False
    """Whether the section may begin and end inside a frame, and has no duration limit."""


def open_sections(
    sources: Iterable[Source],
    losses: LossLog,
    raw: RawFormat | None = None,
    *,
    is_live: bool = False,
) -> Generator[Section]:
    """Yield a section for each of `sources`, and close it when the next one is requested.

    A source that `open_container` rejects is recorded in `losses` and skipped.
    """
    for source in sources:
        try:
            container = open_container(source, raw, is_live=is_live)
        except VideoError as error:
            losses.record_loss(LossKind.SECTION, str(error))
            continue
        with container:
            yield Section(container, source, is_live)


def open_container(
    source: Source, raw: RawFormat | None, *, is_live: bool = False
) -> InputContainer:
    """Open `source` with FFmpeg, which is allowed to open no other file or URL.

    Args:
        source: The bytes to demux.
        raw: The layout of headerless video. Used only if the suffix is `.yuv` or absent.
        is_live: Whether to shorten the probe, so that the first frame arrives sooner.

    Raises:
        VideoError: `source` is unreadable or not in a supported format.
    """
    suffix = get_suffix(source.name)
    if suffix == RAW_SUFFIX and raw is None:
        raise VideoError("raw video has no header: specify --raw-size and --raw-fps")
    raw = raw if suffix in (RAW_SUFFIX, "") else None
    options = {"format_whitelist": ",".join(ALLOWED_DEMUXERS), "protocol_whitelist": "none"}
    if is_live:
        options |= LIVE_PROBE_OPTIONS
    if raw:
        check_frame_size(raw.width, raw.height)
        check_frame_rate(raw.fps)
        options |= {
            "video_size": f"{raw.width}x{raw.height}",
            "framerate": str(Fraction(raw.fps).limit_denominator(1001)),
            "pixel_format": raw.pixel_format,
        }
    else:
        unsupported.check_signature(source)
    try:
        if source.size:
            source.file.seek(0)
        return av.open(
            _AnonymousFile(source.file),
            "r",
            format="rawvideo" if raw else None,
            options=DECODER_LIMITS,
            container_options=options,
            buffer_size=READ_BUFFER_BYTES,
        )
    except FFmpegError as error:
        raise VideoError(unsupported.describe_open_error(source, error)) from error
    except OSError as error:
        raise VideoError(f"cannot read: {error.strerror}") from error


def select_video_stream(container: InputContainer) -> VideoStream:
    """Return the main video track: prefer one that is not a still, then the default, then area.

    Raises:
        VideoError: No video track can be decoded, or one is unsupported.
    """
    tracks = [
        track
        for track in container.streams.video
        if not track.disposition & Disposition.attached_pic
    ]
    if not tracks:
        contents = "audio with cover art" if container.streams.video else "only audio or data"
        raise VideoError(f"no video track: the file holds {contents}")
    for track in tracks:
        unsupported.check_track(container, track)
    decodable_tracks = [track for track in tracks if track.codec_context is not None]
    if not decodable_tracks:
        raise VideoError("no decoder is available for the video codec")
    max_frame_count = max(map(_get_declared_frame_count, decodable_tracks))
    if max_frame_count == 1 and any(track.disposition & Disposition.dependent for track in tracks):
        raise VideoError("tiled HEIF and AVIF images are not supported; convert it to PNG first")
    max_still_frames = min(MAX_STILL_TRACK_FRAMES, max_frame_count / 2)

    def rank_track(track: VideoStream) -> tuple[bool, bool, int]:
        is_still = 0 < _get_declared_frame_count(track) <= max_still_frames
        area = track.codec_context.width * track.codec_context.height
        return not is_still, bool(track.disposition & Disposition.default), area

    return max(decodable_tracks, key=rank_track)


def _get_declared_frame_count(track: VideoStream) -> float:
    """Return the frame count from the header or from Matroska's DURATION tag; 0 if unknown."""
    if not track.frames and (
        match := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", track.metadata.get("DURATION", ""))
    ):
        duration_s = 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3])
        return duration_s * float(track.average_rate or DEFAULT_FPS)
    return track.frames
