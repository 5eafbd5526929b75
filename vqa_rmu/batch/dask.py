"""Analyzes videos on a Dask cluster whose workers have access to the same paths."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from vqa_rmu import __version__
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.batch.buffers import create_job
from vqa_rmu.batch.dispatch import JobResult, Outcome, dispatch_jobs
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.pool import WorkerPool
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.errors import UsageError, VideoError, VqaError
from vqa_rmu.files import hash_source_files
from vqa_rmu.sources.urls import is_url

CONNECT_TIMEOUT_S = 10
HEALTH_CHECK_INTERVAL_S = 5
CAPACITY_REFRESH_EVENT_COUNT = 64
_thread_state = threading.local()


class DaskExecutor:
    """An `Executor` that submits each job as a Dask task.

    Raises:
        UsageError: Dask is not installed, the scheduler is unreachable, or a machine of the
            cluster has another build of this package.
    """

    prefetch_count = 1

    def __init__(self, batch: Batch, watcher: Watcher) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise UsageError(f"scheduler={batch.scheduler} needs the 'cluster' extra") from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = Client(batch.scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot reach the scheduler {batch.scheduler}: {error}") from error
        self._batch, self._event_numbers = batch, count(1)
        self._events = SimpleQueue[Any]()
        self._jobs_by_future: dict[Any, Job] = {}
        try:
            self._check_builds()
            if not self._client.nthreads():
                watcher.note(f"waiting for workers to join {batch.scheduler}")
            self.capacity = self._compute_capacity()
        except BaseException:
            self.close()
            raise

    def submit_job(self, job: Job, config: AnalysisConfig, queued_count: int) -> None:
        future = self._client.submit(
            _analyze_on_worker,
            _get_task_input(job),
            config,
            self._batch.timeout_s,
            describe_build(),
            pure=False,
        )
        self._jobs_by_future[future] = job
        future.add_done_callback(self._events.put)

    def wait_for_result(self) -> JobResult | None:
        if next(self._event_numbers) % CAPACITY_REFRESH_EVENT_COUNT == 0:  # Workers join and leave.
            self.capacity = self._compute_capacity()
        try:
            future = self._events.get(timeout=HEALTH_CHECK_INTERVAL_S)
        except Empty:
            if self._client.status != "running":
                raise UsageError(f"the scheduler {self._batch.scheduler} was lost") from None
            with suppress(OSError):  # A worker that joined late may be unable to load its task.
                self._check_builds()
            return None
        if future is None:
            return None
        return self._jobs_by_future.pop(future), self._get_outcome(future)

    def wake(self) -> None:
        self._events.put(None)

    def close(self) -> None:
        self._client.close()

    def _compute_capacity(self) -> int:
        return self._batch.jobs or 3 * sum(self._client.nthreads().values()) + 8

    def _check_builds(self) -> None:
        """Raise UsageError unless the scheduler and all workers have this process's build."""
        probe = _create_build_probe()
        builds = {f"the scheduler {self._batch.scheduler}": self._client.run_on_scheduler(probe)}
        for address, build in self._client.run(probe, on_error="ignore").items():
            builds[f"the worker {address}"] = build
        for machine, build in builds.items():
            if build != describe_build():
                raise UsageError(
                    f"{machine} has {build}, but this process has {describe_build()}; "
                    "install the same version on the scheduler and on every worker"
                )

    def _get_outcome(self, future: Any) -> Outcome:
        from distributed import KilledWorker

        try:
            outcome: Outcome = future.result()
        except VqaError:
            raise
        except Exception as error:  # Dask has no common error class for a lost scheduler.
            if self._client.status == "running":
                with suppress(OSError):
                    self._check_builds()
            if isinstance(error, KilledWorker):
                return VideoError("every cluster worker that ran this job died")
            raise UsageError(f"the cluster at {self._batch.scheduler} failed: {error!r}") from error
        return outcome


@cache
def describe_build() -> str:
    """Return the version and the source hash of this install."""
    return f"vqa-rmu {__version__} (build {hash_source_files()})"


def _create_build_probe() -> Callable[[], str]:
    # A nested function is pickled by value, so it runs where this package is not installed.
    def probe_build() -> str:
        try:
            import vqa_rmu
        except ImportError:
            return "no vqa-rmu"
        try:
            from importlib import import_module

            return str(import_module("vqa_rmu.batch.dask").describe_build())
        except ImportError:
            return f"another build of vqa-rmu {vqa_rmu.__version__}"

    return probe_build


def _get_task_input(job: Job) -> str | bytes:
    """Return a URL, an absolute path, or the content of a copy that exists only on this machine."""
    if job.temp_path:
        return Path(job.temp_path).read_bytes()
    return job.path if is_url(job.path) else str(Path(job.path).absolute())


def _analyze_on_worker(
    video: str | bytes, config: AnalysisConfig, timeout_s: float, expected_build: str
) -> Outcome:
    """Analyze `video` in this thread's subprocess, so that a crash spares the Dask worker."""
    if describe_build() != expected_build:
        raise RuntimeError(f"a worker has {describe_build()}, expected {expected_build}")
    if getattr(_thread_state, "timeout_s", None) != timeout_s:
        if hasattr(_thread_state, "pool"):
            _thread_state.pool.close()
        _thread_state.pool = WorkerPool(Batch(1, timeout_s=timeout_s), Watcher(), cpu_count=1)
        _thread_state.timeout_s = timeout_s
    job = create_job(video, "", None, config.read)
    ((_, outcome),) = dispatch_jobs([job], config, _thread_state.pool)
    return outcome
