"""Creates test frames and encodes them as real video files.

A frame is an I420 array of shape (height * 3 / 2, width), unless stated otherwise.
"""

import os
import sys
from fractions import Fraction
from functools import cache
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

REPOSITORY_ROOT = Path(__file__).parents[1]
SAMPLE_VIDEO = REPOSITORY_ROOT / "samples" / "bunny.mp4"
DATA_DIRECTORY = Path(os.environ.get("VQA_RMU_DATA", "absent")).absolute()
requires_data = pytest.mark.skipif(
    not DATA_DIRECTORY.is_dir(), reason="VQA_RMU_DATA does not name the rated data"
)
LOSSLESS = {"codec": "libx264", "options": {"qp": "0", "preset": "ultrafast"}}
"""`write_video` arguments that preserve every sample. They also encode faster than the default."""
MAX_SOURCE_FRAMES = 100
PLANE_SUBSAMPLING = (1, 2, 2)


@cache
def _decode_source(source_path):
    with av.open(str(source_path)) as container:
        return list(islice(container.decode(video=0), MAX_SOURCE_FRAMES))


@cache
def _resize_source_frame(source_path, index, width, height):
    frame = _decode_source(source_path)[index]
    return frame.reformat(width, height, interpolation="AREA", threads=1).to_ndarray()


def create_natural_frames(count=50, size=(640, 360), source_path=SAMPLE_VIDEO):
    """Return `count` undistorted frames of `source_path`, looped forward and backward.

    The arrays are cached: copy one before modifying it.
    """
    source_count = len(_decode_source(source_path))
    loop = [*range(source_count), *range(source_count - 2, 0, -1)]
    return [_resize_source_frame(source_path, loop[k % len(loop)], *size) for k in range(count)]


def create_flat_frames(count, level=16, size=(640, 360)):
    """Return `count` uniform gray frames whose luma is `level`."""
    width, height = size
    frame = np.full((height * 3 // 2, width), 128, np.uint8)
    frame[:height] = level
    return [frame] * count


def split_planes(frame):
    """Return views of the Y, Cb and Cr planes of `frame`."""
    height = len(frame) * 2 // 3
    return frame[:height], *frame[height:].reshape(2, height // 2, -1)


def map_planes(frames, transform):
    """Return `frames` with each plane replaced by `transform(plane, subsampling)`."""

    def transform_frame(frame):
        planes = list(map(transform, split_planes(frame), PLANE_SUBSAMPLING))
        return np.concatenate(planes, axis=None).reshape(-1, planes[0].shape[1])

    return [transform_frame(frame) for frame in frames]


def blur_frames(frames, sigma):
    """Return `frames` with a Gaussian blur of `sigma` luma pixels."""
    return map_planes(
        frames, lambda plane, subsampling: cv2.GaussianBlur(plane, (0, 0), sigma / subsampling)
    )


def to_video_frame(frame):
    """Convert an I420 array to an `av.VideoFrame`, or pass one through."""
    if isinstance(frame, av.VideoFrame):
        return frame
    return av.VideoFrame.from_ndarray(frame, "yuv420p")


def create_raw_frame(planes, pixel_format):
    """Return an `av.VideoFrame` that holds exactly the samples in `planes`."""
    frame = av.VideoFrame(planes[0].shape[1], len(planes[0]), pixel_format)
    for buffer, samples in zip(frame.planes, planes, strict=True):
        padded_rows = np.frombuffer(buffer, samples.dtype).reshape(len(samples), -1)
        padded_rows[:, : samples.shape[1]] = samples
    return frame


def write_video(
    path,
    frames,
    fps=25,
    codec="libx264",
    options=None,
    pixel_format=None,
    timestamps_s=None,
    configure_stream=None,
    **muxer_arguments,
):
    """Encode `frames` and return `path`.

    Args:
        path: A path, or a writable file object.
        frames: I420 arrays or `av.VideoFrame` objects.
        fps: The declared frame rate.
        codec: An FFmpeg encoder name.
        options: Encoder options. The default for libx264 is CRF 14.
        pixel_format: The encoded pixel format. The default is that of the first frame.
        timestamps_s: Each frame's presentation time, which is rounded to milliseconds.
        configure_stream: Called with the output stream before the first frame is encoded.
        **muxer_arguments: Passed to `av.open`.
    """
    frames = [to_video_frame(frame) for frame in frames]
    rate = Fraction(fps).limit_denominator(1001)
    time_base = Fraction(1, 1000) if timestamps_s else 1 / rate
    if options is None:
        options = {"crf": "14", "preset": "veryfast"} if codec == "libx264" else {}
    with av.open(path if hasattr(path, "write") else str(path), "w", **muxer_arguments) as output:
        stream = output.add_stream(codec, rate, dict(options))
        encoder = stream.codec_context
        encoder.width, encoder.height = frames[0].width, frames[0].height
        encoder.pix_fmt = pixel_format or frames[0].format.name
        encoder.time_base = time_base
        if configure_stream:
            configure_stream(stream)
        for index, frame in enumerate(frames):
            frame.pts = round(timestamps_s[index] * 1000) if timestamps_s else index
            frame.time_base = time_base
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    if codec == "libsvtav1" and sys.platform == "linux":
        # Under root, SVT leaves its caller at real-time priority, where BLAS's spin locks hang.
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return path


class UnseekableFile:
    """An append-only file, in which a muxer cannot seek back to write lengths."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def write(self, data):
        with self.path.open("ab") as file:
            return file.write(data)
