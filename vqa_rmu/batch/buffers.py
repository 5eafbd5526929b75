"""Creates jobs for videos that are in memory: bytes, file objects and arrays of frames."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO, SupportsFloat, TypeAlias

import numpy as np

from vqa_rmu.arguments import parse_positive
from vqa_rmu.batch.job import Job
from vqa_rmu.errors import UsageError, VideoError
from vqa_rmu.files import PathLike
from vqa_rmu.redaction import redact_text
from vqa_rmu.sources.image_sequence import is_image_sequence
from vqa_rmu.types import Image
from vqa_rmu.video.options import RawFormat, ReadOptions

VideoInput: TypeAlias = PathLike | bytes | bytearray | memoryview | BinaryIO | Image
_BYTES_TYPES = (bytes, bytearray, memoryview)
_CHUNK_BYTES = 1 << 20


def is_single_video(value: Any) -> bool:
    """Return whether `value` is one input, as opposed to an iterable of inputs."""
    if hasattr(value, "__dlpack__"):
        return getattr(value, "ndim", 1) in (0, 2, 3, 4)
    is_iterable = isinstance(value, Iterable) and not isinstance(value, (str, *_BYTES_TYPES))
    return hasattr(value, "read") or not is_iterable


def to_rgb_array(value: Any, *axis_names: str) -> Image:
    """Convert a NumPy array or a torch tensor on any device to a NumPy array.

    Raises:
        VideoError: `value` is not a non-empty uint8 array of shape `(*axis_names, 3)`.
    """
    expected = f"a ({', '.join(axis_names)}, 3) array of uint8"
    if not (hasattr(value, "__dlpack__") and hasattr(value, "shape")):
        raise VideoError(f"expected {expected}, not {type(value).__name__}")
    shape, dtype = tuple(value.shape), str(value.dtype).removeprefix("torch.")
    if len(shape) != len(axis_names) + 1 or shape[-1] != 3 or dtype != "uint8" or 0 in shape:
        hint = "; move the colour axis last" if shape[-3:-2] == (3,) else ""
        raise VideoError(f"expected {expected}, not {shape} of {dtype}{hint}")
    return np.asarray(value.cpu() if hasattr(value, "cpu") else value)


def create_job(video: object, name: str, fps: SupportsFloat | None, read: ReadOptions) -> Job:
    """Create the job for one video. An invalid `video` gives a job with an `error_message`.

    Args:
        video: A path, a URL, bytes, a binary file object, or an array of RGB frames.
        name: The path in the record, if `video` has no name.
        fps: The frame rate of an array of frames or of an image sequence. It overrides `read.fps`.
        read: The batch's read options, to which an array adds its raw format.

    Raises:
        UsageError: `video` is an array, and `fps` is missing or invalid.
    """
    if isinstance(video, str | os.PathLike):
        return set_sequence_fps(Job(os.fsdecode(video)), fps, read)
    if isinstance(video, _BYTES_TYPES):
        return Job(name, write_content=lambda target: target.write(bytes(video)))
    if hasattr(video, "read"):
        file_name = getattr(video, "name", None)
        path = file_name if isinstance(file_name, str) else name
        return Job(path, write_content=partial(_copy_file, video))
    if not hasattr(video, "__dlpack__"):
        expected = "a path, bytes, a binary file or an array of frames"
        return Job(name, error_message=f"expected {expected}, not {type(video).__name__}")
    try:
        frames = to_rgb_array(video, "frames", "height", "width")
    except VideoError as error:
        return Job(name, error_message=str(error))
    if fps is None and (fps := read.fps) is None:
        raise UsageError("fps is required for an array of frames, got fps=None")
    raw = RawFormat(frames.shape[2], frames.shape[1], parse_positive("fps", fps), "rgb24")
    return Job(name, replace(read, raw=raw), write_content=partial(_copy_frames, frames))


def set_sequence_fps(job: Job, fps: SupportsFloat | None, read: ReadOptions) -> Job:
    """Return `job` with `fps` added to `read` if it is an image sequence, and else unchanged."""
    if fps is None or not is_image_sequence(job.path):
        return job
    return replace(job, read=replace(read, fps=parse_positive("fps", fps)))


def _copy_frames(frames: Image, target: BinaryIO) -> None:
    target.writelines(frame.tobytes() for frame in frames)


def _copy_file(file: Any, target: BinaryIO) -> None:
    """Copy `file` to `target` from offset 0, then restore its position."""
    target.writelines(_read_chunks(file))


def _read_chunks(file: Any) -> Iterator[bytes]:
    """Raise VideoError for any failure of `file`, so that only that video fails."""
    try:
        position = file.tell() if hasattr(file, "seekable") and file.seekable() else None
        if isinstance(file.read(0), str):
            raise VideoError("the file is open as text; open it with 'rb'")
        if position is not None:
            file.seek(0)
        while (chunk := file.read(_CHUNK_BYTES)) != b"":
            if not isinstance(chunk, _BYTES_TYPES):
                raise VideoError(f"cannot read: read() returned {type(chunk).__name__}, not bytes")
            yield bytes(chunk)
        if position is not None:
            file.seek(position)
    except VideoError:
        raise
    except Exception as error:  # Each library's file objects have their own error classes.
        cause = redact_text(str(error)) or type(error).__name__
        raise VideoError(f"cannot read: {cause}") from error
