"""Validates the arguments of the Python API, so that an invalid one raises `UsageError`.

Each function takes the parameter's `name`, for the message, and its `value`.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, SupportsFloat, TypeVar

from vqa_rmu.errors import UsageError

Instance = TypeVar("Instance")


def parse_float(name: str, value: object) -> float:
    """Convert any real number, such as a `Fraction` or a NumPy scalar."""
    if isinstance(value, SupportsFloat) and not isinstance(value, bool | str):
        with suppress(TypeError, ValueError, OverflowError, RuntimeError):
            return float(value)
    raise UsageError(f"{name} must be a number, got {type(value).__name__}")


def parse_positive(name: str, value: object) -> float:
    """Convert a finite number that is greater than 0."""
    if not 0 < (number := parse_float(name, value)) < math.inf:
        raise UsageError(f"{name} must be finite and more than 0, got {number:g}")
    return number


def parse_count(name: str, value: object) -> int:
    """Convert a positive whole number."""
    if not (number := parse_positive(name, value)).is_integer():
        raise UsageError(f"{name} must be an integer, got {number:g}")
    return int(number)


def parse_strings(name: str, value: object) -> list[str]:
    """Accept one string, or an iterable of strings."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [require_type(name, item, str) for item in items]


def require_type(name: str, value: object, expected: type[Instance]) -> Instance:
    """Return `value` if it is an instance of `expected`."""
    if not isinstance(value, expected):
        raise UsageError(f"{name} must be {expected.__name__}, got {type(value).__name__}")
    return value


def resolve_optional(name: str, value: object, expected: type[Instance]) -> Instance:
    """Return `value`, or the default instance of `expected` if it is None."""
    return expected() if value is None else require_type(name, value, expected)


def set_fields(instance: object, **values: Any) -> None:
    """Assign converted values in the `__post_init__` of a frozen dataclass."""
    for name, value in values.items():
        object.__setattr__(instance, name, value)
