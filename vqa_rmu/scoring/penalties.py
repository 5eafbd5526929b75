"""Decides what playback events cost.

Every instant of a video is *scored* by the network, *penalized* as a stall, or *exempt* from both.
The network sees only scored time, so no model has to learn that a black frame is bad.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.detection.events import MAX_CARD_DURATION_S, PlaybackEvents
from vqa_rmu.intervals import (
    Interval,
    Intervals,
    is_within,
    merge_intervals,
    subtract_intervals,
    sum_durations,
)
from vqa_rmu.scoring.record import format_interval, format_timecode
from vqa_rmu.types import FloatArray

MAX_EXEMPT_EDGE_S = 5.0
"""This much blank time is exempt at the start of a video, and again at its end."""
MAX_EXEMPT_INTERIOR_S = 2.0
MAX_EXEMPT_SAMPLED_S = 0.5
"""The longest intentional blank inside a video, and inside a `--fast` sample."""
MIN_BLANK_SPACING_S = 3.0
"""A cut to black counts as intentional only if no other blank is this close."""
MIN_STALL_S = 0.6
"""A stall counts as at least this long, because the interruption itself is most of the harm."""
EDGE_TOLERANCE_S = 0.1
STALL_WEIGHT = 1.6
"""The weight of a penalized second, relative to a scored one. It puts any video that is half
stalled under 2.6. The three QoE studies give a stalled second a weight of 1.4 to 2.2."""
JUDDER_SEVERITY = 0.15
"""The fraction of an interval with judder that is penalized."""
MAX_DESCRIBED_INTERVALS = 3


@dataclass(frozen=True)
class StallPenalty:
    """The penalized and exempt intervals of one video."""

    blank: Intervals
    """The penalized blank intervals, including audio that continues after the last frame."""
    frozen: Intervals
    exempt: Intervals
    end_s: float
    """The end of the scored timeline: after the last frame if trailing audio is penalized."""
    leading_s: float = 0.0
    """The penalized duration of audio before the first frame."""
    weight: float = STALL_WEIGHT
    min_stall_s: float = MIN_STALL_S

    def compute_fraction(self, penalized_s: FloatArray, scored_s: FloatArray) -> FloatArray:
        """Return the weighted fraction of time that is penalized, for `apply_penalty`."""
        weighted_s = self.weight * penalized_s
        return np.asarray(weighted_s / np.maximum(weighted_s + scored_s, 1e-9))


def apply_penalty(scores: FloatArray, fraction: FloatArray, min_score: float) -> FloatArray:
    """Move `scores` by `fraction` of their distance to `min_score`."""
    return scores + fraction * (min_score - scores)


def compute_penalty(
    analysis: VideoAnalysis, events: PlaybackEvents, *, has_ended: bool = True
) -> StallPenalty:
    """Classify the blanks, freezes, fades and title cards in `events` as penalized or exempt.

    Args:
        analysis: The video.
        events: Its playback events.
        has_ended: False for a stream that continues, whose last blank is not a closing one.
    """
    sample_weight = analysis.sample_weight
    end_s = analysis.end_s + events.audio_after_s
    audio_only_s = events.audio_before_s + events.audio_after_s
    stalled_s = sample_weight * (sum_durations(events.blank) + sum_durations(events.frozen))
    is_mostly_stalled = stalled_s + audio_only_s > (analysis.duration_s + audio_only_s) / 2
    edge_s = 0 if is_mostly_stalled else MAX_EXEMPT_EDGE_S
    interior_s = MAX_EXEMPT_SAMPLED_S if analysis.is_sampled else MAX_EXEMPT_INTERIOR_S

    blanks = merge_intervals([*events.blank, (analysis.end_s, end_s)])
    intentional: list[Interval] = []
    for index, (start, end) in enumerate(blanks):
        is_tinted = sum_durations(events.tinted, start, end) > 0
        is_isolated = _is_isolated(blanks, index)
        if is_tinted and not is_isolated:
            continue
        if start <= events.analyzed[0][0] + EDGE_TOLERANCE_S:
            intentional.append((start, min(end, analysis.start_s - events.audio_before_s + edge_s)))
        elif has_ended and end >= events.analyzed[-1][1] - EDGE_TOLERANCE_S:
            intentional.append((max(start, end_s - edge_s), end))
        elif not is_mostly_stalled and end - start < interior_s + EDGE_TOLERANCE_S:
            fade_s = sum_durations(events.fades, start - EDGE_TOLERANCE_S, end + EDGE_TOLERANCE_S)
            if fade_s or (is_isolated and not is_tinted):
                intentional.append((start, end))
    unintended = subtract_intervals(blanks, merge_intervals(intentional))
    penalized = tuple((start, end) for start, end in unintended if end - start > 0.01)

    cards = [(start, end) for start, end in events.cards if end - start <= MAX_CARD_DURATION_S]
    exempt = subtract_intervals(merge_intervals([*blanks, *events.fades, *cards]), penalized)
    remaining_s = sample_weight * (sum_durations(events.analyzed) - sum_durations(exempt))
    if remaining_s < analysis.duration_s / 4:  # Too little else to score: keep cards and fades.
        exempt = subtract_intervals(blanks, penalized)
    return StallPenalty(
        blank=penalized,
        frozen=events.frozen,
        exempt=subtract_intervals(exempt, events.frozen),
        end_s=end_s if sum_durations(penalized, analysis.end_s) > 0 else analysis.end_s,
        leading_s=max(events.audio_before_s - edge_s, 0),
    )


def _is_isolated(blanks: Intervals, index: int) -> bool:
    pairs = pairwise(blanks[max(index - 1, 0) : index + 2])
    return all(later[0] - earlier[1] >= MIN_BLANK_SPACING_S for earlier, later in pairs)


def compute_format_1_penalty(analysis: VideoAnalysis, events: PlaybackEvents) -> StallPenalty:
    """Apply the rule of model format 1: only blank time past an allowance is penalized."""
    if analysis.is_sampled:  # A sample does not show the duration of its blank.
        return replace(compute_penalty(analysis, events), frozen=(), weight=1, min_stall_s=0)
    penalized = []
    for start, end in analysis.blanks:
        is_at_edge = (
            start <= analysis.start_s + EDGE_TOLERANCE_S or end >= analysis.end_s - EDGE_TOLERANCE_S
        )
        allowance_s = MAX_EXEMPT_EDGE_S if is_at_edge else MAX_EXEMPT_INTERIOR_S
        if end - start > allowance_s + EDGE_TOLERANCE_S:
            penalized.append((start + allowance_s, end))
    exempt = subtract_intervals(analysis.blanks, penalized)
    return StallPenalty(tuple(penalized), (), exempt, analysis.end_s, weight=1, min_stall_s=0)


def compute_severity(events: PlaybackEvents, times_s: FloatArray) -> FloatArray:
    """Return the penalized fraction at each of the sorted `times_s`, while frames are shown.

    It is the frozen fraction of the frame or `JUDDER_SEVERITY`, whichever is larger.
    """
    severity = JUDDER_SEVERITY * is_within(events.judder, times_s)
    for start_s, end_s, area in events.partial_freezes:
        inside = slice(*np.searchsorted(times_s, (start_s, end_s)))
        severity[inside] = np.maximum(severity[inside], area)
    return np.asarray(severity)


def describe_penalty(penalty: StallPenalty, events: PlaybackEvents, sample_weight: float) -> str:
    """Return the text for a record's `message`, or "" if nothing was penalized."""
    video_end_s = penalty.end_s - events.audio_after_s
    has_trailing_audio = (
        events.audio_after_s > 0 and penalty.end_s > events.analyzed[-1][1] + EDGE_TOLERANCE_S
    )
    trailing_audio = [(video_end_s, penalty.end_s)] if has_trailing_audio else []
    intervals_by_label = {
        "blank (black or flat)": subtract_intervals(penalty.blank, trailing_audio),
        "frozen": penalty.frozen,
        "partly frozen": merge_intervals(map(tuple, events.partial_freezes[:, :2].tolist())),
        "judder": events.judder,
    }
    notes = []
    for label, intervals in intervals_by_label.items():
        if intervals:
            times = ", ".join(
                format_interval(*each) for each in intervals[:MAX_DESCRIBED_INTERVALS]
            )
            if (omitted_count := len(intervals) - MAX_DESCRIBED_INTERVALS) > 0:
                times += f" and {omitted_count} more"
            notes.append(
                f"{label} for {sample_weight * sum_durations(intervals):.1f} s, at {times}"
            )
    if penalty.leading_s:
        notes.append(f"the sound starts {events.audio_before_s:.1f} s before the picture")
    if has_trailing_audio:
        notes.append(
            f"the picture ends at {format_timecode(video_end_s)}, "
            f"but the sound runs on to {format_timecode(penalty.end_s)}"
        )
    return "; ".join(notes)
