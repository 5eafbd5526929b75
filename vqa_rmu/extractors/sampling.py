"""Assigns each frame to a second and a TLVQM window, and selects each second's sampled frame.

The published schedules count frames at an integer rate, so they drift from the timestamps: at
25 fps a window is 24 frames. They are followed until the drift approaches half a second, which
covers the rated clips. After that, or if the frame rate varies, the timestamps are used.
"""

from vqa_rmu.extractors.context import FrameContext, get_second_index

MAX_DRIFT_S = 0.42


class _FrameClock:
    """Derives time from the frame index, until that first drifts too far from the timestamp."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._is_in_sync = True

    def compute_time_s(self, frame_index: int, timestamp_s: float) -> float:
        drift_s = abs(frame_index / self._rate - timestamp_s)
        self._is_in_sync &= drift_s <= min(MAX_DRIFT_S, 1 / self._rate + 0.08 * timestamp_s)
        return frame_index / self._rate if self._is_in_sync else timestamp_s


class FrameSampler:
    """Sets `time_s`, `index`, `window` and `is_sampled` of each frame, for a nominal `fps`.

    Its output is delayed by one frame, to know which frame is the last of its second.
    """

    def __init__(self, fps: float) -> None:
        rate = max(int(fps + 0.5), 1)
        half_rate = max(rate // 2, 1)
        self._sample_clock, self._window_clock = _FrameClock(rate), _FrameClock(2 * half_rate)
        self._sample_offset_s = (half_rate - 1.25) / rate
        self._frame_count = 0
        self._last_sampled_second = -1
        self._pending: FrameContext | None = None
        self.origin_s = 0.0
        """The timestamp of the first frame."""

    def add_frame(self, context: FrameContext, is_discontinuous: bool) -> FrameContext | None:
        """Schedule `context`, and return the previous frame, whose schedule is now final.

        `is_discontinuous` restarts `context.index`, so that no motion is measured into this frame.
        """
        previous, frame = self._pending, context.source
        if previous is None:
            self.origin_s = frame.time_s
        time_s = context.time_s = frame.time_s - self.origin_s
        context.is_sampled = False
        window_time_s = self._window_clock.compute_time_s(self._frame_count, time_s)
        context.window = get_second_index(window_time_s)
        if previous is not None:
            context.window = max(context.window, previous.window)
            if not is_discontinuous and previous.source.luma.shape == frame.luma.shape:
                context.index = previous.index + 1
            if context.second > previous.second:
                self._ensure_sampled(previous)
        sample_time_s = self._sample_clock.compute_time_s(self._frame_count, time_s)
        if sample_time_s - context.second >= self._sample_offset_s:
            self._ensure_sampled(context)
        self._frame_count += 1
        self._pending = context
        return previous

    def finish(self) -> FrameContext | None:
        """Return the last frame, or None if there were no frames."""
        if self._pending is not None:
            self._ensure_sampled(self._pending)
        return self._pending

    def _ensure_sampled(self, context: FrameContext) -> None:
        """Select `context`, unless its second already has a sampled frame."""
        if context.second > self._last_sampled_second:
            context.is_sampled = True
            self._last_sampled_second = context.second
