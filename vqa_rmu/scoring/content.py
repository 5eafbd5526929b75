"""Computes the fields that describe what a video shows: text, bars, kinds of motion, `phash`."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np

from vqa_rmu.analysis.result import ContentSample, VideoAnalysis
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.intervals import TOLERANCE_S, Interval, is_within
from vqa_rmu.scoring.phash import PerceptualHasher
from vqa_rmu.scoring.segments import SegmentTable

TEXT_AREA_COLUMN = "vision2_text_area"
WHOLE_VIDEO = (-np.inf, np.inf)


def summarize_content(segments: SegmentTable, interval: Interval = WHOLE_VIDEO) -> dict[str, Any]:
    """Return the content fields of `interval`, without its blank time. None is not measured."""
    text_area = _compute_text_area(segments, interval)
    return {"text_area": text_area, **summarize_samples(segments.analysis, interval)}


def summarize_samples(analysis: VideoAnalysis, interval: Interval = WHOLE_VIDEO) -> dict[str, Any]:
    """Return the content fields that need no model."""
    samples = select_content_samples(analysis, interval)
    camera_motion, object_motion = _compute_speeds(samples, analysis.events)
    border_areas = sorted(sample.border_area for sample in samples)
    return {
        "border_area": round(border_areas[len(samples) // 2], 4) if samples else None,
        "camera_motion": camera_motion,
        "object_motion": object_motion,
        "phash": PerceptualHasher().add_samples(samples).compute_phash(),
    }


def select_content_samples(
    analysis: VideoAnalysis, interval: Interval = WHOLE_VIDEO
) -> list[ContentSample]:
    """Return the samples in `interval` that are not blank."""
    samples, blank = analysis.content_samples, analysis.events.blank if analysis.events else ()
    start, stop = (
        bisect_left(samples, time_s - TOLERANCE_S, key=attrgetter("time_s")) for time_s in interval
    )
    times_s = np.array([sample.time_s for sample in samples[start:stop]])
    return list(compress(samples[start:stop], ~is_within(blank, times_s)))


def _compute_speeds(
    samples: Sequence[ContentSample], events: PlaybackEvents | None
) -> tuple[float | None, float | None]:
    """Return the mean camera and object speeds, over the sample pairs within one shot."""
    if len(samples) < 2 or not events:
        return None, None
    times_s = np.array([sample.time_s for sample in samples])
    distances = np.array([(each.camera_distance, each.object_distance) for each in samples[1:]])
    boundaries = events.cuts_s, events.analyzed, events.blank
    boundaries_s = np.sort(np.concatenate([np.ravel(each) for each in boundaries]))
    is_continuous = np.diff(np.searchsorted(boundaries_s, times_s, side="right")) == 0
    is_measured = is_continuous & ~np.isnan(distances[:, 0])
    if not (duration_s := np.diff(times_s)[is_measured].sum()):
        return None, None
    camera_speed, object_speed = (distances[is_measured].sum(axis=0) / duration_s).round(4).tolist()
    return camera_speed, object_speed


def _compute_text_area(segments: SegmentTable, interval: Interval) -> float | None:
    """Return the mean of `TEXT_AREA_COLUMN` over time, or None if the model does not read it."""
    partition = segments.partition
    if TEXT_AREA_COLUMN not in segments.rows.columns:
        return None
    selected = partition.find_segments(*interval)
    is_shown = ~is_within(segments.events.blank, partition.midpoints_s[selected])
    durations_s = (partition.ends_s[selected] - partition.starts_s[selected]) * is_shown
    if not durations_s.any():
        return None
    areas = segments.rows[TEXT_AREA_COLUMN][partition.row_indices[selected]]
    return round(float(np.average(areas, weights=durations_s)), 4)
