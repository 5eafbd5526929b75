"""The 82 C-DIIVINE features (Zhang et al., 2014) that FRIQUEE computes for each channel."""

import numpy as np

from vqa_rmu.extractors.friquee.magnitude import (
    compute_log_histogram,
    compute_normalized_magnitude,
    fit_magnitudes,
)
from vqa_rmu.extractors.friquee.phase import fit_phase_concentrations
from vqa_rmu.extractors.friquee.pyramid import ORIENTATION_COUNT, build_steerable_pyramid
from vqa_rmu.extractors.friquee.similarity import compute_cw_ssim
from vqa_rmu.extractors.friquee.spatial import NamedValues
from vqa_rmu.extractors.imaging.filters import (
    compute_mixed_difference,
)
from vqa_rmu.extractors.imaging.resize import resize_image
from vqa_rmu.extractors.imaging.statistics import compute_centered_moments
from vqa_rmu.types import Image

ORIENTATION_DEGREES = tuple(180 * index // ORIENTATION_COUNT for index in range(ORIENTATION_COUNT))


def measure_wavelet_features(channel: str, image: Image) -> NamedValues:
    """Yield the (column name, value) pairs of `image`. `channel` is the prefix of the names."""
    residual, (fine, middle, coarse) = build_steerable_pyramid(image)
    upsampled = [resize_image(band, image.shape) for band in middle]
    parent_shape = (2 * len(middle[0]), 2 * middle[0].shape[1])
    parents = upsampled
    if parent_shape != image.shape:
        parents = [resize_image(band, parent_shape) for band in middle]
    yield from _measure_magnitudes(channel, fine, middle, parents)
    concentrations = {
        f"{scale}_{degrees}": fit_phase_concentrations(band)
        for scale, bands in (("fine", fine), ("middle", middle))
        for degrees, band in zip(ORIENTATION_DEGREES, bands, strict=True)
    }
    for axis, direction in enumerate(("horizontal", "vertical")):
        for label, values in concentrations.items():
            yield f"{channel}_{label}_{direction}_phase", values[axis]
    residuals = [residual.astype(np.complex64)] * ORIENTATION_COUNT
    for label, lower, upper in (
        ("coarse_middle", coarse, middle),
        ("middle_fine", upsampled, fine),
        ("middle_residual", upsampled, residuals),
        ("fine_residual", fine, residuals),
        ("coarse_fine", coarse, fine),
    ):
        for degrees, small, large in zip(ORIENTATION_DEGREES, lower, upper, strict=True):
            yield f"{channel}_{label}_{degrees}_similarity", compute_cw_ssim(small, large)


def _measure_magnitudes(
    channel: str, fine: list[Image], middle: list[Image], parents: list[Image]
) -> NamedValues:
    histograms, mixed_moments = {}, {}
    for scale, bands in (("fine", fine), ("middle", middle)):
        magnitudes = np.empty((len(bands) + (bands is fine), *bands[0].shape), np.float32)
        for band, plane in zip(bands, magnitudes, strict=False):
            np.abs(band, out=plane)
        for index, band in enumerate(bands):
            label = f"{scale}_{ORIENTATION_DEGREES[index]}"
            if bands is fine:
                np.abs(parents[index][: len(band), : band.shape[1]], out=magnitudes[-1])
            normalized = compute_normalized_magnitude(band, magnitudes, index)
            histograms[label] = compute_log_histogram(normalized)
            if bands is fine:
                mixed_moments[label] = compute_centered_moments(
                    compute_mixed_difference(normalized)
                )
    fits = {label: fit_magnitudes(histograms[label]) for label in mixed_moments}
    for scale in ("fine", "middle"):
        oriented = [histograms[f"{scale}_{degrees}"] for degrees in ORIENTATION_DEGREES]
        fits[scale] = fit_magnitudes(np.sum(oriented, axis=0))
    for index, parameter in enumerate(("log_scale", "shape")):
        for label, fit in fits.items():
            yield f"{channel}_{label}_magnitude_{parameter}", fit[index]
    for label, moments in mixed_moments.items():
        yield f"{channel}_{label}_twist_spread", moments.rms
    for label, moments in mixed_moments.items():
        yield f"{channel}_{label}_twist_shape", moments.shape
