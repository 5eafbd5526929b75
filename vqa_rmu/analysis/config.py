"""What to compute for a video."""

from dataclasses import dataclass, field

from vqa_rmu.extractors.config import (
    PUBLISHED_PREPROCESSING,
    PreprocessingConfig,
)
from vqa_rmu.video.options import ReadOptions


@dataclass(frozen=True)
class AnalysisConfig:
    """The input of an analysis, apart from the video. `Model.create_analysis_config` makes one."""

    feature_sets: tuple[str, ...]
    columns: tuple[str, ...] | None = None
    """The columns to compute from those sets, or None for all."""
    preprocessing: PreprocessingConfig = PUBLISHED_PREPROCESSING
    read: ReadOptions = field(default_factory=ReadOptions)
    needs_events: bool = False
    """Whether to detect blanks, freezes, cuts and motion."""
    device: str = "cpu"
    """Where the networks of `vision` and `backbone` run: a torch device, or `unix:` and the socket
    path of an inference server. With "cpu", ONNX Runtime runs `vision`."""
