"""Builds a `VideoAnalysis` from feature pipelines, for files and streams alike."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqa_rmu.analysis.result import ContentSample, VideoAnalysis
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.extractors.pipeline import FeaturePipeline
from vqa_rmu.extractors.table import FORMAT_COLUMNS, FeatureTable
from vqa_rmu.intervals import Interval
from vqa_rmu.types import FloatArray


@dataclass(frozen=True, eq=False)
class AnalyzedClip:
    """Consecutive frames that went through one pipeline: a file, a sample or a stream's window."""

    pipeline: FeaturePipeline
    start_s: float
    end_s: float
    events: PlaybackEvents | None = None
    is_window: bool = False
    """Whether `pipeline` also holds rows outside the clip, which must be left out."""
    content_samples: Sequence[ContentSample] = ()


def build_analysis(
    clips: Sequence[AnalyzedClip],
    start_s: float,
    end_s: float,
    *,
    feature_fps: float | None = None,
    **fields: Any,
) -> VideoAnalysis:
    """Concatenate the rows and blank intervals of `clips`.

    Args:
        clips: The clips in time order. At least one has a feature row.
        start_s: The start of the interval that the clips represent.
        end_s: The end of that interval.
        feature_fps: Replaces the nominal frame rate in the `fps` column.
        **fields: The fields of `VideoAnalysis` that do not come from the pipelines.
    """
    rows: list[FloatArray] = []
    times_s: list[float] = []
    repeat_counts: list[int] = []
    subsecond_rows: list[tuple[float, FloatArray]] = []
    blanks: list[Interval] = []
    for clip in clips:
        pipeline = clip.pipeline
        selected, first_s, last_s = slice(None), -np.inf, np.inf
        if clip.is_window:
            selected = _find_rows(pipeline.times_s, clip.start_s, clip.end_s)
            first_s, last_s = pipeline.times_s[selected.start], clip.end_s
        rows += pipeline.rows[selected]
        times_s += pipeline.times_s[selected]
        repeat_counts += pipeline.repeat_counts[selected]
        subsecond_rows += [item for item in pipeline.subsecond_rows if first_s <= item[0] < last_s]
        blanks += [
            blank
            for blank in pipeline.trimmer.get_blank_intervals(clip.end_s)
            if not clip.is_window or blank[1] > clip.start_s
        ]
    values = np.array(rows)
    if feature_fps is not None:
        for row in (*values, *(row for _, row in subsecond_rows)):
            row[FORMAT_COLUMNS.index("fps")] = feature_fps
    return VideoAnalysis(
        features=FeatureTable(clips[0].pipeline.columns, values),
        times_s=np.array(times_s, float),
        repeat_counts=np.array(repeat_counts),
        subsecond_rows=tuple(subsecond_rows),
        blanks=tuple(blanks),
        content_samples=tuple(sample for clip in clips for sample in clip.content_samples),
        start_s=start_s,
        duration_s=end_s - start_s,
        **fields,
    )


def _find_rows(times_s: Sequence[float], start_s: float, end_s: float) -> slice:
    """Return the rows that overlap the interval, or else the nearest one."""
    first = max(bisect(times_s, start_s) - 1, 0)
    return slice(first, max(bisect(times_s, end_s - 0.01), first + 1))
