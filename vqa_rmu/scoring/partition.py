"""The time axis of scoring: a partition of the video into segments.

Feature rows, penalized intervals, seconds and shots all have their own boundaries. A segment lies
within one of each, so every later result is a sum over segments.
"""

from dataclasses import dataclass, replace

import numpy as np

from vqa_rmu.analysis.result import TIMESTAMP_TOLERANCE_S, VideoAnalysis, count_seconds
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.intervals import TOLERANCE_S, compute_coverage, is_within, merge_intervals
from vqa_rmu.scoring.penalties import StallPenalty
from vqa_rmu.types import BoolArray, FloatArray, IntArray


@dataclass(frozen=True)
class Partition:
    """Segments in time order. Every array but `second_starts_s` has one element per segment."""

    starts_s: FloatArray
    ends_s: FloatArray
    row_indices: IntArray
    """The index of each segment's feature row."""
    scored_s: FloatArray
    """The duration for which the network sees the segment."""
    penalized_s: FloatArray
    """The duration that counts against the score. An exempt segment has neither duration."""
    is_frozen: BoolArray
    second_indices: IntArray
    """The index of each segment's second in `second_starts_s`."""
    second_starts_s: FloatArray

    @property
    def midpoints_s(self) -> FloatArray:
        return (self.starts_s + self.ends_s) / 2

    def find_segments(self, start_s: float, end_s: float) -> slice:
        """Return the segments that start in an interval, or else the next segment."""
        first, last = np.searchsorted(self.starts_s, np.array([start_s, end_s]) - TOLERANCE_S)
        return slice(first, max(last, first + 1))

    def select_segments(self, selected: slice, start_s: float) -> "Partition":
        """Return the `selected` segments, with their first second starting at `start_s`."""
        seconds, second_indices = np.unique(self.second_indices[selected], return_inverse=True)
        return Partition(
            starts_s=self.starts_s[selected],
            ends_s=self.ends_s[selected],
            row_indices=self.row_indices[selected],
            scored_s=self.scored_s[selected],
            penalized_s=self.penalized_s[selected],
            is_frozen=self.is_frozen[selected],
            second_indices=second_indices,
            second_starts_s=self.second_starts_s[seconds].clip(start_s),
        )

    def penalize_segments(self, severity: FloatArray) -> "Partition":
        """Return a copy in which the fraction `severity` of each scored duration is penalized."""
        moved_s = severity * self.scored_s
        return replace(
            self, scored_s=self.scored_s - moved_s, penalized_s=self.penalized_s + moved_s
        )

    def sum_by_second(self, values: FloatArray) -> FloatArray:
        """Sum per-segment `values` over each second."""
        return np.bincount(self.second_indices, values, len(self.second_starts_s)).astype(float)

    def list_scored_rows(self) -> tuple[IntArray, FloatArray]:
        """Return the network's input sequence: row indices, and the scored duration of each.

        If no time is scored, every segment counts in full.
        """
        has_scored_time = self.scored_s.sum() > TOLERANCE_S
        durations_s = self.scored_s if has_scored_time else self.ends_s - self.starts_s
        row_indices, durations_s = self.row_indices[durations_s > 0], durations_s[durations_s > 0]
        run_starts = np.flatnonzero(np.diff(row_indices, prepend=-1))
        return row_indices[run_starts], np.add.reduceat(durations_s, run_starts)


def partition_video(
    analysis: VideoAnalysis, events: PlaybackEvents, penalty: StallPenalty
) -> tuple[Partition, FeatureTable]:
    """Split the analyzed time into segments.

    Returns:
        The segments, and the feature rows that their `row_indices` refer to.
    """
    row_starts_s, rows = _stack_rows(analysis)
    # Paused screen content is not judder. Model format 1 (`min_stall_s` is 0) read it as measured.
    if "judder" in rows.columns and events.pauses and penalty.min_stall_s:
        is_paused = compute_coverage(events.pauses, row_starts_s) > 0
        rows.values[is_paused, rows.columns.index("judder")] = 0

    second_starts_s = _list_second_starts(analysis, events, penalty.end_s)
    analyzed = merge_intervals([*events.analyzed, (analysis.end_s, penalty.end_s)])
    boundaries = (
        *(analyzed, row_starts_s, second_starts_s),
        *(penalty.blank, penalty.frozen, penalty.exempt),
        *(events.cuts_s, events.judder, events.partial_freezes[:, :2]),
    )
    edges_s = np.unique(np.concatenate([np.ravel(times_s) for times_s in boundaries]).round(4))
    is_analyzed = is_within(analyzed, (edges_s[:-1] + edges_s[1:]) / 2)
    starts_s, ends_s = edges_s[:-1][is_analyzed], edges_s[1:][is_analyzed]
    midpoints_s = (starts_s + ends_s) / 2

    weights = np.where(midpoints_s < analysis.end_s, analysis.sample_weight, 1)
    durations_s = (ends_s - starts_s) * weights
    stalls = merge_intervals([*penalty.blank, *penalty.frozen])
    is_stalled = is_within(stalls, midpoints_s)
    # The appended 1 is a placeholder for the segments after the last stall.
    stall_durations_s = np.append(np.diff(np.reshape(stalls, (-1, 2))), 1)
    stall_indices = np.searchsorted(np.ravel(stalls), midpoints_s, side="right") // 2
    stall_factors = np.maximum(penalty.min_stall_s / stall_durations_s[stall_indices], 1)

    row_order = np.argsort(row_starts_s, kind="stable")
    row_ranks = np.searchsorted(row_starts_s[row_order], midpoints_s, side="right") - 1
    partition = Partition(
        starts_s=starts_s,
        ends_s=ends_s,
        row_indices=row_order[row_ranks.clip(0)],
        scored_s=durations_s * ~(is_stalled | is_within(penalty.exempt, midpoints_s)),
        penalized_s=is_stalled * durations_s * stall_factors,
        is_frozen=is_within(penalty.frozen, midpoints_s),
        second_indices=(np.searchsorted(second_starts_s, starts_s + TOLERANCE_S) - 1).clip(0),
        second_starts_s=second_starts_s,
    )
    return partition, rows


def _stack_rows(analysis: VideoAnalysis) -> tuple[FloatArray, FeatureTable]:
    """Return the start times and a copy of the per-second rows, then of the sub-second rows."""
    subsecond_starts_s = np.array([time_s for time_s, _ in analysis.subsecond_rows], float)
    parent_indices = (
        np.searchsorted(analysis.times_s, subsecond_starts_s + TIMESTAMP_TOLERANCE_S, "right") - 1
    )
    # The first sub-second row starts at its first frame, but replaces its parent from the start.
    is_first = np.diff(parent_indices, prepend=-1) > 0
    subsecond_starts_s[is_first] = analysis.times_s[parent_indices[is_first]]
    values = np.vstack([analysis.features.values, *(row for _, row in analysis.subsecond_rows)])
    starts_s = np.append(analysis.times_s, subsecond_starts_s)
    return starts_s, FeatureTable(analysis.features.columns, values)


def _list_second_starts(
    analysis: VideoAnalysis, events: PlaybackEvents, end_s: float
) -> FloatArray:
    """Return the times of the timeline's points: one per second, or one per `--fast` sample."""
    if analysis.is_sampled:
        sample_starts_s = [start_s for start_s, _ in events.analyzed]
        return np.array([*sample_starts_s, *np.arange(analysis.end_s, end_s)])
    second_count = count_seconds(end_s - analysis.start_s, analysis.fps)
    return analysis.start_s + np.arange(second_count, dtype=float)
