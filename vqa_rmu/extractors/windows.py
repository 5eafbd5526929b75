"""The schedule of the motion features: overlapping triples of frames, pooled by window."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from vqa_rmu.extractors.context import FrameContext
from vqa_rmu.extractors.executor import BoundedExecutor
from vqa_rmu.types import FloatArray
from vqa_rmu.video.frame import Frame

RUN_LENGTH = 4
"""Triples are skipped in runs. Those of a run share frames, and a run cannot alias with judder."""
SPARSE_RUN_LENGTH = 2

_PooledRow = FloatArray | Callable[[], FloatArray]


@dataclass(frozen=True, eq=False)
class Triple:
    """The pending measurement of three consecutive frames."""

    values: Future[FloatArray]
    middle_frame: Frame | None


def stack_results(triples: Sequence[Triple]) -> FloatArray:
    """Wait for the values of `triples`, and stack them along a new first axis."""
    return np.stack([triple.values.result() for triple in triples])


class WindowExtractor:
    """Measures triples of frames, and pools each window's into a row.

    Triple t is frames 2t to 2t + 2. A window includes the first triple of the next window.

    Args:
        measure: Returns the values of one triple.
        pool: Returns the row of one window. Called in order, one window at a time. It may return
            a function that computes the row, for slow work that need not block the next window.
        executor: Runs `measure` and `pool`.
        keep_frames: Set `Triple.middle_frame`.
        allow_skipping: Skip triples as `FrameContext.motion_stride` and `is_sparse` permit.
        luma_only: Drop the chroma of the frames that wait in `executor`, to save memory.
    """

    def __init__(
        self,
        measure: Callable[[FrameContext, FrameContext, FrameContext], FloatArray],
        pool: Callable[[Sequence[Triple]], _PooledRow],
        executor: BoundedExecutor,
        *,
        keep_frames: bool = False,
        allow_skipping: bool = False,
        luma_only: bool = False,
    ) -> None:
        self._measure, self._pool, self._executor = measure, pool, executor
        self._keep_frames = keep_frames
        self._allow_skipping = allow_skipping
        self._luma_only = luma_only
        self._frames: list[FrameContext] = []
        self._window, self._triple_index = 0, -1
        self._triples: list[Triple] = []
        self._rows: dict[int, Future[FloatArray]] = {}
        self._last_pooled: Future[_PooledRow] | None = None

    def add_frame(self, context: FrameContext) -> None:
        self._frames = [*self._frames, context] if context.index else [context]
        if len(self._frames) < 3:
            return
        frames, self._frames = self._frames, [context]
        window = frames[0].window
        self._triple_index = 0 if window > self._window else self._triple_index + 1
        if self._allow_skipping and self._is_skipped(context):
            return
        if self._luma_only:
            frames = [frame.drop_chroma() for frame in frames]
            self._frames = frames[-1:]  # The next triple reuses its derived images.
        triple = self._submit_triple(*frames)
        if window > self._window and self._triples:
            self._triples.append(triple)
            self._close_window()
        self._window = window
        self._triples.append(triple)

    def pop_row(self, second: int, is_last: bool) -> FloatArray | None:
        if self._triples and self._window <= second:
            self._close_window()
        if second not in self._rows and (is_last or self._last_pooled is None):
            # Too few frames for motion: one frame, repeated, gives the no-motion values.
            self._window, self._triples = second, [self._submit_triple(*self._frames[-1:] * 3)]
            self._close_window()
        return self._rows.pop(second).result() if second in self._rows else None

    def _is_skipped(self, context: FrameContext) -> bool:
        kept_count, stride = RUN_LENGTH, context.motion_stride
        if context.is_sparse:
            kept_count, stride = SPARSE_RUN_LENGTH, max(stride, 2)
        return self._triple_index % (RUN_LENGTH * stride) >= kept_count

    def _submit_triple(
        self, before: FrameContext, middle: FrameContext, after: FrameContext
    ) -> Triple:
        values = self._executor.submit(self._measure, before, middle, after)
        return Triple(values, middle.frame if self._keep_frames else None)

    def _close_window(self) -> None:
        triples, previous, self._triples = self._triples, self._last_pooled, []

        def pool_in_order() -> _PooledRow:
            if previous is not None:
                previous.result()
            return self._pool(triples)

        def resolve_row() -> FloatArray:
            row = pooled.result()
            return row() if callable(row) else row

        pooled = self._last_pooled = self._executor.submit(pool_in_order)
        self._rows[self._window] = self._executor.submit(resolve_row)
