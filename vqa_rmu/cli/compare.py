"""The `compare` command."""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from vqa_rmu.cli import options
from vqa_rmu.cli.report import write_report_and_plot
from vqa_rmu.errors import UsageError

_FORMAT_BY_SUFFIX = {".csv": "csv", ".json": "json", ".txt": "text"}


class OutputFormat(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"


def compare(
    paths: options.Paths = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write to this .csv, .json or .txt file."),
    ] = None,
    output_format: Annotated[OutputFormat | None, Option("--format", case_sensitive=False)] = None,
    display: Annotated[
        str | None,
        Option(
            metavar="N|own", help="The short side to score at. [default: the largest version's]"
        ),
    ] = None,
    min_mos: Annotated[
        float | None,
        Option(metavar="X", help="Name the lowest bitrate that reaches this MOS, or exit 1."),
    ] = None,
    models: options.Models = None,
    report: options.Report = None,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
    start: options.Start = "0",
    duration: options.Duration = None,
    fps: options.Fps = None,
    device: options.Device = options.DeviceName.auto,
    jobs: options.Jobs = None,
) -> None:
    """Rank versions of one clip, or compare systems.

    Files, or an HLS or DASH playlist, are versions of one clip. Two or more directories are
    systems, whose clips are matched by relative path without the extension.

    \b
    Examples:
      vqa-rmu compare crf23.mp4 crf30.mp4 crf38.mp4 --report ladder.html
      vqa-rmu compare master.m3u8 --display 720 --min-mos 3.5
      vqa-rmu compare new/ old/ -o results.json --report results.html
    """
    from vqa_rmu.api import load_predictor
    from vqa_rmu.batch.scorer import JobScorer
    from vqa_rmu.batch.settings import Batch
    from vqa_rmu.batch.systems import ClipMatches
    from vqa_rmu.batch.temp_files import TempFileStore
    from vqa_rmu.cli.compare_run import ComparisonRunner, write_comparison
    from vqa_rmu.cli.console import ProgressReporter
    from vqa_rmu.cli.inputs import CommandInputs
    from vqa_rmu.scoring.gates import Gates
    from vqa_rmu.scoring.ladder import Comparison

    model = options.get_single_value(models, "--model") or "default"
    gates = Gates.parse(options.build_gate_rules(min_mos, []), ())
    file_format = _choose_format(output, output_format)
    options.check_suffix(report, *options.HTML_SUFFIXES)
    options.check_suffix(plot, *options.PLOT_SUFFIXES)
    read = options.parse_read_options(
        start, duration, None, None, "", display=None if display == "own" else display, fps=fps
    )
    inputs = CommandInputs(paths, image_sequences=read.fps is not None)
    inputs.guard_outputs([output, report, plot], [model], overwrite=overwrite)
    matches = ClipMatches.from_inputs(paths or [], read)
    if matches and min_mos is not None:
        raise UsageError(
            f"--min-mos {min_mos:g} chooses among versions of one clip; "
            "to gate directories, use `score --min-mos`"
        )
    predictor = load_predictor(model, device.value)
    predictor.model.check_video_input()
    scorer = JobScorer(predictor, read, gates)
    with closing(TempFileStore()) as store:
        with ProgressReporter() as progress:
            runner = ComparisonRunner(
                scorer,
                Batch(jobs),
                store,
                progress,
                use_largest_display=display is None,
                keep_copies=report is not None,
            )
            comparison = (
                runner.compare_systems(matches)
                if matches
                else runner.compare_versions(inputs.paths, min_mos)
            )
            for note in comparison.notes:
                progress.note(note)
        write_comparison(comparison, file_format, output)
        write_report_and_plot(comparison, report, plot, local_paths=runner.local_paths)
    if any(score.status != "ok" for score in comparison.scores):
        raise Exit(options.EXIT_BAD_INPUT)
    if min_mos is not None and isinstance(comparison, Comparison) and not comparison.choice:
        raise options.GateFailedError


def _choose_format(output: Path | None, output_format: OutputFormat | None) -> str:
    """Return `--format`, or else the format of the suffix of `output`, or raise UsageError."""
    if output_format:
        options.check_suffix(output)
        return output_format.value
    options.check_suffix(output, *_FORMAT_BY_SUFFIX)
    return _FORMAT_BY_SUFFIX[output.suffix.lower()] if output else "text"
