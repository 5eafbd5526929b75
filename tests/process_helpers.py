"""Runs the command in this process or in a subprocess."""

import io
import signal
import subprocess
import sys
import time
from contextlib import chdir, redirect_stderr, redirect_stdout

from vqa_rmu.cli.main import run_command

COMMAND = [sys.executable, "-m", "vqa_rmu"]


def run_cli(directory, *arguments, expected_status=0, **subprocess_options):
    """Run the command in `directory`, check its exit status, and return a `CompletedProcess`.

    It runs in this process, unless `subprocess_options` for `subprocess.run` are given.
    """
    arguments = list(map(str, arguments))
    if subprocess_options:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | subprocess_options
        result = subprocess.run([*COMMAND, *arguments], cwd=directory, timeout=300, **options)
    else:
        result = _run_in_process(directory, arguments)
    result.stdout = (result.stdout or b"").decode()
    result.stderr = (result.stderr or b"").decode()
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == expected_status, result.stdout + result.stderr
    return result


def _run_in_process(directory, arguments):
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace") for _ in range(2))
    with chdir(directory), redirect_stdout(stdout), redirect_stderr(stderr):
        exit_status = run_command(arguments)
    return subprocess.CompletedProcess(
        arguments, exit_status, stdout.detach().getvalue(), stderr.detach().getvalue()
    )


def start_score_process(directory, *arguments, **popen_options):
    """Start `score` in the background, with standard error piped."""

    def restore_sigint():  # A shell starts its background jobs with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return subprocess.Popen(
        [*COMMAND, "score", *map(str, arguments)],
        cwd=directory,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=restore_sigint,
        **popen_options,
    )


def wait_until(condition, timeout_s=90):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition is still false after {timeout_s} s"
        time.sleep(0.01)
    return value


def wait_for_lines(path, line_count):
    """Wait until the file at `path` has at least `line_count` complete lines."""
    wait_until(lambda: path.exists() and path.read_bytes().count(b"\n") >= line_count)
