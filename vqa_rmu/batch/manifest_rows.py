"""Streaming of a manifest's rows from CSV, TSV, JSON Lines or Parquet.

Each `read_*_rows` function reports a malformed row in `ManifestRow.error`, and raises `DataError`
if the rest of the file cannot be read.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from vqa_rmu.errors import DataError
from vqa_rmu.tables.cells import is_arrow_scalar, make_names_unique, to_json_value
from vqa_rmu.tables.csv import open_csv

MAX_NESTING_DEPTH = 32
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class ManifestRow(NamedTuple):
    """One row of a manifest file."""

    file: Path
    location: str
    """Such as `line 3`. Empty if `error` concerns the rest of the file."""
    cells: Mapping[str, Any]
    error: str = ""


class VideoCell(NamedTuple):
    """A cell of the video column, split by `unpack_video_cell`."""

    content: bytes | None
    """The bytes of an embedded video."""
    reference: Any
    """The cell's value without `content`, typically a path or URL."""


def read_csv_rows(path: Path, expected_columns: Sequence[str]) -> Iterator[ManifestRow]:
    """Yield the rows below the first row that names one of `expected_columns`."""
    with open_csv(path, expected_columns, allow_single_column=True) as reader:
        reader.check_header()
        names = make_names_unique(reader.raw_header)
        for row in reader:
            cells = dict(zip(names, [*row.cells, *[""] * len(names)], strict=False))
            error = reader.get_row_error(row, len(names))
            yield ManifestRow(path, f"line {row.line_number}", cells, error)


def read_json_rows(path: Path) -> Iterator[ManifestRow]:
    """Yield a row for each non-blank line of a JSON Lines file."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line_number, line in enumerate(file, 1):
                if line.strip():
                    yield ManifestRow(path, f"line {line_number}", *_parse_json_line(line))
    except UnicodeError as error:
        raise DataError(f"{path}: not UTF-8 text") from error
    except OSError as error:
        raise DataError(f"{path}: cannot read: {error.strerror}") from error


def _parse_json_line(line: str) -> tuple[dict[str, Any], str]:
    """Return the cells, and an error message or an empty string."""
    try:
        cells = json.loads(line)
    except (ValueError, RecursionError):
        cells = None
    if not isinstance(cells, dict):
        return {}, "not a JSON object; write one on each line"
    if line.count("[") + line.count("{") > MAX_NESTING_DEPTH and _is_too_deep(cells):
        return {}, f"the object is nested more than {MAX_NESTING_DEPTH} levels deep"
    return cells, ""


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING_DEPTH):
        children = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
    return bool(level)


def list_parquet_parts(directory: Path) -> list[Path]:
    """Return the Parquet files at any depth, except under names that start with `.` or `_`."""
    return [
        path
        for path in sorted(directory.rglob("*"))
        if path.suffix.lower() == ".parquet"
        and not path.is_dir()
        and not any(name.startswith((".", "_")) for name in path.relative_to(directory).parts)
    ]


def read_parquet_part_rows(path: Path, root: Path) -> Iterator[ManifestRow]:
    """Yield the rows of the Parquet file `path`.

    Hive partitions between `root` and `path`, such as `split=train/`, become text columns.
    """
    from vqa_rmu.tables.parquet import read_parquet_rows

    partitions = {}
    for directory_name in path.relative_to(root).parent.parts:
        name, equals_sign, value = unquote(directory_name).partition("=")
        if equals_sign:
            partitions[name] = None if value == _HIVE_NULL else value
    for row_number, cells in enumerate(read_parquet_rows(path), 1):
        partition_cells = {name: value for name, value in partitions.items() if name not in cells}
        yield ManifestRow(path, f"row {row_number}", cells | partition_cells)


def unpack_video_cell(cell: Any) -> VideoCell:
    """Separate an embedded video's bytes from the rest of `cell`.

    A Parquet cell embeds a video as binary, as Hugging Face's `struct<bytes, path>`, or as a list
    with one such element.
    """
    if not is_arrow_scalar(cell):
        # Hugging Face exports a video that is not embedded as `{"bytes": null, "path": ...}`.
        is_struct = isinstance(cell, dict) and set(cell) == {"bytes", "path"}
        return VideoCell(None, cell["path"] if is_struct and cell["bytes"] is None else cell)
    import pyarrow as pa

    if isinstance(cell, pa.BinaryScalar) and not isinstance(cell, pa.StringScalar):
        return VideoCell(cell.as_py(), None)
    if isinstance(cell, pa.StructScalar) and any(f.name in ("bytes", "path") for f in cell.type):
        fields = dict(cell.items()) if cell.is_valid else {}
        content = unpack_video_cell(fields.get("bytes")).content
        return VideoCell(content, to_json_value(fields.get("path")))
    if isinstance(cell, pa.ListScalar) and cell.is_valid and len(cell) == 1:
        content, reference = unpack_video_cell(cell[0])
        if content is not None or not is_arrow_scalar(reference):
            return VideoCell(content, [reference])
    return VideoCell(None, cell)
