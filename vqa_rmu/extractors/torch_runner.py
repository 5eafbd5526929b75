"""Runs a torch network on one frame: in this process, or in `batch.inference_server`.

Importing this module does not import torch, and neither does a request to the server.
"""

import pickle
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import TypeAlias

from vqa_rmu.errors import ModelError, VqaError
from vqa_rmu.types import Image

Inputs: TypeAlias = Mapping[str, Image]
"""A network's inputs for one frame, by name."""
BatchFunction: TypeAlias = Callable[[Sequence[Inputs]], Image]
"""Returns one output row for each frame. The frames' inputs have equal shapes."""
NetworkLoader: TypeAlias = Callable[[str], BatchFunction]
"""Loads a network onto a torch device. It is pickled by name, and must cache its result."""

SERVER_PREFIX = "unix:"
"""A `device` with this prefix is the socket path of an inference server."""
REQUEST_TIMEOUT_S = 180
"""It includes the server's start-up, which loads the CUDA libraries from disk."""
CPU_ADVICE = "use --device cpu to score without the GPU"
_device_lock = Lock()


def create_runner(load_network: NetworkLoader, device: str) -> Callable[[Inputs], Image]:
    """Return a thread-safe function that runs the network on one frame.

    Args:
        load_network: Selects the network.
        device: A torch device, or `SERVER_PREFIX` and a socket path.

    Raises:
        ModelError: The device or the server fails. The returned function raises it too.
    """
    if device.startswith(SERVER_PREFIX):
        return partial(_send_request, device.removeprefix(SERVER_PREFIX), load_network)
    if device == "cpu":
        compute_batch = load_network(device)
        return lambda inputs: compute_batch([inputs])[0]
    with _use_device(device):
        load_network(device)
    return lambda inputs: run_batch(load_network, device, [inputs])[0]


def run_batch(load_network: NetworkLoader, device: str, batch: Sequence[Inputs]) -> Image:
    """Return the network's output rows for `batch`, computed on the torch `device`.

    Raises:
        ModelError: The device fails, or is out of memory.
    """
    with _use_device(device):
        return load_network(device)(batch)


@contextmanager
def _use_device(device: str) -> Iterator[None]:
    """Hold `device` exclusively, in full float32 precision, and report errors as ModelError."""
    try:
        import torch

        # The flags are global. TensorFloat-32 would make the scores depend on the device.
        with (
            _device_lock,
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
            torch.autocast("cuda", enabled=False),
        ):
            yield
    except VqaError:
        raise
    except Exception as error:  # CUDA, cuDNN and their loader have no common error class.
        summary = str(error).partition("\n")[0]
        raise ModelError(
            f"inference failed on device '{device}' ({type(error).__name__}: {summary}); "
            f"{CPU_ADVICE}"
        ) from error


def _send_request(socket_path: str, load_network: NetworkLoader, inputs: Inputs) -> Image:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(REQUEST_TIMEOUT_S)
            connection.connect(socket_path)
            with connection.makefile("wb") as stream:
                pickle.dump((load_network, inputs), stream, pickle.HIGHEST_PROTOCOL)
            with connection.makefile("rb") as stream:
                response: Image | VqaError = pickle.load(stream)
    except TimeoutError as error:
        cause = f"the GPU process did not respond for {REQUEST_TIMEOUT_S:g} s"
        raise ModelError(f"{cause}; {CPU_ADVICE}") from error
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        cause = "the GPU process exited, possibly because the system is out of memory"
        raise ModelError(f"{cause}; {CPU_ADVICE}") from error
    if isinstance(response, VqaError):
        raise response
    return response
