"""Times commands on small inputs and at ten times the size: `python -m benchmarks.commands`.

The clips are tiny, so that any cost beyond scoring them shows.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.inputs import create_linked_directory, get_video_path, list_rated_clips
from benchmarks.speed import EXECUTABLE, print_timing

CLIP_COUNT, FRAME_COUNT, PAIR_COUNT = 20, 24, 400


def write_inputs(directory, factor):
    """Write image frames, decisions, preferences and embedded videos under `directory`."""
    (directory / "frames").mkdir()
    arguments = "-v", "error", "-i", list_rated_clips()[1], "-frames", str(FRAME_COUNT)
    subprocess.run(["ffmpeg", *arguments, directory / "frames/%d.png"], check=True)
    for index in range(FRAME_COUNT, FRAME_COUNT * factor):
        (directory / f"frames/{index + 1}.png").symlink_to(f"{index % FRAME_COUNT + 1}.png")
    rows = (f"{index}.mp4,{index % 2}\n" for index in range(CLIP_COUNT * factor))
    (directory / "decisions.csv").write_text("video,accept\n" + "".join(rows))
    videos = [get_video_path("tiny").read_bytes()] * CLIP_COUNT * factor
    pq.write_table(pa.table({"video": videos}), directory / "embedded.parquet")

    rng = np.random.default_rng(0)
    values = np.sort(rng.normal(size=(PAIR_COUNT * factor // 4, 1)), axis=0)
    values = values + rng.normal(size=(len(values), 2))
    rows = (f"{index},{a:.3f},{b:.3f}\n" for index, (a, b) in enumerate(values))
    (directory / "features.csv").write_text("video,clip_0,clip_1\n" + "".join(rows))
    pairs = (np.sort(rng.choice(len(values), 2, replace=False)) for _ in range(PAIR_COUNT * factor))
    rows = (f"{better},{worse}\n" for worse, better in pairs)
    (directory / "pairs.csv").write_text("better,worse\n" + "".join(rows))


def time_commands(directory, factor):
    write_inputs(directory, factor)
    clip_count, frame_count = CLIP_COUNT * factor, FRAME_COUNT * factor
    old, new = (
        create_linked_directory(name, [get_video_path("tiny")], clip_count)
        for name in ("old", "new")
    )
    frames, results = directory / "frames", directory / "results.csv"
    commands = {
        f"`score`, {clip_count} clips": ["score", old, "-o", results],
        "`dedupe` of their results": ["dedupe", results],
        "The same clips embedded in Parquet": [
            "score",
            "--manifest",
            directory / "embedded.parquet",
        ],
        "`calibrate` on them": ["calibrate", old, "--labels", directory / "decisions.csv"],
        "`compare` of two such systems": ["compare", old, new, "--report", directory / "a.html"],
        f"`score --fps`, {frame_count} PNG frames of 540p": ["score", frames, "--fps", 24],
        f"`train` on {PAIR_COUNT * factor} preferences": [
            *("train", directory / "features.csv", "--labels", directory / "pairs.csv"),
            *("-o", directory / "model.safetensors"),
        ],
    }
    for label, arguments in commands.items():
        print_timing(label, EXECUTABLE, *arguments, repeats=1)
    calls = {
        f"`score_many`, {clip_count} clips": f"list(vqa_rmu.score_many([{str(old)!r}]))",
        f"`score`, {frame_count} PNG frames": f"vqa_rmu.score({str(frames)!r}, fps=24)",
    }
    for label, call in calls.items():
        print_timing(f"Python: {label}", sys.executable, "-c", f"import vqa_rmu; {call}", repeats=1)


if __name__ == "__main__":
    for size_factor in map(int, sys.argv[1:] or (1, 10)):
        with tempfile.TemporaryDirectory() as temp_directory:
            time_commands(Path(temp_directory), size_factor)
