"""Manifests: tables with a row for each video or interval to score, and any other columns."""

import hashlib
import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import Any

from vqa_rmu.batch.inputs import ShardSpec
from vqa_rmu.batch.job import STDIN_PATH, Job
from vqa_rmu.batch.manifest_rows import (
    ManifestRow,
    VideoCell,
    list_parquet_parts,
    read_csv_rows,
    read_json_rows,
    read_parquet_part_rows,
    unpack_video_cell,
)
from vqa_rmu.errors import DataError, UsageError
from vqa_rmu.redaction import redact, redact_value
from vqa_rmu.sources.urls import is_url
from vqa_rmu.tables.annotations import SKIPPED_MESSAGE, is_annotation
from vqa_rmu.tables.cells import COLLISION_PREFIX, to_json_value
from vqa_rmu.tables.csv import (
    CSV_SUFFIXES,
    VIDEO_COLUMN_NAMES,
    join_truncated,
    normalize_column_name,
    parse_number,
)
from vqa_rmu.video.options import ReadOptions

# The record's own `path` is first, so that a results file can be a manifest.
_PATH_COLUMNS = ("path", "video_path", "file_path", "filepath", "clip_path", "video_location")
_EMBEDDED_COLUMNS = ("video", "videos", "video_bytes", "clip", "mp4", "webm", "mkv", "mov")
MANIFEST_VIDEO_COLUMNS = tuple(
    dict.fromkeys(
        (
            *_PATH_COLUMNS,
            *("video", "videos", "file", "filename", "file_name", "url", "video_url", "contenturl"),
            *("content_url", "uri", *VIDEO_COLUMN_NAMES),
        )
    )
)
"""Names of the video column, in order of preference. Bare names and IDs are last."""
INTERVAL_COLUMNS = ("start_s", "end_s")
SCHEMA_SAMPLE_LINES = 1000
"""JSON Lines has no header, so its columns are taken from this many lines. Keys that first occur
on a later line are still written to the results."""
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")


class Manifest:
    """A manifest file, or a directory of Parquet parts. Each iteration streams it from disk.

    Attributes:
        path: The file or directory.
        files: The files that hold the rows.
        columns: The column names as they appear in the results.
    """

    def __init__(
        self, path: Path, video_column: str | None, reserved_names: Collection[str]
    ) -> None:
        """Read the column names and choose the video column.

        Args:
            path: A CSV, TSV, JSON Lines or Parquet file, or a directory of Parquet files.
            video_column: The column of paths, URLs or embedded videos, or None to detect it.
            reserved_names: A column with one of these names gets `COLLISION_PREFIX` in the results.

        Raises:
            UsageError: `path` does not exist or is not of a supported type.
            DataError: The manifest is unreadable, or has no rows or no video column.
        """
        self.path = path
        self._suffix = ".parquet" if path.is_dir() else path.suffix.lower()
        self.files = self._list_files()
        self._reserved_names = reserved_names
        self._output_names: dict[str, str] = {}
        self._expected_columns = (*filter(None, [video_column]), *MANIFEST_VIDEO_COLUMNS)
        row_count = SCHEMA_SAMPLE_LINES if self._suffix in _JSON_LINES_SUFFIXES else 1
        sample = [row for file in self.files for row in islice(self._read_file(file), row_count)]
        self._input_names = list(dict.fromkeys(name for row in sample for name in row.cells))
        if not sample:
            raise DataError(f"{path}: the manifest has no rows")
        if not self._input_names:
            raise DataError(f"{sample[0].file}: {sample[0].error}")
        self._video_column = self._choose_video_column(video_column, sample)
        self.columns = [self._get_output_name(name) for name in self._input_names]

    @cached_property
    def all_columns(self) -> Collection[str]:
        """`columns`, then the keys that JSON Lines introduces later. This reads the whole file."""
        rows = self._read_rows() if self._suffix in _JSON_LINES_SUFFIXES else ()
        row_columns = (self._get_output_name(name) for row in rows for name in row.cells)
        return dict.fromkeys(self.columns) | dict.fromkeys(row_columns)

    def find_ignored_time_columns(self) -> list[str]:
        """Return the columns that seem to give an interval, but in an unknown unit."""
        names = self._input_names
        if not set(INTERVAL_COLUMNS).isdisjoint(map(_normalize_with_unit, names)):
            return []
        return [name for name in names if re.match("(start|end)(_|$)", normalize_column_name(name))]

    def iter_jobs(
        self, read: ReadOptions, shard: ShardSpec, notify: Callable[[str], None] = lambda _: None
    ) -> Iterator[Job]:
        """Yield a job for each row in `shard`. An invalid row's job has an `error_message`.

        Args:
            read: The run's options, to which a row's `start_s` and `end_s` are applied.
            shard: The subset of the rows that this run scores.
            notify: Receives a message for each row that is skipped as a total or comment.
        """
        for row_index, row in enumerate(self._read_rows()):
            if self._is_annotation(row):
                notify(f"{row.file}: {row.location}: {SKIPPED_MESSAGE}")
            elif not row.location:
                yield Job(str(row.file), error_message=row.error)
            else:
                job = self._create_job(row, row_index, read)
                if shard.count == 1 or shard.contains(self._get_shard_key(job)):
                    yield job

    def iter_video_paths(self) -> Iterator[str]:
        """Yield each path or URL that a row names."""
        for row in self._read_rows():
            if video := _parse_path(self._get_video_cell(row).reference):
                yield _resolve_path(video, row.file)

    def restore_embedded_videos(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """Restore `write_content` on `jobs` that were stored without it, which are in row order."""
        rows = enumerate(self._read_rows())
        for job in jobs:
            is_embedded = job.embedded_row_index is not None
            if is_embedded and job.write_content is None and not job.error_message:
                row = next((row for index, row in rows if index == job.embedded_row_index), None)
                content = self._get_video_cell(row).content if row else None
                job = _attach_content(job, content or b"")
            yield job

    def _list_files(self) -> list[Path]:
        path = self.path
        if not path.exists():
            raise UsageError(f"{path}: no such file")
        if self._suffix not in (*CSV_SUFFIXES, *_JSON_LINES_SUFFIXES, ".parquet"):
            raise UsageError(
                f"{path}: a manifest's name must end in .csv, .tsv, .jsonl or .parquet"
            )
        if not (path.is_file() or path.is_dir()):
            raise UsageError(f"{path}: a manifest must be a regular file or a directory")
        if not (files := list_parquet_parts(path) if path.is_dir() else [path]):
            raise UsageError(f"{path}: the directory has no .parquet files")
        return files

    def _choose_video_column(self, requested_name: str | None, sample: list[ManifestRow]) -> str:
        if requested_name:
            column = self._find_column(requested_name)
        else:
            embedded_columns = (
                name
                for name in filter(None, map(self._find_column, _EMBEDDED_COLUMNS))
                if any(unpack_video_cell(row.cells.get(name)).content is not None for row in sample)
            )
            column = self._find_column(*_PATH_COLUMNS, *embedded_columns, *MANIFEST_VIDEO_COLUMNS)
        if column is None:
            raise DataError(
                f"{self.path}: no column '{self._expected_columns[0]}' among "
                f"{join_truncated(self._input_names)}; name the video column with --video-column"
            )
        return column

    def _find_column(self, *candidates: str) -> str | None:
        """Return the manifest's spelling of the first of `candidates` that it has."""
        spellings = {normalize_column_name(name): name for name in reversed(self._input_names)}
        matches = (
            name if name in self._input_names else spellings.get(normalize_column_name(name))
            for name in candidates
        )
        return next(filter(None, matches), None)

    def _get_output_name(self, name: str) -> str:
        """Return the name that the column `name` has in the results, assigning it on first use."""
        if name not in self._output_names:
            # Lone surrogates are escaped, as CSV and Parquet store them.
            output_name = name.encode(errors="backslashreplace").decode()
            while (
                normalize_column_name(output_name) in self._reserved_names
                or (output_name != name and output_name in self._input_names)
                or output_name in self._output_names.values()
            ):
                output_name = COLLISION_PREFIX + output_name
            self._output_names[name] = output_name
        return self._output_names[name]

    def _get_video_cell(self, row: ManifestRow) -> VideoCell:
        return unpack_video_cell(row.cells.get(self._video_column))

    def _get_shard_key(self, job: Job) -> str:
        """Use the cell as it is written, so that machines may mount the directory anywhere."""
        if job.embedded_row_index is not None:
            return str(job.embedded_row_index)
        interval = job.read and (job.read.start_s, job.read.duration_s)
        return f"{job.columns.get(self._get_output_name(self._video_column))} {interval}"

    def _is_annotation(self, row: ManifestRow) -> bool:
        if self._suffix not in CSV_SUFFIXES or not row.cells or row.error:
            return False
        return is_annotation(
            list(row.cells.values()),
            row.cells[self._video_column],
            lambda video: os.path.lexists(_resolve_path(video, row.file)),
        )

    def _create_job(self, row: ManifestRow, row_index: int, read: ReadOptions) -> Job:
        columns = {self._get_output_name(name): cell for name, cell in row.cells.items()}
        content, reference = self._get_video_cell(row)
        video = _parse_path(reference)
        if self._video_column in row.cells:
            columns[self._get_output_name(self._video_column)] = _redact_cell(reference, video)
        job = Job(f"{row.file}, {row.location}", columns=columns)
        if content is not None:
            job = _attach_content(replace(job, embedded_row_index=row_index), content)
        elif video:
            job = replace(job, path=_resolve_path(video, row.file))
        else:
            message = f"column '{self._video_column}' must contain one path or URL"
            return replace(job, error_message=row.error or message)
        try:
            job = replace(job, read=_parse_interval(row.cells, read))
        except (ValueError, UsageError) as error:
            return replace(job, error_message=f"{row.location}: {row.error or error}")
        return replace(job, error_message=f"{row.location}: {row.error}") if row.error else job

    def _read_rows(self) -> Iterator[ManifestRow]:
        return (row for file in self.files for row in self._read_file(file))

    def _read_file(self, file: Path) -> Iterator[ManifestRow]:
        """Yield the rows of `file`. If it cannot be read to its end, a last row holds the error."""
        if self._suffix in CSV_SUFFIXES:
            rows = read_csv_rows(file, self._expected_columns)
        elif self._suffix == ".parquet":
            rows = read_parquet_part_rows(file, self.path)
        else:
            rows = read_json_rows(file)
        prefix = ""
        try:
            for row in rows:
                prefix = f"no row after {row.location} could be read: "
                yield row
        except DataError as error:
            yield ManifestRow(file, "", {}, prefix + str(error).removeprefix(f"{file}: "))


def _attach_content(job: Job, content: bytes) -> Job:
    # The leading letter prevents a spreadsheet from parsing the fingerprint as a number.
    fingerprint = f"f{hashlib.sha256(content).hexdigest()[:16]}"
    return replace(job, write_content=methodcaller("write", content), fingerprint=fingerprint)


def _parse_path(cell: Any) -> str:
    """Return the one path or URL in `cell`, or an empty string."""
    value = to_json_value(cell)
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return value.strip() if isinstance(value, str) and "\0" not in value else ""


def _redact_cell(cell: Any, video: str) -> Any:
    """Return `cell` itself, with its type, unless a URL in it has credentials."""
    if is_url(video) and (redacted_url := redact(video)) != video:
        return redacted_url
    value = to_json_value(cell)
    return cell if (redacted_value := redact_value(value)) == value else redacted_value


def _resolve_path(video: str, manifest_file: Path) -> str:
    """Resolve a path against the manifest's directory. `-` is a file, not standard input."""
    if is_url(video):
        return video
    directory = os.path.dirname(manifest_file) or "." * (video == STDIN_PATH)  # noqa: PTH120
    return os.path.join(directory, video)  # noqa: PTH118


def _parse_interval(cells: Mapping[str, Any], read: ReadOptions) -> ReadOptions | None:
    """Return `read` restricted to the row's interval, or None if the row gives none."""
    cells = {_normalize_with_unit(name): cell for name, cell in cells.items()}
    start_s, end_s = (
        _parse_time(name, to_json_value(cells.get(name))) for name in INTERVAL_COLUMNS
    )
    if start_s is None and end_s is None:
        return None
    start_s = start_s or 0.0
    if end_s is not None and end_s <= start_s:
        raise ValueError(f"end_s ({end_s:g}) is not after start_s ({start_s:g})")
    duration_s = end_s and round(end_s - start_s, 6)
    if duration_s == 0:
        raise ValueError(f"end_s ({end_s}) is less than a microsecond after start_s ({start_s})")
    return replace(read, start_s=start_s, duration_s=duration_s)


@lru_cache(maxsize=4096)
def _normalize_with_unit(name: str) -> str:
    """Normalize `Start (s)` to `start_s`. The unit is kept, because `start` may count frames."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def _parse_time(column: str, value: object) -> float | None:
    """Parse seconds with either decimal mark, or a timecode. Return None for a missing value."""
    text = "" if value is None else str(value)
    *leading_parts, last_part = text.strip().removesuffix("s").split(":")
    seconds = parse_number(last_part, "," if "," in last_part and "." not in last_part else ".")
    if math.isnan(seconds) and not leading_parts:
        return None
    has_valid_prefix = len(leading_parts) <= 2 and all(map(str.isdecimal, leading_parts))
    if not (has_valid_prefix and 0 <= seconds < math.inf):
        raise ValueError(f"{column} is not a time: '{value}'")
    minutes_and_hours = enumerate(reversed(leading_parts), 1)
    return seconds + sum(float(part) * 60**power for power, part in minutes_and_hours)
