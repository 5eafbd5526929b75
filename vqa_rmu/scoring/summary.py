"""Computes the values of a record's fields, which `builder.build_record` turns into a `Score`."""

from itertools import pairwise
from typing import Any

import numpy as np

from vqa_rmu.analysis.result import MAX_LISTED_GAP_S
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.intervals import TOLERANCE_S, Interval, Intervals, sum_durations
from vqa_rmu.model.inference import Predictor
from vqa_rmu.model.model import Model
from vqa_rmu.scoring.causes import merge_causes
from vqa_rmu.scoring.content import summarize_content
from vqa_rmu.scoring.penalties import describe_penalty
from vqa_rmu.scoring.record import Cause, Shot, TimelinePoint, get_rating_word
from vqa_rmu.scoring.segments import (
    SegmentTable,
    compute_mos,
    find_dominant_causes,
    select_interval,
)
from vqa_rmu.scoring.timeline import Timeline, compute_timeline
from vqa_rmu.types import BoolArray, FloatArray

RecordFields = dict[str, Any]
"""Keyword arguments of `Score`."""

MAX_BAD_INTERVAL_COUNT = 10
BYTES_PER_KILOBIT = 125


def summarize_video(segments: SegmentTable) -> RecordFields:
    """Return the fields of a whole video's record."""
    analysis, events, end_s = segments.analysis, segments.events, segments.penalty.end_s
    quality_fields = _summarize_segments(segments, compute_mos(segments), end_s)
    event_fields = summarize_events(events, (-np.inf, np.inf), analysis.sample_weight)
    shots: tuple[Shot, ...]
    if analysis.is_sampled:
        shots = ()
    elif events.cuts_s:
        boundaries_s = [analysis.start_s, *events.cuts_s, end_s]
        shots = tuple(_score_shot(segments, *interval) for interval in pairwise(boundaries_s))
    else:
        mos, motion, causes = (
            quality_fields["mos"],
            event_fields["motion"],
            quality_fields["causes"],
        )
        shots = (Shot(round(analysis.start_s, 3), round(end_s, 3), mos or 0, motion or 0, causes),)
    duration_s = end_s - analysis.start_s
    trailing_audio_s = duration_s - analysis.duration_s
    audio_only_s = events.audio_before_s + events.audio_after_s
    notes = describe_penalty(segments.penalty, events, analysis.sample_weight)
    return {
        **summarize_status(analysis.damage, notes),
        **_summarize_format(segments),
        **quality_fields,
        **event_fields,
        **summarize_content(segments),
        "blank_s": round((event_fields["blank_s"] or 0) + audio_only_s, 3),
        "duration_s": round(duration_s, 3),
        "looked_at_s": round(min(analysis.looked_at_s, analysis.duration_s) + trailing_audio_s, 3),
        "shot_count": len(shots) or None,
        "shots": shots,
    }


def summarize_shot(segments: SegmentTable, shot: Shot, video: RecordFields) -> RecordFields:
    """Return the fields of a `--per-shot` record.

    Args:
        segments: The whole video.
        shot: One of `video["shots"]`.
        video: The result of `summarize_video(segments)`.
    """
    if video["shot_count"] == 1:
        return video
    interval, duration_s = (shot.start_s, shot.end_s), round(shot.end_s - shot.start_s, 3)
    quality_fields = _summarize_segments(select_interval(segments, *interval), shot.mos, shot.end_s)
    return {
        "status": video["status"],
        "message": video["message"] if video["status"] == "partial" else "",
        **_summarize_format(segments),
        **quality_fields,
        **summarize_events(segments.events, interval),
        **summarize_content(segments, interval),
        "causes": merge_causes((*shot.causes, *quality_fields["causes"])),
        "motion": shot.motion,
        "duration_s": duration_s,
        "looked_at_s": duration_s,
        "shot_count": video["shot_count"],
        "shots": (shot,),
    }


def summarize_series(
    times_s: FloatArray, table: FeatureTable, predictor: Predictor
) -> RecordFields:
    """Return the fields for a quality trace, or for one video's rows of a feature table."""
    model, starts_s = predictor.model, times_s - times_s[0]
    last_step_s = np.diff(starts_s)[-1] if len(starts_s) > 1 else 1
    duration_s = round(float(starts_s[-1] + last_step_s), 3)
    values = table.select_columns(model.columns)
    if model.input_kind == "traces":
        prediction = predictor.predict_sequence(values)
    else:
        prediction = predictor.predict_clip(values)
    timeline = Timeline(
        starts_s=starts_s,
        ends_s=np.append(starts_s[1:], duration_s),
        quality=prediction.quality,
        appraisal=prediction.appraisal[-len(values) :],
        memories=prediction.memories[:, -len(values) :],
        cause_logits=np.empty((len(values), 0)),
    )
    return {
        "status": "ok",
        "duration_s": duration_s,
        "looked_at_s": duration_s,
        **_summarize_mos(model.compute_mos(prediction.appraisal), model, model.normalizer(values)),
        **_summarize_timeline(timeline, model, np.ones(len(values), bool)),
    }


def summarize_status(damage: str, notes: str) -> RecordFields:
    """Return `status` and `message`, given what could not be read and what was penalized."""
    message = "; ".join(filter(None, [damage, notes]))
    return {"status": "partial" if damage else "ok", "message": message}


def summarize_events(
    events: PlaybackEvents, interval: Interval, sample_weight: float = 1
) -> RecordFields:
    """Return the motion, flicker, blanks and freezes within `interval`."""
    analyzed_s = sum_durations(events.analyzed, *interval)
    displacement = _sum_values(events.displacements, *interval)
    return {
        "motion": round(displacement / analyzed_s, 4) if analyzed_s else 0,
        "flicker": round(_sum_values(events.flicker, *interval) / max(analyzed_s, 1), 2),
        "blank_s": round(sample_weight * sum_durations(events.blank, *interval), 3),
        "frozen_s": round(sample_weight * sum_durations(events.frozen, *interval), 3),
        "blanks": _clip_intervals(events.blank, *interval),
        "freezes": _clip_intervals(events.frozen, *interval),
    }


def _summarize_format(segments: SegmentTable) -> RecordFields:
    """Return the fields that describe the file, and so are the same for each of its shots."""
    analysis = segments.analysis
    kilobits = analysis.size_bytes / BYTES_PER_KILOBIT
    return {
        "width": analysis.width,
        "height": analysis.height,
        "fps": round(analysis.fps, 3 if analysis.fps > 1 else 6),
        "size_bytes": analysis.size_bytes or None,
        "bitrate_kbps": round(kilobits / (analysis.file_duration_s or np.inf), 1) or None,
        "video_kbps": round(analysis.video_kbps, 1) or None,
        "fingerprint": analysis.fingerprint,
    }


def _summarize_segments(segments: SegmentTable, mos: float, end_s: float) -> RecordFields:
    timeline, partition = compute_timeline(segments, end_s), segments.partition
    # Only the start of a long gap between frames is listed.
    row_indices = np.searchsorted(segments.analysis.times_s, timeline.starts_s + 0.5, side="right")
    offsets_in_row = np.arange(len(row_indices)) - np.searchsorted(row_indices, row_indices)

    is_in_worst_second = partition.second_indices == timeline.quality.argmin()
    is_counted = partition.scored_s + partition.penalized_s > TOLERANCE_S
    worst_index = np.where(is_in_worst_second & is_counted, segments.quality, np.inf).argmin()
    best_index = np.where(partition.scored_s > TOLERANCE_S, segments.quality, -np.inf).argmax()
    worst_at_s, best_at_s = partition.midpoints_s[[worst_index, best_index]].round(3).tolist()
    return {
        **_summarize_mos(mos, segments.model, segments.row_inputs[segments.scored_rows]),
        **_summarize_timeline(timeline, segments.model, offsets_in_row < MAX_LISTED_GAP_S),
        "worst_at_s": worst_at_s,
        "best_at_s": best_at_s,
    }


def _summarize_mos(mos: float, model: Model, inputs: FloatArray) -> RecordFields:
    """Return `mos` with its word and, for a calibrated model, its interval and percentile."""
    fields: RecordFields = {"mos": round(mos, 3), "word": get_rating_word(mos, model.scale)}
    if model.calibration:
        half_width = model.calibration.compute_half_width(inputs)
        bounds = np.clip([mos - half_width, mos + half_width], *model.scale)
        fields["mos_low"], fields["mos_high"] = bounds.round(3).tolist()
        fields["percentile"] = round(model.calibration.compute_percentile(mos), 1)
    return fields


def _summarize_timeline(timeline: Timeline, model: Model, is_listed: BoolArray) -> RecordFields:
    bad_intervals = timeline.find_bad_intervals(model.scale)
    # The causes of the whole video come first, then those of only its bad intervals.
    causes: dict[str, Cause] = {}
    for group in (timeline.find_causes(slice(None)), *(each.causes for each in bad_intervals)):
        for cause in group:
            causes.setdefault(cause.name, cause)
    columns = timeline.starts_s, timeline.quality, timeline.appraisal, *timeline.memories
    points = np.column_stack(columns)[is_listed]
    return {
        "causes": tuple(causes.values()),
        "worst": timeline.find_worst_interval(),
        "worst_quality": round(float(timeline.quality[is_listed].min()), 3),
        "bad_stretches": bad_intervals[:MAX_BAD_INTERVAL_COUNT],
        "timeline": tuple(TimelinePoint(*point) for point in points.round(3).tolist()),
    }


def _score_shot(segments: SegmentTable, start_s: float, end_s: float) -> Shot:
    shot_segments = select_interval(segments, start_s, end_s)
    displacement = _sum_values(segments.events.displacements, start_s, end_s)
    return Shot(
        start_s=round(start_s, 3),
        end_s=round(end_s, 3),
        mos=round(compute_mos(shot_segments), 3),
        motion=round(displacement / (end_s - start_s), 4),
        causes=find_dominant_causes(shot_segments),
    )


def _sum_values(samples: FloatArray, start_s: float, end_s: float) -> float:
    """Sum the values of the (time, value) rows of `samples` that lie in an interval."""
    return float(samples[slice(*np.searchsorted(samples[:, 0], (start_s, end_s))), 1].sum())


def _clip_intervals(intervals: Intervals, start_s: float, end_s: float) -> tuple[Interval, ...]:
    return tuple(
        (round(max(start, start_s), 3), round(min(end, end_s), 3))
        for start, end in intervals
        if start < end_s and end > start_s
    )
