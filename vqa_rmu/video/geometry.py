"""The crop, aspect ratio, rotation and flips that a file's metadata tells a player to apply."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np
from av import VideoFrame

from vqa_rmu.types import Plane
from vqa_rmu.video.limits import MIN_SIDE

MAX_SAMPLE_ASPECT_RATIO = 4
"""A ratio beyond this, or below its reciprocal, is an invalid tag and is ignored."""


@dataclass(frozen=True)
class Orientation:
    """The operations that make a stored frame upright, in the order in which they apply."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_frame(cls, frame: VideoFrame) -> Self:
        """Return the orientation that is closest to the display matrix of `frame`."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # FFmpeg's display matrix maps (x, y) to (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(False, a < 0, d < 0) if abs(a) >= abs(b) else cls(True, c < 0, b < 0)

    def transform_plane(self, plane: Plane) -> Plane:
        """Return `plane` upright."""
        if not (self.transpose or self.flip_x or self.flip_y):
            return plane
        import cv2

        if self.transpose:
            plane = np.asarray(cv2.transpose(plane))
        if self.flip_x:
            plane = np.asarray(cv2.flip(plane, 1))
        return plane[::-1] if self.flip_y else plane


@dataclass(frozen=True)
class Aperture:
    """The visible rectangle of a stored frame, and its displayed width, in luma pixels."""

    top: int
    left: int
    height: int
    width: int
    display_width: int

    @classmethod
    def from_frame(
        cls, frame: VideoFrame, sample_aspect_ratio: float = 1, cropping: bytes | None = None
    ) -> Self:
        """Return the aperture of `frame`.

        Args:
            frame: Supplies the stored size.
            sample_aspect_ratio: A pixel's displayed width divided by its height.
            cropping: FFmpeg's `frame_cropping` side data. Ignored if it leaves too small a frame.
        """
        top, bottom, left, right = struct.unpack_from("<4I", cropping or bytes(16))
        height, width = frame.height - top - bottom, frame.width - left - right
        if min(height, width) < MIN_SIDE:
            top, left, height, width = 0, 0, frame.height, frame.width
        is_square = abs(sample_aspect_ratio - 1) < 0.01
        is_valid = 1 / MAX_SAMPLE_ASPECT_RATIO <= sample_aspect_ratio <= MAX_SAMPLE_ASPECT_RATIO
        if is_square or not is_valid:
            return cls(top, left, height, width, width)
        return cls(top, left, height, width, 2 * round(width * sample_aspect_ratio / 2))

    def transform_plane(self, plane: Plane, subsampling: int) -> Plane:
        """Crop `plane` and resize it to square pixels. `subsampling` is 2 for chroma, else 1."""
        top, left = self.top // subsampling, self.left // subsampling
        height, width, display_width = (
            (side & ~1) // subsampling for side in (self.height, self.width, self.display_width)
        )
        # A frame with an odd side has already lost its last row or column.
        top, left = min(top, plane.shape[0] - height), min(left, plane.shape[1] - width)
        plane = plane[top : top + height, left : left + width]
        if display_width == width:
            return plane
        import cv2

        return np.asarray(cv2.resize(plane, (display_width, height), interpolation=cv2.INTER_CUBIC))
