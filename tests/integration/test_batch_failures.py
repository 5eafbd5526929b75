"""A batch survives interruptions, a full disk, and workers that crash or hang."""

import json
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from media import create_natural_frames, write_video
from process_helpers import start_score_process, wait_for_lines, wait_until

import vqa_rmu
from vqa_rmu.extractors.warm_up import compile_kernels
from vqa_rmu.output.append_file import AppendFile
from vqa_rmu.output.reader import read_scores

BLOCKING_INDEX = 4


@pytest.fixture(scope="module", autouse=True)
def compiled_kernels():
    """Compile now: in a worker it could exceed a test's file size limit."""
    compile_kernels(vqa_rmu.load_model().create_analysis_config())


@pytest.fixture
def video_names(tmp_path, small_clip):
    names = [f"{index:02}.mp4" for index in range(12)]
    for name in names:
        (tmp_path / name).symlink_to(small_clip)
    return names


@contextmanager
def start_blocked_batch(directory, video_names, *arguments):
    """Start `score`, and yield its process and the PID of a worker that is blocked in a job.

    The video at `BLOCKING_INDEX` is a FIFO until a worker has opened it, and a video after that.
    """
    path = directory / video_names[BLOCKING_INDEX]
    saved_path = path.rename(directory / "saved")
    os.mkfifo(path)
    with start_score_process(directory, *video_names, *arguments) as process:
        try:
            with open(wait_until(lambda: open_fifo_writer(path)), "wb"):  # noqa: PTH123
                worker_pid = wait_until(lambda: find_child_with_open_file(process, path))
                saved_path.replace(path)
                yield process, worker_pid
        finally:
            process.kill()


def open_fifo_writer(path):
    """Return a file descriptor, or None if the FIFO has no reader yet."""
    with suppress(OSError):
        return os.open(path, os.O_WRONLY | os.O_NONBLOCK)


def find_child_with_open_file(process, path):
    for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        with suppress(OSError):
            if any(link.readlink() == path for link in Path(f"/proc/{pid}/fd").iterdir()):
                return int(pid)


def read_sorted_paths(results_path):
    return sorted(score.path for score in read_scores(results_path))


@pytest.mark.parametrize(
    ("output_name", "signal_number"), [("a.csv", signal.SIGINT), ("a.json", signal.SIGKILL)]
)
def test_an_interrupted_run_resumes(cli, tmp_path, video_names, output_name, signal_number):
    output_path = tmp_path / output_name
    with start_blocked_batch(tmp_path, video_names, "-o", output_name, "--jobs", 1) as (process, _):
        wait_for_lines(output_path, BLOCKING_INDEX)
        process.send_signal(signal_number)
        _, stderr = process.communicate(timeout=30)  # The worker holds the pipe until it exits.
    assert "Traceback" not in stderr
    assert 0 < len(read_scores(output_path)) < len(video_names)

    cli("score", *video_names, "-o", output_name, "--resume")
    assert read_sorted_paths(output_path) == video_names
    assert {score.status for score in read_scores(output_path)} == {"ok"}


@pytest.mark.parametrize(
    ("output_name", "parse"), [("a.csv", str.splitlines), ("a.json", json.loads)]
)
def test_a_full_disk_leaves_a_valid_file_that_resumes(
    cli, tmp_path, video_names, output_name, parse
):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    arguments = "score", *video_names, "-o", output_name, "--jobs", 1
    result = cli(*arguments, expected_status=3, preexec_fn=limit_file_size)
    assert f"{output_name}: cannot write" in result.stderr
    text = (tmp_path / output_name).read_text()
    assert parse(text)
    assert text.endswith("\n")

    cli(*arguments, "--resume")
    assert read_sorted_paths(tmp_path / output_name) == video_names


def test_two_runs_cannot_share_an_output_file(cli, small_clip, tmp_path):
    with closing(AppendFile(tmp_path / "a.csv")) as file:
        file.replace_content()
        result = cli("score", small_clip, "-o", "a.csv", "--resume", expected_status=2)
    assert "another run" in result.stderr


def test_the_job_of_a_terminated_worker_is_retried(tmp_path, video_names):
    arguments = "-o", "a.jsonl", "--jobs", 1
    with start_blocked_batch(tmp_path, video_names, *arguments) as (process, worker_pid):
        os.kill(worker_pid, signal.SIGTERM)
        process.communicate(timeout=120)
    assert process.returncode == 0
    assert read_sorted_paths(tmp_path / "a.jsonl") == video_names


def test_sigterm_removes_the_copy_of_standard_input(tmp_path):
    (temp_directory := tmp_path / "temp").mkdir()
    environment = os.environ | {"TMPDIR": str(temp_directory)}
    with start_score_process(tmp_path, "-", stdin=subprocess.PIPE, env=environment) as process:
        wait_until(lambda: list(temp_directory.glob("*/0")))
        process.terminate()
        assert process.wait(30) == 143
    assert list(temp_directory.iterdir()) == []


def test_a_crash_fails_only_one_video(tmp_path, video_names):
    arguments = "-o", "a.jsonl", "--jobs", 2
    with start_blocked_batch(tmp_path, video_names, *arguments) as (process, worker_pid):
        os.kill(worker_pid, signal.SIGSEGV)
        process.communicate(timeout=120)
    assert process.returncode == 3
    assert read_sorted_paths(tmp_path / "a.jsonl") == video_names
    errors = {s.path: s.message for s in read_scores(tmp_path / "a.jsonl") if s.status != "ok"}
    assert errors == {video_names[BLOCKING_INDEX]: "the decoder crashed (Segmentation fault)"}


@pytest.mark.usefixtures("worker_processes")
def test_the_timeout_fails_a_hung_video_but_not_a_slow_one(cli, tmp_path):
    timeout_s, chunk_count = 2, 30
    frames = create_natural_frames(60, (192, 108))
    content = write_video(tmp_path / "a.y4m", frames, codec="rawvideo").read_bytes()
    os.mkfifo(tmp_path / "hung.mp4")
    os.mkfifo(tmp_path / "slow")

    def write_slowly():
        descriptor = wait_until(lambda: open_fifo_writer(tmp_path / "slow"))
        os.set_blocking(descriptor, True)
        chunk_size = len(content) // chunk_count
        with open(descriptor, "wb") as pipe:  # noqa: PTH123
            for offset in range(0, len(content), chunk_size):
                pipe.write(content[offset : offset + chunk_size])
                time.sleep(1.5 * timeout_s / chunk_count)

    with ThreadPoolExecutor(1) as threads:
        threads.submit(write_slowly)
        options = "--jobs", 1, "--timeout", timeout_s, "--format", "json"
        result = cli("score", "hung.mp4", "slow", *options, expected_status=3)
    hung_record, slow_record = json.loads(result.stdout)
    assert "hung" in hung_record["message"]
    assert slow_record["status"] == "ok"
    assert slow_record["duration_s"] == 2.4
