"""The public settings and progress callbacks of a batch."""

from dataclasses import dataclass

from vqa_rmu.arguments import parse_count, parse_float, require_type, set_fields
from vqa_rmu.errors import UsageError


@dataclass(frozen=True)
class Batch:
    """How and where many videos are analyzed.

    Attributes:
        jobs: The number of videos to analyze concurrently. The default depends on the available
            CPUs and memory.
        scheduler: The address of a Dask scheduler to use instead of local workers.
        timeout_s: The longest time that a decoder may produce no frame. The total time for a
            video is not limited.

    Raises:
        UsageError: A value has the wrong type or is out of range.
    """

    jobs: int | None = None
    scheduler: str | None = None
    timeout_s: float = 30.0

    def __post_init__(self) -> None:
        if self.jobs is not None:
            set_fields(self, jobs=parse_count("jobs", self.jobs))
        if self.scheduler is not None:
            require_type("scheduler", self.scheduler, str)
        set_fields(self, timeout_s=parse_float("timeout_s", self.timeout_s))
        if not self.timeout_s >= 1:
            raise UsageError(f"timeout_s must be at least 1, got {self.timeout_s:g}")


class Watcher:
    """Progress callbacks for a subclass to override. By default they do nothing."""

    def begin(self, task: str, total: int) -> None:
        """Called when the stage named `task` starts. `total` is its item count, or 0 if unknown."""

    def advance(self) -> None:
        """Called when one item is finished."""

    def under_way(self, amount: float) -> None:
        """Called with the sum of the completed fractions of the running items."""

    def compiling(self) -> None:
        """Called whenever a worker compiles a kernel."""

    def note(self, message: str) -> None:
        """Called with a message for the user."""
