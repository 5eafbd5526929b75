"""The parent's handle on a worker process.

A worker is a new interpreter and not a `multiprocessing` child, so the calling program needs no
`__main__` guard, and can be a script or a notebook.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

WORKER_ENVIRONMENT = {
    # The pool sets each worker's thread count, so libraries must not add thread pools.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    # Make glibc reuse freed planes: page faults cost more than the kernels that fill the pages.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "MALLOC_ARENA_MAX": "1",
}
GC_THRESHOLD = 20_000
"""The allocations between collections. At Python's 700, imports and compiling are 8% slower."""
_prestarted_workers: list["WorkerProcess"] = []


class WorkerProcess:
    """Runs `batch.worker`, and exchanges pickled messages with it over its standard streams."""

    def __init__(self) -> None:
        python_path = os.pathsep.join(filter(None, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "vqa_rmu.batch.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **WORKER_ENVIRONMENT, "PYTHONPATH": python_path},
            start_new_session=True,  # Only the parent gets Ctrl-C, so it does not fail a video.
        )

    def start_listener(self, on_message: Callable[[object], None]) -> None:
        """Call `on_message` on another thread with each message, and with None after the exit."""

        def relay_messages() -> None:
            assert self._process.stdout
            with self._process.stdout as stream, suppress(EOFError, OSError, pickle.PickleError):
                while True:
                    on_message(pickle.load(stream))
            self._process.wait()
            on_message(None)

        Thread(target=relay_messages, daemon=True).start()

    def send_message(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # The listener reports that the process has exited.
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        with suppress(OSError):
            self._process.stdin.close()

    def wait(self) -> None:
        self._process.wait()

    def was_terminated(self) -> bool:
        """Return whether SIGTERM or SIGINT ended it, as from a job scheduler or a shutdown."""
        return -self._process.wait() in (signal.SIGTERM, signal.SIGINT)

    def describe_exit(self) -> str:
        """Return the description of the signal that ended the process, or its exit status."""
        code = self._process.wait()
        return (signal.strsignal(-code) or "") if code < 0 else f"exit status {code}"


def prestart_worker() -> None:
    """Start a worker now, so that it imports its libraries while the caller imports its own."""
    _prestarted_workers.append(WorkerProcess())


def kill_prestarted_workers() -> None:
    """Kill the prestarted workers that no pool has acquired."""
    while _prestarted_workers:
        _prestarted_workers.pop().kill()


def acquire_worker() -> WorkerProcess:
    """Return a prestarted worker, or else start one."""
    return _prestarted_workers.pop() if _prestarted_workers else WorkerProcess()
