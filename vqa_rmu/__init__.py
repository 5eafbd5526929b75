"""Predict how people would rate a video, without a reference.

The public names are imported on first use, so importing the package loads no heavy dependency.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vqa_rmu.errors import DataError, ModelError, OutputError, UsageError, VideoError, VqaError

__version__ = "0.3.0"
__all__ = [
    "RMU",
    "Batch",
    "DataError",
    "LiveScorer",
    "Model",
    "ModelError",
    "OutputError",
    "RawFormat",
    "ReadOptions",
    "Score",
    "UsageError",
    "VideoError",
    "VqaError",
    "Watcher",
    "features",
    "load_model",
    "redact",
    "score",
    "score_many",
    "train",
]

if TYPE_CHECKING:
    from vqa_rmu.api import LiveScorer, features, score, score_many
    from vqa_rmu.batch.settings import Batch, Watcher
    from vqa_rmu.model.checkpoint import load_model
    from vqa_rmu.model.model import Model
    from vqa_rmu.model.torch_module import RMU
    from vqa_rmu.redaction import redact
    from vqa_rmu.scoring.record import Score
    from vqa_rmu.training.train import train
    from vqa_rmu.video.options import RawFormat, ReadOptions
else:
    _EXPORTS = {
        "api": ("LiveScorer", "features", "score", "score_many"),
        "batch.settings": ("Batch", "Watcher"),
        "model.checkpoint": ("load_model",),
        "model.model": ("Model",),
        "model.torch_module": ("RMU",),
        "redaction": ("redact",),
        "scoring.record": ("Score",),
        "training.train": ("train",),
        "video.options": ("RawFormat", "ReadOptions"),
    }

    def __getattr__(name: str) -> Any:
        for module_name, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"vqa_rmu.{module_name}"), name)
        raise AttributeError(f"module 'vqa_rmu' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
