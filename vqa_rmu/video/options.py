"""Options that select the part of a video to read, and the size at which it is scored."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from vqa_rmu.arguments import parse_count, parse_float, parse_positive, require_type, set_fields
from vqa_rmu.errors import UsageError
from vqa_rmu.video.limits import MAX_FPS

RAW_SUFFIX = ".yuv"
DISPLAY_RANGE = (144, 4320)
"""The minimum and maximum of `ReadOptions.display`, in pixels."""

_NUMBER_FORMAT = ".10g"
_READ_SPEC_PATTERN = re.compile(
    r"(?P<fast>fast )?"
    r"(?:start (?P<start_s>\S+) )?"
    r"(?:duration (?P<duration_s>\S+) )?"
    r"(?:raw (?P<width>\d+)x(?P<height>\d+) (?P<fps>\S+) (?P<pixel_format>\S+) )?"
    r"(?:fps (?P<sequence_fps>\S+) )?"
    r"(?:display (?P<display>\d+) )?"
    r"(?P<per_shot>per-shot )?"
)


@dataclass(frozen=True)
class RawFormat:
    """The frame layout of a headerless `.yuv` file.

    Attributes:
        width: Frame width in pixels.
        height: Frame height in pixels.
        fps: Frames per second.
        pixel_format: An FFmpeg pixel format name.

    Raises:
        UsageError: A field has the wrong type or is not positive.
    """

    width: int
    height: int
    fps: float
    pixel_format: str = "yuv420p"

    def __post_init__(self) -> None:
        set_fields(
            self,
            width=parse_count("width", self.width),
            height=parse_count("height", self.height),
            fps=parse_positive("fps", self.fps),
        )
        require_type("pixel_format", self.pixel_format, str)


@dataclass(frozen=True)
class ReadOptions:
    """Selects the part of a video to read, and the size at which it is scored.

    Attributes:
        start_s: Offset from the first frame, in seconds.
        duration_s: Maximum number of seconds to read. None reads to the end.
        raw: The frame layout, for headerless video.
        fast: Analyze a bounded number of evenly spaced seconds, and seek past the rest.
        display: Score the frames as displayed with a short side of this many pixels.
        fps: Read a directory of images, or a pattern such as `%05d.png`, as one video at this
            frame rate. Other input keeps its own rate.

    Raises:
        UsageError: A field has the wrong type or is out of range.
    """

    start_s: float = 0.0
    duration_s: float | None = None
    raw: RawFormat | None = None
    fast: bool = False
    display: int | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
        set_fields(self, start_s=parse_float("start_s", self.start_s))
        if self.duration_s is not None:
            set_fields(self, duration_s=parse_float("duration_s", self.duration_s))
        if self.display is not None:
            set_fields(self, display=parse_count("display", self.display))
        if self.raw is not None:
            require_type("raw", self.raw, RawFormat)
        if self.fps is not None:
            set_fields(self, fps=parse_positive("fps", self.fps))
            if self.fps > MAX_FPS:
                raise UsageError(f"fps must be at most {MAX_FPS}, got {self.fps:g}")
        if not 0 <= self.start_s < math.inf:
            raise UsageError(f"start_s must be finite and at least 0, got {self.start_s:g}")
        if self.duration_s is not None:
            parse_positive("duration_s", self.duration_s)
        min_display, max_display = DISPLAY_RANGE
        if self.display is not None and not min_display <= self.display <= max_display:
            raise UsageError(
                f"display must be a short side of {min_display} to {max_display} pixels, "
                f"got {self.display}"
            )


@dataclass(frozen=True)
class ReadSpec:
    """How a record's video was read. Results files store its text form in the `read` field.

    >>> spec = ReadSpec(ReadOptions(start_s=5, display=720), per_shot=True)
    >>> spec.to_text()
    'start 5 display 720 per-shot'
    >>> ReadSpec.from_text(spec.to_text()) == spec
    True

    Attributes:
        options: Rounded to the precision of the text form, so that a round trip keeps equality.
        per_shot: Whether the record describes one shot.
        nonstandard_text: Stored text that `to_text` would not produce. It is written back
            unchanged, and makes the spec differ from that of any run.
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    per_shot: bool = False
    nonstandard_text: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        options = self.options
        if options.start_s or options.duration_s or options.raw or options.fps:
            rounded_options = replace(
                options,
                start_s=_round_number(options.start_s),
                duration_s=options.duration_s and _round_number(options.duration_s),
                raw=options.raw and replace(options.raw, fps=_round_number(options.raw.fps)),
                fps=options.fps and _round_number(options.fps),
            )
            set_fields(self, options=rounded_options)

    def to_text(self) -> str:
        """Return the stored form, which is empty for a whole video with default options."""
        options, raw = self.options, self.options.raw
        terms = (
            options.fast and "fast",
            options.start_s and f"start {options.start_s:{_NUMBER_FORMAT}}",
            options.duration_s and f"duration {options.duration_s:{_NUMBER_FORMAT}}",
            raw and f"raw {raw.width}x{raw.height} {raw.fps:{_NUMBER_FORMAT}} {raw.pixel_format}",
            options.fps and f"fps {options.fps:{_NUMBER_FORMAT}}",
            options.display and f"display {options.display}",
            self.per_shot and "per-shot",
        )
        return self.nonstandard_text or " ".join(term for term in terms if term)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse the stored form. Text that is invalid or edited is kept in `nonstandard_text`."""
        spec = cls()
        if text and (match := _READ_SPEC_PATTERN.match(f"{text} ")):
            with suppress(ValueError, UsageError):
                spec = cls(_parse_options(match), bool(match["per_shot"]))
        return spec if spec.to_text() == text else replace(spec, nonstandard_text=text)


def _parse_options(match: re.Match[str]) -> ReadOptions:
    raw = None
    if match["width"]:
        size = int(match["width"]), int(match["height"])
        raw = RawFormat(*size, float(match["fps"]), match["pixel_format"])
    return ReadOptions(
        start_s=float(match["start_s"] or 0),
        duration_s=float(match["duration_s"]) if match["duration_s"] else None,
        raw=raw,
        fast=bool(match["fast"]),
        display=int(match["display"]) if match["display"] else None,
        fps=float(match["sequence_fps"]) if match["sequence_fps"] else None,
    )


def _round_number(value: float) -> float:
    return float(format(value, _NUMBER_FORMAT))
