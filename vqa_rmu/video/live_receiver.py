"""Decodes a live source on a background thread."""

from dataclasses import dataclass
from queue import Empty, Full, Queue
from threading import Event, Thread

from vqa_rmu.errors import VideoError
from vqa_rmu.sources.losses import LossKind
from vqa_rmu.video.frame import Frame
from vqa_rmu.video.live import LiveSource
from vqa_rmu.video.reader import FrameReader

QUEUE_CAPACITY = 12
STOP_POLL_INTERVAL_S = 0.2


@dataclass(frozen=True)
class ReceivedFrame:
    """A decoded frame, and the state of the reader when it was decoded."""

    frame: Frame
    end_s: float
    """The end of the frame's display time. Timestamps continue across reconnections."""
    fps: float
    video_kbps: float
    """The mean bitrate since the start of the source."""


class FrameReceiver:
    """Decodes `source` into a bounded queue, from construction until it ends or `stop` is set."""

    def __init__(self, source: LiveSource, stop: Event) -> None:
        self.source = source
        self.audio_only_s = 0.0, 0.0
        """Seconds of audio before the first frame and after the last. Set when the source ends."""
        self._stop = stop
        self._queue: Queue[ReceivedFrame] = Queue(QUEUE_CAPACITY)
        self._unexpected_error: BaseException | None = None
        self._error_message = ""
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_full(self) -> bool:
        """Whether the queue is at or near capacity, so that the consumer is the bottleneck."""
        return self._queue.qsize() >= QUEUE_CAPACITY - 2

    @property
    def has_ended(self) -> bool:
        """Whether every frame has been consumed. Re-raises the thread's unexpected exception."""
        has_ended = not self._thread.is_alive() and self._queue.empty()
        if has_ended and self._unexpected_error:
            raise self._unexpected_error
        return has_ended

    def get_frame(self, timeout_s: float) -> ReceivedFrame | None:
        """Return the next frame, or None if none arrives within `timeout_s`."""
        try:
            return self._queue.get(timeout=timeout_s)
        except Empty:
            return None

    def explain_no_frames(self) -> str:
        """Return the most specific known reason why the source has produced no frame."""
        losses = self.source.losses
        return (
            self._error_message
            or self.source.connection_error
            or losses.get_cause(LossKind.SECTION)
            or losses.format_summary()
            or "no frame was received"
        )

    def _run(self) -> None:
        try:
            with self.source.open_reader() as reader:
                self._enqueue_frames(reader)
        except (VideoError, OSError) as error:
            if not self._stop.is_set():
                self._error_message = getattr(error, "strerror", None) or str(error)
                self.source.losses.record_loss(LossKind.SECTION, self._error_message)
        except BaseException as error:
            self._unexpected_error = error

    def _enqueue_frames(self, reader: FrameReader) -> None:
        for frame in reader.iter_frames():
            received = ReceivedFrame(frame, reader.end_s, reader.nominal_fps, reader.video_kbps)
            while True:
                try:
                    self._queue.put(received, timeout=STOP_POLL_INTERVAL_S)
                    break
                except Full:
                    if self._stop.is_set():
                        return
        self.audio_only_s = reader.get_audio_only_s()
