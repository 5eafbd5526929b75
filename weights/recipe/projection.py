"""Stage 3: runs the large backbone on a subset of the samples, and fits its projection."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save

from vqa_rmu.extractors.backbone import COMPONENT_COUNT, PROJECTION_NAME, load_backbone
from vqa_rmu.files import write_atomically
from vqa_rmu.types import FloatArray, Image
from weights.recipe.config import Config
from weights.recipe.extraction import SHARD_SIZES, list_tasks
from weights.recipe.shards import read_shard, write_shards

PooledFeatures = dict[int, Image]
"""Of one sample, by second."""


def run_projection(config: Config) -> None:
    paths = [path for study in SHARD_SIZES for path in list_tasks(config, study)]
    write_shards(
        config.job_count, {_get_path(path): partial(_measure_shard, config, path) for path in paths}
    )
    samples = (sample for path in paths for sample in read_shard(_get_path(path)))
    features = np.array([row for sample in samples for row in sample.values()])
    mean, sd = features.mean(axis=0), features.std(axis=0) + 1e-4
    standardized = torch.tensor((features - mean) / sd)
    components = torch.linalg.eigh(standardized.T.cov()).eigenvectors.flip(1)[:, :COMPONENT_COUNT]
    tensors = {"mean": mean, "sd": sd, "components": components.half().contiguous().numpy()}
    write_atomically(config.output_directory / f"{PROJECTION_NAME}.safetensors", save(tensors))


def load_components(config: Config, study: str) -> list[dict[int, FloatArray]]:
    """Return the `backbone` columns of each sample of `study`, for the seconds that have them."""
    projection = load_file(config.output_directory / f"{PROJECTION_NAME}.safetensors")
    matrix = projection["components"].astype(np.float32) / projection["sd"][:, None]
    return [
        {second: (row - projection["mean"]) @ matrix for second, row in sample.items()}
        for path in list_tasks(config, study)
        for sample in read_shard(_get_path(path))
    ]


def _get_path(sample_path: Path) -> Path:
    return sample_path.parents[1] / "backbone" / sample_path.name


def _measure_shard(config: Config, path: Path) -> list[PooledFeatures]:
    torch.set_num_threads(1)
    compute_features, measured = load_backbone("cpu"), []
    for images in (sample.backbone_images for group in read_shard(path) for sample in group):
        count = min(len(images), config.backbone_frame_count)
        seconds = (int((index + 0.5) * len(images) / count) for index in range(count))
        batches = {second: [{"image": images[second]}] for second in seconds}
        measured.append({second: compute_features(batch)[0] for second, batch in batches.items()})
    return measured
