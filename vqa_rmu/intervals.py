"""Arithmetic on time intervals, and conversion from per-frame masks to intervals."""

from bisect import bisect
from collections.abc import Iterable, Sequence

import numpy as np

from vqa_rmu.types import BoolArray, FloatArray

Interval = tuple[float, float]
"""The half-open range `[start_s, end_s)`."""
Intervals = Sequence[Interval]
"""Sorted, non-overlapping intervals, as `merge_intervals` returns them."""
TOLERANCE_S = 1e-3
"""Times that differ by no more than this are considered equal."""


def merge_intervals(intervals: Iterable[Interval]) -> tuple[Interval, ...]:
    """Return the sorted union of `intervals`, which may overlap and be in any order.

    Empty intervals are dropped, and gaps of up to `TOLERANCE_S` are closed.

    >>> merge_intervals([(3, 4), (0, 2), (1, 3), (6, 6)])
    ((0, 4),)
    """
    merged: list[Interval] = []
    for start_s, end_s in sorted(interval for interval in intervals if interval[1] > interval[0]):
        if merged and start_s <= merged[-1][1] + TOLERANCE_S:
            merged[-1] = merged[-1][0], max(merged[-1][1], end_s)
        else:
            merged.append((start_s, end_s))
    return tuple(merged)


def subtract_intervals(intervals: Intervals, excluded: Intervals) -> tuple[Interval, ...]:
    """Return the parts of `intervals` outside `excluded` that are longer than `TOLERANCE_S`.

    >>> subtract_intervals([(0.0, 5.0)], [(1.0, 2.0)])
    ((0.0, 1.0), (2.0, 5.0))
    """
    if not len(intervals):
        return ()
    edges_s = np.unique([*np.ravel(intervals), *np.ravel(excluded)])
    midpoints_s = (edges_s[:-1] + edges_s[1:]) / 2
    is_kept = is_within(intervals, midpoints_s) & ~is_within(excluded, midpoints_s)
    is_kept &= np.diff(edges_s) > TOLERANCE_S
    starts_s, ends_s = edges_s[:-1][is_kept].tolist(), edges_s[1:][is_kept].tolist()
    return merge_intervals(zip(starts_s, ends_s, strict=True))


def group_intervals(
    intervals: Intervals | FloatArray, max_gap_s: float, min_count: int
) -> tuple[Interval, ...]:
    """Return the extent of each group of closely spaced intervals.

    Args:
        intervals: Sorted `(start_s, end_s)` pairs, which may overlap.
        max_gap_s: Consecutive intervals are in one group if their gap is shorter than this.
        min_count: Groups with fewer intervals are omitted. At least 2.

    >>> group_intervals([(0, 1), (2, 3), (9, 10)], max_gap_s=2, min_count=2)
    ((0.0, 3.0),)
    """
    starts_s, ends_s = np.reshape(intervals, (-1, 2)).T
    return tuple(
        (float(starts_s[run.start]), float(ends_s[run.stop]))
        for run in find_runs(starts_s[1:] - ends_s[:-1] < max_gap_s)
        if run.stop - run.start + 1 >= min_count
    )


def is_within(intervals: Intervals, times_s: FloatArray) -> BoolArray:
    """Return a mask of the `times_s` that lie in one of `intervals`."""
    return np.asarray(np.searchsorted(np.ravel(intervals), times_s, side="right") % 2 == 1)


def sum_durations(intervals: Intervals, start_s: float = -np.inf, end_s: float = np.inf) -> float:
    """Return the total duration of `intervals` between `start_s` and `end_s`, in seconds.

    >>> sum_durations([(0, 2), (3, 6)], start_s=1, end_s=4)
    2.0
    """
    overlapping = intervals[bisect(intervals, start_s, key=max) : bisect(intervals, end_s, key=min)]
    return sum((min(end, end_s) - max(start, start_s) for start, end in overlapping), 0.0)


def compute_coverage(intervals: Intervals, starts_s: FloatArray) -> FloatArray:
    """Return the fraction of the second after each of `starts_s` that `intervals` cover."""
    edges_s = np.append(0, np.ravel(intervals))
    durations_s = np.diff(edges_s) * (np.arange(len(edges_s) - 1) % 2)
    cumulative_s = np.append(0, np.cumsum(durations_s))
    return np.asarray(
        np.interp(starts_s + 1, edges_s, cumulative_s) - np.interp(starts_s, edges_s, cumulative_s)
    )


def find_runs(mask: BoolArray) -> list[slice]:
    """Return a slice for each run of consecutive true values in the 1-D `mask`.

    >>> find_runs(np.array([True, True, False, True]))
    [slice(0, 2, None), slice(3, 4, None)]
    """
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    edges = (padded[1:] != padded[:-1]).nonzero()[0]
    return [slice(*pair) for pair in edges.reshape(-1, 2).tolist()]


def find_intervals(mask: BoolArray, edges_s: FloatArray) -> tuple[Interval, ...]:
    """Return the intervals in which a per-frame mask is true.

    Args:
        mask: One value per frame.
        edges_s: The start time of each frame, followed by the end time of the last.
    """
    return tuple((float(edges_s[run.start]), float(edges_s[run.stop])) for run in find_runs(mask))
