"""Reads jobs ahead of the dispatch loop, without blocking it on a job that has not arrived."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from threading import Condition, Thread

from vqa_rmu.batch.job import Job


@dataclass(frozen=True)
class JobStream:
    """Marks jobs that arrive over time, as from a queue or a pipe, so that `next` may block."""

    jobs: Iterable[Job]

    def __iter__(self) -> Iterator[Job]:
        return iter(self.jobs)


class JobPrefetcher:
    """Keeps a bounded number of jobs in `queue`. A `JobStream` is read on a separate thread."""

    def __init__(self, jobs: Iterable[Job], size: int, on_arrival: Callable[[], None]) -> None:
        """Prefetch `size` jobs. `on_arrival` is called when a stream yields a job or ends."""
        self.queue = deque[Job]()
        self._jobs, self._size, self._on_arrival = iter(jobs), size, on_arrival
        self._is_stream = isinstance(jobs, JobStream)
        self._is_exhausted = self._is_closed = False
        self._condition = Condition()
        self._error: BaseException | None = None
        if self._is_stream:
            Thread(target=self._read_stream, daemon=True).start()

    def fill_queue(self) -> None:
        """Fill `queue`: immediately, or for a stream as its jobs arrive."""
        if self._is_stream:
            with self._condition:
                self._condition.notify()
        elif not self._is_exhausted:
            try:
                self.queue.extend(islice(self._jobs, self._size - len(self.queue)))
            except Exception as error:  # `has_ended` raises it, after the earlier jobs' results.
                self._error = error
            self._is_exhausted = len(self.queue) < self._size

    def has_ended(self) -> bool:
        """Return whether every job has been taken. If so, re-raise any error in reading them."""
        has_ended = self._is_exhausted and not self.queue
        if has_ended and self._error:
            raise self._error
        return has_ended

    def close(self) -> None:
        with self._condition:
            self._is_closed = True
            self._condition.notify()

    def _read_stream(self) -> None:
        try:
            while True:
                with self._condition:
                    self._condition.wait_for(
                        lambda: self._is_closed or len(self.queue) < self._size
                    )
                if self._is_closed or (job := next(self._jobs, None)) is None:
                    break
                self.queue.append(job)
                self._on_arrival()
        except BaseException as error:
            self._error = error
        self._is_exhausted = True
        self._on_arrival()
