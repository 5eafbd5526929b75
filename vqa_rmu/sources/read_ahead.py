"""Buffers a pipe or an HTTP body ahead of the decoder, to detect whether it is live."""

from collections.abc import Iterator
from contextlib import ExitStack
from queue import SimpleQueue
from threading import Event, Thread

from vqa_rmu.errors import VideoError

MAX_BACKLOG_BYTES = 64 << 20
POLL_INTERVAL_S = 0.05


class ReadAhead:
    """Reads up to `MAX_BACKLOG_BYTES` ahead of the consumer, on a background thread.

    Args:
        chunks: The data.
        cleanup: Owns the file behind `chunks`. The background thread closes it, because closing a
            file from another thread would block until a pending read returns.
    """

    def __init__(self, chunks: Iterator[bytes], cleanup: ExitStack) -> None:
        self.error: Exception | None = None
        """Why the data ended early. Set when `iter_chunks` reaches that point."""
        self.is_complete = False
        """Whether `iter_chunks` has reached the end of the data without an error."""
        self._queue: SimpleQueue[bytes | Exception | None] = SimpleQueue()
        self._received_bytes = self._consumed_bytes = 0
        self._has_received_all, self._is_closed = False, Event()
        Thread(target=self._receive_chunks, args=(chunks, cleanup), daemon=True).start()

    @property
    def is_ahead_of_real_time(self) -> bool:
        """Whether the data has ended, or the backlog is larger than a live sender could cause."""
        return self._has_received_all or self._backlog_bytes > MAX_BACKLOG_BYTES / 2

    @property
    def _backlog_bytes(self) -> int:
        return self._received_bytes - self._consumed_bytes

    def iter_chunks(self) -> Iterator[bytes]:
        """Yield the data. A read error ends the iteration and is stored in `error`."""
        while isinstance(item := self._queue.get(), bytes):
            self._consumed_bytes += len(item)
            yield item
        self.error, self.is_complete = item, item is None

    def close(self) -> None:
        """Signal the background thread to stop after its current read."""
        self._is_closed.set()

    def _receive_chunks(self, chunks: Iterator[bytes], cleanup: ExitStack) -> None:
        read_error = None
        try:
            with cleanup:
                for chunk in chunks:
                    self._received_bytes += len(chunk)
                    self._queue.put(chunk)
                    while self._backlog_bytes > MAX_BACKLOG_BYTES:
                        if self._is_closed.wait(POLL_INTERVAL_S):
                            break
                    if self._is_closed.is_set():
                        return
        except (VideoError, OSError) as error:
            read_error = error
        finally:
            self._has_received_all = True
            self._queue.put(read_error)
