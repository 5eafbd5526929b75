"""Runs every detector on a `FrameStatsTable` and combines the results into `PlaybackEvents`."""

from dataclasses import replace

import numpy as np

from vqa_rmu.detection import blanks, cuts, freezes, judder, motion
from vqa_rmu.detection.events import PlaybackEvents
from vqa_rmu.detection.frame_stats import SAMPLE_INTERVAL_S, FrameStatsTable
from vqa_rmu.detection.holds import MAX_STATIC_CHANGE, MIN_STATIC_DURATION_S
from vqa_rmu.intervals import (
    TOLERANCE_S,
    Intervals,
    find_intervals,
    is_within,
    merge_intervals,
    subtract_intervals,
    sum_durations,
)
from vqa_rmu.types import FloatArray

MIN_AUDIO_ONLY_S = 0.5
"""Shorter offsets are ignored, because audio and video tracks rarely start or end together."""
MAX_STATIC_DISPLACEMENT = 0.005
"""A video with at most this much motion in total is a single static image."""


def detect_events(
    stats: FrameStatsTable, end_s: float, extra_blanks: Intervals = (), *, extended: bool = False
) -> PlaybackEvents:
    """Detect the playback events in a sequence of frames.

    Args:
        stats: The statistics of one or more consecutive frames.
        end_s: The end time of the last frame.
        extra_blanks: Intervals that are also blank, having been found flat inside black bars.
        extended: Also detect partial freezes and judder. Must match the recorder of `stats`.
    """
    edges_s = np.append(stats.time_s, max(end_s, stats.time_s[-1] + TOLERANCE_S))
    is_blank = blanks.mark_blank_frames(stats) | is_within(extra_blanks, stats.time_s)
    is_card = blanks.mark_cards(stats) & ~is_blank
    is_fading, is_cut = blanks.mark_fades(stats), cuts.mark_cuts(stats)
    loading_screens = blanks.find_loading_screens(stats, edges_s, is_card)
    blank = merge_intervals([*find_intervals(is_blank, edges_s), *loading_screens])
    frozen, camera_stops = freezes.find_freezes(stats, edges_s, is_cut, is_blank)
    frozen = subtract_intervals(frozen, blank)

    judder_intervals: Intervals = ()
    partial_freezes: FloatArray = np.empty((0, 3))
    if extended:
        screens = find_intervals(blanks.mark_screen_content(stats, lenient=True), edges_s)
        partial_freezes = freezes.find_partial_freezes(stats, float(edges_s[-1]), screens)
        reordered = judder.find_reordered_frames(stats, edges_s)
        stalls = judder.find_short_stalls(stats)
        is_cut = is_cut & ~judder.mark_motion_jumps(stats, stalls, reordered)
        # Screen content stops and starts with user input, and frozen time is already counted.
        exempt = merge_intervals([*frozen, *blank, *screens])
        counted = [stall for stall in stalls if not sum_durations(exempt, *stall)]
        judder_intervals = merge_intervals([*reordered, *judder.group_repeated_stalls(counted)])

    is_paused = blanks.mark_screen_content(stats) & (stats.trimmed_change <= MAX_STATIC_CHANGE)
    pauses = [
        (start, end)
        for start, end in find_intervals(is_paused, edges_s)
        if end - start > SAMPLE_INTERVAL_S
    ]
    cards = [
        (start, end)
        for start, end in find_intervals(is_card, edges_s)
        if end - start >= MIN_STATIC_DURATION_S
    ]
    motionless = motion.find_motionless_intervals(stats, edges_s)
    return PlaybackEvents(
        analyzed=((float(edges_s[0]), float(edges_s[-1])),),
        blank=blank,
        frozen=frozen,
        static=subtract_intervals(motionless, merge_intervals([*blank, *frozen])),
        tinted=find_intervals(is_blank & blanks.mark_tinted_frames(stats), edges_s),
        fades=subtract_intervals(find_intervals(is_fading, edges_s), blank),
        cards=subtract_intervals(cards, blank),
        pauses=merge_intervals([*camera_stops, *pauses]),
        cuts_s=cuts.find_shot_starts(stats, is_cut, is_blank, is_fading, frozen),
        displacements=motion.measure_displacements(stats, is_blank | is_fading | is_cut),
        flicker=motion.measure_flicker(stats.time_s, stats.mean_luma),
        judder=judder_intervals,
        partial_freezes=partial_freezes,
    )


def add_audio_only_time(events: PlaybackEvents, before_s: float, after_s: float) -> PlaybackEvents:
    """Return `events` with the durations of audio without video, which count as blank time.

    A single static image with a soundtrack is exempt, and is returned unchanged.

    Args:
        events: The events of the video track.
        before_s: The duration of the audio before the first frame.
        after_s: The duration of the audio after the last frame.
    """
    has_motion = events.displacements[:, 1].sum() > MAX_STATIC_DISPLACEMENT
    if not (has_motion or events.frozen or events.blank):
        return events
    return replace(
        events,
        audio_before_s=before_s if before_s >= MIN_AUDIO_ONLY_S else 0.0,
        audio_after_s=after_s if after_s >= MIN_AUDIO_ONLY_S else 0.0,
    )
