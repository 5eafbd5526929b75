"""Distinguishes stalls from intentionally static content.

Once encoded, a fixed camera repeats its frames just as a stall does, so only the onset tells them
apart. A stall stops real motion abruptly. Static content follows a cut, a dissolve, a wipe, or
motion that has decayed. Screen content stops abruptly whenever its user does, so it is exempt.
"""

from typing import NamedTuple

import numpy as np

from vqa_rmu.detection.blanks import mark_screen_content
from vqa_rmu.detection.cuts import MIN_SAME_SCENE_CORRELATION
from vqa_rmu.detection.foreground import has_moving_foreground
from vqa_rmu.detection.frame_stats import FrameStatsTable
from vqa_rmu.detection.holds import (
    MAX_STATIC_CHANGE,
    MIN_MOTION_CHANGE,
    MIN_STATIC_DURATION_S,
    MOTION_WINDOW_S,
    ChangeSeries,
    MotionStop,
    compute_median,
)
from vqa_rmu.intervals import (
    Interval,
    Intervals,
    find_runs,
    group_intervals,
    merge_intervals,
    sum_durations,
)
from vqa_rmu.types import BoolArray, FloatArray

MIN_FREEZE_DURATION_S = 0.4
MIN_STUTTER_COUNT, MAX_STUTTER_GAP_S = 3, 1.0
"""Shorter stalls in fast motion count if this many occur with shorter gaps than this."""
MIN_MOTION_SPEED = 0.008
DECAY_WINDOW_S = 2.0
MAX_REPEAT_CHANGE = 0.012
"""A repeated frame changes by less than this at any encoder setting."""
MIN_PARTIAL_FREEZE_S = 0.5
MIN_MOVING_FRACTION, MAX_MOTION_GAP_S = 0.6, 0.15
"""For this fraction of a partial freeze, new frames must be at most this far apart."""
MAX_SCREEN_FRACTION = 0.5
"""The fraction of a partial freeze that may be screen content, where static panels are normal."""


class Freezes(NamedTuple):
    """The intervals in which motion stopped abruptly.

    Attributes:
        frozen: The whole frame stopped, apart from any overlay.
        camera_stops: Only the background stopped.
    """

    frozen: tuple[Interval, ...]
    camera_stops: tuple[Interval, ...]


def find_freezes(
    stats: FrameStatsTable, edges_s: FloatArray, is_cut: BoolArray, is_blank: BoolArray
) -> Freezes:
    """Find the stalls and camera stops. A hold that follows a cut or a blank frame is neither."""
    is_discontinuous = is_cut | is_blank | np.roll(is_blank, 1)
    series = ChangeSeries(edges_s, stats.change, stats.trimmed_change, is_discontinuous)
    is_screen, has_panels = mark_screen_content(stats), mark_screen_content(stats, lenient=True)
    holds = [] if has_panels[0] else _find_initial_freeze(series)
    for stop, end in series.iter_holds():
        if (
            (is_screen if stop.is_fast else has_panels)[stop.index]
            or _is_wipe(series, stop, holds)
            or (stop.is_fast and _is_dissolve(stats, stop.index))
        ):
            continue
        end = _skip_isolated_frames(stats, series, stop, end)
        is_long = edges_s[end] - edges_s[stop.index] > MIN_FREEZE_DURATION_S
        if (stop.is_fast or is_long) and _is_stall(stats, series, stop, end):
            holds.append((edges_s[stop.index], edges_s[end]))
    camera_stops = merge_intervals(hold for hold in holds if _is_camera_stop(stats, hold))
    stalls = merge_intervals(hold for hold in holds if not sum_durations(camera_stops, *hold))
    return Freezes(_select_freezes(stalls, compute_median(np.diff(edges_s))), camera_stops)


def find_partial_freezes(stats: FrameStatsTable, end_s: float, screens: Intervals) -> FloatArray:
    """Find the intervals in which a band of the frame is frozen while the rest moves.

    Args:
        stats: Extended frame statistics.
        end_s: The end time of the last frame.
        screens: The intervals of screen content.

    Returns:
        Rows of `(start_s, end_s, frozen fraction of the frame)`. Each freeze lasts from its onset
        until the first sample that no longer shows it.
    """
    is_sampled = ~np.isnan(stats.frozen_area)
    areas, onsets_s = stats.frozen_area[is_sampled], stats.frozen_since_s[is_sampled]
    times_s = np.append(stats.time_s[is_sampled], end_s)
    rows = []
    for run in find_runs(areas > 0):
        start_s, stop_s = max(onsets_s[run.start], stats.time_s[0]), times_s[run.stop]
        if (
            stop_s - start_s > MIN_PARTIAL_FREEZE_S
            and sum_durations(screens, start_s, stop_s) < MAX_SCREEN_FRACTION * (stop_s - start_s)
            and _measure_moving_fraction(stats, start_s, stop_s) > MIN_MOVING_FRACTION
        ):
            rows.append((start_s, stop_s, areas[run].mean()))
    return np.reshape(rows, (-1, 3))


def _measure_moving_fraction(stats: FrameStatsTable, start_s: float, end_s: float) -> float:
    """Return the fraction of the interval with continuous motion, as opposed to isolated jumps."""
    is_inside = (stats.time_s >= start_s) & (stats.time_s <= end_s)
    gaps_s = np.diff(stats.time_s[is_inside & (stats.change > MAX_STATIC_CHANGE)])
    return float(gaps_s[gaps_s <= MAX_MOTION_GAP_S].sum() / (end_s - start_s))


def _find_initial_freeze(series: ChangeSeries) -> list[Interval]:
    """Find a stall on the first frame. It has no onset, but is an abrupt stop in reversed time."""
    initial = series.slice_frames(-np.inf, series.edges_s[0] + MIN_FREEZE_DURATION_S)
    if compute_median(series.trimmed_change[initial]) > MAX_STATIC_CHANGE:
        return []
    backward = series.reverse_time()
    return [
        (series.edges_s[0], -backward.edges_s[stop.index + 1])
        for stop, end in backward.iter_holds()
        if end == len(series.change) > stop.index + 1
        and stop.is_fast
        and compute_median(backward.change[stop.index + 1 :][:6]) < 0.03 * stop.change
        and backward.find_motion_onset(stop) is None
    ]


def _is_wipe(series: ChangeSeries, stop: MotionStop, earlier_stalls: Intervals) -> bool:
    """Return whether the motion before `stop` is a brief transition between static images."""
    onset = series.find_motion_onset(stop)
    if onset is None or series.is_cut[onset]:
        return False
    onset_s = series.edges_s[onset]
    if earlier_stalls and onset_s - earlier_stalls[-1][1] < MAX_STUTTER_GAP_S:
        return False
    return bool(stop.is_fast or series.edges_s[stop.index] - onset_s < MIN_STATIC_DURATION_S)


def _is_dissolve(stats: FrameStatsTable, index: int) -> bool:
    """Return whether each cell changed monotonically, and without motion, up to frame `index`."""
    window = slice(np.searchsorted(stats.time_s, stats.time_s[index] - 0.25), index + 1)
    cosines = stats.change_cosine[window][stats.change[window] > MIN_MOTION_CHANGE]
    residuals = stats.flow_residual[window][~np.isnan(stats.flow_residual[window])]
    return bool(compute_median(cosines) > 0.88 and residuals[-1:].min(initial=1) > 0.7)


def _skip_isolated_frames(
    stats: FrameStatsTable, series: ChangeSeries, stop: MotionStop, end: int
) -> int:
    """Return `end` advanced past single new frames of the same scene, which do not end a stall."""
    baseline = compute_median(series.change[stop.index + 1 : end]) if end > stop.index + 1 else 0
    while end < len(series.change) and stats.correlation[end] > MIN_SAME_SCENE_CORRELATION:
        next_end = series.find_next_new_frame(stop, end)
        held = series.change[end + 1 : next_end]
        is_short = series.edges_s[next_end] - series.edges_s[end] < MIN_FREEZE_DURATION_S
        if is_short or (len(held) and compute_median(held) > 2 * baseline + MAX_STATIC_CHANGE):
            break
        end = next_end
    return end


def _is_stall(stats: FrameStatsTable, series: ChangeSeries, stop: MotionStop, end: int) -> bool:
    """Return whether the hold from `stop` to frame `end` is a stall.

    Motion that stops naturally decays beforehand, leaves noise, or resumes gradually.
    """
    stop_s = series.edges_s[stop.index]
    preceding = series.slice_frames(stop_s - DECAY_WINDOW_S, stop_s)
    settled = slice(stop.index + 1 + (end - stop.index - 1) // 4, end)  # The last three quarters.
    change, trimmed = series.change[settled], series.trimmed_change[settled]
    median, upper = np.quantile(change, (0.5, 0.8)) if len(change) else (0, 0)
    is_exact_repeat = upper < max(MAX_REPEAT_CHANGE, 0.08 * min(stop.change, 0.5))
    # A clock changes steadily in a small area. Noise fluctuates, and slow motion is widespread.
    is_localised = np.sum(trimmed > MAX_REPEAT_CHANGE) <= 0.2 * len(trimmed)
    is_overlay = upper < 3 * median + 2 * MAX_REPEAT_CHANGE and is_localised

    early = series.slice_frames(stop_s + 0.25, min(stop_s + 0.8, series.edges_s[end - 1]))
    has_residual_motion = (
        early.stop - early.start > 2
        and compute_median(series.change[early]) > 3 * median + 0.05 * stop.change
    )
    min_speed = 0 if is_exact_repeat else 0.2 * float(np.nanmax(stats.speed[preceding], initial=0))
    if has_residual_motion or not _has_preceding_motion(stats, series, stop, min_speed):
        return False

    resumed_change = series.change[end : end + 4].max(initial=0)
    if resumed_change > max((0.3 if stop.is_fast else 0.5) * stop.change, 3.5 * median):
        return bool(stop.is_fast or is_overlay)
    final_change = series.change[max(stop.index - 2, 0) : stop.index + 1].max()
    has_decayed = final_change < 0.4 * np.quantile(series.change[preceding], 0.75)
    is_conclusive = is_exact_repeat or (is_overlay and end == len(series.change))
    return bool(is_conclusive and not has_decayed and stop.change > 3 * MIN_MOTION_CHANGE)


def _has_preceding_motion(
    stats: FrameStatsTable, series: ChangeSeries, stop: MotionStop, min_speed: float
) -> bool:
    """Return whether the change before `stop` was motion, rather than lighting or encoder noise."""
    stop_s = series.edges_s[stop.index]
    window = series.slice_frames(stop_s - MOTION_WINDOW_S, stop_s)
    measured = window.start + np.flatnonzero(~np.isnan(stats.speed[window]))[-2:]
    if not len(measured):
        return stop.is_fast
    speed, is_explained = stats.speed[measured], stats.flow_residual[measured] < 0.93
    is_moving = speed > np.where(is_explained, 1, 5) * MIN_MOTION_SPEED
    return bool(speed.max() >= min_speed and is_moving.any())


def _is_camera_stop(stats: FrameStatsTable, hold: Interval) -> bool:
    start, end = np.searchsorted(stats.time_s, hold)
    columns = stats.foreground_x, stats.foreground_y, stats.foreground_radius
    return has_moving_foreground(*(column[start + 1 : end] for column in columns))


def _select_freezes(stalls: Intervals, frame_duration_s: float) -> tuple[Interval, ...]:
    """Return the long or repeated `stalls`, each without the normal duration of its held frame."""
    stutters = group_intervals(stalls, MAX_STUTTER_GAP_S, MIN_STUTTER_COUNT)
    return tuple(
        (float(start_s + frame_duration_s), float(end_s))
        for start_s, end_s in stalls
        if end_s - start_s > MIN_FREEZE_DURATION_S or sum_durations(stutters, start_s, end_s)
    )
