"""Finds the videos, photographs and image sequences that the labels of a study may name."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from vqa_rmu.batch.inputs import InputResolver
from vqa_rmu.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from vqa_rmu.sources.image_sequence import FPS_HINT, is_frame_directory, is_frame_pattern
from vqa_rmu.tables.csv import join_truncated


def find_study_videos(
    directory: Path, label_names: Iterable[str], fps: float | None, note: Callable[[str], None]
) -> dict[str, str]:
    """Return {name relative to `directory`: path} for each candidate of the labels.

    Args:
        directory: Searched recursively.
        label_names: The video cells of the labels, which may name a sequence or a frame pattern.
        fps: The frame rate of image sequences. If it is None, each image is a photograph.
        note: Receives a message if `label_names` has image sequences and `fps` is None.
    """
    resolver = InputResolver(VIDEO_SUFFIXES | IMAGE_SUFFIXES, image_sequences=fps is not None)
    paths = [
        path
        for path in resolver.resolve_paths([directory])
        if not Path(path).is_dir() or (fps and is_frame_directory(path))
    ]
    paths_by_name = {os.path.relpath(path, directory): path for path in paths}
    named_paths = (str(directory / name) for name in dict.fromkeys(label_names) if name)
    sequences = {
        os.path.relpath(path, directory): path
        for path in named_paths
        if is_frame_pattern(path) or is_frame_directory(path)
    }
    if fps is None:
        if sequences:
            note(f"{directory}: the labels name {join_truncated(list(sequences))}; {FPS_HINT}")
        return paths_by_name
    # A pattern replaces its directory, which would otherwise be reported as unlabeled.
    for name in filter(lambda name: is_frame_pattern(sequences[name]), sequences):
        paths_by_name.pop(str(Path(name).parent), None)
    return paths_by_name | sequences
