"""Composites planes over black, so that the values under transparent pixels are not measured."""

from functools import cache
from typing import Any

import numpy as np
from av import VideoFormat, VideoFrame

from vqa_rmu.types import Image, Plane

OPAQUE = 255
RGB32_FORMATS = ("rgba", "bgra", "argb", "abgr")


@cache
def _has_alpha(format_name: str) -> bool:
    pixel_format = VideoFormat(format_name)
    return pixel_format.has_palette or any(
        component.is_alpha for component in pixel_format.components
    )


def may_be_transparent(frame: VideoFrame) -> bool:
    """Return whether `frame` has an alpha component, or a palette that may have one.

    Most 32-bit RGB video is opaque, and testing for that costs less than converting its alpha.
    """
    name = frame.format.name
    if name not in RGB32_FORMATS:
        return _has_alpha(name)
    plane: Any = frame.planes[0]
    pixels = np.frombuffer(plane, "<u4").reshape(frame.height, -1)[:, : frame.width]
    common_bits = int(np.bitwise_and.reduce(pixels, axis=None))
    return common_bits.to_bytes(4, "little")[name.index("a")] != OPAQUE


def get_opacity(alpha: Image, bit_depth: int, *, is_rgb: bool) -> Plane | None:
    """Return `alpha` as 8 bits, or None if compositing would leave the frame unchanged.

    An RGB frame whose alpha is 0 everywhere is opaque: 32-bit RGB writers pad with zeros.
    """
    shift = bit_depth - 8
    if alpha.min() >> shift == OPAQUE or (is_rgb and not alpha.any()):
        return None
    return np.asarray(alpha >> shift, np.uint8)


def composite_plane(plane: Image, opacity: Plane | None, background: float) -> Image:
    """Blend `plane` with the code value `background`. `opacity` is resized to fit `plane`."""
    if opacity is None:
        return plane
    import cv2

    weights = cv2.resize(opacity, plane.shape[::-1], interpolation=cv2.INTER_AREA)
    blended = (plane.astype(np.float32) - background) * weights / OPAQUE + background
    return np.asarray(np.rint(blended), plane.dtype)
