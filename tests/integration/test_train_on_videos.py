"""Training and fine-tuning on directories of rated videos."""

import json
import shutil
from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from media import blur_frames, create_natural_frames, map_planes, write_video
from studies import compute_relative_rmse, load_dataset, reduce_iterations, write_table

import vqa_rmu
from vqa_rmu.data.loader import DatasetLoader
from vqa_rmu.evaluation.protocols import predict_dataset
from vqa_rmu.extractors.config import MODEL_PREPROCESSING, PUBLISHED_PREPROCESSING
from vqa_rmu.model.inference import Predictor

STUDY_FRAME_SIZE = (192, 108)


@reduce_iterations()
def test_trained_model_scores_unseen_videos_on_the_study_scale(cli, study_directory, tmp_path):
    cli("train", study_directory, "-o", "model.safetensors", "--curves", "curves.png")
    unseen_frames = create_natural_frames(100, STUDY_FRAME_SIZE)[70:]
    write_video(tmp_path / "sharp.mp4", blur_frames(unseen_frames, 0.3))
    write_video(tmp_path / "blurred.mp4", blur_frames(unseen_frames, 3.5))

    options = "--model", "model.safetensors", "--format", "json"
    sharp, blurred = json.loads(cli("score", "sharp.mp4", "blurred.mp4", *options).stdout)
    assert sharp["mos"] == pytest.approx(86, abs=12)
    assert blurred["mos"] == pytest.approx(26, abs=12)
    assert sharp["scale"] == [0, 100]
    assert (tmp_path / "curves.png").stat().st_size > 0
    model = vqa_rmu.load_model(tmp_path / "model.safetensors")
    assert model.preprocessing == MODEL_PREPROCESSING
    # Four validation videos are too few for a PLCC.
    assert model.about["validation"].startswith("RMSE")


def test_features_are_cached_by_file_content(study_directory, tmp_path):
    original = load_dataset(study_directory, features="brisque")
    directory = shutil.copytree(study_directory, tmp_path / "copy")
    write_video(directory / "100.mp4", create_natural_frames(9, STUDY_FRAME_SIZE))
    (directory / "101.mp4").write_text("not a video")

    watcher = Mock(spec=vqa_rmu.Watcher)
    modified = load_dataset(directory, features="brisque", watcher=watcher)

    _, extracted_count = watcher.begin.call_args.args
    assert extracted_count == 2
    assert len(modified) == 19
    assert "101.mp4: skipped" in watcher.note.call_args_list[0].args[0]
    np.testing.assert_array_equal(modified.get_sequences()[-1], original.get_sequences()[-1])


@reduce_iterations()
def test_model_of_exported_features_scores_with_the_same_preprocessing(
    cli, study_directory, tmp_path
):
    cli("features", study_directory, "--features", "brisque", "-o", "study.csv")
    labels_path = study_directory / "labels.csv"
    model = vqa_rmu.train(tmp_path / "study.csv", labels=labels_path, epochs=2, width=16)
    assert model.preprocessing == PUBLISHED_PREPROCESSING

    letterboxed = map_planes(
        create_natural_frames(50, (108, 192)),
        lambda plane, subsampling: np.pad(plane, 40 // subsampling, constant_values=16),
    )
    video_path = write_video(tmp_path / "a.mp4", letterboxed)
    cli("features", video_path, "--features", "brisque", "-o", "a.csv")
    (tmp_path / "ratings.csv").write_text("video,mos\na,50\n")
    exported = load_dataset(tmp_path / "a.csv", labels_path=tmp_path / "ratings.csv")
    (rows,) = exported.get_sequences(model.columns)
    expected = model.compute_mos(Predictor(model).predict_sequence(rows).appraisal)
    assert vqa_rmu.score(video_path, model=model).mos == pytest.approx(expected, abs=0.01)


def test_videos_loaded_with_a_feature_table_get_its_preprocessing(study_directory, tmp_path):
    paths = [study_directory, write_table(tmp_path / "table.csv", 0)]
    videos, _ = DatasetLoader("brisque").load_datasets(paths)
    assert videos.preprocessing == PUBLISHED_PREPROCESSING


def test_fine_tuning_moves_a_bundled_model_to_the_study_scale(study_directory):
    model = vqa_rmu.train(study_directory, init="default")
    dataset = load_dataset(study_directory, model=model)
    assert model.columns == vqa_rmu.load_model().columns
    assert model.scale == (0, 100)
    assert compute_relative_rmse(predict_dataset(model, dataset), dataset.mos) < 0.4


def test_fine_tuning_on_good_videos_preserves_the_scores_of_bad_ones(tmp_path):
    frames, directory = create_natural_frames(100), tmp_path / "good"
    directory.mkdir()
    good_paths = [
        write_video(directory / f"{index}.mp4", frames[8 * index :][:4]) for index in range(12)
    ]
    ratings = np.random.default_rng(0).uniform(4.2, 4.7, len(good_paths))
    lines = [f"{path.name},{rating}" for path, rating in zip(good_paths, ratings, strict=True)]
    (directory / "labels.csv").write_text("\n".join(["video,mos", *lines]))
    model = vqa_rmu.train(directory, init="default")
    assert vqa_rmu.score(good_paths[0], model=model).mos == pytest.approx(ratings.mean(), abs=0.3)

    blurred_paths = [
        write_video(tmp_path / f"{sigma}.mp4", blur_frames(frames[:4], sigma))
        for sigma in (1.5, 3, 6)
    ]
    compressed_path = write_video(tmp_path / "compressed.mp4", frames[:25], options={"crf": "45"})
    blurred_scores = [vqa_rmu.score(path, model=model).mos for path in blurred_paths]
    compressed = vqa_rmu.score(compressed_path, model=model)
    base_scores = [vqa_rmu.score(path).mos for path in (*blurred_paths[1:], compressed_path)]
    assert [*blurred_scores[1:], compressed.mos] == pytest.approx(base_scores, abs=0.4)
    for sharper, blurrier in pairwise(blurred_scores):
        assert sharper > blurrier
    assert not compressed.passes(2.6)
    assert compressed.causes[0].name == "compression"
