"""The exit statuses, and the options and option parsers that several commands share."""

import math
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from vqa_rmu.errors import UsageError
from vqa_rmu.extractors.registry import VERSIONS

if TYPE_CHECKING:
    from vqa_rmu.video.options import RawFormat, ReadOptions

EXIT_GATE_FAILED = 1
EXIT_USAGE_ERROR = 2
EXIT_BAD_INPUT = 3
EXIT_INTERNAL_ERROR = 70
EXIT_INTERRUPTED = 130
EXIT_TERMINATED = 143

HTML_SUFFIXES = (".html", ".htm")
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class GateFailedError(Exception):
    """The only cause of exit status 1, which Typer, Rich and Python use for other failures."""


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class TextOrJson(StrEnum):
    text = "text"
    json = "json"


# Inputs
Paths = Annotated[
    list[str] | None,
    Argument(
        metavar="PATH...", help="Files, directories, patterns, URLs, or - for standard input."
    ),
]
FromFile = Annotated[
    Path | None, Option(help="Also read inputs from this list, one per line (- for stdin).")
]
Shard = Annotated[str, Option("--shard", metavar="K/N", help="Process only partition K of N.")]
Start = Annotated[
    str, Option(metavar="TIME", help="The start time: seconds, or a timecode such as 1:30.")
]
Duration = Annotated[str | None, Option(metavar="TIME", help="Read only this duration.")]
Fps = Annotated[
    str | None,
    Option(
        "--fps",
        metavar="RATE",
        help="Read a directory of images, or a pattern such as %05d.png, as one video at RATE.",
    ),
]
RawSize = Annotated[str | None, Option(metavar="WxH", help="The frame size of raw .yuv input.")]
RawFps = Annotated[
    str | None, Option(metavar="RATE", help="Its frame rate, such as 25 or 30000/1001.")
]
RawPixelFormat = Annotated[
    str, Option("--raw-format", metavar="NAME", help="Its FFmpeg pixel format.")
]

# Scoring
Models = Annotated[
    list[str] | None,
    Option("--model", metavar="NAME|FILE", help="See `vqa-rmu models`. [default: default]"),
]
Display = Annotated[
    str | None, Option(metavar="N", help="Score the video as displayed with this short side.")
]
MinMos = Annotated[float | None, Option(metavar="X", help="The same as --require 'mos>=X'.")]
Require = Annotated[
    list[str] | None,
    Option(metavar="RULE", help="Exit 1 unless this holds, such as 'frozen_s<1'. Repeatable."),
]
FailOn = Annotated[
    list[str] | None, Option(metavar="CAUSE", help="Exit 1 if this cause is found. Repeatable.")
]

# Execution
Device = Annotated[DeviceName, Option(case_sensitive=False, help="Where the networks run.")]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, help="Concurrent videos. [default: by CPUs and memory]"),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Analyze on this Dask cluster.")]
Timeout = Annotated[
    float, Option(metavar="S", help="Fail a video after this many seconds without a frame.")
]

# Outputs
SummaryFormat = Annotated[TextOrJson, Option("--format", case_sensitive=False)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output files.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write an HTML report.")]
Plot = Annotated[Path | None, Option(metavar="FILE.png", help="Also plot the timeline.")]

# Training and evaluation
Labels = Annotated[Path | None, Option(help="The ratings, if they are not DATA/labels.csv.")]
VideoColumn = Annotated[str | None, Option(metavar="NAME", help="The column that names videos.")]
MosColumn = Annotated[str | None, Option(metavar="NAME", help="The column of ratings.")]
FEATURE_SET_NAMES = ", ".join(VERSIONS)
Features = Annotated[
    str | None,
    Option(
        "--features",
        metavar="SETS",
        help=f"Any of {FEATURE_SET_NAMES}; or columns of a table (* is a wildcard) or of traces."
        " [default: what the default model reads; all that a table has; value]",
    ),
]
Recipe = Annotated[str, Option(metavar="default|paper", help="The training recipe.")]
Width = Annotated[int | None, Option(min=1, max=4096, help="Units in the first layer.")]
Hidden = Annotated[int | None, Option(min=1, max=1024, help="Units in the cell.")]
Epochs = Annotated[int | None, Option(min=1, help="The maximum number of epochs.")]
Curves = Annotated[Path | None, Option(metavar="FILE.png", help="Plot loss and PLCC by epoch.")]
LowerIsBetter = Annotated[
    bool | None,
    Option(
        "--lower-is-better/--higher-is-better",
        help="The direction of the rating scale; required for DMOS.",
        show_default=False,
    ),
]
Init = Annotated[list[str] | None, Option(metavar="NAME|FILE", help="Fine-tune this model.")]
Seed = Annotated[int, Option(min=0)]
Minus = Annotated[
    str,
    Option(
        metavar="state|input",
        help="With the paper's recipe and one unit: which weight starts at -1.",
    ),
]


def get_single_value(values: list[str] | None, option: str) -> str | None:
    """Return the value of `option`, or raise UsageError if it was given different `values`."""
    if values and len(set(values)) > 1:
        raise UsageError(
            f"give {option} once here, got {', '.join(values)}; only `eval --model` takes several"
        )
    return values[0] if values else None


def build_gate_rules(min_mos: float | None, require: list[str] | None) -> list[str]:
    """Return the rules of `--min-mos` and `--require`. Raise UsageError for NaN or infinity."""
    if min_mos is None:
        return list(require or ())
    if not math.isfinite(min_mos):
        raise UsageError(f"--min-mos must be a finite number, got {min_mos}")
    return [f"mos>={min_mos}", *(require or ())]


def parse_display(text: str | None) -> int | None:
    """Return the short side of a `--display` value, or raise UsageError.

    >>> [parse_display(text) for text in ("720", "720p", "1280x720")]
    [720, 720, 720]
    """
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,5})(?:p|x(\d{1,5}))?", text.strip().lower())):
        raise UsageError(f"--display must be a short side in pixels, such as 720; got '{text}'")
    return min(int(side) for side in match.groups() if side)


def parse_fps(text: str | None, option: str = "--fps") -> float | None:
    """Return the frame rate that `option` specifies, or raise UsageError.

    >>> [parse_fps(text) for text in ("25", "12.5", "25/2")]
    [25.0, 12.5, 12.5]
    """
    if text is None:
        return None
    match = re.fullmatch(r"(\d+[.]?\d*|[.]\d+)(?:/([1-9]\d{0,9}))?", text.strip())
    if not match or not float(match[1]):
        raise UsageError(f"{option} must be a rate above 0, such as 25 or 30000/1001; got '{text}'")
    return float(match[1]) / int(match[2] or 1)


def parse_read_options(
    start: str,
    duration: str | None,
    raw_size: str | None,
    raw_fps: str | None,
    raw_format: str,
    fast: bool = False,
    display: str | None = None,
    fps: str | None = None,
) -> "ReadOptions":
    """Convert the options of the same names to `ReadOptions`, or raise UsageError."""
    from vqa_rmu.video.options import ReadOptions

    sequence_fps = parse_fps(fps)
    raw = _parse_raw_format(raw_size, raw_fps or fps, raw_format) if raw_size or raw_fps else None
    duration_s = None if duration is None else _parse_time("--duration", duration)
    start_s = _parse_time("--start", start)
    return ReadOptions(start_s, duration_s, raw, fast, parse_display(display), sequence_fps)


def check_suffix(path: Path | None, *suffixes: str) -> None:
    """Raise UsageError unless the output `path` is None or has one of `suffixes`.

    Without `suffixes`, any suffix is valid except that of a video or an image.
    """
    if path is None:
        return
    from vqa_rmu.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES

    if suffixes and path.suffix.lower() not in suffixes:
        raise UsageError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if not suffixes and path.suffix.lower() in VIDEO_SUFFIXES | IMAGE_SUFFIXES:
        raise UsageError(f"{path} has the suffix of a video or image input; name another file")


def _parse_time(option: str, text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+[.]?\d*|[.]\d+)s?", text.strip()):
        raise UsageError(f"{option} must be seconds, or a timecode such as 1:30; got '{text}'")
    fields = reversed(text.strip().rstrip("s").split(":"))
    return sum(float(field) * 60.0**exponent for exponent, field in enumerate(fields))


def _parse_raw_format(size: str | None, fps: str | None, pixel_format: str) -> "RawFormat":
    from vqa_rmu.video.options import RawFormat

    size_match = re.fullmatch(r"(\d+)[xX](\d+)", size or "")
    frame_rate = parse_fps(fps, "--raw-fps")
    if not (size_match and frame_rate):
        raise UsageError(
            f"raw video needs both --raw-size WxH and --raw-fps RATE, got {size} and {fps}"
        )
    return RawFormat(int(size_match[1]), int(size_match[2]), frame_rate, pixel_format.lower())
