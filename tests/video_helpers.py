"""Helpers for the tests of video decoding."""

from functools import cache

import av
import numpy as np
from media import REPOSITORY_ROOT, create_natural_frames

import vqa_rmu
from vqa_rmu.video.reader import open_video

WIDTH, HEIGHT = SIZE = (320, 180)
TINY_SIZE = (96, 54)
HEVC = {"codec": "libx265", "options": {"x265-params": "log-level=none", "preset": "ultrafast"}}
VP8 = {"codec": "libvpx", "options": {"cpu-used": "8"}}
MINIMAL_MODEL_PATH = REPOSITORY_ROOT / "tests" / "stored" / "format1-video.safetensors"

_load_model = cache(vqa_rmu.load_model)


def score_video(path, **score_arguments):
    """Score `path` with the default model, which is loaded only once."""
    return vqa_rmu.score(path, **{"model": _load_model(), **score_arguments})


def score_with_minimal_model(path, **score_arguments):
    """Score `path` without the vision network, for checks that do not depend on the MOS."""
    return vqa_rmu.score(path, model=_load_model(MINIMAL_MODEL_PATH), **score_arguments)


def create_frames(count=50):
    """Return `count` undistorted frames of `SIZE`. The default lasts 2 s."""
    return create_natural_frames(count, SIZE)


def create_silence(sample_count, sample_rate):
    """Return one silent stereo audio frame."""
    samples = np.zeros((1, 2 * sample_count), np.int16)
    frame = av.AudioFrame.from_ndarray(samples, layout="stereo")
    frame.rate = sample_rate
    return frame


def read_frames(path):
    """Return every `Frame` of the video at `path`."""
    with open_video(str(path)) as reader:
        return list(reader.iter_frames())


def summarize_score(path, **score_arguments):
    """Score `path`, and return the fields that must agree for two copies of one video."""
    score = score_video(path, **score_arguments)
    fields = ("status", "mos", "duration_s", "width", "height")
    return {name: getattr(score, name) for name in fields}


def write_edited_copy(path, edit):
    """Write `edit(bytes of path)` to a sibling file, and return its path."""
    copy_path = path.with_stem("edited")
    copy_path.write_bytes(edit(path.read_bytes()))
    return copy_path


def insert_sample_entry_box(content, box):
    """Append `box`, given without its size, to the sample entry of an MP4 whose `moov` is last."""
    content, offset = bytearray(content), content.rindex(b"moov")
    box_size = len(box) + 4
    for parent_type in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", None):
        offset = content.index(parent_type, offset) if parent_type else offset + 16
        parent_size = int.from_bytes(content[offset - 4 : offset])
        content[offset - 4 : offset] = (parent_size + box_size).to_bytes(4)
    end_offset = offset - 4 + parent_size
    return bytes(content[:end_offset] + box_size.to_bytes(4) + box + content[end_offset:])


def encode_pq(light):
    """Return the PQ signal of linear `light`, where 1 is the reference white of 203 nits."""
    power = (light * 0.0203) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
