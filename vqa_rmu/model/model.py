"""A trained model: its network, its preprocessing and its metadata."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.errors import ModelError
from vqa_rmu.extractors.config import PUBLISHED_PREPROCESSING, PreprocessingConfig
from vqa_rmu.model.calibration import Calibration
from vqa_rmu.model.network import Network
from vqa_rmu.model.preprocessing import Normalizer
from vqa_rmu.types import FloatArray
from vqa_rmu.video.options import ReadOptions

InputKind = Literal["video", "traces", "table"]
"""`video` is built-in features, extracted or read from a table. `table` is custom columns."""
INPUT_KIND_DESCRIPTIONS = {
    "video": "video features",
    "traces": "quality traces",
    "table": "custom table columns",
}


@dataclass(frozen=True)
class Model:
    """A trained model, as `load_model` and `train` return it.

    Attributes:
        normalizer: Maps raw feature rows to network inputs.
        network: The layers, with float64 NumPy weights.
        scale: The MOS range, to which scores are clipped.
        horizon_steps: The number of steps that one appraisal summarizes. See `compute_mos`.
        feature_sets: The version of each feature set that supplies `columns`. Empty unless
            `input_kind` is "video".
        input_kind: The kind of data that the model scores.
        step_s: The duration of one step. 0 makes each sample of a trace one step.
        preprocessing: The frame preprocessing that the model was trained with.
        uses_playback_events: Whether detected playback events affect the score. False for
            format 1, which penalizes only long blank intervals and so keeps its scores.
        is_mirrored: Whether lower ratings were better. The model then predicts
            `low + high - rating`.
        calibration: Supplies prediction intervals and percentile ranks.
        legacy_cause_weights: The separate cause network of formats 1 and 2. Later models have a
            cause head in `network`.
        anchors: Normalized rows from across the scale, on which fine-tuning preserves the scores.
        about: JSON metadata on the training data and the measured accuracy.
        name: The file's stem and digest, as reported in each record.
    """

    normalizer: Normalizer
    network: Network
    scale: tuple[float, float]
    horizon_steps: int
    feature_sets: Mapping[str, int]
    input_kind: InputKind = "video"
    step_s: float = 1.0
    preprocessing: PreprocessingConfig = PUBLISHED_PREPROCESSING
    uses_playback_events: bool = True
    is_mirrored: bool = False
    calibration: Calibration | None = None
    legacy_cause_weights: Mapping[str, FloatArray] = field(default_factory=dict)
    anchors: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    about: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the input columns."""
        return self.normalizer.columns

    def check_video_input(self) -> None:
        """Raise ModelError unless `input_kind` is "video"."""
        if self.input_kind != "video":
            description = INPUT_KIND_DESCRIPTIONS[self.input_kind]
            raise ModelError(f"{self.name} reads {description}, and cannot score a video")

    def create_analysis_config(self, read: ReadOptions | None = None) -> AnalysisConfig:
        """Return the configuration that extracts this model's inputs from a video.

        Raises:
            ModelError: `input_kind` is not "video".
        """
        self.check_video_input()
        return AnalysisConfig(
            tuple(self.feature_sets),
            self.columns,
            self.preprocessing,
            read or ReadOptions(),
            needs_events=True,
        )

    def compute_mos(self, appraisal: FloatArray) -> float:
        """Return the score of a whole sequence, given its running `appraisal` after each step.

        The final appraisal has the weight of `horizon_steps` steps. Each step beyond the horizon
        adds the appraisal that precedes it, so every part of a long video contributes.
        """
        horizon = self.horizon_steps
        earlier = appraisal[horizon - 1 : -1]
        return float((horizon * appraisal[-1] + np.sum(earlier)) / (horizon + len(earlier)))
