"""An output file or stream that grows only by complete records."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from vqa_rmu.errors import OutputError, UsageError
from vqa_rmu.files import open_atomic


class OutputChangedError(OutputError):
    """Another program changed the output file, so appending would lose or corrupt records."""


class AppendFile:
    """A destination for records. A regular file is locked, and is valid after every write.

    Attributes:
        path: The destination, or None for standard output.
        name: The destination's name in messages.
        is_file: Whether it is a regular file, as opposed to a pipe or a device.
    """

    def __init__(self, path: Path | None) -> None:
        """Open or create `path`. Its content is unchanged until `replace_content`.

        Raises:
            UsageError: `path` cannot be opened for writing, or another run has locked it.
        """
        self.path = path
        self.name = str(path or "standard output")
        self.is_file = path is not None and (path.is_file() or not path.exists())
        self._append_offset = 0
        self._trailer = b""
        self._opened_stat: os.stat_result | None = None
        try:
            self._real_path = path.resolve() if path and self.is_file else path
            self._file = self._open_file(self._real_path) if self._real_path else sys.stdout.buffer
        except OSError as error:
            raise UsageError(f"{path}: cannot write: {error.strerror}") from error

    def replace_content(self, chunks: Iterable[bytes] = (), trailer: bytes = b"") -> None:
        """Atomically replace a regular file's content with `chunks`, or write them to a stream.

        Args:
            chunks: The new content. It may be produced lazily from the old content.
            trailer: Bytes that end a regular file from now on; `append` inserts before them.

        Raises:
            OutputError: The write failed, or another program changed the file.
        """
        if not (self._real_path and self.is_file):
            for chunk in chunks:
                self.append(chunk)
            return
        try:
            with open_atomic(
                self._real_path, is_locked=True, before_replace=self._release_file
            ) as file:
                file.writelines(chunks)
                append_offset = file.tell()
                file.write(trailer)
            self._file = self._open_file(self._real_path)
        except OSError as error:
            raise OutputError(f"{self.name}: cannot write: {error.strerror}") from error
        self._append_offset, self._trailer = append_offset, trailer

    def append(self, content: bytes) -> None:
        """Write `content` before the trailer. A failed write to a regular file is rolled back.

        Raises:
            BrokenPipeError: The reader of a pipe has closed it.
            OutputError: The write failed, or another program changed the file.
        """
        self.check_unchanged()
        try:
            self._write_bytes(content + self._trailer)
        except BrokenPipeError:
            raise
        except OSError as error:
            if self.is_file:
                with suppress(OSError):  # Restoring the trailer allocates no disk space.
                    self._file.truncate(self._append_offset + len(self._trailer))
                    self._write_bytes(self._trailer)
            raise OutputError(f"{self.name}: cannot write: {error.strerror}") from error
        self._append_offset += len(content)

    def check_unchanged(self) -> None:
        """Raise OutputChangedError if another program replaced, resized or deleted the file."""
        if not (self._real_path and self._opened_stat):
            return
        with suppress(OSError):
            stat = self._real_path.stat()
            expected_size = self._append_offset + len(self._trailer)
            if os.path.samestat(stat, self._opened_stat) and stat.st_size == expected_size:
                return
        raise OutputChangedError(f"{self.name}: another program changed it during the run")

    def close(self) -> None:
        """Close the file, which releases its lock. Standard output stays open."""
        if self.path:
            self._file.close()

    def _release_file(self) -> None:
        self.check_unchanged()
        self.close()  # Windows cannot replace an open file.

    def _write_bytes(self, content: bytes) -> None:
        if self.is_file:
            self._file.seek(self._append_offset)
        remaining = memoryview(content)
        while remaining:
            remaining = remaining[self._file.write(remaining) :]
        self._file.flush()

    def _open_file(self, path: Path) -> BinaryIO:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o666)
        file = os.fdopen(descriptor, "wb", buffering=0)
        if self.is_file:
            self._opened_stat = os.fstat(descriptor)
            self._append_offset = self._opened_stat.st_size
        if self.is_file and os.name == "posix":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                file.close()
                raise UsageError(f"{self.name}: another run is writing to it") from error
            except OSError:
                pass  # Some network file systems do not support locks.
        return file
