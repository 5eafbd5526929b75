"""The dispatch loop, which every way of analyzing jobs shares, and its `Executor` interface."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from queue import SimpleQueue
from typing import Protocol, TypeAlias

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.prefetch import JobPrefetcher, JobStream
from vqa_rmu.batch.temp_files import TempFileStore
from vqa_rmu.errors import VideoError

Outcome: TypeAlias = VideoAnalysis | VideoError
JobResult: TypeAlias = tuple[Job, Outcome]


class Executor(Protocol):
    """Analyzes jobs: in this process, in worker processes, or on a cluster.

    Attributes:
        capacity: The maximum number of unfinished jobs. It may change between calls.
        prefetch_count: The number of further jobs to keep ready.
    """

    capacity: int
    prefetch_count: int

    def submit_job(self, job: Job, config: AnalysisConfig, queued_count: int) -> None:
        """Start `job`. `queued_count` is the number of jobs that are ready, including it."""

    def wait_for_result(self) -> JobResult | None:
        """Block until the next event, and return its result if it finished a job."""

    def wake(self) -> None:
        """Make `wait_for_result` return. This is called from another thread."""

    def close(self) -> None:
        """Abandon unfinished jobs and release all resources."""


def dispatch_jobs(
    jobs: Iterable[Job], config: AnalysisConfig, executor: Executor
) -> Generator[JobResult]:
    """Run `jobs` on `executor`, and yield one result for each, in order of completion.

    A job that has an `error_message` yields a `VideoError` and is never submitted. The caller
    closes `executor`.

    Raises:
        OutputError: The temporary copy of a video cannot be written.
    """
    with closing(TempFileStore()) as store:
        staged_jobs: Iterable[Job] = map(store.stage_job, jobs)
        if isinstance(jobs, JobStream):
            staged_jobs = JobStream(staged_jobs)
        prefetcher = JobPrefetcher(staged_jobs, executor.prefetch_count, executor.wake)
        with closing(prefetcher):
            for job, outcome in _run_dispatch_loop(prefetcher, config, executor):
                store.delete_copy(job)
                yield job, _attribute_to_source(job, outcome)


def _run_dispatch_loop(
    prefetcher: JobPrefetcher, config: AnalysisConfig, executor: Executor
) -> Generator[JobResult]:
    running_count, result = 0, None
    while True:
        prefetcher.fill_queue()
        while (queued_count := len(prefetcher.queue)) and running_count < executor.capacity:
            job = prefetcher.queue.popleft()
            if job.error_message:
                yield job, VideoError(job.error_message)
            else:
                job_config = replace(config, read=job.read or config.read)
                executor.submit_job(job, job_config, queued_count)
                running_count += 1
            prefetcher.fill_queue()
        if result:  # After the submissions, so that workers are busy while the caller handles it.
            yield result
        if not running_count and prefetcher.has_ended():
            return
        if result := executor.wait_for_result():
            running_count -= 1


def _attribute_to_source(job: Job, outcome: Outcome) -> Outcome:
    """Replace the fingerprint of a temporary copy by the source's, and add the copy's damage."""
    if job.temp_path is None or isinstance(outcome, VideoError):
        return outcome
    damage = "; ".join(filter(None, [job.damage, outcome.damage]))
    return replace(outcome, fingerprint=job.fingerprint or "", damage=damage)


class InProcessExecutor:
    """Analyzes one job at a time on the calling thread, with no timeout or crash isolation."""

    capacity = prefetch_count = 1

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count
        self._events = SimpleQueue[tuple[Job, AnalysisConfig] | None]()

    def submit_job(self, job: Job, config: AnalysisConfig, queued_count: int) -> None:
        self._events.put((job, config))

    def wait_for_result(self) -> JobResult | None:
        # Imported here, because a parent of worker processes must not import Numba.
        from vqa_rmu.analysis.analyzer import analyze_video

        if (event := self._events.get()) is None:
            return None
        job, config = event
        try:
            return job, analyze_video(job.source_path, config, self._thread_count)
        except VideoError as error:
            return job, error

    def wake(self) -> None:
        self._events.put(None)

    def close(self) -> None:
        pass
