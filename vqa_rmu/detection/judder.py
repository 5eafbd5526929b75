"""Detects uneven motion that is too brief to be a freeze: short stalls and reordered frames."""

import numpy as np

from vqa_rmu.detection.cuts import MIN_SAME_SCENE_CORRELATION
from vqa_rmu.detection.frame_stats import FrameStatsTable
from vqa_rmu.detection.holds import MAX_STATIC_CHANGE, compute_median
from vqa_rmu.intervals import TOLERANCE_S, Interval, Intervals, group_intervals, is_within
from vqa_rmu.types import BoolArray, FloatArray

MIN_STALL_S, MAX_STALL_S, MAX_STALL_GAP_S = 0.11, 0.5, 2.0
MIN_STALL_RATIO, CONTEXT_FRAMES = 2.7, 3
"""A stall lasts this many times the mean interval of this many new frames, on each side of it."""
CADENCE_FRAMES = 8
"""The same ratio applies to the mean over this many new frames on each side, excluding stalls.
A low frame rate that is padded unevenly has a few short intervals in a row, but not this many."""
MIN_NEW_FRAME_CHANGE = 0.3
"""The minimum change of the two frames that bound a stall."""
MAX_REPEAT_RATIO = 0.2
"""The maximum change of a repeat, relative to that of the new frames before it."""
MAX_REVERSAL_GAP_S, MIN_REVERSAL_COUNT = 0.3, 5
MAX_REVERSAL_COSINE = -0.52
"""The mean cosine between a backward step and its neighbours. Independent noise gives -0.5."""
MIN_REVERSAL_CHANGE = 0.4


def find_short_stalls(stats: FrameStatsTable) -> tuple[Interval, ...]:
    """Return the intervals in which a frame is held briefly during otherwise regular motion.

    The held frame may be repeated, or the following frames may be missing.
    """
    indices = _find_new_frames(stats)
    times_s = stats.time_s[indices]
    intervals_s = np.diff(times_s)
    stalls = []
    for k in np.flatnonzero((intervals_s > MIN_STALL_S) & (intervals_s < MAX_STALL_S)).tolist():
        if not CONTEXT_FRAMES <= k < len(intervals_s) - CONTEXT_FRAMES:
            continue
        before_s = times_s[k] - times_s[k - CONTEXT_FRAMES]
        after_s = times_s[k + 1 + CONTEXT_FRAMES] - times_s[k + 1]
        nearby_s = intervals_s[max(k - CADENCE_FRAMES, 0) : k + 1 + CADENCE_FRAMES]
        regular_s = nearby_s[nearby_s <= MIN_STALL_S]
        cadence_s = regular_s.sum() / max(len(regular_s), 1)
        expected_s = max(before_s / CONTEXT_FRAMES, after_s / CONTEXT_FRAMES, cadence_s)
        is_long = intervals_s[k] > MIN_STALL_RATIO * expected_s
        repeats = stats.change[indices[k] + 1 : indices[k + 1]]
        is_held = not len(repeats) or compute_median(repeats) < MIN_NEW_FRAME_CHANGE / 2
        if is_long and is_held and stats.change[indices[k : k + 2]].min() > MIN_NEW_FRAME_CHANGE:
            stalls.append((float(times_s[k]), float(times_s[k + 1])))
    return tuple(stalls)


def _find_new_frames(stats: FrameStatsTable) -> list[int]:
    """Return the indices of the frames that are not repeats.

    The reference is the smaller change of the last two new frames, so that a single jump does not
    cause the frames after it to be classified as repeats.
    """
    indices, times_s = [], stats.time_s.tolist()
    latest = previous = latest_s = 0.0
    for index, change in enumerate(stats.change.tolist()):
        reference = min(latest, previous) * (times_s[index] - latest_s < MAX_STALL_S)
        if change > max(MAX_REPEAT_RATIO * reference, MAX_STATIC_CHANGE):
            indices.append(index)
            previous, latest, latest_s = latest, change, times_s[index]
    return indices


def group_repeated_stalls(stalls: Intervals) -> tuple[Interval, ...]:
    """Return the intervals over which two or more `stalls` follow each other closely."""
    return group_intervals(stalls, MAX_STALL_GAP_S, min_count=2)


def find_reordered_frames(stats: FrameStatsTable, edges_s: FloatArray) -> tuple[Interval, ...]:
    """Return the intervals in which motion repeatedly steps back between two larger forward steps.

    The wrong field order has this effect. Vibration and flicker step back as far as forward.
    """
    change, cosine = stats.change, stats.change_cosine
    backward, forward = change[1:-1], np.minimum(change[:-2], change[2:])
    is_reversal = (
        ((cosine[1:-1] + cosine[2:]) / 2 < MAX_REVERSAL_COSINE)
        & (backward > MIN_REVERSAL_CHANGE)
        & (forward > 1.35 * backward)
        & (np.abs(np.diff(stats.mean_luma[:-1])) < 0.7 * backward)
    )
    indices = np.flatnonzero(is_reversal) + 1
    reversals = np.column_stack([edges_s[indices - 1], edges_s[indices + 2]])
    return group_intervals(reversals, MAX_REVERSAL_GAP_S, MIN_REVERSAL_COUNT)


def mark_motion_jumps(stats: FrameStatsTable, stalls: Intervals, reordered: Intervals) -> BoolArray:
    """Return a mask of the frames whose large change is skipped or reordered motion, not a cut.

    Args:
        stats: The frame statistics.
        stalls: The result of `find_short_stalls`.
        reordered: The result of `find_reordered_frames`.
    """
    just_before_s = stats.time_s - 2 * TOLERANCE_S
    is_same_scene = stats.correlation > MIN_SAME_SCENE_CORRELATION
    # Fast motion can be uncorrelated across a stall, but a cut after each of several is unlikely.
    is_repeated = is_within(group_repeated_stalls(stalls), just_before_s)
    is_stall_end = is_within(stalls, just_before_s) & (is_same_scene | is_repeated)
    # In reordered frames, every second step is large.
    alternate_change = np.maximum(np.roll(stats.change, 2), np.roll(stats.change, -2))
    is_regular_step = is_within(reordered, stats.time_s) & (stats.change < 2 * alternate_change)
    return np.asarray(is_stall_end | is_regular_step)
