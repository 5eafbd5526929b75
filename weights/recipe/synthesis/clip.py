"""Short clips held in memory: reading, scaling, encoding, and VMAF."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import TypeVar

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from vqa_rmu.types import Image
from vqa_rmu.video.convert import FrameConverter
from vqa_rmu.video.frame import Frame, create_frame
from vqa_rmu.video.reader import open_video

Planes = tuple[Image, ...]
"""Y, Cb and Cr."""
SUBSAMPLING = (1, 2, 2)
Item = TypeVar("Item")
Generator = np.random.Generator
_DECODERS = {"libx264": "h264", "libx265": "hevc", "libvpx-vp9": "vp9"}


@dataclass(frozen=True)
class Clip:
    frames: Sequence[Planes]
    fps: float = 25

    @property
    def size(self) -> tuple[int, int]:
        height, width = self.frames[0][0].shape
        return width, height

    def map_frames(self, transform: Callable[[Planes], Planes]) -> "Clip":
        return replace(self, frames=[transform(planes) for planes in self.frames])

    def map_planes(self, transform: Callable[[Image, int], Image]) -> "Clip":
        """Apply `transform(plane, subsampling)` to every plane."""
        return self.map_frames(lambda planes: tuple(map(transform, planes, SUBSAMPLING)))

    def map_rgb(self, transform: Callable[[Image], Image]) -> "Clip":
        return self.map_frames(
            lambda planes: from_rgb(transform(to_frame(planes).to_rgb(*self.size)))
        )

    def map_levels(self, luma: Image, chroma: Image) -> "Clip":
        """Apply lookup tables of 256 entries."""
        tables = np.rint([luma, chroma]).clip(0, 255).astype(np.uint8)
        return self.map_planes(lambda plane, step: cv2.LUT(plane, tables[step - 1]))

    def crop(self, left: int, top: int, width: int, height: int) -> "Clip":
        return self.map_planes(
            lambda plane, step: plane[top // step :, left // step :][
                : height // step, : width // step
            ].copy()
        )

    def warp(self, offset: Image, zoom: float) -> "Clip":
        """Show the window that is `offset` pixels off centre and `zoom` times the frame's size."""
        corner = (1 - zoom) * np.array(self.size) / 2 + offset

        def warp_plane(plane: Image, step: int) -> Image:
            matrix = np.column_stack([zoom * np.eye(2), corner / step])
            flags, size = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, plane.shape[::-1]
            return cv2.warpAffine(plane, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)

        return self.map_planes(warp_plane)

    def scale(self, factor: float, method: str = "BICUBIC") -> "Clip":
        width, height = (max(round_to_even(side * factor), 32) for side in self.size)
        return self.resize(width, height, method)

    def resize(self, width: int, height: int, method: str = "BICUBIC") -> "Clip":
        scaler = VideoReformatter()
        frames = (
            scaler.reformat(frame, width, height, interpolation=method, threads=1)
            for frame in self.iterate_video_frames()
        )
        return replace(self, frames=[to_planes(FrameConverter()(frame, 0)) for frame in frames])

    def iterate_video_frames(self) -> Iterator[av.VideoFrame]:
        for index, planes in enumerate(self.frames):
            frame = av.VideoFrame.from_ndarray(to_frame(planes).to_i420(), "yuv420p")
            frame.pts = index
            yield frame


def round_to_even(length: float) -> int:
    return 2 * round(length / 2)


def choose(rng: Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def choose_weighted(rng: Generator, weights: Mapping[Item, float]) -> Item:
    shares = np.array([*weights.values()])
    return [*weights][rng.choice(len(shares), p=shares / shares.sum())]


def to_frame(planes: Planes, time_s: float = 0.0) -> Frame:
    return create_frame(planes[0], lambda: (planes[1], planes[2]), time_s)


def to_planes(frame: Frame) -> Planes:
    return tuple(plane.copy() for plane in (frame.luma, *frame.get_chroma()))


def from_rgb(rgb: Image) -> Planes:
    """Convert to limited-range BT.601 4:2:0, dropping an odd last row or column."""
    height, width = len(rgb) & ~1, rgb.shape[1] & ~1
    full = cv2.cvtColor(np.ascontiguousarray(rgb[:height, :width]), cv2.COLOR_RGB2YCrCb)
    luma, cr, cb = cv2.split(full)
    halves = (cv2.resize(p, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for p in (cb, cr))
    chroma = (cv2.convertScaleAbs(p, alpha=224 / 255, beta=128 * 31 / 255) for p in halves)
    return cv2.convertScaleAbs(luma, alpha=219 / 255, beta=16), *chroma


def read_clip(path: Path, frame_count: int, position: float = 0.0) -> Clip:
    """Return up to `frame_count` frames, from the key frame before that share of the duration."""
    with open_video(str(path)) as reader:
        reader.seek(position * max((reader.declared_duration_s or 0) - 1.5, 0))
        step = max(round(reader.nominal_fps / 30), 1)
        frames = islice(reader.iter_frames(0, np.inf), 0, frame_count * step, step)
        return Clip([to_planes(frame) for frame in frames], reader.nominal_fps / step)


def encode_clip(clip: Clip, codec: str, options: Mapping[str, str]) -> list[bytes]:
    """Return a packet for each frame. One thread makes the result repeatable."""
    encoder = av.CodecContext.create(codec, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height = clip.size
    encoder.framerate, encoder.time_base = Fraction(25), Fraction(1, 25)
    encoder.pix_fmt, encoder.thread_count, encoder.options = "yuv420p", 1, dict(options)
    frames = (*clip.iterate_video_frames(), None)
    return [bytes(packet) for frame in frames for packet in encoder.encode(frame)]


def decode_packets(packets: Sequence[bytes], codec: str, **options: str) -> list[Planes]:
    """Return every frame that the decoder gives, skipping the packets that it rejects."""
    decoder, frames = av.CodecContext.create(_DECODERS.get(codec, codec), "r"), []
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count, decoder.options = 1, dict(options)
    for packet in (*map(av.Packet, filter(None, packets)), None):
        with suppress(av.FFmpegError):
            frames += [to_planes(FrameConverter()(frame, 0)) for frame in decoder.decode(packet)]
    return frames


def transcode_clip(clip: Clip, codec: str, options: Mapping[str, str]) -> Clip:
    return replace(clip, frames=decode_packets(encode_clip(clip, codec, options), codec))


def compute_vmaf(distorted: Planes, reference: Planes) -> float:
    with tempfile.TemporaryDirectory() as directory:
        log_path = Path(directory, "vmaf.json")
        _write_vmaf_log(Clip([distorted, reference]), log_path)
        return float(json.loads(log_path.read_text())["pooled_metrics"]["vmaf"]["mean"])


def _write_vmaf_log(pair: Clip, log_path: Path) -> None:
    """The filter writes its log when the graph is freed, which is on return."""
    graph, (width, height) = av.filter.Graph(), pair.size
    vmaf = graph.add("libvmaf", log_fmt="json", log_path=str(log_path))
    vmaf.link_to(sink := graph.add("buffersink"))
    buffers = [
        graph.add_buffer(width=width, height=height, format="yuv420p", time_base=Fraction(1))
        for _ in pair.frames
    ]
    for index, buffer in enumerate(buffers):
        buffer.link_to(vmaf, 0, index)
    graph.configure()
    for buffer, frame in zip(buffers, pair.iterate_video_frames(), strict=True):
        frame.pts = 0
        buffer.push(frame)
        buffer.push(None)
    sink.pull()
