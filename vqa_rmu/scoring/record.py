"""The `Score` record, its parts, and its JSON and flat (CSV, Parquet) schemas."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from vqa_rmu.redaction import redact, redact_text
from vqa_rmu.video.options import ReadSpec

Status = Literal["ok", "partial", "error"]
STATUSES: tuple[str, ...] = get_args(Status)
RATING_WORDS = ("bad", "poor", "fair", "good", "excellent")
SHOT_COLUMNS = ("start_s", "end_s", "shot")
"""The extra columns of a `--per-shot` record."""


@dataclass(frozen=True, slots=True)
class TimelinePoint:
    """The scores of the second that starts at `t`."""

    t: float
    quality: float
    """The score of this second alone."""
    appraisal: float
    """The running score of the video up to the end of this second."""
    positive_memory: float | None = None
    negative_memory: float | None = None


@dataclass(frozen=True, slots=True)
class Cause:
    """A named reason for low quality."""

    name: str
    confidence: float | None
    """None if read from CSV or Parquet, which store only the name."""


@dataclass(frozen=True, slots=True)
class QualityInterval:
    """An interval, with its mean quality and its causes."""

    start_s: float
    end_s: float
    quality: float
    causes: tuple[Cause, ...] = ()

    @property
    def time_range(self) -> str:
        """The interval as timecodes, such as `0:04-0:06`."""
        return format_interval(self.start_s, self.end_s)


@dataclass(frozen=True, slots=True)
class Shot:
    """The interval between two cuts, scored as if it were the whole video."""

    start_s: float
    end_s: float
    mos: float
    motion: float
    causes: tuple[Cause, ...] = ()


@dataclass(frozen=True, slots=True)
class GateFailure:
    """A gate that a video did not pass. `str()` gives the stored text.

    >>> GateFailure.from_text("mos>=3: is 2.5, 0.5 under")
    GateFailure(rule='mos>=3', detail='is 2.5, 0.5 under')
    """

    rule: str
    detail: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.detail}" if self.detail else self.rule

    @classmethod
    def from_text(cls, text: str) -> "GateFailure":
        """Parse an entry of a stored record's `failed`."""
        rule, _, detail = text.partition(": ")
        return cls(rule, detail)


@dataclass(frozen=True, slots=True)
class Score:
    """The result for one video or shot. The field order is the stored order: append new fields."""

    path: str
    status: Status
    mos: float | None = None
    duration_s: float | None = None
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    model: str = ""
    message: str = ""
    mos_low: float | None = None
    mos_high: float | None = None
    word: str | None = None
    percentile: float | None = None
    looked_at_s: float | None = None
    size_bytes: int | None = None
    causes: tuple[Cause, ...] = ()
    scale: tuple[float, float] = (1.0, 5.0)
    worst: QualityInterval | None = None
    bad_stretches: tuple[QualityInterval, ...] = ()
    timeline: tuple[TimelinePoint, ...] = ()
    worst_quality: float | None = None
    motion: float | None = None
    """The mean speed of the image, in short sides per second."""
    blank_s: float | None = None
    frozen_s: float | None = None
    shot_count: int | None = None
    flicker: float | None = None
    """The amplitude of brightness oscillation, in percent of the luma range."""
    shots: tuple[Shot, ...] = ()
    read_spec: ReadSpec = field(default_factory=ReadSpec)
    """The options that selected what to read. Stored as `read`."""
    fingerprint: str = ""
    """Changes when the file does."""
    failures: tuple[GateFailure, ...] = ()
    """The gates that were not passed. Stored as `failed`."""
    bitrate_kbps: float | None = None
    """The bitrate of the whole file, including audio."""
    video_kbps: float | None = None
    """The bitrate of the video stream, over the part that was read."""
    worst_at_s: float | None = None
    """A time that shows the worst part of the worst second."""
    best_at_s: float | None = None
    """A time that shows the best quality."""
    blanks: tuple[tuple[float, float], ...] = ()
    """The start and end of each blank interval."""
    freezes: tuple[tuple[float, float], ...] = ()
    """The start and end of each freeze."""
    text_area: float | None = None
    """The fraction of the frame inside its bars that overlaid text and logos cover."""
    border_area: float | None = None
    """The fraction of the frame that black bars cover."""
    camera_motion: float | None = None
    """The speed of the image's pan, zoom and roll, in the unit of `motion`."""
    object_motion: float | None = None
    """The speed that remains without `camera_motion`."""
    phash: str | None = None
    """A perceptual hash, which differs in few bits between copies of one video."""
    columns: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Extra columns written after the record: `SHOT_COLUMNS`, and the rest of a manifest row."""

    @property
    def read(self) -> str:
        """`read_spec` as text, such as `fast` or `start 5`."""
        return self.read_spec.to_text()

    @property
    def failed(self) -> tuple[str, ...]:
        """`failures` as text: each gate that was not passed, and by how much."""
        return tuple(map(str, self.failures))

    @property
    def interval_s(self) -> tuple[float, float] | None:
        """The interval that was scored, or None if it is the whole video."""
        options, per_shot = self.read_spec.options, self.read_spec.per_shot
        if self.duration_s is None or not (options.start_s or options.duration_s or per_shot):
            return None
        start_s = options.start_s
        if per_shot and "start_s" in self.columns:
            # A cell read from CSV is text, and a spreadsheet may have given it a decimal comma.
            start_s = float(str(self.columns["start_s"]).replace(",", "."))
        return start_s, round(start_s + self.duration_s, 3)

    def passes(self, min_mos: float) -> bool:
        """Return whether `mos` is at least `min_mos`. A partly read video never passes."""
        return self.status == "ok" and self.mos is not None and self.mos >= min_mos

    def downsample_timeline(self, max_count: int) -> "Score":
        """Return a copy with at most `max_count` points: the worst of each group, to keep dips."""
        size = max(math.ceil(len(self.timeline) / max_count), 1)
        groups = (self.timeline[i : i + size] for i in range(0, len(self.timeline), size))
        points = (min(group, key=lambda point: point.quality) for group in groups)
        return replace(self, timeline=tuple(points))

    def redact_urls(self) -> "Score":
        """Return a copy without URL credentials, which results format 1 stored."""
        return replace(self, path=redact(self.path), message=redact_text(self.message))

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record, without `columns`."""
        return {key: _to_json(getattr(self, name)) for name, key in _KEYS.items()}

    def to_flat_dict(self) -> dict[str, Any]:
        """Return a value for each of `FLAT_FIELDS`."""
        values = {key: getattr(self, name) for name, key in _KEYS.items()} | {
            "causes": [cause.name for cause in self.causes],
            "scale_low": self.scale[0],
            "scale_high": self.scale[1],
        }
        return {key: _to_json(values[key]) for key in FLAT_FIELDS}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Score":
        """Build a score from a JSON record. Unknown keys, as from a later version, are ignored."""
        values = {name: record[key] for name, key in _KEYS.items() if key in record}
        for name, parse in _FIELD_PARSERS.items():
            if name in values:
                values[name] = parse(values[name])
        return cls(**values)


_RENAMED_KEYS = {"read_spec": "read", "failures": "failed"}
"""The fields whose stored key is not their name. A stored key never changes."""
_KEYS = {
    each.name: _RENAMED_KEYS.get(each.name, each.name)
    for each in fields(Score)
    if each.name != "columns"
}
_FLAT_TYPES: dict[object, type] = {
    str: str,
    str | None: str,
    Status: str,
    ReadSpec: str,
    int | None: int,
    float | None: float,
    tuple[Cause, ...]: list,
    tuple[GateFailure, ...]: list,
}
"""The column type for each field type. Fields of other types are stored only in JSON."""


def _derive_flat_fields() -> dict[str, type]:
    schema: dict[str, type] = {}
    for each in fields(Score):
        if each.name == "read_spec":  # The stored position of the scale's two columns.
            schema |= {"scale_low": float, "scale_high": float}
        if each.type in _FLAT_TYPES:
            schema[_KEYS[each.name]] = _FLAT_TYPES[each.type]
    return schema


RECORD_KEYS = tuple(_KEYS.values())
"""The keys of a JSON record, in order."""
FLAT_FIELDS = _derive_flat_fields()
"""The columns of CSV and Parquet, in order, with their types. A `list` holds strings."""
NUMERIC_FIELDS = tuple(name for name, key in _KEYS.items() if FLAT_FIELDS.get(key) in (int, float))
"""The fields that a gate can test."""


def _to_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, QualityInterval | Shot | TimelinePoint | Cause):
        return {name: _to_json(getattr(value, name)) for name in value.__slots__}
    if isinstance(value, ReadSpec):
        return value.to_text()
    return str(value) if isinstance(value, GateFailure) else value


def _parse_part(part_type: Any, entry: Mapping[str, Any]) -> Any:
    values = {name: entry[name] for name in part_type.__slots__ if name in entry}
    if "causes" in values:
        values["causes"] = _parse_parts(Cause, values["causes"])
    return part_type(**values)


def _parse_parts(part_type: Any, entries: Any) -> tuple[Any, ...]:
    return tuple(_parse_part(part_type, entry) for entry in entries)


_FIELD_PARSERS: dict[str, Any] = {
    "causes": lambda entries: _parse_parts(Cause, entries),
    "scale": tuple,
    "worst": lambda entry: _parse_part(QualityInterval, entry) if entry else None,
    "bad_stretches": lambda entries: _parse_parts(QualityInterval, entries),
    "timeline": lambda entries: _parse_parts(TimelinePoint, entries),
    "shots": lambda entries: _parse_parts(Shot, entries),
    "read_spec": ReadSpec.from_text,
    "failures": lambda texts: tuple(map(GateFailure.from_text, texts)),
    "blanks": lambda pairs: tuple(map(tuple, pairs)),
    "freezes": lambda pairs: tuple(map(tuple, pairs)),
}
"""The inverse of `_to_json`, for each field that is not a scalar."""


def get_rating_word(mos: float, scale: tuple[float, float]) -> str:
    """Return the word for `mos`. Each of `RATING_WORDS` covers a fifth of `scale`."""
    displayed_mos = round(round(mos, 3), 2)  # Stored with three decimals, and displayed with two.
    index = int(round(len(RATING_WORDS) * (displayed_mos - scale[0]) / (scale[1] - scale[0]), 9))
    return RATING_WORDS[min(max(index, 0), len(RATING_WORDS) - 1)]


def format_interval(start_s: float, end_s: float) -> str:
    """Format the whole seconds that contain an interval.

    An end up to 50 ms past a second, as at 29.97 fps, does not add a second.

    >>> format_interval(0.6, 1.3), format_interval(2, 4.004)
    ('0:00-0:02', '0:02-0:04')
    """
    first_s = math.floor(start_s + 0.002)
    last_s = max(math.ceil(end_s - 0.05), first_s + 1)
    return f"{format_timecode(first_s)}-{format_timecode(last_s)}"


def format_timecode(time_s: float) -> str:
    """Format a time to the nearest second.

    >>> format_timecode(65), format_timecode(3665)
    ('1:05', '1:01:05')
    """
    minutes, seconds = divmod(round(time_s), 60)
    if minutes < 60:
        return f"{minutes}:{seconds:02}"
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
