"""Plots evaluation results and learning curves."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vqa_rmu.evaluation.preferences import PreferenceResult
from vqa_rmu.evaluation.results import EvaluationResult, History
from vqa_rmu.output.plots import BLUE, GRAY, escape_label, style_axes

PANEL_INCHES = 4.2


def plot_predictions(results: Sequence[EvaluationResult]) -> Figure:
    """Return a figure with one panel for each result."""
    column_count = len({result.method for result in results})
    row_count = math.ceil(len(results) / column_count)
    has_several_datasets = len({result.dataset_name for result in results}) > 1
    size = PANEL_INCHES * column_count, PANEL_INCHES * row_count
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(row_count, column_count, squeeze=False).flat
    for axes, result in zip(panels, results, strict=False):
        summary = _plot_result(axes, result)
        subtitle = result.dataset_name if has_several_datasets else result.features
        axes.set_title(f"{escape_label(result.method)}\n{escape_label(subtitle)}: {summary}")
        style_axes(axes)
    return figure


def _plot_result(axes: Axes, result: EvaluationResult) -> str:
    """Plot predictions against ratings, or the two scores of each pair. Return the main metric."""
    if isinstance(result, PreferenceResult):
        y, x = result.predicted[result.pairs.T]
        axes.set(xlabel="Score of the worse video", ylabel="Score of the better video")
        summary = f"accuracy {result.metrics['accuracy']:.3f}"
    else:
        x, y = result.ratings, result.predicted
        axes.set(xlabel="Rated", ylabel="Predicted")
        summary = f"SROCC {result.metrics['srocc']:.3f}"
    axes.scatter(x, y, s=12, alpha=0.5, color=BLUE, linewidths=0)
    axes.axline((x.mean(),) * 2, slope=1, color=GRAY, linewidth=1)
    return summary


def plot_learning_curves(histories: Mapping[str, History]) -> Figure:
    """Plot each named history's loss and PLCC by epoch, as in the paper's Figures 4 and 5."""
    figure = Figure(figsize=(10, PANEL_INCHES), layout="constrained")
    y_labels = {"loss": "Mean squared error", "plcc": "PLCC"}
    if any("training_accuracy" in epoch for history in histories.values() for epoch in history):
        y_labels = {"loss": "Ranking loss", "accuracy": "Pairwise accuracy"}
    for axes, (metric, y_label) in zip(figure.subplots(1, 2), y_labels.items(), strict=True):
        for index, (name, history) in enumerate(histories.items()):
            for split, style in (("training", "-"), ("validation", "--")):
                values = [epoch.get(f"{split}_{metric}", math.nan) for epoch in history]
                label = escape_label(f"{name} {split}")
                axes.plot(range(1, len(values) + 1), values, style, color=f"C{index}", label=label)
        axes.set(xlabel="Epoch", ylabel=y_label)
        style_axes(axes)
    axes.legend(frameon=False, fontsize=8)
    return figure
