"""Numba decorators for pixel loops: cached on disk, without the GIL, without Python's checks.

Callers allocate every buffer. A loop vectorizes only if its indices count up from 0, which is why
kernels slice rows before their inner loops. A kernel may call kernels and read constants only from
its own subpackage of `vqa_rmu`, because its cache key covers only those sources.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba.extending import intrinsic, register_jitable

from vqa_rmu.errors import OutputError
from vqa_rmu.files import get_cache_directory, hash_source_files

Function = TypeVar("Function", bound=Callable[..., Any])
f32: Any = np.float32
"""Marks a constant as single precision. A bare literal would widen the whole expression."""
i64: Any = np.int64
"""Marks an argument as an integer variable. A bare literal would specialize the callee."""
_FAST_MATH_FLAGS = {"reassoc", "contract", "nsz", "arcp", "nnan"}
_register_function = partial(register_jitable, error_model="numpy")


@cache
def get_kernel_cache_directory(package_name: str) -> Path:
    """Create and return the cache directory of the kernels in `vqa_rmu.<package_name>`.

    It is under `NUMBA_CACHE_DIR` if that is set, and otherwise under the user's cache directory.
    Its name depends on all the sources of the package: Numba detects a change to a kernel's own
    file, but not to the kernels that it calls. Directories for earlier sources of the same
    installation are deleted.

    Raises:
        OutputError: The directory is not writable.
    """
    package = Path(__file__).parent / package_name
    cpu = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    installation_key = _hash_values(cpu, numba.__version__, sys.version, package)
    source_key = _hash_values(hash_source_files(package), Path(__file__).read_bytes())
    override = os.environ.get("NUMBA_CACHE_DIR")
    root = Path(override, "vqa-rmu") if override else get_cache_directory()
    directory = root / "kernels" / f"{package_name}-{installation_key}" / source_key
    with suppress(OSError):  # Reported below.
        directory.mkdir(parents=True, exist_ok=True)
    if not os.access(directory, os.W_OK):
        raise OutputError(
            f"{root}: cannot write the kernel cache; set NUMBA_CACHE_DIR to a writable directory"
        )
    for outdated in set(directory.parent.iterdir()) - {directory}:
        shutil.rmtree(outdated, ignore_errors=True)
    return directory


def kernel(function: Function) -> Function:
    """Compile `function` with reordered and fused arithmetic, which lets sums vectorize."""
    return _compile_function(function, _FAST_MATH_FLAGS)


def exact_kernel(function: Function) -> Function:
    """Compile `function` with its arithmetic as written, where rounding affects a result."""
    # Without an explicit False, a callee inherits the flags of the first caller to compile it.
    return _compile_function(function, False)


def subkernel(function: Function) -> Function:
    """As `kernel`, for a function that only kernels call. From Python it runs uncompiled.

    It compiles faster: it has no Python wrapper, no cache entry and no version for each literal.
    """
    return cast(Function, _register_function(fastmath=_FAST_MATH_FLAGS)(function))


def exact_subkernel(function: Function) -> Function:
    """As `exact_kernel`, for a function that only kernels call."""
    return cast(Function, _register_function(fastmath=False)(function))


def _compile_function(function: Function, fastmath: set[str] | bool) -> Function:
    directory = get_kernel_cache_directory(function.__module__.split(".")[1])
    config: Any = numba.config
    # Numba reads CACHE_DIR when it decorates a function. Restore it for the application's kernels.
    previous, config.CACHE_DIR = config.CACHE_DIR, str(directory)
    try:
        decorate = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)
        return cast(Function, decorate(function))
    finally:
        config.CACHE_DIR = previous


def _hash_values(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _define_fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, a, a), lambda _context, builder, _signature, operands: builder.fma(*operands)


fma: Any = intrinsic(_define_fma)
"""Computes a * b + c with one rounding. Callable only from kernels."""


def _define_byte_sad(_: Any, first: Any, second: Any, run: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        loaded, wide = ir.VectorType(ir.IntType(8), len(run)), ir.VectorType(ir.IntType(32), 16)
        # Lanes past the run select a zero, so that one 16-byte instruction serves every length.
        lanes = wide([min(lane, len(run)) for lane in range(16)])
        pointers = (builder.inttoptr(address, loaded.as_pointer()) for address in operands[:2])
        a, b = (
            builder.zext(
                builder.shuffle_vector(builder.load(each, align=1), loaded(None), lanes), wide
            )
            for each in pointers
        )
        difference = builder.sub(a, b)
        is_negative = builder.icmp_signed("<", difference, wide(None))
        magnitudes = builder.select(is_negative, builder.neg(difference), difference)
        add_lanes = builder.module.declare_intrinsic(
            "llvm.vector.reduce.add.v16i32", fnty=ir.FunctionType(wide.element, [wide])
        )
        return builder.call(add_lanes, [magnitudes])

    return numba.int32(first, second, run), generate


byte_sad: Any = intrinsic(_define_byte_sad)
"""Sums the absolute differences of `len(run)` <= 16 bytes at two addresses. For kernels only.

Numba does not vectorize a loop this short.
"""


class _ImportBlocker:
    """An import hook that reports `scipy.linalg` and `cffi` as not installed."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("scipy.linalg", "cffi"):
            raise ModuleNotFoundError(f"{name} is not imported while Numba initializes", name=name)


def _do_nothing() -> None:
    pass


def initialize_numba() -> None:
    """Initialize Numba without BLAS and CFFI, which no kernel uses. For worker processes only.

    On the first kernel call Numba imports both if they are installed, and has no option to skip
    that. The imports take a fifth of the time to score a short clip.
    """
    blocker: Any = _ImportBlocker()
    sys.meta_path.insert(0, blocker)
    try:
        kernel(_do_nothing)()
    finally:
        sys.meta_path.remove(blocker)
