"""Tokenization of CSV and TSV text, in which an unclosed quote affects only its own line."""

import csv
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

MAX_CELL_LENGTH = 1 << 28
_UNCLOSED_QUOTE_MESSAGE = "a quote is not closed"
_LINE_ENDINGS = ("\r", "\n")


class Row(NamedTuple):
    """One row, which spans several lines if a quoted cell contains a line break."""

    line_number: int
    """The one-based number of the row's first line."""
    cells: list[str]
    is_terminated: bool
    """Whether a line ending follows the row."""
    error: str = ""
    """Why the row is malformed, or an empty string."""


def split_line(line: str, separator: str, *, skip_spaces: bool = True) -> list[str]:
    """Split one line leniently: an unclosed quote extends to the end of the line."""
    return next(_create_reader(iter([line]), separator, skip_spaces, strict=False), [])


def split_rows(
    lines: Iterator[str], separator: str, *, skip_spaces: bool, line_number: int = 1
) -> Iterator[Row]:
    """Yield every row. After malformed quoting, parsing restarts on the following line.

    Args:
        lines: The text, with line endings kept.
        separator: The cell delimiter.
        skip_spaces: Whether to ignore spaces after `separator`.
        line_number: The number of the first of `lines`.
    """
    unread, consumed = deque[str](), list[str]()

    def read_lines() -> Iterator[str]:
        while (line := unread.popleft() if unread else next(lines, None)) is not None:
            consumed.append(line)
            yield line

    while True:
        try:
            for cells in _create_reader(read_lines(), separator, skip_spaces, strict=True):
                is_multiline_tsv = len(consumed) > 1 and separator == "\t"
                if is_multiline_tsv and any(map(_has_tab_and_line_break, cells)):
                    raise csv.Error(_UNCLOSED_QUOTE_MESSAGE)
                yield Row(line_number, cells, consumed[-1].endswith(_LINE_ENDINGS))
                line_number += len(consumed)
                consumed.clear()
            return
        except csv.Error:
            unread.extendleft(reversed(consumed[1:]))
            yield _parse_malformed_line(consumed[0], line_number, separator, skip_spaces)
            line_number += 1
            consumed.clear()


def _create_reader(
    lines: Iterator[str], separator: str, skip_spaces: bool, *, strict: bool
) -> Iterator[list[str]]:
    # The limit is global to the process, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    return csv.reader(lines, delimiter=separator, skipinitialspace=skip_spaces, strict=strict)


def _has_tab_and_line_break(cell: str) -> bool:
    return "\t" in cell and any(ending in cell for ending in _LINE_ENDINGS)


def _parse_malformed_line(line: str, line_number: int, separator: str, skip_spaces: bool) -> Row:
    text, is_terminated = line.rstrip("\r\n"), line.endswith(_LINE_ENDINGS)
    if separator == "\t":  # Most TSV writers do not quote, so the quote is part of the value.
        return Row(line_number, text.split("\t"), is_terminated)
    if len(text) >= MAX_CELL_LENGTH:
        return Row(line_number, [""], is_terminated, f"a cell exceeds {MAX_CELL_LENGTH} characters")
    *cells, last_cell = split_line(f"{text}\n", separator, skip_spaces=skip_spaces)
    error = _UNCLOSED_QUOTE_MESSAGE if last_cell.endswith("\n") else ""
    return Row(line_number, [*cells, last_cell.removesuffix("\n")], is_terminated, error)
