"""Training on tables and traces whose ratings are a known function of their inputs."""

import json

import numpy as np
import pytest
import torch
from studies import (
    compute_relative_rmse,
    load_dataset,
    read_csv_rows,
    reduce_iterations,
    write_random_table,
    write_table,
    write_traces,
)

import vqa_rmu
from vqa_rmu.data.splits import split_randomly
from vqa_rmu.evaluation.metrics import compute_pearson
from vqa_rmu.evaluation.protocols import predict_dataset
from vqa_rmu.model.inference import Predictor


def score_as_json(cli, *arguments, **options):
    return json.loads(cli("score", *arguments, "--format", "json", **options).stdout)


@pytest.mark.parametrize("cell", ["rmu", "lstm", "gru"])
def test_default_recipe_learns_a_table_and_is_stable_at_any_length(tmp_path, cell):
    model = vqa_rmu.train(write_table(tmp_path / "train.csv", 0), cell=cell)
    test_set = load_dataset(write_table(tmp_path / "test.csv", 1))

    assert compute_relative_rmse(predict_dataset(model, test_set), test_set.mos) < 0.18
    for row in test_set.get_sequences()[:10]:
        appraisal = Predictor(model).predict_sequence(row.repeat(600, axis=0)).appraisal
        assert np.ptp(appraisal[1:]) < 0.15


@reduce_iterations()
def test_seed_determines_the_model_and_preserves_the_global_rng(tmp_path):
    table_path, rng_state = write_table(tmp_path / "train.csv", 0), torch.get_rng_state()

    def train_to_bytes(seed):
        vqa_rmu.train(table_path, tmp_path / "model", overwrite=True, seed=seed, epochs=1, width=8)
        return (tmp_path / "model").read_bytes()

    first = train_to_bytes(seed=1)
    assert train_to_bytes(seed=1) == first
    assert train_to_bytes(seed=2) != first
    assert torch.equal(torch.get_rng_state(), rng_state)


def test_paper_recipe_fits_its_normalizer_without_the_validation_split(tmp_path):
    table_path = write_table(tmp_path / "train.csv", 0)
    model, dataset = vqa_rmu.train(table_path, recipe="paper", epochs=30), load_dataset(table_path)

    training_set = dataset.select_items(~split_randomly(dataset.content_indices, 0.15, seed=0))
    inputs = model.normalizer(np.concatenate(training_set.get_sequences()))
    assert inputs.mean(axis=0) == pytest.approx(0, abs=1e-9)
    assert not model.network.has_gelu
    losses = [epoch["validation_loss"] for epoch in model.about["history"]]
    assert losses[-1] < losses[0] / 2


def test_trace_model_trains_scores_and_plots(cli, tmp_path):
    write_traces(tmp_path / "train")
    write_traces(tmp_path / "test", seed=1, count=20)
    cli("train", "train", "-o", "model")

    records = score_as_json(cli, "test/traces.csv", "--model", "model")
    ratings = [float(row["mos"]) for row in read_csv_rows(tmp_path / "test" / "labels.csv")]
    assert compute_relative_rmse([record["mos"] for record in records], ratings) < 0.25
    assert records[0]["width"] is None
    assert records[0]["fps"] is None

    (tmp_path / "one.csv").write_text("t,value\n0,70\n1,70\n2,30\n3,60\n")
    cli("score", "one.csv", "--model", "model", "--plot", "figure3.png")
    assert (tmp_path / "figure3.png").stat().st_size > 0


def test_model_of_custom_columns_scores_an_unrated_table(cli, tmp_path):
    columns = "clip[0],clip[1],mos_std"
    write_table(tmp_path / "train.csv", 0, columns)
    test_path = write_table(tmp_path / "test.csv", 1, columns)
    result = cli("train", "train.csv", "-o", "model", "--epochs", 3)
    assert "2 columns: clip_0, clip_1" in result.stderr

    rows = [line.split(",") for line in test_path.read_text().splitlines()]
    reordered = [f"{clip_1},{video},{clip_0}" for video, _, clip_0, clip_1, _ in rows]
    (tmp_path / "unrated.csv").write_text("\n".join(reordered))
    records = score_as_json(cli, "unrated.csv", "--model", "model")
    scores = {record["path"]: record["mos"] for record in records}
    test_set = load_dataset(test_path, features="clip*")
    predicted = [scores[item.name] for item in test_set.items]
    assert compute_relative_rmse(predicted, test_set.mos) < 0.25

    (tmp_path / "incomplete.csv").write_text("video,clip_0\na,1\n")
    result = cli("score", "incomplete.csv", "--model", "model", expected_status=3)
    assert "no column 'clip_1'" in result.stdout


def test_model_remembers_its_video_column(cli, tmp_path):
    text = write_random_table(tmp_path / "a.csv", "stimulus,mos,e0,e1").read_text()
    (tmp_path / "b.csv").write_text(text.replace("stimulus", "item"))
    options = "--video-column", "stimulus", "--epochs", 1, "--recipe", "paper"
    cli("train", "a.csv", "-o", "model", *options)

    for arguments in (["a.csv"], ["b.csv", "--video-column", "item"]):
        records = score_as_json(cli, *arguments, "--model", "model")
        assert [record["path"] for record in records] == [f"v{index}" for index in range(12)]


def test_dmos_requires_a_direction_which_the_model_keeps(cli, tmp_path):
    for seed, name in enumerate(("train.csv", "test.csv")):
        write_table(tmp_path / name, seed, "x,y,z", "DMOS", scale=(100, 0))
    assert "--lower-is-better" in cli("train", "train.csv", "-o", "model", expected_status=2).stderr
    cli("train", "train.csv", "-o", "model", "--lower-is-better", "--epochs", 2)

    (tmp_path / "unrated.csv").write_text("video,x,y,z\nclean,2,1,0\ndistorted,-2,0,0\n")
    clean, distorted = score_as_json(
        cli, "unrated.csv", "--model", "model", "--min-mos", 50, expected_status=1
    )
    assert clean["word"] in ("good", "excellent")
    assert distorted["word"] in ("bad", "poor")

    cli("eval", "test.csv", "--model", "model", "--predictions", "predictions.csv")
    rows = read_csv_rows(tmp_path / "predictions.csv")
    predicted, ratings = np.array([(row["predicted"], row["mos"]) for row in rows], float).T
    assert compute_relative_rmse(predicted, ratings) < 0.25
    assert ratings == pytest.approx(load_dataset(tmp_path / "test.csv", lower_is_better=False).mos)


@pytest.mark.parametrize(
    ("command", "expected_status", "message"),
    [
        ("train empty -o model --cell rnn", 2, "cell must be one of rmu, lstm, gru, got 'rnn'"),
        ("train empty -o model", 3, "no labels.csv"),
        ("score a.mp4 --model a --model b", 2, "once"),
    ],
)
def test_invalid_arguments_are_rejected(cli, tmp_path, command, expected_status, message):
    (tmp_path / "empty").mkdir()
    assert message in cli(*command.split(), expected_status=expected_status).stderr


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA GPU")
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_training_and_fine_tuning_on_a_gpu(tmp_path, recipe):
    for path in (write_table(tmp_path / "train.csv", 0), write_traces(tmp_path / "traces")):
        model = vqa_rmu.train(path, recipe=recipe, hidden=16, epochs=15, device="cuda")
        model = vqa_rmu.train(path, init=model, epochs=5, device="cuda")
        dataset = load_dataset(path, model=model)
        assert compute_pearson(predict_dataset(model, dataset), dataset.mos) > 0.7
