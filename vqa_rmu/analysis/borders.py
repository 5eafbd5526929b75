"""Measures black bars to the pixel, for `border_area` and `phash`.

`video.letterbox.find_bars` decides what a model sees, so its results cannot change. It gives up on
a bar with strong ringing or beside dark content, which costs a model little but changes a hash.
"""

from typing import NamedTuple

import numpy as np

from vqa_rmu.types import FloatArray, Plane
from vqa_rmu.video.letterbox import MAX_BLACK_MEAN, MIN_CONTENT_AREA, NO_BARS, Bars
from vqa_rmu.video.limits import MIN_SIDE
from vqa_rmu.video.trim import MAX_BAR_JITTER

POINT_COUNT = 96
"""The number of pixels that are read along each line."""
MIN_THICKNESS = 3
MIN_STEP = 3
"""The smallest rise in luma from a bar to the content."""
RINGING_WIDTH, MAX_RINGING_FRACTION = 12, 0.25
"""Ringing extends this many lines into a bar, with up to this fraction of the content's luma."""
MIN_EDGE_FRACTION, MIN_SYMMETRIC_EDGE_FRACTION = 0.5, 0.2
"""The fraction of an edge along which luma must rise: alone, and opposite an equal bar."""


class _Margin(NamedTuple):
    """The black lines at one side of a frame."""

    thickness: int
    edge_fraction: float
    """The fraction of the next line at which luma rises by `MIN_STEP`."""


def measure_bars(luma: Plane, previous: Bars = NO_BARS) -> Bars:
    """Return the bars of a frame: black from its border up to a straight edge.

    Args:
        luma: Limited-range luma.
        previous: The bars of an earlier frame. Each is kept while it stays black.
    """
    height, width = luma.shape
    top, bottom = _measure_opposite_bars(luma, previous[:2])
    left, right = _measure_opposite_bars(luma[top : height - bottom].T, previous[2:])
    if (left or right) and not (top or bottom):  # Side bars shorten the edges of the other two.
        top, bottom = _measure_opposite_bars(luma[:, left : width - right], previous[:2])
    content_shape = height - top - bottom, width - left - right
    if min(content_shape) < MIN_SIDE or np.prod(content_shape) < MIN_CONTENT_AREA * luma.size:
        return NO_BARS
    return Bars(top, bottom, left, right)


def _measure_opposite_bars(lines: Plane, previous: tuple[int, int]) -> tuple[int, int]:
    """Return the thickness of the bars at the start and at the end of `lines`."""
    lines = lines[:, :: max(lines.shape[1] // POINT_COUNT, 1)]
    if min(lines[0].sum(), lines[-1].sum()) > MAX_BLACK_MEAN * lines.shape[1]:
        return 0, 0
    profile = lines.mean(axis=1, dtype=np.float32)
    margins = [_measure_margin(lines[::step], profile[::step]) for step in (1, -1)]
    is_symmetric = abs(margins[0].thickness - margins[1].thickness) <= MAX_BAR_JITTER
    min_fraction = MIN_SYMMETRIC_EDGE_FRACTION if is_symmetric else MIN_EDGE_FRACTION
    edges = [margin.thickness * (margin.edge_fraction >= min_fraction) for margin in margins]

    def resolve_thickness(side: int) -> int:
        # Bars are nearly always centered, so one edge confirms a black margin opposite it.
        candidates = edges[side], previous[side], edges[1 - side]
        max_thickness = margins[side].thickness + MAX_BAR_JITTER
        return next((each for each in candidates if 0 < each <= max_thickness), 0)

    return resolve_thickness(0), resolve_thickness(1)


def _measure_margin(lines: Plane, profile: FloatArray) -> _Margin:
    """Measure the leading black lines, given the mean of each of `lines` in `profile`."""
    if profile[0] > MAX_BLACK_MEAN:
        return _Margin(0, 0)
    rise = profile - profile[0]
    first = int(np.argmax(rise > MIN_STEP / 2))
    if not first:
        return _Margin(len(lines), 0)
    nearby = rise[first : first + RINGING_WIDTH]
    thickness = first + int(np.argmax(nearby > MAX_RINGING_FRACTION * nearby.max()))
    if not MIN_THICKNESS <= thickness < len(lines) - 1:
        return _Margin(thickness, 0)
    # Rescaling spreads an edge over two lines. A gradient goes on rising after them.
    step = lines[thickness + 1].astype(np.int16) - lines[thickness - 2]
    is_sharp = step.sum() > 0.5 * rise[thickness + 1 : thickness + 6].max() * len(step)
    return _Margin(thickness, is_sharp * np.count_nonzero(step >= MIN_STEP) / len(step))
