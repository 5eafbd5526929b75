"""`Frame`, the one pixel format that the rest of the pipeline reads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vqa_rmu.types import Image, Plane
from vqa_rmu.video.limits import MIN_SIDE

Chroma = tuple[Plane, Plane]
"""The Cb and Cr planes."""
CodedChroma = tuple[Image, Image, float]
"""Views of Cb and Cr as decoded, with no conversion, crop or rotation; and their gain to 8 bits."""
ColorMatrix = tuple[float, float]
"""The luma coefficients (Kr, Kb) of a YCbCr matrix."""
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)


@dataclass(frozen=True, slots=True)
class Frame:
    """An upright 8-bit limited-range 4:2:0 frame of even size. Build one with `create_frame`.

    Attributes:
        luma: The Y plane. Like the chroma planes, it is C-contiguous and read-only.
        get_chroma: Computes Cb and Cr on demand, because only about one frame a second needs them.
        time_s: The presentation time, in seconds from the first frame.
        matrix: The YCbCr matrix of the planes.
        get_coded_chroma: A cheap alternative to `get_chroma` for per-frame statistics. None unless
            the frame comes directly from a decoder.
    """

    luma: Plane
    get_chroma: Callable[[], Chroma]
    time_s: float
    matrix: ColorMatrix
    get_coded_chroma: Callable[[], CodedChroma] | None = None

    def crop(self, top: int, bottom: int, left: int, right: int) -> "Frame":
        """Return the frame without that many pixels at each edge, rounded down to an even size."""
        height = (self.luma.shape[0] - top - bottom) & ~1
        width = (self.luma.shape[1] - left - right) & ~1

        def crop_plane(plane: Plane, subsampling: int) -> Plane:
            row, column = top // subsampling, left // subsampling
            return plane[row : row + height // subsampling, column : column + width // subsampling]

        return self._map_planes(crop_plane)

    def transpose(self) -> "Frame":
        """Return the frame with its rows and columns swapped."""
        import cv2

        return self._map_planes(lambda plane, _: np.asarray(cv2.transpose(plane)))

    def resize(self, factor: float) -> "Frame":
        """Return the frame scaled by `factor` with FFmpeg's bicubic filter, as most players do."""
        from av import VideoFrame

        # Renditions such as 426x240 and 854x480 are 16:9 after rounding, and fill the same screen.
        exact_side = min(self.luma.shape) * 16 / 9
        sides = (
            exact_side if abs(side - exact_side) < 1.5 else side for side in self.luma.shape[::-1]
        )
        width, height = (max(2 * round(side * factor / 2), MIN_SIDE) for side in sides)

        def resize_plane(plane: Plane, subsampling: int) -> Plane:
            gray = VideoFrame.from_numpy_buffer(plane, "gray")
            size = width // subsampling, height // subsampling
            return np.asarray(gray.reformat(*size, interpolation="BICUBIC", threads=1).to_ndarray())

        return self._map_planes(resize_plane)

    def to_i420(self) -> Plane:
        """Return the three planes in one array, in the I420 layout of FFmpeg and OpenCV."""
        samples = np.concatenate([self.luma, *self.get_chroma()], axis=None)
        return samples.reshape(-1, self.luma.shape[1])

    def to_rgb(self, width: int, height: int) -> Plane:
        """Return full-range RGB of shape (height, width, 3), converted by the frame's `matrix`."""
        import cv2

        ycbcr = cv2.merge(
            [
                cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA)
                for plane in (self.luma, *self.get_chroma())
            ]
        )
        kr, kb = self.matrix
        to_ycbcr = np.array([[kr, 1 - kr - kb, kb]] * 3)
        to_ycbcr[1:] = ([[0, 0, 1], [1, 0, 0]] - to_ycbcr[1:]) / [[2 - 2 * kb], [2 - 2 * kr]]
        to_rgb = np.linalg.inv(to_ycbcr) * 255 / (219, 224, 224)
        offsets = to_rgb @ (-16, -128, -128)
        return np.asarray(cv2.transform(ycbcr, np.column_stack([to_rgb, offsets])))

    def _map_planes(self, transform: Callable[[Plane, int], Plane]) -> "Frame":
        """Apply `transform(plane, subsampling)` to luma now, and to chroma on demand."""

        def get_chroma() -> Chroma:
            cb, cr = self.get_chroma()
            return transform(cb, 2), transform(cr, 2)

        return create_frame(transform(self.luma, 1), get_chroma, self.time_s, self.matrix)


def create_frame(
    luma: Plane,
    get_chroma: Callable[[], Chroma],
    time_s: float,
    matrix: ColorMatrix = BT601,
    get_coded_chroma: Callable[[], CodedChroma] | None = None,
) -> Frame:
    """Return a `Frame` with these fields, whose planes are made C-contiguous and read-only."""

    def get_read_only_chroma() -> Chroma:
        cb, cr = get_chroma()
        return _to_read_only(cb), _to_read_only(cr)

    return Frame(_to_read_only(luma), get_read_only_chroma, time_s, matrix, get_coded_chroma)


def _to_read_only(plane: Plane) -> Plane:
    # Numba compiles a kernel again for each memory layout, and for writable arrays.
    view = np.ascontiguousarray(plane).view()
    view.flags.writeable = False
    return view
