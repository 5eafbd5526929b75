"""Records a few statistics of every frame, at a small fraction of the cost of decoding it.

Each frame is downsampled to a grid of *cells*, which hold the mean luma of their area.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from vqa_rmu.detection import kernels
from vqa_rmu.detection.chroma import NO_CHROMA, ChromaStats, compute_chroma_distance, measure_chroma
from vqa_rmu.detection.foreground import locate_changes
from vqa_rmu.detection.frozen_bands import FrozenBandTracker
from vqa_rmu.detection.holds import MAX_STATIC_CHANGE
from vqa_rmu.types import FloatArray, Image
from vqa_rmu.video.frame import Frame

SHORT_SIDE_CELL_COUNT, MAX_LONG_SIDE_CELL_COUNT = 36, 96
SAMPLE_INTERVAL_S = 0.2
"""The interval at which the expensive statistics are measured: layout, flow and frozen bands."""
MIN_FLOW_BASELINE_S = 0.06
"""The minimum time between the two frames of a flow measurement."""
MAX_FLASH_DURATION_S = 0.5
"""An image that returns within this time was interrupted by a flash, not replaced by a cut."""
LOW_CONTRAST = 8.0
PEAK_CHANGE_HALF_LIFE_S = 0.4
MAX_CARD_CONTENT_AREA = 0.25
"""A frame with a smaller `content_area` may be a card."""


class FrameStatsTable(NamedTuple):
    """One column per statistic, with one value per frame.

    `kernels` writes the columns up to `uniformity` by index, so their order is fixed.

    Attributes:
        time_s: `Frame.time_s`.
        mean_luma: The mean of the cells.
        contrast: The standard deviation of the cells.
        change: The mean absolute difference from the cells of the previous frame.
        trimmed_change: `change` without the cells that changed most, such as a clock or a spinner.
        correlation: The correlation with the cells of the previous frame.
        change_cosine: The cosine between this cell difference and the previous one. It is near 1
            in a fade.
        mean_gradient: The mean absolute difference between horizontally adjacent pixels.
        rms_gradient: The RMS of those differences, which blur lowers even at an isolated edge.
        flat_fraction: The fraction of those differences that are zero.
        edge_fraction: The fraction of those differences that are sharp edges.
        content_area: The fraction of the frame that differs from `background_luma`.
        inner_content_area: `content_area` without the cells in the margins.
        background_luma: The most frequent cell value.
        uniformity: The fraction of cells that exactly equal a neighbour. It is low in photographs.
        speed: The mean optical flow, in short sides per second. NaN between samples.
        flow_residual: The fraction of the change that flow does not explain. NaN between samples.
        flash_start_s: If this frame ends a flash, the time at which it started. Otherwise NaN.
        foreground_x: From `locate_changes`. NaN unless the recorder is extended and the background
            is static.
        foreground_y: As `foreground_x`.
        foreground_radius: As `foreground_x`.
        frozen_area: From `FrozenBandTracker.add_frame`. NaN unless an extended recorder sampled
            this frame.
        frozen_since_s: As `frozen_area`.
    """

    time_s: FloatArray
    mean_luma: FloatArray
    contrast: FloatArray
    change: FloatArray
    trimmed_change: FloatArray
    correlation: FloatArray
    change_cosine: FloatArray
    mean_gradient: FloatArray
    rms_gradient: FloatArray
    flat_fraction: FloatArray
    edge_fraction: FloatArray
    content_area: FloatArray
    inner_content_area: FloatArray
    background_luma: FloatArray
    uniformity: FloatArray
    speed: FloatArray
    flow_residual: FloatArray
    flash_start_s: FloatArray
    foreground_x: FloatArray
    foreground_y: FloatArray
    foreground_radius: FloatArray
    frozen_area: FloatArray
    frozen_since_s: FloatArray


_COLUMN_INDEX = {name: index for index, name in enumerate(FrameStatsTable._fields)}
_CHANGE_COLUMNS = slice(_COLUMN_INDEX["mean_luma"], _COLUMN_INDEX["mean_gradient"])
_GRADIENT_COLUMNS = slice(_COLUMN_INDEX["mean_gradient"], _COLUMN_INDEX["content_area"])
_LAYOUT_COLUMNS = slice(_COLUMN_INDEX["content_area"], _COLUMN_INDEX["speed"])
_FLOW_COLUMNS = slice(_COLUMN_INDEX["speed"], _COLUMN_INDEX["flash_start_s"])
_FOREGROUND_COLUMNS = slice(_COLUMN_INDEX["foreground_x"], _COLUMN_INDEX["frozen_area"])
_FROZEN_BAND_COLUMNS = slice(_COLUMN_INDEX["frozen_area"], None)


class FrameStats(NamedTuple):
    """The statistics of one frame that decide whether its features can represent another frame.

    Fields that are not listed are defined in `FrameStatsTable`.

    Attributes:
        is_abrupt: Whether the frame changed far more than the preceding frames did.
        cells: The downsampled luma.
        chroma: `NO_CHROMA` unless the recorder is extended.
    """

    mean_luma: float
    mean_gradient: float
    rms_gradient: float
    is_abrupt: bool
    correlation: float
    change: float
    cells: Image
    chroma: ChromaStats = NO_CHROMA

    def compute_distance(self, other: "FrameStats") -> float:
        """Return the largest of the focus, luma and chroma distances to `other`.

        A distance of 0.3 is a gradient larger by a third, or a luma shift of a tenth of the range.
        """
        luma_distance = abs(self.mean_luma - other.mean_luma) / 70
        chroma_distance = compute_chroma_distance(self.chroma, other.chroma)
        return max(self.compute_focus_distance(other), luma_distance, chroma_distance)

    def compute_focus_distance(self, other: "FrameStats") -> float:
        """Return the larger absolute log ratio of `mean_gradient` and of `rms_gradient`."""
        mean_log_ratio = math.log((self.mean_gradient + 0.15) / (other.mean_gradient + 0.15))
        rms_log_ratio = math.log((self.rms_gradient + 0.3) / (other.rms_gradient + 0.3))
        return max(abs(mean_log_ratio), abs(rms_log_ratio))


class FrameStatsRecorder:
    """Builds a `FrameStatsTable` from consecutive frames.

    Args:
        extended: Also record the statistics of `PreprocessingConfig.extended_stats`.

    Attributes:
        last_abrupt_s: The time of the latest frame for which `FrameStats.is_abrupt` was set.
    """

    def __init__(self, *, extended: bool = False) -> None:
        self._is_extended = extended
        self._table = np.full((256, len(_COLUMN_INDEX)), math.nan)
        self._row_count = 0
        self._frame_shape = (0, 0)
        self._histogram = np.empty(256, np.int32)
        self._previous_cells: tuple[Image, ...] = ()
        """The cells of the last two frames, latest first."""
        self._new_frames: deque[tuple[float, Image]] = deque(maxlen=32)
        """The time and cells of the latest frames that were not repeats."""
        self._replaced_frames: deque[tuple[float, Image]] = deque(maxlen=4)
        """The time of each recent abrupt change, and the cells before it."""
        self._last_frame_s = self.last_abrupt_s = -math.inf
        self._last_layout_s = self._last_flow_s = self._last_band_s = -math.inf
        self._peak_change = 0.0
        self._is_card_candidate = True

    def get_table(self, start_s: float = -math.inf, end_s: float = math.inf) -> FrameStatsTable:
        """Return views of the rows in `[start_s, end_s)`, valid until `discard_before`."""
        table = self._table[: self._row_count]
        return FrameStatsTable(*table[slice(*np.searchsorted(table[:, 0], (start_s, end_s)))].T)

    def discard_before(self, time_s: float) -> None:
        """Discard the rows before `time_s`, but always keep the last two."""
        old_count = self._row_count
        start = min(int(np.searchsorted(self._table[:old_count, 0], time_s)), old_count - 2)
        if start > 0:
            self._row_count -= start
            self._table[: self._row_count] = self._table[start:old_count]
            self._table[self._row_count : old_count] = math.nan

    def add_frame(self, frame: Frame) -> FrameStats:
        """Append a row for `frame`, and return the statistics that sampling needs immediately."""
        if self._row_count == len(self._table):
            self._table = np.concatenate([self._table, np.full_like(self._table, math.nan)])
        if frame.luma.shape != self._frame_shape:
            self._set_frame_shape(*frame.luma.shape)
        table, index, time_s = self._table, self._row_count, frame.time_s
        cells = np.empty(self._grid_shape, np.float32)
        previous, earlier = self._previous_cells or (cells, cells)
        row = table[index]
        row[0] = time_s
        row[_GRADIENT_COLUMNS] = gradients = kernels.downsample_luma(
            frame.luma, cells, self._column_sums
        )
        flattened = cells.ravel(), previous.ravel(), earlier.ravel()
        kernels.compare_cells(*flattened, self._histogram, changes := row[_CHANGE_COLUMNS])
        mean_luma, contrast, change, trimmed_change, correlation, _ = changes.tolist()
        is_abrupt = change > 3 * self._peak_change + 4 and (index > 1 or correlation < 0.5)

        is_due = time_s - self._last_layout_s > SAMPLE_INTERVAL_S
        is_card_changing = self._is_card_candidate and change > 0.1
        if is_due or is_abrupt or contrast < LOW_CONTRAST or is_card_changing:
            kernels.measure_layout(cells, self._histogram, layout := row[_LAYOUT_COLUMNS])
            self._last_layout_s, self._is_card_candidate = time_s, layout[0] < MAX_CARD_CONTENT_AREA
        else:
            row[_LAYOUT_COLUMNS] = table[index - 1, _LAYOUT_COLUMNS]
        if change > 4 and time_s - self.last_abrupt_s < MAX_FLASH_DURATION_S:
            row[_COLUMN_INDEX["flash_start_s"]] = self._find_flash_start(cells, change, time_s)

        # A low frame rate that is padded with repeats moves in regular jumps, which set the peak.
        max_jump_interval_s = MAX_FLASH_DURATION_S + 0.01 if correlation > 0.5 else 0.05
        is_regular_jump = time_s - self.last_abrupt_s < max_jump_interval_s
        if is_abrupt:
            self.last_abrupt_s = time_s
            self._replaced_frames.append((time_s, previous))
            self._new_frames.clear()
        if change > 0.1 * self._peak_change or not self._new_frames:
            if time_s - self._last_flow_s > SAMPLE_INTERVAL_S - 0.005 and self._new_frames:
                row[_FLOW_COLUMNS] = self._measure_flow(cells, time_s)
                self._last_flow_s = time_s
            self._new_frames.append((time_s, cells))
        self._peak_change *= 0.5 ** ((time_s - self._last_frame_s) / PEAK_CHANGE_HALF_LIFE_S)
        if not is_abrupt or is_regular_jump:
            self._peak_change = max(change, self._peak_change)

        chroma = NO_CHROMA
        if self._is_extended:
            chroma = measure_chroma(*_get_chroma_planes(frame))
            if trimmed_change <= MAX_STATIC_CHANGE and change > 0.005:
                row[_FOREGROUND_COLUMNS] = locate_changes(previous, cells)
            if is_abrupt:
                self._bands.clear_history()
            if time_s - self._last_band_s > SAMPLE_INTERVAL_S - 0.005:
                frozen_band = self._bands.add_frame(time_s, frame.luma, cells)
                row[_FROZEN_BAND_COLUMNS], self._last_band_s = frozen_band, time_s

        self._previous_cells, self._last_frame_s = (cells, previous), time_s
        self._row_count += 1
        return FrameStats(mean_luma, *gradients[:2], is_abrupt, correlation, change, cells, chroma)

    def _set_frame_shape(self, height: int, width: int) -> None:
        self._frame_shape = height, width
        # A resolution change need not be a cut, so the grid keeps the shape of the first frame.
        if not self._row_count:
            short_side, long_side = sorted((height, width))
            pitch = max(short_side / SHORT_SIDE_CELL_COUNT, long_side / MAX_LONG_SIDE_CELL_COUNT, 2)
            self._grid_shape = max(round(height / pitch), 8), max(round(width / pitch), 8)
        self._column_sums = np.empty(width, np.uint16)
        self._bands = FrozenBandTracker()

    def _measure_flow(self, cells: Image, time_s: float) -> tuple[float, float]:
        """Return `speed` and `flow_residual` relative to a recent new frame."""
        candidates = (
            frame for frame in reversed(self._new_frames) if time_s - frame[0] > MIN_FLOW_BASELINE_S
        )
        reference_s, reference = next(candidates, self._new_frames[0])
        distance, residual = kernels.measure_flow(cells, reference)
        return distance / min(self._grid_shape) / (time_s - reference_s), residual

    def _find_flash_start(self, cells: Image, change: float, time_s: float) -> float:
        """Return the time at which an image that matches `cells` was replaced, or NaN."""
        for replaced_s, replaced in self._replaced_frames:
            difference = cells - replaced
            is_close = np.abs(difference).mean() < 0.6 * change
            is_correlated = difference.var() < 0.4 * (cells.var() + replaced.var()) + 1
            if is_close and is_correlated and time_s - replaced_s < MAX_FLASH_DURATION_S + 0.01:
                return replaced_s
        return math.nan


def _get_chroma_planes(frame: Frame) -> tuple[Image, Image, float]:
    """Return Cb, Cr and their gain to 8 bits, without conversion if the decoder allows."""
    return frame.get_coded_chroma() if frame.get_coded_chroma else (*frame.get_chroma(), 1.0)
