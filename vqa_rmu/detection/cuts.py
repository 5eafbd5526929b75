"""Detects shot boundaries: hard cuts, and fades through blank frames."""

import numpy as np

from vqa_rmu.detection.frame_stats import FrameStatsTable
from vqa_rmu.intervals import TOLERANCE_S, Intervals, find_runs, is_within
from vqa_rmu.types import BoolArray

MIN_CUT_CHANGE, MAX_CUT_CORRELATION = 3.0, 0.93
MIN_SAME_SCENE_CORRELATION = 0.5
"""Frames with a lower correlation show different scenes."""
CONTEXT_FRAME_COUNT, CONTEXT_RADIUS_S = 2, 1.1
"""A candidate is compared with up to this many frames on each side, within this distance."""
MIN_SLIDE_DURATION_S = 0.3


def mark_cuts(stats: FrameStatsTable) -> BoolArray:
    """Return a mask of the frames that change far more than the surrounding motion explains."""
    time_s, change, dissimilarity = stats.time_s, stats.change, 1 - stats.correlation
    is_cut = (change > MIN_CUT_CHANGE) & (stats.correlation < MAX_CUT_CORRELATION)
    # The adjacent frames alone rule out most candidates in fast motion.
    is_adjacent = np.diff(time_s) < MIN_SLIDE_DURATION_S
    is_cut[1:] &= ~is_adjacent | (change[1:] > 1.3 * change[:-1])
    is_cut[:-1] &= ~is_adjacent | (change[:-1] > 1.3 * change[1:])
    for index in np.flatnonzero(is_cut):
        context = _select_context_frames(stats, int(index))
        change_ratio = change[index] / (change[context].max(initial=0) + 0.5)
        dissimilarity_ratio = dissimilarity[index] / (dissimilarity[context].max(initial=0) + 0.02)
        is_cut[index] = change_ratio > 1.3 and change_ratio * dissimilarity_ratio > 4.5
    # A flash or a burst of corruption is not a pair of cuts.
    for index in np.flatnonzero(~np.isnan(stats.flash_start_s)):
        is_cut[np.searchsorted(time_s, stats.flash_start_s[index]) : index + 1] = False
    return np.asarray(is_cut)


def _select_context_frames(stats: FrameStatsTable, index: int) -> list[int]:
    """Return the indices of the frames that represent the motion around frame `index`."""
    time_s = stats.time_s
    limits_s = time_s[index] + np.array([-CONTEXT_RADIUS_S, CONTEXT_RADIUS_S])
    nearby = np.arange(*np.searchsorted(time_s, limits_s))
    # Repeated frames and cuts to other slides carry no information about motion.
    is_distant = abs(time_s[nearby] - time_s[index]) > MIN_SLIDE_DURATION_S
    is_slide = (stats.correlation[nearby] < 0.8) & is_distant
    nearby = nearby[(stats.change[nearby] > 0.02 * stats.change[index]) & ~is_slide]
    before, after = nearby[nearby < index], nearby[nearby > index]
    return [*before[-CONTEXT_FRAME_COUNT:], *after[:CONTEXT_FRAME_COUNT]]


def find_shot_starts(
    stats: FrameStatsTable,
    is_cut: BoolArray,
    is_blank: BoolArray,
    is_fading: BoolArray,
    frozen: Intervals,
) -> tuple[float, ...]:
    """Return the start time of each shot except the first.

    A shot starts at a cut, or at the minimum contrast of a fade between two scenes. The jump at the
    end of a `frozen` interval is not a cut if the same scene continues.
    """
    is_same_scene = stats.correlation > MIN_SAME_SCENE_CORRELATION
    is_start = is_cut & ~(is_within(frozen, stats.time_s - 2 * TOLERANCE_S) & is_same_scene)
    for run in find_runs(is_blank | is_fading):
        if run.start and run.stop < len(is_start) and is_fading[run].sum() > 4:
            is_between_scenes = stats.contrast[[run.start - 1, run.stop]].min() > 10
            if is_between_scenes and not is_start[run.start : run.stop + 1].any():
                is_start[run.start + np.argmin(stats.contrast[run])] = True
    return tuple(stats.time_s[1:][is_start[1:]].tolist())
