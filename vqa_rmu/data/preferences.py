"""Reads A/B preferences, and matches both sides of each to a video."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from vqa_rmu.data.labels import (
    BETTER_COLUMN_NAMES,
    WORSE_COLUMN_NAMES,
    Label,
    VideoIndex,
    read_contents,
)
from vqa_rmu.data.series import NoteCallback
from vqa_rmu.errors import DataError
from vqa_rmu.tables.annotations import drop_annotations
from vqa_rmu.tables.csv import CsvTable, join_truncated

PREFERENCE_SCALE = (1, 5)
"""The scale of a new model, since preferences have none."""
_AMBIGUOUS_PROBLEM = "preferences that match several videos"


def get_pair_names(table: CsvTable) -> tuple[list[str], list[str]]:
    """Return the better and the worse video's name in each row of `table`."""
    better, worse = (
        table.get_column_text(table.require_column(names))
        for names in (BETTER_COLUMN_NAMES, WORSE_COLUMN_NAMES)
    )
    return better, worse


def match_preferences(table: CsvTable, videos: Sequence[str], note: NoteCallback) -> list[Label]:
    """Match the rows of a preferences file to `videos`, and report skipped rows to `note`.

    Each row is one vote, so a pair may be repeated, in either order.

    Returns:
        One label, without a rating, for each video in a usable row.

    Raises:
        DataError: A name matches several videos, or no row is usable.
    """
    index = VideoIndex(videos)
    table = drop_annotations(
        table, get_pair_names(table)[0], note, lambda name: bool(index.find_videos(name))
    )
    better_names, worse_names = get_pair_names(table)
    matches = {name: index.find_videos(name) for name in {*better_names, *worse_names} if name}
    worse_videos: defaultdict[str, list[str]] = defaultdict(list)
    contents: dict[str, str] = {}
    problems: defaultdict[str, list[str]] = defaultdict(list)
    rows = zip(better_names, worse_names, read_contents(table), table.line_numbers, strict=True)
    for better_name, worse_name, content, line_number in rows:
        better, worse = matches.get(better_name, []), matches.get(worse_name, [])
        if problem := _find_problem(better, worse):
            problems[problem].append(f"{better_name} > {worse_name} (line {line_number})")
            continue
        worse_videos[better[0]] += worse
        for video in (*better, *worse):
            contents[video] = contents.get(video) or content
    if unused := [video for video in videos if video not in contents]:
        problems["videos without a preference"] = unused

    messages = {
        problem: f"{table.path}: {problem} ({len(names)}): {join_truncated(names)}"
        for problem, names in problems.items()
    }
    error = messages.pop(_AMBIGUOUS_PROBLEM, None)
    for message in messages.values():
        note(message)
    if error or not contents:
        raise DataError(error or f"{table.path}: no preference matches two videos")
    return [
        Label(video, np.nan, content, label_id, tuple(worse_videos[video]))
        for label_id, (video, content) in enumerate(contents.items())
    ]


def _find_problem(better_matches: list[str], worse_matches: list[str]) -> str | None:
    if len(better_matches) > 1 or len(worse_matches) > 1:
        return _AMBIGUOUS_PROBLEM
    if not (better_matches and worse_matches):
        return "preferences without both videos"
    return "preferences of a video to itself" if better_matches == worse_matches else None
