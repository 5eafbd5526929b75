"""Merges the summaries of consecutive windows of a stream, in bounded memory."""

from vqa_rmu.model.model import Model
from vqa_rmu.scoring.causes import BLANK_CAUSE, merge_causes
from vqa_rmu.scoring.record import Cause, TimelinePoint, get_rating_word
from vqa_rmu.scoring.summary import MAX_BAD_INTERVAL_COUNT, RecordFields

MAX_TIMELINE_POINT_COUNT = 3600
MAX_LIST_LENGTH = 1000
"""Only the latest shots, blanks and freezes are kept."""


def summarize_blank_window(duration_s: float, model: Model) -> RecordFields:
    """Return the summary of a window at the start of a stream that has only blank frames."""
    return {
        "status": "ok",
        "mos": model.scale[0],
        "worst_quality": model.scale[0],
        "causes": (Cause(BLANK_CAUSE, 1.0),),
        "duration_s": duration_s,
        "looked_at_s": duration_s,
        "blank_s": duration_s,
        "frozen_s": 0,
    }


def merge_windows(earlier: RecordFields, later: RecordFields, model: Model) -> RecordFields:
    """Return the summary of two consecutive windows.

    A long video's score is the mean of its appraisals, so each window is weighted by its duration.
    """
    merged = dict(later)
    earlier_s, later_s = earlier["duration_s"], later["duration_s"]
    total_s = earlier_s + later_s
    for name in ("mos", "mos_low", "mos_high", "motion", "flicker"):
        if name in earlier and name in later:
            merged[name] = round((earlier[name] * earlier_s + later[name] * later_s) / total_s, 4)
    for name in ("text_area", "border_area", "camera_motion", "object_motion"):
        measured = [window for window in (earlier, later) if window.get(name) is not None]
        if shown_s := sum(map(_get_shown_s, measured)):
            total = sum(window[name] * _get_shown_s(window) for window in measured)
            merged[name] = round(total / shown_s, 4)
    for name in ("duration_s", "looked_at_s", "blank_s", "frozen_s"):
        merged[name] = round(earlier[name] + later[name], 3)
    for name in ("shots", "blanks", "freezes"):
        merged[name] = (earlier.get(name, ()) + later.get(name, ()))[-MAX_LIST_LENGTH:]
    worse = min(earlier, later, key=lambda window: window["worst_quality"])
    for name in ("worst", "worst_quality", "worst_at_s"):
        merged[name] = worse.get(name)

    mos = round(merged["mos"], 3)
    if model.calibration:
        merged["percentile"] = round(model.calibration.compute_percentile(mos), 1)
    bad_intervals = sorted(
        earlier.get("bad_stretches", ()) + later.get("bad_stretches", ()),
        key=lambda interval: interval.quality,
    )
    points = earlier.get("timeline", ()) + later.get("timeline", ())
    return merged | {
        "mos": mos,
        "word": get_rating_word(mos, model.scale),
        "message": later.get("message") or earlier.get("message", ""),
        "causes": merge_causes(earlier["causes"] + later["causes"]),
        "bad_stretches": tuple(bad_intervals[:MAX_BAD_INTERVAL_COUNT]),
        "shot_count": earlier.get("shot_count", 1) + later.get("shot_count", 1) - 1,
        "timeline": _downsample_points(points, total_s),
    }


def _get_shown_s(window: RecordFields) -> float:
    return float(max(window["duration_s"] - window["blank_s"], 0))


def _downsample_points(
    points: tuple[TimelinePoint, ...], duration_s: float
) -> tuple[TimelinePoint, ...]:
    """Keep the worst point of each time bin.

    Bins of equal point counts would downsample the early hours again with every window.
    """
    bin_s = 2 ** int(duration_s // MAX_TIMELINE_POINT_COUNT).bit_length()
    worst_last = sorted(points, key=lambda point: (point.t // bin_s, -point.quality))
    return tuple({point.t // bin_s: point for point in worst_last}.values())
