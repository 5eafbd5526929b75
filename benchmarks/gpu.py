"""A GPU beside the CPU, through the command: `python -m benchmarks.gpu DIRECTORY [CORES...]`.

For each model and core count it scores CLIPS_PER_CORE copies of the clips in DIRECTORY per core.
The steady rate is that of the middle records, so it excludes the start-up and the last jobs.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

CLIPS_PER_CORE = 20


def time_scoring(paths, model, device, core_count):
    """Return the wall time in seconds, the steady rate in clips per second, and each path's MOS."""
    cores = sorted(os.sched_getaffinity(0))[:core_count]
    options = ["--model", model, "--device", device, "--format", "jsonl"]
    start_time, times, scores = time.perf_counter(), [], {}
    with subprocess.Popen(
        [sys.executable, "-m", "vqa_rmu", "score", *paths, *options],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    ) as process:
        for record in map(json.loads, process.stdout):
            times.append(time.perf_counter())
            scores[record["path"]] = record["mos"]
    if process.returncode:
        sys.exit(f"score {' '.join(options)} exited with {process.returncode}")
    middle = times[len(times) // 5 : len(times) - len(times) // 10]
    rate = (len(middle) - 1) / (middle[-1] - middle[0]) if len(middle) > 1 else float("nan")
    return time.perf_counter() - start_time, rate, scores


def print_comparison(paths, model, core_count):
    cpu_s, cpu_rate, cpu_scores = time_scoring(paths, model, "cpu", core_count)
    gpu_s, gpu_rate, gpu_scores = time_scoring(paths, model, "cuda", core_count)
    difference = max(abs(gpu_scores[path] - mos) for path, mos in cpu_scores.items())
    print(
        f"| `{model}` | {core_count} | {len(paths)} | {cpu_s:.1f} | {gpu_s:.1f} "
        f"| {cpu_rate:.1f} | {gpu_rate:.1f} | {difference:.3f} |",
        flush=True,
    )


def main():
    clips = sorted(Path(sys.argv[1]).glob("*.mp4"))
    core_counts = list(map(int, sys.argv[2:])) or [len(os.sched_getaffinity(0))]
    with tempfile.TemporaryDirectory() as directory:
        paths = [
            shutil.copyfile(clip, f"{directory}/{index}.mp4")
            for index, clip in enumerate(islice(cycle(clips), CLIPS_PER_CORE * max(core_counts)))
        ]
        print("| Model | Cores | Clips | CPU s | GPU s | CPU clips/s | GPU clips/s | MOS error |")
        for model in ("default", "accurate"):
            for device in ("cpu", "cuda"):  # Compiles the kernels, and fills the page cache.
                time_scoring(paths[:1], model, device, max(core_counts))
            print_comparison(paths[:1], model, max(core_counts))
            for core_count in core_counts:
                print_comparison(paths[: CLIPS_PER_CORE * core_count], model, core_count)


if __name__ == "__main__":
    main()
