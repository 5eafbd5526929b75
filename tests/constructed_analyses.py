"""Analyses built from numbers, and a predictor whose scores can be computed by hand."""

import numpy as np

from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.model.inference import EncodedRows
from vqa_rmu.model.model import Model
from vqa_rmu.scoring.builder import RecordContext, build_score
from vqa_rmu.scoring.segments import score_segments

COLUMNS = ("quality", "blur_logit")
BLUR_THRESHOLD = 2.5
"""A row of lower quality has the cause `blur`."""


class IdentityNormalizer:
    columns = COLUMNS

    def __call__(self, values):
        return values


class MeanPredictor:
    """A row's quality is its first column, and the appraisal is the mean quality so far."""

    def __init__(self, **model_fields):
        defaults = {"scale": (1.0, 5.0), "horizon_steps": 100, "feature_sets": {}, "name": "mean"}
        self.model = Model(IdentityNormalizer(), None, **defaults | model_fields)

    def encode_rows(self, inputs):
        return EncodedRows(inputs, quality=inputs[:, 0], cause_logits=inputs[:, 1:])

    def compute_appraisal(self, _input_projection, quality, durations):
        edges = np.append(0, durations.cumsum())
        step_ends = np.arange(1, edges[-1] + 1 - 1e-6).clip(max=edges[-1])
        totals = np.interp(step_ends, edges, np.append(0, (quality * durations).cumsum()))
        return totals / step_ends, np.empty((0, len(step_ends)))


def create_row(quality):
    return np.array([quality, 3.0 if quality < BLUR_THRESHOLD else -3.0])


def create_analysis(qualities, events=None, **fields):
    """Return an analysis with one second for each of `qualities`.

    Args:
        qualities: The quality of each row.
        events: Fields of `PlaybackEvents`.
        **fields: Fields of `VideoAnalysis`.
    """
    duration_s = float(len(qualities))
    defaults = {
        "features": FeatureTable(COLUMNS, np.array([create_row(each) for each in qualities])),
        "times_s": np.arange(duration_s),
        "repeat_counts": np.ones(len(qualities), int),
        "start_s": 0.0,
        "duration_s": duration_s,
        "looked_at_s": duration_s,
        "width": 640,
        "height": 360,
        "fps": 25.0,
        "events": PlaybackEvents(**{"analyzed": ((0.0, duration_s),)} | (events or {})),
    }
    return VideoAnalysis(**defaults | fields)


def score_qualities(qualities, events=None, **fields):
    """Return the record of `create_analysis(qualities, events, **fields)`."""
    segments = score_segments(create_analysis(qualities, events, **fields), MeanPredictor())
    return build_score(segments, RecordContext("a.mp4"))


def list_cause_names(item):
    return [cause.name for cause in item.causes]
