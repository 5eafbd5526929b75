"""Runs kernels concurrently with the decoder, with backpressure to bound the queued frames."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Semaphore
from typing import Any, TypeVar

Result = TypeVar("Result")


class BoundedExecutor:
    """A thread pool with a bounded FIFO queue. A task may wait for any task submitted before it.

    Args:
        thread_count: The size of the pool. With 1, tasks run in the caller's thread.
        device: Where the networks run: see `AnalysisConfig.device`.
    """

    def __init__(self, thread_count: int = 1, device: str = "cpu") -> None:
        self.device = device
        self._pool = ThreadPoolExecutor(thread_count) if thread_count > 1 else None
        self._free_slots = Semaphore(thread_count + 2)
        self.lag_s = 0 if self._pool is None else 2
        """Seconds of video by which to defer reading results, to avoid blocking the decoder."""

    def submit(self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Schedule `task(*arguments)`. Blocks while the queue is full."""
        if self._pool is None:
            future: Future[Result] = Future()
            future.set_result(task(*arguments))
            return future
        self._free_slots.acquire()
        future = self._pool.submit(task, *arguments)
        future.add_done_callback(lambda _: self._free_slots.release())
        return future

    def close(self) -> None:
        """Cancel the queued tasks and wait for the running ones."""
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
