"""The main program of a worker process.

It reads pickled `(path, config, thread_count)` requests from standard input. For each it writes
heartbeats (`COMPILING`, `FETCHING` or the completed fraction), then a `VideoAnalysis` or an error.
A request whose path is None only compiles the kernels of `config`, and the process then exits.
"""

import gc
import os
import pickle
import sys
import time
from contextlib import suppress
from threading import Lock, Thread
from typing import TYPE_CHECKING, BinaryIO

from vqa_rmu.batch.process import GC_THRESHOLD
from vqa_rmu.errors import VideoError, VqaError

if TYPE_CHECKING:
    from vqa_rmu.analysis.analyzer import Heartbeat

HEARTBEAT_INTERVAL_S = 0.25
COMPILING, FETCHING = "compiling", "fetching"
CACHE_MISS = "cache miss"
"""Sent before a configuration's kernels are compiled, which other workers can help with."""


class _ParentChannel:
    """Sends messages to the parent from any thread, and exits when the parent is gone."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._lock, self._parent_pid = stream, Lock(), os.getppid()

    def send_message(self, message: object) -> None:
        with self._lock:
            try:
                pickle.dump(message, self._stream)
                self._stream.flush()
            except OSError:
                os._exit(0)

    def relay_heartbeats(self, heartbeat: "Heartbeat") -> None:
        beat_count = 0
        while os.getppid() == self._parent_pid:
            if heartbeat.is_computing or beat_count != heartbeat.beat_count:
                self.send_message(FETCHING if heartbeat.is_fetching else float(heartbeat.progress))
            beat_count = heartbeat.beat_count
            time.sleep(HEARTBEAT_INTERVAL_S)
        os._exit(0)


def _serve_requests(channel: _ParentChannel) -> None:
    gc.disable()  # The imports create many objects and no garbage.
    from vqa_rmu.analysis.analyzer import Heartbeat, analyze_video
    from vqa_rmu.extractors.warm_up import (
        are_kernels_cached,
        compile_kernels,
        register_compile_callback,
    )
    from vqa_rmu.jit import initialize_numba

    heartbeat = Heartbeat()
    Thread(target=channel.relay_heartbeats, args=[heartbeat], daemon=True).start()
    register_compile_callback(lambda: channel.send_message(COMPILING))
    with suppress(OSError):  # A full disk is reported with the first video.
        initialize_numba()
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    gc.enable()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        path, config, thread_count = pickle.load(sys.stdin.buffer)
        channel.send_message(0.0)
        outcome: object
        try:
            heartbeat.progress, heartbeat.is_computing, heartbeat.is_fetching = 0.0, True, False
            if not are_kernels_cached(config):
                channel.send_message(CACHE_MISS)
                compile_kernels(config)
            if path is None:
                return
            heartbeat.is_computing = False
            outcome = analyze_video(path, config, thread_count, heartbeat)
        except VqaError as error:
            outcome = error
        except MemoryError:
            outcome = VideoError("analysis failed: out of memory")
        except Exception as error:  # One unusual file must not end the batch.
            outcome = VideoError(f"analysis failed: {type(error).__name__}: {error}")
        heartbeat.is_computing = False
        channel.send_message(outcome)


def main() -> None:
    channel = _ParentChannel(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # Output from libraries must not corrupt the message stream.
    try:
        _serve_requests(channel)
    except VqaError as error:  # At start-up, such as for an unwritable cache directory.
        channel.send_message(error)
    os._exit(0)


if __name__ == "__main__":
    main()
