"""Reading of CSV and TSV files, with detection of the header, separator and decimal mark."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from vqa_rmu.errors import DataError
from vqa_rmu.files import has_media_suffix
from vqa_rmu.tables.delimited import Row, split_line, split_rows
from vqa_rmu.types import FloatArray

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TABLE_BYTES = 2 << 30
HEADER_SEARCH_LINES = 50
VIDEO_COLUMN_NAMES = (
    *("video", "file", "filename", "file_name", "video_name", "videoname", "video_file"),
    *("video_path", "file_path", "filepath", "path", "flickr_id", "video_id", "vid", "clip"),
    *("clip_name", "image", "image_name", "name", "id"),
)
"""Normalized names of a column that identifies videos, in order of preference."""
_SEPARATORS = ",;\t|"
_MISSING_VALUES = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "-"))
_NOT_UTF8_MESSAGE = "not UTF-8 text; save it as CSV UTF-8"
_GROUPED_DIGITS = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
"""The pattern of an integer such as `1,234`, by thousands separator."""
_NUMBER_TRANSLATION = str.maketrans({"\u2212": "-", **dict.fromkeys(" \u00a0\u202f'\u2019")})
"""Replaces the Unicode minus sign, and deletes spaces and apostrophes that group digits."""


class MissingHeaderError(DataError):
    """None of the first `HEADER_SEARCH_LINES` lines names an expected column."""


def normalize_column_name(name: str) -> str:
    """Return `name` in snake case, without a bracketed unit.

    >>> normalize_column_name("Mean Score (1-5)")
    'mean_score'
    """
    without_unit = re.sub(r"[(\[](?!\d+[)\]]).*", "", name) or name
    return re.sub(r"[\W_]+", "_", without_unit.casefold()).strip("_")


def parse_number(cell: str, decimal_mark: str) -> float:
    """Parse a number that may have grouped digits.

    Returns:
        NaN for a missing value such as an empty cell or `N/A`, and infinity for any other text
        that is not a number.

    >>> parse_number("1.234,5", ",")
    1234.5
    """
    text = unicodedata.normalize("NFKC", cell).translate(_NUMBER_TRANSLATION)
    if text.casefold() in _MISSING_VALUES:
        return np.nan
    thousands_separator = "." if decimal_mark == "," else ","
    if _GROUPED_DIGITS[thousands_separator].fullmatch(text.partition(decimal_mark)[0]):
        text = text.replace(thousands_separator, "")
    try:
        return float(text.replace(decimal_mark, "."))
    except ValueError:
        return np.inf


def join_truncated(items: Sequence[str], separator: str = ", ", max_count: int = 10) -> str:
    """Join the first `max_count` of `items` for a message, and count the remainder.

    >>> join_truncated(["a", "b", "c"], max_count=2)
    'a, b and 1 more'
    """
    remainder = f" and {len(items) - max_count} more" if len(items) > max_count else ""
    return separator.join(items[:max_count]) + remainder


@dataclass(frozen=True)
class CsvTable:
    """A CSV file in memory. Methods identify a column by its normalized name."""

    path: Path
    separator: str
    header: list[str]
    """The normalized column names."""
    rows: list[list[str]]
    line_numbers: list[int]
    """The first line of each row in the file."""
    raw_header: list[str]
    """The column names as they are spelled in the file."""

    def find_column(self, names: Sequence[str]) -> str | None:
        """Return the first of `names` that is in the header, normalized, or None."""
        columns = map(normalize_column_name, names)
        return next((column for column in columns if column in self.header), None)

    def require_column(self, names: Sequence[str], advice: str = "") -> str:
        """Return the first of `names` that is in the header, normalized.

        Raises:
            DataError: The header has none of them. The message ends with `advice`.
        """
        if (column := self.find_column(names)) is None:
            available = ", ".join(self.header[:12]) + ", ..." * (len(self.header) > 12)
            raise DataError(f"{self.path}: no column '{names[0]}' among {available}{advice}")
        return column

    def get_column_text(self, column: str) -> list[str]:
        """Return the cells of `column`, without surrounding whitespace.

        Raises:
            DataError: Several columns have that name.
        """
        if self.header.count(column) > 1:
            raise DataError(f"{self.path}: two columns are named '{column}'")
        index = self.header.index(column)
        return [row[index].strip() for row in self.rows]

    def is_numeric(self, column: str) -> bool:
        """Return whether most of the first 50 non-empty cells of `column` are numbers."""
        index = self.header.index(column)
        cells = islice((row[index] for row in self.rows if row[index].strip()), 50)
        values = [min(abs(parse_number(cell, mark)) for mark in ".,") for cell in cells]
        return bool(np.isfinite(values).sum() > np.isinf(values).sum())

    def parse_numeric_columns(self, columns: Sequence[str]) -> FloatArray:
        """Parse `columns`, which must share one decimal mark.

        Returns:
            An array of shape (rows, columns), with NaN for a missing value.

        Raises:
            DataError: The decimal mark is ambiguous, or cells are not numbers; they are listed.
        """
        cells_by_column = [self.get_column_text(column) for column in columns]
        decimal_mark = self._detect_decimal_mark(cells_by_column)
        values = np.empty((len(self.rows), len(columns)))
        errors = []
        for index, (column, cells) in enumerate(zip(columns, cells_by_column, strict=True)):
            values[:, index] = _parse_column(cells, decimal_mark)
            invalid_rows = np.flatnonzero(np.abs(values[:, index]) > 1e100)[:100]
            errors += [
                f"line {self.line_numbers[row]}, {column}: '{cells[row]}'" for row in invalid_rows
            ]
        if errors:
            raise DataError(f"{self.path}: not a number: {join_truncated(errors, '; ')}")
        return values

    def _detect_decimal_mark(self, cells_by_column: list[list[str]]) -> str:
        columns_with_comma = (cells for cells in cells_by_column if "," in "".join(cells))
        cells_with_comma = [cell for cells in columns_with_comma for cell in cells if "," in cell]
        if not cells_with_comma:
            return "."
        unambiguous_cells = [
            text
            for text in (cell.translate(_NUMBER_TRANSLATION) for cell in cells_with_comma)
            if not _GROUPED_DIGITS[","].match(text) or re.search(r",\d{4}", text)
        ]
        if any(re.fullmatch(r"[+-]?[\d.]*,\d+([eE][+-]?\d+)?", text) for text in unambiguous_cells):
            return ","
        if unambiguous_cells or any("." in cell for cells in cells_by_column for cell in cells):
            return "."
        if self.separator == ";":
            return ","
        raise DataError(
            f"{self.path}: the comma in '{cells_with_comma[0]}' could be a decimal or thousands "
            "separator; write decimal points"
        )


def _parse_column(cells: Sequence[str], decimal_mark: str) -> list[float]:
    """Apply `parse_number` to `cells`, with a fast path for a column that `float` accepts."""
    if decimal_mark == ".":
        with suppress(ValueError):
            values = [float(cell or "nan") for cell in cells]
            if not any(map(math.isinf, values)):
                return values
    return [parse_number(cell, decimal_mark) for cell in cells]


class CsvReader:
    """Streams the rows below the header of a file. `open_csv` creates one.

    Attributes:
        separator: The detected cell delimiter.
        header_row: The header as it was tokenized.
        raw_header: The column names, without trailing unnamed columns.
        header: `raw_header`, normalized.
    """

    def __init__(
        self, path: Path, file: TextIO, expected_columns: Sequence[str], allow_single_column: bool
    ) -> None:
        self._path = path
        lines = (line.rstrip("\0") for line in file)  # A power failure can leave trailing zeros.
        first_lines = list(islice(lines, HEADER_SEARCH_LINES))
        index, self.separator = _find_header(
            path, first_lines, expected_columns, allow_single_column
        )
        self._rows = split_rows(
            chain(first_lines[index:], lines),
            self.separator,
            skip_spaces=first_lines[index].partition(self.separator)[2].startswith(" "),
            line_number=index + 1,
        )
        self.header_row = next(self._rows)
        self.raw_header = [cell.strip() for cell in self.header_row.cells]
        while self.raw_header and not self.raw_header[-1]:
            self.raw_header.pop()
        self.header = [normalize_column_name(name) for name in self.raw_header]

    def __iter__(self) -> Iterator[Row]:
        """Yield every row except blank rows and repeats of the header."""
        header = [name.casefold() for name in self.raw_header]
        for row in self._rows:
            cells = (cell.strip().lstrip("\ufeff").casefold() for cell in row.cells)
            is_header = len(row.cells) >= len(header) and all(map(str.__eq__, header, cells))
            if row.error or (any(map(str.strip, row.cells)) and not is_header):
                yield row

    def get_row_error(self, row: Row, column_count: int) -> str:
        """Return why `row` cannot be read as `column_count` columns, or an empty string."""
        if row.error or not "".join(row.cells[column_count:]).strip():
            return row.error
        advice = "; quote cells that contain a comma" * (self.separator == ",")
        return f"the row has more cells than the header ({len(row.cells)} > {column_count}){advice}"

    def create_error(self, row: Row, message: str) -> DataError:
        """Return an error that prefixes `message` with the path and the line number of `row`."""
        return DataError(f"{self._path}: line {row.line_number}: {message}")

    def check_header(self) -> None:
        """Raise DataError if the header's quoting is malformed."""
        if self.header_row.error:
            raise self.create_error(self.header_row, self.header_row.error)


@contextmanager
def open_csv(
    path: Path,
    expected_columns: Sequence[str],
    *,
    encoding_errors: str = "strict",
    allow_single_column: bool = False,
) -> Iterator[CsvReader]:
    """Open a UTF-8 CSV or TSV file for streaming.

    Args:
        path: The file.
        expected_columns: The header is the first row that names one of these.
        encoding_errors: The `errors` argument of `open`.
        allow_single_column: Whether a header may have only one column.

    Raises:
        MissingHeaderError: No header was found.
        DataError: The file cannot be read or is not UTF-8, also inside the `with` block.
    """
    try:
        with path.open(encoding="utf-8-sig", errors=encoding_errors, newline="") as file:
            yield CsvReader(path, file, expected_columns, allow_single_column)
    except OSError as error:
        raise DataError(f"{path}: cannot read: {error.strerror}") from error
    except UnicodeError as error:
        raise DataError(f"{path}: {_NOT_UTF8_MESSAGE}") from error


def read_csv_table(path: Path, expected_columns: Sequence[str] = VIDEO_COLUMN_NAMES) -> CsvTable:
    """Read a whole file, whose header is the first row that names one of `expected_columns`.

    Short rows are padded with empty cells.

    Raises:
        DataError: The file is unreadable, malformed, without rows, or over `MAX_TABLE_BYTES`.
    """
    rows, line_numbers = [], []
    with open_csv(path, expected_columns) as reader:
        if (size := path.stat().st_size) > MAX_TABLE_BYTES:
            raise DataError(
                f"{path}: size of {size} bytes exceeds the limit of {MAX_TABLE_BYTES >> 30} GB"
            )
        reader.check_header()
        column_count = len(reader.header)
        for row in reader:
            if error := reader.get_row_error(row, column_count):
                raise reader.create_error(row, error)
            rows.append(row.cells[:column_count] + [""] * (column_count - len(row.cells)))
            line_numbers.append(row.line_number)
    if not rows:
        raise DataError(f"{path}: there are no rows under the header")
    return CsvTable(path, reader.separator, reader.header, rows, line_numbers, reader.raw_header)


def _find_header(
    path: Path, lines: Sequence[str], expected_columns: Sequence[str], allow_single_column: bool
) -> tuple[int, str]:
    """Return the header's index in `lines`, and the separator.

    A line with one column may be a title, so a later, wider header takes precedence, unless a
    video's name occurs before it.
    """
    expected_names = set(map(normalize_column_name, expected_columns))
    single_column_header = None
    for index, line in enumerate(lines):
        cells_by_separator = {separator: split_line(line, separator) for separator in _SEPARATORS}
        if single_column_header and any(map(has_media_suffix, chain(*cells_by_separator.values()))):
            break
        column_counts = {}
        for separator, cells in cells_by_separator.items():
            names = [name for name in map(normalize_column_name, cells) if name]
            if expected_names.intersection(names):
                column_counts[separator] = len(names)
        if not column_counts:
            continue
        separator = max(column_counts, key=column_counts.__getitem__)
        if column_counts[separator] > 1:
            return index, separator
        if allow_single_column and not single_column_header:
            # The default is a tab, because a comma in a single column is part of a file name.
            used_separators = (separator for separator in column_counts if separator in line)
            single_column_header = index, next(used_separators, "\t")
    if single_column_header:
        return single_column_header
    if any("\0" in line for line in lines):
        raise DataError(f"{path}: {_NOT_UTF8_MESSAGE}")
    raise MissingHeaderError(
        f"{path}: found no header with a column of video names, such as 'video'; "
        "add one, or name it with --video-column"
    )
