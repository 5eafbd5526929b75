"""Samples a few frames a second for their bars, their motion and the input of `phash`.

The samples do not depend on the model's preprocessing, and play no part in the score.
"""

import math
from bisect import bisect_left
from functools import lru_cache
from operator import attrgetter

import cv2
import numpy as np

from vqa_rmu.analysis.borders import measure_bars
from vqa_rmu.analysis.result import TIMESTAMP_TOLERANCE_S, ContentSample
from vqa_rmu.detection.frame_stats import FrameStatsRecorder
from vqa_rmu.types import Image, Plane
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.letterbox import NO_BARS, Bars
from vqa_rmu.video.trim import MAX_BAR_JITTER, is_blank

SAMPLE_INTERVAL_S = 0.25
THUMBNAIL_AREA = 160 * 90
MIN_THUMBNAIL_SIDE = 32
SPECTRUM_SIZE = 12
"""The number of DCT frequencies that are kept in each direction."""
TAPER_FRACTION = 0.15
POINT_SPACING, WINDOW_SIZE, PYRAMID_DEPTH = 18, 12, 3
"""The parameters of point tracking, in thumbnail pixels."""
MIN_EIGENVALUE, FULL_WEIGHT_EIGENVALUE = 1e-3, 0.1
"""OpenCV's measure of texture: where tracking becomes possible, and where it is accurate."""
MIN_POINT_COUNT = 4
MAX_RESIDUAL = 0.1
"""In short sides. Limits the effect of a point that the tracker lost."""


class ContentSampler:
    """Collects a `ContentSample` every `SAMPLE_INTERVAL_S`, from frames in presentation order.

    Args:
        recorder: Receives each frame first. An abrupt change in it restarts the schedule, so that
            a shot is sampled at the same frames wherever it lies in a video.
    """

    def __init__(self, recorder: FrameStatsRecorder | None) -> None:
        self._recorder = recorder
        self._samples: list[ContentSample] = []
        self._origin_s = self._next_sample_s = -math.inf
        self._frame_shape = (0, 0)
        self._bars = NO_BARS
        self._previous: Plane | None = None
        """The thumbnail of the last sample, if motion can be measured from it."""

    def add_frame(self, frame: Frame) -> None:
        """Sample `frame` if a sample is due."""
        is_abrupt = self._recorder is not None and self._recorder.last_abrupt_s == frame.time_s
        if is_abrupt or self._origin_s == -math.inf:
            self._origin_s = frame.time_s
        elif frame.time_s < self._next_sample_s:
            return
        index = (frame.time_s - self._origin_s + 2 * TIMESTAMP_TOLERANCE_S) // SAMPLE_INTERVAL_S
        next_offset_s = (index + 1) * SAMPLE_INTERVAL_S - TIMESTAMP_TOLERANCE_S
        self._next_sample_s = self._origin_s + next_offset_s
        if is_blank(frame.luma):
            self._previous = None
        else:
            self._samples.append(self._measure_frame(frame))

    def get_samples(
        self, start_s: float = -math.inf, end_s: float = math.inf
    ) -> list[ContentSample]:
        """Return the samples in `[start_s, end_s)`."""
        return self._samples[self._count_before(start_s) : self._count_before(end_s)]

    def discard_before(self, time_s: float) -> None:
        """Free the samples before `time_s`."""
        del self._samples[: self._count_before(time_s)]

    def _count_before(self, time_s: float) -> int:
        return bisect_left(self._samples, time_s, key=attrgetter("time_s"))

    def _measure_frame(self, frame: Frame) -> ContentSample:
        luma = frame.luma
        if luma.shape != self._frame_shape:
            self._frame_shape, self._bars, self._previous = luma.shape, NO_BARS, None
        bars = measure_bars(luma, self._bars)
        if max(abs(new - old) for new, old in zip(bars, self._bars, strict=True)) > MAX_BAR_JITTER:
            self._bars, self._previous = bars, None
        content = _crop_bars(luma, self._bars)
        thumbnail = _create_thumbnail(content)
        camera_distance = object_distance = math.nan
        if self._previous is not None:
            camera_distance, object_distance = measure_motion(self._previous, thumbnail)
        self._previous = thumbnail
        scale = min(content.shape) / min(luma.shape)  # `motion` is relative to the whole frame.
        return ContentSample(
            time_s=frame.time_s,
            border_area=1 - _crop_bars(luma, bars).size / luma.size,
            camera_distance=scale * camera_distance,
            object_distance=scale * object_distance,
            spectrum=_compute_spectrum(thumbnail),
        )


def measure_motion(previous: Plane, current: Plane) -> tuple[float, float]:
    """Track a grid of points between two thumbnails, and fit one pan, zoom and roll to them.

    Returns:
        The mean distance that the fit moves a point, and the mean distance of the tracked points
        from the fit, in short sides. Both are 0 if too few points have texture.
    """
    height, width = current.shape
    grid = _create_point_grid(height, width)
    tracked, is_tracked, eigenvalues = cv2.calcOpticalFlowPyrLK(
        previous,
        current,
        grid,
        np.empty_like(grid),
        winSize=(WINDOW_SIZE, WINDOW_SIZE),
        maxLevel=PYRAMID_DEPTH,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02),
        flags=cv2.OPTFLOW_LK_GET_MIN_EIGENVALS,
        minEigThreshold=MIN_EIGENVALUE,
    )
    selected = np.flatnonzero(is_tracked)
    if len(selected) < MIN_POINT_COUNT:
        return 0, 0
    points, tracked = grid[selected], tracked[selected]
    transform, _ = cv2.estimateAffinePartial2D(points, tracked, method=cv2.LMEDS, refineIters=2)
    if transform is None:
        return 0, 0
    fitted = points @ transform[:, :2].T + transform[:, 2]
    # A point whose window leaves the frame cannot be tracked accurately.
    center = np.array([width - 1, height - 1]) / 2
    is_inside = (np.abs(fitted - center) < center - WINDOW_SIZE / 2).all(axis=1)
    short_side = min(height, width)
    residuals = np.hypot(*(tracked - fitted)[is_inside].T).clip(max=MAX_RESIDUAL * short_side)
    camera_distance = np.hypot(*(fitted - points).T).mean()
    weights = eigenvalues.ravel()[selected][is_inside].clip(max=FULL_WEIGHT_EIGENVALUE)
    object_distance = residuals @ weights / weights.sum() if len(weights) else 0
    return float(camera_distance / short_side), float(object_distance / short_side)


def _crop_bars(luma: Plane, bars: Bars) -> Plane:
    height, width = luma.shape
    return luma[bars.top : height - bars.bottom, bars.left : width - bars.right]


def _create_thumbnail(luma: Plane) -> Plane:
    """Downscale to about `THUMBNAIL_AREA` pixels, at a cost that is independent of the input."""
    factor = math.sqrt(THUMBNAIL_AREA / luma.size)
    height, width = (max(round(side * factor), MIN_THUMBNAIL_SIDE) for side in luma.shape)
    doubled = cv2.resize(luma, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    # The Gaussian filter removes aliasing, which would move differently from the image.
    return np.asarray(cv2.pyrDown(cv2.blur(doubled, (3, 3))))


@lru_cache(maxsize=8)
def _create_point_grid(height: int, width: int) -> Image:
    """Return the (x, y) centers of tiles of about `POINT_SPACING` pixels."""
    counts = (max(round(side / POINT_SPACING), 2) for side in (width, height))
    axes = [
        (np.arange(count) + 0.5) * side / count - 0.5
        for side, count in zip((width, height), counts, strict=True)
    ]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2).astype(np.float32)


def _compute_spectrum(thumbnail: Plane) -> Image:
    """Return the lowest DCT coefficients, whose norm is about the RMS contrast that they hold."""
    rows, columns = map(_create_dct_basis, thumbnail.shape)
    return np.asarray(rows @ thumbnail.astype(np.float32) @ columns.T)


@lru_cache(maxsize=16)
def _create_dct_basis(length: int) -> Image:
    """Return cosines under a Tukey window, which hides the remains of a bar at either end.

    All but the first sum to zero, so that the mean luma enters only the first coefficient.
    """
    positions = (np.arange(length) + 0.5) / length
    ramp = (np.minimum(positions, 1 - positions) / TAPER_FRACTION).clip(max=1)
    window = np.sin(np.pi / 2 * ramp) ** 2
    window /= window.sum()
    cosines = np.cos(np.pi * np.arange(SPECTRUM_SIZE)[:, None] * positions)
    cosines[1:] = math.sqrt(2) * (cosines[1:] - (cosines[1:] @ window)[:, None])
    basis = cosines * window
    return np.asarray(basis, np.float32)
