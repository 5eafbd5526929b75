"""Writes the records of a `score` run, and prints its summary."""

import io
import math
import sys
from collections.abc import Sequence

from rich.text import Text

from vqa_rmu.cli.console import get_bar_characters, print_lines
from vqa_rmu.cli.score_destination import Destination
from vqa_rmu.output import terminal
from vqa_rmu.output.run_summary import RunSummary
from vqa_rmu.output.writer import RecordWriter
from vqa_rmu.redaction import redact
from vqa_rmu.scoring.record import Score

MAX_ORDERED_RECORD_COUNT = 1000
"""JSON on standard output is buffered up to this many inputs, so that it can keep their order."""
TABLE_TIMELINE_LENGTH = 10


class ScoreOutput:
    """Streams records to a `Destination`, or buffers them where the output is sorted.

    Args:
        destination: Where the records go.
        columns: The columns that records have in addition to the standard fields.
        known_paths: The inputs in order, if they are known in advance.
        summary: Receives every record.
        keep_scores: Whether to keep every full record in `scores`, for a report or a plot.

    Attributes:
        scores: The records that are kept or buffered.
    """

    def __init__(
        self,
        destination: Destination,
        columns: Sequence[str],
        known_paths: list[str] | None,
        summary: RunSummary,
        *,
        keep_scores: bool,
    ) -> None:
        self.writer = RecordWriter(destination.path, destination.format, columns)
        self.scores: list[Score] = []
        self._destination, self._known_paths, self._summary = destination, known_paths, summary
        self._keep_scores, self._is_text = keep_scores, destination.format == "text"
        self._is_short = known_paths is not None and len(known_paths) <= MAX_ORDERED_RECORD_COUNT
        if self._is_text:
            self._is_buffered = known_paths is not None
        else:
            is_json_on_stdout = destination.format == "json" and destination.path is None
            self._is_buffered = is_json_on_stdout and self._is_short

    @property
    def is_streaming_to_terminal(self) -> bool:
        """Whether records may appear on the terminal during the run, over a progress bar."""
        return not (self._is_buffered or self.writer.file.is_file) and sys.stdout.isatty()

    def write_records(self, scores: list[Score]) -> None:
        """Write or buffer the records of one job."""
        if not self._is_buffered:
            if self._is_text:
                self._write_text([_render_row(score) for score in scores])
            else:
                self.writer.write_records(scores)
        for score in scores:
            self.count_record(score)

    def count_record(self, score: Score) -> None:
        """Add `score` to the summary, and keep it if it is needed later."""
        self._summary.add_score(score)
        if self._keep_scores or (self._is_buffered and self._is_short):
            self.scores.append(score)
        elif self._is_buffered:
            self.scores.append(score.downsample_timeline(TABLE_TIMELINE_LENGTH))

    def finish_records(self) -> None:
        """Write the buffered records and the end of the output."""
        if self._is_buffered:
            indices = {redact(path): index for index, path in enumerate(self._known_paths or ())}
            self.scores.sort(key=lambda score: indices.get(score.path, 0))
            if not self._is_text:
                self.writer.write_records(self.scores)
        self.writer.finish_output()
        if self._is_text:
            lines = self._render_scores() if self._is_buffered else []
            if not self._is_buffered or len(self.scores) != 1 or self._summary.skipped_count:
                lines.append(terminal.render_counts(self._summary))
            self._write_text(lines)

    def print_summary(self) -> None:
        """Print the summary to standard error, unless standard output has shown it as text."""
        if self._is_text and not self._destination.path:
            return
        is_single_input = self._known_paths is not None and len(self._known_paths) == 1
        if not is_single_input or self._destination.path or self._summary.skipped_count:
            print_lines([terminal.render_counts(self._summary)], sys.stderr)
        print_lines(terminal.render_summary_details(self._summary), sys.stderr)

    def print_interruption(self) -> None:
        """Print how far the run got, and whether it can be resumed."""
        progress = str(self._summary.status_counts.total())
        if self._known_paths and self._summary.unit != "shot":
            progress += f" of {len(self._known_paths)}"
        is_resumable = self.writer.file.is_file and not self._is_text
        hint = "; --resume will finish it" if is_resumable else ""
        print(f"Stopped after {progress}{hint}.", file=sys.stderr)

    def close(self) -> None:
        self.writer.close()

    def _render_scores(self) -> list[Text]:
        """Render one record in detail, or a table with the errors and then the worst first."""
        if len(self.scores) == 1:
            return list(terminal.render_score(self.scores[0], get_bar_characters()))

        def get_sort_key(score: Score) -> float:
            if score.mos is None:
                return -math.inf
            return 0 if self._summary.unit == "shot" else score.mos  # Shots keep their order.

        return list(terminal.render_table(map(_render_row, sorted(self.scores, key=get_sort_key))))

    def _write_text(self, lines: list[Text]) -> None:
        if self._destination.path:
            print_lines(lines, buffer := io.StringIO())
            self.writer.file.append(buffer.getvalue().encode())
        else:
            print_lines(lines)
            sys.stdout.flush()


def _render_row(score: Score) -> Text:
    return terminal.render_table_row(score, get_bar_characters())
