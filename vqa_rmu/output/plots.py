"""Plots as image files. They are drawn without pyplot, so they need no display or global state."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vqa_rmu.errors import UsageError
from vqa_rmu.files import write_atomically
from vqa_rmu.output.terminal import escape_unprintable
from vqa_rmu.scoring.record import Score
from vqa_rmu.scoring.systems import SystemComparison

GRAY, BLUE, GREEN, RED = "#8a94a6", "#2458d3", "#1a8f6a", "#d2452f"
MAX_SERIES_COUNT = 10


def escape_label(text: str) -> str:
    """Escape `text` for Matplotlib, which parses `$` as math and hides labels starting with `_`."""
    return "\u200b" * text.startswith("_") + escape_unprintable(text).replace("$", r"\$")


def style_axes(axes: Axes) -> None:
    """Apply the style that all plots share."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)


def save_figure(figure: Figure, path: Path) -> None:
    """Atomically write `figure` to `path`, in the format of its suffix.

    Raises:
        UsageError: Matplotlib does not support the format.
        OutputError: The file cannot be written.
    """
    image = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # The font may lack glyphs for a file name.
        try:
            figure.savefig(image, format=path.suffix[1:].lower(), dpi=130)
        except ValueError as error:
            raise UsageError(f"{path}: {error}") from error
    write_atomically(path, image.getvalue())


def plot_timelines(scores: Sequence[Score], trace: Sequence[float] | None = None) -> Figure:
    """Plot quality over time.

    Args:
        scores: Those without a timeline are omitted. A single score is plotted with its memories,
            as in the paper's Figure 3. Otherwise the first `MAX_SERIES_COUNT` are overlaid.
        trace: The input of a single score, to plot instead of its quality.
    """
    scores = [score for score in scores if score.timeline][:MAX_SERIES_COUNT]
    figure = Figure(figsize=(9, 5), layout="constrained")
    if len(scores) == 1:
        _draw_single_timeline(figure, scores[0], trace)
    else:
        _draw_overlaid_timelines(figure.subplots(), scores)
    return figure


def plot_differences(comparison: SystemComparison) -> Figure:
    """Plot each pair's differences by clip, and their mean and interval, over the band of ties."""
    pairs, tie_margin = comparison.pairs, comparison.tie_margin
    figure = Figure(figsize=(9, min(1.8 + 0.6 * len(pairs), 40)), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(-tie_margin, tie_margin, color=GRAY, alpha=0.2, linewidth=0, label="Tie")
    for row, pair in enumerate(pairs):
        values = [each.difference for each in comparison.list_differences(pair.a, pair.b)]
        labels = ("Clip", "Mean", "95% interval") if row == 0 else (None,) * 3
        axes.plot(values, [row + 0.15] * len(values), ".", color=GRAY, label=labels[0])
        if pair.mean_difference is not None:
            axes.plot([pair.mean_difference], [row - 0.1], "o", color=BLUE, label=labels[1])
        if pair.ci_low is not None and pair.ci_high is not None:
            axes.plot([pair.ci_low, pair.ci_high], [row - 0.1] * 2, color=BLUE, label=labels[2])
    names = [f"{escape_label(pair.a)}\nminus {escape_label(pair.b)}" for pair in pairs]
    axes.set_yticks(range(len(pairs)), names)
    axes.set(xlabel="MOS difference", ylim=(len(pairs) - 0.5, -0.5))
    figure.legend(loc="outside upper right", frameon=False, ncols=4)
    style_axes(axes)
    return figure


def _get_series(score: Score, field_name: str) -> list[float]:
    return [getattr(point, field_name) for point in score.timeline]


def _draw_overlaid_timelines(axes: Axes, scores: Sequence[Score]) -> None:
    for score in scores:
        label = escape_label(f"{score.path}  {score.mos:.2f}")
        axes.plot(_get_series(score, "t"), _get_series(score, "quality"), label=label)
    axes.set(xlabel="Time (s)", ylabel="Quality")
    if scores:
        axes.set_ylim(scores[0].scale)
        axes.legend(frameon=False, fontsize=8)
    style_axes(axes)


def _draw_single_timeline(figure: Figure, score: Score, trace: Sequence[float] | None) -> None:
    has_memories = score.timeline[0].positive_memory is not None
    panels = figure.subplots(1 + has_memories, 1, sharex=True, squeeze=False)[:, 0]
    mos_axes, times_s = panels[0], _get_series(score, "t")
    values = _get_series(score, "quality") if trace is None else trace
    label = "Quality" if trace is None else "Trace"
    marker = "o" if len(times_s) < 30 else ""
    mos_axes.plot(times_s, values, color=GRAY, marker=marker, markersize=3, label=label)
    appraisals = _get_series(score, "appraisal")
    mos_axes.plot(times_s, appraisals, color=BLUE, linewidth=2, label="Appraisal")
    for interval in score.bad_stretches if trace is None else ():
        start_s, end_s = interval.start_s - 0.5, interval.end_s - 0.5
        mos_axes.axvspan(start_s, end_s, color=RED, alpha=0.08, linewidth=0)
    mos_axes.set(ylabel="MOS", ylim=score.scale if trace is None else (None, None))
    mos_axes.set_title(escape_label(f"{score.path}: {score.mos:.2f}, {score.word}"), loc="left")
    if has_memories:
        positive = _get_series(score, "positive_memory")
        negative = _get_series(score, "negative_memory")
        panels[1].plot(times_s, positive, color=GREEN, label="Positive memory")
        panels[1].plot(times_s, negative, color=RED, label="Negative memory")
    panels[-1].set_xlabel("Time (s)")
    for axes in panels:
        axes.legend(frameon=False, ncols=2)
        style_axes(axes)
