"""Aggregates segments into seconds, and finds the intervals of low quality among them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vqa_rmu.intervals import TOLERANCE_S, find_runs
from vqa_rmu.scoring.causes import CAUSE_NAMES, select_causes
from vqa_rmu.scoring.penalties import apply_penalty
from vqa_rmu.scoring.record import Cause, QualityInterval
from vqa_rmu.scoring.segments import SegmentTable
from vqa_rmu.types import BoolArray, FloatArray

BAD_INTERVAL_DROP = 0.11
"""A second is bad if it is this fraction of the scale below the 80th percentile of the video."""
PEAK_DROP = 0.275
"""It is also bad if it is this far below the best second, for videos with few good seconds."""


@dataclass(frozen=True)
class Timeline:
    """The scores of each second, or of each step of a trace."""

    starts_s: FloatArray
    ends_s: FloatArray
    quality: FloatArray
    appraisal: FloatArray
    memories: FloatArray
    """Two rows for an RMU, and none for other cells."""
    cause_logits: FloatArray
    """One row per second. NaN for a second that is exempt or was not analyzed."""

    def find_causes(self, seconds: slice) -> tuple[Cause, ...]:
        """Return the causes that apply to at least half the duration of `seconds`."""
        logits, durations_s = (
            self.cause_logits[seconds],
            self.ends_s[seconds] - self.starts_s[seconds],
        )
        is_known = ~np.isnan(logits).any(axis=1)
        if not logits[is_known].size:
            return ()
        return select_causes(logits[is_known], durations_s[is_known].clip(TOLERANCE_S))

    def find_bad_intervals(self, scale: tuple[float, float]) -> tuple[QualityInterval, ...]:
        """Return the intervals that are markedly worse than the rest, worst first."""
        quality, scale_range = self.quality, scale[1] - scale[0]
        typical = np.sort(quality)[int(0.8 * (len(quality) - 1) + 0.5)]
        threshold = max(
            typical - BAD_INTERVAL_DROP * scale_range, quality.max() - PEAK_DROP * scale_range
        )
        runs = sorted(self._find_runs(quality < threshold), key=lambda run: quality[run].min())
        return tuple(map(self._summarize_run, runs))

    def find_worst_interval(self) -> QualityInterval:
        """Return the seconds around the worst one that are in the lowest third of the range."""
        worst_index = int(self.quality.argmin())
        threshold = self.quality[worst_index] + np.ptp(self.quality) / 3
        runs = self._find_runs(self.quality <= threshold)
        return self._summarize_run(next(run for run in runs if run.stop > worst_index))

    def _summarize_run(self, run: slice) -> QualityInterval:
        return QualityInterval(
            start_s=round(float(self.starts_s[run][0]), 3),
            end_s=round(float(self.ends_s[run][-1]), 3),
            quality=round(float(self.quality[run].mean()), 3),
            causes=self.find_causes(run),
        )

    def _find_runs(self, mask: BoolArray) -> list[slice]:
        """Return the runs of `mask`, split wherever time between two seconds was not analyzed."""
        gaps = np.flatnonzero(self.starts_s[1:] > self.ends_s[:-1] + 0.1) + 1
        return [
            slice(*bounds)
            for run in find_runs(mask)
            for bounds in pairwise(
                [run.start, *gaps[(gaps > run.start) & (gaps < run.stop)], run.stop]
            )
        ]


def compute_timeline(segments: SegmentTable, end_s: float) -> Timeline:
    """Aggregate `segments` by second. The last second ends at `end_s`."""
    starts_s = segments.partition.second_starts_s
    appraisal, memories = _compute_appraisal(segments)
    return Timeline(
        starts_s=starts_s,
        ends_s=np.minimum(starts_s + 1, np.append(starts_s[1:], end_s)),
        quality=_compute_quality(segments),
        appraisal=appraisal,
        memories=memories,
        cause_logits=_select_cause_logits(segments),
    )


def _compute_quality(segments: SegmentTable) -> FloatArray:
    """Return the mean quality of each second. An exempt second repeats the previous one."""
    partition, second_count = segments.partition, len(segments.partition.second_starts_s)
    durations_s = partition.scored_s + partition.penalized_s
    totals_s = partition.sum_by_second(durations_s)
    quality = partition.sum_by_second(durations_s * segments.quality) / totals_s.clip(1e-9)
    known_indices = np.flatnonzero(totals_s > TOLERANCE_S)
    if not len(known_indices):
        return np.full(second_count, segments.appraisal[-1])
    # Leading exempt seconds have no previous one, and take the first known value.
    previous = (np.searchsorted(known_indices, np.arange(second_count), side="right") - 1).clip(0)
    return np.asarray(quality[known_indices[previous]])


def _compute_appraisal(segments: SegmentTable) -> tuple[FloatArray, FloatArray]:
    """Return the penalized running score and the memories at the end of each second."""
    partition, penalty, model = segments.partition, segments.penalty, segments.model
    scored_s = partition.sum_by_second(partition.scored_s).cumsum()
    penalized_s = partition.sum_by_second(partition.penalized_s).cumsum()
    last_step = len(segments.appraisal) - 1
    steps = (np.ceil(scored_s - TOLERANCE_S).astype(int) - 1).clip(0, last_step)
    steps[-1] = last_step

    def sum_recent(cumulative_s: FloatArray) -> FloatArray:
        return cumulative_s - np.pad(cumulative_s, (model.horizon_steps, 0))[: len(cumulative_s)]

    # A recent stall lowers the running score in full, however long playback was good before it.
    fraction = np.maximum(
        penalty.compute_fraction(penalized_s + penalty.leading_s, scored_s),
        penalty.compute_fraction(sum_recent(penalized_s), sum_recent(scored_s)),
    )
    appraisal = apply_penalty(segments.appraisal[steps], fraction, model.scale[0])
    return appraisal, segments.memories[:, steps]


def _select_cause_logits(segments: SegmentTable) -> FloatArray:
    """Return, for each second, the logits of the segment that lowers its quality most."""
    second_indices = segments.partition.second_indices
    second_count = len(segments.partition.second_starts_s)
    # The deficit is cubed because a brief severe distortion is noticed more than a long mild one.
    costs = segments.weights * ((segments.model.scale[1] - segments.quality) ** 3 + 1e-3)
    order = np.lexsort((costs, second_indices))
    order = order[costs[order] > 1e-6]
    costliest = order[np.diff(second_indices[order], append=second_count) > 0]
    logits = np.full((second_count, len(CAUSE_NAMES)), np.nan)
    logits[second_indices[costliest]] = segments.cause_logits[costliest]
    return logits
