"""The one process of a batch that uses the GPU. It runs the workers' frames in batches.

Each connection to its Unix socket carries one pickled `(load_network, inputs)` request, and then
the output row or an error. `extractors.torch_runner` is the client.
"""

import os
import pickle
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from typing import NamedTuple

from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.batch.process import WORKER_ENVIRONMENT
from vqa_rmu.batch.settings import Batch
from vqa_rmu.errors import OutputError, VqaError
from vqa_rmu.extractors.torch_runner import SERVER_PREFIX, Inputs, NetworkLoader, run_batch

MAX_BATCH_SIZE = 16
NETWORK_SETS = frozenset({"vision", "backbone"})


class _Request(NamedTuple):
    connection: socket.socket
    load_network: NetworkLoader
    inputs: Inputs

    @property
    def batch_key(self) -> object:
        """Requests with equal keys can be in one batch."""
        return self.load_network, [array.shape for array in self.inputs.values()]


@contextmanager
def serve_networks(config: AnalysisConfig, batch: Batch) -> Iterator[AnalysisConfig]:
    """Run a server on `config.device`, and yield the configuration of its clients.

    No server is started for the CPU, for feature sets without a network, or for a `batch` on a
    cluster, whose workers use their CPUs.

    Raises:
        OutputError: The socket cannot be created in the temporary directory.
    """
    if config.device == "cpu" or batch.scheduler or NETWORK_SETS.isdisjoint(config.feature_sets):
        yield replace(config, device="cpu")
        return
    # Only the server keeps the listener open, so its exit fails every pending and later request.
    with ExitStack() as stack:
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                # The directory has mode 0700, so no other user can send a pickle.
                directory = stack.enter_context(TemporaryDirectory(prefix="vqa-"))
                socket_path = str(Path(directory, "gpu"))
                listener.bind(socket_path)
            except OSError as error:
                raise OutputError(
                    f"cannot create the socket of the GPU process ({error}); "
                    "set TMPDIR to a writable directory with a short path"
                ) from error
            listener.listen(socket.SOMAXCONN)
            process = stack.enter_context(_start_process(listener, config.device))
            stack.callback(process.kill)
        yield replace(config, device=SERVER_PREFIX + socket_path)


def _start_process(listener: socket.socket, device: str) -> subprocess.Popen[bytes]:
    python_path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(listener.fileno()), device],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[listener.fileno()],
        env={**os.environ, **WORKER_ENVIRONMENT, "PYTHONPATH": python_path},
        start_new_session=True,  # Only the parent gets Ctrl-C.
    )


def _exit_with_parent(socket_path: str) -> None:
    sys.stdin.buffer.read()  # Returns when the parent is killed, as that closes the pipe.
    shutil.rmtree(Path(socket_path).parent, ignore_errors=True)
    os._exit(0)


def _accept_connections(listener: socket.socket, requests: SimpleQueue[_Request]) -> None:
    with listener:
        while True:
            connection, _ = listener.accept()
            # A thread for each, so that a worker that stops in mid-request delays no other.
            Thread(target=_read_request, args=[connection, requests], daemon=True).start()


def _read_request(connection: socket.socket, requests: SimpleQueue[_Request]) -> None:
    try:
        with connection.makefile("rb") as stream:
            requests.put(_Request(connection, *pickle.load(stream)))
    except (OSError, EOFError, MemoryError, pickle.UnpicklingError):
        connection.close()


def _iter_batches(requests: SimpleQueue[_Request]) -> Iterator[list[_Request]]:
    """Yield the oldest request with the queued ones that match it. Never wait to fill a batch."""
    pending: list[_Request] = []
    while True:
        while not (pending and requests.empty()):
            pending.append(requests.get())
        batch = [each for each in pending if each.batch_key == pending[0].batch_key]
        del batch[MAX_BATCH_SIZE:]
        pending = [each for each in pending if not any(each is taken for taken in batch)]
        yield batch


def _answer_batch(batch: list[_Request], device: str) -> None:
    responses: list[object]
    try:
        responses = list(run_batch(batch[0].load_network, device, [each.inputs for each in batch]))
    except VqaError as error:
        responses = [error] * len(batch)
    for request, response in zip(batch, responses, strict=True):
        with request.connection, suppress(OSError):  # The worker may have been killed.
            request.connection.sendall(pickle.dumps(response))


def main() -> None:
    listener, device = socket.socket(fileno=int(sys.argv[1])), sys.argv[2]
    requests = SimpleQueue[_Request]()
    Thread(target=_exit_with_parent, args=[listener.getsockname()], daemon=True).start()
    Thread(target=_accept_connections, args=[listener, requests], daemon=True).start()
    with suppress(Exception):  # Overlaps the workers' start-up. A request reports any failure.
        import torch

        torch.zeros(1, device=device)
    for batch in _iter_batches(requests):
        _answer_batch(batch, device)


if __name__ == "__main__":
    main()
