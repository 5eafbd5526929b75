"""Selects a table's input columns, and checks them against a model's inputs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import compress

import numpy as np

from vqa_rmu.data.dataset import Dataset
from vqa_rmu.data.labels import CONTENT_COLUMN_NAMES, MOS_COLUMN_NAMES, LabelColumns
from vqa_rmu.data.leakage import find_derived_columns
from vqa_rmu.data.series import TIME_COLUMN_NAMES, NoteCallback
from vqa_rmu.errors import DataError
from vqa_rmu.extractors import registry
from vqa_rmu.extractors.table import FORMAT_COLUMNS, SHORT_SIDE
from vqa_rmu.model.model import Model
from vqa_rmu.tables.csv import VIDEO_COLUMN_NAMES, CsvTable, join_truncated, normalize_column_name

MIN_ALIAS_CORRELATION = 0.9
"""The published tables have three features twice, from different frames, correlated at 0.99."""
_METADATA_COLUMNS = frozenset(
    (
        *VIDEO_COLUMN_NAMES,
        *MOS_COLUMN_NAMES,
        *CONTENT_COLUMN_NAMES,
        *TIME_COLUMN_NAMES,
        *FORMAT_COLUMNS,
    )
)
_INDEX_COLUMN_PATTERN = re.compile(r"|index|unnamed_\d+|split|fold")
"""Row numbers and split assignments."""


def map_feature_columns(
    table: CsvTable, feature_sets: Sequence[str], note: NoteCallback
) -> dict[str, str]:
    """Return {feature name: column of `table`} for `FORMAT_COLUMNS` and `feature_sets`.

    Where several columns are aliases of one feature, one from `feature_sets` is preferred.

    Raises:
        DataError: Two aliases of one feature have inconsistent values.
    """
    aliases = defaultdict(list)
    for column in table.header:
        aliases[registry.resolve_column_name(column)].append(column)
    selected, choices = {}, []
    for name in filter(
        aliases.get, (*FORMAT_COLUMNS, *registry.list_columns_with_legacy(feature_sets))
    ):
        preferred, *others = sorted(
            aliases[name], key=lambda column: (column.partition("_")[0] not in feature_sets, column)
        )
        selected[name] = preferred
        for other in others:
            if not _has_consistent_values(table, preferred, other):
                raise DataError(
                    f"{table.path}: {preferred} and {other} both mean {name}, but disagree"
                )
            choices.append(f"{preferred}, not {other}")
    if choices:
        note(f"{table.path}: of two columns for one feature, using {join_truncated(choices, '; ')}")
    return selected


def _has_consistent_values(table: CsvTable, first: str, second: str) -> bool:
    pairs = table.parse_numeric_columns([first, second])
    pairs = pairs[~np.isnan(pairs).any(axis=1)]
    if np.allclose(*pairs.T):
        return True
    ranks = pairs.argsort(axis=0).argsort(axis=0)
    is_close = np.median(np.abs(np.diff(pairs))) < pairs.std(axis=0).min() / 2
    return bool(is_close and np.min(np.corrcoef(ranks.T)) > MIN_ALIAS_CORRELATION)


def list_input_columns(table: CsvTable, label_columns: LabelColumns) -> list[str]:
    """Return the numeric columns that are neither metadata nor derived from the ratings."""
    explicit_names = filter(None, (label_columns.video, label_columns.mos))
    excluded = _METADATA_COLUMNS.union(
        map(normalize_column_name, explicit_names), find_derived_columns(table, label_columns)
    )
    return [
        column
        for column in table.header
        if column not in excluded
        and not _INDEX_COLUMN_PATTERN.fullmatch(column)
        and table.is_numeric(column)
    ]


def expand_column_names(
    table: CsvTable, names: Sequence[str], label_columns: LabelColumns
) -> list[str]:
    """Return the columns that `names` select: columns, feature sets or patterns such as `clip_*`.

    Raises:
        DataError: A name matches no column.
    """
    columns = []
    for name in names:
        normalized = normalize_column_name(name)
        if "*" in name:
            pattern = "*".join(map(normalize_column_name, name.split("*")))
            candidates = list_input_columns(table, label_columns)
            matches = [column for column in candidates if fnmatchcase(column, pattern)]
        elif normalized in registry.VERSIONS and normalized not in table.header:
            features = registry.list_columns_with_legacy([normalized])
            matches = [
                column
                for column in table.header
                if registry.resolve_column_name(column) in features
            ]
        else:
            matches = [table.require_column([name])]
        if not matches:
            raise DataError(f"{table.path}: no column matches '{name}'")
        columns += matches
    return list(dict.fromkeys(columns))


def check_model_inputs(model: Model, dataset: Dataset, note: NoteCallback) -> None:
    """Report the inputs of `model` that `dataset` lacks, which take neutral values.

    Raises:
        DataError: More than half of the major inputs are absent.
    """
    is_missing = np.isnan(np.concatenate(dataset.get_sequences(model.columns)))
    absent = list(compress(model.columns, is_missing.all(axis=0)))
    # If the model reads any published feature set, only those sets count as major inputs.
    published_sets = [name for name in model.feature_sets if name not in registry.UNPUBLISHED_SETS]
    major = set(model.columns)
    if absent and published_sets:
        major &= {SHORT_SIDE, *registry.list_columns(published_sets)}
    absent_major = [name for name in absent if name in major]
    if len(absent_major) > len(major) / 2:
        raise DataError(
            f"the data lacks most of the inputs of {model.name}: {join_truncated(absent_major)}"
        )
    if absent:
        names = join_truncated(absent, max_count=4)
        note(f"{len(absent)} absent inputs take neutral values: {names}.")
    if empty_cell_count := is_missing.sum() - len(absent) * len(is_missing):
        note(f"{empty_cell_count} empty cells take neutral values.")
