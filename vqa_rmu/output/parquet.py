"""Writing of Parquet results: from a run's journal, or from other Parquet results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vqa_rmu.errors import OutputError
from vqa_rmu.files import open_atomic
from vqa_rmu.output.formats import decode_journal_record
from vqa_rmu.scoring.record import FLAT_FIELDS
from vqa_rmu.tables.parquet import RowGroup, copy_parquet_rows, write_parquet_rows

ROW_GROUP_BYTES = 8 << 20
"""The number of journal bytes that are converted at a time."""


def convert_journal(journal_path: Path, output_path: Path) -> None:
    """Atomically replace `output_path` with the records in `journal_path`, which is read twice.

    Raises:
        OutputError: The file cannot be written.
    """
    try:
        with open_atomic(output_path, is_locked=True) as file:
            write_parquet_rows(file, partial(_read_row_groups, journal_path), FLAT_FIELDS)
    except (OSError, OutputError) as error:
        raise OutputError(f"{output_path}: cannot write: {error}; retry with --resume") from error


def copy_records(
    paths: Sequence[Path],
    output_path: Path,
    column_types: Mapping[str, type],
    new_cells: Iterator[Mapping[str, Any]],
) -> None:
    """Atomically replace `output_path` with the result of `copy_parquet_rows`.

    Raises:
        OutputError: The file cannot be written.
    """
    try:
        with open_atomic(output_path) as file:
            copy_parquet_rows(file, paths, column_types, new_cells)
    except OSError as error:
        raise OutputError(f"{output_path}: cannot write: {error.strerror}") from error


def _read_row_groups(journal_path: Path) -> Iterator[RowGroup]:
    with journal_path.open("rb") as file:
        while lines := file.readlines(ROW_GROUP_BYTES):
            yield [_parse_row(line) for line in lines]


def _parse_row(line: bytes) -> dict[str, Any]:
    record = json.loads(line)
    score = decode_journal_record(_escape_surrogates(record) if b"\\ud" in line else record)
    return score.to_flat_dict() | dict(score.columns)


def _escape_surrogates(value: Any) -> Any:
    """Parquet text is UTF-8, which cannot encode a lone surrogate from JSON or a file name."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_escape_surrogates(key): _escape_surrogates(item) for key, item in value.items()}
    return list(map(_escape_surrogates, value)) if isinstance(value, list) else value
