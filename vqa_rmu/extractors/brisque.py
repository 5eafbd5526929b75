"""BRISQUE (Mittal, Moorthy and Bovik, 2012): statistics of contrast-normalized luma."""

import numpy as np

from vqa_rmu.extractors.base import create_sampled_frame_group
from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.contrast import normalize_contrast
from vqa_rmu.extractors.imaging.resize import downsample
from vqa_rmu.extractors.imaging.statistics import NEIGHBORS, compute_neighbor_moments
from vqa_rmu.types import FloatArray

PAIR_FIT_NAMES = tuple(
    f"{neighbor}_{parameter}"
    for neighbor in NEIGHBORS
    for parameter in ("shape", "mean", "left_variance", "right_variance")
)
COLUMNS = tuple(
    f"{scale}_{name}"
    for scale in ("full", "half")
    for name in ("shape", "variance", *PAIR_FIT_NAMES)
)


def compute_brisque(context: FrameContext) -> FloatArray:
    """Return the values of `COLUMNS` for one frame."""
    values = []
    for image in (context.luma, downsample(context.luma, np.float64)):
        moments = compute_neighbor_moments(normalize_contrast(image, keep_sigma=False)[0])
        values += [moments[0].shape, moments[0].power, moments.fit_asymmetric_ggd()[1:]]
    return np.concatenate(values, axis=None)


GROUPS = (create_sampled_frame_group(COLUMNS, compute_brisque),)
