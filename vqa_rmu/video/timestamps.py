"""Normalizes missing, repeated or discontinuous timestamps to increasing seconds from 0."""

from vqa_rmu.video.limits import MAX_FPS, check_duration, check_frame_rate

TIMESTAMP_TOLERANCE_S = 0.002
"""Matroska and FLV round timestamps to milliseconds."""
MAX_FORWARD_JUMP_S = 10.0
"""In a format that allows splices, a longer jump is a splice and not a pause, as in FFmpeg."""
MAX_BACKWARD_JUMP_S = 1.0
"""A longer jump is a clock reset, and a shorter one is a frame out of order."""
RATE_WINDOW_FRAMES = MAX_FPS // 2


class TimestampNormalizer:
    """Maps the timestamps of consecutive sections onto one timeline."""

    def __init__(self) -> None:
        self._allows_splices = self._is_live = False
        self._origin_s: float | None = None
        """The stream timestamp that maps to time 0."""
        self._last_time_s: float | None = None
        self._frame_interval_s = self._last_frame_interval_s = 0.0
        self._window_start_s, self._window_frame_count = 0.0, 0

    def start_section(self, fps: float, *, allows_splices: bool, is_live: bool) -> None:
        """Make the next frame directly follow the last one, regardless of its timestamp.

        Args:
            fps: The section's nominal frame rate.
            allows_splices: Whether to remove forward jumps longer than `MAX_FORWARD_JUMP_S`.
            is_live: Whether the section is exempt from the duration limit.
        """
        self._allows_splices, self._is_live = allows_splices, is_live
        self._origin_s, self._frame_interval_s = None, 1 / fps

    def reset_after_seek(self, default_origin_s: float) -> None:
        """Accept a jump at the next frame. `default_origin_s` applies if no frame has set one."""
        if self._origin_s is None:
            self._origin_s = default_origin_s
        self._last_time_s = None
        self._window_start_s, self._window_frame_count = 0.0, 0

    def normalize_timestamp(self, timestamp_s: float | None) -> float:
        """Return the time of the next frame, whose stream timestamp is `timestamp_s`.

        Raises:
            VideoError: The duration or the frame rate exceeds its limit.
        """
        last_s = self._last_time_s
        time_s = expected_s = 0.0 if last_s is None else last_s + self._last_frame_interval_s
        if timestamp_s is not None:
            if self._origin_s is None:
                self._origin_s = timestamp_s - expected_s
            time_s = timestamp_s - self._origin_s
        if last_s is not None:
            step_s = time_s - last_s
            is_splice = self._allows_splices and step_s > MAX_FORWARD_JUMP_S
            if is_splice or step_s < -MAX_BACKWARD_JUMP_S:
                self._origin_s = (self._origin_s or 0) + time_s - expected_s
                time_s = expected_s
            elif step_s <= 0:
                time_s = expected_s  # Repeated or reordered: the stream's clock will catch up.
        self._check_limits(time_s)
        self._last_time_s, self._last_frame_interval_s = time_s, self._frame_interval_s
        return time_s

    def _check_limits(self, time_s: float) -> None:
        if not self._is_live:
            check_duration(time_s)
        if self._window_frame_count == RATE_WINDOW_FRAMES:
            if time_s > self._window_start_s:
                check_frame_rate(RATE_WINDOW_FRAMES / (time_s - self._window_start_s))
            self._window_start_s, self._window_frame_count = time_s, 0
        self._window_frame_count += 1
