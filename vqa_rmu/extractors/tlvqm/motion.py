"""The 28 values that TLVQM computes from each triple of frames."""

import math
from typing import NamedTuple

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.resize import compute_half_luma
from vqa_rmu.extractors.tlvqm import detail
from vqa_rmu.extractors.tlvqm.change import measure_frame_change
from vqa_rmu.extractors.tlvqm.corners import compute_corner_responses, find_key_points
from vqa_rmu.extractors.tlvqm.gradient import compute_gradient_sd
from vqa_rmu.extractors.tlvqm.matching import COST_SAVED, IS_AMBIGUOUS, match_key_points
from vqa_rmu.types import FloatArray

MOTION_NAMES = (
    *("motion_amount", "coherent_point_density", "coherent_motion_amount", "speed_spread"),
    *("coherent_speed_spread", "motion_centre_offset", "motion_dispersion"),
    *("coherent_centre_offset", "coherent_dispersion", "match_gain", "fine_detail_ratio"),
    *("edge_variation", "line_pair_balance", "ambiguous_match_density", "corner_uniformity"),
    *("acceleration_mean", "acceleration_spread", "frame_change", "vertical_drift"),
    *("horizontal_drift", "still_area_change", "still_area_change_spread"),
)
"""The first 22 values. The other six are used only to select the representative frame."""
DETAIL_NAMES = ("fine_detail_ratio", "line_pair_balance", "corner_uniformity")


class _MotionSummary(NamedTuple):
    density: float
    amount: float = 0.0
    spread: float = 0.0
    offset: float = 0.0
    dispersion: float = 0.0
    gain: float = 0.0
    drift_y: float = 0.5
    drift_x: float = 0.5


def measure_triple(
    before: FrameContext, middle: FrameContext, after: FrameContext, *, with_detail: bool
) -> FloatArray:
    """Return the 28 values. Those of the `detail` module are 0 unless `with_detail` is set."""
    lumas = [context.derive(compute_half_luma) for context in (before, middle, after)]
    radius = max(middle.luma.shape[1] // 40, 2)  # As published: from the full width.
    capacity = lumas[1].size / radius**2
    strength, max_responses = compute_corner_responses(lumas[1], keep_max=with_detail)
    points = find_key_points(strength, middle.luma, radius)
    matches = match_key_points((before, middle, after), points, radius)

    backward, forward = matches[:, 0, :2], matches[:, 1, :2]
    speed = np.sqrt((backward**2 + forward**2).sum(axis=1)) / (2 * radius)
    acceleration = _compute_mean_and_sd(np.sqrt(np.hypot(*(backward + forward).T) / (2 * radius)))
    shift = (forward - backward) / 2
    mean, sd = _compute_mean_and_sd(shift)
    is_coherent = ((mean - sd < shift) & (shift < mean + sd)).all(axis=1)
    cost_saved, positions = matches[:, :, COST_SAVED].sum(axis=1), (points + 1) / lumas[1].shape
    table = np.column_stack([speed, cost_saved, shift / (2 * radius), positions])
    overall = _summarize_motion(table, capacity)
    coherent = _summarize_motion(table[is_coherent], capacity)

    trajectories = np.concatenate(
        [each[speed > 0] for each in (points, points + backward, points + forward)]
    )
    change, static_change, static_spread, moving_fraction = measure_frame_change(
        lumas, trajectories.astype(np.int64), radius
    )
    detail_ratio = balance = uniformity = saturation = 0.0
    if with_detail:
        detail_ratio = detail.measure_fine_detail_ratio(middle.luma)
        balance = detail.measure_line_pair_balance(middle.luma)
        uniformity = detail.measure_corner_uniformity(max_responses)
        saturation = detail.measure_peak_saturation(middle)
    return np.array(
        [
            *(overall.amount, coherent.density, coherent.amount, overall.spread, coherent.spread),
            *(overall.offset, overall.dispersion, coherent.offset, coherent.dispersion),
            *(overall.gain, detail_ratio, compute_gradient_sd(lumas[1]) ** 0.25, balance),
            *(matches[:, :, IS_AMBIGUOUS].sum() / (2 * capacity), uniformity, *acceleration),
            *(change**0.25, overall.drift_y, overall.drift_x, static_change, static_spread),
            *(coherent.drift_y, coherent.drift_x, saturation, coherent.gain, overall.density),
            moving_fraction,
        ]
    )


def _compute_mean_and_sd(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    # The call overhead of `np.std` exceeds this arithmetic for about 100 points.
    mean = values.sum(axis=0) / max(len(values), 1)
    return mean, np.sqrt(((values - mean) ** 2).sum(axis=0) / max(len(values) - 1, 1))


def _summarize_motion(points: FloatArray, capacity: float) -> _MotionSummary:
    """Each row of `points` is (speed, cost saved, dy, dx, y, x)."""
    speed, positions = points[:, 0], points[:, 4:]
    total = speed.sum()
    if total == 0:
        return _MotionSummary(len(points) / capacity)
    mean, sd = _compute_mean_and_sd(points)
    center = speed @ positions / total
    return _MotionSummary(
        density=len(points) / capacity,
        amount=(total / capacity) ** 0.25,
        spread=sd[0],
        offset=math.hypot(*(2 * center - 1)),
        dispersion=math.sqrt((speed @ (positions - center) ** 2).sum() / total),
        gain=math.sqrt(mean[1]) / 2,
        drift_y=0.5 + mean[2],
        drift_x=0.5 + mean[3],
    )
