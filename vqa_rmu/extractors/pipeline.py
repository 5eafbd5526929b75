"""The feature pipeline: preprocesses frames, samples them, and assembles one row per second."""

import math
from bisect import bisect
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np

from vqa_rmu.detection.cuts import MIN_SAME_SCENE_CORRELATION
from vqa_rmu.detection.detector import detect_events
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.detection.frame_stats import FrameStats, FrameStatsRecorder
from vqa_rmu.errors import ModelError
from vqa_rmu.extractors import registry
from vqa_rmu.extractors.base import FeatureExtractor, FeatureGroup, SampledFrameExtractor
from vqa_rmu.extractors.config import PipelineConfig
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.sampling import FrameSampler
from vqa_rmu.extractors.subsecond import SubsecondSampler
from vqa_rmu.extractors.table import FORMAT_COLUMNS, SHORT_SIDE
from vqa_rmu.types import FloatArray
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.limits import MAX_PIXELS
from vqa_rmu.video.trim import FrameTrimmer

ALL_BLANK_MESSAGE = "no content to score: every frame is black or flat"
MIN_LAST_SECOND_S = 0.5
MOTION_TARGET_FPS = 30
MIN_RATED_SIDE = 360
MAX_ENLARGED_SIDE = 1920
"""Limits the enlargement of a narrow frame, which fills a display's width before its height."""
GAP_MARGIN_S = 2
"""Farther than this from any frame, every extractor gives the same row for each second."""


class _ExtraSample(NamedTuple):
    """The spatial features of a frame other than its second's sampled frame."""

    size: tuple[int, int]
    values: dict[int, Future[FloatArray]]
    """By extractor index."""


class FeaturePipeline:
    """Computes the feature rows of one video, from frames in presentation order.

    Call `add_frame` for each frame, then `finish`. Rows are appended as they become complete.

    Args:
        config: The columns to compute, and the preprocessing.
        fps: The nominal frame rate.
        executor: Runs the extractors' kernels.
        on_sample: Called with the sampled frame of each second that has a frame.

    Attributes:
        columns: `width`, `height` and `fps`, then the requested columns.
        rows: The values of `columns` for each second.
        times_s: The start time of each row.
        repeat_counts: The number of seconds that each row covers: over 1 in a gap without frames.
        subsecond_rows: The start time and the row of each segment of the seconds that were split.
        is_blank: Whether the latest frame was skipped as black or flat.

    Raises:
        ModelError: A requested column is in none of `config.feature_sets`.
    """

    def __init__(
        self,
        config: PipelineConfig,
        fps: float,
        executor: BoundedExecutor,
        *,
        on_sample: Callable[[FrameContext], None] | None = None,
    ) -> None:
        columns = config.columns
        if columns is None:
            columns = registry.list_columns(config.feature_sets)
        requested = [name for name in columns if name not in (*FORMAT_COLUMNS, SHORT_SIDE)]
        groups, self._column_indices = _select_groups(config.feature_sets, requested)
        self.columns = (*FORMAT_COLUMNS, *requested)
        self.rows: list[FloatArray] = []
        self.times_s: list[float] = []
        self.repeat_counts: list[int] = []
        self.subsecond_rows: list[tuple[float, FloatArray]] = []
        self.is_blank = False

        self._options = options = config.preprocessing
        self._display, self._fps = config.read.display, fps
        self._executor, self._on_sample = executor, on_sample
        self.trimmer = FrameTrimmer(crop_bars=options.cut_bars, skip_blanks=options.skip_blanks)
        has_presentation = "presentation" in config.feature_sets
        self.stats_recorder: FrameStatsRecorder | None = None
        if config.needs_events or options.by_shot or has_presentation:
            self.stats_recorder = FrameStatsRecorder(extended=options.extended_stats)
        # Letterbox bars are static, and would mask the shake and flicker of the content.
        self._cropped_stats_recorder = FrameStatsRecorder() if has_presentation else None

        self._sampler = FrameSampler(fps)
        self._motion_stride = max(round(fps / MOTION_TARGET_FPS), 1) if options.thin_motion else 1
        self._extractors = [
            group.create_extractor(frozenset(requested), executor) for group in groups
        ]
        self._subsecond_sampler = SubsecondSampler(
            partial(_submit_extra_sample, self._extractors), options
        )
        # With `by_shot`, freezes are scored from the detected events, so this column is zeroed.
        self._column_mask = np.array(
            [name != "frozen_share" or not options.by_shot for name in requested]
        )

        # The latest size and values, which a second without frames repeats. The extra element
        # lets `np.concatenate` work when there is no extractor.
        self._size = (0, 0)
        self._values: list[FloatArray] = [np.empty(0)] * (len(groups) + 1)
        self._sizes_by_second: dict[int, tuple[int, int]] = {}
        self._next_row_second = self._last_frame_second = 0
        self._gaps: deque[tuple[int, int]] = deque()
        # A second is complete when the last four frames are all later.
        self._recent_seconds = deque([0], maxlen=4)

    @property
    def measured_until_s(self) -> float:
        """The end time of the last complete row."""
        return self._sampler.origin_s + self._next_row_second

    def add_frame(self, frame: Frame) -> None:
        """Process the next frame, and append any rows that it completes."""
        follows_blank = self.is_blank
        context = self._preprocess_frame(frame)
        self.is_blank = context is None
        if context is None:
            return
        is_discontinuous = follows_blank or (self._options.by_shot and _is_cut(context.stats))
        if previous := self._sampler.add_frame(context, is_discontinuous):
            self._dispatch_frame(previous)
            while self._next_row_second + self._executor.lag_s < self._recent_seconds[0]:
                self._append_row(is_last=False)

    def finish(self, end_s: float) -> None:
        """Append the remaining rows of a video that ends at `end_s`."""
        last = self._sampler.finish()
        if last is None:
            return
        self._dispatch_frame(last)
        if self.is_blank:
            end_s = last.source.time_s + 1 / self._fps
        self._subsecond_sampler.flush(end_s - self._sampler.origin_s)
        whole_seconds = self._options.whole_seconds
        may_drop_last = whole_seconds and not self._subsecond_sampler.has_boundary
        second_count = max(
            int(end_s - self._sampler.origin_s + 1 - MIN_LAST_SECOND_S),
            1 if may_drop_last else last.second + 1,
        )
        self._record_gap(second_count)
        while self._next_row_second < second_count:
            is_last = not whole_seconds and self._next_row_second == second_count - 1
            self._append_row(is_last=is_last)
        self._extractors.clear()  # They hold frames, and `--fast` keeps many finished pipelines.

    def discard_before(self, before_s: float) -> None:
        """Drop the history before `before_s`, to bound the memory of a live stream.

        The row that covers `before_s` is kept.
        """
        row_count = max(bisect(self.times_s, before_s) - 1, 0)
        del self.rows[:row_count], self.repeat_counts[:row_count], self.times_s[:row_count]
        segment_count = bisect(self.subsecond_rows, before_s - 1, key=lambda segment: segment[0])
        del self.subsecond_rows[:segment_count]
        self.trimmer.discard_history(before_s)
        if self.stats_recorder:
            self.stats_recorder.discard_before(before_s)

    def detect_events(self, end_s: float, since_s: float = -np.inf) -> PlaybackEvents | None:
        """Return the events from `since_s` to `end_s`, or None if it has no frame statistics."""
        table = self.stats_recorder.get_table(since_s, end_s) if self.stats_recorder else None
        if table is None or not len(table.time_s):
            return None
        blanks = self.trimmer.get_blank_intervals(end_s)
        return detect_events(table, end_s, blanks, extended=self._options.extended_stats)

    def _preprocess_frame(self, frame: Frame) -> FrameContext | None:
        """Record the frame's statistics, then crop, orient and scale it. Return None if blank."""
        stats = self.stats_recorder.add_frame(frame) if self.stats_recorder else None
        cropped = self.trimmer(frame)
        if cropped is None:
            return None
        if self._cropped_stats_recorder and stats and cropped is not frame:
            stats = self._cropped_stats_recorder.add_frame(cropped)._replace(chroma=stats.chroma)
            self._cropped_stats_recorder.discard_before(frame.time_s)
        if self._options.landscape and cropped.luma.shape[0] > cropped.luma.shape[1]:
            cropped = cropped.transpose()
        scale = _compute_display_scale(frame, self._display)
        enlargement = _compute_enlargement(cropped, scale) if self._options.enlarge_small else 1
        return FrameContext(
            cropped,
            motion_stride=self._motion_stride,
            is_sparse=self._options.sparse_motion,
            allows_reuse=self._options.sparse_spatial,
            stats=stats,
            scale=scale * enlargement,
            enlargement=enlargement,
        )

    def _dispatch_frame(self, context: FrameContext) -> None:
        self._record_gap(context.second)
        self._recent_seconds.append(min(context.second, context.window))
        if context.is_sampled:
            self._sizes_by_second[context.second] = _get_size(context)
            if self._on_sample:
                self._on_sample(context)
        for extractor in self._extractors:
            extractor.add_frame(context)
        if self._options.by_shot and context.stats:
            self._subsecond_sampler.add_frame(context, context.stats)

    def _record_gap(self, next_frame_second: int) -> None:
        """Record the seconds since the last frame that one repeated row can cover."""
        start, end = self._last_frame_second + GAP_MARGIN_S, next_frame_second - GAP_MARGIN_S
        if end > start:
            self._gaps.append((start, end))
        self._last_frame_second = next_frame_second

    def _append_row(self, *, is_last: bool) -> None:
        second = self._next_row_second
        for index, extractor in enumerate(self._extractors):
            if (values := extractor.pop_row(second, is_last)) is not None:
                self._values[index] = values
        self._size = self._sizes_by_second.pop(second, self._size)
        self.rows.append(self._build_row())
        self.times_s.append(self._sampler.origin_s + second)
        self._append_subsecond_rows(second)
        starts_gap = self._gaps and self._gaps[0][0] == second
        self._next_row_second = self._gaps.popleft()[1] if starts_gap else second + 1
        self.repeat_counts.append(self._next_row_second - second)

    def _append_subsecond_rows(self, second: int) -> None:
        """The last segment's values become the latest, for following seconds without a frame."""
        sampled_size, sampled_values = self._size, self._values
        for start_s, sample in self._subsecond_sampler.pop_segments(second):
            self._size, overrides = sample or (sampled_size, {})
            self._values = [
                overrides[index].result() if index in overrides else values
                for index, values in enumerate(sampled_values)
            ]
            self.subsecond_rows.append((self._sampler.origin_s + start_s, self._build_row()))

    def _build_row(self) -> FloatArray:
        values = np.concatenate(self._values)[self._column_indices] * self._column_mask
        return np.concatenate([self._size, [self._fps], values])


def _submit_extra_sample(
    extractors: Sequence[FeatureExtractor], context: FrameContext
) -> _ExtraSample:
    values = {
        index: extractor.submit_frame(context)
        for index, extractor in enumerate(extractors)
        if isinstance(extractor, SampledFrameExtractor)
    }
    return _ExtraSample(_get_size(context), values)


def _select_groups(
    feature_sets: Sequence[str], columns: Sequence[str]
) -> tuple[list[FeatureGroup], list[int]]:
    """Return the groups that `columns` need, and each column's index in their joined output."""
    available = (group for name in feature_sets for group in registry.load_feature_set(name).GROUPS)
    groups = [g for g in dict.fromkeys(available) if not set(g.columns).isdisjoint(columns)]
    computed = [name for group in groups for name in group.columns]
    if unknown := [name for name in columns if name not in computed]:
        raise ModelError(
            f"column '{unknown[0]}' cannot be measured in a video: "
            f"it is not in feature_sets={list(feature_sets)}"
        )
    return groups, [computed.index(name) for name in columns]


def _is_cut(stats: FrameStats | None) -> bool:
    """Estimate whether a frame follows a cut, without the later frames that detection uses."""
    return stats is not None and stats.is_abrupt and stats.correlation < MIN_SAME_SCENE_CORRELATION


def _get_size(context: FrameContext) -> tuple[int, int]:
    height, width = context.luma.shape
    return width, height


def _compute_display_scale(frame: Frame, display: int | None) -> float:
    """Return the factor that gives `frame` a short side of `display`, within `MAX_PIXELS`."""
    if display is None:
        return 1
    return min(display / int(min(frame.luma.shape)), math.sqrt(MAX_PIXELS / frame.luma.size))


def _compute_enlargement(frame: Frame, scale: float) -> float:
    """Return the further factor, at least 1, that brings the scaled frame to `MIN_RATED_SIDE`."""
    shape = [side * scale for side in frame.luma.shape]
    return max(min(MIN_RATED_SIDE / min(shape), MAX_ENLARGED_SIDE / max(shape)), 1)
