"""Numba kernels for the columns of `FrameStatsTable`. Callers allocate every buffer."""

import numpy as np

from vqa_rmu.jit import f32, kernel, subkernel
from vqa_rmu.types import FloatArray, Image, Plane

ROWS_PER_CELL = 3
"""The number of pixel rows that are sampled in each cell."""
MAX_OVERLAY_AREA = 0.05
"""The largest fraction of the frame that a clock, a logo or a spinner is assumed to cover."""
BACKGROUND_TOLERANCE = 2.0
"""A cell within this many code values of the most frequent value is background."""
FLOW_DAMPING = 16.0
BLOCK_SIZE, SEARCH_RADIUS = 4, 3
"""The parameters of block matching, in cells."""


@kernel
def downsample_luma(
    luma: Plane, cells: Image, column_sums: Image
) -> tuple[float, float, float, float]:
    """Fill `cells`; return `mean_gradient`, `rms_gradient`, `flat_fraction` and `edge_fraction`.

    `column_sums` is a uint16 scratch buffer with the width of `luma`.
    """
    rows, columns = cells.shape
    pitch = luma.shape[1] / columns
    width = np.uint64(max(pitch, 1))
    scale = f32(1 / (ROWS_PER_CELL * width))
    gradient_sum = flat_count = edge_count = power = np.uint32(0)
    for i in range(rows):
        first = luma[(2 * ROWS_PER_CELL * i + 1) * len(luma) // (2 * ROWS_PER_CELL * rows)]
        second = luma[(2 * ROWS_PER_CELL * i + 3) * len(luma) // (2 * ROWS_PER_CELL * rows)]
        third = luma[(2 * ROWS_PER_CELL * i + 5) * len(luma) // (2 * ROWS_PER_CELL * rows)]
        for x in range(len(first)):
            column_sums[x] = np.uint16(first[x]) + np.uint16(second[x]) + np.uint16(third[x])
        shifted = second[1:]
        for x in range(len(shifted) * (i & 1)):  # Gradients are sampled in odd cell rows only.
            gradient = np.uint8(max(second[x], shifted[x]) - min(second[x], shifted[x]))
            gradient_sum = np.uint32(gradient_sum + gradient)
            power = np.uint32(power + (np.uint16(gradient) * np.uint16(gradient) >> 3))
            flat_count = np.uint32(flat_count + (gradient == 0))
            edge_count = np.uint32(edge_count + (gradient > 40))
        for j in range(columns):
            total, start = np.uint32(0), np.uint64(j * pitch)
            for x in range(start, start + width):
                total = np.uint32(total + column_sums[x])
            cells[i, j] = f32(total) * scale
    count = rows // 2 * (luma.shape[1] - 1)
    return gradient_sum / count, np.sqrt(8 * power / count), flat_count / count, edge_count / count


@kernel
def compare_cells(
    current: Image, previous: Image, earlier: Image, histogram: Image, out: FloatArray
) -> None:
    """Write the six statistics from `mean_luma` to `change_cosine` to `out`.

    The first three arguments are the flattened cells of the last three frames, latest first.
    `histogram` is a scratch buffer of 256 integers.
    """
    n = len(current)
    mean = old_mean = f32(0)
    for k in range(n):
        mean += current[k]
        old_mean += previous[k]
    mean, old_mean = mean / f32(n), old_mean / f32(n)
    power = old_power = cross = change = step_power = old_step_power = step_cross = f32(0)
    for k in range(n):
        a, b = current[k] - mean, previous[k] - old_mean
        step, old_step = current[k] - previous[k], previous[k] - earlier[k]
        power, old_power, cross = power + a * a, old_power + b * b, cross + a * b
        step_power, old_step_power = step_power + step * step, old_step_power + old_step * old_step
        step_cross += step * old_step
        change += abs(step)
    # The trimmed change comes from a histogram of every second cell, in bins of 1/8 code value.
    for k in range(len(histogram)):
        histogram[k] = 0
    for k in range(0, n, 2):
        bin_index = min(np.uint32(8 * abs(current[k] - previous[k])), np.uint32(len(histogram) - 1))
        histogram[bin_index] += 1
    remaining, trimmed_sum = (1 - MAX_OVERLAY_AREA) * ((n + 1) // 2), 0.0
    for k in range(len(histogram)):
        count = min(histogram[k], remaining)
        trimmed_sum, remaining = trimmed_sum + count * k / 8, remaining - count
        if remaining <= 0:
            break
    out[0], out[1], out[2], out[3] = mean, np.sqrt(power / n), change / n, 2 * trimmed_sum / n
    out[4] = (cross + n) / np.sqrt((power + n) * (old_power + n))
    out[5] = step_cross / np.sqrt(step_power * old_step_power + 1e-3)


@kernel
def measure_layout(cells: Image, histogram: Image, out: FloatArray) -> None:
    """Write `content_area`, `inner_content_area`, `background_luma` and `uniformity` to `out`."""
    rows, columns = cells.shape
    for k in range(256):
        histogram[k] = 0
    top, bottom, left, right = rows, 0, columns, 0
    for i in range(rows):
        for j in range(columns):
            histogram[np.uint8(cells[i, j] + f32(0.5))] += 1
            if cells[i, j] > 18:
                top, bottom, left, right = min(top, i), max(bottom, i), min(left, j), max(right, j)
    mode = 0
    for k in range(256):
        mode = k if histogram[k] > histogram[mode] else mode
    content_count = inner_count = equal_count = 0
    for i in range(rows):
        for j in range(columns):
            if abs(cells[i, j] - mode) > BACKGROUND_TOLERANCE:
                content_count += 1
                inner_count += rows < 5 * i + 2 < 4 * rows and columns < 5 * j + 2 < 4 * columns
    for i in range(top, bottom):  # Excludes any black bars.
        for j in range(left, right):
            equal_count += cells[i, j] == cells[i + 1, j] or cells[i, j] == cells[i, j + 1]
    out[0], out[1], out[2] = content_count / cells.size, inner_count / cells.size, mode
    out[3] = equal_count / max((bottom - top) * (right - left), 1)


@kernel
def measure_flow(current: Image, past: Image) -> tuple[float, float]:
    """Estimate the optical flow between two cell grids.

    Returns:
        The mean block displacement in cells, and the fraction of the change that remains after
        motion compensation.
    """
    rows, columns = current.shape
    distance = total_change = residual = 0.0
    block_count = 0
    for top in range(1, rows - BLOCK_SIZE, BLOCK_SIZE):
        for left in range(1, columns - BLOCK_SIZE, BLOCK_SIZE):
            static_cost = best_cost = _compute_match_cost(current, past, top, left, 0, 0)
            dy = dx = 0
            # Greedy descent, one cell per iteration.
            for _ in range(SEARCH_RADIUS * (static_cost > 1.5 * BLOCK_SIZE**2)):
                old_dy, old_dx = dy, dx
                for i in range(max(old_dy - 1, 1 - top), min(old_dy + 2, rows - top - BLOCK_SIZE)):
                    for j in range(
                        max(old_dx - 1, 1 - left), min(old_dx + 2, columns - left - BLOCK_SIZE)
                    ):
                        cost = _compute_match_cost(current, past, top, left, i, j) * (
                            1 + 0.15 * (abs(i) + abs(j))
                        )
                        if cost < best_cost:
                            best_cost, dy, dx = cost, i, j
                if dy == old_dy and dx == old_dx:
                    break
            # Lucas-Kanade sub-cell refinement, damped where the block has no texture.
            xx = yy = xy = xt = yt = tt = raw_power = sum_x = sum_y = sum_t = f32(0)
            for i in range(top, top + BLOCK_SIZE):
                for j in range(left, left + BLOCK_SIZE):
                    y, x = i + dy, j + dx
                    gx = (
                        current[i, j + 1] - current[i, j - 1] + past[y, x + 1] - past[y, x - 1]
                    ) / 4
                    gy = (
                        current[i + 1, j] - current[i - 1, j] + past[y + 1, x] - past[y - 1, x]
                    ) / 4
                    gt = current[i, j] - past[y, x]
                    xx, yy, xy = xx + gx * gx, yy + gy * gy, xy + gx * gy
                    xt, yt, tt = xt + gx * gt, yt + gy * gt, tt + gt * gt
                    sum_x, sum_y, sum_t = sum_x + gx, sum_y + gy, sum_t + gt
                    raw_power += (current[i, j] - past[i, j]) ** 2
            # Subtract the means, so that a brightness change is not measured as motion.
            n = BLOCK_SIZE**2
            xx, yy = xx - sum_x * sum_x / n + FLOW_DAMPING, yy - sum_y * sum_y / n + FLOW_DAMPING
            xy, xt, yt = xy - sum_x * sum_y / n, xt - sum_x * sum_t / n, yt - sum_y * sum_t / n
            determinant = xx * yy - xy * xy
            u, v = (yy * xt - xy * yt) / determinant, (xx * yt - xy * xt) / determinant
            distance += np.hypot(dx + min(max(u, -1), 1), dy + min(max(v, -1), 1))
            total_change += np.sqrt(raw_power)
            residual += np.sqrt(max(tt - u * xt - v * yt, 0))
            block_count += 1
    return distance / max(block_count, 1), residual / (total_change + 1e-3)


@subkernel
def _compute_match_cost(
    current: Image, past: Image, top: int, left: int, dy: int, dx: int
) -> float:
    """Return the standard deviation of a displaced block difference, times the block's area."""
    total = power = f32(0)
    for i in range(BLOCK_SIZE):
        for j in range(BLOCK_SIZE):
            y, x = np.uint32(top + i), np.uint32(left + j)
            difference = current[y, x] - past[np.uint32(y + dy), np.uint32(x + dx)]
            total, power = total + difference, power + difference * difference
    return float(np.sqrt(max(power * BLOCK_SIZE**2 - total * total, 0)))
