"""The behaviour of a bundled model: `python -m benchmarks.models [--model NAME] [CLIP...]`.

Without clips, the distortions are applied to well-rated clips of the test fold.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import vqa_rmu
from benchmarks import distortions
from benchmarks.distortion_report import print_distortion_report
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.evaluation.metrics import compute_metrics
from vqa_rmu.model.inference import Predictor
from weights.recipe import data
from weights.recipe.quality import qoe
from weights.recipe.quality.batches import RARE_CAUSES

SOURCE_COUNT, MIN_SOURCE_RATING = 6, 3.6


def list_test_sources(start=0):
    ratings = data.read_ratings("konvid_150k_b")
    paths = (path for path in sorted(ratings) if data.is_test_file("konvid_150k_b", path))
    return [path for path in paths if ratings[path] >= MIN_SOURCE_RATING][start:][:SOURCE_COUNT]


def print_rated_clips(model):
    directory = data.get_data_directory() / "rated-clips"
    rows = np.loadtxt(directory / "labels.csv", str, delimiter=",", skiprows=1)
    scores = np.array([vqa_rmu.score(directory / name, model=model).mos for name in rows[:, 0]])
    ratings = np.array([*map(data.TO_COMMON_SCALE["konvid_1k"], rows[:, 1].astype(float))])
    metrics, bias = compute_metrics(scores, ratings), np.mean(scores - ratings)
    print("13 clips of KoNViD-1k: SROCC {srocc:.2f}, PLCC {plcc:.2f},".format(**metrics), end=" ")
    print(f"RMSE {metrics['rmse']:.2f}, bias {bias:+.2f}")


def print_web_clips(model):
    scores = list(vqa_rmu.score_many(data.list_web_clips(is_test=True), model=model))
    flagged = [s.path for s in scores if any(c.name in RARE_CAUSES for c in s.causes)]
    print(f"{len(scores)} web clips: {sum(s.passes(2.6) for s in scores)} pass 2.6")
    print(f"{len(flagged)} have one of {RARE_CAUSES}:", *flagged)


def print_screens(model):
    patterns = "other-clips/screen/*", "source-pictures/screens/*"
    for path in (path for pattern in patterns for path in data.list_unrated(pattern, is_test=True)):
        score = vqa_rmu.score(path, model=model)
        print(f"{path.name}: {score.mos}", *(cause.name for cause in score.causes))


def print_temporal_pooling(model, sources):
    """Print the weights of bad seconds in sequences of a clean (g) and a blurred (b) second."""
    predictor, pooling_model, metrics = Predictor(model), qoe.fit_median_model(), []
    for source in sources:
        paths = (
            distortions.get_variant_path(source, steps)
            for steps in ([], distortions.SERIES["blur"][2])
        )
        tables = (
            analyze_video(str(path), model.create_analysis_config()).features for path in paths
        )
        rows = dict(
            zip("gb", (each.select_columns(model.columns)[0] for each in tables), strict=True)
        )

        def predict_timeline(seconds, rows=rows):
            return predictor.predict_sequence(np.array([rows[letter] for letter in seconds]))

        good, bad = predict_timeline("gb").quality
        drift = max(
            np.ptp([model.compute_mos(predict_timeline(k * n).appraisal) for n in (2, 10, 600)])
            for k in "gb"
        )
        patterns = [
            *("g" * k + "bb" + "g" * (8 - k) for k in (0, 4, 8)),
            "g" * 10 + "b",
            "b" * 10 + "g",
        ]
        predicted = [
            model.compute_mos(predict_timeline(pattern).appraisal)
            for pattern in (*patterns, "b" * 150 + "g" * 30)
        ]
        expected = [
            pooling_model.pool_quality(predict_timeline(pattern).quality)[-1]
            for pattern in patterns
        ]
        metrics.append([drift, *((good - np.array(predicted + expected)) / (good - bad))])
    share = np.mean(metrics, axis=0)[1:]
    for label, part in (("model", share[:5]), ("fit to viewers", share[6:])):
        print(f"time, {label}: 2 bad s of 10 weigh (early, midway, late)", part[:3].round(2))
        print(f"  one second closes {part[3]:.2f} of a fall and {1 - part[4]:.2f} of a rise")
    print(f"150 bad s before 30 good weigh {share[5]:.2f}")
    print(f"steady at 2 s, 10 s and 10 min: differs by at most {np.max(metrics, axis=0)[0]:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("clips", nargs="*", type=Path)
    arguments = parser.parse_args()
    model, sources = vqa_rmu.load_model(arguments.model), arguments.clips or list_test_sources()
    print_distortion_report(model, sources)
    print_temporal_pooling(model, sources)
    if not arguments.clips:
        print({study: qoe.fit_study(study) for study in qoe.STUDIES})
        print_rated_clips(model)
        print_web_clips(model)
        print_screens(model)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    main()
