"""FRIQUEE's steerable pyramid, and its kernels against direct formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from vqa_rmu.extractors.friquee.magnitude import (
    compute_log_histogram,
    compute_normalized_magnitude,
    fit_magnitudes,
)
from vqa_rmu.extractors.friquee.phase import compute_phase
from vqa_rmu.extractors.friquee.pyramid import build_steerable_pyramid
from vqa_rmu.extractors.friquee.similarity import compute_cw_ssim
from vqa_rmu.extractors.imaging.filters import build_gaussian_taps


@st.composite
def draw_bands(draw):
    shape = 7, draw(st.integers(12, 40)), draw(st.integers(12, 70))
    real, imaginary = np.random.default_rng(draw(st.integers(0, 999))).normal(size=(2, *shape))
    return (real + 1j * imaginary).astype(np.complex64)


def test_pyramid_confines_a_grating_to_its_band():
    residual, bands = build_steerable_pyramid(np.tile(np.cos(np.arange(64) * np.pi / 2), (64, 1)))
    energies = np.array([[np.abs(band).mean() for band in scale] for scale in bands])
    assert energies[0].argmax() == 0
    assert energies[1:].max() < 1e-4
    assert np.abs(residual).max() < 1e-4


def test_magnitude_fit_recovers_a_rayleigh_distribution():
    sample = stats.rayleigh.rvs(scale=3, size=(500, 500), random_state=0).astype(np.float32)
    log_alpha, beta = fit_magnitudes(compute_log_histogram(sample))
    assert log_alpha == pytest.approx(np.log(3 * 2**0.5), abs=0.02)
    assert beta == pytest.approx(2, abs=0.02)


@given(draw_bands())
def test_phase_equals_the_numpy_angle(bands):
    bands[0, 0, :5] = [0, 1, -1, 1j, -1j]
    np.testing.assert_allclose(compute_phase(bands[0]), np.angle(bands[0]) / 2 / np.pi, atol=2e-7)


@given(draw_bands())
def test_cw_ssim_equals_the_formula(bands):
    first, second = (sliding_window_view(band, (7, 7)) for band in (bands[0], bands[0] + bands[1]))
    correlation = (first * second.conj()).sum(axis=(2, 3))
    similarity = 2 * abs(correlation) / (abs(first) ** 2 + abs(second) ** 2).sum(axis=(2, 3))
    rows, columns = (build_gaussian_taps(side, bands.shape[1] / 4) for side in similarity.shape)
    expected = rows @ similarity @ columns
    assert compute_cw_ssim(bands[0], bands[0] + bands[1]) == pytest.approx(expected, abs=1e-5)


@given(draw_bands(), st.integers(0, 5), st.booleans())
def test_normalized_magnitude_equals_the_formula(bands, orientation, has_parent):
    magnitudes, inner = abs(bands[: 6 + has_parent]), bands[orientation, 1:-1, 1:-1]
    own = sliding_window_view(magnitudes[orientation], (3, 3)).reshape(-1, 9)
    others = np.delete(magnitudes, orientation, axis=0)[:, 1:-1, 1:-1].reshape(-1, inner.size)
    vectors = np.hstack([own, others.T]).astype(float)
    precision = np.linalg.inv(vectors.T @ vectors / inner.size)
    norms = np.sqrt((vectors @ precision * vectors).sum(axis=1) / (9 + has_parent))
    normalized = (inner - inner.mean()) / norms.reshape(inner.shape)
    actual = compute_normalized_magnitude(bands[orientation], magnitudes, orientation)
    np.testing.assert_allclose(actual, abs(normalized - normalized.mean()), atol=1e-3)
