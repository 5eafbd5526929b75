"""Selects the CPU or a CUDA GPU, without importing torch."""

import ctypes
import runpy
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

from vqa_rmu.errors import UsageError

DEVICES = ("auto", "cpu", "cuda")
DRIVER_LIBRARY = "libcuda.so.1"


def select_device(device: str, *, prefer_gpu: bool) -> str:
    """Resolve `device` to "cpu" or "cuda".

    Args:
        device: One of `DEVICES`.
        prefer_gpu: Whether the workload justifies a GPU's startup cost. If not, "auto" is "cpu".

    Raises:
        UsageError: `device` is unknown, or is "cuda" and no GPU is available.
    """
    if device not in DEVICES:
        raise UsageError(f"device must be one of {', '.join(DEVICES)}, got '{device}'")
    if device == "cpu" or (device == "auto" and not prefer_gpu):
        return "cpu"
    cause = _explain_missing_gpu()
    if cause and device == "cuda":
        raise UsageError(f"device is 'cuda', but no CUDA GPU is available: {cause}")
    return "cpu" if cause else "cuda"


def select_feature_device(device: str, feature_sets: Collection[str]) -> str:
    """Call `select_device` for the extraction of `feature_sets` from videos."""
    return select_device(device, prefer_gpu="backbone" in feature_sets)


def _explain_missing_gpu() -> str | None:
    """Return why torch cannot use a GPU, or None if it can."""
    driver = _load_driver()
    if driver is None:
        return f"the NVIDIA driver ({DRIVER_LIBRARY}) is not installed"
    torch_version = _read_torch_cuda_version()
    if torch_version is None:
        return "the installed PyTorch is built without CUDA"
    # It fails if there is no device, also when CUDA_VISIBLE_DEVICES hides them all.
    if status := driver.cuInit(0):
        return f"the driver finds no usable device (cuInit returned {status})"
    driver_version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.pointer(driver_version))
    if (driver_major := driver_version.value // 1000) < int(torch_version.partition(".")[0]):
        return f"PyTorch needs CUDA {torch_version}, and the driver supports CUDA {driver_major}"
    return None


def _load_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(DRIVER_LIBRARY)
    except OSError:
        return None


def _read_torch_cuda_version() -> str | None:
    """Return `torch.version.cuda`. Importing torch for it would take seconds."""
    spec = find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    version: str | None = runpy.run_path(str(Path(spec.origin).with_name("version.py")))["cuda"]
    return version
