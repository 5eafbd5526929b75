"""Streaming input and output of Parquet rows that preserves the type of each cell."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from vqa_rmu.errors import DataError, OutputError
from vqa_rmu.tables.cells import is_arrow_scalar, make_names_unique, to_json_value

MAX_BATCH_ROWS = 128
MAX_BATCH_BYTES = 16 << 20
_JSON_METADATA = {b"vqa_rmu": b"json"}
"""Field metadata that marks a column whose values are JSON text."""
_MAX_EXACT_INTEGER = 2**53
_LARGE_INTEGER = "large integer"
"""Stands for the type of an integer that a float cannot represent exactly."""
_ARROW_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64(), list: pa.list_(pa.string())}

RowGroup = Sequence[Mapping[str, Any]]


def read_parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yield each row as a mapping from column name to cell.

    Cells are Arrow scalars, except in a column that `write_parquet_rows` stored as JSON text.

    Raises:
        DataError: `path` is not a readable Parquet file.
    """
    with _open_parquet(path) as file:
        schema = file.schema_arrow
        names = make_names_unique(schema.names)
        for batch in file.iter_batches(_choose_batch_size(file.metadata), use_threads=False):
            columns = map(_decode_column, batch.columns, schema)
            for cells in zip(*columns, strict=True):
                yield dict(zip(names, cells, strict=True))


def read_parquet_header(path: Path) -> list[str]:
    """Return the column names. Raises as `read_parquet_rows` does."""
    with _open_parquet(path) as file:
        return list(file.schema_arrow.names)


def read_parquet_columns(path: Path, names: Sequence[str]) -> Iterator[Sequence[Any]]:
    """Yield each row's Python values of `names`, with None for a column that the file lacks."""
    with _open_parquet(path) as file:
        stored_names = [name for name in names if name in file.schema_arrow.names]
        for batch in file.iter_batches(columns=stored_names, use_threads=False):
            columns, absent = batch.to_pydict(), [None] * len(batch)
            yield from zip(*(columns.get(name, absent) for name in names), strict=True)


def have_equal_schemas(paths: Sequence[Path]) -> bool:
    """Return whether the Parquet files have the same columns and types."""
    first, *others = map(pq.read_schema, paths)
    return all(first.equals(schema, check_metadata=True) for schema in others)


def copy_parquet_rows(
    file: BinaryIO,
    paths: Sequence[Path],
    column_types: Mapping[str, type],
    new_cells: Iterator[Mapping[str, Any]],
) -> None:
    """Concatenate Parquet files that have equal schemas, and add or replace columns.

    Args:
        file: The destination.
        paths: The files to copy.
        column_types: The new columns, as in `write_parquet_rows`.
        new_cells: Their values for each row.
    """
    kept_fields = [field for field in pq.read_schema(paths[0]) if field.name not in column_types]
    new_fields = [pa.field(name, _ARROW_TYPES[type_]) for name, type_ in column_types.items()]
    with pq.ParquetWriter(file, schema := pa.schema(kept_fields + new_fields)) as writer:
        for path in paths:
            for batch in _read_batches(path):
                rows = list(islice(new_cells, len(batch)))
                arrays = [batch[field.name] for field in kept_fields]
                arrays += [pa.array([row[f.name] for row in rows], f.type) for f in new_fields]
                writer.write_batch(pa.record_batch(arrays, schema=schema))


def _read_batches(path: Path) -> Iterator[Any]:
    with _open_parquet(path) as file:
        yield from file.iter_batches(use_threads=False)


@contextmanager
def _open_parquet(path: Path) -> Iterator[Any]:
    try:
        # Without `buffer_size`, PyArrow reads each row group into memory at once.
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"{path}: not a valid Parquet file ({error})") from error


def _choose_batch_size(metadata: Any) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    row_sizes = (group.total_byte_size // max(group.num_rows, 1) for group in groups)
    row_bytes = max(row_sizes, default=0)
    return min(MAX_BATCH_BYTES // max(row_bytes, 1), MAX_BATCH_ROWS) or 1


def _decode_column(column: Any, field: Any) -> Any:
    if field.metadata != _JSON_METADATA:
        return column
    return [None if text is None else json.loads(text) for text in column.to_pylist()]


def write_parquet_rows(
    file: BinaryIO,
    read_row_groups: Callable[[], Iterable[RowGroup]],
    column_types: Mapping[str, type],
) -> None:
    """Write rows to `file`, with one row group in memory at a time.

    Args:
        file: The destination.
        read_row_groups: Returns the rows in groups. It is called twice: to infer the schema, and
            to write.
        column_types: The leading columns, each `str`, `float`, `int` or `list` (of strings). The
            type of any other column is inferred; if no Arrow type holds all of its values
            unchanged, they are stored as JSON text.

    Raises:
        OutputError: PyArrow cannot convert or write the rows.
    """
    try:
        schema = _infer_schema(read_row_groups(), column_types)
        with pq.ParquetWriter(file, schema) as writer:
            for rows in read_row_groups():
                arrays = [
                    _build_array([row.get(name) for row in rows], field)
                    for name, field in zip(schema.names, schema, strict=True)
                ]
                writer.write_table(pa.table(arrays, schema=schema))
    except pa.ArrowException as error:
        raise OutputError(str(error)) from error


def _infer_schema(row_groups: Iterable[RowGroup], column_types: Mapping[str, type]) -> Any:
    inferred = defaultdict[str, _TypeInferrer](_TypeInferrer)
    for rows in row_groups:
        for name in dict.fromkeys(chain.from_iterable(rows)):
            if name not in column_types:
                inferred[name].add_cells([row.get(name) for row in rows])
    fields = [pa.field(name, _ARROW_TYPES[type_]) for name, type_ in column_types.items()]
    return pa.schema(fields + [column.create_field(name) for name, column in inferred.items()])


class _TypeInferrer:
    """Infers the Arrow type that holds all of a column's values unchanged, if there is one."""

    def __init__(self) -> None:
        self._arrow_type = pa.null()
        self._is_mixed = False
        self._python_types = defaultdict[tuple[str | None, ...], set[object]](set)
        """The types at each key path into the values. None in a path stands for a list element."""

    def add_cells(self, cells: list[Any]) -> None:
        values = [cell for cell in cells if not is_arrow_scalar(cell)]
        self._collect_python_types(values, ())
        try:
            scalar_types = (cell.type for cell in cells if is_arrow_scalar(cell))
            arrow_types = {self._arrow_type, pa.array(values).type, *scalar_types}
            schemas = [pa.schema({"": arrow_type}) for arrow_type in arrow_types]
            self._arrow_type = pa.unify_schemas(schemas, promote_options="permissive")[0].type
        except (pa.ArrowException, OverflowError):
            self._is_mixed = True

    def create_field(self, name: str) -> Any:
        # Arrow would convert `true` to 1.0 next to a float, and Parquet has no empty struct.
        is_lossless = all(
            len(types) <= 1 or types in ({int, float}, {int, _LARGE_INTEGER})
            for types in self._python_types.values()
        )
        if self._is_mixed or not is_lossless or "struct<>" in str(self._arrow_type):
            return pa.field(name, pa.large_string(), metadata=_JSON_METADATA)
        return pa.field(name, self._arrow_type)

    def _collect_python_types(self, values: list[Any], key_path: tuple[str | None, ...]) -> None:
        types = set[object](map(type, values)) - {type(None)}
        if int in types and any(type(v) is int and abs(v) > _MAX_EXACT_INTEGER for v in values):
            types.add(_LARGE_INTEGER)
        self._python_types[key_path] |= types
        if list in types:
            elements = chain.from_iterable(value for value in values if isinstance(value, list))
            self._collect_python_types(list(elements), (*key_path, None))
        if dict in types:
            fields_by_key = defaultdict[str, list[Any]](list)
            for mapping in (value for value in values if isinstance(value, dict)):
                for key, field in mapping.items():
                    fields_by_key[key].append(field)
            for key, fields in fields_by_key.items():
                self._collect_python_types(fields, (*key_path, key))


def _build_array(cells: list[Any], field: Any) -> Any:
    if field.metadata == _JSON_METADATA:
        texts = [None if cell is None else json.dumps(to_json_value(cell)) for cell in cells]
        return pa.array(texts, field.type)
    if not any(map(is_arrow_scalar, cells)):
        return pa.array(cells, field.type)
    return pa.concat_arrays(
        [
            pa.repeat(cell, 1).cast(field.type)
            if is_arrow_scalar(cell)
            else pa.array([cell], field.type)
            for cell in cells
        ]
    )
