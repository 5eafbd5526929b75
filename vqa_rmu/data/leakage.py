"""Detects target leakage: table columns that are derived from the ratings."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from vqa_rmu.data.labels import LabelColumns
from vqa_rmu.data.series import NoteCallback
from vqa_rmu.tables.csv import CsvTable, join_truncated, normalize_column_name

MIN_COPY_CORRELATION = 0.99
_RATING_WORDS = frozenset(("mos", "dmos", "zmos", "rating", "ratings"))
_STATISTICS = (
    *("z", "zscore", "std", "stdev", "stddev", "sd", "se", "sem", "var", "variance", "ci", "mean"),
    *("avg", "median", "min", "max", "low", "high", "lower", "upper", "raw", "norm", "normalized"),
    *("normalised", "scaled", "rescaled", "rank", "pct", "percent", "count", "chunk"),
)


def find_derived_columns(table: CsvTable, label_columns: LabelColumns) -> list[str]:
    """Return the columns that are named after the ratings: `MOSChunk00`, `score_z`, `std`."""
    rating_column = label_columns.find_rating_column(table)
    words = dict(zip(table.header, map(_split_words, table.raw_header), strict=True))
    rating_words = _RATING_WORDS.union(words.get(rating_column or "", ()))
    # The rating's name with a statistic, in either order, with or without separators.
    rating = "(?:{})+".format("|".join(map(re.escape, rating_words)))
    statistic = r"(?:(?:{})\d*)+".format("|".join(_STATISTICS))
    derived = re.compile(rf"{rating}{statistic}|{statistic}{rating}(?:{statistic})?|std|sd|ci\d*")
    return [
        column
        for column in table.header
        if column != rating_column
        and (_RATING_WORDS.intersection(words[column]) or derived.fullmatch("".join(words[column])))
    ]


def report_leakage(
    table: CsvTable, label_columns: LabelColumns, inputs: Sequence[str], note: NoteCallback
) -> None:
    """Report the columns that were excluded by name, and the `inputs` that copy the ratings."""
    if excluded := find_derived_columns(table, label_columns):
        note(f"{table.path}: not reading {join_truncated(excluded)}: named after the ratings")
    if not (rating_column := label_columns.find_rating_column(table)):
        return
    values = np.ma.masked_invalid(table.parse_numeric_columns([rating_column, *inputs]))
    values = values[~np.ma.getmaskarray(values)[:, 0]]
    z_scores = (values - values.mean(axis=0)) / values.std(axis=0)
    correlations = np.ma.filled((z_scores[:, 1:] * z_scores[:, :1]).mean(axis=0), 0)
    if copies := list(compress(inputs, np.abs(correlations) > MIN_COPY_CORRELATION)):
        note(
            f"{table.path}: correlation with {rating_column} is above {MIN_COPY_CORRELATION} for "
            f"{join_truncated(copies)}; if that is a copy of the ratings, choose the inputs with "
            "--features"
        )


def _split_words(name: str) -> list[str]:
    """Split at separators, digits and changes of case.

    >>> _split_words("MOSChunk00"), _split_words("stdFull (1-5)")
    (['mos', 'chunk', '00'], ['std', 'full'])
    """
    boundary = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)"
    return normalize_column_name(re.sub(boundary, "_", name)).split("_")
