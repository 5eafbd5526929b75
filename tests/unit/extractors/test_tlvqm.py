"""TLVQM's kernels, against reference formulas and known values."""

import numpy as np
import pytest
import reference_formulas as reference
from media import create_natural_frames, write_video

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.resize import compute_half_luma
from vqa_rmu.extractors.tlvqm.clipping import measure_clipping
from vqa_rmu.extractors.tlvqm.corners import compute_corner_responses, find_key_points
from vqa_rmu.extractors.tlvqm.detail import compute_top_mean
from vqa_rmu.extractors.tlvqm.matching import DX, DY, IS_AMBIGUOUS, match_key_points
from vqa_rmu.video.reader import open_video

RADIUS = 12


@pytest.mark.parametrize("crf", [20, 45])
def test_key_points_and_matches_equal_the_reference_including_ties(tmp_path, crf):
    frames = create_natural_frames(60, (480, 270))[35:]
    path = write_video(tmp_path / "a.mp4", frames, options={"crf": str(crf)})
    with open_video(str(path)) as reader:
        contexts = [FrameContext(frame) for frame in reader.iter_frames()]
    moving_count = 0
    for first in range(0, 18, 3):
        triple = tuple(contexts[first : first + 7 : 3])
        lumas = [reference.downsample_image(context.luma / 255) for context in triple]
        strength, _ = compute_corner_responses(compute_half_luma(triple[1]), keep_max=False)
        points = find_key_points(strength, triple[1].luma, RADIUS)
        assert set(map(tuple, points.tolist())) == set(reference.find_key_points(lumas[1], RADIUS))
        before, middle, after = map(reference.compute_gradients, lumas)
        for point, match in zip(points, match_key_points(triple, points, RADIUS), strict=True):
            costs = [
                reference.compute_costs(middle, each, point, RADIUS) for each in (before, after)
            ]
            expected = [reference.select_displacement(each, costs[1], RADIUS) for each in costs]
            np.testing.assert_array_equal(match[:, [DY, DX, IS_AMBIGUOUS]], expected)
            moving_count += match[:, [DY, DX]].any()
    assert moving_count > 20


@pytest.mark.parametrize(
    "values",
    [np.random.default_rng(0).random(50_000), np.arange(50_200.0) % 251 == 0],
    ids=["uniform", "unrepresentative subsample"],
)
def test_top_mean_is_exact(values):
    values = values.astype(np.float32)
    expected = np.sort(values)[-len(values) // 10 :].mean()
    assert compute_top_mean(values, 0.1) == pytest.approx(expected)


def test_clipped_region_needs_50_pixels():
    luma = np.full((100, 100), 128, np.uint8)
    luma[10:20, 10:20] = luma[50:70, 50:60] = luma[90:95, 90:95] = 250
    (bright_area, bright_size, dark_area, dark_size), is_unclipped = measure_clipping(luma)
    assert bright_area == 0.03
    assert bright_size == 0.015
    assert dark_area == 0
    assert dark_size == 0
    assert (~is_unclipped).sum() == 300
