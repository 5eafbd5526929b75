"""Reads ratings, and matches each to its video."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path, PurePosixPath

import numpy as np

from vqa_rmu.data.series import NoteCallback, get_video_names
from vqa_rmu.errors import DataError
from vqa_rmu.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from vqa_rmu.tables.annotations import drop_annotations
from vqa_rmu.tables.csv import VIDEO_COLUMN_NAMES, CsvTable, join_truncated, read_csv_table
from vqa_rmu.types import FloatArray

MOS_COLUMN_NAMES = (
    *("mos", "mosfull", "mos_full", "mean_opinion_score", "mos_mean", "mean_mos", "mos_score"),
    *("score", "mean_score", "rating", "mean_rating", "quality", "quality_score", "label", "dmos"),
    *("dmos_mean", "mean_dmos", "difference_mos", "differential_mos"),
)
CONTENT_COLUMN_NAMES = ("content", "content_id", "content_name")
BETTER_COLUMN_NAMES = ("better", "better_video", "winner", "preferred")
WORSE_COLUMN_NAMES = ("worse", "worse_video", "loser")


@dataclass(frozen=True)
class LabelColumns:
    """The values of `--video-column` and `--mos-column`. None selects a conventional name."""

    video: str | None = None
    mos: str | None = None

    def read_table(self, path: Path) -> CsvTable:
        """Read a CSV file whose header has one of these columns."""
        explicit_names = filter(None, (self.video, self.mos))
        names = [*explicit_names, *VIDEO_COLUMN_NAMES, "mos", *BETTER_COLUMN_NAMES]
        return read_csv_table(path, names)

    def has_preferences(self, table: CsvTable) -> bool:
        """Return whether `table` has A/B preferences instead of ratings."""
        if self.mos or "mos" in table.header:
            return False
        return all(map(table.find_column, (BETTER_COLUMN_NAMES, WORSE_COLUMN_NAMES)))

    def get_video_names(self, table: CsvTable) -> list[str]:
        """Return the video name in each row of `table`."""
        return get_video_names(table, self.video)

    def find_rating_column(self, table: CsvTable) -> str | None:
        """Return the name of the rating column, if `table` has one."""
        return table.find_column(self._rating_candidates)

    def require_rating_column(self, table: CsvTable) -> str:
        """Return the name of the rating column, or raise `DataError`."""
        hint = "; name the column of ratings with --mos-column"
        if "accept" in table.header:
            hint += ", or use `vqa-rmu calibrate` for accept/reject labels"
        return table.require_column(self._rating_candidates, hint)

    def parse_ratings(self, table: CsvTable) -> FloatArray:
        """Return the rating in each row of `table`, NaN where the cell is empty."""
        return table.parse_numeric_columns([self.require_rating_column(table)])[:, 0]

    @property
    def _rating_candidates(self) -> Sequence[str]:
        return [self.mos] if self.mos else MOS_COLUMN_NAMES


@dataclass(frozen=True)
class Label:
    """The label of one video.

    Attributes:
        video: The video's name.
        mos: Its rating; NaN in a file of preferences.
        content: The source content, or "".
        label_id: Unique in the file. For a rating, it is the line number.
        worse_videos: The other video of each preference in which this one is better.
    """

    video: str
    mos: float
    content: str
    label_id: int
    worse_videos: tuple[str, ...] = ()


class _LabelProblem(StrEnum):
    NO_VIDEO = "labels without a video"
    NO_RATING = "labels without a rating"
    NO_LABEL = "videos without a label"
    DUPLICATE = "duplicate labels"
    CONFLICT = "duplicate labels that disagree"
    AMBIGUOUS = "labels that match several videos"


_FATAL_PROBLEMS = (_LabelProblem.CONFLICT, _LabelProblem.AMBIGUOUS)


def normalize_id(name: str) -> str:
    """Remove letter case, and the number formatting that a spreadsheet program changes.

    >>> normalize_id("007"), normalize_id("7.0"), normalize_id("AirShow")
    ('7', '7', 'airshow')
    """
    number = re.fullmatch(r"0*(\d+?)([.,]0+)?", name)
    return number[1] if number else name.casefold()


def match_labels(
    table: CsvTable, columns: LabelColumns, videos: Sequence[str], note: NoteCallback
) -> list[Label]:
    """Match the rows of a ratings file to `videos`.

    Every problem is reported in one pass. Rows and videos that can be skipped go to `note`.

    Returns:
        One label for each video that has one. `Label.video` is an element of `videos`.

    Raises:
        DataError: A rating is not a number, duplicates disagree, a name matches several videos,
            or no label is usable.
    """
    index = VideoIndex(videos)
    table = drop_annotations(
        table, columns.get_video_names(table), note, lambda name: bool(index.find_videos(name))
    )
    errors = []
    try:
        ratings = columns.parse_ratings(table)
    except DataError as error:
        ratings = np.zeros(len(table.rows))
        errors.append(str(error))

    labels: dict[str, Label] = {}
    problems: defaultdict[_LabelProblem, list[str]] = defaultdict(list)
    for row in _create_row_labels(table, columns.get_video_names(table), ratings):
        matches = index.find_videos(row.video)
        if len(matches) != 1:
            problem = _LabelProblem.AMBIGUOUS if matches else _LabelProblem.NO_VIDEO
        elif np.isnan(row.mos):
            problem = _LabelProblem.NO_RATING
        elif previous := labels.get(matches[0]):
            problem = _LabelProblem.DUPLICATE if previous.mos == row.mos else _LabelProblem.CONFLICT
        else:
            labels[matches[0]] = Label(matches[0], row.mos, row.content, row.label_id)
            continue
        problems[problem].append(f"{row.video} (line {row.label_id})")
    if unlabeled := [video for video in videos if video not in labels]:
        problems[_LabelProblem.NO_LABEL] = unlabeled

    for problem, names in problems.items():
        report = errors.append if problem in _FATAL_PROBLEMS else note
        report(f"{table.path}: {problem} ({len(names)}): {join_truncated(names)}")
    if errors:
        raise DataError("\n".join(errors))
    if not labels:
        raise DataError(f"{table.path}: no label matches a video and has a rating")
    return list(labels.values())


def extract_table_labels(table: CsvTable, columns: LabelColumns, note: NoteCallback) -> list[Label]:
    """Return the labels in a feature table, where any of a video's rows may carry its rating.

    Raises:
        DataError: Two rows of one video have different ratings.
    """
    videos = columns.get_video_names(table)
    labels: dict[str, Label] = {}
    for row in _create_row_labels(table, videos, columns.parse_ratings(table)):
        if not np.isnan(row.mos) and labels.setdefault(row.video, row).mos != row.mos:
            raise DataError(
                f"{table.path}: line {row.label_id} gives {row.video} a second, different "
                f"rating ({row.mos:g}, after {labels[row.video].mos:g})"
            )
    if unrated := [video for video in dict.fromkeys(videos) if video not in labels]:
        note(f"{table.path}: videos without a rating ({len(unrated)}): {join_truncated(unrated)}")
    return list(labels.values())


def read_contents(table: CsvTable) -> list[str]:
    """Return the normalized content in each row of `table`; all "" without such a column."""
    if content_column := table.find_column(CONTENT_COLUMN_NAMES):
        return [normalize_id(cell) for cell in table.get_column_text(content_column)]
    return [""] * len(table.rows)


def _create_row_labels(table: CsvTable, videos: list[str], ratings: FloatArray) -> list[Label]:
    rows = zip(videos, ratings.tolist(), read_contents(table), table.line_numbers, strict=True)
    return [Label(*row) for row in rows]


class VideoIndex:
    """Looks up videos by path or file name, with or without the extension."""

    def __init__(self, videos: Sequence[str]) -> None:
        self._videos_by_key: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        for video in videos:
            for ranked_key in enumerate(_list_lookup_keys(video)):
                self._videos_by_key[ranked_key].append(video)

    def find_videos(self, name: str) -> list[str]:
        """Return the videos that match the most specific lookup key of `name`."""
        keys = _list_lookup_keys(name)
        matches = next(filter(None, map(self._videos_by_key.get, enumerate(keys))), [])
        # `b/1.mp4` matches `1.mp4` and `videos/b/1.mp4`, but not `a/1.mp4`.
        parent = _get_parent_name(keys[0])
        return [video for video in matches if not parent or _get_parent_name(video) in ("", parent)]


def _get_parent_name(path: str) -> str:
    return PurePosixPath(path.casefold()).parent.name


def _list_lookup_keys(name: str) -> tuple[str, ...]:
    """Return the normalized forms of `name`, from the most specific to the least."""
    path = PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/").lstrip("'"))
    has_suffix = path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES
    base = path.with_suffix("") if has_suffix else path
    # KoNViD-1k has been published both with and without this suffix on its file names.
    video_id = normalize_id(base.name.partition("_original_centercrop")[0])
    return str(path), str(path).casefold(), str(base).casefold(), base.name.casefold(), video_id
