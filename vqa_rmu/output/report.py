"""The HTML report: one self-contained page for a video, a batch or a comparison.

This module embeds the data as JSON, and the scripts in `page/` render it in the browser.
"""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from string import Template
from typing import Any

from vqa_rmu.errors import VideoError
from vqa_rmu.files import write_atomically
from vqa_rmu.output.failures import describe_failure
from vqa_rmu.output.formats import encode_header, encode_record
from vqa_rmu.output.systems import describe_statistics, describe_verdict
from vqa_rmu.output.terminal import describe_quality_range, get_worst_interval
from vqa_rmu.scoring.ladder import Comparison, locate_largest_gap
from vqa_rmu.scoring.record import QualityInterval, Score, get_rating_word
from vqa_rmu.scoring.systems import SystemComparison
from vqa_rmu.sources.image_sequence import is_image_sequence
from vqa_rmu.sources.urls import is_url, split_member

PAGE_DIRECTORY = Path(__file__).with_name("page")
SCRIPT_NAMES = (
    "common.js",
    "charts.js",
    "state.js",
    "video.js",
    "list.js",
    "ladder.js",
    "systems.js",
    "main.js",
)
"""Concatenated in this order into one script."""
MAX_THUMBNAIL_VIDEOS = 24
"""Thumbnails require decoding a video again, so in a larger batch only the worst have them."""
THUMBNAIL_LONG_SIDE = 640
BATCH_THUMBNAIL_LONG_SIDE = 480
PAIR_THUMBNAIL_LONG_SIDE = 1280
MAX_BATCH_TIMELINE_POINTS = 120
MAX_EXAMPLE_COUNT = 30
"""The side-by-side clips that all pairs of systems share. Each pair has at least one."""

Results = list[Score] | Comparison | SystemComparison


def write_report(results: Results, path: Path, local_paths: Mapping[str, str]) -> None:
    """Atomically write the report of `results` to `path`.

    Args:
        results: The records, or a comparison.
        path: The HTML file.
        local_paths: The local copy of each video that cannot be opened at its `Score.path`.

    Raises:
        OutputError: The file cannot be written.
    """
    data = json.dumps(_build_page_data(results, local_paths), separators=(",", ":"))
    script = "".join(map(_read_asset, SCRIPT_NAMES))
    page = Template(_read_asset("page.html")).substitute(
        style=_read_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=data.replace("<", r"\u003c"),  # Otherwise a path could close the script element.
    )
    write_atomically(path, page.encode())


def _read_asset(name: str) -> str:
    return (PAGE_DIRECTORY / name).read_text("utf-8")


def _build_page_data(results: Results, local_paths: Mapping[str, str]) -> dict[str, Any]:
    scores = results if isinstance(results, list) else results.scores
    local_scores = [
        replace(score, path=local_paths.get(score.path, score.path)) for score in scores
    ]
    is_large_batch = len(scores) > MAX_THUMBNAIL_VIDEOS
    extra_columns = list(dict.fromkeys(name for score in scores for name in score.columns))
    videos = [_build_video_data(score, extra_columns, is_large_batch) for score in scores]
    long_side = BATCH_THUMBNAIL_LONG_SIDE if is_large_batch else THUMBNAIL_LONG_SIDE
    for index in _find_worst_indices(scores):
        videos[index]["thumbnails"] = _build_thumbnails(local_scores[index], long_side)
    data = {
        "videos": videos,
        "csv_header": encode_header("csv", extra_columns).decode(),
        "max_thumbnail_videos": MAX_THUMBNAIL_VIDEOS,
    }
    if isinstance(results, Comparison):
        return data | {"comparison": _build_comparison_data(results, local_scores)}
    if isinstance(results, SystemComparison):
        return data | {"systems": _build_systems_data(results, local_scores)}
    return data


def _build_video_data(
    score: Score, extra_columns: Sequence[str], is_large_batch: bool
) -> dict[str, Any]:
    displayed = score.downsample_timeline(MAX_BATCH_TIMELINE_POINTS) if is_large_batch else score
    return replace(displayed, worst=get_worst_interval(score)).to_dict() | {
        # Earlier results chose the word before rounding, so it could contradict the displayed MOS.
        "word": None if score.mos is None else get_rating_word(score.mos, score.scale),
        "failure_texts": [describe_failure(failure) for failure in score.failures],
        "quality_range": describe_quality_range(score),
        # The order is that of `TIMELINE_INDEX` in common.js.
        "timeline": [
            [point.t, point.quality, point.appraisal, point.positive_memory, point.negative_memory]
            for point in displayed.timeline
        ],
        "bad_stretches": [
            asdict(interval) | {"min_quality": _find_min_quality(score, interval)}
            for interval in score.bad_stretches
        ],
        "interval_s": score.interval_s,
        "csv_row": encode_record("csv", score, extra_columns).decode(),
    }


def _find_min_quality(score: Score, interval: QualityInterval) -> float:
    points = (point for point in score.timeline if interval.start_s <= point.t < interval.end_s)
    return min((point.quality for point in points), default=interval.quality)


def _build_comparison_data(comparison: Comparison, local_scores: Sequence[Score]) -> dict[str, Any]:
    """Pair each version with the best one, at the time when they differ most."""
    indices = [index for index, score in enumerate(local_scores) if score.timeline]
    pairs = [
        _build_side_by_side(local_scores, indices[0], index)
        for index in indices[1:MAX_THUMBNAIL_VIDEOS]
    ]
    ladder_columns = [dict(score.columns) for score in comparison.ranking]
    return comparison.to_summary_dict() | {"pairs": pairs, "ladder_columns": ladder_columns}


def _build_systems_data(
    comparison: SystemComparison, local_scores: Sequence[Score]
) -> dict[str, Any]:
    """Add to each pair of systems its texts, its differences, and images of the largest ones."""
    indices = {
        (score.columns["clip"], score.columns["system"]): index
        for index, score in enumerate(local_scores)
    }
    example_count = max(MAX_EXAMPLE_COUNT // len(comparison.pairs), 1)
    pairs = []
    for pair in comparison.pairs:
        examples = [
            asdict(each)
            | _build_side_by_side(
                local_scores, indices[each.clip, pair.a], indices[each.clip, pair.b]
            )
            for each in pair.largest_differences[:example_count]
        ]
        details = {
            "verdict_text": describe_verdict(pair),
            "statistics": describe_statistics(pair),
            "differences": [asdict(each) for each in comparison.list_differences(pair.a, pair.b)],
            "examples": examples,
        }
        pairs.append(asdict(pair) | details)
    return comparison.to_summary_dict() | {"pairs": pairs}


def _build_side_by_side(
    scores: Sequence[Score], first_index: int, second_index: int
) -> dict[str, Any]:
    """Return a frame of each of two `scores`, at the time when they differ most."""
    time_s = locate_largest_gap(scores[first_index], scores[second_index])
    sides = [
        {"video_index": index} | _encode_thumbnail(scores[index], time_s, PAIR_THUMBNAIL_LONG_SIDE)
        for index in (first_index, second_index)
    ]
    return {"time_s": time_s, "sides": sides}


def _find_worst_indices(scores: Sequence[Score]) -> list[int]:
    """Return the indices of each model's worst scores. Models' scores are not comparable."""
    ranked = sorted(
        (score.mos, index) for index, score in enumerate(scores) if score.mos is not None
    )
    indices_by_model = defaultdict[str, list[int]](list)
    for _, index in ranked:
        indices_by_model[scores[index].model].append(index)
    return [
        index for indices in indices_by_model.values() for index in indices[:MAX_THUMBNAIL_VIDEOS]
    ]


def _build_thumbnails(score: Score, long_side: int) -> list[dict[str, Any]]:
    times_s = {"Worst moment": score.worst_at_s, "Best moment": score.best_at_s}
    if score.worst_at_s is None and score.worst:  # Results format 1 has no `worst_at_s`.
        times_s = {"Worst moment": (score.worst.start_s + score.worst.end_s) / 2}
    return [
        {"title": title, "time_s": time_s} | _encode_thumbnail(score, time_s, long_side)
        for title, time_s in times_s.items()
    ]


def _encode_thumbnail(score: Score, time_s: float | None, long_side: int) -> dict[str, Any]:
    """Return the frame at `time_s` in Base64 under `jpeg`, or else a message under `error`."""
    from vqa_rmu.video.reader import open_media
    from vqa_rmu.video.thumbnail import create_thumbnail

    try:
        if time_s is None:
            raise VideoError("the results do not record the time of this frame")
        if is_url(score.path):
            raise VideoError("a report does not fetch URLs")
        # The video may have been deleted or replaced since the results were written.
        fps = score.read_spec.options.fps
        is_file = Path(split_member(score.path)[0]).is_file()
        if not (is_file or (fps and is_image_sequence(score.path))):
            raise VideoError("the video is not at this path")
        with open_media(score.path, fps) as media:
            if media.size_bytes != score.size_bytes:
                raise VideoError("the file has changed since it was scored")
        jpeg = create_thumbnail(score.path, time_s, long_side, fps)
        return {"jpeg": base64.b64encode(jpeg).decode()}
    except (OSError, ValueError, VideoError) as error:
        return {"error": str(error)}
