"""Reads accept/reject labels, as ratings of 1 and 0."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vqa_rmu.data.labels import LabelColumns, normalize_id
from vqa_rmu.errors import DataError
from vqa_rmu.tables.csv import CsvTable, join_truncated, parse_number
from vqa_rmu.types import FloatArray

ACCEPT_COLUMN_NAMES = ("accept", "accepted", "decision", "verdict", "label")
_DECISION_VALUES = {
    **dict.fromkeys(("yes", "y", "1", "true", "accept", "accepted"), 1.0),
    **dict.fromkeys(("no", "n", "0", "false", "reject", "rejected"), 0.0),
}


@dataclass(frozen=True)
class DecisionColumns(LabelColumns):
    """The columns of a file of decisions. `mos` is the value of `--accept-column`."""

    def require_rating_column(self, table: CsvTable) -> str:
        """Return the name of the column of decisions, or raise `DataError`."""
        hint = "; name the column of decisions with --accept-column"
        return table.require_column(self._rating_candidates, hint)

    def parse_ratings(self, table: CsvTable) -> FloatArray:
        """Return 1 for each accepted row of `table`, 0 for a rejected one, and NaN if it is empty.

        Raises:
            DataError: Cells are not decisions; they are listed.
        """
        column = self.require_rating_column(table)
        cells = table.get_column_text(column)
        decisions = np.array([_parse_decision(cell) for cell in cells])
        if errors := [
            f"line {table.line_numbers[index]}: '{cells[index]}'"
            for index in np.flatnonzero(np.isinf(decisions))
        ]:
            raise DataError(
                f"{table.path}: {column} must be yes/no, 1/0 or accept/reject: "
                f"{join_truncated(errors, '; ')}"
            )
        return decisions

    def has_preferences(self, table: CsvTable) -> bool:
        """Return False, because preferences contain no decision."""
        return False

    @property
    def _rating_candidates(self) -> Sequence[str]:
        return [self.mos] if self.mos else ACCEPT_COLUMN_NAMES


def _parse_decision(cell: str) -> float:
    """Return 1 or 0; NaN for a missing value, and infinity for any other text.

    >>> [_parse_decision(cell) for cell in ("Yes", "0.0", "N/A", "2")]
    [1.0, 0.0, nan, inf]
    """
    if (decision := _DECISION_VALUES.get(normalize_id(cell))) is not None:
        return decision
    return np.nan if np.isnan(parse_number(cell, ".")) else np.inf
