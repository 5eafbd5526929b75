"""The interface between the pipeline and the feature sets."""

from collections.abc import Callable, Sequence, Set
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.types import FloatArray


class FeatureExtractor(Protocol):
    """Consumes the frames of one video, and produces some of the columns of each second."""

    def add_frame(self, context: FrameContext, /) -> None:
        """Consume the next frame. Submit expensive pixel processing to the executor."""

    def pop_row(self, second: int, is_last: bool, /) -> FloatArray | None:
        """Remove and return the values of `second`.

        Called for each second in order, after four later frames or at the end of the video.

        Args:
            second: The index of the second, from the first measured frame.
            is_last: Whether it is the video's last second, which needs its own values even if it
                has few frames.

        Returns:
            A finite value for each column of the group, or None to repeat the previous row.
        """


@dataclass(frozen=True, eq=False)
class FeatureGroup:
    """Columns that are computed together. Feature sets share a group by listing the same object."""

    columns: tuple[str, ...]
    create_extractor: Callable[[Set[str], BoundedExecutor], FeatureExtractor]
    """Creates the extractor for one video, given the requested columns. Others may be left 0."""


class SampledFrameExtractor:
    """Applies `measure` to the sampled frame of each second."""

    def __init__(
        self, measure: Callable[[FrameContext], FloatArray], executor: BoundedExecutor
    ) -> None:
        self._measure, self._executor = measure, executor
        self._rows: dict[int, Future[FloatArray]] = {}

    def submit_frame(self, context: FrameContext) -> Future[FloatArray]:
        """Start measuring `context`, whether or not it is a sampled frame."""
        return self._executor.submit(self._measure, context)

    def submit_sampled_frame(self, context: FrameContext) -> Future[FloatArray]:
        """Return the pending row of the second that `context` represents."""
        return self.submit_frame(context)

    def add_frame(self, context: FrameContext) -> None:
        if context.is_sampled:
            self._rows[context.second] = self.submit_sampled_frame(context)

    def pop_row(self, second: int, is_last: bool) -> FloatArray | None:
        return self._rows.pop(second).result() if second in self._rows else None


def create_sampled_frame_group(
    columns: Sequence[str], measure: Callable[[FrameContext], FloatArray]
) -> FeatureGroup:
    """Create a group whose `columns` are the result of `measure` on one frame per second."""
    return FeatureGroup(
        tuple(columns), lambda _, executor: SampledFrameExtractor(measure, executor)
    )
