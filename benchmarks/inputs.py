"""The files that speed is measured on, made once with the `ffmpeg` program."""

import os
import subprocess

from vqa_rmu.files import get_cache_directory
from weights.recipe.data import get_data_directory

X264 = "-c:v libx264 -preset fast -pix_fmt yuv420p"
GRAIN = "flags=lanczos,noise=alls=3:allf=t"
ENCODINGS = {
    "1080p": ("cups.mp4", f"-t 10 -vf scale=1920:1080:{GRAIN} {X264} -b:v 10M"),
    "1080p-60fps": ("meridian.mp4", f"-t 5 {X264} -b:v 10M"),
    "720p-120fps": ("coffee.mp4", f"-vf setpts=PTS/4,fps=120 {X264} -b:v 8M"),
    "portrait": ("juggle.mp4", f"-t 5 -vf transpose,scale=1080:1920:{GRAIN} {X264} -b:v 10M"),
    "low-bitrate": ("dog_walk.mp4", f"-vf scale=1920:1080 {X264} -b:v 600k"),
    "tiny": ("flower.mp4", f"-t 0.4 -vf scale=128:72 {X264}"),
}


def _encode_cached(name, *arguments):
    path = get_cache_directory() / "benchmark" / f"{name}.mp4"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        temp_path = path.with_name("temporary.mp4")
        subprocess.run(["ffmpeg", "-v", "error", "-y", *arguments, "-an", temp_path], check=True)
        temp_path.rename(path)
    return path


def get_video_path(name, repeat_count=1):
    """Return the path of one of ENCODINGS or of a source clip, looped `repeat_count` times."""
    if repeat_count > 1:
        return _encode_cached(
            f"{name}-x{repeat_count}",
            "-stream_loop",
            str(repeat_count - 1),
            "-i",
            get_video_path(name),
            "-c",
            "copy",
        )
    if name not in ENCODINGS:
        return get_data_directory() / "source-clips" / f"{name}.mp4"
    source, options = ENCODINGS[name]
    return _encode_cached(
        name, "-i", get_data_directory() / "source-clips" / source, *options.split()
    )


def list_rated_clips():
    return sorted((get_data_directory() / "rated-clips").glob("*.mp4"))


def create_linked_directory(name, paths, count):
    """Return a directory of `count` symbolic links to `paths`, with synthetic labels."""
    directory = get_cache_directory() / "benchmark" / f"{name}-{count}"
    if not directory.exists():
        directory.mkdir(parents=True)
        for index in range(count):
            os.symlink(paths[index % len(paths)].absolute(), directory / f"{index}.mp4")  # noqa: PTH211
        labels = (f"{index}.mp4,{1 + index % len(paths) * 0.3:.1f}\n" for index in range(count))
        (directory / "labels.csv").write_text("video,mos\n" + "".join(labels))
    return directory
