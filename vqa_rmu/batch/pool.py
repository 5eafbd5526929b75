"""Analyzes videos in worker processes, so that a crash or a hang fails only one video."""

import math
import time
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.batch.dispatch import JobResult
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.process import WorkerProcess, acquire_worker
from vqa_rmu.batch.resources import MAX_THREADS, get_cpu_count, get_default_worker_count
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.batch.worker import CACHE_MISS, COMPILING, FETCHING, HEARTBEAT_INTERVAL_S
from vqa_rmu.errors import VideoError, VqaError

STARTUP_GRACE_S = 120
"""Added to the timeout until a worker's first message, as its libraries may be on a slow disk."""
MAX_COMPILING_WORKERS = 4
"""More would not shorten the first run, which then waits for its slowest feature group."""


@dataclass
class _WorkerState:
    """The state of a worker that is running `job`."""

    job: Job
    config: AnalysisConfig
    thread_count: int
    is_retry: bool = False
    is_fetching: bool = False
    progress: float = 0.0
    unresponsive_s: float = 0.0


class WorkerPool:
    """An `Executor` that starts worker processes on demand, and gives each one job at a time."""

    def __init__(self, batch: Batch, watcher: Watcher, cpu_count: int | None = None) -> None:
        """The workers share `cpu_count` CPUs, by default all that are available."""
        self.capacity = batch.jobs or get_default_worker_count()
        self.prefetch_count = self.capacity + 1
        self._cpu_count = cpu_count or get_cpu_count()
        self._timeout_s, self._watcher = batch.timeout_s, watcher
        self._events = SimpleQueue[tuple[WorkerProcess | None, object]]()
        self._idle: list[WorkerProcess] = []
        self._busy: dict[WorkerProcess, _WorkerState] = {}
        self._compilers: list[WorkerProcess] = []
        self._last_check_time = time.monotonic()

    def submit_job(self, job: Job, config: AnalysisConfig, queued_count: int) -> None:
        concurrency = min(len(self._busy) + queued_count, self.capacity)
        # The last jobs get extra threads, to use the CPUs that other workers release.
        oversubscription = 1 if queued_count > self.capacity else 2
        thread_count = math.ceil(self._cpu_count * oversubscription / concurrency)
        self._assign_job(_WorkerState(job, config, min(thread_count, self._cpu_count, MAX_THREADS)))

    def wait_for_result(self) -> JobResult | None:
        if worker := self._find_hung_worker():
            is_fetching = self._busy[worker].is_fetching
            cause = "cannot fetch: no data" if is_fetching else "the decoder hung: no frame"
            return self._discard_worker(worker).job, VideoError(
                f"{cause} for {self._timeout_s:g} s"
            )
        try:
            worker, message = self._events.get(timeout=HEARTBEAT_INTERVAL_S if self._busy else None)
        except Empty:
            return None
        if worker is None:
            return None
        if message is None:
            return self._handle_exit(worker)
        return self._handle_message(worker, message) if worker in self._busy else None

    def wake(self) -> None:
        self._events.put((None, None))

    def close(self) -> None:
        workers = [*self._idle, *self._busy, *self._compilers]
        self._idle, self._busy, self._compilers = [], {}, []
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.wait()

    def _assign_job(self, state: _WorkerState) -> None:
        if self._idle:
            worker = self._idle.pop()
        else:
            worker, state.unresponsive_s = self._start_worker(), -STARTUP_GRACE_S
        self._busy[worker] = state
        worker.send_message((state.job.source_path, state.config, state.thread_count))

    def _start_worker(self) -> WorkerProcess:
        worker = acquire_worker()
        worker.start_listener(partial(self._enqueue_message, worker))
        return worker

    def _start_compilers(self, config: AnalysisConfig) -> None:
        """Use the spare capacity for workers that help to compile the kernels of `config`."""
        process_count = min(self.capacity, self._cpu_count, MAX_COMPILING_WORKERS)
        while len(self._busy) + len(self._compilers) < process_count:
            self._compilers.append(worker := self._start_worker())
            worker.send_message((None, config, 1))

    def _enqueue_message(self, worker: WorkerProcess, message: object) -> None:
        self._events.put((worker, message))

    def _handle_message(self, worker: WorkerProcess, message: object) -> JobResult | None:
        state = self._busy[worker]
        state.unresponsive_s, state.is_fetching = 0, message == FETCHING
        if isinstance(message, VideoAnalysis | VideoError):
            del self._busy[worker]
            self._idle.append(worker)
            return state.job, message
        if isinstance(message, VqaError):
            raise message
        if message == CACHE_MISS:
            self._start_compilers(state.config)
        elif message == COMPILING:
            self._watcher.compiling()
        elif isinstance(message, float):
            state.progress = message
            self._watcher.under_way(sum(other.progress for other in self._busy.values()))
        return None

    def _handle_exit(self, worker: WorkerProcess) -> JobResult | None:
        """Fail the job of a worker that has exited, or retry it once if it was terminated."""
        if worker in self._idle:
            self._idle.remove(worker)
        if worker not in self._busy:
            return None
        state = self._discard_worker(worker)
        if state.is_retry or not worker.was_terminated():
            return state.job, VideoError(f"the decoder crashed ({worker.describe_exit()})")
        self._assign_job(_WorkerState(state.job, state.config, state.thread_count, is_retry=True))
        return None

    def _find_hung_worker(self) -> WorkerProcess | None:
        # The step is capped, so that time while this process is suspended or busy does not count.
        now = time.monotonic()
        elapsed_s = min(now - self._last_check_time, 2 * HEARTBEAT_INTERVAL_S)
        self._last_check_time = now
        for state in self._busy.values():
            state.unresponsive_s += elapsed_s
        for worker, state in self._busy.items():
            if state.unresponsive_s > self._timeout_s:
                return worker
        return None

    def _discard_worker(self, worker: WorkerProcess) -> _WorkerState:
        worker.kill()
        return self._busy.pop(worker)
