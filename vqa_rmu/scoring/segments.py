"""`VideoAnalysis -> SegmentTable`: runs the model over the segments of a video."""

from dataclasses import dataclass, replace

import numpy as np

from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.intervals import sum_durations
from vqa_rmu.model.inference import EncodedRows, Predictor
from vqa_rmu.model.model import Model
from vqa_rmu.scoring.causes import BLANK_CAUSE, CAUSE_NAMES, FREEZE_CAUSE, select_causes
from vqa_rmu.scoring.partition import Partition, partition_video
from vqa_rmu.scoring.penalties import (
    StallPenalty,
    apply_penalty,
    compute_format_1_penalty,
    compute_penalty,
    compute_severity,
)
from vqa_rmu.scoring.record import Cause
from vqa_rmu.types import FloatArray, IntArray

CERTAIN_LOGIT = 30.0
"""The logit of a cause that event detection established. Its negative rules a cause out."""


@dataclass(frozen=True)
class SegmentTable:
    """One model's scores for the segments of a video, or of one interval of it."""

    analysis: VideoAnalysis
    events: PlaybackEvents
    penalty: StallPenalty
    predictor: Predictor
    rows: FeatureTable
    """The feature rows that `partition.row_indices` refer to."""
    row_inputs: FloatArray
    """The normalized network input for each feature row."""
    encoded_rows: EncodedRows

    partition: Partition
    quality: FloatArray
    """The score of each segment alone, after penalties."""
    cause_logits: FloatArray
    """One row per segment, and one column for each of `CAUSE_NAMES`."""

    scored_rows: IntArray
    """The indices of the feature rows that the recurrent cell received, in order."""
    appraisal: FloatArray
    """The running score after each scored second, before penalties."""
    memories: FloatArray
    """The RMU's positive and negative memory (rows) after each scored second (columns)."""

    @property
    def model(self) -> Model:
        return self.predictor.model

    @property
    def weights(self) -> FloatArray:
        """The weight of each segment in the score."""
        return self.partition.scored_s + self.penalty.weight * self.partition.penalized_s


def score_segments(
    analysis: VideoAnalysis, predictor: Predictor, *, has_ended: bool = True
) -> SegmentTable:
    """Partition a video into segments, and score each one alone and all in sequence.

    Args:
        analysis: The video, analyzed with the configuration of `predictor.model`.
        predictor: The model, on its device.
        has_ended: False for the window of a stream that continues.
    """
    model, min_score = predictor.model, predictor.model.scale[0]
    events = analysis.events or PlaybackEvents(((analysis.start_s, analysis.end_s),))
    if model.uses_playback_events:
        penalty = compute_penalty(analysis, events, has_ended=has_ended)
    else:
        penalty = compute_format_1_penalty(analysis, events)
    partition, rows = partition_video(analysis, events, penalty)
    row_inputs = model.normalizer(rows.select_columns(model.columns))
    encoded_rows = predictor.encode_rows(row_inputs)

    # A stall has the lowest score, and only its own cause.
    is_stalled = partition.penalized_s > 0
    quality = np.where(is_stalled, min_score, encoded_rows.quality[partition.row_indices])
    predicted_logits = encoded_rows.cause_logits[partition.row_indices]
    cause_logits = np.full((len(quality), len(CAUSE_NAMES)), -CERTAIN_LOGIT)
    cause_logits[~is_stalled, : predicted_logits.shape[1]] = predicted_logits[~is_stalled]
    cause_logits[is_stalled & ~partition.is_frozen, CAUSE_NAMES.index(BLANK_CAUSE)] = CERTAIN_LOGIT

    # Judder and partial freezes penalize a fraction of a segment.
    severity = compute_severity(events, partition.midpoints_s) * (partition.scored_s > 0)
    has_freeze = (is_stalled & partition.is_frozen) | (severity > 0)
    cause_logits[has_freeze, CAUSE_NAMES.index(FREEZE_CAUSE)] = CERTAIN_LOGIT
    partition = partition.penalize_segments(severity)

    if model.uses_playback_events:
        scored_rows, durations_s = partition.list_scored_rows()
    else:
        scored_rows, durations_s = _list_format_1_rows(analysis)
    appraisal, memories = _appraise_rows(predictor, encoded_rows, scored_rows, durations_s)
    return SegmentTable(
        analysis=analysis,
        events=events,
        penalty=penalty,
        predictor=predictor,
        rows=rows,
        row_inputs=row_inputs,
        encoded_rows=encoded_rows,
        partition=partition,
        quality=apply_penalty(quality, severity, min_score),
        cause_logits=cause_logits,
        scored_rows=scored_rows,
        appraisal=appraisal,
        memories=memories,
    )


def select_interval(segments: SegmentTable, start_s: float, end_s: float) -> SegmentTable:
    """Return the segments of an interval, appraised as if they were the whole video."""
    selected = segments.partition.find_segments(start_s, end_s)
    partition = segments.partition.select_segments(selected, start_s)
    scored_rows, durations_s = partition.list_scored_rows()
    appraisal, memories = _appraise_rows(
        segments.predictor, segments.encoded_rows, scored_rows, durations_s
    )
    if _is_blank(partition, segments.events):
        appraisal = np.full_like(appraisal, segments.model.scale[0])
    return replace(
        segments,
        penalty=replace(segments.penalty, leading_s=0),
        partition=partition,
        quality=segments.quality[selected],
        cause_logits=segments.cause_logits[selected],
        scored_rows=scored_rows,
        appraisal=appraisal,
        memories=memories,
    )


def compute_mos(segments: SegmentTable) -> float:
    """Return the network's score, lowered by the weighted fraction of time that is penalized."""
    partition, penalty, model = segments.partition, segments.penalty, segments.model
    fraction = penalty.compute_fraction(
        partition.penalized_s.sum() + penalty.leading_s, partition.scored_s.sum()
    )
    network_mos = np.array(model.compute_mos(segments.appraisal))
    return float(apply_penalty(network_mos, fraction, model.scale[0]))


def find_dominant_causes(segments: SegmentTable) -> tuple[Cause, ...]:
    """Return the causes that apply to at least half of the weighted time."""
    if _is_blank(segments.partition, segments.events):
        return (Cause(BLANK_CAUSE, 1.0),)
    weights = segments.weights
    return select_causes(segments.cause_logits, weights) if weights.any() else ()


def _is_blank(partition: Partition, events: PlaybackEvents) -> bool:
    start_s, end_s = partition.starts_s[0], partition.ends_s[-1]
    return bool(sum_durations(events.blank, start_s, end_s) > 0.99 * (end_s - start_s))


def _appraise_rows(
    predictor: Predictor, rows: EncodedRows, indices: IntArray, durations_s: FloatArray
) -> tuple[FloatArray, FloatArray]:
    return predictor.compute_appraisal(
        rows.input_projection[indices], rows.quality[indices], durations_s
    )


def _list_format_1_rows(analysis: VideoAnalysis) -> tuple[IntArray, FloatArray]:
    """Return the input sequence of model format 1: one whole step per non-blank second."""
    _, row_indices = analysis.index_nonblank_seconds(max_repeat_count=None)
    unique_indices, counts = np.unique(row_indices, return_counts=True)
    row_count = max(len(analysis.times_s), 1)
    step_count = round(analysis.duration_s / row_count) if analysis.is_sampled else 1
    return unique_indices, counts * float(step_count)
