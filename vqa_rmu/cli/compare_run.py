"""Scores the inputs of `compare`, and writes the comparison."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rich.text import Text

from vqa_rmu.batch.job import Job
from vqa_rmu.batch.scorer import JobScorer
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.batch.systems import ClipMatches
from vqa_rmu.batch.temp_files import TempFileStore
from vqa_rmu.batch.versions import fetch_versions, find_largest_display
from vqa_rmu.cli.console import get_bar_characters, print_lines
from vqa_rmu.errors import UsageError
from vqa_rmu.files import write_atomically
from vqa_rmu.output.append_file import AppendFile
from vqa_rmu.output.formats import encode_header, encode_record
from vqa_rmu.output.systems import render_systems
from vqa_rmu.output.terminal import render_comparison
from vqa_rmu.redaction import redact
from vqa_rmu.scoring.ladder import Comparison
from vqa_rmu.scoring.record import Score
from vqa_rmu.scoring.systems import SystemComparison


@dataclass(frozen=True)
class ComparisonRunner:
    """Scores versions of one clip, or the clips of several systems.

    Attributes:
        scorer: The model and the read options.
        batch: The number of workers.
        store: Receives the downloads.
        progress: Receives the progress.
        use_largest_display: Whether a clip's versions are scored at the largest one's size.
        keep_copies: Whether downloads stay in `store` after they are scored, for a report.
    """

    scorer: JobScorer
    batch: Batch
    store: TempFileStore
    progress: Watcher
    use_largest_display: bool
    keep_copies: bool
    _jobs: dict[str, Job] = field(default_factory=dict, init=False)

    @property
    def local_paths(self) -> dict[str, str]:
        """The file that was read for each record's path."""
        return {path: job.source_path for path, job in self._jobs.items()}

    def compare_versions(self, paths: Sequence[str], min_mos: float | None) -> Comparison:
        """Rank the videos and playlist renditions in `paths`. Raise UsageError for one video."""
        read = self.scorer.read
        self.progress.begin("Fetching", 0)
        versions, has_playlist = fetch_versions(paths, self.store)
        if len(versions) < 2 and not has_playlist:
            raise UsageError(
                f"name two or more videos or directories to compare, or a playlist; "
                f"got {len(versions)}"
            )
        if self.use_largest_display:
            read = replace(read, display=find_largest_display(versions, read.fps))
        jobs = [replace(job, read=read) for job in versions]
        return Comparison.from_scores(self._score_jobs(jobs, len(jobs)), min_mos)

    def compare_systems(self, matches: ClipMatches) -> SystemComparison:
        """Score each version of each matched clip."""
        jobs = matches.iter_jobs(
            self.scorer.read, self.store, use_largest_display=self.use_largest_display
        )
        scores = self._score_jobs(jobs, matches.job_count)
        return SystemComparison.from_scores(matches.names, scores, matches.list_unmatched())

    def _score_jobs(self, jobs: Iterable[Job], job_count: int) -> list[Score]:
        def iter_recorded_jobs() -> Iterator[Job]:
            for job in jobs:
                self._jobs[redact(job.path)] = job
                yield job

        self.progress.begin("Scoring", job_count)
        scores = []
        for (score,) in self.scorer.score_jobs(iter_recorded_jobs(), self.batch, self.progress):
            scores.append(score)
            if not self.keep_copies and (job := self._jobs.get(score.path)):
                self.store.delete_copy(job)
        return scores


def write_comparison(
    comparison: Comparison | SystemComparison, file_format: str, path: Path | None
) -> None:
    """Write `comparison` as `text`, `csv` or `json`, to `path` or to standard output.

    The text also goes to standard error if the user would otherwise not see the conclusion.

    Raises:
        OutputError: `path` cannot be written.
    """
    if path:
        write_atomically(path, _encode_comparison(comparison, file_format))
    elif file_format == "text":
        print_lines(_render_text(comparison))
    else:
        AppendFile(None).append(_encode_comparison(comparison, file_format))
    if path or (file_format == "csv" and isinstance(comparison, SystemComparison)):
        print_lines(_render_text(comparison), sys.stderr)


def _render_text(comparison: Comparison | SystemComparison) -> Iterator[Text]:
    if isinstance(comparison, SystemComparison):
        return render_systems(comparison)
    return render_comparison(comparison, get_bar_characters())


def _encode_comparison(comparison: Comparison | SystemComparison, file_format: str) -> bytes:
    if file_format == "json":
        return f"{json.dumps(comparison.to_dict())}\n".encode()
    if file_format == "text":
        return "".join(f"{line.plain}\n" for line in _render_text(comparison)).encode()
    columns = list(comparison.scores[0].columns)
    rows = (encode_record("csv", score, columns) for score in comparison.scores)
    return encode_header("csv", columns) + b"".join(rows)
