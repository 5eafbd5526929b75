"""Stage 4: trains each bundled model, once for each cross-validation fold and once on all folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch

from vqa_rmu.data.dataset import Dataset, RatedItem
from vqa_rmu.data.overlap import compute_training_digests
from vqa_rmu.evaluation.metrics import compute_metrics
from vqa_rmu.extractors.config import MODEL_PREPROCESSING
from vqa_rmu.extractors.registry import VERSIONS
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.model.checkpoint import save_model
from vqa_rmu.model.inference import Predictor
from vqa_rmu.model.model import Model
from vqa_rmu.training.normalization import fit_calibration
from vqa_rmu.training.trainer import use_seed
from vqa_rmu.types import FloatArray
from weights.recipe import data
from weights.recipe.config import Config
from weights.recipe.extraction import ANALYSIS_CONFIG
from weights.recipe.quality import inputs
from weights.recipe.quality.batches import build_training_data
from weights.recipe.quality.causes import fit_cause_head
from weights.recipe.quality.fit import fit_network
from weights.recipe.quality.losses import ScaleMap
from weights.recipe.quality.memory import pretrain_memory
from weights.recipe.shards import log_progress, read_shard, write_shards

DESCRIPTIONS = {
    "default": "the usual choice; costs little more than decoding",
    "accurate": "adds a large backbone, downloaded on first use; slower",
}
ADDED_SETS = {"default": ("vision",), "accurate": ("vision", "backbone")}
HORIZON_STEPS = 24
"""A little over the RMU's horizon, which leaves a long video the recency that viewers show."""
ANCHOR_COUNT = 384


@dataclass(frozen=True)
class FitResult:
    model: Model
    video_map: FloatArray
    """The slope and the offset that take KoNViD-150k-B's ratings to the common scale."""
    held_out: dict[str, FloatArray]
    """For each study, (items, 2): the prediction and the rating, on the common scale."""
    typical_inputs: FloatArray


def run_quality_training(config: Config, names: tuple[str, ...] = tuple(DESCRIPTIONS)) -> None:
    directory = config.work_directory / "quality"
    write_shards(
        config.job_count,
        {
            directory / "memory": partial(pretrain_memory, config),
            directory / "rows-default": partial(inputs.measure_studies, config),
        },
    )
    if "accurate" in names:
        rows = read_shard(directory / "rows-default")
        write_shards(
            config.job_count,
            {directory / "rows-accurate": partial(inputs.add_backbone_columns, config, rows)},
        )
    folds = {name: (None, *dict(config.quality.folds)[name]) for name in names}
    tasks: dict[Path, Callable[[], object]] = {
        directory / f"{name}-{fold}": partial(fit_fold, config, name, fold)
        for name in names
        for fold in folds[name]
    }
    write_shards(config.job_count, tasks)
    for name in names:
        final, *others = (read_shard(directory / f"{name}-{fold}") for fold in folds[name])
        model = _complete_model(name, final, others, read_shard(directory / f"rows-{name}"))
        save_model(model, config.output_directory / f"{name}.safetensors")
        log_progress(f"{name}: {model.about['cross_validation']}")


def fit_fold(config: Config, name: str, fold: int | None) -> FitResult:
    directory, columns = config.work_directory / "quality", inputs.COLUMNS[name]
    studies = inputs.select_unseen_samples(read_shard(directory / f"rows-{name}"))
    table = inputs.load_table_items()
    table_rows = np.vstack(
        [i.rows.select_columns(columns) for i in table if data.get_fold(i.name) != fold]
    )
    normalizer = inputs.fit_normalizer(columns, studies, table_rows)
    with use_seed(config.seed):
        training_data = build_training_data(studies, normalizer, fold)
        memory, pooling = read_shard(directory / "memory")
        module, objective = fit_network(training_data, memory, pooling, config.quality)
    with use_seed(config.seed):
        fit_cause_head(module, training_data, config.quality.cause_schedule)
        variants = training_data.groups.draw(ANCHOR_COUNT).inputs
        anchors = variants[range(ANCHOR_COUNT), torch.arange(ANCHOR_COUNT) % 5].half().double()
    sets = {each: VERSIONS[each] for each in (*ANALYSIS_CONFIG.feature_sets, *ADDED_SETS[name])}
    model = Model(
        normalizer,
        module.export_network(),
        (1, 5),
        HORIZON_STEPS,
        sets,
        preprocessing=MODEL_PREPROCESSING,
        anchors=anchors.numpy(),
    )
    predictor = Predictor(model)

    def predict_pairs(pairs: list[tuple[str, FloatArray, float]]) -> FloatArray:
        held = ((rows, mos) for item_name, rows, mos in pairs if data.get_fold(item_name) == fold)
        scored = [
            (model.compute_mos(predictor.predict_clip(rows).appraisal), mos) for rows, mos in held
        ]
        return np.reshape(scored, (-1, 2))

    held_out = {
        "tables": predict_pairs(
            [
                (i.name, i.rows.select_columns(columns), data.TO_COMMON_SCALE[i.content](i.mos))
                for i in table
            ]
        )
    }
    scale_maps = objective.video_map, cast(ScaleMap, objective.photograph_maps[0])
    for study, scale_map in zip(data.PIXEL_STUDIES, scale_maps, strict=False):
        convert = scale_map.requires_grad_(False).convert_ratings
        held_out[study] = predict_pairs(
            [
                (i.sample.name, i.rows, float(convert(torch.tensor(i.sample.rating))))
                for (i,) in studies[study]
            ]
        )
    offset, at_one = objective.video_map.convert_ratings(torch.tensor([0.0, 1.0])).tolist()
    rated = [training_data.videos, *training_data.photographs]
    typical = torch.cat([each.inputs.mean(dim=1)[:1500] for each in rated]).double().numpy()
    return FitResult(model, np.array([at_one - offset, offset]), held_out, typical)


def _complete_model(
    name: str, final: FitResult, folds: list[FitResult], studies: inputs.Studies
) -> Model:
    """Add the interval, from the rated videos' cross-validation errors, and the notes."""
    pooled = {s: np.vstack([fit.held_out[s] for fit in folds]) for s in final.held_out}
    table, columns = inputs.load_table_items(), final.model.columns
    ratings = np.array([data.TO_COMMON_SCALE[item.content](item.mos) for item in table])
    errors = np.subtract(*pooled[data.PIXEL_STUDIES[0]].T)
    items = [
        RatedItem(
            item.sample.name, item.sample.rating, "", FeatureTable(columns, item.rows.astype(float))
        )
        for study in data.PIXEL_STUDIES
        for (item,) in studies[study]
    ]
    video_count = len(studies[data.PIXEL_STUDIES[0]])
    about = {
        "use": DESCRIPTIONS[name],
        "trained_on": f"{video_count} rated videos, {len(items) - video_count} rated photographs, "
        f"{len(table)} rows of rated tables, 3 QoE studies",
        "video_map": final.video_map.round(3).tolist(),
        "cross_validation": {
            study: {"n": len(pairs), "srocc": round(compute_metrics(*pairs.T)["srocc"], 3)}
            for study, pairs in pooled.items()
        },
        **compute_training_digests(
            [Dataset((*table, *items), "video", (), (0, 100))], columns, None
        ),
    }
    calibration = fit_calibration(final.typical_inputs, ratings, errors)
    return replace(final.model, calibration=calibration, about=about)
