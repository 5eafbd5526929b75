"""Tracks when causes and gate failures start and end in a stream."""

from dataclasses import dataclass
from typing import Literal

from vqa_rmu.scoring.gates import Gates, ThresholdRule
from vqa_rmu.scoring.record import GateFailure, Score, format_timecode

CLEAR_DELAY_S = 2
"""A condition ends once it has been absent this long, so that a borderline one does not flap."""

EventKind = Literal["fault", "alarm"]
"""A `fault` is a cause, and an `alarm` is a gate failure."""


@dataclass(frozen=True)
class AlarmEvent:
    """The start or end of a condition. The field names are the keys that `watch` prints."""

    event: EventKind
    state: Literal["start", "end"]
    name: str
    at_s: float
    detail: str = ""


class AlarmTracker:
    """Turns the record of each second into start and end events."""

    def __init__(self, gates: Gates) -> None:
        self._gates = gates
        self._last_active_s: dict[tuple[EventKind, str], float] = {}
        self._first_failures: dict[str, GateFailure] = {}

    @property
    def first_failures(self) -> tuple[GateFailure, ...]:
        """The first failure of each rule, with its time."""
        return tuple(self._first_failures.values())

    def add_second(self, time_s: float, score: Score) -> list[AlarmEvent]:
        """Return the conditions that ended, then those that start, in the second at `time_s`."""
        active: dict[tuple[EventKind, str], str] = {
            ("fault", cause.name): "" for cause in score.causes
        }
        for rule in self._gates.rules:
            if isinstance(rule, ThresholdRule) and getattr(score, rule.field) is None:
                continue  # A field of the whole stream, such as its duration, is tested at the end.
            if failure := rule.evaluate(score):
                active["alarm", failure.rule] = failure.detail
                timed = GateFailure(failure.rule, f"{failure.detail}, at {format_timecode(time_s)}")
                self._first_failures.setdefault(failure.rule, timed)
        started = [
            AlarmEvent(kind, "start", name, time_s, detail)
            for (kind, name), detail in active.items()
            if (kind, name) not in self._last_active_s
        ]
        self._last_active_s |= dict.fromkeys(active, time_s)
        ended = []
        for (kind, name), last_active_s in list(self._last_active_s.items()):
            if last_active_s <= time_s - CLEAR_DELAY_S:
                ended.append(AlarmEvent(kind, "end", name, last_active_s + 1))
                del self._last_active_s[kind, name]
        return ended + started
