"""The workers that a pool starts to share the compilation of a first run."""

from contextlib import closing
from unittest.mock import create_autospec

import pytest

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.batch import pool
from vqa_rmu.batch.job import Job
from vqa_rmu.batch.process import WorkerProcess
from vqa_rmu.batch.settings import Batch, Watcher
from vqa_rmu.batch.worker import CACHE_MISS


@pytest.mark.parametrize(
    ("jobs", "cpu_count", "expected_count"), [(1, 8, 0), (2, 2, 1), (8, 2, 1), (16, 16, 3)]
)
def test_cache_miss_starts_workers_within_the_limits(monkeypatch, jobs, cpu_count, expected_count):
    workers, config = [], AnalysisConfig(("brisque",))

    def create_worker():
        workers.append(create_autospec(WorkerProcess, instance=True))
        return workers[-1]

    monkeypatch.setattr(pool, "acquire_worker", create_worker)
    with closing(pool.WorkerPool(Batch(jobs), Watcher(), cpu_count)) as executor:
        executor.submit_job(Job("a.mp4"), config, 1)
        (on_message,) = workers[0].start_listener.call_args.args
        for _ in range(2):
            on_message(CACHE_MISS)
            executor.wait_for_result()
    requests = [worker.send_message.call_args.args[0] for worker in workers[1:]]
    assert requests == [(None, config, 1)] * expected_count
    assert all(worker.kill.called for worker in workers)
