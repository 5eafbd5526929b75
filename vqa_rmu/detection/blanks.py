"""Classifies frames as blank, fading, screen content, cards or loading screens."""

import numpy as np

from vqa_rmu.detection.events import MAX_CARD_DURATION_S
from vqa_rmu.detection.frame_stats import MAX_CARD_CONTENT_AREA, FrameStatsTable
from vqa_rmu.intervals import Interval, find_runs
from vqa_rmu.types import BoolArray, FloatArray

MAX_FLAT_CONTRAST = 1.0
MAX_BLACK_LUMA, MIN_WHITE_LUMA = 24, 225
MAX_MARGIN_OVERLAY_AREA = 0.06
"""A black frame is still blank under a clock or a logo up to this size in its margins."""
MAX_SPINNER_AREA = 0.03
MAX_FADED_CONTRAST, MAX_FADE_DURATION_S = 3.0, 3.0
FADE_LOOKAHEAD_S = 0.15


def mark_blank_frames(stats: FrameStatsTable) -> BoolArray:
    """Return a mask of the frames that are flat, or black except for an overlay in the margins."""
    is_flat = (stats.contrast < MAX_FLAT_CONTRAST) | (stats.content_area == 0)
    is_overlay = (stats.inner_content_area == 0) & (stats.content_area < MAX_MARGIN_OVERLAY_AREA)
    return np.asarray(is_flat | (is_overlay & (stats.background_luma <= MAX_BLACK_LUMA)))


def mark_tinted_frames(stats: FrameStatsTable) -> BoolArray:
    """Return a mask of the frames whose background is neither black nor white."""
    return (stats.background_luma > MAX_BLACK_LUMA) & (stats.background_luma < MIN_WHITE_LUMA)


def mark_screen_content(stats: FrameStatsTable, *, lenient: bool = False) -> BoolArray:
    """Return a mask of screen content and cards, which have uniform areas and mostly sharp edges.

    Args:
        stats: The frame statistics.
        lenient: Also accept frames with less of both, such as an application window around a
            photograph. Some heavily compressed camera footage then passes too.
    """
    edge_ratio = stats.edge_fraction / np.maximum(1 - stats.flat_fraction, 1e-6)
    has_panels = (stats.uniformity > 0.13) & (lenient | (stats.uniformity * edge_ratio > 0.0075))
    is_sparse = stats.content_area < MAX_CARD_CONTENT_AREA
    return np.asarray((has_panels | is_sparse) & (edge_ratio > 0.025))


def mark_cards(stats: FrameStatsTable) -> BoolArray:
    """Return a mask of the frames that show static text or a logo on a plain background."""
    is_sparse = stats.content_area < MAX_CARD_CONTENT_AREA
    return np.asarray(mark_screen_content(stats) & is_sparse & (stats.trimmed_change < 0.1))


def find_loading_screens(
    stats: FrameStatsTable, edges_s: FloatArray, is_card: BoolArray
) -> list[Interval]:
    """Return the intervals with a small graphic on black that is animated or outlasts a card.

    A video that consists only of cards has no loading screens.
    """
    if is_card.all():
        return []
    is_small = stats.content_area < MAX_SPINNER_AREA
    loading_screens = []
    for run in find_runs(is_card & is_small & (stats.background_luma <= MAX_BLACK_LUMA)):
        start_s, end_s = float(edges_s[run.start]), float(edges_s[run.stop])
        duration_s = end_s - start_s
        active_half_seconds = np.unique(np.floor(2 * stats.time_s[run][stats.change[run] > 0.005]))
        is_animated = duration_s > 2 and len(active_half_seconds) > 0.9 * 2 * duration_s
        if is_animated or duration_s > MAX_CARD_DURATION_S:
            loading_screens.append((start_s, end_s))
    return loading_screens


def mark_fades(stats: FrameStatsTable) -> BoolArray:
    """Return a mask of the frames in which contrast ramps steadily to or from almost zero."""
    time_s, contrast = stats.time_s, stats.contrast
    is_fading = np.zeros(len(time_s), bool)
    for run in find_runs(contrast < MAX_FADED_CONTRAST):
        limits_s = time_s[[run.start, run.stop - 1]] + (-MAX_FADE_DURATION_S, MAX_FADE_DURATION_S)
        start, stop = np.searchsorted(time_s, limits_s)
        minima = np.flatnonzero(contrast[run] <= contrast[run].min() + 0.3) + run.start
        for indices in (np.arange(minima[0], start - 1, -1), np.arange(minima[-1], stop)):
            offsets_s = abs(time_s[indices] - time_s[indices[0]])
            is_fading[indices[: _count_ramp_frames(contrast[indices], offsets_s)]] = True
    return is_fading


def _count_ramp_frames(contrast: FloatArray, offsets_s: FloatArray) -> int:
    """Return the length of the initial rise in `contrast`; 0 if it is a step or stays faded."""
    lookahead = np.searchsorted(offsets_s, offsets_s + FADE_LOOKAHEAD_S).clip(max=len(contrast) - 1)
    # The ramp ends where the lookahead gains much less than the slope so far predicts.
    expected = FADE_LOOKAHEAD_S * (contrast - contrast[0]) / np.maximum(offsets_s, FADE_LOOKAHEAD_S)
    is_plateau = contrast[lookahead] - contrast <= 0.3 * expected
    end = int(np.argmax(is_plateau & (contrast > MAX_FADED_CONTRAST)))
    rise = contrast[end] - contrast[0]
    return end if end > 2 and np.diff(contrast[: end + 1]).max() < 0.6 * rise else 0
