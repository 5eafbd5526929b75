"""Reads time series from CSV files: feature tables and quality traces, grouped by video."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vqa_rmu.errors import DataError
from vqa_rmu.extractors.table import FeatureTable
from vqa_rmu.tables.annotations import drop_annotations
from vqa_rmu.tables.csv import CSV_SUFFIXES, VIDEO_COLUMN_NAMES, CsvTable, read_csv_table
from vqa_rmu.types import FloatArray

TIME_COLUMN_NAMES = ("t", "time", "time_s", "seconds", "second", "timestamp")
MAX_STEP_COUNT = 2_000_000
NoteCallback = Callable[[str], None]
"""Receives each informational message, as `Watcher.note` does."""


@dataclass(frozen=True)
class TimeSeries:
    """One video's rows, in ascending order of `times_s`."""

    times_s: FloatArray
    rows: FeatureTable

    def resample(self, step_s: float) -> "TimeSeries":
        """Average the samples in each step of `step_s`; an empty step repeats the previous one.

        A `step_s` of 0 returns the series unchanged.

        Raises:
            DataError: The result would exceed `MAX_STEP_COUNT` steps.
        """
        if step_s == 0:
            return self
        steps = ((self.times_s - self.times_s[0]) / step_s + 1e-3).astype(int)
        if not 0 <= steps[-1] < MAX_STEP_COUNT:
            raise DataError(
                f"a trace exceeds the limit of {MAX_STEP_COUNT} steps (step_s={step_s:g}); "
                "is t in seconds?"
            )
        starts = np.flatnonzero(np.diff(steps, prepend=-1))
        is_known = ~np.isnan(self.rows.values)
        sums = np.add.reduceat(np.where(is_known, self.rows.values, 0), starts)
        counts = np.add.reduceat(is_known, starts, dtype=float)
        means = sums / np.where(counts > 0, counts, np.nan)
        values = means.repeat(np.diff(steps[starts], append=steps[-1] + 1), axis=0)
        times_s = self.times_s[0] + step_s * np.arange(len(values))
        return TimeSeries(times_s, FeatureTable(self.rows.columns, values))


def find_table_file(directory: Path, stem: str) -> Path | None:
    """Return the CSV or TSV file in `directory` whose lowercase stem is `stem`, if any."""
    for path in sorted(directory.iterdir()):
        if path.stem.lower() == stem and path.suffix.lower() in CSV_SUFFIXES:
            return path
    return None


def get_video_names(table: CsvTable, video_column: str | None) -> list[str]:
    """Return the cells of `video_column`, or else of the first conventionally named column."""
    candidates = [video_column] if video_column else VIDEO_COLUMN_NAMES
    hint = "; name the column of videos with --video-column"
    return table.get_column_text(table.require_column(candidates, hint))


def read_series(
    table: CsvTable, videos: Sequence[str], columns: Sequence[str]
) -> dict[str, TimeSeries]:
    """Group `columns` of `table` by video. Without a time column, each video has one row.

    Args:
        table: The parsed file.
        videos: The video name of each row.
        columns: The numeric columns to read.

    Raises:
        DataError: A row has no video name or time, or repeats a time with different values.
    """
    time_column = table.find_column(TIME_COLUMN_NAMES)
    names = [*columns, time_column] if time_column else columns
    numbers = table.parse_numeric_columns([table.require_column([name]) for name in names])
    values = numbers[:, : len(columns)]
    times_s = numbers[:, -1] if time_column else np.zeros(len(videos))

    indices_by_video: defaultdict[str, list[int]] = defaultdict(list)
    for index, video in enumerate(videos):
        if not video or np.isnan(times_s[index]):
            missing = "time" if video else "video"
            raise DataError(f"{table.path}: line {table.line_numbers[index]} has no {missing}")
        indices_by_video[video].append(index)

    series = {}
    for video, indices in indices_by_video.items():
        order = np.array(indices)[np.argsort(times_s[indices], kind="stable")]
        duplicates = np.flatnonzero(np.diff(times_s[order]) == 0) + 1
        if not np.array_equal(
            values[order[duplicates - 1]], values[order[duplicates]], equal_nan=True
        ):
            raise DataError(
                f"{table.path}: line {table.line_numbers[order[duplicates[0]]]} is a duplicate "
                f"for {video}, with different values"
            )
        order = np.delete(order, duplicates)
        series[video] = TimeSeries(times_s[order], FeatureTable(tuple(columns), values[order]))
    return series


def read_table_series(
    path: Path,
    columns: Sequence[str],
    video_column: str | None,
    preferred_column: str,
    note: NoteCallback,
) -> dict[str, TimeSeries]:
    """Read `columns` of a table that needs no ratings, grouped by video.

    Args:
        path: A CSV or TSV file.
        columns: The numeric columns to read.
        video_column: The column of video names, which must then exist.
        preferred_column: Without `video_column`, this is tried before the conventional names.
        note: Receives a message about skipped totals and comments.
    """
    table = read_csv_table(path, [preferred_column, *VIDEO_COLUMN_NAMES, "mos"])
    video_column = video_column or table.find_column([preferred_column])
    table = drop_annotations(table, get_video_names(table, video_column), note)
    return read_series(table, get_video_names(table, video_column), columns)


def read_traces(
    path: Path,
    columns: Sequence[str],
    video_column: str | None = None,
    note: NoteCallback = lambda _: None,
) -> dict[str, TimeSeries]:
    """Read quality traces, and forward-fill their empty cells.

    A file without a column of video names is a single trace, keyed by `path`.

    Raises:
        DataError: The file has no time column, or a trace has no values.
    """
    candidates = [video_column, *VIDEO_COLUMN_NAMES] if video_column else [*VIDEO_COLUMN_NAMES]
    table = read_csv_table(path, [*candidates, *columns])
    table.require_column(TIME_COLUMN_NAMES)
    if video_column := table.find_column(candidates):
        table = drop_annotations(table, table.get_column_text(video_column), note)
        videos = table.get_column_text(video_column)
    else:
        table = drop_annotations(table, [""] * len(table.rows), note)
        videos = [str(path)] * len(table.rows)
    traces = read_series(table, videos, columns)
    for name, trace in traces.items():
        if np.isnan(trace.rows.values).all():
            raise DataError(f"{path}: the trace of {name} has no values")
        _forward_fill(trace.rows.values)
    return traces


def _forward_fill(values: FloatArray) -> None:
    """Replace each NaN in place with the column's previous value, or else with its first."""
    for column in values.T:
        is_known = ~np.isnan(column)
        indices = np.where(is_known, np.arange(len(column)), is_known.argmax())
        column[:] = column[np.maximum.accumulate(indices)]
