"""File names, the locations of the cache and the bundled weights, and atomic writes."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from vqa_rmu.errors import OutputError

PathLike = str | os.PathLike[str]

VIDEO_SUFFIXES = frozenset(
    re.findall(
        r"\.\w+",
        """.mp4 .m4v .mov .qt .3gp .3g2 .f4v .mkv .webm .avi .divx .ts .mts .m2ts .m2t .mpg .mpeg
        .m1v .m2v .vob .flv .wmv .asf .ogv .mxf .nut .rm .rmvb .dv .wtv .gif .y4m .yuv .ivf .obu
        .av1 .264 .h264 .avc .265 .h265 .hevc .266 .vvc .mjpeg .mjpg""",
    )
)
IMAGE_SUFFIXES = frozenset((".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".avif"))
_PACKAGE_DIRECTORY = Path(__file__).parent


def get_suffix(name: str) -> str:
    """Return the lowercase suffix of a path or URL, ignoring an HTTP query or fragment.

    >>> get_suffix("https://example.com/a.YUV?token=1.2"), get_suffix("clips.old/a")
    ('.yuv', '')
    """
    http_address = re.match(r"(?i)https?://[^?#]*", name)
    _, dot, suffix = (http_address[0] if http_address else name).rpartition("/")[2].rpartition(".")
    return dot and dot + suffix.lower()


def has_media_suffix(name: str) -> bool:
    """Return whether the path or URL `name` has the suffix of a video or an image."""
    suffix = get_suffix(name.strip())
    return suffix in VIDEO_SUFFIXES or suffix in IMAGE_SUFFIXES


def hash_source_files(package: Path = _PACKAGE_DIRECTORY) -> str:
    """Hash the Python files under `package`, to distinguish installs with one version number."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def get_cache_directory() -> Path:
    """Create and return the directory in `VQA_RMU_CACHE`, or else the user's cache directory.

    Raises:
        OutputError: The directory cannot be created.
    """
    directory = Path(os.environ.get("VQA_RMU_CACHE") or user_cache_path("vqa-rmu"))
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"cannot create the cache directory {directory}: {error.strerror}; "
            "set VQA_RMU_CACHE to a writable directory"
        ) from error
    return directory


def get_weights_path(name: str) -> Path:
    """Return the path of the bundled file `name`.safetensors."""
    # A wheel has `weights` inside the package; a checkout has it beside the package.
    is_wheel = (_PACKAGE_DIRECTORY / "weights").is_dir()
    root = _PACKAGE_DIRECTORY if is_wheel else _PACKAGE_DIRECTORY.parent
    return root / "weights" / f"{name}.safetensors"


@contextmanager
def open_atomic(
    path: Path, *, is_locked: bool = False, before_replace: Callable[[], object] | None = None
) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block ends without an exception.

    Args:
        path: The file to create or replace. A symlink is followed, and the file mode is kept.
            A pipe or a device is written directly, as replacing it would destroy it.
        is_locked: Whether the caller excludes other writers of `path`. The temporary file then
            has a fixed name, so that one left by a killed process is reused.
        before_replace: Called once the content is on disk. It can raise to cancel the write.

    Raises:
        OSError: The file cannot be written. `path` is unchanged.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    temp_path = target.with_name(f".{target.name[:200] if is_locked else uuid.uuid4().hex}.tmp")
    try:
        with temp_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if before_replace:
            before_replace()
        with suppress(OSError):  # The target may be new, or on a file system without modes.
            shutil.copymode(target, temp_path)
        temp_path.replace(target)
    finally:
        with suppress(OSError):
            temp_path.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the content of `path`, or raise OutputError and leave it unchanged."""
    try:
        with open_atomic(path) as file:
            file.write(content)
    except OSError as error:
        raise OutputError(f"{path}: cannot write: {error.strerror}") from error
