"""Incremental writing of results files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from vqa_rmu.errors import OutputError
from vqa_rmu.output.append_file import AppendFile
from vqa_rmu.output.csv_reader import read_extra_columns
from vqa_rmu.output.formats import encode_header, encode_record, encode_trailer
from vqa_rmu.output.reader import get_journal_path, read_journal, read_records
from vqa_rmu.scoring.record import Score
from vqa_rmu.tables.delimited import split_rows
from vqa_rmu.tables.escaping import encode_csv_rows


class RecordWriter:
    """Writes records as they are produced, so that an interrupted run can be resumed.

    Call `read_existing_records` if resuming, `start_output`, `write_records` for each video,
    `finish_output`, and in any case `close`. The methods that write raise `OutputError`.

    Attributes:
        file: Where records are appended. For Parquet, this is the journal.
    """

    def __init__(
        self, path: Path | None, file_format: str, extra_columns: Sequence[str] = ()
    ) -> None:
        """Open the destination. An existing file is unchanged until `start_output`.

        Args:
            path: The results file, or None for standard output.
            file_format: A value of `formats.FORMAT_BY_SUFFIX`.
            extra_columns: The keys of `Score.columns` that are known in advance.

        Raises:
            UsageError: `path` cannot be opened for writing, or another run has locked it.
        """
        self._path = path
        self._format = file_format
        self._extra_columns = list(extra_columns)
        self._journal_path = get_journal_path(path) if path and file_format == "parquet" else None
        self._record_count = 0
        self.file = AppendFile(self._journal_path or path)

    def read_existing_records(
        self, list_columns: Callable[[], Iterable[str]] = tuple
    ) -> Iterator[Score]:
        """Stream the records of an earlier run. A CSV file's extra columns stay in its header.

        Args:
            list_columns: Returns the run's extra columns, including those that were not known in
                advance. It may be slow, and is called only if a CSV header has an unknown column.

        Raises:
            DataError: The file is unreadable or is not a results file.
        """
        assert self._path
        if self._journal_path and self._journal_path.stat().st_size:
            return read_journal(self._journal_path)
        if not self._path.exists():
            return iter(())
        if self._format != "csv":
            return read_records(self._path, self._format)
        stored_columns = read_extra_columns(self._path, self._extra_columns)
        if not set(stored_columns) <= set(self._extra_columns):
            all_columns = dict.fromkeys([*self._extra_columns, *list_columns()])
            stored_columns = read_extra_columns(self._path, all_columns)
        self._extra_columns = list(dict.fromkeys([*self._extra_columns, *stored_columns]))
        return read_records(self._path, "csv", stored_columns)

    def start_output(self, initial_scores: Iterable[Score] = ()) -> None:
        """Atomically replace the file's content with the header and `initial_scores`."""
        self._record_count = 0
        header = encode_header(self._format, self._extra_columns)
        records = map(self._encode_record, initial_scores)
        self.file.replace_content(chain([header], records), encode_trailer(self._format))

    def write_records(self, scores: Sequence[Score]) -> None:
        """Append `scores` in one write, so that all of a video's shots are stored or none."""
        if self._format == "csv":
            self._extend_csv_header(scores[0])
        self.file.append(b"".join(map(self._encode_record, scores)))

    def finish_output(self) -> None:
        """Convert the journal to Parquet, or write the trailer to a stream."""
        self.file.check_unchanged()
        if self._path and self._journal_path:
            from vqa_rmu.output.parquet import convert_journal

            convert_journal(self._journal_path, self._path)
            self.file.close()  # Windows cannot delete an open file.
            self._journal_path.unlink()
        elif not self.file.is_file:
            self.file.append(encode_trailer(self._format))

    def close(self) -> None:
        """Close the file, and delete the journal if it is empty."""
        self.file.close()
        journal_path = self._journal_path
        if journal_path and journal_path.is_file() and not journal_path.stat().st_size:
            journal_path.unlink()

    def _extend_csv_header(self, score: Score) -> None:
        """Rewrite the file if `score` has new columns, as any line of a JSON Lines manifest may."""
        if not (new_columns := [name for name in score.columns if name not in self._extra_columns]):
            return
        if not (self._path and self.file.is_file):
            raise OutputError(
                f"column '{new_columns[0]}' first occurs after the CSV header was written; "
                "write to a file with -o"
            )
        self._extra_columns += new_columns
        self.file.replace_content(self._pad_rows(self._path, len(new_columns)))

    def _pad_rows(self, path: Path, cell_count: int) -> Iterator[bytes]:
        """Yield the current header, then each row of `path` with `cell_count` more empty cells."""
        yield encode_header("csv", self._extra_columns)
        with path.open(encoding="utf-8", newline="") as file:
            for row in islice(split_rows(file, ",", skip_spaces=False), 1, None):
                yield encode_csv_rows([row.cells + [""] * cell_count])

    def _encode_record(self, score: Score) -> bytes:
        self._record_count += 1
        is_first = self._record_count == 1
        return encode_record(self._format, score, self._extra_columns, is_first=is_first)
