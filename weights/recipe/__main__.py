"""Builds the bundled models: `python -m weights.recipe [STAGE...]`. Every stage can resume."""

import sys
from collections.abc import Callable

from vqa_rmu.errors import VqaError
from weights.recipe.config import Config
from weights.recipe.evaluation import run_evaluation
from weights.recipe.extraction import run_extraction
from weights.recipe.projection import run_projection
from weights.recipe.quality.train import run_quality_training
from weights.recipe.shards import log_progress
from weights.recipe.vision.train import run_vision_training

STAGES: dict[str, Callable[[Config], None]] = {
    "extraction": run_extraction,
    "vision": run_vision_training,
    "projection": run_projection,
    "quality": run_quality_training,
    "evaluation": run_evaluation,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(STAGES):
        sys.exit(f"no stage '{unknown.pop()}'; choose from {', '.join(STAGES)}")
    try:
        for name in names or STAGES:
            STAGES[name](Config())
            log_progress(f"{name}: done")
    except VqaError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
