"""Measures motion and flicker, and finds the intervals without change."""

from itertools import pairwise

import numpy as np

from vqa_rmu.detection.frame_stats import SAMPLE_INTERVAL_S, FrameStatsTable
from vqa_rmu.detection.holds import MAX_STATIC_CHANGE, MIN_STATIC_DURATION_S
from vqa_rmu.intervals import Interval, merge_intervals
from vqa_rmu.types import BoolArray, FloatArray

LUMA_RANGE = 219
"""The extent of 8-bit limited-range luma."""


def find_motionless_intervals(stats: FrameStatsTable, edges_s: FloatArray) -> tuple[Interval, ...]:
    """Return the intervals in which each image is shown for `MIN_STATIC_DURATION_S` or longer."""
    changes_s = np.array([edges_s[0], *stats.time_s[stats.change > MAX_STATIC_CHANGE], edges_s[-1]])
    return merge_intervals(
        (start_s, end_s)
        for start_s, end_s in pairwise(changes_s.tolist())
        if end_s - start_s >= MIN_STATIC_DURATION_S
    )


def measure_displacements(stats: FrameStatsTable, is_excluded: BoolArray) -> FloatArray:
    """Integrate the sampled speeds into rows of `(time_s, distance)`.

    Each speed applies since the previous sample, unless the frames in between were static.

    Args:
        stats: The frame statistics.
        is_excluded: A mask of the frames whose change is not motion, such as cuts and fades.
    """
    is_sampled = ~np.isnan(stats.speed) & ~is_excluded
    frame_intervals_s = np.diff(stats.time_s, prepend=stats.time_s[0])
    new = np.flatnonzero(stats.change > MAX_STATIC_CHANGE)
    frame_intervals_s[new[1:]] = np.diff(stats.time_s[new])
    times_s = stats.time_s[is_sampled]
    limits_s = SAMPLE_INTERVAL_S + np.maximum(frame_intervals_s[is_sampled], SAMPLE_INTERVAL_S)
    durations_s = np.minimum(np.diff(times_s, prepend=stats.time_s[0]), limits_s)
    return np.column_stack([times_s, stats.speed[is_sampled] * durations_s])


def measure_flicker(time_s: FloatArray, mean_luma: FloatArray) -> FloatArray:
    """Measure the fourth largest luma swing of each second: a cut causes one swing, a flash two.

    Args:
        time_s: The time of each frame. Seconds are counted from the first.
        mean_luma: The mean luma of each frame.

    Returns:
        Rows of `(start_s, percent of the luma range)`, for the seconds with at least four swings.
    """
    changing = np.flatnonzero(np.diff(mean_luma))
    is_rising = np.diff(mean_luma)[changing] > 0
    extrema = np.array([0, *changing[1:][is_rising[1:] != is_rising[:-1]], len(mean_luma) - 1])
    swings = np.abs(np.diff(mean_luma[extrema])) * 100 / LUMA_RANGE
    seconds = np.floor(time_s[extrema[1:]] - time_s[0])
    order = np.lexsort((-swings, seconds))
    is_fourth = np.arange(len(order)) - np.searchsorted(seconds, seconds[order]) == 3
    return np.column_stack([time_s[0] + seconds[order][is_fourth], swings[order][is_fourth]])
