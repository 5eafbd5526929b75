"""The result of analyzing a video. All times are on the video's own timeline (`Frame.time_s`)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.intervals import Interval, compute_coverage, sum_durations
from vqa_rmu.types import FloatArray, Image, IntArray

MAX_LISTED_GAP_S = 3600
"""Feature tables and timelines list only this many seconds of a gap between frames."""
TIMESTAMP_TOLERANCE_S = 0.002
"""Some containers round timestamps to the millisecond."""


class ContentSample(NamedTuple):
    """The measurements of one frame that describe what a video shows, and not its quality."""

    time_s: float
    border_area: float
    """The fraction of the frame that black bars cover."""
    camera_distance: float
    """The global motion since the previous sample, in short sides. NaN if it was not measured."""
    object_distance: float
    """As `camera_distance`, for the motion that remains."""
    spectrum: Image
    """The low-frequency DCT coefficients of the luma inside the bars."""


@dataclass(frozen=True)
class VideoAnalysis:
    """Everything that scoring needs to know about a video."""

    features: FeatureTable
    """One row per second: `width`, `height` and `fps`, then the configured columns."""
    times_s: FloatArray
    """The start time of each row."""
    repeat_counts: IntArray
    """The number of seconds that each row covers: more than 1 in a gap between frames."""
    start_s: float
    duration_s: float
    looked_at_s: float
    """The part of `duration_s` that was analyzed."""
    width: int
    height: int
    fps: float
    size_bytes: int = 0
    file_duration_s: float = 0.0
    """The duration of the whole file, whichever part was requested. 0 if unknown."""
    video_kbps: float = 0.0
    fingerprint: str = ""
    is_sampled: bool = False
    """Whether `--fast` sampled the video, so that each row represents an equal part of it."""
    events: PlaybackEvents | None = None
    """None unless `AnalysisConfig.needs_events` was set."""
    subsecond_rows: tuple[tuple[float, FloatArray], ...] = ()
    """The start time and feature row of each part of the seconds that were split."""
    blanks: tuple[Interval, ...] = ()
    """The black or flat intervals that feature extraction skipped."""
    damage: str = ""
    """What could not be read, and why. Empty if the whole input was read."""
    content_samples: tuple[ContentSample, ...] = ()
    """In time order. Empty unless `AnalysisConfig.needs_events` was set."""

    @property
    def end_s(self) -> float:
        """The time at which the last frame ends."""
        return self.start_s + self.duration_s

    @property
    def sample_weight(self) -> float:
        """The seconds of video that each analyzed second represents: 1 unless `is_sampled`."""
        analyzed_s = sum_durations(self.events.analyzed) if self.is_sampled and self.events else 0
        return self.duration_s / analyzed_s if analyzed_s else 1

    def expand_features(self) -> tuple[FloatArray, FeatureTable]:
        """Return the start time of each second, and a table with one row for each."""
        times_s, row_indices = self._index_seconds(MAX_LISTED_GAP_S)
        return times_s, FeatureTable(self.features.columns, self.features.values[row_indices])

    def index_nonblank_seconds(self, max_repeat_count: int | None) -> tuple[FloatArray, IntArray]:
        """Select the seconds that a model receives, in training as in scoring.

        Args:
            max_repeat_count: The most seconds that one row may cover, or None for no limit.

        Returns:
            The start time and row index of each second that is less than half blank, or of the
            first second if there is none.
        """
        times_s, row_indices = self._index_seconds(max_repeat_count)
        is_selected = compute_coverage(self.blanks, times_s) < 0.5
        is_selected[0] |= not is_selected.any()
        return times_s[is_selected], row_indices[is_selected]

    def _index_seconds(self, max_repeat_count: int | None) -> tuple[FloatArray, IntArray]:
        counts = self.repeat_counts.clip(1, max_repeat_count)
        row_indices = np.arange(len(counts)).repeat(counts)
        first_seconds = (counts.cumsum() - counts)[row_indices]
        return self.times_s[row_indices] + np.arange(len(row_indices)) - first_seconds, row_indices


def count_seconds(duration_s: float, fps: float) -> int:
    """Return the number of seconds in which a frame starts: the length of the timeline.

    >>> count_seconds(2.0, 25), count_seconds(2.04, 25), count_seconds(2.002, 30000 / 1001)
    (2, 3, 2)
    """
    last_frame_s = duration_s - min(1 / fps, 0.5)
    return max(int(last_frame_s + TIMESTAMP_TOLERANCE_S), 0) + 1
