"""Detects holds: abrupt stops of motion, after which one frame stays on screen.

A frame is *new* if it does not repeat the previous one. `freezes` decides which holds are stalls.
"""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vqa_rmu.types import BoolArray, FloatArray

MIN_HOLD_DURATION_S = 0.16
MAX_STATIC_CHANGE, MIN_MOTION_CHANGE = 0.03, 0.1
MIN_FAST_CHANGE = 0.3
"""The trimmed change of fast motion. Slower motion can stop naturally and needs more evidence."""
MAX_REFRESH_CHANGE = 2.5
"""A key frame can change a frozen frame by this much."""
MOTION_WINDOW_S = 0.6
"""The duration before a stop over which the motion is characterised."""
MIN_STATIC_DURATION_S = 0.5
MAX_TRANSITION_S = 2.1
"""The longest transition, such as a wipe, between two static images."""
SEARCH_CHUNK_SIZE = 256
"""The end of a hold is searched for in chunks of this many frames, as most holds are short."""


def compute_median(values: FloatArray) -> float:
    """Return `np.median(values)` without its overhead, which would dominate hold detection."""
    ordered, count = np.sort(values), len(values)
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else np.nan


@dataclass(frozen=True)
class MotionStop:
    """The frame at which motion stops, and medians over the new frames that lead up to it.

    Attributes:
        index: The index of the held frame.
        change: The median change.
        trimmed_change: The median trimmed change.
        frame_interval_s: The median interval between new frames.
    """

    index: int
    change: float
    trimmed_change: float
    frame_interval_s: float

    @property
    def is_fast(self) -> bool:
        return self.trimmed_change > MIN_FAST_CHANGE


@dataclass(frozen=True)
class ChangeSeries:
    """The change at each frame, in forward or reversed time.

    Attributes:
        edges_s: The start time of each frame, followed by the end time of the last.
        change: `FrameStatsTable.change`.
        trimmed_change: `FrameStatsTable.trimmed_change`.
        is_cut: A mask of the frames at which motion is discontinuous.
    """

    edges_s: FloatArray
    change: FloatArray
    trimmed_change: FloatArray
    is_cut: BoolArray

    def reverse_time(self) -> "ChangeSeries":
        """Return the series of the same video played backwards, with negated times."""
        return ChangeSeries(
            -self.edges_s[::-1],
            np.roll(self.change[::-1], 1),
            np.roll(self.trimmed_change[::-1], 1),
            np.roll(self.is_cut[::-1], 1),
        )

    def slice_frames(self, start_s: float, end_s: float) -> slice:
        """Return the slice of the frames that start in `(start_s, end_s]`."""
        edges_s, count = self.edges_s, len(self.edges_s) - 1
        return slice(bisect(edges_s, start_s, hi=count), bisect(edges_s, end_s, hi=count))

    def iter_holds(self) -> Iterator[tuple[MotionStop, int]]:
        """Yield each abrupt stop with the index of the next new frame, or else the frame count."""
        previous_end = 0
        for index in np.flatnonzero(self._mark_stop_candidates()).tolist():
            if index < previous_end or (stop := self._measure_preceding_motion(index)) is None:
                continue
            end = self.find_next_new_frame(stop, index)
            min_duration_s = max(MIN_HOLD_DURATION_S, 2.9 * stop.frame_interval_s)
            is_held = self.edges_s[end] - self.edges_s[index] > min_duration_s
            if is_held and self._is_abrupt_stop(stop, end):
                previous_end = end
                yield stop, end

    def find_next_new_frame(self, stop: MotionStop, held_index: int) -> int:
        """Return the index of the first new frame after `held_index`, or else the frame count.

        An encoder keeps refining a frozen frame and refreshes it at each key frame. Such changes
        are small or isolated in comparison with the motion before `stop`, and are skipped.
        """
        if (index := self._find_frame_on_cadence(stop, held_index)) is not None:
            return index
        if stop.is_fast:
            change, reference, ratio = self.trimmed_change, stop.trimmed_change, 0.1
        else:
            change, reference, ratio = self.change, stop.change, 0.3
        time_s, threshold = self.edges_s, ratio * reference
        lookahead_s = max(0.3, 3 * stop.frame_interval_s)
        for start in range(held_index + 1, len(change), SEARCH_CHUNK_SIZE):
            chunk = slice(start, start + SEARCH_CHUNK_SIZE)
            is_candidate = (change[chunk] > threshold) | self.is_cut[chunk]
            for index in (start + np.flatnonzero(is_candidate)).tolist():
                is_global = self.trimmed_change[index] > 0.5 * self.change[index]
                max_refresh = max(MAX_REFRESH_CHANGE * (1 + is_global), 0.5 * reference)
                if self.is_cut[index] or change[index] > max_refresh:
                    return int(index)
                is_early = time_s[index] - time_s[held_index] < MIN_HOLD_DURATION_S
                if is_early and change[index] < 0.6 * reference:  # Encoder refinement.
                    continue
                following = change[self.slice_frames(time_s[index], time_s[index] + lookahead_s)]
                min_sustained = max(0.4 * min(change[index], reference), threshold)
                is_sustained = (following[:4] > min_sustained).sum() >= 2
                if is_sustained or (following > threshold).sum() >= 0.2 / stop.frame_interval_s:
                    return int(index)
        return len(change)

    def find_motion_onset(self, stop: MotionStop) -> int | None:
        """Return the index at which the motion before `stop` started from a static image.

        Returns None unless it started less than `MAX_TRANSITION_S` before `stop`.
        """
        stop_s = self.edges_s[stop.index]
        window = self.slice_frames(stop_s - MAX_TRANSITION_S - MIN_STATIC_DURATION_S, stop_s)
        threshold = max(0.05 * stop.change, MAX_STATIC_CHANGE)
        moving = window.start + np.flatnonzero(self.change[window] > threshold)
        preceding = np.append(max(window.start - 1, 0), moving[:-1])
        onsets = moving[self.edges_s[moving] - self.edges_s[preceding] >= MIN_STATIC_DURATION_S]
        if len(onsets) and stop_s - self.edges_s[onsets[-1]] < MAX_TRANSITION_S:
            return int(onsets[-1])
        return None

    def _is_abrupt_stop(self, stop: MotionStop, end: int) -> bool:
        """Return whether the change drops immediately, and at most an overlay moves until `end`."""
        index, stop_s = stop.index, self.edges_s[stop.index]
        if end == index + 1:
            return True
        initial_end = self.slice_frames(stop_s, stop_s + MIN_HOLD_DURATION_S).stop
        initial = slice(index + 1, min(max(initial_end, index + 4), end))
        held_trimmed = compute_median(self.trimmed_change[index + 1 : end])
        held_change = compute_median(self.change[index + 1 : end])
        max_initial = 0.2 * min(stop.trimmed_change, 1)
        if stop.is_fast and compute_median(self.trimmed_change[initial]) < max_initial:
            max_trimmed = min(0.03 * stop.trimmed_change, 0.008)
            return bool(held_trimmed < max_trimmed and held_change < 0.5 * stop.change)
        reference = min(stop.change, self.change[index - 1 : index + 1].max())
        initial_ratio = compute_median(self.change[initial]) / reference
        return bool(
            held_trimmed < 0.005
            and initial_ratio < (0.55 if held_change < 0.04 * reference else 0.22)
            and held_change < 0.2 * reference
        )

    def _find_frame_on_cadence(self, stop: MotionStop, held_index: int) -> int | None:
        """Return the index of a small change about one frame interval after `held_index`, if any.

        Where repeats pad a low frame rate, only its timing identifies such a change as a new frame.
        """
        limits_s = self.edges_s[held_index] + stop.frame_interval_s * np.array([0.6, 1.6])
        window = self.slice_frames(*limits_s)
        threshold = max(0.03 * stop.trimmed_change, MAX_STATIC_CHANGE)
        moving = window.start + np.flatnonzero(self.trimmed_change[window] > threshold)
        return next((index for index in moving.tolist() if index > held_index + 1), None)

    def _mark_stop_candidates(self) -> BoolArray:
        """Return a mask of the moving frames before a lasting drop in change or a timestamp gap."""
        is_candidate = np.append(np.diff(self.edges_s[:-1]) > MIN_HOLD_DURATION_S, True)
        for change in (self.change, self.trimmed_change):
            following = np.array([np.roll(change, -offset) for offset in (1, 2, 3)])
            median, minimum = np.sort(following, axis=0)[1], following[:2].min(axis=0)
            is_candidate |= (median < 0.5 * change) & (minimum < 0.45 * change)
        return np.asarray(is_candidate & (self.change > MIN_MOTION_CHANGE) & ~self.is_cut)

    def _measure_preceding_motion(self, index: int) -> MotionStop | None:
        """Characterise the motion up to frame `index`; None unless it was sustained until then."""
        edges_s, stop_s = self.edges_s, self.edges_s[index]
        window = self.slice_frames(stop_s - 2 * MOTION_WINDOW_S, stop_s)
        start = window.start + np.flatnonzero(self.is_cut[window]).max(initial=-1) + 1
        new = start + np.flatnonzero(self.change[start : index + 1] > 0.2 * self.change[index])
        first_in_window = np.searchsorted(edges_s[new], stop_s - MOTION_WINDOW_S)
        new = new[min(first_in_window, max(len(new) - 3, 0)) :]
        if len(new) < (2 if start < 2 else 3):
            return None
        change = compute_median(self.change[new])
        min_change = max(MIN_MOTION_CHANGE, self.change[index] / 8)
        if not min_change < change < 2.2 * self.change[new[-2:]].max():
            return None
        interval_s = compute_median(np.diff(edges_s[new]))
        stop = MotionStop(index, change, compute_median(self.trimmed_change[new]), interval_s)
        # Key frames and mouse clicks are sporadic, so slow motion must fill most of the window.
        recent_s = max(edges_s[max(start, 1) - 1], stop_s - MOTION_WINDOW_S)
        recent = self.slice_frames(recent_s, stop_s)
        moving_s = np.sum(self.change[recent] > 0.1 * change) * min(interval_s, MIN_HOLD_DURATION_S)
        is_continuous = moving_s > 0.5 * (stop_s - edges_s[recent.start - 1])
        is_steady = (stop.is_fast or len(new) > 4) and is_continuous
        return stop if is_steady or stop.trimmed_change > 3 * MIN_FAST_CHANGE else None
