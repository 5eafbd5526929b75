"""CSV encoding that prevents a spreadsheet from evaluating text as a formula."""

import csv
import json
import re
from collections.abc import Iterable
from types import SimpleNamespace

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n")
_SIGNED_NUMBER = re.compile(r"[-+](?:[0-9][0-9.,]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?|-")


def _has_formula_prefix(text: str) -> bool:
    return text != "-" and (
        text.startswith(_FORMULA_PREFIXES) or text.lstrip().startswith(_FORMULA_PREFIXES)
    )


def escape_path(path: str) -> str:
    """Escape `path` with `./` instead of an apostrophe, so that it still names the file."""
    return f"./{path}" if _has_formula_prefix(path) or path.startswith(" ") else path


def escape_text(text: str) -> str:
    """Prepend an apostrophe if `text` starts like a formula."""
    return f"'{text}" if _has_formula_prefix(text) else text


def unescape_text(cell: str) -> str:
    """Invert `escape_text`."""
    return cell[1:] if cell.startswith("'") and _has_formula_prefix(cell[1:]) else cell


def escape_value(value: object) -> str:
    """Format a JSON value as a cell, and escape a formula. A number such as `-5` is unchanged.

    None becomes an empty cell, and any other value that is not a string becomes JSON text.
    """
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    stripped = text.strip()
    is_formula = stripped.startswith(_FORMULA_PREFIXES) and not _SIGNED_NUMBER.fullmatch(stripped)
    return f"'{text}" if is_formula else text


def encode_csv_rows(rows: Iterable[Iterable[object]]) -> bytes:
    """Encode `rows` as UTF-8 CSV with LF line endings. The caller escapes the cells."""
    lines: list[str] = []
    # Only with the CRLF terminator are both CR and LF quoted. The writer makes one call per row.
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return "".join([f"{line[:-2]}\n" for line in lines]).encode(errors="backslashreplace")
