"""Reads the list of paths that `--from-file` names."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from vqa_rmu.batch.job import STDIN_PATH
from vqa_rmu.batch.manifest import MANIFEST_VIDEO_COLUMNS
from vqa_rmu.errors import UsageError
from vqa_rmu.files import has_media_suffix
from vqa_rmu.tables.csv import normalize_column_name

MAX_LINE_BYTES = 1 << 20
HEADER_SEARCH_LINE_COUNT = 3
_CHUNK_BYTES = 1 << 16


def read_path_list(path: Path, *, strict: bool) -> Iterator[str]:
    """Yield each entry of a list file as soon as its line is complete.

    Args:
        path: The file, or `-` for standard input.
        strict: Whether to reject content that is not a list. A service passes False, so that such
            a line gets an error record and the service continues.

    Raises:
        UsageError: The file cannot be read; or, with `strict`, it is a table, UTF-16 or binary.
    """
    is_stdin = str(path) == STDIN_PATH
    try:
        # Unbuffered, because Python cannot exit while another thread reads from `sys.stdin`.
        with io.FileIO(0, closefd=False) if is_stdin else io.FileIO(path) as file:
            lines = _split_lines(iter(partial(file.read, _CHUNK_BYTES), b""), strict=strict)
            for index, entry in enumerate(filter(None, map(parse_list_entry, lines))):
                if strict and index < HEADER_SEARCH_LINE_COUNT and _is_table_start(entry):
                    raise ValueError(
                        "it is a table, not a list of paths; give it to `score --manifest`"
                    )
                yield f"./{entry}" if is_stdin and entry == STDIN_PATH else entry
    except OSError as error:
        raise UsageError(f"{path}: cannot read: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error


def parse_list_entry(line: str) -> str:
    """Return the path on `line`, or an empty string for a blank line or a comment.

    Surrounding whitespace and one pair of quotes are removed. A comment is `#`, then whitespace.

    >>> [parse_list_entry(line) for line in ("a.mp4 ", '" b.mp4"', "#1.mp4", "# comment")]
    ['a.mp4', ' b.mp4', '#1.mp4', '']
    """
    entry = line.strip()
    if re.match(r"#+(\s|$)", entry):
        return ""
    is_quoted = len(entry) > 1 and entry[0] == entry[-1] and entry[0] in "\"'"
    return entry[1:-1] if is_quoted else entry


def _split_lines(chunks: Iterable[bytes], *, strict: bool) -> Iterator[str]:
    """Split at CR, LF and NUL. Without `strict`, a line is truncated to about `MAX_LINE_BYTES`."""
    pending = b""
    for chunk in chain(chunks, [b"\n"]):
        *lines, pending = re.split(rb"[\r\n\0]", pending + chunk)
        if strict and len(pending) > MAX_LINE_BYTES:
            raise ValueError(f"it is not a list of paths: a line exceeds {MAX_LINE_BYTES} bytes")
        pending = pending[:MAX_LINE_BYTES]
        for line in lines:
            if strict and line.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise ValueError("it is UTF-16; save it as UTF-8")
            yield line.decode("utf-8-sig", "surrogateescape")


def _is_table_start(line: str) -> bool:
    """Return whether `line` is a CSV header, a JSON object or Parquet's magic number."""
    cells = re.split(r"[,;\t|]", line)
    is_path = has_media_suffix(line) or re.search(r"[/\\*]", cells[0])
    is_header = not is_path and any(
        normalize_column_name(cell) in MANIFEST_VIDEO_COLUMNS for cell in cells
    )
    return (is_header or line.startswith(('{"', "PAR1"))) and not os.path.lexists(line)
