"""The feature sets, on encoded videos with known properties."""

from itertools import product

import cv2
import numpy as np
import pytest
from media import (
    LOSSLESS,
    create_flat_frames,
    create_natural_frames,
    map_planes,
    split_planes,
    write_video,
)

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.data.loader import DatasetLoader

HANDCRAFTED_SETS = ["brisque", "tlvqm", "videval", "vbliinds", "friquee", "defects"]
EDGE_CASES = {
    "black": lambda: create_flat_frames(5, 16, (64, 64)),
    "white": lambda: create_flat_frames(5, 235, (64, 64)),
    "grayscale": lambda: map_planes(
        create_natural_frames(5, (128, 72)),
        lambda plane, step: plane if step == 1 else np.full_like(plane, 128),
    ),
    "tiny": lambda: create_natural_frames(5, (32, 32)),
    "narrow": lambda: create_natural_frames(5, (1400, 32)),
    "one frame": lambda: create_natural_frames(1, (130, 74)),
    "one bright pixel": lambda: map_planes(
        create_flat_frames(3, 16, (64, 64)),
        lambda plane, _: plane + np.pad([[np.uint8(99)]], (0, len(plane) - 1)),
    ),
}


@pytest.fixture
def extract_features(tmp_path):
    """Encode frames losslessly at 25 fps, and return their feature columns."""
    return lambda frames, sets: vqa_rmu.features(
        write_video(tmp_path / "a.mkv", frames, **LOSSLESS), sets
    )


def create_panning_frames(speed, frame_count=26):
    """Return 480x320 frames whose content moves left by `speed` pixels per frame."""
    noise = np.random.default_rng(0).integers(16, 235, (135, 160), np.uint8)
    canvas = cv2.resize(noise, (960, 810))

    def crop_frame(left):
        def crop_plane(plane, step):
            return plane[: 320 // step, left // step : (left + 480) // step]

        return map_planes([canvas], crop_plane)[0]

    return [crop_frame(index * speed) for index in range(frame_count)]


def shift_frame(frame, dx):
    return map_planes([frame], lambda plane, step: np.roll(plane, dx // step, 1))[0]


def dim_frame(frame, luma_offset):
    return map_planes([frame], lambda plane, step: plane // 2 + luma_offset * (step == 1))[0]


def test_known_pan_is_measured(extract_features):
    columns = extract_features(create_panning_frames(8), "tlvqm,vbliinds")
    # 8 pixels per frame are 4 at half size, and the search radius is 480 / 40.
    assert columns["horizontal_drift"][0] == pytest.approx(0.5 - 4 / 24, abs=0.01)
    assert columns["vertical_drift"][0] == pytest.approx(0.5, abs=0.002)
    assert columns["acceleration_mean"][0] < 0.02
    assert columns["motion_coherence"][0] == pytest.approx(np.log(2), abs=0.03)


def test_last_second_with_one_frame_has_a_row(extract_features):
    columns = extract_features(create_panning_frames(4, 26), "brisque,tlvqm")
    assert columns["t"].tolist() == [0, 1]
    assert columns["motion_amount"][0] > 0


def test_too_few_frames_give_the_no_motion_values(extract_features):
    columns = extract_features(create_panning_frames(4, 2), "brisque,tlvqm")
    assert columns["motion_amount"].tolist() == [0]
    assert columns["frame_change"].tolist() == [0]
    assert columns["vertical_drift"].tolist() == [0.5]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", EDGE_CASES)
def test_every_column_is_finite_in_edge_cases(extract_features, case):
    columns = extract_features(EDGE_CASES[case](), HANDCRAFTED_SETS)
    assert [name for name, values in columns.items() if not np.isfinite(values).all()] == []


def test_no_feature_is_constant(tmp_path):
    # Three seconds, because shapes are fitted on a grid and two can be equal by chance.
    frames = [frame.copy() for frame in create_natural_frames(130, (320, 180))[::2]]
    for frame in frames[25:]:
        luma = split_planes(frame)[0]
        luma[:40, :40], luma[-40:, :40] = 250, 5
    path = write_video(tmp_path / "a.mp4", frames)
    columns = vqa_rmu.features(path, "brisque,videval,vbliinds,friquee")
    constant = {name for name, values in columns.items() if np.ptp(values) == 0}
    assert constant == {"width", "height", "fps"}


@pytest.mark.parametrize(
    ("transform", "arguments", "flicker", "shake", "stillness", "tolerance"),
    [
        pytest.param(shift_frame, [0] * 26, 0, 0, 1, 0, id="static"),
        pytest.param(dim_frame, [0, 22] * 13, 10, 0, 0, 0.1, id="flicker"),
        pytest.param(shift_frame, range(0, 260, 10), 0, 0, 0, 0.1, id="pan"),
        pytest.param(shift_frame, [-8, 8] * 13, 0, 1.25, 0, 0.3, id="shake"),
    ],
)
def test_flicker_shake_and_stillness_are_independent(
    extract_features, transform, arguments, flicker, shake, stillness, tolerance
):
    (frame,) = create_natural_frames(1)
    columns = extract_features([transform(frame, value) for value in arguments], "presentation")
    assert columns["flicker_swing"][0] == pytest.approx(flicker, abs=tolerance)
    assert columns["shake_wander"][0] == pytest.approx(shake, abs=tolerance)
    assert columns["stillness_level"][0] == pytest.approx(stillness, abs=tolerance)


@pytest.mark.parametrize(
    ("line_count", "expected", "tolerance"), [(0, 0, 0.02), (1, 0.06, 0.04), (4, 0.3, 0.12)]
)
def test_text_area_grows_with_overlaid_text(tmp_path, line_count, expected, tolerance):
    frame = create_natural_frames(1)[0].copy()
    for line, (level, thickness) in product(range(line_count), ((16, 6), (235, 2))):
        cv2.putText(frame, "Nobody saw it coming", (110, 320 - 45 * line), 0, 1.2, level, thickness)
    columns = vqa_rmu.features(write_video(tmp_path / "a.mp4", [frame]), "vision")
    assert columns["vision2_text_area"][0] == pytest.approx(expected, abs=tolerance)


def test_table_with_vision1_columns_loads_as_features(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("video,mos,vision1_blur\na,1,0.5\nb,4,0\n")
    (dataset,) = DatasetLoader().load_datasets([path])
    assert dataset.input_kind == "video"
    assert dataset.feature_sets == ("vision",)
    assert dataset.columns == ("vision1_blur",)


@pytest.mark.parametrize(
    ("size", "expected_width", "expected_height"),
    [((360, 640), 360, 640), ((144, 256), 360, 640), ((1920, 32), 1920, 32)],
)
def test_default_model_keeps_orientation_and_enlarges_small_video(
    tmp_path, size, expected_width, expected_height
):
    path = write_video(tmp_path / "a.mp4", create_natural_frames(3, size))
    table = analyze_video(str(path), vqa_rmu.load_model().create_analysis_config()).features
    assert table["width"][0] == expected_width
    assert table["height"][0] == expected_height
