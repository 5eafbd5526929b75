"""`vqa-rmu calibrate`. Heavy modules are imported in functions, so that `--help` stays fast."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from vqa_rmu.cli import options
from vqa_rmu.errors import DataError, UsageError


def calibrate(
    data: Annotated[
        Path, Argument(help="A directory of videos with labels.csv (video, accept), or that file.")
    ],
    models: options.Models = None,
    max_false_reject: Annotated[
        float | None,
        Option(
            metavar="X",
            help="The largest fraction of acceptable videos that may fail, such as 0.05."
            " [default: minimize the sum of both error rates]",
        ),
    ] = None,
    output_format: options.SummaryFormat = options.TextOrJson.text,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="The labels, if they are not DATA/labels.csv.")
    ] = None,
    video_column: options.VideoColumn = None,
    accept_column: Annotated[
        str | None, Option(metavar="NAME", help="The column of decisions.")
    ] = None,
    fps: options.Fps = None,
    device: options.Device = options.DeviceName.auto,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Choose a --min-mos threshold from accepted and rejected videos.

    The labels are yes/no, 1/0 or accept/reject, in any letter case.

    \b
    Examples:
      vqa-rmu calibrate judged/
      vqa-rmu calibrate judged/ --max-false-reject 0.05 --format json

    Exit status: 0 success; 2 usage error; 3 the labels cannot be used, or a video could not be
    read in full and was skipped.
    """
    if max_false_reject is not None and not 0 <= max_false_reject < 1:
        raise UsageError(
            "--max-false-reject must be at least 0 and less than 1, such as 0.05 for 5%; "
            f"got {max_false_reject:g}"
        )
    model = options.get_single_value(models, "--model")

    from vqa_rmu.api import load_predictor
    from vqa_rmu.batch.settings import Batch
    from vqa_rmu.cli.console import ProgressReporter
    from vqa_rmu.data.decisions import DecisionColumns
    from vqa_rmu.data.loader import DatasetLoader
    from vqa_rmu.evaluation.examples import score_examples
    from vqa_rmu.evaluation.thresholds import calibrate_gate
    from vqa_rmu.output.gate_calibration import build_json_summary, format_text

    predictor = load_predictor(model or "default", device.value)
    with ProgressReporter() as progress:
        loader = DatasetLoader(
            model=predictor.model,
            labels_path=labels,
            label_columns=DecisionColumns(video_column, accept_column),
            lower_is_better=False,
            fps=options.parse_fps(fps),
            batch=Batch(jobs, scheduler),
            watcher=progress,
        )
        scored = score_examples(data, loader, predictor)
        try:
            calibration = calibrate_gate(scored.examples, max_false_reject)
        except DataError as error:
            raise DataError(f"{labels or data}: {error}") from error
        for warning in calibration.iter_warnings():
            progress.note(warning)

    name = predictor.model.name
    table_column = None if predictor.model.input_kind == "video" else video_column
    command = _build_score_command(
        scored.input_path,
        {
            "--min-mos": str(calibration.threshold),
            "--model": model,
            "--fps": fps,
            "--video-column": table_column,
        },
    )
    if output_format is options.TextOrJson.json:
        summary = build_json_summary(calibration, name, command, scored.unreadable, progress.notes)
        print(json.dumps(summary))
    else:
        print(*format_text(calibration, name, command), sep="\n")
    if scored.unreadable:
        raise Exit(options.EXIT_BAD_INPUT)


def _build_score_command(input_path: Path | None, values: dict[str, str | None]) -> str:
    """Return a shell command with the options that have `values`. `input_path` defaults to `PATH`.

    >>> _build_score_command(Path("-new uploads"), {"--model": "accurate", "--fps": None})
    "vqa-rmu score './-new uploads' --model accurate"
    """
    path = str(input_path or "PATH")
    arguments = ["vqa-rmu", "score", f"./{path}" if path.startswith("-") else path]
    for option, value in values.items():
        if value:
            arguments += [option, value]
    return shlex.join(arguments)
