"""The `features` command."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from vqa_rmu.cli import options
from vqa_rmu.errors import VideoError
from vqa_rmu.redaction import redact


def features(
    paths: options.Paths = None,
    feature_sets: Annotated[
        str, Option("--features", help=f"Any of {options.FEATURE_SET_NAMES}.")
    ] = "brisque,tlvqm",
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE.csv")] = None,
    overwrite: options.Overwrite = False,
    from_file: options.FromFile = None,
    shard: options.Shard = "1/1",
    start: options.Start = "0",
    duration: options.Duration = None,
    fps: options.Fps = None,
    raw_size: options.RawSize = None,
    raw_fps: options.RawFps = None,
    raw_format: options.RawPixelFormat = "yuv420p",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    timeout: options.Timeout = 30,
) -> None:
    """Write each second's features as CSV.

    \b
    Example:
      vqa-rmu features clips/ --features brisque,videval -o features.csv
    """
    from vqa_rmu.analysis.config import AnalysisConfig
    from vqa_rmu.batch.runner import analyze_jobs
    from vqa_rmu.batch.settings import Batch
    from vqa_rmu.cli.console import ProgressReporter
    from vqa_rmu.cli.inputs import CommandInputs
    from vqa_rmu.extractors.registry import parse_sets
    from vqa_rmu.output.append_file import AppendFile
    from vqa_rmu.output.formats import encode_feature_rows

    read = options.parse_read_options(start, duration, raw_size, raw_fps, raw_format, fps=fps)
    config = AnalysisConfig(parse_sets(feature_sets), read=read)
    batch = Batch(jobs, scheduler, timeout)
    options.check_suffix(output)
    inputs = CommandInputs(
        paths, from_file, shard, allow_stream=True, image_sequences=read.fps is not None
    )
    inputs.guard_outputs([output], overwrite=overwrite)
    has_failure = has_header = False
    with (
        closing(AppendFile(output)) as file,
        ProgressReporter(show_bar=file.is_file or not sys.stdout.isatty()) as progress,
    ):
        file.replace_content()
        progress.begin("Measuring", len(inputs.list_known_videos() or ()))
        with closing(analyze_jobs(inputs.create_jobs(read), config, batch, progress)) as results:
            for job, outcome in results:
                if failure := outcome if isinstance(outcome, VideoError) else outcome.damage:
                    progress.note(f"{redact(job.path)}: {failure}")
                    has_failure = True
                if not isinstance(outcome, VideoError):
                    file.append(encode_feature_rows(job.path, outcome, with_header=not has_header))
                    has_header = True
    if has_failure:
        raise Exit(options.EXIT_BAD_INPUT)
