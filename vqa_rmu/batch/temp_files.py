"""Temporary copies of content that a worker process cannot open by its path."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import BinaryIO

from vqa_rmu.batch.job import STDIN_PATH, Job
from vqa_rmu.errors import OutputError, VideoError
from vqa_rmu.files import get_suffix
from vqa_rmu.redaction import redact
from vqa_rmu.video.options import RAW_SUFFIX

_DESCRIPTOR_PREFIXES = ("/dev/stdin", "/dev/fd/", "/proc/self/fd/")
_CLEANER_SCRIPT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


class _TempDirectory:
    """A temporary directory that is removed even if this process is killed.

    A second process waits for the end of a pipe from this one, and then removes the directory.
    """

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="vqa-rmu-"))
        self._cleaner = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _CLEANER_SCRIPT, self.path],
            stdin=subprocess.PIPE,
            start_new_session=True,  # A signal to this process group must not reach it.
        )

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        with self._cleaner:
            self._cleaner.kill()


class TempFileStore:
    """Holds copies of videos in a temporary directory, which is created on first use."""

    def __init__(self) -> None:
        self._directory: _TempDirectory | None = None
        self._file_numbers = count()

    def stage_job(self, job: Job) -> Job:
        """Return `job` with a `source_path` that a worker can open, copying it if necessary.

        If the content cannot be read, the returned job has an `error_message`.

        Raises:
            OutputError: The copy cannot be written.
        """
        if job.error_message or job.temp_path or not (write_content := _get_content_writer(job)):
            return job
        try:
            self._directory = self._directory or _TempDirectory()
            temp_path = self._directory.path / f"{next(self._file_numbers)}{_choose_suffix(job)}"
            job = replace(job, temp_path=str(temp_path), write_content=None)
            with temp_path.open("wb") as file:
                damage = write_content(file)
        except VideoError as error:
            return replace(job, error_message=str(error))
        except OSError as error:
            raise OutputError(
                f"{redact(job.path)}: cannot copy it to {tempfile.gettempdir()}: {error.strerror}"
            ) from error
        return replace(job, damage=damage) if isinstance(damage, str) else job

    def delete_copy(self, job: Job) -> None:
        """Delete the copy of `job`, if this store made one."""
        if job.temp_path and self._directory and Path(job.temp_path).parent == self._directory.path:
            Path(job.temp_path).unlink()

    def close(self) -> None:
        if self._directory:
            self._directory.remove()


def _get_content_writer(job: Job) -> Callable[[BinaryIO], object] | None:
    """Pipes are copied: a worker cannot open this process's, and an MP4's index may be last."""
    if job.path == STDIN_PATH:
        return partial(shutil.copyfileobj, sys.stdin.buffer)
    if job.path.startswith(_DESCRIPTOR_PREFIXES) and Path(job.path).exists():
        return job.write_content or partial(_copy_file, Path(job.path))
    return job.write_content


def _choose_suffix(job: Job) -> str:
    """Raw options apply to a file without a suffix, so the copy has one if the source has."""
    suffix = get_suffix(job.path)
    return suffix if suffix in ("", RAW_SUFFIX) else ".video"


def _copy_file(path: Path, target: BinaryIO) -> None:
    with path.open("rb") as source:
        shutil.copyfileobj(source, target)
