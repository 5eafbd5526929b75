"""The locations of the training data, its ratings, and its splits."""

import csv
import os
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

from vqa_rmu.errors import UsageError

FOLD_COUNT, TEST_FOLD, VALIDATION_FOLD = 5, 0, 1
"""Nothing is fitted to the test fold. The validation fold guides choices and sets the interval."""
TEST_SOURCES = (
    *("bedroom", "cups", "flower", "cogvideo_3", "auto-fill-labels", "command-palette"),
    *("merge_labels", "dask2", "codec_wiki", "imessage"),
)
"""Unrated sources that are kept for the tests and the benchmarks."""

# From Tu et al. (2021). The common scale is YouTube-UGC's.
TO_COMMON_SCALE: dict[str, Callable[[float], float]] = {
    "konvid_1k": lambda mos: 5 - 4 * (-0.0993 + 1.1241 * (5 - mos) / 4),
    "live_vqc": lambda mos: 5 - 4 * (0.0253 + 0.7132 * (100 - mos) / 100),
    "youtube_ugc": lambda mos: mos,
}
PIXEL_STUDIES = ("konvid_150k_b", "live_in_the_wild", "koniq_10k", "biq2021")


def get_directory(variable: str) -> Path:
    if not (directory := os.environ.get(variable)) or not Path(directory).is_dir():
        raise UsageError(f"{variable} must name a directory (see weights/README.md)")
    return Path(directory)


def get_data_directory() -> Path:
    return get_directory("VQA_RMU_DATA")


def get_media_directory() -> Path:
    return get_directory("VQA_RMU_MEDIA")


def get_fold(name: str) -> int:
    return zlib.crc32(Path(name).stem.encode()) % FOLD_COUNT


def is_test_file(study: str, path: Path) -> bool:
    """Accuracy is reported on the first two studies. The others are only trained on."""
    return study in PIXEL_STUDIES[:2] and get_fold(path.name) == TEST_FOLD


@cache
def read_ratings(study: str) -> dict[Path, float]:
    """Return the published rating of each file of `study` that is present."""
    data, media = get_data_directory(), get_media_directory()
    labels, directory = {
        "konvid_150k_b": (data / "rated-lists/konvid_150k_b.csv", media / "konvid-150k-b"),
        "koniq_10k": (data / "rated-lists/koniq_10k.csv", media / "koniq-10k"),
        "biq2021": (media / "biq2021/labels.csv", media / "biq2021"),
        "live_in_the_wild": (data / "rated-stills/labels.csv", data / "rated-stills"),
    }[study]
    with labels.open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))[1:]
    return {directory / name: float(mos) for name, mos, *_ in rows if (directory / name).is_file()}


@cache
def list_unrated(pattern: str, *, is_test: bool = False) -> list[Path]:
    paths = (path for path in sorted(get_data_directory().glob(pattern)) if path.suffix)
    return [path for path in paths if (path.stem in TEST_SOURCES) == is_test]


@cache
def list_web_clips(*, is_test: bool = False) -> list[Path]:
    paths = sorted((get_media_directory() / "vaq700").glob("*.mp4"))
    return [path for path in paths if (get_fold(path.name) == TEST_FOLD) == is_test]
