"""Detects a horizontal or vertical band that freezes while the rest of the frame moves.

A static band alone is not a defect: it may be a banner, a side panel, or a fixed background.
A frozen band is photographic and meets the moving region at a straight seam. In addition, either
no straight edge was near that seam when the band stopped, or the band was moving until then.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vqa_rmu.jit import f32, kernel
from vqa_rmu.types import FloatArray, Image, Plane

MIN_BAND_FRACTION = 0.18
"""The minimum size of a band, relative to the frame's height or width."""
MIN_ACTIVE_CHANGE = 0.6
"""The minimum mean change of a moving row or column of cells between two samples."""
MAX_STATIC_RATIO = 0.1
"""The maximum change of a static row or column, relative to that of the adjacent moving one."""
MAX_REFRESH_CHANGE = 1.5
"""A key frame re-encodes a frozen band with at most this mean change."""
MIN_SEAM_RATIO = 1.4
"""The value of `_measure_steps` on a seam where there was no step at the onset."""
SEAM_WIDTH, MIN_SEAM_SAMPLES = 3, 2
"""In pixels and in samples. An object's edge is wider than a seam, or changes position."""
SEAM_SAMPLE_COUNT, MAX_PIXEL_NOISE = 128, 3
MIN_MOTION_EDGE, MIN_LASTING_MOTION_EDGE = 0.4, 0.1
"""The values of `_measure_motion_edges` that confirm a freeze, and that sustain one."""
MIN_TEXTURED_FRACTION, MAX_BAR_LUMA = 0.6, 20


class _Sample(NamedTuple):
    time_s: float
    cells: Image


class _Band(NamedTuple):
    """A range of cell rows, or of cell columns if `is_vertical`."""

    is_vertical: bool
    start: int
    stop: int
    boundary: int
    """`start` or `stop`, whichever adjoins the moving region."""

    def orient_image(self, image: Image) -> Image:
        """Return a view of `image` in which this band is horizontal."""
        return image.T if self.is_vertical else image

    def crop_cells(self, cells: Image) -> Image:
        return self.orient_image(cells)[self.start : self.stop]


@dataclass
class _Track:
    """A static band that is being tested for a freeze."""

    band: _Band
    onset: _Sample
    seam_rows: slice
    onset_strip: Image
    """The result of `_sample_strip` at `onset`."""
    min_ratio: float
    """The value of `_measure_steps` that indicates a freeze."""
    seam_counts: Image
    """For each step of the strip, how many samples showed a seam there."""
    is_frozen: bool = False

    def is_held(self, cells: Image) -> bool:
        return _measure_change(self.band, self.onset.cells, cells) <= MAX_REFRESH_CHANGE

    def update_state(self, luma: Plane) -> None:
        """Set `is_frozen`, which lasts while change since `onset` ends at a confirmed seam."""
        strip = _sample_strip(self.band, self.seam_rows, luma)
        threshold = MIN_LASTING_MOTION_EDGE if self.is_frozen else MIN_MOTION_EDGE
        is_motion_edge = _measure_motion_edges(self.onset_strip, strip) > threshold
        if is_motion_edge.any():
            self.seam_counts += is_motion_edge & (_measure_steps(strip) > self.min_ratio)
        is_confirmed = (is_motion_edge & (self.seam_counts >= MIN_SEAM_SAMPLES)).any()
        self.is_frozen = bool(is_confirmed) and _is_photographic(
            self.band.crop_cells(self.onset.cells)
        )


class FrozenBandTracker:
    """Tracks at most one band. Expects about five frames per second, all of the same size."""

    def __init__(self) -> None:
        self._history: deque[_Sample] = deque(maxlen=4)
        self._previous_luma: Plane = np.empty((0, 0), np.uint8)
        self._track: _Track | None = None

    def clear_history(self) -> None:
        """Call at a cut, so that the previous shot does not count as a band's earlier motion."""
        self._history.clear()

    def add_frame(self, time_s: float, luma: Plane, cells: Image) -> tuple[float, float]:
        """Return the frozen fraction of the frame and its onset time, or (0, NaN)."""
        track = self._track
        if track and track.is_frozen:
            track.update_state(luma)
            track = track if track.is_held(cells) else None
        elif self._history and (band := _find_static_band(self._history[-1].cells, cells)):
            if not (track and _is_same_band(track.band, band) and track.is_held(cells)):
                track = self._start_track(band)
            track.update_state(luma)
        self._history.append(_Sample(time_s, cells))
        self._track, self._previous_luma = track, luma
        if not (track and track.is_frozen):
            return 0.0, math.nan
        is_content = cells > MAX_BAR_LUMA  # Excludes black bars.
        return float(
            track.band.crop_cells(is_content).sum() / max(is_content.sum(), 1)
        ), track.onset.time_s

    def _start_track(self, band: _Band) -> _Track:
        onset, luma = self._history[-1], self._previous_luma
        pitch = len(band.orient_image(luma)) / len(band.orient_image(onset.cells))
        seam_row, radius = int(band.boundary * pitch), int(2 * pitch) + SEAM_WIDTH
        rows = slice(max(seam_row - radius, 0), seam_row + radius)
        strip = _sample_strip(band, rows, luma)
        ratios = _measure_steps(strip)
        # The maximum over the strip, so that a panel's border cannot pass by shifting a few pixels.
        # Squared, so that it cannot pass by varying with the content beside it.
        onset_ratio = 1.0 if self._has_earlier_motion(band) else float(ratios.max(initial=1))
        min_ratio = MIN_SEAM_RATIO * onset_ratio**2
        return _Track(band, onset, rows, strip, min_ratio, np.zeros(len(ratios), int))

    def _has_earlier_motion(self, band: _Band) -> bool:
        """Return whether `band` was changing about as much as the whole frame.

        A graphic that appears changes it by much more.
        """
        if len(self._history) < 3:
            return False
        first, second, onset = (self._history[index].cells for index in (-3, -2, -1))
        whole_frame = band._replace(start=0, stop=len(band.orient_image(onset)))
        oldest = self._history[0].cells
        return _measure_change(band, first, second) > 2 * MIN_ACTIVE_CHANGE and (
            _measure_change(band, oldest, onset) < 1.5 * _measure_change(whole_frame, oldest, onset)
        )


def _is_same_band(first: _Band, second: _Band) -> bool:
    is_near = min(abs(second.boundary - edge) for edge in (first.start, first.stop)) <= 1
    return first.is_vertical == second.is_vertical and is_near


def _measure_change(band: _Band, before: Image, after: Image) -> float:
    difference = band.crop_cells(after - before)
    return float(np.abs(difference).sum()) / difference.size


def _is_photographic(cells: Image) -> bool:
    """Return whether most `cells` differ from their neighbours, unlike those of a graphic."""
    is_content = cells[:, 1:] > MAX_BAR_LUMA
    is_textured = np.abs(np.diff(cells)) > 0.5
    return bool(
        (is_textured & is_content).sum()
        > MIN_TEXTURED_FRACTION * max(is_content.sum(), is_content.size / 2)
    )


def _sample_strip(band: _Band, rows: slice, luma: Plane) -> Image:
    """Return the pixel `rows` along `band`, subsampled to about `SEAM_SAMPLE_COUNT` columns."""
    strip = band.orient_image(luma)[rows]
    return strip[:, :: max(strip.shape[1] // SEAM_SAMPLE_COUNT, 1)].astype(np.int16)


def _measure_motion_edges(before: Image, after: Image) -> FloatArray:
    """Return the difference in the fraction of changed pixels across each `_measure_steps` step.

    The outline of a moving object is not straight enough to produce a large value.
    """
    fractions = (np.abs(after - before) > MAX_PIXEL_NOISE).sum(axis=1) / after.shape[1]
    first, second = fractions[1 : -2 * SEAM_WIDTH], fractions[2 * SEAM_WIDTH : -1]
    return np.asarray(np.abs(first - second))


def _measure_steps(strip: Image) -> FloatArray:
    """Return the relative size of the mean absolute step from each row of `strip` to the next.

    Each step is divided by the larger of those `SEAM_WIDTH` rows before and after it. The first and
    last `SEAM_WIDTH` steps are omitted.
    """
    steps = np.abs(strip[1:] - strip[:-1]).sum(axis=1) / strip.shape[1] + 1
    nearby = np.maximum(steps[: -2 * SEAM_WIDTH], steps[2 * SEAM_WIDTH :])
    return np.asarray(steps[SEAM_WIDTH:-SEAM_WIDTH] / nearby)


def _find_static_band(before: Image, after: Image) -> _Band | None:
    """Return the largest static band beside a moving row or column of cells."""
    by_row, by_column = (np.zeros((2, count), np.float32) for count in after.shape)
    band = _Band(*_search_lines(before, after, by_row, by_column))
    return band if band.stop else None


@kernel
def _search_lines(
    before: Image, after: Image, by_row: Image, by_column: Image
) -> tuple[bool, int, int, int]:
    """Return the fields of the `_Band`, whose `stop` is 0 if there is none.

    `by_row` and `by_column` receive each line's mean change, and its fraction of changed cells.
    """
    rows, columns = after.shape
    for i in range(rows):
        total = count = f32(0)
        for j in range(columns):
            change = abs(after[i, j] - before[i, j])
            has_changed = f32(change > f32(0.5))
            total, count = total + change, count + has_changed
            by_column[0, j] += change / f32(rows)
            by_column[1, j] += has_changed / f32(rows)
        by_row[0, i], by_row[1, i] = total / f32(columns), count / f32(columns)
    best, best_fraction = (False, 0, 0, 0), MIN_BAND_FRACTION
    for axis in range(2):
        lines = by_column if axis else by_row
        count = lines.shape[1]
        for active in range(count):
            if lines[0, active] < MIN_ACTIVE_CHANGE or lines[1, active] < 0.4:
                continue
            limit = min(MAX_STATIC_RATIO * lines[0, active], MIN_ACTIVE_CHANGE / 2)
            for step in (-1, 1):
                first = end = active + 2 * step  # The line between may straddle the seam.
                while 0 <= end < count and lines[0, end] < limit:
                    end += step
                if abs(end - first) / count > best_fraction:
                    best_fraction, boundary = abs(end - first) / count, first + (step < 0)
                    far_edge = end + (step < 0)
                    best = axis == 1, min(boundary, far_edge), max(boundary, far_edge), boundary
    return best
