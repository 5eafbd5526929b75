"""The checks that apply to every output file.

An input is never an output, and an existing file is replaced only on request.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from vqa_rmu.batch.job import STDIN_PATH
from vqa_rmu.errors import UsageError, VideoError
from vqa_rmu.files import IMAGE_SUFFIXES, PathLike, get_suffix
from vqa_rmu.sources.image_sequence import is_image_sequence, list_frames
from vqa_rmu.sources.urls import split_member


class OutputGuard:
    """Validates a command's output paths. Create it before the work, so that errors come early.

    Args:
        outputs: The files to write. None is ignored.
        inputs: The inputs that are known now. Pass later ones to `check_input`.
        overwrite: Whether an output may exist already.
        overwrite_option: The option to suggest if an output exists.
        has_image_sequences: Whether the images in an input directory are inputs too.

    Raises:
        UsageError: An output is not writable, is named twice, is an input, or exists without
            `overwrite`.
    """

    def __init__(
        self,
        outputs: Iterable[PathLike | None],
        inputs: Iterable[PathLike | None],
        *,
        overwrite: bool,
        overwrite_option: str = "--overwrite",
        has_image_sequences: bool = False,
    ) -> None:
        self._outputs_by_real_path: dict[Path, Path] = {}
        self._outputs_by_inode: dict[tuple[int, int], Path] = {}
        for output in outputs:
            if output is not None:
                self._add_output(Path(output))
        self._output_names = tuple(path.name for path in self._outputs_by_real_path)
        self._may_replace_frame = has_image_sequences and any(
            get_suffix(path.name) in IMAGE_SUFFIXES for path in self._outputs_by_inode.values()
        )
        for name in inputs:
            self.check_input(name)
        if not overwrite and (existing := next(iter(self._outputs_by_inode.values()), None)):
            raise UsageError(f"{existing} exists; name another file, or add {overwrite_option}")

    @property
    def has_existing_output(self) -> bool:
        return bool(self._outputs_by_inode)

    def check_input(self, name: PathLike | None) -> None:
        """Raise UsageError if the input `name` is an output, even through a link or as `-`."""
        if name is None:
            return
        if self._may_replace_frame and is_image_sequence(os.fspath(name)):
            with suppress(VideoError):
                for frame_path in list_frames(os.fspath(name)).paths:
                    self.check_input(frame_path)
        # For `SHARD::MEMBER`, the file that is read is the shard.
        path, output = split_member(os.fspath(name))[0].removeprefix("file://"), None
        with suppress(OSError, ValueError):
            if path.endswith(self._output_names):
                output = self._outputs_by_real_path.get(Path(path).resolve())
            if self._outputs_by_inode and not output:
                status = os.fstat(0) if path == STDIN_PATH else Path(path).stat()
                output = self._outputs_by_inode.get((status.st_dev, status.st_ino))
        if output:
            raise UsageError(f"{output} is an input, so it cannot be written; name another file")

    def _add_output(self, path: Path) -> None:
        if path.is_dir():
            raise UsageError(f"{path}: the output is a directory")
        if not path.parent.is_dir():
            raise UsageError(f"{path}: the directory {path.parent} does not exist")
        if path.exists() and not path.is_file():
            return  # A pipe or a device has no content to lose.
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UsageError(f"{path}: cannot write: permission denied")
        if self._outputs_by_real_path.setdefault(path.resolve(), path) is not path:
            raise UsageError(f"{path} is named for two outputs")
        if path.exists():
            status = path.stat()
            self._outputs_by_inode[status.st_dev, status.st_ino] = path
