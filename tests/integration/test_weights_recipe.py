"""Runs every stage of the bundled models' recipe at a tiny size."""

from dataclasses import replace
from itertools import count, islice

import cv2
import numpy as np
import pytest
from media import DATA_DIRECTORY, blur_frames, create_natural_frames, requires_data, write_video

import vqa_rmu
from vqa_rmu.extractors.vision import network, vision2
from vqa_rmu.extractors.vision.torch_network import load_network
from vqa_rmu.training.trainer import TrainingSchedule
from weights.recipe import data, extraction
from weights.recipe.__main__ import STAGES
from weights.recipe.config import Config, ExtractionConfig, QualityConfig, VisionConfig
from weights.recipe.synthesis.clip import read_clip, to_frame
from weights.recipe.vision.train import compute_columns

pytestmark = requires_data


def write_study(directory, labels_path, suffix, column_count=2):
    """Write two files in each fold, with synthetic ratings that fall with blur."""
    directory.mkdir(parents=True, exist_ok=True)
    rows = ["name,mos"]
    for fold in range(data.FOLD_COUNT):
        names = (f"{n}{suffix}" for n in count() if data.get_fold(str(n)) == fold)
        for name, sigma in zip(islice(names, 2), (0.2, 3), strict=True):
            frames = blur_frames(create_natural_frames(20)[4 * fold :][:2], sigma)
            if suffix == ".jpg":
                cv2.imwrite(str(directory / name), cv2.cvtColor(frames[0], cv2.COLOR_YUV2BGR_I420))
            else:
                write_video(directory / name, frames)
            rows.append(f"{name},{4 - sigma / 2 - fold / 20}" + ",0.1" * (column_count - 2))
    labels_path.write_text("\n".join(rows))


@pytest.fixture
def config(tmp_path, monkeypatch):
    root, media, lists = tmp_path / "data", tmp_path / "media", tmp_path / "data" / "rated-lists"
    lists.mkdir(parents=True)
    for name in ("rated-tables", "qoe", "source-clips", "source-pictures", "other-clips"):
        (root / name).symlink_to(DATA_DIRECTORY / name)
    write_study(media / "konvid-150k-b", lists / "konvid_150k_b.csv", ".mp4")
    write_study(media / "koniq-10k", lists / "koniq_10k.csv", ".jpg", column_count=6)
    write_study(media / "biq2021", media / "biq2021" / "labels.csv", ".jpg")
    write_study(root / "rated-stills", root / "rated-stills" / "labels.csv", ".mp4")
    (media / "vaq700").symlink_to(media / "konvid-150k-b")
    monkeypatch.setenv("VQA_RMU_DATA", str(root))
    monkeypatch.setenv("VQA_RMU_MEDIA", str(media))
    short = TrainingSchedule(1, 3, 1e-3)
    schedules = dict.fromkeys(
        ("memory_schedule", "layer_schedule", "joint_schedule", "cause_schedule"), short
    )
    return Config(
        job_count=1,
        work_directory=tmp_path / "work",
        output_directory=tmp_path,
        extraction=ExtractionConfig(
            group_count=3,
            hard_group_count=1,
            overlay_group_count=1,
            enhancement_group_count=1,
            max_files=8,
            backbone_interval=1000,
        ),
        vision=VisionConfig(schedule=short, text_schedule=short),
        quality=replace(
            QualityConfig(width=16, folds=(("default", (2,)), ("accurate", (2,)))), **schedules
        ),
    )


def test_the_recipe_builds_both_models_and_resumes(config):
    for run_stage in STAGES.values():
        run_stage(config)
    for name, sets in (("default", {"vision"}), ("accurate", {"vision", "backbone"})):
        model = vqa_rmu.load_model(config.output_directory / f"{name}.safetensors")
        assert set(model.feature_sets) - set(extraction.ANALYSIS_CONFIG.feature_sets) == sets
        assert model.about["figures"]["konvid_150k_b"]["n"] == 2
        assert np.linalg.matrix_rank(model.network.weights["cell.U"], rtol=1e-5) > 1

    # The exported graph gives, from pixels, the columns that the quality networks trained on.
    ((sample,), *_) = extraction.load_groups(config, "konvid_150k_b")
    clip = read_clip(data.get_media_directory() / "konvid-150k-b" / sample.name, 2)
    inputs = vision2.prepare_inputs(to_frame(clip.frames[-1]))
    exported = network.run_network(config.output_directory / "vision2.onnx", inputs)
    assert exported == pytest.approx(compute_columns(config, [sample])[0][0].numpy(), abs=0.02)
    compute_batch = load_network(config.output_directory / "vision2.safetensors", "cpu")
    assert compute_batch([inputs])[0] == pytest.approx(exported, abs=1e-3)

    def list_shards():
        return {path: path.stat().st_mtime_ns for path in config.work_directory.glob("*/*")}

    shards = list_shards()
    (missing := config.work_directory / "samples" / "biq2021-00000").unlink()
    STAGES["extraction"](config)
    assert {path for path, time in list_shards().items() if time != shards[path]} == {missing}
