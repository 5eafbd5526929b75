"""Named columns over time: the output of feature extraction and the input of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from vqa_rmu.types import FloatArray, IntArray

FORMAT_COLUMNS = ("width", "height", "fps")
SHORT_SIDE = "short_side"


@dataclass(frozen=True)
class FeatureTable:
    """One row per time step. `table["name"]` is a column, and NaN marks a missing value."""

    columns: tuple[str, ...]
    values: FloatArray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, column: str) -> FloatArray:
        if column not in self.columns:
            raise KeyError(column)
        return self.values[:, self.columns.index(column)]

    def select_columns(self, columns: Sequence[str]) -> FloatArray:
        """Return the values of `columns`, with NaN for a column that the table lacks.

        `short_side` is derived from `width` and `height`, unless the table has it.
        """
        has_size = "width" in self.columns and "height" in self.columns
        missing = np.full(len(self), np.nan)
        short_side = np.minimum(self["width"], self["height"]) if has_size else missing
        indices = _find_column_indices(self.columns, tuple(columns))
        return np.column_stack([self.values, short_side, missing])[:, indices]


@lru_cache(maxsize=16)
def _find_column_indices(available: tuple[str, ...], requested: tuple[str, ...]) -> IntArray:
    """Index -2 is the derived `short_side`, and -1 is the column of NaN."""
    indices = {SHORT_SIDE: -2} | {name: index for index, name in enumerate(available)}
    return np.array([indices.get(name, -1) for name in requested], int)
