"""Synthetic rated datasets whose ratings are a known function of their inputs."""

import csv
from contextlib import contextmanager

import numpy as np
import pytest

from vqa_rmu.data.loader import DatasetLoader

TABLE_ROW_COUNT = 150


def load_dataset(path, **loader_options):
    return DatasetLoader(**loader_options).load_datasets([path])[0]


def read_csv_rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def compute_relative_rmse(predicted, ratings):
    """Return the RMSE relative to that of predicting the mean rating."""
    return np.sqrt(np.mean((np.array(predicted) - ratings) ** 2)) / np.std(ratings)


@contextmanager
def reduce_iterations():
    """Shorten pretraining and the bootstrap, for tests that are not about the default recipe."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "vqa_rmu.training.distillation.FeatureDistillation.PRETRAINING_UPDATE_COUNT", 100
        )
        patch.setattr("vqa_rmu.evaluation.metrics.RESAMPLE_COUNT", 30)
        yield


def write_traces(directory, seed=0, count=60):
    """Write traces and labels. Each rating is a mean of its trace, weighted toward the end."""
    directory.mkdir()
    rng = np.random.default_rng(seed)
    trace_lines, label_lines = ["video,t,value"], ["video,content,mos"]
    for index in range(count):
        values = np.repeat(rng.uniform(20, 80, 4), rng.integers(3, 7))
        rating = np.average(values, weights=np.arange(len(values)) + 3)
        trace_lines += [f"v{index},{time_s},{value}" for time_s, value in enumerate(values)]
        label_lines.append(f"v{index},{index % 6 + 1},{rating}")
    (directory / "traces.csv").write_text("\n".join(trace_lines))
    (directory / "labels.csv").write_text("\n".join(label_lines))
    return directory


def write_table(
    path, seed, columns="brisque_01,brisque_02,tlvqm_01", rating_column="mos", scale=(1, 5)
):
    """Write a table whose ratings depend mostly on the first column, and not on the third.

    Every table has the same video names.
    """
    inputs = np.random.default_rng(seed).normal(size=(TABLE_ROW_COUNT, 3))
    quality = (np.tanh(inputs[:, 0]) + 0.3 * np.abs(inputs[:, 1]).clip(0, 2) + 1.6) / 3.6
    rows = np.column_stack([scale[0] + quality * (scale[1] - scale[0]), inputs])
    return write_rows(path, f"video,{rating_column},{columns}", rows)


def write_random_table(path, header, row_count=12):
    """Write uniform random values under every column of `header` but the first."""
    shape = row_count, header.count(",")
    return write_rows(path, header, np.random.default_rng(0).uniform(1, 5, shape).round(2))


def write_rows(path, header, rows):
    """Write `rows` under `header`, with the video names v0, v1, ... as the first column."""
    lines = [",".join([f"v{index}", *map(str, row)]) for index, row in enumerate(rows)]
    path.write_text("\n".join([header, *lines]))
    return path
