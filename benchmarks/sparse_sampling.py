"""What `sparse_spatial` misses: `python -m benchmarks.sparse_sampling [CLIP...]`.

One undistorted second of each clip is followed by one distorted second, with no other change
between them. Without clips, it uses six well-rated test-fold clips that guided no threshold.
"""

import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

import vqa_rmu
from benchmarks import distortions
from benchmarks.models import SOURCE_COUNT, list_test_sources
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.extractors.pipeline import FeaturePipeline
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.model.inference import Predictor
from vqa_rmu.video.reader import open_video

MIN_COST = 0.3
"""A distortion counts if, with every sampled frame measured, it lowers its second by this much."""
VARIANTS = [
    *((kind, steps) for kind, series in distortions.SERIES.items() for steps in series[1:3]),
    *((cause, steps) for (cause, _), steps in distortions.OBVIOUS_FAULTS.items()),
    *(("unseen", steps) for steps in distortions.UNSEEN_KINDS.values()),
]


def read_frames(source, steps, start_s):
    with open_video(str(distortions.get_variant_path(source, steps))) as reader:
        return list(reader.iter_frames(start_s, start_s + 1)), reader.nominal_fps


def predict_last_second(model, frames, fps, *, is_sparse):
    preprocessing = replace(model.preprocessing, sparse_spatial=is_sparse)
    config = replace(model.create_analysis_config(), preprocessing=preprocessing)
    pipeline = FeaturePipeline(config, fps, BoundedExecutor())
    for frame in frames:
        pipeline.add_frame(frame)
    pipeline.finish(2)
    rows = FeatureTable(pipeline.columns, np.array(pipeline.rows)).select_columns(model.columns)
    return Predictor(model).predict_sequence(rows).quality[-1]


def measure_costs(source):
    """Return each variant's kind, and its cost without and with `sparse_spatial`."""
    model, (clean, fps) = vqa_rmu.load_model(), read_frames(source, [], 0)

    def predict_quality(steps):
        frames = clean + read_frames(source, steps, 1)[0]
        return np.array(
            [predict_last_second(model, frames, fps, is_sparse=each) for each in (False, True)]
        )

    baseline = predict_quality([])[0]
    return [(kind, *(baseline - predict_quality(steps))) for kind, steps in VARIANTS]


def main():
    sources = list(map(Path, sys.argv[1:])) or list_test_sources(start=SOURCE_COUNT)
    detections = defaultdict(list)
    with ProcessPoolExecutor() as pool:
        for costs in pool.map(measure_costs, sources):
            for kind, cost, sparse_cost in costs:
                if cost >= MIN_COST:
                    detections[kind].append(sparse_cost >= cost / 2)
    detections["all"] = [each for kind in detections.values() for each in kind]
    print("One-second distortions that keep at least half of their cost:")
    for kind, values in detections.items():
        print(f"  {kind}: {sum(values)} of {len(values)}")


if __name__ == "__main__":
    main()
