"""Reading of results in CSV.

A spreadsheet may have changed the separator, decimal mark, line endings and column order, and
added a title, totals or columns. A truncated last record is skipped, but an unbalanced quote
that would hide complete records is an error.
"""

import math
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from vqa_rmu.errors import DataError
from vqa_rmu.output.formats import (
    NOT_RESULTS_MESSAGE,
    decode_flat_record,
    encode_header,
    find_colliding_columns,
)
from vqa_rmu.scoring.record import FLAT_FIELDS, STATUSES, Score, get_rating_word
from vqa_rmu.tables.annotations import has_annotation_marker
from vqa_rmu.tables.cells import make_names_unique
from vqa_rmu.tables.csv import (
    CsvReader,
    MissingHeaderError,
    normalize_column_name,
    open_csv,
    parse_number,
)
from vqa_rmu.tables.delimited import Row
from vqa_rmu.tables.escaping import escape_value, unescape_text

_REQUIRED_FIELDS = tuple(FLAT_FIELDS)[:9]
"""The columns from `path` to `message`."""
_STRAY_QUOTE_MESSAGE = "a stray quote merges several records"
_COMMON_SCALES = ((1.0, 5.0), (0.0, 100.0), (0.0, 10.0), (1.0, 10.0), (0.0, 5.0), (0.0, 1.0))


def read_csv_records(
    path: Path, extra_columns: Sequence[str] | None = None
) -> Iterator[tuple[Score, list[str]]]:
    """Yield each record with the file's normalized header. See `reader.read_records`."""
    scales = None
    for score, header in _parse_records(path, extra_columns):
        if "scale_low" not in header:
            scales = scales or _infer_scales(path)
            score = replace(score, scale=scales.get(score.model, score.scale))
        yield score, header


def read_extra_columns(path: Path, expected_names: Iterable[str]) -> list[str]:
    """Return the names of the columns that are not record fields, in file order.

    A heading that is the escaped form of one of `expected_names` is returned as that name.

    Raises:
        DataError: The file is unreadable or is not a results file.
    """
    with _open_results(path) as reader:
        return _resolve_extra_columns(reader, expected_names) if reader else []


def _resolve_extra_columns(reader: CsvReader, expected_names: Iterable[str]) -> list[str]:
    names_by_heading = defaultdict[str, deque[str]](deque)
    for name in expected_names:
        names_by_heading[escape_value(name).strip()].append(name)
    names = []
    for index, heading in enumerate(reader.header_row.cells):
        if candidates := names_by_heading[heading.strip()]:
            names.append(candidates.popleft())
        elif index < len(reader.header) and normalize_column_name(heading) not in FLAT_FIELDS:
            names.append(heading)
    return make_names_unique(names)


@contextmanager
def _open_results(path: Path) -> Iterator[CsvReader | None]:
    """Yield a reader, or None if the file is truncated within its header."""
    full_header = encode_header("csv")
    is_short = path.is_file() and path.stat().st_size < len(full_header)
    if is_short and full_header.startswith(path.read_bytes()):
        yield None
        return
    try:
        # Truncation can split a UTF-8 sequence, so only complete records must be valid UTF-8.
        with open_csv(path, ["status"], encoding_errors="surrogateescape") as reader:
            if missing := [name for name in _REQUIRED_FIELDS if name not in reader.header]:
                raise DataError(f"{path}: {NOT_RESULTS_MESSAGE}: no column '{missing[0]}'")
            if repeated := [name for name in FLAT_FIELDS if reader.header.count(name) > 1]:
                raise DataError(f"{path}: two columns are named '{repeated[0]}'")
            header_row = reader.header_row
            for name, new_name in find_colliding_columns(reader.header).items():
                index = reader.header.index(name)
                header_row.cells[index] = reader.header[index] = new_name
            is_truncated = _is_truncated_in_quote(header_row, reader)
            yield None if is_truncated or not header_row.is_terminated else reader
    except MissingHeaderError:
        raise DataError(f"{path}: {NOT_RESULTS_MESSAGE}: no column 'status'") from None


def _parse_records(
    path: Path, extra_columns: Sequence[str] | None = None
) -> Iterator[tuple[Score, list[str]]]:
    with _open_results(path) as reader:
        if reader is None:
            return
        if extra_columns is None:
            extra_columns = _resolve_extra_columns(reader, ())
        column_count = len(extra_columns) + sum(name in FLAT_FIELDS for name in reader.header)
        for row in reader:
            if _is_truncated_in_quote(row, reader) or _is_truncated_row(row, column_count):
                return
            if has_annotation_marker(row.cells) and set(STATUSES).isdisjoint(row.cells):
                continue
            if error := reader.get_row_error(row, column_count):
                raise reader.create_error(row, error)
            yield _parse_record(row, reader, extra_columns), reader.header


def _is_truncated_in_quote(row: Row, reader: CsvReader) -> bool:
    """Return whether the file ends inside a quoted cell of `row`. If so, `reader` is exhausted.

    Raises:
        DataError: Records follow the unclosed quote.
    """
    if not row.error:
        return False
    later_lines = (reader.separator.join(later_row.cells) for later_row in reader)
    if any(_is_record_line(line, reader.separator) for line in later_lines):
        raise reader.create_error(row, _STRAY_QUOTE_MESSAGE)
    return True


def _is_truncated_row(row: Row, column_count: int) -> bool:
    """Return whether `row` ends the file with cells missing, or inside a UTF-8 sequence."""
    return not row.is_terminated and (
        len(row.cells) < column_count or "\udc80" <= row.cells[-1][-1:] <= "\udcff"
    )


def _is_record_line(line: str, separator: str) -> bool:
    cells = line.split(separator)
    return len(cells) >= len(_REQUIRED_FIELDS) and not set(STATUSES).isdisjoint(cells)


def _parse_record(row: Row, reader: CsvReader, extra_columns: Sequence[str]) -> Score:
    "".join(row.cells).encode()  # Raises UnicodeError if the row was not valid UTF-8.
    header = chain(reader.header, [""] * len(extra_columns))
    named_cells = list(zip(header, row.cells, strict=False))
    field_cells = {name: cell for name, cell in named_cells if name in FLAT_FIELDS and cell}
    extra_cells = (cell for name, cell in named_cells if name not in FLAT_FIELDS)
    inner_lines = (line for cell in field_cells.values() for line in re.split("[\r\n]", cell)[1:])
    if any(_is_record_line(line, reader.separator) for line in inner_lines):
        raise reader.create_error(row, _STRAY_QUOTE_MESSAGE)
    try:
        record = _parse_fields(field_cells)
        return decode_flat_record(record, dict(zip(extra_columns, extra_cells, strict=False)))
    except ValueError as error:
        raise reader.create_error(row, str(error)) from error


def _parse_fields(cells: dict[str, str]) -> dict[str, Any]:
    """Convert `cells` to the types of `FLAT_FIELDS`. Raises ValueError for an invalid number."""
    has_comma = any("," in cells.get(name, "") for name in ("mos", "mos_low", "scale_low"))
    decimal_mark = "," if has_comma else "."
    record: dict[str, Any] = {}
    for name, cell in cells.items():
        field_type = FLAT_FIELDS[name]
        if field_type is list:
            items = re.split("[;,]" if name == "causes" else ";", cell)
            record[name] = [item for item in map(str.strip, items) if item]
        elif field_type is str:
            record[name] = cell if name == "path" else unescape_text(cell.strip())
        elif math.isinf(number := parse_number(cell, decimal_mark)):
            raise ValueError(f"{name} is not a number: '{cell}'")
        elif not math.isnan(number):
            record[name] = field_type(number)
    record["status"] = record.get("status", "").lower()
    record["word"] = record.get("word", "").lower() or None
    return record


def _infer_scales(path: Path) -> dict[str, tuple[float, float]]:
    """Infer each model's MOS scale, which CSV of results format 1 does not store.

    A record's `word` tells which fifth of the scale its `mos` is in.
    """
    ratings_by_model = defaultdict[str, set[tuple[float, str | None]]](set)
    for score, _ in _parse_records(path):
        if score.mos is not None:
            ratings_by_model[score.model].add((score.mos, score.word))
    scales = {"": _COMMON_SCALES[0]}
    for model, ratings in ratings_by_model.items():
        values = [mos for mos, _ in ratings]
        enclosing_scale = math.floor(min(values)), math.floor(max(values)) + 1
        consistent_scales = (
            scale
            for scale in _COMMON_SCALES
            if all(_is_consistent(mos, word, scale) for mos, word in ratings)
        )
        scales[model] = next(consistent_scales, enclosing_scale)
    return scales


def _is_consistent(mos: float, word: str | None, scale: tuple[float, float]) -> bool:
    words = [get_rating_word(mos + rounding_error, scale) for rounding_error in (-0.01, 0.01)]
    return scale[0] <= mos <= scale[1] and (word is None or word in words)
