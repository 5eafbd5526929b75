"""Broken frames: from damaged packets in a real decoder, or painted as players show them."""

import math

import cv2
import numpy as np

from weights.recipe.synthesis.clip import (
    SUBSAMPLING,
    Clip,
    Generator,
    Planes,
    choose,
    decode_packets,
    encode_clip,
)
from weights.recipe.synthesis.severity import Distorted, label_clip

BLOCK_SIZE = 16
MIN_BLOCK_ERROR = 18
"""The mean error, in code values, from which a block counts as broken."""
FILLS = ((0, 0, 0), (0, 0, 0), (16, 0, 0), (128, 128, 128), (84, 83, 71), (110, 220, 220))
"""What decoders leave where no data came: greens, grey and magenta."""


def corrupt(clip: Clip, strength: float, rng: Generator) -> Distorted:
    corrupted = (_lose_data if rng.random() < 0.7 else _paint_blocks)(clip, strength, rng)
    return _label_corrupted_blocks(clip, corrupted)


def lose_predicted_data(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Cut short some packets after the key frame, so that errors build up in what moves."""
    packets = encode_clip(clip, "libx264", {"crf": "22", "preset": "superfast", "bf": "0"})
    for index in rng.permutation(len(packets) - 2)[: math.ceil(3 * strength)] + 1:
        packets[index] = packets[index][: max(int(len(packets[index]) * rng.uniform(0, 0.6)), 24)]
        if rng.random() < 0.5:  # What follows the gap is decoded as garbage.
            packets[index] += rng.integers(1, 256, 200, np.uint8).tobytes()
    frames = decode_packets(packets, "libx264", flags="output_corrupt")
    corrupted = Clip([*clip.frames, *frames][-len(clip.frames) :])
    # Concealment often only displaces things, which does not show. Optical flow undoes that.
    clean_luma, luma = clip.frames[-1][0], corrupted.frames[-1][0]
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(luma, clean_luma, None)  # type: ignore[call-overload]
    positions = flow + np.moveaxis(np.indices(luma.shape, np.float32)[::-1], 0, -1)
    aligned = cv2.remap(
        clean_luma, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    # In fine texture, any small misalignment gives a large error.
    aligned, luma = (cv2.blur(plane, (5, 5)) for plane in (aligned, luma))
    severities = _label_corrupted_blocks(Clip([(aligned,)]), Clip([(luma,)]), 10).severities
    return Distorted(corrupted, severities)


def _label_corrupted_blocks(
    clip: Clip, corrupted: Clip, min_error: float = MIN_BLOCK_ERROR
) -> Distorted:
    size = clip.size[0] // BLOCK_SIZE, clip.size[1] // BLOCK_SIZE
    errors = [
        cv2.resize(cv2.absdiff(*planes), size, interpolation=cv2.INTER_AREA)
        for planes in zip(clip.frames[-1], corrupted.frames[-1], strict=True)
    ]
    broken_share = float(np.mean(np.max(errors, axis=0) > min_error))
    return label_clip(corrupted, "corruption", (broken_share / 0.06) ** 0.5)


def _lose_data(clip: Clip, strength: float, rng: Generator) -> Clip:
    codec = choose(rng, ["libx264"] * 5 + ["mpeg4", "mpeg2video"])
    slice_count = str(choose(rng, [1, 1, 1, 4, 8]))
    options = {"crf": "20", "preset": "superfast", "bf": "0", "slices": slice_count}
    options = options if codec == "libx264" else {"qmin": "3", "qmax": "3"}
    variant = choose(rng, ["key frame", "key frame", "predicted", "stale", "stale"])
    frames = list(clip.frames)
    if variant == "stale":  # A new scene's first frame is lost, and motion drags the old one about.
        axis = choose(rng, [-1, 0, 1])
        frames.insert(0, tuple(cv2.flip(plane, axis) for plane in frames[-1]))
    packets = encode_clip(Clip(frames), codec, options | {"sc_threshold": "0"})
    damaged = {"key frame": [0], "stale": [1]}.get(variant, list(range(1, len(packets))))
    for index in damaged:
        packets[index] = _damage_packet(packets[index], strength, rng)
    concealment = choose(rng, ["guess_mvs+deblock", "guess_mvs+deblock", "0"])
    frames = decode_packets(packets, codec, ec=concealment, flags="output_corrupt")
    frames = [planes for planes in frames if planes[0].shape == clip.frames[0][0].shape]
    if len(frames) < len(clip.frames):
        return _paint_blocks(clip, strength, rng)
    return Clip(frames[-len(clip.frames) :], clip.fps)


def _damage_packet(packet: bytes, strength: float, rng: Generator) -> bytes:
    """The headers, which come first, are kept: without them there is no frame at all."""
    data = bytearray(packet)
    header_size = min(len(data) // 3, 900)
    start = max(round(len(data) * (1 - rng.uniform(0.2, 0.6) * strength)), header_size)
    if rng.random() < 0.5:
        del data[start : start + 188 * int(rng.integers(1, 8))]
    elif start < len(data):
        for index in (start, *rng.integers(start, len(data), rng.integers(12))):
            data[index] = int(rng.integers(1, 256))
    return bytes(data)


def _paint_blocks(clip: Clip, strength: float, rng: Generator) -> Clip:
    column_count, row_count = (-(-side // BLOCK_SIZE) for side in clip.size)
    share = min(0.25 * strength**1.3, 0.8)
    variant = choose(rng, ["fill", "fill", "streak", "shifted", "blocks"])
    indices = np.arange(row_count * column_count).reshape(row_count, column_count)
    if rng.random() < 0.6:
        alignment = choose(rng, [1, column_count])
        is_broken = indices >= round(indices.size * (1 - share)) // alignment * alignment
    else:
        run_length = int(rng.integers(*choose(rng, [(1, 4), (8, 150)])))
        is_broken = (rng.random(indices.size) < share / 2)[indices // run_length]
    fill, offset = choose(rng, FILLS), BLOCK_SIZE * rng.integers(-8, 9, 2)
    random_blocks = rng.integers(0, 256, (3, row_count, column_count)).astype(np.uint8)

    def paint_frame(planes: Planes) -> Planes:
        painted = []
        for plane, step, level, levels in zip(
            planes, SUBSAMPLING, fill, random_blocks, strict=True
        ):
            side = BLOCK_SIZE // step
            mask, wrong = (
                blocks.repeat(side, 0).repeat(side, 1)[: len(plane), : plane.shape[1]]
                for blocks in (is_broken, levels)
            )
            if variant == "streak":
                last_good_rows = np.maximum.accumulate(~mask * np.arange(len(plane))[:, None])
                wrong = np.take_along_axis(plane, last_good_rows, axis=0)
            elif variant == "shifted":
                wrong = np.roll(plane, offset // step, (0, 1))
            elif variant == "fill":
                wrong = np.full_like(plane, level)
            painted.append(np.where(mask, wrong, plane))
        return tuple(painted)

    return clip.map_frames(paint_frame)
