"""Converts a decoded frame of any pixel format to upright 8-bit limited-range 4:2:0.

Planar YUV is rounded here, because swscale's dithering would add noise to the features.
OpenCV is imported only for the formats that need it: most video needs no conversion.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from av import VideoFormat, VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from vqa_rmu.types import Image, Plane
from vqa_rmu.video import hdr
from vqa_rmu.video.alpha import composite_plane, get_opacity, may_be_transparent
from vqa_rmu.video.frame import (
    BT601,
    BT709,
    BT2020,
    Chroma,
    CodedChroma,
    ColorMatrix,
    Frame,
    create_frame,
)
from vqa_rmu.video.geometry import Aperture, Orientation

PLANAR_FORMAT_PATTERN = re.compile(r"(?P<layout>yuv[ja]?4\d\dp|gray)(?:(?P<bit_depth>\d+)le)?")
COLOR_MATRICES = {1: BT709, 4: (0.3, 0.11), 5: BT601, 6: BT601, 7: (0.212, 0.087), 9: BT2020}
"""By `MatrixCoefficients` in ITU-T H.273."""


@dataclass(frozen=True)
class SampleEncoding:
    """The meaning of a planar frame's code values."""

    bit_depth: int
    is_full_range: bool
    transfer: int
    primaries: int
    source_matrix: ColorMatrix
    """The matrix that produced the code values. Only HDR conversion reads it."""

    @property
    def black_level(self) -> float:
        return 0 if self.is_full_range else 16 << self.bit_depth - 8

    @property
    def luma_range(self) -> float:
        return (1 << self.bit_depth) - 1 if self.is_full_range else 219 << self.bit_depth - 8

    @property
    def chroma_range(self) -> float:
        return (1 << self.bit_depth) - 1 if self.is_full_range else 224 << self.bit_depth - 8

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (hdr.PQ, hdr.HLG)


class FrameConverter:
    """Converts PyAV frames to `Frame`s, and applies `aperture` and then `orientation` to them."""

    def __init__(
        self, orientation: Orientation | None = None, aperture: Aperture | None = None
    ) -> None:
        self._orientation, self._aperture = orientation or Orientation(), aperture
        self._reformatter = VideoReformatter()

    def __call__(self, decoded: VideoFrame, time_s: float) -> Frame:
        """Return `decoded` as a `Frame` at `time_s`. Its chroma is converted on demand."""
        has_alpha = may_be_transparent(decoded)
        planar, encoding = self._convert_to_planar(decoded, has_alpha)
        opacity = None
        if has_alpha:
            alpha = _get_plane(planar, 3, encoding)
            opacity = get_opacity(alpha, encoding.bit_depth, is_rgb=decoded.format.is_rgb)
        luma = composite_plane(_get_plane(planar, 0, encoding), opacity, encoding.black_level)
        luma = luma[: planar.height & ~1, : planar.width & ~1]

        def get_chroma() -> Chroma:
            cb, cr = _convert_chroma(planar, luma, encoding, opacity)
            return self._apply_geometry(cb, 2), self._apply_geometry(cr, 2)

        return create_frame(
            self._apply_geometry(_convert_luma(luma, encoding), 1),
            get_chroma,
            time_s,
            _select_output_matrix(decoded, encoding),
            lambda: _get_coded_chroma(planar, luma, encoding),
        )

    def _apply_geometry(self, plane: Plane, subsampling: int) -> Plane:
        if self._aperture:
            plane = self._aperture.transform_plane(plane, subsampling)
        return self._orientation.transform_plane(plane)

    def _convert_to_planar(
        self, frame: VideoFrame, has_alpha: bool
    ) -> tuple[VideoFrame, SampleEncoding]:
        """Return `frame` if it is planar YUV or gray, and otherwise a 16-bit 4:4:4 copy."""
        pixel_format = frame.format
        is_full_range = frame.color_range == ColorRange.JPEG or pixel_format.name.startswith("yuvj")
        color_tags = frame.color_trc, frame.color_primaries
        matrix = COLOR_MATRICES.get(frame.colorspace, BT2020)
        if match := PLANAR_FORMAT_PATTERN.fullmatch(pixel_format.name):
            if match["layout"] == "gray":
                is_full_range = frame.color_range != ColorRange.MPEG
            bit_depth = int(match["bit_depth"] or 8)
            return frame, SampleEncoding(bit_depth, is_full_range, *color_tags, matrix)
        is_yuv = _is_yuv(pixel_format)
        converted = self._reformatter.reformat(
            frame,
            format="yuva444p16le" if has_alpha else "yuv444p16le",
            src_color_range=ColorRange.MPEG if is_yuv and not is_full_range else ColorRange.JPEG,
            dst_color_range=ColorRange.MPEG,
            src_colorspace=Colorspace.ITU601,
            dst_colorspace=Colorspace.ITU601,
            # Replicated chroma averages back to the stored samples, as if it had been planar.
            interpolation="POINT" if is_yuv else None,
            threads=1,
        )
        return converted, SampleEncoding(16, False, *color_tags, matrix if is_yuv else BT601)


def _is_yuv(pixel_format: VideoFormat) -> bool:
    is_color = len(pixel_format.components) >= 3
    return is_color and not (pixel_format.is_rgb or pixel_format.name.startswith("xyz"))


def _select_output_matrix(decoded: VideoFrame, encoding: SampleEncoding) -> ColorMatrix:
    if decoded.format.is_rgb or decoded.format.has_palette:
        return BT601
    if encoding.is_hdr:
        return BT709
    # Players assume BT.709 for untagged video from 720p up.
    is_high_definition = decoded.width >= 1280 or decoded.height > 576
    return COLOR_MATRICES.get(decoded.colorspace, BT709 if is_high_definition else BT601)


def _get_plane(frame: VideoFrame, index: int, encoding: SampleEncoding) -> Image:
    """Return a top-down view of plane `index`, without its row padding."""
    plane: Any = frame.planes[index]
    samples: Image = np.frombuffer(plane, np.uint8 if encoding.bit_depth == 8 else np.uint16)
    rows = samples.reshape(plane.height, -1)[:, : plane.width]
    return rows[::-1] if plane.line_size < 0 else rows


def _get_coded_chroma(frame: VideoFrame, luma: Image, encoding: SampleEncoding) -> CodedChroma:
    planes: Any = frame.planes
    if len(planes) < 3:
        return luma, luma, 0.0  # A gain of 0 makes any samples neutral.
    cb, cr = planes[1], planes[2]
    shape, strides = (cb.height, cb.width), (abs(cb.line_size), luma.itemsize)
    return (
        np.ndarray(shape, luma.dtype, cb, 0, strides),
        np.ndarray(shape, luma.dtype, cr, 0, strides),
        2.0 ** (8 - encoding.bit_depth),
    )


def _rescale_to_8_bits(samples: Image, gain: float, offset: float) -> Plane:
    if gain == 1 and offset == 0 and samples.dtype == np.uint8:
        return samples
    import cv2

    return np.asarray(cv2.convertScaleAbs(samples, alpha=gain, beta=offset))


def _convert_luma(samples: Image, encoding: SampleEncoding) -> Plane:
    black_level = encoding.black_level
    if encoding.is_hdr:
        import cv2

        white_level, entry_count = black_level + encoding.luma_range, 1 << 8 * samples.itemsize
        table = hdr.create_luma_table(encoding.transfer, black_level, white_level, entry_count)
        return np.asarray(cv2.LUT(samples, table))
    gain = 219 / encoding.luma_range
    return _rescale_to_8_bits(samples, gain, 16 - black_level * gain)


def _convert_chroma(
    frame: VideoFrame, luma: Image, encoding: SampleEncoding, opacity: Plane | None
) -> Chroma:
    shape = (luma.shape[0] // 2, luma.shape[1] // 2)
    if len(frame.planes) < 3:
        neutral_plane = np.full(shape, 128, np.uint8)
        return neutral_plane, neutral_plane
    neutral = 1 << encoding.bit_depth - 1
    cb, cr = (
        _resample_plane(
            composite_plane(_get_plane(frame, index, encoding), opacity, neutral), shape
        )
        for index in (1, 2)
    )
    if encoding.is_hdr:
        y = _resample_plane(luma, shape).astype(np.float32)
        y = (y - encoding.black_level) / encoding.luma_range
        cb, cr = (
            (plane.astype(np.float32) - neutral) / encoding.chroma_range for plane in (cb, cr)
        )
        return hdr.tone_map_chroma(
            y, cb, cr, encoding.transfer, encoding.primaries, encoding.source_matrix
        )
    gain = 224 / encoding.chroma_range
    offset = 128 - neutral * gain
    return _rescale_to_8_bits(cb, gain, offset), _rescale_to_8_bits(cr, gain, offset)


def _resample_plane(plane: Image, shape: tuple[int, int]) -> Image:
    """Return `plane` at `shape`. A single extra row or column is cropped, not resampled."""
    if all(0 <= actual - target <= 1 for actual, target in zip(plane.shape, shape, strict=True)):
        return plane[: shape[0], : shape[1]]
    import cv2

    return np.asarray(cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_AREA))
