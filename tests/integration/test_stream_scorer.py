"""`StreamScorer` on frames, stalls and skips, without a clock."""

import numpy as np
import pytest
from media import blur_frames, create_natural_frames

from vqa_rmu import ReadOptions
from vqa_rmu.api import load_predictor
from vqa_rmu.scoring.stream import StreamScorer
from vqa_rmu.video.frame import create_frame


@pytest.fixture(scope="module")
def predictor():
    return load_predictor("default", "cpu")


def create_gray_frame(luma, time_s):
    chroma = np.full((luma.shape[0] // 2, luma.shape[1] // 2), 128, np.uint8)
    return create_frame(luma, lambda: (chroma, chroma), time_s)


def test_the_frame_rate_excludes_a_final_stall(predictor):
    scorer = StreamScorer(predictor, 25, ReadOptions())
    luma = np.random.default_rng(0).integers(16, 236, (54, 120), np.uint8)
    for index in range(20):  # The nominal rate is 25 fps, and the frames arrive at 20.
        scorer.add_frame(
            create_gray_frame(luma[:, index : index + 96], index / 20), (index + 1) / 20
        )
    scorer.record_stall(1.8)
    _, summary = scorer.finish()
    assert summary["fps"] == 20


def test_a_long_stream_keeps_only_a_summary_of_its_history(predictor):
    unbounded = StreamScorer(predictor, 1, ReadOptions())
    bounded = StreamScorer(predictor, 1, ReadOptions(), summary_window_s=40)
    images = create_natural_frames(30) + blur_frames(create_natural_frames(30), 3)
    lumas = [np.tile(image[150:198], 3) for image in images]
    row_counts = []
    for second in range(150):
        frame = create_gray_frame(lumas[second % len(lumas)], second)
        assert bounded.add_frame(frame, second + 1) == unbounded.add_frame(frame, second + 1)
        row_counts.append(bounded.analyzer.row_count)
    (_, summary), (_, expected) = bounded.finish(), unbounded.finish()
    assert max(row_counts) < 130
    assert summary["mos"] == pytest.approx(expected["mos"], abs=0.1)
    assert summary["duration_s"] == 150
    assert [point.t for point in summary["timeline"]] == list(range(150))
