"""Stage 1: measures every rated file and synthetic clip, up to the parts that are trained."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.extractors import backbone, brisque, presentation, videval
from vqa_rmu.extractors.config import MODEL_PREPROCESSING
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.pipeline import FeaturePipeline
from vqa_rmu.extractors.table import SHORT_SIDE, FeatureTable
from vqa_rmu.extractors.vision.network import run_network
from vqa_rmu.extractors.vision.vision2 import GRID_SIZE, prepare_inputs
from vqa_rmu.types import FloatArray, Image
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.reader import open_video
from weights.recipe import data
from weights.recipe.config import Config
from weights.recipe.shards import read_shard, write_shards
from weights.recipe.synthesis.clip import from_rgb, to_frame
from weights.recipe.synthesis.groups import (
    SEVERITY_NAMES,
    Group,
    GroupKind,
    create_enhancement_group,
    create_group,
    create_hard_group,
    create_overlay_group,
)
from weights.recipe.synthesis.sources import read_image

MOTION_COLUMNS = videval.COLUMNS[30:35]
MOTION_SPREAD_COLUMNS = videval.COLUMNS[51:54]
TABLE_COLUMNS = (
    *(SHORT_SIDE, *brisque.COLUMNS, *videval.COLUMNS[54:57]),
    *(*MOTION_COLUMNS, *MOTION_SPREAD_COLUMNS),
)
"""The BRISQUE and TLVQM columns that the rated tables have and that earn their time."""
HANDCRAFTED_COLUMNS = (*TABLE_COLUMNS, *presentation.COLUMNS)
ANALYSIS_CONFIG = AnalysisConfig(
    ("brisque", "videval", "presentation"), HANDCRAFTED_COLUMNS, MODEL_PREPROCESSING
)
SYNTHETIC = "synthetic"
SHARD_SIZES = {
    **{"konvid_150k_b": 40, "live_in_the_wild": 250, "koniq_10k": 500, "biq2021": 500},
    SYNTHETIC: 25,
}


@dataclass
class Sample:
    """One video, photograph or synthetic clip. Each array has a row for each second."""

    name: str
    handcrafted: FloatArray
    regions: Image
    """(seconds, regions, values): the frozen MobileNet's statistics, then the histograms."""
    backbone_images: list[Image]
    """The inputs of the large backbone; empty if it is not to see this sample."""
    rating: float = np.nan
    # The other fields are for synthetic clips.
    parent: int = 0
    references: tuple[int, ...] = ()
    severities: FloatArray = field(default_factory=lambda: np.zeros(len(SEVERITY_NAMES)))
    text_shares: Image = field(default_factory=lambda: np.zeros(GRID_SIZE**2))
    source_kind: str = ""
    group_kind: GroupKind | None = None


def run_extraction(config: Config) -> None:
    from weights.recipe.vision.export import BACKBONE_INPUTS, export_module, load_mobilenet

    if not _get_graph_path(config).exists():
        config.work_directory.mkdir(parents=True, exist_ok=True)
        export_module(load_mobilenet(), BACKBONE_INPUTS, _get_graph_path(config))
    write_shards(
        config.job_count,
        {path: task for s in SHARD_SIZES for path, task in list_tasks(config, s).items()},
    )


def list_tasks(config: Config, study: str) -> dict[Path, Callable[[], object]]:
    """Return the path and the task of each shard of `study`."""
    size, directory = SHARD_SIZES[study], config.work_directory / "samples"
    if study == SYNTHETIC:
        items: Sequence[object] = range(len(_list_group_factories(config)))
        extract: Callable[..., list[list[Sample]]] = _extract_groups
    else:
        paths = [path for path in data.read_ratings(study) if not data.is_test_file(study, path)]
        items, extract = paths[: config.extraction.max_files], partial(_extract_files, study)
    return {
        directory / f"{study}-{start:05}": partial(extract, config, items[start : start + size])
        for start in range(0, len(items), size)
    }


def load_groups(config: Config, study: str) -> list[list[Sample]]:
    """Return the samples of `study`. A rated file is a group of one."""
    return [group for path in list_tasks(config, study) for group in read_shard(path)]


def _get_graph_path(config: Config) -> Path:
    return config.work_directory / "mobilenet.onnx"


def _extract_files(study: str, config: Config, paths: Sequence[Path]) -> list[list[Sample]]:
    groups = []
    for index, path in enumerate(paths):
        if path.suffix.lower() == ".jpg":
            # The quality networks train on this fold of the photographs alone.
            is_used = data.get_fold(path.name) == data.VALIDATION_FOLD
            with_backbone = is_used and index % config.extraction.backbone_interval == 0
            frame = to_frame(from_rgb(read_image(path)))
            sample = _measure_frames(config, path.name, [frame], 25, with_backbone)
        else:
            with open_video(str(path)) as reader:
                frames = reader.iter_frames(0, np.inf)
                sample = _measure_frames(config, path.name, frames, reader.nominal_fps, True)
        if sample:
            sample.rating = data.read_ratings(study)[path]
            groups.append([sample])
    return groups


def _list_group_factories(config: Config) -> list[Callable[[tuple[int, int]], Group]]:
    """Return the function that creates each synthetic group from its seed."""
    return [
        *[create_group] * config.extraction.group_count,
        *[create_hard_group] * config.extraction.hard_group_count,
        *[create_overlay_group] * config.extraction.overlay_group_count,
        *[create_enhancement_group] * config.extraction.enhancement_group_count,
    ]


def _extract_groups(config: Config, indices: Sequence[int]) -> list[list[Sample]]:
    groups, factories = [], _list_group_factories(config)
    for index in indices:
        group, samples = factories[index]((config.seed, index)), []
        with_backbone = index % config.extraction.backbone_interval == 0
        for variant in group.variants:
            clip = variant.clip
            frames = [to_frame(planes, k / clip.fps) for k, planes in enumerate(clip.frames)]
            if sample := _measure_frames(config, str(index), frames, clip.fps, with_backbone):
                sample.parent, sample.references = variant.parent, variant.references
                sample.source_kind, sample.group_kind = group.source_kind, group.kind
                sample.severities = np.array([variant.severities.get(n, 0) for n in SEVERITY_NAMES])
                if variant.text_mask is not None:
                    mask, size = variant.text_mask.astype(np.float32), (GRID_SIZE, GRID_SIZE)
                    sample.text_shares = cv2.resize(
                        mask, size, interpolation=cv2.INTER_AREA
                    ).ravel()
                samples.append(sample)
        if len(samples) == len(group.variants):  # A blank variant has no features.
            groups.append(samples)
    return groups


def _measure_frames(
    config: Config, name: str, frames: Iterable[Frame], fps: float, with_backbone: bool
) -> Sample | None:
    """Return None if every frame is blank."""
    sampled: dict[int, Frame] = {}
    pipeline = FeaturePipeline(
        ANALYSIS_CONFIG,
        fps,
        BoundedExecutor(),
        on_sample=lambda context: sampled.update({context.second: context.frame}),
    )
    for frame in frames:
        pipeline.add_frame(frame)
    pipeline.finish(frame.time_s + 1 / fps)
    if not sampled:
        return None
    regions, images = [], []
    for time_s in pipeline.times_s:
        second = round(time_s - pipeline.times_s[0])
        sampled_frame = sampled[max((s for s in sampled if s <= second), default=min(sampled))]
        inputs = prepare_inputs(sampled_frame)
        graph_inputs = {"image": inputs["image"], "pooling": inputs["pooling"]}
        statistics = run_network(_get_graph_path(config), graph_inputs)
        regions.append(np.hstack([statistics, inputs["histograms"][0]]))
        images += [backbone.prepare_image(sampled_frame)] if with_backbone else []
    handcrafted = FeatureTable(pipeline.columns, np.array(pipeline.rows)).select_columns(
        HANDCRAFTED_COLUMNS
    )
    return Sample(name, handcrafted, np.array(regions, np.float16), images)
