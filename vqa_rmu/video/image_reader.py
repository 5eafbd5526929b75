"""Streams the frames of an image sequence at a constant rate, and records the irregular ones."""

import math
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple, cast

from av import CodecContext, FFmpegError, Packet, VideoCodecContext, VideoFrame

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.image_sequence import ImageSequence
from vqa_rmu.sources.losses import LossKind, LossLog
from vqa_rmu.sources.source import Source, open_source
from vqa_rmu.video import limits
from vqa_rmu.video.container import DECODER_LIMITS, open_container, select_video_stream
from vqa_rmu.video.convert import FrameConverter
from vqa_rmu.video.decode import ERROR_DETECTION, STRICT
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.geometry import Aperture, Orientation
from vqa_rmu.video.timestamps import TIMESTAMP_TOLERANCE_S

CODECS_BY_SIGNATURE = {
    rb"\x89PNG": "png",
    rb"\xff\xd8\xff": "mjpeg",
    rb"BM": "bmp",
    rb"II\*\0|MM\0\*": "tiff",
}
"""Formats that need no demuxer, whose probe would decode each image a second time."""
MAX_IMAGE_BYTES = 10 * limits.MAX_PIXELS


class _DecodedImage(NamedTuple):
    frame: VideoFrame
    sample_aspect_ratio: float
    size_bytes: int


class ImageSequenceReader:
    """The `FrameReader` for image sequences. Image `index` is displayed at `index / fps`.

    An unreadable image is skipped, and keeps its time. A gap in the numbering takes no time.

    Args:
        sequence: The image files.
        fps: The frame rate.
        as_displayed: Whether to apply the sample aspect ratio.
        thread_count: The number of images to decode concurrently.

    Raises:
        VideoError: The duration exceeds its limit.
    """

    def __init__(
        self, sequence: ImageSequence, fps: float, *, as_displayed: bool, thread_count: int = 1
    ) -> None:
        limits.check_duration(len(sequence.paths) / fps)
        self.losses = LossLog()
        self.width = self.height = 0
        self.nominal_fps = self.measured_fps = fps
        self.declared_duration_s: float | None = len(sequence.paths) / fps
        self.end_s = 0.0
        self.on_frame: Callable[[float], None] = lambda _: None
        self._paths, self._unreported_gaps = sequence.paths, dict(sequence.missing_counts)
        self._as_displayed, self._thread_count = as_displayed, thread_count
        self._next_index = self._byte_count = 0
        self._converters: dict[tuple[Orientation, Aperture], FrameConverter] = {}
        self._previous_size = 0, 0

    @property
    def video_kbps(self) -> float:
        """The bitrate of the images read so far."""
        return self._byte_count / max(self.losses.frame_count, 1) * self.nominal_fps / 125

    def seek(self, time_s: float) -> None:
        """Skip forward to the image that is displayed at `time_s`."""
        self._next_index = max(self._next_index, int(time_s * self.nominal_fps))

    def iter_frames(
        self, start_s: float = 0.0, stop_s: float = math.inf, max_duration_s: float = math.inf
    ) -> Iterator[Frame]:
        """Yield the frames that begin in [start_s, stop_s), for at most `max_duration_s`.

        Raises:
            VideoError: No image so far could be decoded.
        """
        fps = self.nominal_fps
        first_index = max(self._next_index, self._count_frames_before(start_s))
        stop_s = min(stop_s, first_index / fps + max_duration_s)
        stop_index = self._count_frames_before(stop_s)
        with closing(self._decode_images(range(first_index, stop_index))) as results:
            for index, result in enumerate(results, first_index):
                self._next_index = index + 1
                self.on_frame(index / fps)
                if index > first_index:
                    self._record_gap(index)
                if isinstance(result, VideoError):
                    self.losses.record_loss(LossKind.IMAGE, f"{self._get_name(index)}: {result}")
                    continue
                self.end_s = self.losses.duration_s = (index + 1) / fps
                yield self._convert_image(result, index)
        if not self.losses.frame_count and self.losses.get_cause(LossKind.IMAGE):
            raise VideoError(f"no frame could be decoded; {self.describe_damage()}")
        if stop_index < len(self._paths):
            self.end_s = stop_s

    def skip_to_end(self) -> None:
        """Make `describe_damage` cover the gaps among the images that were not decoded."""
        for index in list(self._unreported_gaps):
            self._record_gap(index)

    def get_audio_only_s(self) -> tuple[float, float]:
        """Return zeros, because images have no audio."""
        return 0.0, 0.0

    def describe_damage(self) -> str:
        """Return a description of the gaps, size changes and unreadable images so far."""
        return self.losses.format_summary()

    def _count_frames_before(self, time_s: float) -> int:
        count = (time_s - TIMESTAMP_TOLERANCE_S / 2) * self.nominal_fps
        return max(math.ceil(min(count, len(self._paths))), 0)

    def _get_name(self, index: int) -> str:
        return Path(self._paths[index]).name

    def _record_gap(self, index: int) -> None:
        if missing_count := self._unreported_gaps.pop(index, 0):
            cause = f"between {self._get_name(index - 1)} and {self._get_name(index)}"
            self.losses.record_loss(LossKind.NUMBERING_GAP, cause, missing_count)

    def _decode_images(self, indexes: range) -> Generator[_DecodedImage | VideoError]:
        """Yield the results in order, holding at most one undelivered image for each thread."""
        paths = (self._paths[index] for index in indexes)
        if self._thread_count <= 1:
            yield from map(_decode_image, paths)
            return
        with ThreadPoolExecutor(self._thread_count) as executor:
            futures = (executor.submit(_decode_image, path) for path in paths)
            pending = deque(islice(futures, self._thread_count))
            while pending:
                result = pending.popleft().result()
                pending.extend(islice(futures, 1))
                yield result

    def _convert_image(self, image: _DecodedImage, index: int) -> Frame:
        orientation = Orientation.from_frame(image.frame)
        ratio = image.sample_aspect_ratio if self._as_displayed else 1
        aperture = Aperture.from_frame(image.frame, ratio)
        size = aperture.display_width, aperture.height
        limits.check_frame_size(*size)
        size = size[::-1] if orientation.transpose else size
        if not self.losses.frame_count:
            self.width, self.height = size
        elif size != self._previous_size:
            sizes = "from {}x{} to {}x{}".format(*self._previous_size, *size)
            self.losses.record_loss(LossKind.SIZE_CHANGE, f"{sizes} at {self._get_name(index)}")
        self._previous_size = size
        self._byte_count += image.size_bytes
        self.losses.frame_count += 1
        if (geometry := (orientation, aperture)) not in self._converters:
            self._converters = {geometry: FrameConverter(*geometry)}
        return self._converters[geometry](image.frame, index / self.nominal_fps)


def _decode_image(path: str) -> _DecodedImage | VideoError:
    """Decode the first image in a file. Its content selects the decoder, not its name."""
    try:
        with open_source(path) as source:
            image = _decode_source(source)
        limits.check_frame_size(image.frame.width, image.frame.height)
    except FFmpegError:
        limit = f"{limits.MAX_PIXELS // 10**6} megapixels"
        return VideoError(f"the image is damaged, truncated or larger than {limit}")
    except OSError as error:
        return VideoError(f"cannot read: {error.strerror}")
    except VideoError as error:
        return error
    return image


def _decode_source(source: Source) -> _DecodedImage:
    if source.size > MAX_IMAGE_BYTES:
        raise VideoError(f"size_bytes={source.size} exceeds the limit of {MAX_IMAGE_BYTES}")
    head = source.read(0, 4)
    for signature, codec_name in CODECS_BY_SIGNATURE.items():
        if re.match(signature, head):
            codec = cast(VideoCodecContext, CodecContext.create(codec_name, "r"))
            _configure_decoder(codec)
            frames = codec.decode(Packet(source.read(0, source.size))) or codec.decode(None)
            return _get_first_image(iter(frames), codec, source)
    try:
        container = open_container(source, None)
    except VideoError as error:
        raise VideoError("not an image in a known format") from error
    with container:
        stream = select_video_stream(container)
        _configure_decoder(stream.codec_context)
        return _get_first_image(container.decode(stream), stream.codec_context, source)


def _configure_decoder(codec: VideoCodecContext) -> None:
    codec.thread_count = 1
    codec.options = {**DECODER_LIMITS, "err_detect": ERROR_DETECTION.get(codec.name, STRICT)}


def _get_first_image(
    frames: Iterator[VideoFrame], codec: VideoCodecContext, source: Source
) -> _DecodedImage:
    frame = next(frames, None)
    if frame is None or frame.decode_error_flags:
        raise VideoError("the image is damaged or truncated")
    return _DecodedImage(frame, float(codec.sample_aspect_ratio or 1), source.size)
