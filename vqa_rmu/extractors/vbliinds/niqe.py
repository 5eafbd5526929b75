"""NIQE (Mittal, Soundararajan and Bovik, 2013): the distance from a model of pristine images."""

from functools import cache

import numpy as np
from safetensors.numpy import load_file

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.contrast import normalize_contrast
from vqa_rmu.extractors.imaging.resize import downsample
from vqa_rmu.extractors.imaging.statistics import (
    NEIGHBORS,
    compute_neighbor_moments,
    compute_scale_per_sd,
)
from vqa_rmu.files import get_weights_path
from vqa_rmu.types import FloatArray, Image, Plane

PATCH_SIZE = 96
_PAIR_FIT_NAMES = [
    f"{neighbor}_{parameter}"
    for neighbor in NEIGHBORS
    for parameter in ("shape", "mean", "left_scale", "right_scale")
]
COLUMNS = (
    *(
        f"niqe_{scale}_{name}"
        for scale in ("full", "half")
        for name in ("shape", "scale", *_PAIR_FIT_NAMES)
    ),
    "niqe_distance",
)


def measure_niqe(context: FrameContext) -> FloatArray:
    """Return the values of `COLUMNS` for one frame."""
    pristine = _load_pristine_model()
    statistics, _ = compute_patch_statistics(context.luma)
    mean = statistics.sum(axis=0) / max(len(statistics), 1)
    covariance = (statistics - mean).T @ (statistics - mean) / max(len(statistics) - 1, 1)
    difference = pristine["mean"] - mean
    precision = np.linalg.pinv((pristine["covariance"] + covariance) / 2, hermitian=True)
    return np.append(mean, np.sqrt(difference @ precision @ difference))


def compute_patch_statistics(luma: Plane) -> tuple[FloatArray, FloatArray]:
    """Return the 36 statistics, and the sharpness, of each patch of `luma` that is not flat."""
    side = min(PATCH_SIZE, *luma.shape)
    cropped = luma[: luma.shape[0] // side * side, : luma.shape[1] // side * side]
    statistics, sharpness = [], []
    for image, size in ((cropped, side), (downsample(cropped, np.float64), side // 2)):
        padded_maps = normalize_contrast(np.pad(image, 3, mode="edge"))
        normalized, sigma = (padded[3:-3, 3:-3] for padded in padded_maps)
        fits = compute_neighbor_moments(_split_into_patches(normalized, size)).fit_asymmetric_ggd()
        fits[..., 2:] = np.sqrt(fits[..., 2:]) * compute_scale_per_sd(fits[..., :1])
        shape, scale = fits[:, 0, :1], fits[:, 0, 2:].mean(axis=1)[:, None]
        # NIQE's fourth neighbor is the opposite of BRISQUE's, which gives the same products.
        statistics += [shape, scale, fits[:, 1:].reshape(-1, 16)]
        sharpness.append(_split_into_patches(sigma, size).mean(axis=(1, 2)))
    is_textured = sharpness[0] > 1e-4
    return np.hstack(statistics)[is_textured], sharpness[0][is_textured]


def _split_into_patches(image: Image, side: int) -> Image:
    return image.reshape(len(image) // side, side, -1, side).swapaxes(1, 2).reshape(-1, side, side)


@cache
def _load_pristine_model() -> dict[str, FloatArray]:
    return load_file(get_weights_path("niqe"))
