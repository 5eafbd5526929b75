"""`--fast`: where to sample a long video, and how to find the freezes that samples fall into."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vqa_rmu.analysis.builder import AnalyzedClip
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.detection.frame_stats import FrameStatsTable
from vqa_rmu.detection.holds import MAX_STATIC_CHANGE
from vqa_rmu.intervals import subtract_intervals, sum_durations
from vqa_rmu.types import FloatArray

SAMPLE_COUNT = 16
SAMPLE_DURATION_S = 1.0
MIN_DURATION_S = 2 * SAMPLE_COUNT
"""A video up to this long is analyzed in full."""
MAX_EARLY_FRACTION = 0.45
"""A sample may start early by this fraction of its part, to start at a key frame. Samples are then
less than a tenth of the video apart, so every interval of that length is sampled."""
EDGE_DURATION_S = 0.6
"""The duration of a sample's start or end, over which its frame-to-frame change is measured."""

EventScanner = Callable[[float, float], PlaybackEvents | None]
"""Decodes the interval (start_s, end_s) and returns its events, or None if it has no frames."""


class SamplePosition(NamedTuple):
    """Where a sample should start, and the range in which it may."""

    target_s: float
    earliest_s: float
    latest_s: float


def iter_sample_positions(start_s: float, duration_s: float) -> Iterator[SamplePosition]:
    """Yield a position at the middle of each of `SAMPLE_COUNT` equal parts of the interval."""
    part_s = duration_s / SAMPLE_COUNT
    for index in range(SAMPLE_COUNT):
        middle_s = start_s + (index + 0.5) * part_s
        earliest_s = max(middle_s - MAX_EARLY_FRACTION * part_s, start_s + 1)
        yield SamplePosition(middle_s, earliest_s, middle_s + part_s / 2)


def merge_sample_events(
    samples: Sequence[AnalyzedClip], start_s: float, scan_events: EventScanner
) -> PlaybackEvents:
    """Concatenate the events of `samples`, and mark those that lie inside a freeze as frozen.

    A sample inside a freeze looks like static content; only the freeze's onset distinguishes them.
    So where motion stops between two samples, the interval between them is scanned.

    Args:
        samples: The samples in time order, analyzed with `needs_events`.
        start_s: The start of the interval that was sampled.
        scan_events: Detects the events of an interval between samples.
    """
    start_changes, end_changes = np.stack([_measure_edge_changes(each) for each in samples], axis=1)
    is_static = start_changes.min(axis=1) < MAX_STATIC_CHANGE
    is_frozen, merged = False, []
    for index, sample in enumerate(samples):
        events = sample.events
        assert events
        if not is_static[index] or events.blank:
            is_frozen = False
        elif index == 0:
            is_frozen = _is_frozen_since(start_s, sample, scan_events)
            if not is_frozen and not is_static.all():
                first_moving = int(is_static.argmin())
                is_frozen = _is_frozen_until(
                    samples[first_moving - 1], samples[first_moving], scan_events
                )
        elif (start_changes[index] < 0.15 * end_changes[index - 1] - MAX_STATIC_CHANGE / 3).any():
            is_frozen = _is_frozen_since(samples[index - 1].start_s, sample, scan_events)
        else:
            previous = samples[index - 1]
            is_frozen = (is_frozen or _has_frozen_end(previous)) and _is_same_image(
                previous, sample
            )
        frozen = events.analyzed if is_frozen else events.frozen
        merged.append(
            replace(events, frozen=frozen, static=subtract_intervals(events.static, frozen))
        )
    return PlaybackEvents.concatenate(merged)


def _get_stats(sample: AnalyzedClip) -> FrameStatsTable:
    assert sample.pipeline.stats_recorder
    return sample.pipeline.stats_recorder.get_table()


def _measure_edge_changes(sample: AnalyzedClip) -> FloatArray:
    """Return `change` and `trimmed_change` (columns) at the sample's start and end (rows)."""
    stats = _get_stats(sample)
    is_start = stats.time_s < sample.start_s + EDGE_DURATION_S
    is_end = stats.time_s >= stats.time_s[-1] - EDGE_DURATION_S
    changes = stats.change, stats.trimmed_change
    return np.array(
        [[np.quantile(change[mask], 0.8) for change in changes] for mask in (is_start, is_end)],
        float,
    )


def _is_frozen_since(start_s: float, sample: AnalyzedClip, scan_events: EventScanner) -> bool:
    """Return whether a scan from `start_s` finds a freeze that extends into `sample`."""
    events = scan_events(start_s, sample.end_s)
    return events is not None and sum_durations(events.frozen, sample.start_s) > EDGE_DURATION_S / 2


def _is_frozen_until(static: AnalyzedClip, moving: AnalyzedClip, scan_events: EventScanner) -> bool:
    """Return whether the way that motion resumes by `moving` shows that `static` was frozen."""
    events = scan_events(static.start_s, moving.end_s + 1)
    return events is not None and sum_durations(events.frozen, end_s=static.end_s) > 0


def _has_frozen_end(sample: AnalyzedClip) -> bool:
    return bool(sample.events and sum_durations(sample.events.frozen, sample.end_s - 0.1))


def _is_same_image(earlier: AnalyzedClip, later: AnalyzedClip) -> bool:
    """Compare the last frame of `earlier` with the first frame of `later`."""
    before, after = _get_stats(earlier), _get_stats(later)
    luma_difference = abs(before.mean_luma[-1] - after.mean_luma[0])
    return bool(luma_difference + abs(before.contrast[-1] - after.contrast[0]) < 2)
