"""Scores a live source in real time: a gap in arrivals is a stall, and lag is met by skipping."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from threading import Event

from vqa_rmu.analysis.result import TIMESTAMP_TOLERANCE_S
from vqa_rmu.errors import VideoError
from vqa_rmu.extractors.checkpoint import prefetch_checkpoint
from vqa_rmu.extractors.warm_up import compile_kernels
from vqa_rmu.model.inference import Predictor
from vqa_rmu.redaction import redact
from vqa_rmu.scoring.alarms import AlarmEvent, AlarmTracker
from vqa_rmu.scoring.builder import RecordContext, build_record
from vqa_rmu.scoring.gates import Gates
from vqa_rmu.scoring.record import Score
from vqa_rmu.scoring.stream import LiveSecond, StreamScorer
from vqa_rmu.sources.losses import LossKind
from vqa_rmu.video.live import LiveSource, create_live_source
from vqa_rmu.video.live_receiver import FrameReceiver, ReceivedFrame
from vqa_rmu.video.options import ReadOptions, ReadSpec

STALL_TIMEOUT_S = 1.2
"""A player's buffer hides a shorter gap between frames."""
FIRST_FRAME_TIMEOUT_S = 30.0
MAX_LAG_S = 1.5
"""Frames are skipped once scoring is this far behind real time."""
MIN_SKIP_S = 1.2
MIN_SKIP_SPACING_S = 1.5
"""The analyzed time between two skips: enough for the features of a whole second."""
SUMMARY_WINDOW_S = 600
POLL_INTERVAL_S = 0.1


@dataclass(frozen=True)
class Notice:
    """A diagnostic for the user, such as a reconnection."""

    text: str


MonitorEvent = LiveSecond | AlarmEvent | Notice | Score


class StreamMonitor:
    """Follows one live source until it ends, `stop` is set, or `timeout_s` passes.

    Args:
        source: A URL, a path, or `-` for standard input.
        predictor: The model, on its device.
        read: The read options, of which `duration_s` and `display` apply.
        gates: The rules that raise alarms.
        stop: Ends the monitor when set. The monitor sets it when it ends.
        timeout_s: The longest wait for a frame, or None to wait indefinitely after the first.

    Raises:
        UsageError: A gate names a cause that the model does not.
    """

    def __init__(
        self,
        source: str,
        predictor: Predictor,
        read: ReadOptions,
        gates: Gates,
        stop: Event,
        timeout_s: float | None = None,
    ) -> None:
        gates.check_model(predictor.model)
        self._source, self._predictor, self._read = source, predictor, read
        self._stop, self._timeout_s = stop, timeout_s
        self._context = RecordContext(redact(source), ReadSpec(read), gates)
        self._alarms = AlarmTracker(gates)
        self._reported_error = self._reported_loss = ""
        self._frame_period_s = self._video_kbps = 0.0
        # Times on the stream's timeline.
        self._timestamp_offset_s = 0.0
        self._received_until_s = self._skip_until_s = -math.inf
        # Times on the monotonic clock. The origin is when the stream started, were no frame late.
        self._last_arrival_clock_s = self._origin_clock_s = math.inf

    def iter_events(self) -> Iterator[MonitorEvent]:
        """Yield events as they happen. The last is the record of the whole stream."""
        model = self._predictor.model
        prefetch_checkpoint(model.feature_sets)
        compile_kernels(model.create_analysis_config())
        try:
            source = create_live_source(self._source, self._stop, self._read.fps)
            receiver = FrameReceiver(source, self._stop)
            first_frame = self._wait_for_first_frame(receiver)
            scorer = StreamScorer(self._predictor, first_frame.fps, self._read, SUMMARY_WINDOW_S)
            yield from self._add_alarms(self._follow_source(receiver, scorer, first_frame), scorer)
            last_seconds, fields = scorer.finish(
                audio_only_s=receiver.audio_only_s if receiver.has_ended else (0, 0),
                damage=receiver.source.losses.format_summary(),
                video_kbps=self._video_kbps,
            )
            yield from self._add_alarms(last_seconds, scorer)
        except VideoError as error:
            fields = {"status": "error", "message": str(error)}
        finally:
            self._stop.set()
        yield build_record(fields, model, self._context, alarms=self._alarms.first_failures)

    def _add_alarms(
        self, events: Iterable[LiveSecond | Notice], scorer: StreamScorer
    ) -> Iterator[MonitorEvent]:
        """Yield `events`, each second followed by the alarms that start or end with it."""
        for event in events:
            yield event
            if isinstance(event, LiveSecond) and not event.skipped:
                fields = scorer.summarize_second(event)
                score = build_record(fields, self._predictor.model, RecordContext(""))
                yield from self._alarms.add_second(event.t, score)

    def _wait_for_first_frame(self, receiver: FrameReceiver) -> ReceivedFrame:
        deadline = time.monotonic() + (self._timeout_s or FIRST_FRAME_TIMEOUT_S)
        while not (received := receiver.get_frame(POLL_INTERVAL_S)):
            if receiver.has_ended or self._stop.is_set() or time.monotonic() > deadline:
                raise VideoError(receiver.explain_no_frames())
        return received

    def _follow_source(
        self, receiver: FrameReceiver, scorer: StreamScorer, received: ReceivedFrame | None
    ) -> Iterator[LiveSecond | Notice]:
        source, duration_s = receiver.source, self._read.duration_s or math.inf
        while scorer.end_s < duration_s - TIMESTAMP_TOLERANCE_S and not self._stop.is_set():
            if received:
                yield from self._process_frame(received, receiver, scorer)
            elif receiver.has_ended:
                return
            elif source.can_block:
                stalled_s = time.monotonic() - self._last_arrival_clock_s - source.expected_gap_s
                if stalled_s > (self._timeout_s or math.inf):
                    if not source.is_live:
                        message = f"no data for {self._timeout_s:g} s"
                        source.losses.record_loss(LossKind.TRUNCATION, message)
                    return
                if source.is_live and stalled_s > max(STALL_TIMEOUT_S, 3 * self._frame_period_s):
                    yield from scorer.record_stall(self._received_until_s + stalled_s)
                    self._origin_clock_s = math.inf
            yield from self._report_errors(source)
            received = receiver.get_frame(POLL_INTERVAL_S)

    def _process_frame(
        self, received: ReceivedFrame, receiver: FrameReceiver, scorer: StreamScorer
    ) -> Iterator[LiveSecond | Notice]:
        if scorer.end_s > self._received_until_s > 0:
            # After a stall, the sender's timestamps may continue as if there had been none.
            self._timestamp_offset_s = max(
                self._timestamp_offset_s, scorer.end_s - received.frame.time_s
            )
            yield from scorer.record_stall(received.frame.time_s + self._timestamp_offset_s)
        time_s = received.frame.time_s + self._timestamp_offset_s
        end_s = received.end_s + self._timestamp_offset_s

        now_s = time.monotonic()
        self._origin_clock_s = min(self._origin_clock_s, now_s - time_s)
        lag_s = now_s - time_s - self._origin_clock_s - receiver.source.expected_gap_s
        if not receiver.is_full:  # The lag is the sender's, so skipping would not reduce it.
            self._origin_clock_s += max(lag_s, 0)
        elif (
            receiver.source.allows_skipping
            and lag_s > MAX_LAG_S
            and time_s > self._skip_until_s + MIN_SKIP_SPACING_S
        ):
            self._skip_until_s = time_s + max(lag_s, MIN_SKIP_S)
            yield Notice(f"fell {lag_s:.1f} s behind; skipping ahead")

        if time_s < self._skip_until_s:
            scorer.record_skip(end_s)
        else:
            yield from scorer.add_frame(replace(received.frame, time_s=time_s), end_s)
        self._frame_period_s, self._video_kbps = 1 / received.fps, received.video_kbps
        self._last_arrival_clock_s, self._received_until_s = time.monotonic(), scorer.end_s

    def _report_errors(self, source: LiveSource) -> Iterator[Notice]:
        """Yield a notice for a connection error or a loss, unless it was the last one reported."""
        error, loss = source.connection_error, source.losses.latest_message
        if error and error != self._reported_error:
            yield Notice(f"{error}; trying again")
        if loss and loss != self._reported_loss:
            yield Notice(loss)
        self._reported_error, self._reported_loss = error, loss
