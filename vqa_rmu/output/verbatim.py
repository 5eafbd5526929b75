"""Reads and copies the records of an unedited results file, without building a `Score` for each.

That is several times faster than `reader` and `writer`, which remain the only way to read a file
of an earlier format, or one that an editor has re-saved.
"""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from vqa_rmu.scoring.record import FLAT_FIELDS, RECORD_KEYS
from vqa_rmu.tables.escaping import encode_csv_rows, escape_value

BATCH_ROW_COUNT = 1024
_FIELD_NAMES = list(FLAT_FIELDS)
_RECORD_KEY_SET = frozenset(RECORD_KEYS)

Cells = Mapping[str, Any]


class NotVerbatimError(ValueError):
    """The file is not laid out exactly as this version writes it."""


def read_columns(path: Path, file_format: str, names: Sequence[str]) -> Iterator[Sequence[Any]]:
    """Yield the cells of `names` for each record: text from CSV, and None for an absent column.

    Raises:
        OSError, ValueError: The file is unreadable, or is not as this version writes it.
    """
    if file_format == "csv":
        rows = _read_csv_rows(path)
        header = next(rows)
        indices = [header.index(name) if name in header else None for name in names]
        return ([None if index is None else row[index] for index in indices] for row in rows)
    if file_format == "parquet":
        from vqa_rmu.tables.parquet import read_parquet_columns, read_parquet_header

        _check_header(read_parquet_header(path))
        return read_parquet_columns(path, names)
    return (list(map(_parse_json_record(line).get, names)) for line in _read_json_lines(path))


def read_csv_extra_columns(path: Path) -> list[str]:
    """Return the headings after the record's fields. Raises as `read_columns` does."""
    return next(_read_csv_rows(path))[len(FLAT_FIELDS) :]


def copy_csv_records(
    path: Path, extra_columns: Sequence[str], new_cells: Iterator[Cells]
) -> Iterator[bytes]:
    """Yield the rows of `path` under `extra_columns`, each updated with the next of `new_cells`."""
    rows, field_count = _read_csv_rows(path), len(FLAT_FIELDS)
    stored_columns = next(rows)[field_count:]
    while batch := list(islice(rows, BATCH_ROW_COUNT)):
        for row, added in zip(batch, new_cells, strict=False):
            cells = dict(zip(stored_columns, row[field_count:], strict=True)) | dict(added)
            row[field_count:] = [escape_value(cells.get(name)) for name in extra_columns]
        yield encode_csv_rows(batch)


def copy_json_records(path: Path, new_cells: Iterator[Cells]) -> Iterator[str]:
    """Yield each record of `path` as one JSON object, updated with the next of `new_cells`."""
    for line, added in zip(_read_json_lines(path), new_cells, strict=False):
        if any(f'"{name}"' in line for name in added):
            yield json.dumps(json.loads(line) | dict(added))
        else:
            yield f"{line[:-1]}, {json.dumps(added)[1:]}"


def _check_header(header: Sequence[str]) -> None:
    if header[: len(FLAT_FIELDS)] != _FIELD_NAMES or len(set(header)) < len(header):
        raise NotVerbatimError("the columns are not FLAT_FIELDS, followed by unique names")


def _read_csv_rows(path: Path) -> Iterator[list[str]]:
    """Yield the header, then each row."""
    with path.open(encoding="utf-8", newline="") as file:
        try:
            reader = csv.reader(file, strict=True)
            _check_header(header := next(reader, []))
            yield header
            for row in reader:
                if len(row) != len(header):
                    raise NotVerbatimError(f"line {reader.line_num} has {len(row)} cells")
                yield row
        except csv.Error as error:
            raise NotVerbatimError(str(error)) from error


def _read_json_lines(path: Path) -> Iterator[str]:
    """Yield the text of each record of JSON Lines, or of a JSON list with one record per line."""
    with path.open(encoding="utf-8") as file:
        for line in file:
            if (text := line.strip().removeprefix(",")) not in ("[", "]", ""):
                yield text


def _parse_json_record(line: str) -> dict[str, Any]:
    record = json.loads(line)
    if not (isinstance(record, dict) and record.keys() >= _RECORD_KEY_SET):
        raise NotVerbatimError("a record lacks one of RECORD_KEYS")
    return record
