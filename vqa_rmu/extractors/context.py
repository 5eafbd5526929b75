"""A frame, its position in the sampling schedule, and a cache of the images derived from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np

from vqa_rmu.detection.frame_stats import FrameStats
from vqa_rmu.types import Plane
from vqa_rmu.video.frame import Frame

Derived = TypeVar("Derived")


def get_second_index(time_s: float) -> int:
    """Return the index of the second that contains `time_s`."""
    return int(time_s + 0.0015)  # Some containers round timestamps to the millisecond.


@dataclass(eq=False, slots=True)
class FrameContext:
    """What a feature extractor receives for each frame."""

    source: Frame
    """The frame before scaling."""
    index: int = 0
    """Frames since the last discontinuity: the start, a blank interval, a cut or a size change."""
    time_s: float = 0.0
    """Seconds since the first measured frame."""
    window: int = 0
    """The index of the TLVQM window: about one second, and an even number of frames."""
    is_sampled: bool = True
    """Whether this is the one frame of its second that spatial features measure."""
    motion_stride: int = 1
    """An extractor that pools triples may measure only one in `motion_stride`."""
    is_sparse: bool = False
    """Whether such an extractor may measure fewer still: at most two triples in eight."""
    allows_reuse: bool = False
    """Whether the vision network may repeat its result for a similar, recent frame."""
    stats: FrameStats | None = None
    """The detection statistics, if the configuration needs them."""
    scale: float = 1.0
    """The scale factor from `source` to `frame`."""
    enlargement: float = 1.0
    """The part of `scale` that is due to `PreprocessingConfig.enlarge_small`."""
    has_chroma: bool = True
    """False for the result of `drop_chroma`."""
    _results: dict[object, Any] = field(default_factory=dict)
    _locks: dict[object, Lock] = field(default_factory=dict)

    @property
    def frame(self) -> Frame:
        """`source` scaled by `scale`, computed on first access."""
        return self.source if self.scale == 1 else self.derive(_resize_source)

    @property
    def luma(self) -> Plane:
        return self.frame.luma

    @property
    def second(self) -> int:
        return get_second_index(self.time_s)

    def drop_chroma(self) -> "FrameContext":
        """Return a gray copy. It releases the decoded frame, 3 times its size at 10 bits."""
        if not self.has_chroma:
            return self
        luma, time_s, matrix = self.source.luma, self.source.time_s, self.source.matrix
        shape = len(luma) // 2, luma.shape[1] // 2
        gray = Frame(luma, lambda: (np.full(shape, 128, np.uint8),) * 2, time_s, matrix)
        return replace(self, source=gray, has_chroma=False, _results={}, _locks={})

    def derive(self, compute: Callable[["FrameContext"], Derived]) -> Derived:
        """Return `compute(self)`, evaluated once for all extractors and threads."""
        with self._locks.setdefault(compute, Lock()):
            if compute not in self._results:
                self._results[compute] = compute(self)
        return cast(Derived, self._results[compute])


def _resize_source(context: FrameContext) -> Frame:
    return context.source.resize(context.scale)
