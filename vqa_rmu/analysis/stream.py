"""Analyzes frames as they arrive, and builds a `VideoAnalysis` of any recent window."""

import math
from collections import deque
from dataclasses import replace

from vqa_rmu.analysis.builder import AnalyzedClip, build_analysis
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.analysis.content import ContentSampler
from vqa_rmu.analysis.result import TIMESTAMP_TOLERANCE_S, VideoAnalysis
from vqa_rmu.detection.detector import add_audio_only_time
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.errors import VideoError
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.pipeline import ALL_BLANK_MESSAGE, FeaturePipeline
from vqa_rmu.intervals import Intervals, merge_intervals, subtract_intervals, sum_durations
from vqa_rmu.video.frame import Frame

BLANK_LAG_FRAME_COUNT = 5
"""Blank frames are reported this late, which matches the pipeline's lag on other frames."""
MAX_SIZE_CHANGE_COUNT = 1000


class StreamAnalyzer:
    """The analysis of a stream, whose timeline has frames, stalls and skipped intervals."""

    def __init__(self, config: AnalysisConfig, nominal_fps: float) -> None:
        self.nominal_fps = nominal_fps
        self.end_s = 0.0
        """The end of the latest frame, stall or skip."""
        self._pipeline = FeaturePipeline(config, nominal_fps, BoundedExecutor(device=config.device))
        self._sampler = ContentSampler(self._pipeline.stats_recorder)
        self._first_size = (0, 0)
        self._size_changes: deque[tuple[float, tuple[int, int]]] = deque(
            maxlen=MAX_SIZE_CHANGE_COUNT
        )
        self._last_frame_start_s = self._last_frame_end_s = 0.0
        # The periods between consecutive frames with no stall or skip between them.
        self._period_count, self._period_total_s = 0, 0.0
        self._stalls: Intervals = ()
        self._skips: Intervals = ()
        self._carried_freezes: Intervals = ()

    @property
    def row_count(self) -> int:
        """The number of feature rows in memory."""
        return len(self._pipeline.rows)

    @property
    def is_blank(self) -> bool:
        """Whether the latest frame is black or flat."""
        return self._pipeline.is_blank

    def add_frame(self, frame: Frame, end_s: float) -> float:
        """Analyze a frame that is shown until `end_s`.

        Returns:
            The time up to which the analysis is complete.
        """
        size = frame.luma.shape[1], frame.luma.shape[0]
        if not self._size_changes:
            self._first_size = size
        elif self.end_s == self._last_frame_end_s:
            self._period_count += 1
            self._period_total_s += frame.time_s - self._last_frame_start_s
        if not self._size_changes or size != self._size_changes[-1][1]:
            self._size_changes.append((frame.time_s, size))
        self._last_frame_start_s = frame.time_s
        self.end_s = self._last_frame_end_s = end_s
        self._pipeline.add_frame(frame)
        self._sampler.add_frame(frame)
        if self.is_blank:
            return end_s - BLANK_LAG_FRAME_COUNT / self.nominal_fps
        return self._pipeline.measured_until_s

    def record_stall(self, until_s: float) -> None:
        """Record that no frame arrived between `end_s` and `until_s`."""
        self._stalls = merge_intervals([*self._stalls, (self.end_s, until_s)])
        self.end_s = max(until_s, self.end_s)

    def record_skip(self, until_s: float) -> None:
        """Record that the frames between `end_s` and `until_s` were dropped without analysis."""
        self._skips = merge_intervals([*self._skips, (self.end_s, until_s)])
        self.end_s = max(until_s, self.end_s)

    def finish(self) -> None:
        """Flush the pipeline.

        Raises:
            VideoError: No frame arrived, or every frame was blank.
        """
        self._pipeline.finish(self.end_s)
        if not self.row_count:
            raise VideoError(ALL_BLANK_MESSAGE if self._size_changes else "no frame was received")

    def get_frame_size(self, second_s: float) -> tuple[int, int]:
        """Return (width, height) at the end of the second that starts at `second_s`."""
        end_s = second_s + (1 - TIMESTAMP_TOLERANCE_S)
        sizes = (size for time_s, size in reversed(self._size_changes) if time_s < end_s)
        return next(sizes, self._first_size)

    def sum_skipped_s(self, start_s: float, end_s: float) -> float:
        """Return how much of the interval was skipped."""
        return sum_durations(self._skips, start_s, end_s)

    def carry_freeze(self, events: PlaybackEvents, start_s: float) -> None:
        """Keep a freeze in `events` that spans `start_s` frozen in windows that start there.

        Without the freeze's onset, such a window would show only static content.
        """
        freezes = subtract_intervals(events.frozen, self._stalls)
        spanning = [freeze for freeze in freezes if freeze[0] <= start_s < freeze[1]]
        self._carried_freezes = spanning or self._carried_freezes

    def discard_before(self, time_s: float) -> None:
        """Free the history before `time_s`. No later window may start before it."""
        self._pipeline.discard_before(time_s)
        self._sampler.discard_before(time_s)
        self._stalls = subtract_intervals(self._stalls, [(0, time_s)])
        self._skips = subtract_intervals(self._skips, [(0, time_s)])

    def detect_events(self, start_s: float, end_s: float) -> PlaybackEvents:
        """Return the events of a window. Stalls count as freezes, and skips as not analyzed."""
        window = ((start_s, end_s),)
        events = self._pipeline.detect_events(end_s, start_s) or PlaybackEvents(window)
        carried = [each for each in events.static if sum_durations(self._carried_freezes, *each)]
        if not (carried or self._stalls or self._skips):
            return events
        excluded = merge_intervals([(-math.inf, start_s), *self._skips, (end_s, math.inf)])
        frozen = subtract_intervals(
            merge_intervals([*events.frozen, *carried, *self._stalls]), excluded
        )
        return replace(
            events,
            analyzed=subtract_intervals(window, self._skips) or window,
            frozen=frozen,
            blank=subtract_intervals(events.blank, merge_intervals([*frozen, *self._skips])),
        )

    def analyze_window(
        self, start_s: float, end_s: float, audio_only_s: tuple[float, float] = (0, 0)
    ) -> VideoAnalysis:
        """Return the analysis of a window. `row_count` must not be 0.

        Args:
            start_s: The start of the window.
            end_s: The end of the window, at most `self.end_s`.
            audio_only_s: The duration of audio before its first frame, and after its last.
        """
        events = self.detect_events(start_s, end_s)
        if any(audio_only_s):
            events = add_audio_only_time(events, *audio_only_s)
        samples = self._sampler.get_samples(start_s, end_s)
        return build_analysis(
            [AnalyzedClip(self._pipeline, start_s, end_s, is_window=True, content_samples=samples)],
            start_s,
            end_s,
            looked_at_s=end_s - start_s - self.sum_skipped_s(start_s, end_s),
            width=self._first_size[0],
            height=self._first_size[1],
            fps=self._measure_fps(),
            events=events,
        )

    def _measure_fps(self) -> float:
        """Return the nominal frame rate, unless the timestamps contradict it."""
        if self._period_total_s <= 0:
            return self.nominal_fps
        fps = self._period_count / self._period_total_s
        return self.nominal_fps if math.isclose(fps, self.nominal_fps, rel_tol=0.02) else fps
