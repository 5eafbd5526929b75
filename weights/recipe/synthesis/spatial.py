"""Distortions of detail: encoding, scaling, blur, noise and the like."""

import math
from functools import reduce

import cv2
import numpy as np

from vqa_rmu.types import Image
from weights.recipe.synthesis.clip import (
    SUBSAMPLING,
    Clip,
    Generator,
    Planes,
    choose,
    transcode_clip,
)
from weights.recipe.synthesis.severity import (
    Distorted,
    compute_rms_difference,
    compute_severity,
    compute_vmaf_severity,
    label_clip,
)

X265_OPTIONS = {"x265-params": "log-level=none:pools=none:frame-threads=1"}


def get_pixel_scale(clip: Clip) -> float:
    """Return the size of a 540p pixel. A larger frame is shown larger, though not in proportion."""
    return math.sqrt(min(clip.size) / 540)


def encode_at_strength(clip: Clip, strength: float, rng: Generator) -> Clip:
    codecs = ["libx264"] * 8 + ["libx265", "libvpx-vp9"] * 2 + ["mpeg4", "mpeg2video"]
    codec, preset = choose(rng, codecs), choose(rng, ["ultrafast", "veryfast", "faster", "medium"])
    crf = round(min(39 + 7 * math.log2(strength), 51))
    quantizer = str(round(np.clip(20 * strength, 2, 31)))
    options = {
        "libx264": {"crf": str(crf), "preset": preset},
        "libx265": {"crf": str(crf), "preset": "superfast"} | X265_OPTIONS,
        "libvpx-vp9": {
            **{"crf": str(min(round(1.45 * crf), 63)), "b": "0"},
            **{"cpu-used": "7", "deadline": "realtime"},
        },
    }.get(codec, {"qmin": quantizer, "qmax": quantizer, "strict": "experimental"})
    return transcode_clip(clip, codec, options)


def compress(clip: Clip, strength: float, rng: Generator) -> Distorted:
    encoded = encode_at_strength(clip, strength, rng)
    return Distorted(encoded, {"compression": compute_vmaf_severity(encoded, clip)})


def blur(clip: Clip, strength: float, rng: Generator) -> Distorted:
    sigma, angle = 2.6 * strength * get_pixel_scale(clip), rng.uniform(0, 180)
    variant = choose(rng, ["gaussian", "gaussian", "recursive", "recursive", "disc", "motion"])
    pass_count, chroma_step = int(rng.integers(1, 4)), choose(rng, [1, 2])

    def blur_plane(plane: Image, step: int) -> Image:
        radius = sigma / min(step, chroma_step)
        if variant == "gaussian" or (variant != "recursive" and sigma < 1):
            return cv2.GaussianBlur(plane, (0, 0), radius)
        if variant == "recursive":  # A sharp peak with long tails, as from an IIR filter.
            variance = radius**2 / pass_count
            decay = 1 + (1 - math.sqrt(1 + 2 * variance)) / variance
            half_width = math.ceil(4 * math.sqrt(variance))
            taps = reduce(
                np.convolve, [decay ** np.abs(np.arange(-half_width, half_width + 1))] * pass_count
            )
            return cv2.sepFilter2D(plane, -1, taps / taps.sum(), taps / taps.sum())
        # A streak leaves the other direction sharp, so it must be longer to be as severe.
        length, width = (2 * radius, 2 * radius) if variant == "disc" else (4.5 * radius, 0.6)
        kernel = np.zeros((8 * (2 * math.ceil(length) + 1),) * 2, np.float32)
        centre = len(kernel) / 2 - 0.5
        cv2.ellipse(kernel, ((centre, centre), (16 * length, 16 * width), angle), 1, -1)
        reduced = cv2.resize(kernel, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
        return cv2.filter2D(plane, -1, reduced / reduced.sum())

    return label_clip(clip.map_planes(blur_plane), "blur", strength)


def denoise(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Remove texture and keep edges, as an aggressive denoiser does."""
    strength, is_median = min(strength, 1.3), rng.random() < 0.4

    def smooth_plane(plane: Image, step: int) -> Image:
        if is_median:
            return cv2.medianBlur(plane, 3 + 2 * round(4 * strength / step))
        for _ in range(2):
            plane = cv2.bilateralFilter(plane, 7, 8 + 30 * strength, 4)
        return plane

    return label_clip(clip.map_planes(smooth_plane), "blur", 0.25 + 0.5 * strength)


def smooth_texture(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """As `denoise`, with a guided filter, which flattens larger areas."""
    window, threshold = (2 * int(rng.integers(3, 8)) + 1,) * 2, (16 * strength) ** 2

    def smooth_plane(plane: Image, _: int) -> Image:
        values = plane.astype(np.float32)
        mean = cv2.blur(values, window)
        variance = cv2.blur(values * values, window) - mean * mean
        gain = variance**2 / (variance**2 + threshold**2)
        smoothed = cv2.blur(gain, window) * values + cv2.blur(mean - gain * mean, window)
        return np.asarray(cv2.convertScaleAbs(smoothed))

    return label_clip(clip.map_planes(smooth_plane), "blur", 0.3 + 0.4 * strength)


def blur_band(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Blur most of the frame heavily, up to a straight edge that no lens would give."""
    share, mask = rng.uniform(0.5, 0.9), np.zeros(clip.size[::-1], np.float32)
    lines = choose(rng, [mask, mask.T])[:: choose(rng, [1, -1])]
    lines[: round(share * len(lines))] = 1
    blurred, severities = blur(clip, 2 * strength, rng)
    return Distorted(blend_clips(blurred, clip, mask), {"blur": 0.8 * share * severities["blur"]})


def compress_with_hevc(clip: Clip, strength: float, _: Generator) -> Distorted:
    options = {"crf": str(round(30 + 14 * strength)), "preset": "veryfast"}
    encoded = transcode_clip(clip, "libx265", options | X265_OPTIONS)
    return Distorted(encoded, {"compression": compute_vmaf_severity(encoded, clip)})


def add_noise(clip: Clip, strength: float, rng: Generator) -> Distorted:
    variant = choose(rng, ["gaussian", "gaussian", "uniform", "uniform", "grain", "impulse"])
    chroma_gain, shape = choose(rng, [0, 0.5, 1, 1]), (clip.size[1] + 32, clip.size[0] + 32)
    field: Image = rng.standard_normal(shape, np.float32)
    if variant == "uniform":
        field = rng.random(shape, np.float32) - 0.5
    elif variant == "grain":
        field = cv2.GaussianBlur(field, (0, 0), rng.uniform(0.5, 1.1))
    elif variant == "impulse":
        field *= np.abs(field) > 2.4
    field *= strength * (13 if variant == "grain" else 17) / field.std()
    fields = [np.rint(field * gain).astype(np.int16) for gain in (1, chroma_gain, chroma_gain)]

    def add_fields(planes: Planes) -> Planes:
        corners = rng.integers(32, size=(3, 2))
        return tuple(
            cv2.add(plane, noise[top:, left:][: len(plane), : plane.shape[1]], dtype=cv2.CV_8U)
            for plane, noise, (top, left) in zip(planes, fields, corners, strict=True)
        )

    return label_clip(clip.map_frames(add_fields), "noise", strength * (0.85 + 0.2 * chroma_gain))


def reduce_resolution(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Scale down and, usually, up again."""
    factor = 1 + 2.6 * strength * get_pixel_scale(clip)
    # Whole-number factors are the usual ones, and leave a different pattern.
    factor = round(factor) if rng.random() < 0.4 and factor > 1.8 else factor
    reduced = clip.scale(1 / factor, choose(rng, ["AREA", "BICUBIC", "BICUBIC", "LANCZOS"]))
    method = choose(rng, ["BICUBIC"] * 3 + ["LANCZOS", "BILINEAR", "POINT", "POINT", None, None])
    if rng.random() < 0.4:
        reduced = transcode_clip(reduced, "libx264", {"crf": "20", "preset": "veryfast"})
    strength = (factor - 1) / 2.6 / get_pixel_scale(clip) * (1.5 if method == "POINT" else 1)
    if method is None:  # Scoring enlarges it to 360p, and that is all that can be seen of it.
        return label_clip(reduced, "low_resolution", max(360 / min(reduced.size) - 1, 0) / 2 + 0.2)
    return label_clip(reduced.resize(*clip.size, method), "low_resolution", strength)


def sharpen(clip: Clip, strength: float, rng: Generator) -> Distorted:
    strength, sigma = min(strength / 2, 1), rng.uniform(0.8, 2.4)

    def sharpen_frame(planes: Planes) -> Planes:
        smooth = cv2.GaussianBlur(planes[0], (0, 0), sigma)
        return cv2.addWeighted(planes[0], 1 + 4 * strength, smooth, -4 * strength, 0), *planes[1:]

    return label_clip(clip.map_frames(sharpen_frame), "sharpening", strength)


def interlace(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Take alternate rows from another moment. The severity depends on how much moved."""
    gap = min(max(round(2 * strength), 1), len(clip.frames) - 1)
    parity, plane_count = rng.integers(2), choose(rng, [1, 3, 3])
    frames = [tuple(plane.copy() for plane in planes) for planes in clip.frames]
    for index, planes in enumerate(frames):
        other = clip.frames[index - gap if index >= gap else min(index + gap, len(frames) - 1)]
        for plane, field in zip(planes[:plane_count], other, strict=False):
            plane[parity::2] = field[parity::2]
    woven = Clip(frames, clip.fps)
    difference = math.sqrt(2) * compute_rms_difference(woven, clip)
    return label_clip(woven, "combing", (max(difference - 1, 0) / 14) ** 0.6)


def interlace_region(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Comb a figure that crosses in front of a fixed camera."""
    size, mask = np.array(clip.size), np.zeros(clip.size[::-1], np.float32)
    centre, axes = rng.uniform(0.2, 0.8, 2) * size, rng.uniform(0.15, 0.55, 2) * size.min()
    cv2.ellipse(mask, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), 1, -1)
    mask[rng.integers(2) :: 2] = 0
    woven = blend_clips(clip.warp(rng.normal(0, (7, 3)) * strength + (3, 0), 1), clip, mask)
    return label_clip(woven, "combing", min(compute_rms_difference(woven, clip) / 5, 0.75))


def add_artifact(clip: Clip, strength: float, rng: Generator) -> Distorted:
    """Apply one of many unnamed distortions, so that unknown ones lower a score too."""
    strength, (width, height) = min(strength, 1.6), clip.size
    variant = choose(rng, ["jitter", "ripple", "echo", "interference", "kernel", "tone curve"])
    rows, columns = np.indices((height, width), np.float32)
    if variant in ("jitter", "ripple"):
        cell = choose(rng, [(1, width), (6, width), (1, 1), (3, 3)])
        cell = cell if variant == "jitter" else (int(rng.integers(6, 24)),) * 2
        coarse = rng.standard_normal((height // cell[0] + 1, width // cell[1] + 1, 2), np.float32)
        method = cv2.INTER_NEAREST if variant == "jitter" else cv2.INTER_CUBIC
        offsets = cv2.resize(coarse, clip.size, interpolation=method) * np.float32(3.5 * strength)
        offsets[..., 1] *= cell[1] < width
        positions = np.dstack([columns, rows]) + offsets
        distorted = clip.map_planes(
            lambda plane, step: cv2.remap(
                plane, positions[::step, ::step] / step, None, 1, borderMode=cv2.BORDER_REFLECT
            )
        )
    elif variant == "echo":
        shift, share = rng.integers(4, 24, 2) * rng.choice([-1, 0, 1, 1], 2) + 3, 0.3 * strength
        distorted = clip.map_planes(
            lambda plane, step: cv2.addWeighted(
                plane, 1 - share, np.roll(plane, shift // step, (0, 1)), share, 0
            )
        )
    elif variant == "interference":
        angle = choose(rng, [0, math.pi / 2, rng.uniform(0, math.pi)])
        phase = (rows * math.cos(angle) + columns * math.sin(angle)) * rng.uniform(0.15, 1.8)
        wave = np.sign(np.sin(phase)) if rng.random() < 0.5 else 1.4 * np.sin(phase)
        pattern = (14 * strength * wave).astype(np.int16)
        distorted = clip.map_frames(
            lambda planes: (cv2.add(planes[0], pattern, dtype=cv2.CV_8U), *planes[1:])
        )
    elif variant == "kernel":
        kernel = rng.standard_normal((choose(rng, [3, 5, 7, 9]),) * 2).astype(np.float32)
        kernel = (kernel - kernel.mean()) * 2.2 * strength / len(kernel)
        kernel[len(kernel) // 2, len(kernel) // 2] += 1
        distorted = clip.map_planes(lambda plane, _: cv2.filter2D(plane, -1, kernel))
    else:
        levels, period = np.arange(256), rng.uniform(30, 140)
        wave = np.sin(2 * math.pi * levels / period + rng.uniform(0, 7))
        distorted = clip.map_levels(levels + 0.35 * period * strength * wave, levels)
    # A flat frame shows little of most of these.
    visibility = min(compute_rms_difference(distorted, clip) / (6 * strength), 1)
    return Distorted(distorted, {"other_distortion": compute_severity(strength * visibility)})


def blend_clips(top: Clip, bottom: Clip, opacity: Image) -> Clip:
    """Lay `top` over `bottom`. `opacity` is a float32 plane of the luma's size."""
    half = cv2.resize(opacity, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    weights = {1: (opacity, 1 - opacity), 2: (half, 1 - half)}
    frames = [
        tuple(
            cv2.blendLinear(above, below, *weights[step])
            for above, below, step in zip(*pair, SUBSAMPLING, strict=True)
        )
        for pair in zip(top.frames, bottom.frames, strict=True)
    ]
    return Clip(frames, bottom.fps)
