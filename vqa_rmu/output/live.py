"""Formats the events of `watch`: as JSON, as lines of text, and as a scrolling timeline."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from rich.text import Text

from vqa_rmu.output.failures import describe_failure
from vqa_rmu.output.terminal import WORD_COLORS, format_causes, render_sparkline
from vqa_rmu.scoring.alarms import AlarmEvent
from vqa_rmu.scoring.record import (
    GateFailure,
    Score,
    TimelinePoint,
    format_timecode,
    get_rating_word,
)
from vqa_rmu.scoring.stream import LiveSecond


def encode_event(event: LiveSecond | AlarmEvent | Score) -> str:
    """Return one line of JSON."""
    return json.dumps(event.to_dict() if isinstance(event, Score) else asdict(event))


def render_second(second: LiveSecond, scale: tuple[float, float]) -> Text:
    """Return a second's scores and causes, colored by its quality."""
    timecode = format_timecode(second.t)
    if second.skipped:
        return Text(f"{timecode}  skipped", "dim")
    scores = f"quality {second.quality:.2f}  appraisal {second.appraisal:.2f}"
    line = f"{timecode}  {scores}  {format_causes(second.causes)}".rstrip()
    return Text(line, WORD_COLORS[get_rating_word(second.quality, scale)])


def render_alarm(alarm: AlarmEvent) -> Text:
    """Return a red line for the start of a fault or an alarm, or a green one for its end."""
    description = describe_failure(GateFailure(alarm.name, alarm.detail))
    label = "ALARM" if alarm.event == "alarm" else "Fault"
    line = f"{format_timecode(alarm.at_s)}  {label} {alarm.state}s: {description}"
    return Text(line, "bold red" if alarm.state == "start" else "bold green")


def render_timeline(
    seconds: Sequence[LiveSecond], scale: tuple[float, float], width: int, bar_characters: str
) -> Text:
    """Return a sparkline of the last `width` of `seconds`, above the line of the latest."""
    visible = list(seconds)[-width:]
    points = tuple(TimelinePoint(each.t, each.quality, each.appraisal) for each in visible)
    score = Score("", "ok", scale=scale, timeline=points)
    sparkline = render_sparkline(score, len(visible), bar_characters)
    return Text.assemble(sparkline, "\n", render_second(visible[-1], scale))
