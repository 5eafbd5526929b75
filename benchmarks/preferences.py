"""Accuracy on held-out A/B preferences: `python -m benchmarks.preferences [TABLE...]`.

Each pair is two random videos of a rated table, ordered by MOS. The test pairs are among the
videos with `crc32(name) % 5 == 0`, and the training pairs among the others.
"""

import sys
import tempfile
import time
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

import vqa_rmu
from vqa_rmu.data.loader import DatasetLoader
from vqa_rmu.evaluation.protocols import Evaluator
from weights.recipe.data import get_data_directory

PAIR_COUNT = 2000


def write_random_pairs(path, items):
    rng = np.random.default_rng(0)
    pairs = (rng.choice(items, 2, replace=False) for _ in range(PAIR_COUNT))
    ordered = (sorted(pair, key=lambda item: -item.mos) for pair in pairs)
    rows = [f"{better.name},{worse.name}" for better, worse in ordered if better.mos > worse.mos]
    path.write_text("\n".join(["better,worse", *rows]))
    return path


def measure_table(table_path, directory):
    items = DatasetLoader().load_datasets([table_path])[0].items
    test_items, training_items = [], []
    for item in items:
        (training_items if zlib.crc32(item.name.encode()) % 5 else test_items).append(item)
    test_loader = DatasetLoader(labels_path=write_random_pairs(directory / "test.csv", test_items))
    ratings_path = directory / "ratings.csv"
    ratings = [f"{item.name},{item.mos}" for item in training_items]
    ratings_path.write_text("\n".join(["video,mos", *ratings]))
    for labels_path in (write_random_pairs(directory / "pairs.csv", training_items), ratings_path):
        start_time = time.process_time()
        model = replace(vqa_rmu.train(table_path, labels=labels_path), name=labels_path.stem)
        cpu_time_s = time.process_time() - start_time
        (result,) = Evaluator(loader=test_loader, models=[model]).evaluate_studies([table_path])
        low, high = result.compute_interval("accuracy")
        print(
            f"{table_path.stem}, trained on {model.about['trained_on']} in {cpu_time_s:.0f} s: "
            f"{result.metrics['accuracy']:.3f} ({low:.2f}-{high:.2f}) on {result.item_count} pairs",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        for name in sys.argv[1:] or ["konvid_1k"]:
            table = get_data_directory() / "rated-tables" / f"{name}.csv"
            measure_table(table, Path(temp_directory))
