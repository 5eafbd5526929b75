"""The `report` command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vqa_rmu.cli import options
from vqa_rmu.errors import UsageError

if TYPE_CHECKING:
    from vqa_rmu.output.report import Results


def report(
    results: Annotated[
        list[Path], Argument(help="Output files of `score` or `compare`. Only JSON has timelines.")
    ],
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE.html")] = None,
    plot: options.Plot = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Create an HTML report or a plot from saved results.

    \b
    Example:
      vqa-rmu report scores.json -o scores.html
    """
    if not (output or plot):
        raise UsageError("no output given; pass -o FILE.html, --plot FILE.png, or both")
    options.check_suffix(output, *options.HTML_SUFFIXES)
    options.check_suffix(plot, *options.PLOT_SUFFIXES)
    from vqa_rmu.batch.output_guard import OutputGuard
    from vqa_rmu.output.reader import read_comparison, read_scores

    comparison = read_comparison(results[0]) if len(results) == 1 else None
    if comparison:
        scores = comparison.scores
    else:
        scores = [score for path in results for score in read_scores(path)]
    OutputGuard(
        [output, plot],
        [*results, *(score.path for score in scores)],
        overwrite=overwrite,
        has_image_sequences=True,
    )
    write_report_and_plot(comparison or scores, output, plot)


def write_report_and_plot(
    results: "Results",
    report_path: Path | None,
    plot_path: Path | None,
    *,
    trace: Sequence[float] | None = None,
    local_paths: Mapping[str, str] | None = None,
) -> None:
    """Write the HTML report and the plot, each only if its path is given.

    See `plot_timelines` for `trace`, and `write_report` for `local_paths`.
    """
    if report_path:
        from vqa_rmu.output.report import write_report

        write_report(results, report_path, local_paths or {})
    if plot_path:
        from vqa_rmu.output.plots import plot_differences, plot_timelines, save_figure
        from vqa_rmu.scoring.systems import SystemComparison

        if isinstance(results, SystemComparison):
            figure = plot_differences(results)
        else:
            figure = plot_timelines(results if isinstance(results, list) else results.scores, trace)
        save_figure(figure, plot_path)
