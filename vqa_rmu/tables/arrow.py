"""Conversion and serialization of Arrow scalars.

Importing this module imports PyArrow, so `cells` imports it only when it meets a scalar.
"""

from typing import Any

import pyarrow as pa

_UNITS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def convert_scalar(scalar: Any) -> Any:
    """Return `scalar` as a Python value.

    Python's time types stop at microseconds and at the year 9999. A timestamp outside those
    limits becomes ISO 8601 text, and a duration becomes seconds. Invalid UTF-8 is escaped.
    """
    try:
        return scalar.as_py()
    except (ValueError, OverflowError):
        if isinstance(scalar, pa.StructScalar):
            return {name: convert_scalar(field) for name, field in scalar.items()}
        if isinstance(scalar, pa.MapScalar):
            return [[convert_scalar(pair[0]), convert_scalar(pair[1])] for pair in scalar.values]
        if isinstance(scalar, pa.ListScalar):
            return [convert_scalar(element) for element in scalar.values]
        if isinstance(scalar, pa.DurationScalar):
            return scalar.value / _UNITS_PER_SECOND[scalar.type.unit]
        if isinstance(scalar, pa.StringScalar):
            return scalar.as_buffer().to_pybytes().decode(errors="backslashreplace")
        return str(scalar.cast(pa.string())).replace(" ", "T", 1)


def serialize_scalar(scalar: Any) -> bytes:
    """Return `scalar`, with its type, as an Arrow IPC stream of one row."""
    array = pa.repeat(scalar, 1)
    if pa.types.is_dictionary(scalar.type):  # Otherwise each cell carries the whole dictionary.
        array = array.dictionary_decode().cast(scalar.type)
    batch = pa.record_batch([array], [""])
    buffer = pa.BufferOutputStream()
    with pa.ipc.new_stream(buffer, batch.schema) as stream:
        stream.write_batch(batch)
    return bytes(buffer.getvalue())


def deserialize_scalar(content: bytes) -> Any:
    """Invert `serialize_scalar`."""
    return pa.ipc.open_stream(content).read_next_batch().column(0)[0]
