"""Rendering of a comparison of systems as terminal text."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from vqa_rmu.output.terminal import escape_unprintable, format_count
from vqa_rmu.scoring.systems import PairSummary, SystemComparison

MAX_LISTED_CLIPS = 20


def describe_verdict(pair: PairSummary) -> str:
    """Return the conclusion about `pair` as one sentence."""
    if pair.mean_difference is None:
        return "Inconclusive: no clip was read in full for both."
    if pair.verdict == "tie":
        return "Tie: the mean difference is within the model's noise."
    leader, other = (pair.a, pair.b) if pair.mean_difference > 0 else (pair.b, pair.a)
    lead = f"{abs(pair.mean_difference):.2f}"
    if pair.verdict == "inconclusive":
        clips = format_count(pair.n, "clip")
        return f"Inconclusive: {leader} leads by {lead}, which is not significant on {clips}."
    return f"{leader} is better than {other} by {lead}."


def describe_statistics(pair: PairSummary) -> dict[str, str]:
    """Return the text of each statistic that `pair` has, by its label."""
    if pair.mean_difference is None:
        return {}
    difference, test = f"{pair.mean_difference:+z.2f}", "needs two or more clips"
    if pair.p_value is not None and pair.adjusted_p_value is not None:
        difference += f" (95% interval {pair.ci_low:+z.2f} to {pair.ci_high:+z.2f})"
        test = _format_p_value(pair.p_value)
        if (adjusted := _format_p_value(pair.adjusted_p_value)) != test:
            test += f" ({adjusted} after correction for the number of pairs)"
    outcomes = f"{pair.wins} won, {pair.ties} tied, {pair.losses} lost"
    return {
        "Mean difference": difference,
        "Paired t-test": test,
        "Win rate": f"{pair.win_rate:.0%} for {pair.a} ({outcomes})",
    }


def render_systems(comparison: SystemComparison) -> Iterator[Text]:
    """Yield the lines of the output of `compare` for directories."""
    yield Text(f"{'Mean':>6}  {'95% interval':14}  {'Clips':>5}  System", "bold")
    for system in sorted(comparison.systems, key=lambda s: (s.mean is None, -(s.mean or 0))):
        mean = "-" if system.mean is None else f"{system.mean:.2f}"
        interval = "-" if system.ci_low is None else f"{system.ci_low:.2f} to {system.ci_high:.2f}"
        yield _render_line(f"{mean:>6}  {interval:14}  {system.n:5}  {system.name}")
    yield Text(f"A difference of {comparison.tie_margin:g} or less is a tie.", "dim")
    for pair in comparison.pairs:
        yield from _render_pair(comparison, pair)
    unmatched = [
        f"{clip.clip}: not in {', '.join(clip.missing_from)}" for clip in comparison.unmatched
    ]
    yield from _render_list("Unmatched", unmatched)
    incomplete = [
        f"{score.path}: {score.status}: {score.message}"
        for score in comparison.scores
        if score.status != "ok"
    ]
    yield from _render_list("Not read in full, and excluded", incomplete)


def _render_pair(comparison: SystemComparison, pair: PairSummary) -> Iterator[Text]:
    yield Text()
    yield _render_line(f"{pair.a} minus {pair.b}, on {format_count(pair.n, 'clip')}", "bold")
    yield _render_line(f"  {describe_verdict(pair)}", "green" if pair.verdict in ("a", "b") else "")
    for label, text in describe_statistics(pair).items():
        yield Text.assemble((f"  {label:17}", "dim"), escape_unprintable(text))
    clips_by_name = {clip.name: clip for clip in comparison.clips}
    for index, each in enumerate(pair.largest_differences):
        clip, label = clips_by_name[each.clip], "" if index else "Differ most"
        scores = f"{clip.get_mos(pair.a):.2f} vs {clip.get_mos(pair.b):.2f}"
        text = f"{each.difference:+.2f}  {scores}  {each.clip}"
        yield Text.assemble((f"  {label:17}", "dim"), escape_unprintable(text))


def _render_list(title: str, lines: Sequence[str]) -> Iterator[Text]:
    if lines:
        yield Text(f"\n{title} ({len(lines)})", "bold yellow")
    for line in lines[:MAX_LISTED_CLIPS]:
        yield _render_line(f"  {line}")
    if (unlisted_count := len(lines) - MAX_LISTED_CLIPS) > 0:
        yield Text(f"  and {unlisted_count} more, which --report and --format json list", "dim")


def _render_line(text: str, style: str = "") -> Text:
    return Text(escape_unprintable(text), style)


def _format_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
