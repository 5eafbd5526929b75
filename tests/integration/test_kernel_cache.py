"""The cache of compiled kernels is invalidated by every change to a kernel."""

import os
import shutil
import subprocess
import sys

from media import REPOSITORY_ROOT

PACKAGE_DIRECTORY = REPOSITORY_ROOT / "vqa_rmu"
KERNEL_PACKAGES = ("extractors", "detection")
KERNEL_MODULE = """
from vqa_rmu.jit import kernel
{imports}

@kernel
def {name}():
    return {value}
"""


def test_a_kernel_is_recompiled_when_its_callee_changes(tmp_path):
    shutil.copytree(
        PACKAGE_DIRECTORY, tmp_path / "vqa_rmu", ignore=shutil.ignore_patterns("__pycache__")
    )
    package = tmp_path / "vqa_rmu" / "extractors"
    (package / "caller.py").write_text(
        KERNEL_MODULE.format(imports="from .callee import callee", name="caller", value="callee()")
    )
    command = [sys.executable, "-c", "from vqa_rmu.extractors.caller import *; print(caller())"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for value in (1, 22):
        source = KERNEL_MODULE.format(imports="", name="callee", value=value)
        (package / "callee.py").write_text(source)
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == value
    assert len(list(tmp_path.rglob("caller*.nbi"))) == 1


def test_kernels_are_only_in_the_packages_that_the_cache_key_covers():
    locations = {
        path.relative_to(PACKAGE_DIRECTORY).parts[0]
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if "kernel\ndef " in path.read_text()
    }
    assert locations - {"jit.py"} == set(KERNEL_PACKAGES)
