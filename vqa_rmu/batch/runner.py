"""Analyzes one job in this process, or many in worker processes or on a cluster."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.analysis.result import VideoAnalysis
from vqa_rmu.batch.dispatch import Executor, InProcessExecutor, JobResult, dispatch_jobs
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.pool import WorkerPool
from vqa_rmu.batch.prefetch import JobStream
from vqa_rmu.batch.resources import MAX_THREADS, get_cpu_count
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.batch.shard_cache import ShardCache
from vqa_rmu.errors import VideoError
from vqa_rmu.redaction import redact


def analyze_job(job: Job, config: AnalysisConfig) -> VideoAnalysis:
    """Analyze `job` in this process, on all available CPUs.

    Raises:
        VideoError: The video cannot be read. The message starts with its redacted path.
    """
    executor = InProcessExecutor(min(get_cpu_count(), MAX_THREADS))
    ((_, outcome),) = dispatch_jobs([job], config, executor)
    if isinstance(outcome, VideoError):
        raise VideoError(f"{redact(job.path)}: {outcome}")
    return outcome


def analyze_jobs(
    jobs: Iterable[Job], config: AnalysisConfig, batch: Batch, watcher: Watcher
) -> Generator[JobResult]:
    """Analyze `jobs` concurrently. Closing the generator stops the workers.

    Args:
        jobs: Read lazily. Wrap them in a `JobStream` if reading may block.
        config: What to compute. A job's own `read` overrides `config.read`.
        batch: Selects local workers or a cluster.
        watcher: Receives the progress.

    Yields:
        Each job with its analysis or its `VideoError`, in order of completion.

    Raises:
        UsageError: The cluster is unreachable, has another build, or fails.
        OutputError: The temporary copy of a video cannot be written.
    """
    with ExitStack() as stack:
        executor: Executor
        if batch.scheduler:  # A cluster's workers download shards themselves.
            from vqa_rmu.batch.dask import DaskExecutor

            executor = DaskExecutor(batch, watcher)
        else:
            is_stream = isinstance(jobs, JobStream)
            shard_cache = stack.enter_context(closing(ShardCache(revalidate=is_stream)))
            jobs = map(shard_cache.attach_content, jobs)
            jobs = JobStream(jobs) if is_stream else jobs
            executor = WorkerPool(batch, watcher)
        results = stack.enter_context(closing(dispatch_jobs(jobs, config, executor)))
        stack.callback(executor.close)  # Workers stop before their temporary files are deleted.
        for result in results:
            watcher.advance()
            yield result
