"""`vqa-rmu train`. Heavy modules are imported in functions, so that `--help` stays fast."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vqa_rmu.cli import options


def train(
    data: Annotated[
        list[Path], Argument(help="Directories of rated videos or of traces, or tables.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    overwrite: options.Overwrite = False,
    features: options.Features = None,
    cell: Annotated[str | None, Option(metavar="rmu|lstm|gru", help="[default: rmu]")] = None,
    recipe: options.Recipe = "default",
    init: options.Init = None,
    width: options.Width = None,
    hidden: options.Hidden = None,
    epochs: options.Epochs = None,
    minus: options.Minus = "state",
    seed: options.Seed = 0,
    curves: options.Curves = None,
    labels: options.Labels = None,
    video_column: options.VideoColumn = None,
    mos_column: options.MosColumn = None,
    lower_is_better: options.LowerIsBetter = None,
    fps: options.Fps = None,
    device: options.Device = options.DeviceName.auto,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a model on your own ratings or A/B preferences.

    The labels have the columns video and mos, or better and worse.

    \b
    Examples:
      vqa-rmu train study/ -o study.safetensors
      vqa-rmu train study/ --init default -o tuned.safetensors
      vqa-rmu train features.csv --labels pairs.csv -o ranker.safetensors
    """
    from vqa_rmu.batch.settings import Batch
    from vqa_rmu.cli.console import ProgressReporter
    from vqa_rmu.training.train import train as train_model

    options.check_suffix(output)
    options.check_suffix(curves, *options.PLOT_SUFFIXES)
    with ProgressReporter() as progress:
        model = train_model(
            data,
            output,
            overwrite=overwrite,
            curves=curves,
            features=features,
            cell=cell and cell.lower(),
            recipe=recipe.lower(),
            width=width,
            hidden=hidden,
            epochs=epochs,
            seed=seed,
            device=device.value,
            minus=minus,
            init=options.get_single_value(init, "--init"),
            labels=labels,
            video_column=video_column,
            mos_column=mos_column,
            lower_is_better=lower_is_better,
            fps=options.parse_fps(fps),
            batch=Batch(jobs, scheduler),
            watcher=progress,
        )
        progress.note(f"Wrote {output}, trained on {model.about['trained_on']}.")
        if validation := model.about.get("validation"):
            progress.note(f"Validation: {validation}. That split selected the epoch;")
        else:
            progress.note("There are too few preferences for a validation split;")
        progress.note("for unbiased results, run `vqa-rmu eval DATA --protocol splits`.")
    if curves:
        from vqa_rmu.output.evaluation_plots import plot_learning_curves
        from vqa_rmu.output.plots import save_figure

        histories = {model.network.cell.upper(): model.about["history"]}
        save_figure(plot_learning_curves(histories), curves)
