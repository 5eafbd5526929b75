"""`train` and `eval` on A/B preferences."""

import json
import shutil

import numpy as np
import pytest
from studies import (
    TABLE_ROW_COUNT,
    load_dataset,
    read_csv_rows,
    reduce_iterations,
    write_table,
    write_traces,
)

import vqa_rmu
from vqa_rmu.evaluation.protocols import predict_dataset

PAIR_COUNT = 400


@pytest.fixture(scope="module", autouse=True)
def reduced_iterations():
    with reduce_iterations():
        yield


def write_pairs(path, table_path, column="mos"):
    """Write random pairs of the videos in a table, ordered by `column`."""
    rows, rng = read_csv_rows(table_path), np.random.default_rng(0)
    lines = ["better,worse"]
    for _ in range(PAIR_COUNT):
        pair = sorted(rng.choice(rows, 2, replace=False), key=lambda row: -float(row[column]))
        lines.append(",".join(row["video"] for row in pair))
    path.write_text("\n".join(lines))
    return path


def write_study(directory, name, seed, column="mos"):
    """Write a feature table and its preferences, and return the arguments that name them."""
    table_path = write_table(directory / f"{name}.csv", seed)
    return table_path, "--labels", write_pairs(directory / f"{name}_pairs.csv", table_path, column)


def evaluate_as_json(cli, *arguments):
    return json.loads(cli("eval", *arguments, "--format", "json").stdout)


@pytest.fixture(scope="module")
def base_model_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("base")
    vqa_rmu.train(write_table(directory / "rated.csv", 5), directory / "base", epochs=1, width=16)
    return directory / "base"


@pytest.mark.parametrize("options", ["--epochs 2 --width 16", "--epochs 10 --recipe paper"])
def test_new_model_ranks_unseen_videos(cli, tmp_path, options):
    cli("train", *write_study(tmp_path, "a", 0), "-o", "ranker", *options.split())
    summary = evaluate_as_json(cli, *write_study(tmp_path, "b", 1), "--model", "ranker")
    assert summary["n"] == PAIR_COUNT
    assert 0.75 < summary["intervals"]["accuracy"][0] < summary["accuracy"]


def test_fine_tuning_learns_a_new_criterion_on_the_same_scale(cli, tmp_path, base_model_path):
    training, test = (write_study(tmp_path, f"s{seed}", seed, "tlvqm_01") for seed in (0, 1))
    cli("train", *training, "--init", base_model_path, "--epochs", 25, "-o", "tuned")
    summary = evaluate_as_json(cli, *test, "--model", "tuned", "--model", base_model_path)
    (comparison,) = summary["differences"]
    assert comparison["accuracy"]["difference"] > 0.1
    assert comparison["accuracy"]["p"] < 0.01
    tuned, base = (
        predict_dataset(vqa_rmu.load_model(path), load_dataset(test[0])).mean()
        for path in (tmp_path / "tuned", base_model_path)
    )
    assert tuned == pytest.approx(base, abs=0.25)


def test_training_videos_are_not_tested(cli, tmp_path):
    study = write_study(tmp_path, "a", 0)
    cli("train", *study, "-o", "ranker", "--epochs", 1, "--recipe", "paper")
    assert "was trained on" in cli("eval", *study, "--model", "ranker", expected_status=3).stderr


def test_splits_train_and_test_on_disjoint_videos(cli, tmp_path, monkeypatch):
    from vqa_rmu.training import fit

    training_names, fit_model = [], fit.fit_model

    def record_training_names(dataset, config):
        training_names.append({item.name for item in dataset.items})
        return fit_model(dataset, config)

    monkeypatch.setattr(fit, "fit_model", record_training_names)
    options = (
        "--recipe paper --epochs 1 --repeats 2 --predictions p.csv --plot p.png --curves c.png"
    )
    assert "Accuracy" in cli("eval", *write_study(tmp_path, "a", 0), *options.split()).stdout
    rows = read_csv_rows(tmp_path / "p.csv")
    assert {row["split"] for row in rows} == {"1", "2"}
    for row in rows:
        assert training_names[int(row["split"]) - 1].isdisjoint((row["better"], row["worse"]))
    assert min(map(len, training_names)) > 0.7 * TABLE_ROW_COUNT


@pytest.mark.parametrize("output_format", ["text", "csv", "latex"])
def test_metric_column_is_evaluated_in_every_format(cli, tmp_path, output_format):
    study = write_study(tmp_path, "a", 0, "tlvqm_01")
    stdout = cli("eval", *study, "--metric", "tlvqm_01", "--format", output_format).stdout
    assert "1.0" in stdout.lower().partition("accuracy")[2]


def test_traces_are_learned_from_preferences(cli, tmp_path):
    labels_path = write_traces(tmp_path / "sessions") / "labels.csv"
    write_pairs(labels_path, labels_path)
    summary = evaluate_as_json(cli, "sessions", "--epochs", 1, "--repeats", 1)
    assert summary["accuracy"] > 0.8


def test_few_preferences_among_videos_train_without_validation(cli, tmp_path, study_directory):
    (tmp_path / "study").mkdir()
    for name in (100, 103, 110, 113, 120, 123):
        shutil.copy(study_directory / f"{name}.mp4", tmp_path / "study")
    (tmp_path / "study" / "broken.mp4").write_bytes(b"not a video")
    pairs = "Better;Worse\n100;103\n110;113\n120;123\n100;113\n100;broken\n"
    (tmp_path / "study" / "pairs.csv").write_text(pairs)
    stderr = cli("train", "study", "--init", "default", "--epochs", 1, "-o", "tuned").stderr
    assert "trained on 4 preferences among 6 videos" in stderr
    assert "broken.mp4: skipped" in stderr
    assert "too few preferences for a validation split" in stderr
    result = cli("score", "study/100.mp4", "--model", "tuned", "--format", "json")
    assert 1 <= json.loads(result.stdout)[0]["mos"] <= 5


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("eval pairs.csv --protocol variance", "needs ratings"),
        ("train pairs.csv -o model --lower-is-better", "needs ratings"),
        ("train pairs.csv rated.csv -o model", "use one kind"),
    ],
)
def test_options_of_ratings_are_rejected(cli, tmp_path, command, expected):
    write_pairs(tmp_path / "pairs.csv", write_table(tmp_path / "rated.csv", 0))
    assert expected in cli(*command.split(), expected_status=2).stderr


def test_pairs_with_one_common_video_cannot_be_split(cli, tmp_path):
    write_table(tmp_path / "a.csv", 0)
    rows = [f"v0,v{index}" for index in range(1, TABLE_ROW_COUNT)]
    (tmp_path / "pairs.csv").write_text("\n".join(["better,worse", *rows]))
    result = cli("eval", "a.csv", "--labels", "pairs.csv", "--epochs", 1, expected_status=3)
    assert "preference" in result.stderr
