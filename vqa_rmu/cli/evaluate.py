"""`vqa-rmu eval`. Heavy modules are imported in functions, so that `--help` stays fast."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vqa_rmu.batch.output_guard import OutputGuard
from vqa_rmu.cli import options
from vqa_rmu.errors import UsageError
from vqa_rmu.files import write_atomically

if TYPE_CHECKING:
    from vqa_rmu.evaluation.results import EvaluationResult

PROTOCOLS = ("model", "splits", "content", "variance")
PROTOCOL_HELP = (
    "model: test each --model unchanged (the default). The others train new models: on repeated"
    " 80/20 splits, on folds of contents, or on the paper's split by variance of quality."
)


class OutputFormat(StrEnum):
    text = "text"
    json = "json"
    csv = "csv"
    latex = "latex"


def evaluate(
    data: Annotated[
        list[Path], Argument(help="Directories of rated videos or of traces, or tables.")
    ],
    models: options.Models = None,
    metric_columns: Annotated[
        list[str] | None, Option("--metric", metavar="COLUMN", help="Test another metric's scores.")
    ] = None,
    output_format: Annotated[
        OutputFormat, Option("--format", case_sensitive=False)
    ] = OutputFormat.text,
    include_seen: Annotated[
        bool, Option("--include-seen", help="Test on a model's training videos too.")
    ] = False,
    protocol: Annotated[str | None, Option(metavar="|".join(PROTOCOLS), help=PROTOCOL_HELP)] = None,
    repeats: Annotated[int, Option(min=1, max=1000, help="The number of 80/20 splits.")] = 10,
    folds: Annotated[int, Option(min=2, help="The number of folds of contents.")] = 5,
    test_contents: Annotated[
        str | None, Option(metavar="LIST", help="Test on these contents, such as 11-14.")
    ] = None,
    cell: Annotated[str | None, Option(metavar="CELLS", help="Any of rmu, lstm, gru.")] = None,
    features: options.Features = None,
    each_set: Annotated[
        bool, Option("--each-set", help="Train on each feature set separately.")
    ] = False,
    recipe: options.Recipe = "default",
    init: options.Init = None,
    width: options.Width = None,
    hidden: options.Hidden = None,
    epochs: options.Epochs = None,
    minus: options.Minus = "state",
    seed: options.Seed = 0,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Plot predictions against ratings.")
    ] = None,
    curves: options.Curves = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write every prediction.")
    ] = None,
    overwrite: options.Overwrite = False,
    labels: options.Labels = None,
    lower_is_better: options.LowerIsBetter = None,
    video_column: options.VideoColumn = None,
    mos_column: options.MosColumn = None,
    device: options.Device = options.DeviceName.auto,
    fps: options.Fps = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Evaluate models or metrics against ratings or preferences.

    \b
    Examples:
      vqa-rmu eval study/ --model accurate --plot scatter.png
      vqa-rmu eval study/ --protocol splits --cell rmu,lstm,gru
      vqa-rmu eval a.csv b.csv --model a.safetensors --metric dover --format latex
    """
    has_training_options = any(
        (cell, features, each_set, init, width, hidden, epochs, curves, recipe != "default")
    )
    protocol = _resolve_protocol(
        protocol, test_contents, has_models=bool(models), has_training_options=has_training_options
    )
    options.check_suffix(plot, *options.PLOT_SUFFIXES)
    options.check_suffix(curves, *options.PLOT_SUFFIXES)
    options.check_suffix(predictions, ".csv")
    paths, model_names = list(dict.fromkeys(data)), list(dict.fromkeys(models or ()))
    if protocol == "model" and not (model_names or metric_columns):
        model_names = ["default"]
    base_model_name = options.get_single_value(init, "--init")
    inputs = [*paths, labels, *model_names, base_model_name]
    output_guard = OutputGuard(
        [plot, curves, predictions],
        inputs,
        overwrite=overwrite,
        has_image_sequences=fps is not None,
    )

    from vqa_rmu.batch.settings import Batch
    from vqa_rmu.cli.console import ProgressReporter
    from vqa_rmu.data.labels import LabelColumns
    from vqa_rmu.data.loader import DatasetLoader
    from vqa_rmu.evaluation.protocols import Evaluator
    from vqa_rmu.model.checkpoint import load_model
    from vqa_rmu.model.device import select_device
    from vqa_rmu.training.config import TrainingConfig, check_fine_tuning_features, get_default_cell

    loaded_models = [load_model(name) for name in model_names]
    select_device(device.value, prefer_gpu=False)  # Reject an unusable device before any work.
    base_model = load_model(base_model_name) if base_model_name else None
    check_fine_tuning_features(base_model, features)
    cell_names = map(str.strip, (cell or get_default_cell(base_model)).lower().split(","))
    training_configs = [
        TrainingConfig(
            recipe=recipe.lower(),
            cell=cell_name,
            width=width,
            hidden=hidden,
            epochs=epochs,
            seed=seed,
            device=device.value,
            minus=minus,
            init=base_model,
        )
        for cell_name in dict.fromkeys(cell_names)
    ]
    with ProgressReporter() as progress:
        loader = DatasetLoader(
            features=features,
            model=base_model,
            is_paper_recipe=recipe.lower() == "paper",
            labels_path=labels,
            label_columns=LabelColumns(video_column, mos_column),
            lower_is_better=lower_is_better,
            fps=options.parse_fps(fps),
            batch=Batch(jobs, scheduler),
            watcher=progress,
            device=device.value,
        )
        evaluator = Evaluator(
            loader=loader,
            protocol=protocol,
            models=loaded_models,
            metric_columns=list(dict.fromkeys(metric_columns or ())),
            training_configs=training_configs,
            repeat_count=repeats,
            fold_count=folds,
            test_contents=test_contents,
            each_set=each_set,
            include_seen=include_seen,
            seed=seed,
            check_input=output_guard.check_input,
        )
        results = evaluator.evaluate_studies(paths)
    _print_results(results, list(map(str, paths)), protocol, progress.notes, output_format)
    _write_outputs(results, plot, curves, predictions)


def _resolve_protocol(
    protocol: str | None, test_contents: str | None, *, has_models: bool, has_training_options: bool
) -> str:
    """Return `protocol`, or the one that the other options imply, and reject conflicts."""
    if not protocol:
        protocol = "content" if test_contents else "splits" if has_training_options else "model"
    if protocol not in PROTOCOLS:
        raise UsageError(f"--protocol must be one of {', '.join(PROTOCOLS)}, got '{protocol}'")
    if protocol == "model" and has_training_options:
        raise UsageError(
            "--protocol model tests models unchanged, and takes no training options; "
            "to train from a model, use --init with another protocol"
        )
    if protocol != "model" and has_models:
        raise UsageError(
            f"--model cannot be used with --protocol {protocol}, which trains; "
            "to train from a model, use --init"
        )
    if test_contents and protocol != "content":
        raise UsageError(f"--test-contents requires --protocol content, got '{protocol}'")
    return protocol


def _print_results(
    results: list["EvaluationResult"],
    dataset_names: list[str],
    protocol: str,
    notes: list[str],
    output_format: OutputFormat,
) -> None:
    from vqa_rmu.output import evaluation

    if output_format is OutputFormat.json:
        print(json.dumps(evaluation.build_json_summary(results, protocol, notes)))
    elif output_format is OutputFormat.csv:
        sys.stdout.buffer.write(evaluation.encode_metrics_csv(results))
    elif output_format is OutputFormat.latex:
        print(*evaluation.format_latex(results, dataset_names), sep="\n")
    else:
        print(*evaluation.format_text(results, dataset_names), sep="\n")


def _write_outputs(
    results: list["EvaluationResult"],
    plot_path: Path | None,
    curves_path: Path | None,
    predictions_path: Path | None,
) -> None:
    from vqa_rmu.output.evaluation import encode_predictions_csv

    if predictions_path:
        write_atomically(predictions_path, encode_predictions_csv(results))
    if not (plot_path or curves_path):
        return

    from vqa_rmu.output.evaluation_plots import plot_learning_curves, plot_predictions
    from vqa_rmu.output.plots import save_figure

    if plot_path:
        save_figure(plot_predictions(results), plot_path)
    if curves_path:
        histories = {
            f"{result.features} {result.method}": result.history
            for result in results
            if result.history
        }
        save_figure(plot_learning_curves(histories), curves_path)
