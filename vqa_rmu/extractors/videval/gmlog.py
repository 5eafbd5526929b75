"""GM-LOG (Xue et al., 2014): the joint histogram of gradient magnitude and Laplacian."""

import cv2
import numpy as np

from vqa_rmu.extractors.imaging.filters import (
    build_gaussian_taps,
    compute_magnitude,
    filter_2d,
    filter_separable,
)
from vqa_rmu.types import FloatArray, Plane

BIN_COUNT, BIN_WIDTH = 10, 0.2


def _normalize_l1(weights: FloatArray) -> FloatArray:
    return np.asarray(weights / np.abs(weights).sum())


def _build_filters() -> tuple[FloatArray, ...]:
    gaussian = build_gaussian_taps(7, 0.5)
    inner = gaussian[1:-1]
    squared_radii = np.add.outer(*[np.arange(-2, 3) ** 2] * 2)
    laplacian = np.outer(inner, inner) * (squared_radii - 2 * 0.5**2)
    return tuple(map(_normalize_l1, (inner, inner - gaussian[2:], laplacian - laplacian.mean())))


_GAUSSIAN, _DERIVATIVE, _LAPLACIAN = _build_filters()


def compute_gmlog(luma: Plane) -> FloatArray:
    """Return four distributions, as an array of shape (4, BIN_COUNT).

    They are the marginals of the gradient and the Laplacian, then each conditioned on the other.
    """
    image = luma.astype(np.float32)
    dx, dy = (
        cv2.sepFilter2D(image, -1, *taps, borderType=cv2.BORDER_CONSTANT)
        for taps in ((_DERIVATIVE / 2.5, _GAUSSIAN), (_GAUSSIAN, _DERIVATIVE / 2.5))
    )
    gradient, laplacian = compute_magnitude(dx, dy), np.abs(filter_2d(image, _LAPLACIAN))
    window = build_gaussian_taps(7, 1) / np.sqrt(2)
    energy = np.sqrt(filter_separable(gradient**2 + laplacian**2, window)) + 0.2
    limit = BIN_COUNT * BIN_WIDTH
    maps = [np.minimum(each / energy, limit - 0.1)[2:-2, 2:-2] for each in (gradient, laplacian)]
    joint = cv2.calcHist(maps, [0, 1], None, [BIN_COUNT] * 2, [0, limit] * 2).astype(float)
    joint /= joint.sum()
    gradient_marginal, laplacian_marginal = joint.sum(axis=1), joint.sum(axis=0)
    given_laplacian = _normalize_l1(joint @ (1 / (laplacian_marginal + 1e-4)))
    given_gradient = _normalize_l1((1 / (gradient_marginal + 1e-4)) @ joint)
    return np.stack([gradient_marginal, laplacian_marginal, given_laplacian, given_gradient])
