"""`SegmentTable -> Score`. Every new record is constructed by `build_record`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.errors import VideoError
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.model.inference import Predictor
from vqa_rmu.model.model import Model
from vqa_rmu.scoring.gates import CauseRule, Gates
from vqa_rmu.scoring.record import SHOT_COLUMNS, GateFailure, Score
from vqa_rmu.scoring.segments import SegmentTable, score_segments
from vqa_rmu.scoring.summary import RecordFields, summarize_series, summarize_shot, summarize_video
from vqa_rmu.types import FloatArray
from vqa_rmu.video.options import ReadSpec


@dataclass(frozen=True)
class RecordContext:
    """The parts of a record that come from the request, and not from the video."""

    path: str
    """The path as the record shows it, with credentials redacted."""
    read_spec: ReadSpec = field(default_factory=ReadSpec)
    gates: Gates = field(default_factory=Gates)
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The other cells of the video's manifest row."""


def build_record(
    fields: RecordFields,
    model: Model,
    context: RecordContext,
    *,
    shot_columns: Mapping[str, Any] | None = None,
    alarms: Iterable[GateFailure] = (),
) -> Score:
    """Construct a complete record, and evaluate its gates.

    Args:
        fields: The measured fields, from a function of `summary`.
        model: The model that scored the video.
        context: The request.
        shot_columns: The values of `SHOT_COLUMNS`, for the record of a shot.
        alarms: The gates that a stream failed while it ran. A failure of the same gate by the
            whole stream takes precedence.
    """
    score = Score(
        path=context.path,
        model=model.name,
        scale=model.scale,
        read_spec=context.read_spec,
        columns=_merge_columns(shot_columns or {}, context),
        **fields,
    )
    failures = {failure.rule: failure for failure in (*alarms, *context.gates.evaluate(score))}
    return replace(score, failures=tuple(failures.values())) if failures else score


def build_score(segments: SegmentTable, context: RecordContext) -> Score:
    """Return the record of a whole video."""
    return build_record(summarize_video(segments), segments.model, context)


def build_shot_scores(segments: SegmentTable, context: RecordContext) -> list[Score]:
    """Return one record per shot."""
    video = summarize_video(segments)
    return [
        build_record(
            summarize_shot(segments, shot, video),
            segments.model,
            context,
            shot_columns=dict(zip(SHOT_COLUMNS, (shot.start_s, shot.end_s, number), strict=True)),
        )
        for number, shot in enumerate(video["shots"], 1)
    ]


def build_series_score(
    times_s: FloatArray, table: FeatureTable, predictor: Predictor, context: RecordContext
) -> Score:
    """Return the record of a quality trace, or of one video's rows of a feature table."""
    return build_record(summarize_series(times_s, table, predictor), predictor.model, context)


def build_error_score(error: Exception, model: Model, context: RecordContext) -> Score:
    """Return the record of an input that could not be scored."""
    return build_record({"status": "error", "message": str(error)}, model, context)


def score_analysis(
    outcome: VideoAnalysis | VideoError, predictor: Predictor, context: RecordContext
) -> list[Score]:
    """Return the records of one job: one, or one per shot if `context.read_spec.per_shot`."""
    if isinstance(outcome, VideoError):
        return [build_error_score(outcome, predictor.model, context)]
    segments = score_segments(outcome, predictor)
    if context.read_spec.per_shot:
        return build_shot_scores(segments, context)
    return [build_score(segments, context)]


def update_record(score: Score, context: RecordContext) -> Score:
    """Apply a resumed run's options, manifest columns and gates to a stored record.

    The record keeps its own path.
    """
    # A cause's failure quotes a confidence and times that CSV and Parquet lack, so it is reused.
    cause_rules = {str(rule) for rule in context.gates.rules if isinstance(rule, CauseRule)}
    stored = {failure.rule: failure for failure in score.failures if failure.rule in cause_rules}
    return replace(
        score,
        read_spec=context.read_spec,
        columns=_merge_columns(score.columns, context),
        failures=tuple(stored.get(each.rule, each) for each in context.gates.evaluate(score)),
    )


def _merge_columns(shot_columns: Mapping[str, Any], context: RecordContext) -> dict[str, Any]:
    names = SHOT_COLUMNS if context.read_spec.per_shot else ()
    return {**{name: shot_columns.get(name) for name in names}, **context.columns}
