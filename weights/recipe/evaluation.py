"""Stage 5: scores the test fold from pixels, and notes the figures in the model files."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.evaluation.metrics import compute_metrics
from vqa_rmu.extractors.config import MODEL_PREPROCESSING
from vqa_rmu.model.checkpoint import BUNDLED_MODELS, load_model, save_model
from vqa_rmu.model.inference import Predictor
from vqa_rmu.model.model import Model
from vqa_rmu.scoring.builder import RecordContext, build_score
from vqa_rmu.scoring.segments import score_segments
from weights.recipe import data
from weights.recipe.config import Config
from weights.recipe.extraction import ANALYSIS_CONFIG
from weights.recipe.quality.batches import RARE_CAUSES
from weights.recipe.quality.inputs import COLUMNS
from weights.recipe.quality.train import ADDED_SETS
from weights.recipe.shards import log_progress, read_shard, write_shards

GOOD_RATING, GATE = 3.5, 2.6
SHARD_SIZE = 20


def run_evaluation(config: Config) -> None:
    videos, pictures = (measure_test_fold(config, study) for study in data.PIXEL_STUDIES[:2])
    for name in BUNDLED_MODELS:
        model = load_model(path := config.output_directory / f"{name}.safetensors")
        predictor = Predictor(model)
        scored = [
            [(build_score(score_segments(m, predictor), RecordContext("")), mos) for m, mos in each]
            for each in (videos, pictures)
        ]
        scores, ratings = np.array([(score.mos, mos) for score, mos in scored[1]]).T
        metrics = {
            "konvid_150k_b": _summarize_videos(model, scored[0]),
            "live_in_the_wild": {
                "n": len(pictures),
                "srocc": compute_metrics(scores, ratings)["srocc"],
            },
        }
        rounded = {s: {k: round(v, 3) for k, v in each.items()} for s, each in metrics.items()}
        accuracy = "SROCC {srocc:.2f} from pixels, on {n} held-out videos of KoNViD-150k-B"
        notes = {"accuracy": accuracy.format(**metrics["konvid_150k_b"]), "figures": rounded}
        save_model(replace(model, about={**model.about, **notes}), path)
        log_progress(f"{name}: {rounded}")


def measure_test_fold(config: Config, study: str) -> list[tuple[VideoAnalysis, float]]:
    """Return each file's measurements and rating. One pass serves both models."""
    ratings = data.read_ratings(study)
    paths = [path for path in ratings if data.is_test_file(study, path)]
    tasks = {
        config.work_directory / "evaluation" / f"{study}-{start:05}": partial(
            _measure_files, paths[start : start + SHARD_SIZE]
        )
        for start in range(0, len(paths), SHARD_SIZE)
    }
    write_shards(config.job_count, tasks)
    measured = (each for shard in tasks for each in read_shard(shard))
    return [(each, ratings[path]) for each, path in zip(measured, paths, strict=True)]


def _measure_files(paths: list[Path]) -> list[VideoAnalysis]:
    torch.set_num_threads(1)
    plan = AnalysisConfig(
        (*ANALYSIS_CONFIG.feature_sets, *ADDED_SETS["accurate"]),
        COLUMNS["accurate"],
        MODEL_PREPROCESSING,
        needs_events=True,
    )
    return [analyze_video(str(path), plan) for path in paths]


def _summarize_videos(model: Model, rated: list[tuple[vqa_rmu.Score, float]]) -> dict[str, float]:
    scores, lows, highs, ratings = np.array([(s.mos, s.mos_low, s.mos_high, m) for s, m in rated]).T
    common = np.polyval(model.about["video_map"], ratings).clip(*model.scale)
    good = [score for score, mos in rated if mos >= GOOD_RATING]
    causes = map(_list_causes, good)
    return {
        "n": len(rated),
        **{
            k: v
            for k, v in compute_metrics(scores, common).items()
            if k in ("srocc", "plcc", "rmse")
        },
        "bias": float(np.mean(scores - common)),
        "in_interval": float(np.mean((lows <= common) & (common <= highs))),
        "good_count": len(good),
        "good_under_gate": sum(not score.passes(GATE) for score in good),
        "good_with_rare_cause": sum(not names.isdisjoint(RARE_CAUSES) for names in causes),
    }


def _list_causes(score: vqa_rmu.Score) -> set[str]:
    """Return the causes that the record names anywhere."""
    intervals = [*score.bad_stretches, *filter(None, [score.worst])]
    lists = [score.causes, *(s.causes for s in intervals), *(shot.causes for shot in score.shots)]
    return {cause.name for causes in lists for cause in causes}
