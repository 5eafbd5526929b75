"""Detection of annotation rows, which are totals and comments that name no video."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from vqa_rmu.errors import DataError
from vqa_rmu.files import has_media_suffix
from vqa_rmu.tables.csv import CsvTable, join_truncated, normalize_column_name

_TOTAL_LABELS = ("total", "totals", "grand_total", "sum", "average")
SKIPPED_MESSAGE = "skipped as a total or comment that names no video"


def has_annotation_marker(cells: Sequence[str]) -> bool:
    """Return whether a row starts with a label such as `Total`, or is a `#` comment."""
    return normalize_column_name(cells[0]) in _TOTAL_LABELS or _has_comment_marker(cells)


def _has_comment_marker(cells: Sequence[str]) -> bool:
    return cells[0].lstrip().startswith("#") and not "".join(cells[1:]).strip()


def is_annotation(cells: Sequence[str], video: str, is_video: Callable[[str], bool]) -> bool:
    """Return whether a row is marked as a total or comment, and names no video.

    Args:
        cells: The row.
        video: The row's cell in the video column.
        is_video: Decides the ambiguous case, in which the marker is in the video column.
    """
    if not has_annotation_marker(cells):
        return False
    video = video.strip()
    return not video or (
        video == cells[0].strip() and not (has_media_suffix(video) or is_video(video))
    )


def drop_annotations(
    table: CsvTable,
    videos: Sequence[str],
    notify: Callable[[str], None],
    is_video: Callable[[str], bool] | None = None,
) -> CsvTable:
    """Return `table` without its comments and trailing totals.

    Args:
        table: The table to filter.
        videos: The video column of `table`.
        notify: Receives one message that lists the removed lines, if there are any.
        is_video: See `is_annotation`. By default, a name that is on several rows is a video.

    Raises:
        DataError: Every row is an annotation.
    """
    row_counts = Counter(videos)
    is_video = is_video or (lambda video: row_counts[video] > 1 and not video.startswith("#"))
    kept_indices: list[int] = []
    skipped_lines: list[str] = []
    for index, cells in reversed(list(enumerate(table.rows))):
        is_candidate = not kept_indices or _has_comment_marker(cells)
        if is_candidate and is_annotation(cells, videos[index], is_video):
            skipped_lines.append(f"line {table.line_numbers[index]}")
        else:
            kept_indices.append(index)
    if not skipped_lines:
        return table
    if not kept_indices:
        raise DataError(f"{table.path}: there are no rows under the header")
    notify(f"{table.path}: {SKIPPED_MESSAGE}: {join_truncated(skipped_lines[::-1])}")
    kept_indices.reverse()
    return replace(
        table,
        rows=[table.rows[index] for index in kept_indices],
        line_numbers=[table.line_numbers[index] for index in kept_indices],
    )
