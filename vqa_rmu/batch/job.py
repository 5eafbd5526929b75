"""The one type for an input, from the moment that it is named until it has a record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from vqa_rmu.video.options import ReadOptions

STDIN_PATH = "-"


@dataclass(frozen=True, eq=False)
class Job:
    """One video to analyze.

    Attributes:
        path: The path or URL as it was given, or a label for content that has neither.
        read: Overrides the batch's read options.
        columns: The cells of the job's manifest row.
        error_message: Why the video cannot be analyzed, if that is known in advance.
        write_content: Writes the video to a file, for content that a worker cannot open by
            `path`. It may return a string that describes missing data. It is valid only until
            the next job is requested from the same iterator.
        fingerprint: The fingerprint of the content, if it is known in advance.
        embedded_row_index: The index of the manifest row that embeds the video's bytes.
        temp_path: The temporary copy of the content, once `TempFileStore` has made one.
        damage: Describes the data that is missing from that copy.
    """

    path: str
    read: ReadOptions | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    error_message: str = ""
    write_content: Callable[[BinaryIO], object] | None = None
    fingerprint: str | None = None
    embedded_row_index: int | None = None
    temp_path: str | None = None
    damage: str = ""

    @property
    def source_path(self) -> str:
        """The path or URL that the analyzer opens."""
        return self.temp_path or self.path
