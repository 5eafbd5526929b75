"""Where, and in which format, `score` writes its records."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from vqa_rmu.errors import UsageError
from vqa_rmu.output.formats import infer_format
from vqa_rmu.output.reader import get_journal_path


@dataclass(frozen=True)
class Destination:
    """The output of a `score` run.

    Attributes:
        path: The results file, or None for standard output.
        format: `text`, `csv`, `json`, `jsonl` or `parquet`.
        is_resumed: Whether `--resume` was given and there is an earlier run to continue.
    """

    path: Path | None
    format: str
    is_resumed: bool = False

    @classmethod
    def from_options(cls, path: Path | None, output_format: str | None, *, resume: bool) -> Self:
        """Combine `-o`, `--format` and `--resume`, or raise UsageError if they conflict."""
        destination = cls(path, output_format or (infer_format(path) if path else "text"))
        if resume and destination.format == "text":
            raise UsageError("--resume needs CSV, JSON, JSON Lines or Parquet, not text")
        is_stream = path is None or (path.exists() and not path.is_file())
        if destination.format == "parquet" and is_stream:
            raise UsageError("Parquet needs a regular file: give -o scores.parquet")
        return replace(destination, is_resumed=resume and any(map(Path.is_file, destination.files)))

    @property
    def files(self) -> list[Path]:
        """The files that the run writes records to."""
        if self.path is None:
            return []
        return [self.path, get_journal_path(self.path)] if self.format == "parquet" else [self.path]

    @property
    def is_in_other_directory(self) -> bool:
        """Whether there is a results file, and it is not in the working directory."""
        return self.path is not None and self.path.parent.resolve() != Path.cwd()

    def check_outside(self, directory: Path) -> None:
        """Raise UsageError if a later run would read the output as a part of `directory`."""
        is_parquet = self.path and self.path.suffix.lower() == ".parquet"
        if self.path and is_parquet and self.path.resolve().is_relative_to(directory.resolve()):
            raise UsageError(f"{self.path} would be an input in {directory}; write it elsewhere")
