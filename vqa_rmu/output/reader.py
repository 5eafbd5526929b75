"""Reading of results files, including those that an editor or a spreadsheet has re-saved.

A truncated last record, as an interrupted write leaves it, is skipped. Any other content that
cannot be read raises `DataError`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from vqa_rmu.errors import DataError
from vqa_rmu.output.csv_reader import read_csv_records
from vqa_rmu.output.formats import (
    NOT_RESULTS_MESSAGE,
    decode_flat_record,
    decode_journal_record,
    decode_json_record,
    infer_format,
    rename_colliding_columns,
)
from vqa_rmu.scoring.ladder import Comparison
from vqa_rmu.scoring.record import FLAT_FIELDS, Score
from vqa_rmu.scoring.systems import SystemComparison, UnmatchedClip
from vqa_rmu.tables.cells import to_json_value

_RECORD_SEPARATOR = re.compile(r"[\s\[\],\0]*")
_BYTES_PER_KILOBIT = 125


def read_scores(path: Path) -> list[Score]:
    """Read every record of a results file, whose format is inferred from its suffix.

    Raises:
        UsageError: The suffix is unknown.
        DataError: The file is unreadable, is not a results file, or has no records.
    """
    if not (scores := list(read_records(path, infer_format(path)))):
        raise DataError(f"{path}: the file has no records")
    return scores


def read_records(
    path: Path, file_format: str, extra_columns: Sequence[str] | None = None
) -> Iterator[Score]:
    """Stream the records of a results file of any version.

    Args:
        path: The file.
        file_format: `csv`, `json`, `jsonl` or `parquet`.
        extra_columns: The names of a CSV file's extra columns, as `read_extra_columns` returns
            them. By default they are named as in the header.

    Raises:
        DataError: The file is unreadable or is not a results file.
    """
    if file_format == "csv":
        records = read_csv_records(path, extra_columns)
    elif file_format == "parquet":
        records = _read_parquet_records(path)
    else:
        records = _read_json_records(path, decode_json_record)
    for score, stored_fields in records:
        # Results format 1 has no `bitrate_kbps`, and stores URLs with their credentials.
        if "bitrate_kbps" not in stored_fields and score.duration_s and not score.interval_s:
            bitrate_kbps = (score.size_bytes or 0) / _BYTES_PER_KILOBIT / score.duration_s
            score = replace(score, bitrate_kbps=round(bitrate_kbps, 1) or None)
        yield score.redact_urls()


def read_comparison(path: Path) -> Comparison | SystemComparison | None:
    """Read the JSON output of `compare`. Return None for any other results file.

    Raises:
        DataError: The file is JSON, and is unreadable or invalid.
    """
    if infer_format(path) not in ("json", "jsonl"):
        return None
    with _open_json(path) as values:
        document = next(values, None)
        if not isinstance(document, dict) or "status" in document:
            return None
        if "systems" in document and "clips" in document:
            return _decode_system_comparison(document)
        if "ranking" not in document:
            return None
        records = _decode_records(document["ranking"], decode_json_record)
        if not (scores := [score.redact_urls() for score, _ in records]):
            raise ValueError("ranking is empty")
        min_mos = document.get("min_mos")
        return Comparison.from_scores(scores, None if min_mos is None else float(min_mos))


def _decode_system_comparison(document: Mapping[str, Any]) -> SystemComparison:
    """Rebuild the comparison from its records. Raises as `decode_json_record` does."""
    names = [system.get("name") for system in document["systems"]]
    scores = [
        replace(decode_json_record(record), columns={"system": name, "clip": clip.get("clip")})
        for clip in document["clips"]
        for name, record in clip.get("records").items()
    ]
    unmatched = [
        UnmatchedClip(clip.get("clip"), list(clip.get("missing_from")))
        for clip in document.get("unmatched", ())
    ]
    if not all(isinstance(name, str) for name in [*names, *(s.columns["clip"] for s in scores)]):
        raise TypeError("a name is not a string")
    if len(names) < 2 or not scores:
        raise ValueError(f"it has {len(names)} systems and {len(scores)} records")
    if unknown_names := {score.columns["system"] for score in scores} - set(names):
        raise ValueError(f"a record is of the system '{min(unknown_names)}', which systems lacks")
    return SystemComparison.from_scores(names, scores, unmatched)


def get_journal_path(path: Path) -> Path:
    """Return the file that holds the records of the Parquet file `path` until the run ends."""
    return path.with_name(f"{path.name}.journal")


def read_journal(path: Path) -> Iterator[Score]:
    """Stream the records of a Parquet file's journal. Raises as `read_records` does."""
    return (score for score, _ in _read_json_records(path, decode_journal_record))


def _read_parquet_records(path: Path) -> Iterator[tuple[Score, list[str]]]:
    from vqa_rmu.tables.parquet import read_parquet_rows

    for row in map(rename_colliding_columns, read_parquet_rows(path)):
        values = {name: to_json_value(row[name]) for name in FLAT_FIELDS if name in row}
        record = {name: value for name, value in values.items() if value is not None}
        extra_cells = {name: cell for name, cell in row.items() if name not in FLAT_FIELDS}
        with _convert_decode_errors(path):
            score = decode_flat_record(record, extra_cells)
        yield score, list(row)


def _read_json_records(
    path: Path, decode_record: Callable[[Any], Score]
) -> Iterator[tuple[Score, list[str]]]:
    with _open_json(path) as values:
        yield from _decode_records(values, decode_record)


def _decode_records(
    records: Iterable[Any], decode_record: Callable[[Any], Score]
) -> Iterator[tuple[Score, list[str]]]:
    """Yield each score with the keys of its record."""
    for record_number, record in enumerate(records, 1):
        try:
            score = decode_record(record)
        except ValueError as error:
            raise ValueError(f"record {record_number}: {error}") from error
        yield score, list(record)


@contextmanager
def _convert_decode_errors(path: Path) -> Iterator[None]:
    """Convert the errors of reading `path` and decoding its records to DataError."""
    try:
        yield
    except OSError as error:
        raise DataError(f"{path}: cannot read: {error.strerror}") from error
    except UnicodeError as error:
        raise DataError(f"{path}: not UTF-8 text") from error
    except (TypeError, AttributeError, RecursionError) as error:
        raise DataError(
            f"{path}: {NOT_RESULTS_MESSAGE}: a record has a missing field or one of the wrong type"
        ) from error
    except ValueError as error:
        raise DataError(f"{path}: {NOT_RESULTS_MESSAGE}: {error}") from error


@contextmanager
def _open_json(path: Path) -> Iterator[Iterator[Any]]:
    with _convert_decode_errors(path), path.open(encoding="utf-8-sig") as file:
        yield _parse_json_values(file)


def _parse_json_values(file: TextIO) -> Iterator[Any]:
    """Stream the elements of a JSON list, or the values of JSON Lines, in any layout."""
    decoder = json.JSONDecoder()
    buffer, offset, record_count = "", 0, 0
    while True:
        if separator := _RECORD_SEPARATOR.match(buffer, offset):
            offset = separator.end()
        try:
            value, offset = decoder.raw_decode(buffer, offset)
        except json.JSONDecodeError as error:
            buffer, offset = buffer[offset:], 0
            if chunk := file.read(max(len(buffer), 1 << 20)):
                buffer += chunk
                continue
            if _is_truncated_record(buffer.rstrip("\0")):
                return
            raise ValueError(
                f"record {record_count + 1} is not valid JSON ({error.msg})"
            ) from error
        record_count += 1
        yield value


def _is_truncated_record(text: str) -> bool:
    """Return whether `text` is a prefix, possibly empty, of one record on one line."""
    return "\n" not in text and text.count('"path":') <= 1 and '{"path":'.startswith(text[:8])
