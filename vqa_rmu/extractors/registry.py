"""The feature sets. Each is imported on first use."""

import re
from collections.abc import Iterable
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Protocol, cast

from vqa_rmu.errors import UsageError

if TYPE_CHECKING:
    from vqa_rmu.extractors.base import FeatureGroup

# Each name is a module of this package. Increment its version when its values change: caches and
# models record it.
VERSIONS = {
    "brisque": 1,
    "tlvqm": 1,
    "videval": 1,
    "vbliinds": 1,
    "friquee": 1,
    "defects": 1,
    "presentation": 1,
    "vision": 1,
    "backbone": 1,
}
DEFAULT_SETS = ("brisque", "tlvqm")
UNPUBLISHED_SETS = ("presentation", "vision", "backbone", "defects")
"""The sets that are in no published table."""
_NON_FEATURE_COLUMNS = {"video", "t", "mos", "content", "width", "height", "fps"}


class FeatureSet(Protocol):
    """The module of a feature set.

    It may also define `EARLIER_COLUMNS`: legacy columns, which are computed only on request.
    """

    COLUMNS: tuple[str, ...]
    """In the published order."""
    GROUPS: tuple["FeatureGroup", ...]
    """Together they compute all of `COLUMNS`."""


def parse_sets(names: str | Iterable[str]) -> tuple[str, ...]:
    """Return the distinct set names in a list, or in a string such as `"brisque,tlvqm"`.

    Raises:
        UsageError: `names` is empty or has an unknown name.
    """
    tokens = re.split(r"[\s,+]+", names) if isinstance(names, str) else names
    sets = tuple(dict.fromkeys(token.lower() for token in tokens if token))
    for name in sets or ("",):
        if name not in VERSIONS:
            raise UsageError(f"no feature set '{name}'; choose from {', '.join(VERSIONS)}")
    return sets


def load_feature_set(name: str) -> FeatureSet:
    """Import the feature set `name`, which is a key of `VERSIONS`."""
    return cast(FeatureSet, import_module(f"vqa_rmu.extractors.{name}"))


def list_columns(sets: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct columns of `sets`, in order."""
    return tuple(dict.fromkeys(chain(*(load_feature_set(name).COLUMNS for name in sets))))


def list_columns_with_legacy(sets: Iterable[str]) -> tuple[str, ...]:
    """Return `list_columns(sets)`, then the legacy columns that stored tables and models have."""
    sets = tuple(sets)
    legacy = (getattr(load_feature_set(name), "EARLIER_COLUMNS", ()) for name in sets)
    return list_columns(sets) + tuple(chain(*legacy))


def resolve_column_name(column: str) -> str:
    """Return the name of a numbered column such as `videval_31`, and any other name unchanged."""
    name, _, number = column.rpartition("_")
    if name in VERSIONS and number.isdecimal():
        columns = load_feature_set(name).COLUMNS
        if 0 < int(number) <= len(columns):
            return columns[int(number) - 1]
    return column


def find_sets_for_columns(columns: Iterable[str]) -> tuple[str, ...]:
    """Return the sets that together provide the features among `columns`."""
    remaining, sets = set(columns) - _NON_FEATURE_COLUMNS, []
    for name in VERSIONS:
        if not remaining:  # Importing a set is slow.
            break
        if provided := remaining.intersection(list_columns_with_legacy([name])):
            remaining -= provided
            sets.append(name)
    return tuple(sets)
