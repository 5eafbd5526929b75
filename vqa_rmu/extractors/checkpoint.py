"""Finds the backbone's checkpoint: in the user's directory, or on Hugging Face."""

import hashlib
import os
from collections.abc import Collection
from functools import cache
from pathlib import Path

from vqa_rmu.errors import ModelError

REPOSITORY = "timm/convnext_tiny.fb_in22k_ft_in1k"
FILE_NAME = "model.safetensors"
SHA256 = "77b619e187de71bce58721689da0c009e84cc20677293d7d43105307e34d868a"
DIRECTORY_VARIABLE = "VQA_RMU_BACKBONE"
MAX_TIMEOUT_S = 1_000_000
_INSTRUCTIONS = (
    f"download https://huggingface.co/{REPOSITORY}/resolve/main/{FILE_NAME} (114 MB) and set "
    f"{DIRECTORY_VARIABLE} to the directory that contains it, or use --model default"
)


def find_checkpoint() -> Path:
    """Return the path of the verified checkpoint, downloading it on first use.

    Raises:
        ModelError: It cannot be downloaded or read, or its SHA-256 is not `SHA256`.
    """
    directory = os.environ.get(DIRECTORY_VARIABLE)
    path = Path(directory, FILE_NAME) if directory else _download_backbone()
    _verify_checkpoint(path)
    return path


def prefetch_checkpoint(feature_sets: Collection[str]) -> None:
    """Call `find_checkpoint` if `feature_sets` need it, before any timeout or stream starts."""
    if "backbone" in feature_sets:
        find_checkpoint()


def download_checkpoint(repository: str) -> Path:
    """Return the path of `repository`'s weights in the hub's cache, downloading them if absent."""
    # huggingface_hub reads this on import, and its HTTP client overflows on a larger timeout.
    if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > MAX_TIMEOUT_S:
        os.environ["HF_HUB_ETAG_TIMEOUT"] = str(MAX_TIMEOUT_S)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, FILE_NAME)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, FILE_NAME))


def _download_backbone() -> Path:
    try:
        return download_checkpoint(REPOSITORY)
    except Exception as error:  # The HTTP client, and so its errors, differ between hub versions.
        cause = f"cannot download the backbone {REPOSITORY} ({type(error).__name__})"
        raise ModelError(f"{cause}; connect to the internet, or {_INSTRUCTIONS}") from error


@cache
def _verify_checkpoint(path: Path) -> None:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}; {_INSTRUCTIONS}") from error
    if digest != SHA256:
        raise ModelError(f"{path}: SHA-256 is {digest}, expected {SHA256}; {_INSTRUCTIONS}")
