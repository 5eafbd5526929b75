"""The shared image kernels, against reference formulas and known values."""

import numpy as np
import pytest
import reference_formulas
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from vqa_rmu.extractors.imaging.color import convert_rgb_to_lab
from vqa_rmu.extractors.imaging.contrast import normalize_contrast
from vqa_rmu.extractors.imaging.resize import downsample, resize_image, upsample_into
from vqa_rmu.extractors.imaging.statistics import compute_moments, compute_neighbor_moments


@st.composite
def draw_image(draw):
    shape = draw(st.tuples(st.integers(8, 70), st.integers(8, 70)))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return rng.integers(256, size=shape, dtype=np.uint8)


@given(draw_image())
def test_downsample_equals_the_reference_exactly(image):
    expected = reference_formulas.downsample_image(image / 255)
    np.testing.assert_array_equal(downsample(image / 255, np.float64), expected)


@given(draw_image())
def test_resize_image_agrees_with_downsample_and_upsample(image):
    image = image.astype(np.float32)
    half, double = downsample(image), np.empty(2 * np.array(image.shape), np.float32)
    upsample_into(image, double)
    np.testing.assert_allclose(resize_image(image, half.shape, 0.5), half, rtol=0, atol=1e-3)
    np.testing.assert_allclose(resize_image(image, double.shape), double, rtol=0, atol=1e-3)


@given(draw_image())
def test_contrast_normalization_matches_its_definition(image):
    def blur_image(values):
        return ndimage.gaussian_filter(values, 7 / 6, mode="constant", radius=3)

    values = image.astype(float)
    expected_sigma = np.sqrt(np.abs(blur_image(values**2) - blur_image(values) ** 2))
    expected = (values - blur_image(values)) / (1 + expected_sigma)
    normalized, sigma = normalize_contrast(image)
    np.testing.assert_allclose(sigma, expected_sigma, rtol=1e-5)
    np.testing.assert_allclose(normalized, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("shape", [0.5, 1, 2, 4])
def test_ggd_fits_recover_known_parameters(shape):
    values = stats.gennorm.rvs(shape, size=(700, 700), random_state=1).astype(np.float32)
    moments = compute_moments(values)
    assert moments.shape == pytest.approx(shape, rel=0.02)
    assert moments.kurtosis == pytest.approx(stats.kurtosis(values, None, fisher=False), rel=1e-3)

    is_kept = np.random.default_rng(0).random(values.shape) < np.where(values < 0, 0.5, 1)
    asymmetric = np.where(values < 0, values, 2 * values)[is_kept]
    fit = compute_moments(asymmetric[None]).fit_asymmetric_ggd()
    fitted_shape, mean, left_variance, right_variance = fit
    assert fitted_shape == pytest.approx(shape, rel=0.04)
    assert right_variance / left_variance == pytest.approx(4, rel=0.04)
    assert mean == pytest.approx(asymmetric.mean(), rel=0.04)


@given(draw_image())
def test_neighbor_products_wrap_around(image):
    image = image.astype(np.float32) / 128 - 1
    shifts = (0, 1), (1, 0), (1, 1), (-1, 1)
    expected = np.mean([image * np.roll(image, shift, (0, 1)) for shift in shifts], (1, 2))
    assert compute_neighbor_moments(image).mean[1:] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("rgb", "expected"),
    [
        ([1, 1, 1], [100, 0, 0]),
        ([0, 0, 0], [0, 0, 0]),
        ([1, 0, 0], [53.241, 80.092, 67.203]),
        ([0, 0, 1], [32.297, 79.188, -107.860]),
        ([0.5] * 3, [53.389, 0, 0]),
        ([0.02] * 3, [1.398, 0, 0]),
    ],
)
def test_lab_of_known_colors(rgb, expected):
    lab = convert_rgb_to_lab(np.array(rgb, np.float32).reshape(3, 1, 1))
    assert lab.ravel() == pytest.approx(expected, abs=0.01)
