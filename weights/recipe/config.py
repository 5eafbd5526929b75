"""The configuration of each stage of the recipe."""

from dataclasses import dataclass, field
from pathlib import Path

from vqa_rmu.batch.resources import get_cpu_count
from vqa_rmu.files import get_cache_directory, get_weights_path
from vqa_rmu.training.trainer import TrainingSchedule


@dataclass(frozen=True)
class ExtractionConfig:
    group_count: int = 2525
    """Groups of synthetic variants, with 6.6 clips in each on average."""
    hard_group_count: int = 450
    """Further groups, of the distortions that are hardest to see."""
    overlay_group_count: int = 600
    """Further groups, of severe distortions with and without overlaid text."""
    enhancement_group_count: int = 250
    """Further groups, of edits that must not raise a score. They train the quality network only."""
    max_files: int | None = None
    """Of each rated study."""
    backbone_interval: int = 16
    """The large backbone is slow, so it sees one in this many groups and photographs."""


@dataclass(frozen=True)
class VisionConfig:
    schedule: TrainingSchedule = TrainingSchedule(8, 300, 2e-3, weight_decay=0.15)
    batch_sizes: tuple[int, int, int] = (80, 26, 12)
    """Synthetic clips, KonIQ-10k and BIQ2021."""
    splice_share: float = 0.25
    """Of the clips with one distortion, this share has it in a band of the frame only."""
    input_dropout: float = 0.15
    dropout: float = 0.15
    text_schedule: TrainingSchedule = TrainingSchedule(1, 5000, 2e-3, weight_decay=0.1)
    text_dropout: float = 0.1


@dataclass(frozen=True)
class QualityConfig:
    width: int = 320
    hidden_size: int = 32
    memory_schedule: TrainingSchedule = TrainingSchedule(1, 4000, 6e-3)
    """Pre-training of the RMU."""
    layer_schedule: TrainingSchedule = TrainingSchedule(1, 2400, 4e-3, weight_decay=0.35)
    """Pre-training of the first layer."""
    joint_schedule: TrainingSchedule = TrainingSchedule(1, 120, 1e-4, has_relative_rate=True)
    cause_schedule: TrainingSchedule = TrainingSchedule(1, 1200, 2e-2, weight_decay=0.25)
    input_noise: float = 0.8
    """The standard deviation of the noise on each normalized input, which acts as a ridge."""
    loss_weights: tuple[tuple[str, float], ...] = (
        *(("video", 12.0), ("table", 4.0), ("photograph", 1.2), ("scale", 0.3)),
        *(("ranking", 2.3), ("consistency", 4.0), ("source", 0.5), ("cause", 0.35)),
        *(("false alarm", 0.9), ("pooling", 0.8), ("stillness", 3.0)),
    )
    folds: tuple[tuple[str, tuple[int, ...]], ...] = (
        ("default", (4, 3, 2, 1)),
        ("accurate", (4,)),
    )
    """The cross-validation folds of each model. Fold 0 would hold out rows of the tables alone."""


@dataclass(frozen=True)
class Config:
    seed: int = 0
    job_count: int = field(default_factory=get_cpu_count)
    work_directory: Path = field(default_factory=lambda: get_cache_directory() / "recipe")
    output_directory: Path = field(default_factory=lambda: get_weights_path("default").parent)
    extraction: ExtractionConfig = ExtractionConfig()
    vision: VisionConfig = VisionConfig()
    quality: QualityConfig = QualityConfig()
    backbone_frame_count: int = 2
    """The large backbone sees this many seconds of each rated video."""
