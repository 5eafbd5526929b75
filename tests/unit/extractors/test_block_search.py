"""V-BLIINDS' block motion search."""

import numpy as np
import pytest

from vqa_rmu.extractors.vbliinds.search import estimate_block_motion


@pytest.mark.parametrize(("side", "first_step"), [(16, 4), (10, 8)])
@pytest.mark.parametrize("direction", [(0, 1), (1, -1), (-1, 0)])
def test_the_search_finds_a_shift_in_strided_planes(side, first_step, direction):
    texture = np.random.default_rng(0).integers(250, size=(120, 140), dtype=np.uint8)
    dy, dx = np.multiply(direction, first_step)
    previous, current = texture[10:90, 10:110], (texture + 3)[10 + dy : 90 + dy, 10 + dx : 110 + dx]
    interior = estimate_block_motion(previous, current, side, first_step)[1:-1, 1:-1]
    assert np.unique(interior.reshape(-1, 3), axis=0).tolist() == [[dy, dx, 3 * side**2]]
