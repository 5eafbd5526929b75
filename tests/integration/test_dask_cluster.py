"""Batches on a real Dask cluster, on loopback."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice

import pytest
from process_helpers import wait_until

import vqa_rmu
from vqa_rmu.output.reader import read_scores

WORKER_OPTIONS = "--nthreads=1", "--no-nanny"
with_other_builds = pytest.mark.parametrize(
    ("package_source", "expected_build"),
    [("raise ImportError", "no vqa-rmu"), ("__version__ = '0.0.9'", "vqa-rmu 0.0.9")],
)


@contextmanager
def run_dask_process(*arguments, directory=None):
    """Run a `dask` command. It imports from `directory` before the installed packages."""
    options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    command = [sys.executable, "-m", "dask", *arguments, *options]
    with subprocess.Popen(
        command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def run_cluster(worker_count, worker_directory=None):
    """Yield the address of a scheduler in this process, and its worker processes."""
    from distributed import LocalCluster

    with ExitStack() as stack:
        cluster = stack.enter_context(
            LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        )
        arguments = "worker", cluster.scheduler_address, *WORKER_OPTIONS
        workers = [
            stack.enter_context(run_dask_process(*arguments, directory=worker_directory))
            for _ in range(worker_count)
        ]
        wait_until(lambda: len(cluster.scheduler.running) == worker_count)
        yield cluster.scheduler_address, workers


@pytest.fixture(scope="module")
def cluster():
    with run_cluster(2) as address_and_workers:
        yield address_and_workers


@pytest.fixture
def scheduler_address(cluster):
    return cluster[0]


def write_package(directory, source):
    (directory / "vqa_rmu").mkdir()
    (directory / "vqa_rmu" / "__init__.py").write_text(source)


def test_a_batch_that_loses_a_worker_gives_the_local_results(cluster, small_clip, tmp_path):
    address, workers = cluster
    paths = [tmp_path / f"{index:02}.mp4" for index in range(12)]
    for path in paths:
        path.symlink_to(small_clip)
    results = vqa_rmu.score_many(paths, batch=vqa_rmu.Batch(jobs=6, scheduler=address))
    scores = list(islice(results, 3))
    workers[0].kill()
    scores += results
    assert sorted(score.path for score in scores) == list(map(str, paths))
    assert {score.status for score in scores} == {"ok"}
    assert {score.timeline for score in scores} == {vqa_rmu.score(small_clip).timeline}


def test_a_manifest_keeps_its_intervals_and_errors(cli, tmp_path, clip, scheduler_address):
    (tmp_path / "a.mp4").symlink_to(clip)
    (tmp_path / "m.csv").write_text("video,end_s,tag\na.mp4,1,a\na.mp4,2,b\nabsent.mp4,1,c\n")
    options = "-o", "m.jsonl", "--scheduler", scheduler_address
    cli("score", "--manifest", "m.csv", *options, expected_status=3)
    scores = {score.columns["tag"]: score for score in read_scores(tmp_path / "m.jsonl")}
    assert scores.pop("c").status == "error"
    assert {tag: score.duration_s for tag, score in scores.items()} == {"a": 1, "b": 2}


def test_bytes_are_sent_to_the_cluster(small_clip, scheduler_address):
    batch = vqa_rmu.Batch(scheduler=scheduler_address)
    (score,) = vqa_rmu.score_many(small_clip.read_bytes(), batch=batch)
    assert score.mos == vqa_rmu.score(small_clip).mos


def test_features_equal_the_local_features(cli, small_clip, scheduler_address):
    result = cli("features", small_clip, "--scheduler", scheduler_address)
    assert result.stdout == cli("features", small_clip).stdout


def test_training_gives_the_local_model(
    cli, tmp_path, study_directory, scheduler_address, monkeypatch
):
    training_options = "--features", "brisque", "--recipe", "paper", "--epochs", 1
    for name, options in {"remote": ("--scheduler", scheduler_address), "local": ()}.items():
        monkeypatch.setenv("VQA_RMU_CACHE", str(tmp_path / f"cache-{name}"))
        cli("train", study_directory, *training_options, "-o", name, *options)
    assert (tmp_path / "remote").read_bytes() == (tmp_path / "local").read_bytes()


def test_an_unreachable_scheduler_is_named(cli, small_clip, monkeypatch):
    monkeypatch.setattr("vqa_rmu.batch.dask.CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        result = cli("score", small_clip, "--scheduler", address, expected_status=2)
    assert address in result.stderr


@with_other_builds
def test_a_worker_with_another_build_is_named(
    cli, small_clip, tmp_path, package_source, expected_build
):
    write_package(tmp_path, package_source)
    with run_cluster(1, tmp_path) as (address, _):
        result = cli("score", small_clip, "--scheduler", address, expected_status=2)
    assert "the worker tcp://127.0.0.1" in result.stderr
    assert expected_build in result.stderr


@with_other_builds
def test_a_scheduler_with_another_build_is_named(
    cli, small_clip, tmp_path, package_source, expected_build
):
    def read_address():
        with suppress(OSError, ValueError):
            return json.loads((tmp_path / "scheduler.json").read_text())["address"]

    write_package(tmp_path, package_source)
    options = "--port", "0", "--scheduler-file", "scheduler.json"
    with run_dask_process("scheduler", *options, directory=tmp_path):
        address = wait_until(read_address)
        result = cli("score", small_clip, "--scheduler", address, expected_status=2)
    assert f"the scheduler {address}" in result.stderr
    assert expected_build in result.stderr
