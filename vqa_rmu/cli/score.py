"""The `score` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from vqa_rmu.cli import options
from vqa_rmu.errors import UsageError


class OutputFormat(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"
    jsonl = "jsonl"
    parquet = "parquet"


def score(
    paths: options.Paths = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write here, in the format of its extension.")
    ] = None,
    output_format: Annotated[OutputFormat | None, Option("--format", case_sensitive=False)] = None,
    models: options.Models = None,
    min_mos: options.MinMos = None,
    require: options.Require = None,
    fail_on: options.FailOn = None,
    display: options.Display = None,
    manifest: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Score each row: CSV, JSON Lines, or Parquet (file or directory).",
        ),
    ] = None,
    video_column: options.VideoColumn = None,
    per_shot: Annotated[bool, Option("--per-shot", help="Write a record for each shot.")] = False,
    fast: Annotated[bool, Option("--fast", help="Analyze only 16 s of a long video.")] = False,
    resume: Annotated[bool, Option("--resume", help="Finish the output file.")] = False,
    overwrite: options.Overwrite = False,
    report: options.Report = None,
    plot: options.Plot = None,
    from_file: options.FromFile = None,
    shard: options.Shard = "1/1",
    start: options.Start = "0",
    duration: options.Duration = None,
    fps: options.Fps = None,
    raw_size: options.RawSize = None,
    raw_fps: options.RawFps = None,
    raw_format: options.RawPixelFormat = "yuv420p",
    device: options.Device = options.DeviceName.auto,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = 30,
) -> None:
    """Score videos: the overall quality, the worst intervals, and their causes.

    \b
    Examples:
      vqa-rmu score video.mp4 --report video.html
      vqa-rmu score upload.mov --min-mos 3 --require 'frozen_s<1' --fail-on corruption
      vqa-rmu score clips/ --fast -o scores.csv --resume
      vqa-rmu score frames/ --fps 24
      vqa-rmu score --manifest clips.parquet --per-shot -o shots.parquet

    Exit status: 0 success; 1 a gate failed; 2 usage error; 3 an input could not be read
    in full.
    """
    if resume and (overwrite or output is None):
        raise UsageError("--resume needs -o, and cannot be used with --overwrite")
    model = options.get_single_value(models, "--model") or "default"
    options.check_suffix(output)
    options.check_suffix(report, *options.HTML_SUFFIXES)
    options.check_suffix(plot, *options.PLOT_SUFFIXES)
    read = options.parse_read_options(
        start, duration, raw_size, raw_fps, raw_format, fast, display, fps
    )
    from vqa_rmu.api import load_predictor
    from vqa_rmu.batch.scorer import JobScorer
    from vqa_rmu.batch.settings import Batch
    from vqa_rmu.cli.inputs import CommandInputs
    from vqa_rmu.cli.score_destination import Destination
    from vqa_rmu.cli.score_run import open_manifest, run_scoring
    from vqa_rmu.scoring.gates import Gates

    gates = Gates.parse(options.build_gate_rules(min_mos, require), fail_on or ())
    batch = Batch(jobs, scheduler, timeout)
    destination = Destination.from_options(
        output, output_format and output_format.value, resume=resume
    )
    predictor = load_predictor(model, device.value)
    # Per-shot results can be read as a manifest, whose paths are relative to its directory.
    use_absolute_paths = per_shot and destination.is_in_other_directory
    scorer = JobScorer(predictor, read, gates, per_shot, use_absolute_paths)

    is_video_model = predictor.model.input_kind == "video"
    if video_column and not manifest and is_video_model:
        raise UsageError("--video-column needs --manifest, or a model that reads tables")
    if manifest and manifest.is_dir():
        destination.check_outside(manifest)
    inputs = CommandInputs(
        paths,
        from_file,
        shard,
        open_manifest(manifest, video_column, scorer) if manifest else None,
        allow_stream=is_video_model and not resume and destination.format != "json",
        image_sequences=read.fps is not None,
    )
    has_results = any(map(Path.exists, destination.files))
    inputs.guard_outputs(
        [*destination.files, report, plot],
        [manifest, model],
        # `--resume` may replace a report or a plot only if there is an earlier run.
        overwrite=overwrite or destination.is_resumed,
        overwrite_option="--resume or --overwrite" if has_results else "--overwrite",
    )

    summary = run_scoring(
        inputs,
        scorer,
        batch,
        destination,
        video_column=video_column,
        report_path=report,
        plot_path=plot,
    )
    if summary.incomplete_scores or summary.unchecked_count:
        raise Exit(options.EXIT_BAD_INPUT)
    if summary.rejected_count:
        raise options.GateFailedError
