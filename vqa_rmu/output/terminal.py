"""Rendering of scores as terminal text.

Text from users is never interpreted as Rich markup or as control codes. The `bars` argument of
the functions here is `UNICODE_BARS` or `ASCII_BARS`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from rich.text import Text

from vqa_rmu.intervals import find_runs
from vqa_rmu.output.failures import describe_failure, describe_failure_count
from vqa_rmu.output.run_summary import RunSummary
from vqa_rmu.scoring.ladder import Comparison, find_differences
from vqa_rmu.scoring.record import (
    STATUSES,
    Cause,
    QualityInterval,
    Score,
    format_interval,
    format_timecode,
    get_rating_word,
)
from vqa_rmu.scoring.timeline import BAD_INTERVAL_DROP

WORD_COLORS = {"bad": "red", "poor": "red", "fair": "yellow", "good": "green", "excellent": "green"}
UNICODE_BARS = "▁▂▃▄▅▆▇█"
ASCII_BARS = "_.:-=+*#"
_WORDS_BELOW_GOOD = ("bad", "poor", "fair")
_MAX_LISTED_INTERVALS = 3
_MAX_LISTED_DIFFERENCES = 10


def escape_unprintable(text: str) -> str:
    """Replace each unprintable character of `text` with its Python escape sequence."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def format_causes(causes: Sequence[Cause]) -> str:
    """Return the names of `causes`, separated by commas."""
    return ", ".join(cause.name for cause in causes)


def get_worst_interval(score: Score) -> QualityInterval | None:
    """Return `score.worst` with only the causes in `score.causes`, so that all views agree."""
    if score.worst is None:
        return None
    names = {cause.name for cause in score.causes}
    causes = tuple(cause for cause in score.worst.causes if cause.name in names)
    return replace(score.worst, causes=causes)


def describe_quality_range(score: Score) -> str:
    """Describe the variation of a score without `bad_stretches`. Empty if it has no timeline."""
    if not (qualities := [point.quality for point in score.timeline]):
        return ""
    lowest, highest = min(qualities), max(qualities)
    if highest - lowest <= BAD_INTERVAL_DROP * (score.scale[1] - score.scale[0]):
        return "no marked dip"
    return f"quality ranges from {lowest:.2f} to {highest:.2f}"


def render_sparkline(score: Score, width: int, bars: str) -> Text:
    """Render the timeline on the full MOS scale, in at most `width` characters.

    A character that covers several seconds shows their minimum quality.
    """
    qualities = np.array([point.quality for point in score.timeline])
    groups = np.array_split(qualities, min(width, len(qualities))) if len(qualities) else []
    low, high = score.scale
    sparkline = Text()
    for quality in (float(group.min()) for group in groups):
        bar = bars[min(int(len(bars) * (quality - low) / (high - low)), len(bars) - 1)]
        color = WORD_COLORS[get_rating_word(quality, score.scale)]
        sparkline.append(bar * min(width // len(groups), 4), color)
    return sparkline


def render_score(score: Score, bars: str) -> Iterator[Text]:
    """Yield the lines of the detailed view of one video."""
    yield Text(_format_title(score), "bold")
    if score.mos is None:
        yield _render_field("Error", (escape_unprintable(score.message), "red"))
        return
    word = get_rating_word(score.mos, score.scale)
    rating = f"{score.mos:.2f} {word}", f"bold {WORD_COLORS[word]}"
    prediction_interval = ""
    if score.mos_low is not None:
        prediction_interval = f"  (90% interval {score.mos_low:.2f}-{score.mos_high:.2f})"
    yield _render_field("MOS", rating, prediction_interval)
    if score.percentile is not None:
        yield _render_field("Rank", f"better than {score.percentile:.0f}% of rated videos")
    yield from _render_timeline(score, bars)
    yield _render_field("Causes", format_causes(score.causes) or "none found")
    yield from _render_video_properties(score)
    if score.message:
        label = "Partial" if score.status == "partial" else "Note"
        yield _render_field(label, (score.message, "yellow"))
    for index, failure in enumerate(score.failures):
        yield _render_field("" if index else "Failed", (describe_failure(failure), "red"))


def _render_timeline(score: Score, bars: str) -> Iterator[Text]:
    start_s = score.timeline[0].t
    yield _render_field(
        "Quality",
        (f"{format_timecode(start_s)} ", "dim"),
        render_sparkline(score, 52, bars),
        (f" {format_timecode(start_s + (score.duration_s or 0))}", "dim"),
    )
    for index, interval in enumerate(score.bad_stretches[:_MAX_LISTED_INTERVALS]):
        yield _render_field("" if index else "Worst", _format_quality_interval(interval))
    if not score.bad_stretches and (worst := get_worst_interval(score)):
        quality_range = f"  ({describe_quality_range(score)})", "dim"
        yield _render_field("Worst", _format_quality_interval(worst), quality_range)


def _render_video_properties(score: Score) -> Iterator[Text]:
    if score.width:
        duration_s = score.duration_s or 0
        text = f"{score.width}x{score.height}, {score.fps:g} fps, {duration_s:.1f} s"
        if (score.looked_at_s or 0) < duration_s - 1:
            text += f", {score.looked_at_s:.0f} s looked at"
        yield _render_field("Video", text)
    if score.motion is not None:
        shots = f", {format_count(score.shot_count, 'shot')}" if score.shot_count else ""
        yield _render_field("Motion", f"{score.motion:.3f} short sides a second{shots}")


def _render_field(label: str, *parts: str | Text | tuple[str, str]) -> Text:
    return Text.assemble((f"  {label:9}", "dim"), *parts)


def _format_quality_interval(interval: QualityInterval) -> str:
    causes = format_causes(interval.causes)
    return f"{interval.time_range}  quality {interval.quality:.2f}  {causes}".rstrip()


def _format_title(score: Score) -> str:
    """Return the path, followed by the scored interval if that is not the whole video."""
    interval = "  ({:g}-{:g} s)".format(*score.interval_s) if score.interval_s else ""
    return escape_unprintable(score.path) + interval


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the plural unless `count` is 1."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _render_mos(score: Score) -> Text:
    if score.mos is None:
        return Text(f"{'-':>5}  {'error':9}", "red")
    word = "partial" if score.status == "partial" else get_rating_word(score.mos, score.scale)
    return Text(f"{score.mos:5.2f}  {word:9}", WORD_COLORS.get(word, "magenta"))


def render_table_row(score: Score, bars: str) -> Text:
    """Render one row of `render_table`. The path is last and unabridged, so it can be copied."""
    sparkline = render_sparkline(score, 10, bars)
    sparkline.align("left", 10)
    cause = score.causes[0].name if score.causes else ""
    row = Text.assemble(
        _render_mos(score), "  ", sparkline, f"  {cause:18}  ", _format_title(score)
    )
    if score.message:
        row.append(f"\n{'':7}{escape_unprintable(score.message)}", "dim")
    if score.mos is not None:
        for failure in score.failures:
            row.append(f"\n{'':7}failed: {describe_failure(failure)}", "red")
    return row


def render_table(rows: Iterable[Text]) -> Iterator[Text]:
    """Yield the table's header, and then `rows`."""
    yield Text(f"{'MOS':>5}  {'':9}  {'Over time':10}  {'Main cause':18}  Video", "bold")
    yield from rows


def render_counts(summary: RunSummary) -> Text:
    """Render a run's counts by status and by failed rule, and its mean MOS, as one line."""
    status_counts = summary.status_counts
    counts = [f"{status_counts[status]} {status}" for status in STATUSES if status_counts[status]]
    counts += [
        describe_failure_count(rule, count) for rule, count in summary.failure_counts.items()
    ]
    line = f"{format_count(status_counts.total(), summary.unit)}: {', '.join(counts) or 'none'}"
    if summary.mean_mos is not None:
        line += f"; mean MOS {summary.mean_mos:.2f}"
    if summary.skipped_count:
        line += f"; {format_count(summary.skipped_count, 'other file')} skipped"
    return Text(line)


def render_summary_details(summary: RunSummary) -> Iterator[Text]:
    """Yield a line for each of a run's worst, rejected and incomplete examples."""
    low_scores = [
        score
        for score in summary.worst_scores
        if get_rating_word(score.mos or 0, score.scale) in _WORDS_BELOW_GOOD
    ]
    if low_scores and len(summary.worst_scores) > 1:
        yield Text("Worst:", "bold")
        for score in low_scores:
            yield Text.assemble(_render_mos(score), "  ", _format_title(score))
    for score in summary.rejected_scores:
        failures = "; ".join(map(describe_failure, score.failures))
        yield Text.assemble(("failed: ", "red"), f"{_format_title(score)}: {failures}")
    for score in summary.incomplete_scores:
        message = escape_unprintable(f"{score.path}: {score.message}")
        yield Text.assemble((f"{score.status}: ", "red"), message)


def render_comparison(comparison: Comparison, bars: str) -> Iterator[Text]:
    """Yield the lines of the output of `compare`."""
    rank_by_path = {score.path: rank for rank, score in enumerate(comparison.ranking, 1)}
    yield from _render_ranking(comparison, rank_by_path)
    if choice := comparison.choice:
        version = f"#{rank_by_path[choice.path]} {escape_unprintable(choice.path)}"
        description = f"{version}, at {choice.video_kbps or 0:.0f} kbit/s"
        yield Text(f"\nThe cheapest that reaches {comparison.min_mos:g}: {description}", "bold")
    elif comparison.min_mos is not None:
        yield Text(f"\nNo version reaches {comparison.min_mos:g}.", "bold red")
    yield Text("\nQuality over time", "bold")
    for rank, score in enumerate(comparison.ranking, 1):
        if score.timeline:
            causes = f"  {format_causes(score.causes)}".rstrip(), "dim"
            yield Text.assemble(f"{rank:2}  ", render_sparkline(score, 40, bars), causes)
    yield from _render_differences(comparison, rank_by_path)


def _render_ranking(comparison: Comparison, rank_by_path: Mapping[str, int]) -> Iterator[Text]:
    headings = f"{'Picture':>9}  {'MB':>7}  {'kbit/s':>7}  {'Cheaper':8}  {'Tie':7}"
    yield Text(f" #    MOS  {'':9}  {headings}  Video", "bold")
    for rank, score in enumerate(comparison.ranking, 1):
        properties = " " * 27
        if score.mos is not None:
            resolution, size_mb = f"{score.width}x{score.height}", (score.size_bytes or 0) / 1e6
            properties = f"{resolution:>9}  {size_mb:7.2f}  {score.video_kbps or 0:7.0f}"
        cheaper_path = score.columns["matched_by"]
        cheaper_rank = f"#{rank_by_path[cheaper_path]}" if cheaper_path else ""
        tied_ranks = [rank_by_path[path] for path in score.columns["tied_with"]]
        yield Text.assemble(
            f"{rank:2}  ",
            _render_mos(score),
            f"  {properties}  ",
            (f"{cheaper_rank:8}", "yellow"),
            (f"  {_format_ranks(tied_ranks):7}", "cyan"),
            f"  {escape_unprintable(score.path)}",
        )
        if score.message:
            yield Text(f"{'':11}{escape_unprintable(score.message)}", "dim")
    display = f"Judged as shown at {comparison.display}p. " if comparison.display else ""
    yield Text(f"{display}Cheaper: a version that is better on fewer bits.", "dim")
    if any(score.columns["tied_with"] for score in comparison.ranking):
        margin = f"{comparison.tie_margin:g}"
        yield Text(f"Tie: within the model's noise of {margin}, so it cannot rank them.", "dim")


def _format_ranks(ranks: Sequence[int]) -> str:
    """Format ascending `ranks`, with each consecutive run as a range.

    >>> _format_ranks([1, 3, 4, 5]), _format_ranks([])
    ('#1,3-5', '')
    """
    runs = find_runs(np.isin(np.arange(max(ranks, default=0) + 1), ranks))
    texts = [f"{run.start}" + f"-{run.stop - 1}" * (run.stop - run.start > 1) for run in runs]
    return f"#{','.join(texts)}" if texts else ""


def _render_differences(comparison: Comparison, rank_by_path: Mapping[str, int]) -> Iterator[Text]:
    differences = find_differences(comparison.ranking)
    yield Text("\nWhere they differ" if differences else "\nNo stretch differs noticeably.", "bold")
    for difference in differences[:_MAX_LISTED_DIFFERENCES]:
        time_range = format_interval(difference.start_s, difference.end_s)
        better, worse = rank_by_path[difference.better], rank_by_path[difference.worse]
        yield Text(f"    {time_range}  #{better} beats #{worse} by {difference.gap:.2f}")
    if (unlisted_count := len(differences) - _MAX_LISTED_DIFFERENCES) > 0:
        yield Text(f"    and {unlisted_count} more, which --report and --format json list", "dim")
