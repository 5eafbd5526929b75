"""`eval`: its protocols, its exclusion of training items, and its output formats."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from media import DATA_DIRECTORY, requires_data
from scipy import stats
from studies import (
    TABLE_ROW_COUNT,
    load_dataset,
    read_csv_rows,
    reduce_iterations,
    write_rows,
    write_table,
    write_traces,
)

import vqa_rmu
from vqa_rmu.evaluation.metrics import compute_pearson

MATRIX_ARGUMENTS = "a.csv", "b.csv", "c_&.csv", "--model", "a", "--model", "b"


def evaluate_as_json(cli, *arguments):
    return json.loads(cli("eval", *arguments, "--format", "json").stdout)


@pytest.fixture(scope="module", autouse=True)
def reduced_iterations():
    with reduce_iterations():
        yield


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    for seed, name in enumerate("ab"):
        table_path = write_table(directory / f"{name}.csv", seed)
        vqa_rmu.train(table_path, directory / name, epochs=1, width=16)
    write_table(directory / "c_&.csv", 2)
    return directory


@pytest.fixture
def trained_models(trained_directory, tmp_path):
    """Put the models `a` and `b`, their training tables, and a third table in `tmp_path`."""
    shutil.copytree(trained_directory, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize(
    "options",
    [
        "--model a",
        "--init a --epochs 1 --protocol splits --repeats 2",
        "--init a --epochs 1 --protocol content --folds 2",
        "--init a --epochs 1 --protocol variance",
    ],
)
def test_training_items_are_never_tested(cli, tmp_path, trained_models, options):
    seen_text, unseen_text = ((tmp_path / name).read_text() for name in ("a.csv", "b.csv"))
    (tmp_path / "renamed.csv").write_text(seen_text.replace("\nv", "\nother"))
    for name in ("a.csv", "renamed.csv"):
        result = cli("eval", name, *options.split(), expected_status=3)
        assert "trained on 150 of these 150" in result.stderr

    unseen_rows = unseen_text[unseen_text.index("\n") :].replace("\nv", "\nnew")
    (tmp_path / "mixed.csv").write_text(seen_text + unseen_rows)
    cli("eval", "mixed.csv", *options.split(), "--predictions", "predictions.csv")
    assert {row["video"][:3] for row in read_csv_rows(tmp_path / "predictions.csv")} == {"new"}


def test_shared_names_alone_are_not_training_overlap(cli, trained_models):
    assert evaluate_as_json(cli, "b.csv", "--model", "a")["n"] == TABLE_ROW_COUNT


def test_include_seen_warns_of_the_bias(cli, trained_models):
    summary = evaluate_as_json(cli, "a.csv", "--model", "a", "--include-seen")
    assert "overestimate" in summary["notes"][0]


def test_several_datasets_and_models_give_a_matrix_with_paired_tests(cli, trained_models):
    summary = evaluate_as_json(cli, *MATRIX_ARGUMENTS)
    results = summary["results"]
    assert [result["data"] for result in results] == ["a.csv", "b.csv", "c_&.csv", "c_&.csv"]
    assert [result["method"][0] for result in results] == ["b", "a", "a", "b"]
    assert min(result["srocc"] for result in results) > 0.9
    (comparison,) = summary["differences"]
    expected_difference = results[2]["srocc"] - results[3]["srocc"]
    assert comparison["srocc"]["difference"] == pytest.approx(expected_difference)

    csv_text = cli("eval", *MATRIX_ARGUMENTS, "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(csv_text)))
    p_value = float(rows[2][f"p_srocc_vs_{rows[3]['method']}"])
    assert p_value == pytest.approx(comparison["srocc"]["p"], rel=1e-3)


def test_latex_matrix_escapes_names_and_marks_skipped_models(cli, trained_models):
    latex = cli("eval", *MATRIX_ARGUMENTS, "--format", "latex").stdout
    assert r"a.csv & b.csv & c\_\&.csv \\" in latex
    assert " & - & " in latex


def test_text_matrix_has_paired_tests_and_a_plot(cli, tmp_path, trained_models):
    assert "Paired difference" in cli("eval", *MATRIX_ARGUMENTS, "--plot", "plot.png").stdout
    assert (tmp_path / "plot.png").stat().st_size > 0


def test_metric_columns_are_tested_on_the_same_items_as_a_model(cli, tmp_path, trained_models):
    rng, dataset = np.random.default_rng(0), load_dataset(tmp_path / "b.csv")
    dover = dataset.mos / 9 + rng.normal(0, 0.2, len(dataset))
    niqe = 9 - dataset.mos + rng.normal(0, 0.01, len(dataset))
    added_cells = {
        item.name: f",{dover[index]},{niqe[index]}" for index, item in enumerate(dataset.items)
    }
    added_cells |= {"video": ",DOVER,niqe", dataset.items[0].name: ",,5"}
    lines = (tmp_path / "b.csv").read_text().splitlines()
    lines = [line + added_cells[line.partition(",")[0]] for line in lines]
    (tmp_path / "metrics.csv").write_text("\n".join(lines))

    summary = evaluate_as_json(cli, "metrics.csv", "--metric", "dover")
    assert summary["srocc"] == pytest.approx(stats.spearmanr(dover[1:], dataset.mos[1:]).statistic)

    options = "--model", "a", "--metric", "dover", "--metric", "niqe"
    summary = evaluate_as_json(cli, "metrics.csv", *options)
    assert [result["n"] for result in summary["results"]] == [TABLE_ROW_COUNT - 1] * 3
    assert summary["results"][2]["srocc"] < -0.99
    model_vs_dover, _, dover_vs_niqe = (pair["srocc"] for pair in summary["differences"])
    assert model_vs_dover["difference"] > 0
    assert model_vs_dover["p"] < 0.001
    assert dover_vs_niqe["difference"] < 0
    assert dover_vs_niqe["p"] < 0.001


def test_predictions_file_identifies_each_split(cli, tmp_path):
    options = "--protocol splits --repeats 2 --epochs 1 --width 8 --predictions predictions.csv"
    summary = evaluate_as_json(cli, write_table(tmp_path / "a.csv", 0), *options.split())

    rows = [row for row in read_csv_rows(tmp_path / "predictions.csv") if row["method"] == "RMU"]
    correlations = []
    for split in ("1", "2"):
        pairs = [(row["predicted"], row["mos"]) for row in rows if row["split"] == split]
        correlations.append(compute_pearson(*np.array(pairs, float).T))
    assert np.median(correlations) == pytest.approx(summary["plcc"], abs=1e-4)
    assert summary["plcc"] > 0.9


def test_init_also_tests_the_base_model(cli, tmp_path, trained_models):
    summary = evaluate_as_json(cli, "b.csv", "--init", "a", "--repeats", 1, "--epochs", 1)
    methods = [result["method"] for result in summary["results"]]
    assert methods == ["RMU", "SVR on mean features", vqa_rmu.load_model(tmp_path / "a").name]


def test_cells_and_baselines_are_compared_on_traces(cli, tmp_path):
    write_traces(tmp_path / "traces")
    options = "--test-contents 5-6 --cell rmu,lstm,gru --epochs 2 --predictions predictions.csv"
    summary = evaluate_as_json(cli, "traces", *options.split())

    results = {result["method"]: result for result in summary["results"]}
    assert list(results) == ["RMU", "LSTM", "GRU", "mean", "recency-weighted mean"]
    for result in results.values():
        low, high = result["intervals"]["plcc"]
        assert low <= result["plcc"] <= high
        assert result["n"] == 20
    assert results["RMU"]["rmse"] < results["mean"]["rmse"] / 2
    assert (tmp_path / "predictions.csv").read_text().count("\n") == 1 + 5 * 20


def test_each_set_reproduces_the_layout_of_the_papers_table_1(cli, study_directory):
    feature_sets = "brisque", "vbliinds", "friquee", "tlvqm"
    options = "--protocol variance --recipe paper --each-set --cell lstm,gru,rmu --epochs 2"
    summary = evaluate_as_json(
        cli, study_directory, "--features", ",".join(feature_sets), *options.split()
    )
    labels = [f"{result['features']} {result['method']}" for result in summary["results"]]
    assert [label for label in labels if "SVR" not in label] == [
        f"{name} {cell}" for name in feature_sets for cell in ("LSTM", "GRU", "RMU")
    ]


def test_table_may_lack_minor_inputs_but_not_most_major_ones(cli, tmp_path):
    model = vqa_rmu.load_model()
    columns = [name for name in model.columns if name.startswith(("full_", "half_"))]
    rows = np.random.default_rng(0).uniform(1, 2, (5, 1 + len(columns)))
    write_rows(tmp_path / "most.csv", ",".join(["video", "mos", *columns]), rows)
    write_rows(tmp_path / "few.csv", ",".join(["video", "mos", *columns[:5]]), rows[:, :6])

    assert evaluate_as_json(cli, "most.csv")["n"] == 5
    assert "lacks most of the inputs" in cli("eval", "few.csv", expected_status=3).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("traces", "reads video features"),
        ("traces --test-contents 9", "no content '9'"),
        ("table.csv", "lacks most"),
    ],
)
def test_unsuitable_data_is_rejected(cli, tmp_path, arguments, message):
    write_traces(tmp_path / "traces")
    write_table(tmp_path / "table.csv", 0)
    assert message in cli("eval", *arguments.split(), expected_status=3).stderr


@requires_data
def test_bundled_models_exclude_their_training_videos(cli):
    table_path = DATA_DIRECTORY / "rated-tables" / "konvid_1k.csv"
    assert evaluate_as_json(cli, table_path)["n"] == 13
    options = "--protocol", "splits", "--init", "accurate"
    assert "too few" in cli("eval", table_path, *options, expected_status=3).stderr


@requires_data
def test_default_model_is_evaluated_on_a_published_table(cli):
    table_path = DATA_DIRECTORY / "rated-tables" / "live_vqc.csv"
    summary = evaluate_as_json(cli, table_path, "--include-seen")
    assert summary["n"] == 490
    assert summary["rmse"] < load_dataset(table_path).mos.std()
    assert summary["srocc"] > 0.6
    for keyword in ("neutral", "overestimate", "mapped"):
        assert keyword in "\n".join(summary["notes"])
