"""Cell values of a table: JSON values, or Arrow scalars that keep a Parquet column's type."""

import base64
import datetime
import io
import math
import pickle
from collections.abc import Iterable
from typing import Any

COLLISION_PREFIX = "input_"
"""Prepended to a column name that is already in use."""
_ARROW_TAG = "$arrow"


def is_arrow_scalar(value: object) -> bool:
    """Return whether `value` is an Arrow scalar, without importing PyArrow."""
    return hasattr(value, "as_py")


def make_names_unique(names: Iterable[str]) -> list[str]:
    """Prepend `COLLISION_PREFIX` to each repeated column name until it is unique.

    >>> make_names_unique(["id", "id"])
    ['id', 'input_id']
    """
    unique_names: dict[str, None] = {}
    for name in names:
        while name in unique_names:
            name = COLLISION_PREFIX + name
        unique_names[name] = None
    return list(unique_names)


def to_json_value(value: Any) -> Any:
    """Convert a cell to a value that JSON can represent. The conversion may lose its type.

    Dates and times become ISO 8601 text, durations seconds, bytes Base64 text, and non-finite
    floats None.
    """
    if is_arrow_scalar(value):
        from vqa_rmu.tables.arrow import convert_scalar

        value = convert_scalar(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {name: to_json_value(field) for name, field in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(element) for element in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def serialize_cell(cell: Any) -> Any:
    """Convert `cell` to a JSON value from which `deserialize_cell` restores it with its type."""
    if is_arrow_scalar(cell):
        from vqa_rmu.tables.arrow import serialize_scalar

        return {_ARROW_TAG: base64.b64encode(serialize_scalar(cell)).decode()}
    # A user's value that has the shape of a tagged scalar is escaped in a list.
    return {_ARROW_TAG: [cell]} if _is_tagged(cell) else cell


def deserialize_cell(value: Any) -> Any:
    """Invert `serialize_cell`."""
    if not _is_tagged(value):
        return value
    if isinstance(payload := value[_ARROW_TAG], list):
        return payload[0]
    from vqa_rmu.tables.arrow import deserialize_scalar

    return deserialize_scalar(base64.b64decode(payload))


def _is_tagged(value: Any) -> bool:
    return isinstance(value, dict) and set(value) == {_ARROW_TAG}


class _CellPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not is_arrow_scalar(value):
            return NotImplemented
        return deserialize_cell, (serialize_cell(value),)


def pickle_with_cells(value: object) -> bytes:
    """Pickle `value`, keeping any Arrow scalars in it exact.

    PyArrow pickles a scalar as a Python value, which cannot hold nanoseconds without pandas.
    """
    buffer = io.BytesIO()
    _CellPickler(buffer).dump(value)
    return buffer.getvalue()
