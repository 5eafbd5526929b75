"""Runs `score`: resumes earlier results, scores the remaining jobs, and writes the outputs."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from vqa_rmu.batch.job import Job
from vqa_rmu.batch.manifest import Manifest
from vqa_rmu.batch.scorer import JobScorer
from vqa_rmu.batch.settings import Batch
from vqa_rmu.cli.console import ProgressReporter, print_message
from vqa_rmu.cli.inputs import CommandInputs
from vqa_rmu.cli.report import write_report_and_plot
from vqa_rmu.cli.score_destination import Destination
from vqa_rmu.cli.score_output import ScoreOutput
from vqa_rmu.data.series_scorer import SeriesScorer
from vqa_rmu.errors import DataError, OutputError, UsageError
from vqa_rmu.output.append_file import OutputChangedError
from vqa_rmu.output.formats import RESERVED_COLUMN_NAMES
from vqa_rmu.output.resume import ResumeIndex
from vqa_rmu.output.run_summary import RunSummary
from vqa_rmu.scoring.record import SHOT_COLUMNS


def open_manifest(path: Path, video_column: str | None, scorer: JobScorer) -> Manifest:
    """Open `--manifest`, and warn of time columns that it has but that are not read.

    Raises:
        ModelError: The model does not score video.
        UsageError: The manifest cannot be read.
    """
    scorer.predictor.model.check_video_input()
    try:
        manifest = Manifest(
            path, video_column, {*RESERVED_COLUMN_NAMES, *_get_shot_columns(scorer)}
        )
    except DataError as error:
        raise UsageError(str(error)) from error
    if ignored_columns := manifest.find_ignored_time_columns():
        print_message(
            f"{path}: scoring whole videos; to score intervals, "
            f"name {' and '.join(ignored_columns[:2])} start_s and end_s, in seconds."
        )
    return manifest


def run_scoring(
    inputs: CommandInputs,
    scorer: JobScorer,
    batch: Batch,
    destination: Destination,
    *,
    video_column: str | None,
    report_path: Path | None,
    plot_path: Path | None,
) -> RunSummary:
    """Score `inputs`, write all outputs, and return the summary that decides the exit status."""
    known_paths, series_scorer = inputs.list_known_videos(), None
    jobs: Iterable[Job]
    if scorer.predictor.model.input_kind == "video":
        jobs = inputs.create_jobs(scorer.read, print_message)
    else:
        series_scorer = SeriesScorer(
            known_paths or [], scorer.predictor, scorer.gates, video_column, print_message
        )
        known_paths, jobs = series_scorer.names, map(Job, series_scorer.names)
    summary = RunSummary("shot" if scorer.per_shot else "video")
    summary.skipped_count = inputs.resolver.skipped_count
    columns = [*_get_shot_columns(scorer), *(inputs.manifest.columns if inputs.manifest else ())]
    output = ScoreOutput(
        destination, columns, known_paths, summary, keep_scores=bool(report_path or plot_path)
    )

    with _suggest_resume(destination), closing(output), ExitStack() as stack:
        pending_count = len(known_paths or ())
        if destination.is_resumed:
            index = stack.enter_context(closing(ResumeIndex(jobs, scorer, inputs.manifest)))
            _restore_records(index, inputs, output)
            jobs, summary.unchecked_count = index.iter_pending_jobs(), index.unchecked_count
            pending_count = max(pending_count - index.completed_count, 0)
        else:
            output.writer.start_output()
        _score_jobs(jobs, pending_count, series_scorer or scorer, batch, output)

    output.print_summary()
    trace = series_scorer.get_only_trace() if series_scorer else None
    write_report_and_plot(output.scores, report_path, plot_path, trace=trace)
    return summary


def _score_jobs(
    jobs: Iterable[Job],
    job_count: int,
    scorer: JobScorer | SeriesScorer,
    batch: Batch,
    output: ScoreOutput,
) -> None:
    """Write each job's records. The output is finished even after an error or an interruption."""
    try:
        with ProgressReporter(show_bar=not output.is_streaming_to_terminal) as progress:
            progress.begin("Scoring", job_count)
            with closing(scorer.score_jobs(jobs, batch, progress)) as results:
                for scores in results:
                    output.write_records(scores)
    except KeyboardInterrupt:
        output.print_interruption()
        raise
    finally:
        output.finish_records()


def _restore_records(index: ResumeIndex, inputs: CommandInputs, output: ScoreOutput) -> None:
    """Rewrite the results file with the earlier records that are still valid."""
    manifest, writer = inputs.manifest, output.writer
    try:
        records = writer.read_existing_records(lambda: manifest.all_columns if manifest else ())
        writer.start_output(
            index.filter_records(records, inputs.resolver.expanded_ids, output.count_record)
        )
    except DataError as error:
        name = writer.file.name.removesuffix(".journal")
        cause = str(error).removeprefix(f"{name}: ")
        raise UsageError(f"{name}: cannot resume, and left it as it is: {cause}") from error
    if count := index.unrelated_count:
        print_message(f"Kept the records of {count} videos that this run does not name.")
    if count := index.unchecked_count:
        print_message(
            f"Kept the records of {count} videos that are out of reach, and so may have changed."
        )
    if count := index.obsolete_error_count:
        print_message(f"Dropped {count} error records of rows that the manifest no longer has.")


@contextmanager
def _suggest_resume(destination: Destination) -> Iterator[None]:
    try:
        yield
    except OutputChangedError as error:
        if destination.format == "text":
            raise
        raise OutputError(f"{error}; --resume will finish it") from error


def _get_shot_columns(scorer: JobScorer) -> tuple[str, ...]:
    return SHOT_COLUMNS if scorer.per_shot else ()
