"""Detects letterbox and pillarbox bars."""

from typing import NamedTuple

import numpy as np

from vqa_rmu.types import Plane
from vqa_rmu.video.limits import MIN_SIDE


class Bars(NamedTuple):
    """The thickness in pixels of the black bar at each edge of a frame."""

    top: int
    bottom: int
    left: int
    right: int


NO_BARS = Bars(0, 0, 0, 0)
MAX_BLACK_MEAN = 19
MAX_BLACK_PEAK = 56
"""Allows for encoder ringing inside a bar."""
MIN_CONTENT_AREA = 0.15
"""As a fraction of the frame. A smaller region is a title or an object on a black background."""
MIN_BAR_THICKNESS = 4
MIN_EDGE_STEP = 8
MIN_EDGE_FRACTION = 0.4
"""The fraction of a bar's inner edge at which luma must rise by `MIN_EDGE_STEP`."""


def find_bars(luma: Plane, previous: Bars = NO_BARS) -> Bars:
    """Return the black bars of a frame.

    A bar is black from the frame border up to a straight edge. A dark scene has no such edge.

    Args:
        luma: Limited-range luma.
        previous: The bars of an earlier frame. Each is kept while it stays black, so that a dark
            shot does not undo the crop.
    """
    height, width = luma.shape
    black = Bars(
        *(_count_black_lines(lines[::step]) for lines in (luma, luma.T) for step in (1, -1))
    )
    top, bottom, left, right = black
    content_height, content_width = height - top - bottom, width - left - right
    if (
        min(content_height, content_width) < MIN_SIDE
        or content_height * content_width < MIN_CONTENT_AREA * luma.size
    ):
        is_still_black = all(count >= bar for count, bar in zip(black, previous, strict=True))
        return previous if is_still_black else NO_BARS
    return Bars(
        *_find_opposite_bars(luma[:, left : width - right], black[:2], previous[:2]),
        *_find_opposite_bars(luma[top : height - bottom].T, black[2:], previous[2:]),
    )


def _count_black_lines(lines: Plane) -> int:
    """Return the number of leading black rows in `lines`, which are tested in growing batches."""
    count = 0
    while count < len(lines):
        batch = lines[count : 2 * count + MIN_BAR_THICKNESS, ::4]
        has_content = (batch.mean(axis=1) > MAX_BLACK_MEAN) | (batch.max(axis=1) > MAX_BLACK_PEAK)
        if has_content.any():
            return count + int(has_content.argmax())
        count += len(batch)
    return count


def _find_opposite_bars(
    lines: Plane, black_counts: tuple[int, int], previous: tuple[int, int]
) -> tuple[int, int]:
    """Return the thickness of the bars at the start and at the end of `lines`."""
    edges = _find_edge(lines, black_counts[0]), _find_edge(lines[::-1], black_counts[1])

    def resolve_thickness(side: int) -> int:
        if edges[side]:
            return edges[side]
        if 0 < previous[side] <= black_counts[side]:
            return previous[side]
        # Bars are nearly always centered, so one clear edge confirms a black bar opposite it.
        opposite = edges[1 - side]
        return opposite if black_counts[side] >= opposite else 0

    return resolve_thickness(0), resolve_thickness(1)


def _find_edge(lines: Plane, black_count: int) -> int:
    """Return the index of the straight edge after `black_count` rows, or 0 if there is none."""
    if black_count < MIN_BAR_THICKNESS:
        return 0
    # Rescaling and ringing can spread the edge over one or two lines.
    for index in (black_count, black_count + 1):
        step = lines[index].astype(np.int16) - lines[black_count - 2]
        if np.mean(step >= MIN_EDGE_STEP) >= MIN_EDGE_FRACTION:
            return index
    return 0
