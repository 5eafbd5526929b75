"""Matches each key point in the previous and the next frame.

The search runs in single precision. Compressed video has many exact ties, and the published values
depend on how double-precision rounding breaks them. A point with a near tie is therefore matched
again, by the same kernels, in double precision.

In the kernels, `patch` is the (dy, dx) gradient of the 3 x 3 pixels around the key point, `planes`
is the other frame's two flattened gradient planes, `offset` indexes those, and `line` is scratch.
"""

from typing import Any

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.imaging.resize import compute_half_luma, downsample
from vqa_rmu.extractors.tlvqm.gradient import apply_sobel, compute_gradients
from vqa_rmu.jit import exact_kernel, exact_subkernel
from vqa_rmu.types import FloatArray, Image

MAX_STATIC_COST = 0.005
CANDIDATE_RATIO = 0.8
"""A match is a candidate if its cost times this ratio does not exceed the best cost."""
SIMD_LANES = 16
DY, DX, COST_SAVED, IS_AMBIGUOUS, IS_NEAR_TIE = range(5)
"""The fields of a match."""
_COST, _INDEX, _SQUARED_LENGTH = range(3)
"""The fields of a candidate. The index is column-major within the search window."""


def match_key_points(
    triple: tuple[FrameContext, FrameContext, FrameContext], points: Image, radius: int
) -> FloatArray:
    """Find each point of the middle frame in the other two frames.

    Args:
        triple: Three consecutive frames.
        points: The (row, column) of each key point, at half size.
        radius: The search radius, at half size.

    Returns:
        An array of shape (points, 2, 5): the fields of the backward and the forward match.
    """
    before, middle, after = triple
    gradients = before.derive(_compute_half_gradients), after.derive(_compute_half_gradients)
    matches = _compute_matches(middle.derive(compute_half_luma), *gradients, points, radius)
    if middle.is_sparse:  # Sparse sampling does not reproduce published values.
        return matches
    margin = radius + 3
    for index in np.flatnonzero(matches[:, :, IS_NEAR_TIE].any(axis=1)):
        i, j = points[index]
        top, left = max(i - margin - 1, 0), max(j - margin - 1, 0)
        region = np.s_[2 * top : 2 * (i + margin + 2), 2 * left : 2 * (j + margin + 2)]
        first, luma, last = (downsample(frame.luma[region] / 255, np.float64) for frame in triple)
        gradients = compute_gradients(first), compute_gradients(last)
        matches[index] = _compute_matches(luma, *gradients, np.array([(i - top, j - left)]), radius)
    return matches


def _compute_half_gradients(context: FrameContext) -> Image:
    return compute_gradients(context.derive(compute_half_luma))


def _compute_matches(
    luma: Image, before: Image, after: Image, points: Image, radius: int
) -> FloatArray:
    side = 2 * radius + 1
    matches = np.zeros((len(points), 2, 5))
    patch = np.empty(18, luma.dtype)
    line = np.empty(-(-side // SIMD_LANES) * SIMD_LANES, luma.dtype)
    planes = before.reshape(2, -1), after.reshape(2, -1)
    _search_matches(luma, planes, points, radius, patch, line, np.empty((side * side, 3)), matches)
    return matches


@exact_subkernel
def _add_error(total: Any, patch: Image, k: int, dy: Any, dx: Any) -> Any:
    """Add the squared distance between gradient `k` of `patch` and (dy, dx) to `total`."""
    error_y, error_x = patch[2 * k] - dy, patch[2 * k + 1] - dx
    return total + error_y * error_y + error_x * error_x


@exact_subkernel
def _compute_row_costs(patch: Image, planes: Image, offset: int, width: int, line: Image) -> None:
    """Fill `line` with the costs from `offset` on. Terms are added center first, then by row."""
    top, middle, bottom = offset - width - 1, offset - 1, offset + width - 1
    y0, y1, y2 = planes[0, top:], planes[0, middle:], planes[0, bottom:]
    x0, x1, x2 = planes[1, top:], planes[1, middle:], planes[1, bottom:]
    for j in range(len(line)):
        cost = _add_error(np.float32(0), patch, 4, y1[j + 1], x1[j + 1])
        cost = _add_error(cost, patch, 0, y0[j], x0[j])
        cost = _add_error(cost, patch, 1, y0[j + 1], x0[j + 1])
        cost = _add_error(cost, patch, 2, y0[j + 2], x0[j + 2])
        cost = _add_error(cost, patch, 3, y1[j], x1[j])
        cost = _add_error(cost, patch, 5, y1[j + 2], x1[j + 2])
        cost = _add_error(cost, patch, 6, y2[j], x2[j])
        cost = _add_error(cost, patch, 7, y2[j + 1], x2[j + 1])
        line[j] = _add_error(cost, patch, 8, y2[j + 2], x2[j + 2])


@exact_subkernel
def _compute_cost(patch: Image, planes: Image, offset: int, width: int, line: Image) -> float:
    _compute_row_costs(patch, planes, offset, width, line[:1])
    return np.float64(line[0])


@exact_subkernel
def _can_prune_row(
    patch: Image, planes: Image, offset: int, width: int, count: int, limit: Any
) -> bool:
    """Return whether two of the nine terms already exceed `limit` at all `count` positions."""
    top, bottom = offset - width - 1, offset + width + 1
    y0, x0, y2, x2 = planes[0, top:], planes[1, top:], planes[0, bottom:], planes[1, bottom:]
    has_candidate = False
    for j in range(count):
        cost = _add_error(np.float32(0), patch, 0, y0[j], x0[j])
        has_candidate |= _add_error(cost, patch, 8, y2[j], x2[j]) <= limit
    return not has_candidate


@exact_subkernel
def _collect_candidates(
    patch: Image, planes: Image, offset: int, width: int, radius: int, best_cost: float,
    line: Image, candidates: FloatArray,
) -> int:  # fmt: skip
    """Fill `candidates` with the best match and those close to it in cost. Return their count.

    `best_cost` is any cost that is known to occur in the search window.
    """
    side, count = 2 * radius + 1, 0
    for step in range(side):
        dy = (step + 1) // 2 * (1 if step % 2 else -1)  # Center first: most good matches are near.
        start = offset + dy * width - radius
        limit = np.float32(best_cost / CANDIDATE_RATIO * 1.001)
        if _can_prune_row(patch, planes, start, width, len(line), limit):
            continue
        _compute_row_costs(patch, planes, start, width, line)
        has_candidate = False
        for j in range(len(line)):
            has_candidate |= line[j] <= limit
        for j in range(side if has_candidate else 0):
            if CANDIDATE_RATIO * line[j] <= best_cost:
                best_cost = min(best_cost, np.float64(line[j]))
                candidates[count, _COST] = line[j]
                candidates[count, _INDEX] = j * side + dy + radius
                candidates[count, _SQUARED_LENGTH] = dy * dy + (j - radius) * (j - radius)
                count += 1
    kept_count = 0
    for k in range(count):
        if CANDIDATE_RATIO * candidates[k, _COST] <= best_cost:
            for field in range(3):
                candidates[kept_count, field] = candidates[k, field]
            kept_count += 1
    return kept_count


@exact_subkernel
def _find_min_candidate(candidates: FloatArray, field: int, excluded: int) -> int:
    """Return the row with the smallest `field`, or -1 if there is none. `_INDEX` breaks ties."""
    best = -1
    for k in range(len(candidates)):
        if k != excluded and (
            best < 0
            or candidates[k, field] < candidates[best, field]
            or (
                candidates[k, field] == candidates[best, field]
                and candidates[k, _INDEX] < candidates[best, _INDEX]
            )
        ):
            best = k
    return best


@exact_kernel
def _search_matches(
    luma: Image, planes: tuple[Image, Image], points: Image, radius: int, patch: Image,
    line: Image, scratch: FloatArray, matches: FloatArray,
) -> None:  # fmt: skip
    width, side, no_row = luma.shape[1], 2 * radius + 1, -1
    for n in range(len(points)):
        i, j = points[n, 0], points[n, 1]
        offset = i * width + j
        for k in range(9):
            row = i + k // 3 - 1
            patch[2 * k], patch[2 * k + 1] = apply_sobel(
                luma[row - 1], luma[row], luma[row + 1], j + k % 3 - 2
            )
        for direction in range(2):
            other, result = planes[direction], matches[n, direction]
            cost = static_cost = _compute_cost(patch, other, offset, width, line)
            if static_cost <= MAX_STATIC_COST:
                continue
            # The previous point's motion is a good prediction, and a low bound prunes most rows.
            previous = matches[n - 1, direction]
            predicted = offset + int(previous[DY] * width + previous[DX])
            bound = min(static_cost, _compute_cost(patch, other, predicted, width, line))
            count = _collect_candidates(patch, other, offset, width, radius, bound, line, scratch)
            candidates = scratch[:count]
            first = _find_min_candidate(candidates, _COST, no_row)
            second = _find_min_candidate(candidates, _COST, first)
            cost = min_cost = candidates[first, _COST]
            second_cost = candidates[second, _COST] if second >= 0 else -1.0
            if (
                second >= 0
                and (direction == 1 or min_cost > CANDIDATE_RATIO * second_cost)
                and candidates[first, _SQUARED_LENGTH] >= candidates[second, _SQUARED_LENGTH]
            ):
                result[IS_AMBIGUOUS] = 1
                nearest = candidates[_find_min_candidate(candidates, _SQUARED_LENGTH, no_row)]
                index = int(nearest[_INDEX])
                shift = (index % side - radius) * width + index // side - radius
                # As published: both directions test the forward cost.
                if _compute_cost(patch, planes[1], offset + shift, width, line) < 1.1 * min_cost:
                    cost = nearest[_COST]
                elif min_cost >= 0.9 * static_cost:
                    cost = static_cost
            index, close_count = side * side, 0
            tolerance = 1e-6 * np.sqrt(cost)
            for k in range(len(candidates)):
                value = candidates[k, _COST]
                close_count += (
                    abs(value - cost) <= tolerance or abs(value - second_cost) <= tolerance
                )
                if value == cost:
                    index = min(index, int(candidates[k, _INDEX]))
            is_tied = second >= 0 and second_cost - min_cost <= tolerance
            result[IS_NEAR_TIE] = is_tied or close_count > 1 + (second >= 0 and second_cost != cost)
            if 1.01 * cost < static_cost:
                result[DY], result[DX] = index % side - radius, index // side - radius
                result[COST_SAVED] = static_cost - cost
