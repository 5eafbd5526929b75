"""The log of unreadable data that `score`, `compare` and `watch` share."""

import math
from enum import Enum


class LossKind(Enum):
    """A kind of data loss. Each value is the template of its message."""

    SEGMENT = "{count} of {segment_count} segments are missing; {cause}"
    PLAYLIST = "the playlist could not be reloaded: {cause}"
    SECTION = "{count} of its sections could not be read: {cause}"
    TRUNCATION = "the file is truncated: {cause}"
    NUMBERING_GAP = "{count} of its frames are missing: the numbering has a gap {cause}"
    IMAGE = "{count} of its frames could not be read: {cause}"
    SIZE_CHANGE = "the frame size changes {cause}"


ERRORS_PER_TRUNCATION = 2
"""A truncation corrupts one packet, and the frame in it. Those errors are not reported again."""


class LossLog:
    """Accumulates the data losses of one input. One thread writes; any thread may read.

    Attributes:
        segment_count: The number of playlist segments expected so far, including missing ones.
        frame_count: The number of frames decoded so far.
        duration_s: The end time of the latest frame.
        decode_error_count: The number of decoding errors so far.
        latest_message: Describes the most recent loss, for live status output.
    """

    def __init__(self) -> None:
        self.segment_count = 0
        self.frame_count = 0
        self.duration_s = 0.0
        self.decode_error_count = 0
        self.latest_message = ""
        self._first_decode_error_s = math.inf
        self._entries: dict[LossKind, tuple[int, str]] = {}

    def record_loss(self, kind: LossKind, cause: str, count: int = 1) -> None:
        """Record `count` losses of `kind`. The summary quotes the first `cause` of each kind."""
        earlier_count, first_cause = self._entries.get(kind, (0, cause))
        self._entries[kind] = earlier_count + count, first_cause
        self.latest_message = self._format_loss(kind, earlier_count + count, cause)

    def record_decode_errors(self, count: int) -> None:
        """Record `count` decoding errors at the current `duration_s`."""
        self.decode_error_count += count
        self._first_decode_error_s = min(self._first_decode_error_s, self.duration_s)

    def discard_loss(self, kind: LossKind) -> None:
        """Remove the losses of `kind`, after a recovery that lost no data."""
        if self._entries.pop(kind, None):
            self.latest_message = ""

    def get_cause(self, kind: LossKind) -> str:
        """Return the first cause recorded for `kind`; empty if there is none."""
        return self._entries.get(kind, (0, ""))[1]

    def format_summary(self) -> str:
        """Return a description of all losses. Unless it is empty, the record is `partial`."""
        entries = self._entries.copy()
        messages = [self._format_loss(kind, *entries[kind]) for kind in LossKind if kind in entries]
        if self.decode_error_count > ERRORS_PER_TRUNCATION * (LossKind.TRUNCATION in entries):
            messages.append(
                f"the file is damaged from {self._first_decode_error_s:.1f} s: read "
                f"{self.frame_count} frames over {self.duration_s:.1f} s, with "
                f"{self.decode_error_count} decoding errors"
            )
        return "; ".join(messages)

    def _format_loss(self, kind: LossKind, count: int, cause: str) -> str:
        return kind.value.format(count=count, segment_count=self.segment_count, cause=cause)
