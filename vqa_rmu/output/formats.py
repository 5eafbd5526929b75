"""Encoding and decoding of single records for each results format.

A Parquet file cannot be appended to, so the encoding of the `parquet` format is that of its
journal: JSON Lines without timelines and shots, in which cells keep their types.
"""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.errors import UsageError
from vqa_rmu.redaction import redact
from vqa_rmu.scoring.record import FLAT_FIELDS, RECORD_KEYS, STATUSES, Score
from vqa_rmu.tables.cells import deserialize_cell, make_names_unique, serialize_cell, to_json_value
from vqa_rmu.tables.escaping import encode_csv_rows, escape_path, escape_text, escape_value

FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".txt": "text",
}
RESERVED_COLUMN_NAMES = frozenset((*RECORD_KEYS, *FLAT_FIELDS))
"""The names that a record uses in any format, which an extra column therefore cannot have."""
NOT_RESULTS_MESSAGE = "not a vqa-rmu results file"
_FORMAT_3_FIELDS = ("text_area", "border_area", "camera_motion", "object_motion", "phash")


def infer_format(path: Path) -> str:
    """Return the format that the suffix of `path` stands for.

    Raises:
        UsageError: The suffix is not in `FORMAT_BY_SUFFIX`.
    """
    if path.suffix.lower() not in FORMAT_BY_SUFFIX:
        raise UsageError(
            f"{path}: unknown suffix; use one of {', '.join(FORMAT_BY_SUFFIX)}, or pass --format"
        )
    return FORMAT_BY_SUFFIX[path.suffix.lower()]


def find_colliding_columns(names: Collection[str]) -> dict[str, str]:
    """Return new names for the user's columns of a format 2 record that later became fields.

    Files have no version number. One of format 3 has all five of its new fields, or has lost one
    to an editor; one of format 2 has `best_at_s`, and is unlikely to have four of those names.

    >>> find_colliding_columns(["path", "best_at_s", "phash"])
    {'phash': 'input_phash'}
    """
    colliding = [name for name in _FORMAT_3_FIELDS if name in names]
    if len(colliding) >= len(_FORMAT_3_FIELDS) - 1 or "best_at_s" not in names:
        return {}
    return {name: make_names_unique([*names, name])[-1] for name in colliding}


def rename_colliding_columns(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Apply `find_colliding_columns` to the keys of a JSON record or a Parquet row."""
    new_names = find_colliding_columns(record)
    return {new_names.get(key, key): cell for key, cell in record.items()} if new_names else record


def encode_header(file_format: str, extra_columns: Sequence[str] = ()) -> bytes:
    """Return the bytes before the first record. In CSV, `extra_columns` follow `FLAT_FIELDS`."""
    if file_format == "csv":
        return encode_csv_rows([[*FLAT_FIELDS, *map(escape_value, extra_columns)]])
    return b"[\n" if file_format == "json" else b""


def encode_trailer(file_format: str) -> bytes:
    """Return the bytes after the last record."""
    return b"]\n" if file_format == "json" else b""


def encode_record(
    file_format: str, score: Score, extra_columns: Sequence[str], *, is_first: bool = False
) -> bytes:
    """Encode `score` as one record, with its line ending.

    Args:
        file_format: `csv`, `json`, `jsonl` or `parquet`.
        score: The record.
        extra_columns: The keys of `score.columns` that the CSV header lists. Other formats
            write every key.
        is_first: Whether no record precedes this one in a JSON list.
    """
    if file_format == "csv":
        extra_values = (to_json_value(score.columns.get(name)) for name in extra_columns)
        return encode_csv_rows([[*_format_csv_cells(score), *map(escape_value, extra_values)]])
    if file_format == "parquet":
        record = replace(score, timeline=(), shots=()).to_dict()
        record |= {name: serialize_cell(cell) for name, cell in score.columns.items()}
        return f"{json.dumps(record)}\n".encode()
    # With the comma leading the record, a JSON list grows by whole lines.
    comma = "," if file_format == "json" and not is_first else ""
    record = score.to_dict() | to_json_value(dict(score.columns))
    return f"{comma}{json.dumps(record, allow_nan=False)}\n".encode()


def _format_csv_cells(score: Score) -> list[object]:
    cells = score.to_flat_dict()
    for name, field_type in FLAT_FIELDS.items():
        if field_type in (str, list) and cells[name] is not None:
            cells[name] = escape_text("; ".join(cells[name]) if field_type is list else cells[name])
    cells["path"] = escape_path(score.path)
    return [cells[name] for name in FLAT_FIELDS]


def encode_feature_rows(path: str, analysis: VideoAnalysis, *, with_header: bool) -> bytes:
    """Encode the features of the video at `path` as CSV, with one row per second."""
    video = escape_path(redact(path))
    header = [("video", "t", *analysis.features.columns)] if with_header else []
    times_s, features = analysis.expand_features()
    rows = [
        (video, *(f"{value:.9g}" for value in (time_s, *values)))
        for time_s, values in zip(times_s.round(3).tolist(), features.values.tolist(), strict=True)
    ]
    return encode_csv_rows(header + rows)


def decode_json_record(record: Mapping[str, Any]) -> Score:
    """Decode a JSON record. Keys other than `RECORD_KEYS` become `Score.columns`.

    Raises:
        TypeError, AttributeError: A field is missing or has the wrong type.
        ValueError: The fields are invalid or inconsistent.
    """
    record = rename_colliding_columns(record)
    extra_cells = {name: value for name, value in record.items() if name not in RECORD_KEYS}
    return _validate_score(replace(Score.from_dict(record), columns=extra_cells))


def decode_journal_record(record: Mapping[str, Any]) -> Score:
    """Decode a journal's record as `decode_json_record` does, and restore its cells' types."""
    score = decode_json_record(record)
    extra_cells = {name: deserialize_cell(value) for name, value in score.columns.items()}
    return replace(score, columns=extra_cells)


def decode_flat_record(record: Mapping[str, Any], extra_cells: Mapping[str, Any]) -> Score:
    """Invert `Score.to_flat_dict`. Raises the errors of `decode_json_record`.

    Args:
        record: The non-empty fields of a CSV or Parquet row.
        extra_cells: The row's other cells, which become `Score.columns`.
    """
    nested_fields = {
        "causes": [{"name": name, "confidence": None} for name in record.get("causes", ())],
        "scale": (record.get("scale_low", 1.0), record.get("scale_high", 5.0)),
    }
    score = Score.from_dict({"path": "", **record, **nested_fields})
    return _validate_score(replace(score, columns=extra_cells))


def _validate_score(score: Score) -> Score:
    texts = score.path, score.status, score.message, score.model, score.read, score.fingerprint
    if not all(isinstance(text, str) for text in (*texts, score.phash or "")):
        raise TypeError("a text field is not a string")
    if score.status not in STATUSES:
        raise ValueError(f"status must be one of {', '.join(STATUSES)}, got '{score.status}'")
    if not score.path:
        raise ValueError("path is empty")
    if (score.mos is None) != (score.status == "error"):
        raise ValueError(f"status='{score.status}' is inconsistent with mos={score.mos}")
    if len(score.scale) != 2 or not score.scale[0] < score.scale[1]:
        raise ValueError(f"scale must be an increasing pair, got {score.scale}")
    numbers = [score.mos, score.duration_s, *(point.quality for point in score.timeline)]
    if not math.isfinite(sum(number or 0 for number in numbers)):
        raise ValueError(
            f"mos={score.mos}, duration_s={score.duration_s} or a timeline quality is not finite"
        )
    return score
