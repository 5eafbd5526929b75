"""Block motion estimation by the new three-step search (Li, Zeng and Liou, 1994)."""

from typing import Any

import numpy as np

from vqa_rmu.jit import byte_sad, i64, kernel
from vqa_rmu.types import Image, Plane


def estimate_block_motion(previous: Plane, current: Plane, side: int, first_step: int) -> Image:
    """Match each `side` x `side` block of `current` in `previous`, from a step of `first_step`.

    Returns:
        An array of shape (rows, columns, 3): each block's dy, dx and summed residual.
    """
    motion = np.empty((current.shape[0] // side, current.shape[1] // side, 3), np.int64)
    previous, current = np.ascontiguousarray(previous), np.ascontiguousarray(current)
    # A tuple's length is part of its type, so each block size gets its own unrolled kernel.
    _search_blocks(previous, current, (0,) * side, first_step, motion)
    return motion


@kernel
def _compute_sad(
    previous: Plane, current: Plane, block: tuple[int, ...], position: tuple[int, ...]
) -> Any:
    """Return the sum of absolute differences at `position`, which is (i, j, dy, dx).

    Both planes must be C-contiguous, and both blocks inside them.
    """
    i, j, dy, dx = position
    width = current.shape[1]
    old = i64(previous.ctypes.data) + (i + dy) * width + j + dx
    new, total = i64(current.ctypes.data) + i * width + j, 0
    for row in range(len(block)):
        total += byte_sad(old + row * width, new + row * width, block)
    return i64(total)


@kernel
def _search_neighbors(
    previous: Plane, current: Plane, block: tuple[int, ...], i: int, j: int,
    center: tuple[int, int, int], step: int, searched_radius: int,
) -> tuple[int, int, int]:  # fmt: skip
    """Return the best (cost, dy, dx) of `center` and its eight neighbors at distance `step`.

    The first wins a tie. Offsets within `searched_radius` are known to be no better.
    """
    best = (i64(1 << 40), center[1], center[2])
    max_i, max_j = current.shape[0] - len(block), current.shape[1] - len(block)
    for index in range(9):
        dy, dx = center[1] + (index // 3 - 1) * step, center[2] + (index % 3 - 1) * step
        is_inside = 0 <= i + dy <= max_i and 0 <= j + dx <= max_j
        if index == 4 or (is_inside and max(abs(dy), abs(dx)) > searched_radius):
            cost = (
                center[0] if index == 4 else _compute_sad(previous, current, block, (i, j, dy, dx))
            )
            if cost < best[0]:
                best = (cost, dy, dx)
    return best


@kernel
def _search_blocks(
    previous: Plane, current: Plane, block: tuple[int, ...], first_step: int, motion: Image
) -> None:
    side, zero, one, no_radius = len(block), i64(0), i64(1), i64(-1)
    for row in range(motion.shape[0]):
        for column in range(motion.shape[1]):
            i, j = row * side, column * side
            origin = (_compute_sad(previous, current, block, (i, j, zero, zero)), zero, zero)
            best = _search_neighbors(previous, current, block, i, j, origin, first_step, no_radius)
            near = _search_neighbors(previous, current, block, i, j, origin, one, no_radius)
            if near[0] <= best[0]:
                best = _search_neighbors(previous, current, block, i, j, near, one, one)
            else:
                step = first_step // 2
                while step:
                    best = _search_neighbors(previous, current, block, i, j, best, step, no_radius)
                    step //= 2
            residual = 0
            for k in range(side):
                old, new = previous[i + best[1] + k, j + best[2] :], current[i + k, j:]
                for m in range(side):
                    residual += i64(new[m]) - i64(old[m])
            motion[row, column, 0], motion[row, column, 1] = best[1], best[2]
            motion[row, column, 2] = residual
