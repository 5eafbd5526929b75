"""The inputs and the bundled graphs of both versions of the vision network."""

import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu.extractors import vision
from vqa_rmu.extractors.vision import network, vision1, vision2
from vqa_rmu.video.frame import BT601, BT709, create_frame

DIGESTS = {1: "d166765bc07da14f", 2: "ecf28a0406eaf5ad"}
"""Users' models and tables depend on these files. A retrained network is a new version."""


def create_test_frame(luma, chroma=128, matrix=BT601):
    plane = np.full((len(luma) // 2, luma.shape[1] // 2), chroma, np.uint8)
    return create_frame(luma, lambda: (plane, plane), 0, matrix)


@pytest.mark.parametrize("version", vision.NETWORK_VERSIONS)
def test_released_network_is_unchanged(version):
    digest = hashlib.sha256(network.get_network_path(version).read_bytes()).hexdigest()
    assert digest[:16] == DIGESTS[version]


@given(st.integers(8, 1500), st.integers(8, 1500))
def test_version_2_accepts_any_frame_size(half_height, half_width):
    luma = np.full((2 * half_height, 2 * half_width), 235, np.uint8)
    inputs = vision2.prepare_inputs(create_test_frame(luma))
    assert inputs["image"][0, 0].size <= 1.05 * vision2.MAX_AREA
    assert inputs["pooling"].sum(axis=1) == pytest.approx(1)
    outputs = network.run_network(network.get_network_path(2), inputs)
    assert np.isfinite(outputs).sum() == len(vision.COLUMNS)


@pytest.mark.parametrize("height", [540, 2160])
def test_version_2_histograms_localize_alternating_rows(height):
    luma = np.full((height, height * 16 // 9), 100, np.uint8)
    luma[: height // 6 : 2] = 110
    histograms = vision2.prepare_inputs(create_test_frame(luma))["histograms"].reshape(6, 6, 4, -1)
    zero_fractions = histograms[..., 0] ** 2
    assert zero_fractions[0, :, :2] == pytest.approx(0, abs=0.05)
    assert zero_fractions[0, :, 2:] == pytest.approx(1)
    assert zero_fractions[2:] == pytest.approx(1)


@given(st.integers(16, 1500), st.integers(16, 1500))
def test_version_1_inputs_have_a_fixed_size(half_height, half_width):
    luma = np.full((2 * half_height, 2 * half_width), 235, np.uint8)
    inputs = vision1.prepare_inputs(create_test_frame(luma))
    mosaic_size = vision1.GRID_SIZE * vision1.TILE_SIZE
    assert inputs["whole"].shape == (1, vision1.THUMBNAIL_SIZE, vision1.THUMBNAIL_SIZE, 5)
    assert inputs["tiles"].shape == (1, mosaic_size, mosaic_size, 3)
    np.testing.assert_array_equal(inputs["tiles"], 255)
    np.testing.assert_array_equal(inputs["whole"][..., :3], 255)
    np.testing.assert_array_equal(inputs["whole"][..., 3:], 0)


@pytest.mark.parametrize("height", [1080, 2160, 4320])
def test_version_1_texture_shows_alternating_rows_at_any_size(height):
    luma = np.full((height, height * 16 // 9), 100, np.uint8)
    luma[: height // 20 : 2, : height // 20] = 110  # No tile covers this corner.
    vertical, horizontal = vision1.prepare_inputs(create_test_frame(luma))["whole"][0, 2, 2, 3:]
    assert vertical == 50
    assert horizontal == 0


@pytest.mark.parametrize(("matrix", "expected"), [(BT601, [60, 167, 44]), (BT709, [53, 149, 41])])
def test_version_1_inputs_use_the_color_matrix_of_the_frame(matrix, expected):
    frame = create_test_frame(np.full((64, 64), 120, np.uint8), 90, matrix)
    assert vision1.prepare_inputs(frame)["tiles"][0, 0, 0].tolist() == expected
