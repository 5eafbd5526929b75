"""Skips the vision network on a sampled frame that closely resembles a recently measured one."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from vqa_rmu.detection.frame_stats import FrameStats
from vqa_rmu.extractors.base import SampledFrameExtractor
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.vision.vision2 import compute_difference_histograms
from vqa_rmu.types import FloatArray, Image

MAX_AGE_S = 2
"""A result is reused for at most this many seconds after its own."""
MAX_STATS_DISTANCE = 0.2
"""The limit on `FrameStats.compute_distance`, which responds to focus, exposure and colour."""
MAX_HISTOGRAM_DISTANCE = 0.04
"""The limit on the change in the square root of any bin of the pixel difference histograms."""
MAX_CHANGE_RATIO, CHANGE_OFFSET, HISTORY_FRAME_COUNT = 1.7, 0.3, 8
"""The limit on a frame's `change`, relative to the largest of the preceding frames plus the offset.
A decoding error exceeds it even where the image stays similar overall."""


class _Reference(NamedTuple):
    second: int
    stats: FrameStats
    histogram: Image
    values: Future[FloatArray]


class ReusingExtractor(SampledFrameExtractor):
    """Repeats the last result where `FrameContext.allows_reuse` is set and little has changed."""

    def __init__(
        self, measure: Callable[[FrameContext], FloatArray], executor: BoundedExecutor
    ) -> None:
        super().__init__(measure, executor)
        self._reference: _Reference | None = None
        self._changes = deque([0.0], maxlen=HISTORY_FRAME_COUNT)

    def add_frame(self, context: FrameContext) -> None:
        if stats := context.stats:
            max_change = MAX_CHANGE_RATIO * (max(self._changes) + CHANGE_OFFSET)
            if context.index == 0 or stats.is_abrupt or stats.change > max_change:
                self._reference = None
            self._changes.append(stats.change)
        super().add_frame(context)

    def submit_sampled_frame(self, context: FrameContext) -> Future[FloatArray]:
        stats, reference = context.stats, self._reference
        if not (context.allows_reuse and stats):
            return self.submit_frame(context)
        histogram = np.sqrt(np.mean(compute_difference_histograms(context.source.luma) ** 2, 0))
        if (
            reference is None
            or context.second - reference.second > MAX_AGE_S
            or stats.compute_distance(reference.stats) > MAX_STATS_DISTANCE
            or np.abs(histogram - reference.histogram).max() > MAX_HISTOGRAM_DISTANCE
        ):
            reference = _Reference(context.second, stats, histogram, self.submit_frame(context))
        self._reference = reference
        return reference.values
