"""Lists the frames of a video that is stored as one image file per frame."""

# Paths stay strings: pathlib raises on overlong ones, and is slow for many thousands of frames.
# ruff: noqa: PTH110, PTH112, PTH118, PTH122

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from vqa_rmu.errors import VideoError
from vqa_rmu.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, get_suffix
from vqa_rmu.sources.urls import is_url

FPS_HINT = "to read a directory of images or a pattern as one video, specify --fps (Python: fps=)"
MAX_HINT_DIRECTORIES = 100
MAX_STEP_RATIO = 1.5
"""A step in the numbering that exceeds the smallest step by more than this factor is a gap."""
_PLACEHOLDER = re.compile(r"%(\d{0,2})d")
_DIGITS = re.compile(r"([0-9]+)")


class _FrameName(NamedTuple):
    """A file name, split for sorting in natural order."""

    tokens: tuple[str | int, ...]
    """The casefolded stem: text at even indexes, and numbers at odd ones."""
    name: str

    @property
    def template(self) -> tuple[str | int, ...]:
        return self.tokens[::2]


@dataclass(frozen=True)
class ImageSequence:
    """The image files of one video.

    Attributes:
        paths: The files, in playback order. There is at least one.
        missing_counts: How many frame numbers are absent before each index in `paths`, if any.
    """

    paths: Sequence[str]
    missing_counts: dict[int, int]


def is_frame_pattern(path: str) -> bool:
    """Return whether `path` is a local pattern such as `frames/%05d.png`, and not a file's name."""
    name = os.path.split(path)[1]
    return (
        len(_PLACEHOLDER.findall(name)) == 1
        and get_suffix(name) in IMAGE_SUFFIXES
        and not is_url(path)
        and not os.path.lexists(path)
    )


def is_image_sequence(path: str) -> bool:
    """Return whether `path` is read as an image sequence when a frame rate is specified."""
    return os.path.isdir(path) or is_frame_pattern(path)


def is_frame_directory(directory: str) -> bool:
    """Return whether `directory` itself holds the frames of one video.

    It must have more images than videos and subdirectories; otherwise they are previews of those.
    """
    try:
        entries = _scan_directory(directory)
    except (OSError, ValueError):
        return False
    other_count = sum(
        get_suffix(entry.name) in VIDEO_SUFFIXES or os.path.isdir(entry) for entry in entries
    )
    return sum(map(_is_image_entry, entries)) > other_count


def has_images(path: str) -> bool:
    """Return whether `path` is a frame pattern, or a directory with images near its root."""
    return is_frame_pattern(path) or any(
        get_suffix(name) in IMAGE_SUFFIXES
        for _, _, names in islice(os.walk(path), MAX_HINT_DIRECTORIES)
        for name in names
    )


def list_frames(path: str) -> ImageSequence:
    """Return the frames in a directory, or those that match a pattern, in natural order.

    Raises:
        VideoError: The directory is unreadable, has no frames, or has two with the same number.
    """
    directory, pattern = os.path.split(path) if is_frame_pattern(path) else (path, "")
    try:
        names = [entry.name for entry in filter(_is_image_entry, _scan_directory(directory or "."))]
    except OSError as error:
        raise VideoError(f"cannot list the directory: {error.strerror}") from error
    if pattern and not (names := _match_pattern(pattern, names)):
        raise VideoError("no image matches the pattern")
    if not names:
        raise VideoError("no video or image found in the directory")
    frames = _drop_unrelated_images(sorted(map(_parse_name, names)))
    names_by_numbers: dict[tuple[str | int, ...], str] = {}
    for frame in frames:
        numbers = frame.tokens[1::2]
        if numbers and (other := names_by_numbers.setdefault(numbers, frame.name)) != frame.name:
            raise VideoError(
                f"{other} and {frame.name} have the same frame number; "
                "select one sequence with a pattern such as %05d.png"
            )
    paths = [os.path.join(directory, frame.name) for frame in frames]
    return ImageSequence(paths, _count_missing_frames(frames))


def _scan_directory(directory: str) -> list[os.DirEntry[str]]:
    """Omit hidden entries, which include the `._` metadata files that macOS writes."""
    with os.scandir(directory) as entries:
        return [entry for entry in entries if not entry.name.startswith(".")]


def _is_image_entry(entry: os.DirEntry[str]) -> bool:
    # A FIFO is excluded because it would block. A broken symlink is reported as a broken frame.
    return get_suffix(entry.name) in IMAGE_SUFFIXES and (
        not os.path.exists(entry) or entry.is_file()
    )


def _match_pattern(pattern: str, names: Sequence[str]) -> list[str]:
    """Match as `printf` formats the number, in any letter case.

    Raises:
        VideoError: The pattern has too few digits, and so matches only the end of a sequence.
    """
    prefix, width, suffix = _PLACEHOLDER.split(pattern)
    digit_count = max(int(width or 1), 1)
    number = rf"(?:[0-9]{{{digit_count}}}|[1-9][0-9]{{{digit_count},}})"
    regex, padded_regex = (
        re.compile(re.escape(prefix) + digits + re.escape(suffix), re.IGNORECASE)
        for digits in (number, rf"0[0-9]{{{digit_count},}}")
    )
    matches = list(filter(regex.fullmatch, names))
    min_length = min(map(len, matches), default=0)
    for name in sorted(filter(padded_regex.fullmatch, names)):
        if len(name) == min_length:
            raise VideoError(f"{name} has more zero padding than the pattern {pattern}")
    return matches


def _parse_name(name: str) -> _FrameName:
    parts = _DIGITS.split(os.path.splitext(name)[0].casefold())
    tokens = (int(part) if index % 2 else part for index, part in enumerate(parts))
    return _FrameName(tuple(tokens), name)


def _drop_unrelated_images(frames: list[_FrameName]) -> list[_FrameName]:
    """Drop names such as `preview.jpg`, if most images form a numbered series and they do not."""
    counts = Counter(frame.template for frame in frames)
    if 2 * max(counts.values()) <= len(frames):
        return frames
    return [frame for frame in frames if counts[frame.template] > 1] or frames


def _count_missing_frames(frames: Sequence[_FrameName]) -> dict[int, int]:
    """Find the gaps in the frame counter, which is the number in the names that changes most."""
    # Each step is the index of a frame, the index of its first changed token, and the change.
    steps: list[tuple[int, int, int]] = []
    for index, (previous, frame) in enumerate(pairwise(frames), 1):
        if previous.template == frame.template:
            changes = (
                (index, token_index, int(new) - int(old))
                for token_index, (old, new) in enumerate(
                    zip(previous.tokens, frame.tokens, strict=True)
                )
                if old != new
            )
            steps += islice(changes, 1)
    if not steps:
        return {}
    ((counter_index, _),) = Counter(token_index for _, token_index, _ in steps).most_common(1)
    by_index = {index: step for index, token_index, step in steps if token_index == counter_index}
    min_step = min(by_index.values())
    return {
        index: round(step / min_step) - 1
        for index, step in by_index.items()
        if step > MAX_STEP_RATIO * min_step
    }
