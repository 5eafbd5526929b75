"""FRIQUEE's first 232 columns: statistics of spatial maps in several color spaces.

Each `measure_*` function yields (column name, value) pairs.
"""

import math
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from vqa_rmu.extractors.brisque import PAIR_FIT_NAMES
from vqa_rmu.extractors.imaging.maps import ImageMaps
from vqa_rmu.extractors.imaging.statistics import (
    NEIGHBORS,
    Moments,
    compute_moments,
    compute_scale_per_sd,
    divide_or_zero,
)
from vqa_rmu.types import Image

NamedValues = Iterator[tuple[str, Any]]


def _iter_statistics(prefix: str, moments: Moments, *names: str) -> NamedValues:
    for name in names:
        yield f"{prefix}_{name}", getattr(moments, "rms" if name == "spread" else name)


def measure_scales(
    channel: str, maps: ImageMaps, *, with_pairs: bool, with_normalized_sigma: bool
) -> NamedValues:
    """Measure the normalized image and its sigma map, at full and half size.

    Args:
        channel: The prefix of the column names.
        maps: The channel's maps.
        with_pairs: Also measure the products of neighboring pixels.
        with_normalized_sigma: Also measure the normalized sigma map.
    """
    names = "shape", "spread", "kurtosis", "skewness"
    for prefix, scaled in ((f"{channel}_full", maps), (f"{channel}_half", maps.half)):
        if with_pairs:
            pairs = scaled.pair_moments
            for name, value in zip(PAIR_FIT_NAMES, pairs.fit_asymmetric_ggd().ravel(), strict=True):
                yield f"{prefix}_{name}", value
            for index, name in enumerate(NEIGHBORS):
                yield from _iter_statistics(
                    f"{prefix}_{name}", pairs[index], "skewness", "kurtosis"
                )
        sigma = scaled.sigma
        yield from _iter_statistics(
            f"{prefix}_sigma", sigma.moments, "kurtosis", "skewness", "mean"
        )
        yield from _iter_statistics(prefix, scaled.normalized.moments, *names)
        if with_normalized_sigma:
            moments = sigma.normalized.moments
            yield from _iter_statistics(f"{prefix}_sigma_normalised", moments, *names)


def measure_band_pass(channel: str, maps: ImageMaps) -> NamedValues:
    """Measure the difference of Gaussians and the Laplacian of one channel."""
    names, dog = ("shape", "spread", "skewness", "kurtosis"), maps.dog
    yield from _iter_statistics(f"{channel}_dog", dog.normalized.moments, *names)
    yield from _iter_statistics(f"{channel}_dog_sigma", dog.sigma.normalized.moments, *names[2:])
    yield from _iter_statistics(f"{channel}_laplacian", maps.laplacian.moments, *names)


def measure_yellow(rgb8: Image) -> NamedValues:
    """Measure the GGD fit error of the yellow channel, min(R, G) - B."""
    red, green, blue = rgb8
    maps = ImageMaps(np.minimum(red, green).astype(np.float32) - blue)
    yield "yellow_sigma_misfit", _compute_fit_error(maps.sigma.normalized.image)
    yield "yellow_misfit", _compute_fit_error(maps.normalized.image)


def _compute_fit_error(image: Image) -> float:
    """Return the distance between a 100-bin histogram of `image` and a GGD."""
    if np.ptp(image) < 1e-6:
        return 0.0
    counts, edges = np.histogram(image, 100)
    centers = (edges[:-1] + edges[1:]) / 2
    fit = compute_moments(centers[None])  # As published: fitted to the bin centers, not the sample.
    curve = np.exp(-((np.abs(centers) / (fit.rms * compute_scale_per_sd(fit.shape))) ** fit.shape))
    errors = divide_or_zero(curve, curve.sum()) - counts / counts.sum()
    return float(errors @ errors / fit.power)


def measure_color_opponents(cones: Image) -> NamedValues:
    """Measure the red-green and blue-yellow channels of the three cone responses."""
    long, medium, short = (ImageMaps(np.log1p(cone)).normalized.image for cone in cones)
    for name, image in (
        ("red_green", (long - medium) / math.sqrt(2)),
        ("blue_yellow", (long + medium - 2 * short) / math.sqrt(6)),
    ):
        moments = compute_moments(image)
        shape, _, left_variance, right_variance = moments.fit_asymmetric_ggd()
        yield f"{name}_shape", shape
        yield f"{name}_left_spread", math.sqrt(left_variance)
        yield f"{name}_right_spread", math.sqrt(right_variance)
        yield from _iter_statistics(name, moments, "kurtosis", "skewness")


def measure_hue_and_saturation(rgb8: Image) -> NamedValues:
    """Measure the mean and the standard deviation of HLS hue and saturation."""
    scaled = cv2.merge(list(rgb8 * np.float32(1 / 255)))
    hue, _, saturation = cv2.split(cv2.cvtColor(scaled, cv2.COLOR_RGB2HLS))
    hue[saturation == 0] = 240  # As published: gray has the hue of blue.
    for name, image in (("hue", hue), ("saturation", saturation)):
        yield f"{name}_mean", image.mean(dtype=float)
        yield f"{name}_spread", image.std(dtype=float, ddof=1)
