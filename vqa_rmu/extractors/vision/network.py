"""Runs the vision networks with ONNX Runtime."""

from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from vqa_rmu.errors import ModelError
from vqa_rmu.files import get_weights_path
from vqa_rmu.types import Image

_session_lock = Lock()


def get_network_path(version: int) -> Path:
    """Return the path of the bundled ONNX graph of that `version`."""
    return get_weights_path(f"vision{version}").with_suffix(".onnx")


@cache
def _create_session(path: Path) -> Any:
    if not path.is_file():
        raise ModelError(f"{path}: the vision network is missing; reinstall vqa-rmu")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Frames are already measured in parallel, and one thread gives the same sums on every run.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def run_network(path: Path, inputs: dict[str, Image]) -> Image:
    """Return the output of the ONNX graph at `path` for `inputs`, which is a batch of one.

    Raises:
        ModelError: `path` does not exist.
    """
    with _session_lock:
        session = _create_session(path)
    output: Image = session.run(None, inputs)[0][0]
    return output
