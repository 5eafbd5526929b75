"""Finds the duplicates among saved records, and writes the records again with `duplicate_of`.

Each file is read twice, so that memory holds only a few fields of each record.
"""

import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from vqa_rmu.batch.inputs import compute_path_id
from vqa_rmu.errors import DataError
from vqa_rmu.output import verbatim
from vqa_rmu.output.append_file import AppendFile
from vqa_rmu.output.formats import encode_header, encode_trailer, infer_format
from vqa_rmu.output.reader import read_records
from vqa_rmu.output.writer import RecordWriter
from vqa_rmu.scoring.duplicates import find_best_copies
from vqa_rmu.scoring.phash import DIGIT_COUNT
from vqa_rmu.scoring.record import STATUSES, Score
from vqa_rmu.tables.cells import to_json_value
from vqa_rmu.video.options import ReadSpec

DUPLICATE_COLUMN, DUPLICATE_SHOT_COLUMN = "duplicate_of", "duplicate_of_shot"
_KEY_COLUMNS = (
    *("path", "status", "mos", "width", "height"),
    *("failed", "model", "phash", "read", "shot"),
)
_PHASH_PATTERN = re.compile(f"[0-9a-fA-F]{{{DIGIT_COUNT}}}")
_JSON_FORMATS = frozenset(("json", "jsonl"))


class RecordKey(NamedTuple):
    """The parts of a record that decide whether it is a duplicate."""

    path: str
    shot: int | None
    read: str
    model: str
    phash: str | None
    rank: tuple[bool, bool, float, float]
    """Highest for the best copy: read in full, passed its gates, `mos`, then the pixel count."""


@dataclass(frozen=True)
class ResultsFile:
    """A results file after its first reading."""

    path: Path
    format: str
    keys: list[RecordKey]
    is_verbatim: bool
    """Whether `verbatim` can copy its records."""


def read_results_file(path: Path) -> ResultsFile:
    """Read the key of each record in `path`.

    Raises:
        UsageError: The suffix is unknown.
        DataError: The file is unreadable, is not a results file, or has no records.
    """
    file_format = infer_format(path)
    with suppress(OSError, ValueError, TypeError, RecursionError):  # `read_records` explains.
        rows = verbatim.read_columns(path, file_format, _KEY_COLUMNS)
        if keys := [_create_key(*row) for row in rows]:
            return ResultsFile(path, file_format, keys, is_verbatim=True)
    keys = []
    for score in read_records(path, file_format):
        fields = (getattr(score, name) for name in _KEY_COLUMNS[:-1])
        try:
            keys.append(_create_key(*fields, to_json_value(score.columns.get("shot"))))
        except (ValueError, TypeError) as error:
            raise DataError(f"{path}: record {len(keys) + 1}: {error}") from error
    if not keys:
        raise DataError(f"{path}: the file has no records")
    return ResultsFile(path, file_format, keys, is_verbatim=False)


def find_duplicates(keys: Sequence[RecordKey]) -> list[RecordKey | None]:
    """Return the best copy of each record, or None if it is that copy or has no `phash`."""
    indices = [index for index, key in enumerate(keys) if key.phash]
    indices.sort(key=list(map(attrgetter("rank"), keys)).__getitem__, reverse=True)
    best_ranks = find_best_copies([keys[index].phash or "" for index in indices])
    best_copies: list[RecordKey | None] = [None] * len(keys)
    for rank, best_rank in enumerate(best_ranks.tolist()):
        if rank != best_rank and not _is_same_input(keys[indices[rank]], keys[indices[best_rank]]):
            best_copies[indices[rank]] = keys[indices[best_rank]]
    return best_copies


def write_marked_records(
    files: Sequence[ResultsFile],
    best_copies: Iterable[RecordKey | None],
    output_path: Path | None,
    output_format: str,
) -> None:
    """Write the records of `files` in order, with the columns that name each one's best copy.

    Args:
        files: The inputs.
        best_copies: The result of `find_duplicates` for their keys.
        output_path: The file to replace, or None for standard output.
        output_format: `csv`, `json`, `jsonl` or `parquet`.
    """
    has_shots = any(key.shot for file in files for key in file.keys)
    new_columns = [DUPLICATE_COLUMN, DUPLICATE_SHOT_COLUMN][: 1 + has_shots]
    empty_cells = dict.fromkeys(new_columns)
    new_cells = (
        dict(zip(new_columns, (best.path, best.shot), strict=False)) if best else empty_cells
        for best in best_copies
    )
    formats = {output_format, *(file.format for file in files)}
    paths, is_verbatim = [file.path for file in files], all(file.is_verbatim for file in files)
    if is_verbatim and formats == {"csv"}:
        stored_columns = chain.from_iterable(map(verbatim.read_csv_extra_columns, paths))
        columns = list(dict.fromkeys([*stored_columns, *new_columns]))
        rows = (verbatim.copy_csv_records(path, columns, new_cells) for path in paths)
        _write_chunks(output_path, "csv", columns, chain.from_iterable(rows))
    elif is_verbatim and formats <= _JSON_FORMATS:
        records = (verbatim.copy_json_records(path, new_cells) for path in paths)
        lines = _encode_json_lines(chain.from_iterable(records), output_format)
        _write_chunks(output_path, output_format, (), lines)
    elif is_verbatim and formats == {"parquet"} and output_path and _share_schema(paths):
        from vqa_rmu.output.parquet import copy_records

        copy_records(
            paths, output_path, dict(zip(new_columns, (str, int), strict=False)), new_cells
        )
    else:
        _convert_records(files, new_columns, new_cells, output_path, output_format)


def _create_key(*cells: Any) -> RecordKey:
    """Build a key from the cells of `_KEY_COLUMNS`, which are text in CSV."""
    path, status, mos, width, height, failed, model, phash, read, shot = cells
    if phash and not _PHASH_PATTERN.fullmatch(phash):
        raise ValueError(f"phash must be {DIGIT_COUNT} hexadecimal digits, got '{phash}'")
    is_scored = mos not in (None, "") and math.isfinite(mos := float(mos))
    is_valid = status in STATUSES and is_scored == (status != "error")
    if not (is_valid and path and type(path) is type(model) is type(read) is str):
        raise ValueError(f"path='{path}', status='{status}' or mos={mos} is invalid")
    rank = status == "ok", not failed, mos or 0, float(width or 0) * float(height or 0)
    shot_number = int(float(str(shot).replace(",", "."))) if shot and "shot" in read else None
    phash = phash if is_scored else None
    return RecordKey(path, shot_number, sys.intern(read), sys.intern(model), phash, rank)


def _is_same_input(first: RecordKey, second: RecordKey) -> bool:
    """A video that is listed twice is not its own duplicate, which a script might delete."""
    if compute_path_id(first.path) != compute_path_id(second.path):
        return False
    if (first.shot is None) != (second.shot is None):
        return True  # A shot number and a start time may name the same frames.
    starts_s = {ReadSpec.from_text(key.read).options.start_s for key in (first, second)}
    return len(starts_s) == 1 and first.shot == second.shot


def _share_schema(paths: Sequence[Path]) -> bool:
    from vqa_rmu.tables.parquet import have_equal_schemas

    return have_equal_schemas(paths)


def _encode_json_lines(records: Iterable[str], file_format: str) -> Iterator[bytes]:
    for index, record in enumerate(records):
        yield f"{',' if index and file_format == 'json' else ''}{record}\n".encode()


def _write_chunks(
    path: Path | None, file_format: str, extra_columns: Sequence[str], chunks: Iterable[bytes]
) -> None:
    header, trailer = encode_header(file_format, extra_columns), encode_trailer(file_format)
    with closing(AppendFile(path)) as file:
        file.replace_content(chain([header], chunks, [trailer]))


def _convert_records(
    files: Sequence[ResultsFile],
    new_columns: Sequence[str],
    new_cells: Iterator[verbatim.Cells],
    output_path: Path | None,
    output_format: str,
) -> None:
    def read_all_scores() -> Iterator[Score]:
        return chain.from_iterable(read_records(file.path, file.format) for file in files)

    columns: dict[str, None] = {}
    for file in files if output_format == "csv" else ():
        # Only JSON records can differ in their columns.
        count = None if file.format in _JSON_FORMATS else 1
        for score in islice(read_records(file.path, file.format), count):
            columns |= dict.fromkeys(score.columns)
    scores = (
        replace(score, columns={**score.columns, **cells})
        for score, cells in zip(read_all_scores(), new_cells, strict=False)
    )
    extra_columns = list(columns | dict.fromkeys(new_columns))
    with closing(RecordWriter(output_path, output_format, extra_columns)) as writer:
        writer.start_output(scores)
        writer.finish_output()
