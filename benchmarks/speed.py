"""Whole-process time beside `ffmpeg -i FILE -f null -`: `python -m benchmarks.speed [PART...]`.

The two are run in turn, and each ratio is of medians from the same run. The part `quick`
has the main targets, and takes about two minutes.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
import timeit
from pathlib import Path
from queue import SimpleQueue

from benchmarks.inputs import create_linked_directory, get_video_path, list_rated_clips

EXECUTABLE = Path(sys.executable).with_name("vqa-rmu")


def time_command(*command, **environment):
    """Return the wall time in seconds, and the peak memory in MB of the largest process."""
    start_time, redirections = (
        time.perf_counter(),
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
    )
    process = subprocess.Popen(
        list(map(str, command)), env=os.environ | environment, **redirections
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def time_decoding(paths):
    """Return the seconds that one FFmpeg process takes to decode all of `paths`."""
    with tempfile.NamedTemporaryFile("w") as list_file:
        list_file.write("".join(f"file '{path.absolute()}'\n" for path in paths))
        list_file.flush()
        source = paths if len(paths) == 1 else ["-f", "concat", "-safe", "0", "-i", list_file.name]
        return time_command(
            "ffmpeg", "-nostdin", *["-i"] * (len(paths) == 1), *source, "-f", "null", "-"
        )[0]


def print_timing(label, *command, decode=(), repeats=3):
    timings, decode_times = [], []
    for _ in range(repeats):
        timings.append(time_command(*command))
        decode_times.append(time_decoding(decode) if decode else 0)
    seconds, decode_s = statistics.median(s for s, _ in timings), statistics.median(decode_times)
    ratio = f"{decode_s:.2f} s | {seconds / decode_s:.2f}" if decode else " | "
    print(
        f"| {label} | {seconds:.2f} s | {ratio} | {max(mb for _, mb in timings):.0f} MB |",
        flush=True,
    )


def time_scoring(label, path, *options, repeats=3):
    files = sorted(path.glob("*.mp4")) if path.is_dir() else [path]
    print_timing(
        label, EXECUTABLE, "score", path, "--format", "csv", *options, decode=files, repeats=repeats
    )


def time_quick():
    time_scoring("13 clips of 540p, 8 s", list_rated_clips()[0].parent)
    time_scoring("One 540p clip, 8 s", list_rated_clips()[1], repeats=7)
    time_scoring("1080p H.264 at 10 Mbit/s, 40 s", get_video_path("1080p", 4))
    with tempfile.TemporaryDirectory() as cache_directory:
        seconds, mb = time_command(
            EXECUTABLE, "score", list_rated_clips()[1], NUMBA_CACHE_DIR=cache_directory
        )
    print(f"| First run, one 540p clip | {seconds:.1f} s | | | {mb:.0f} MB |", flush=True)


def time_targets():
    time_scoring("1080p H.264 at 10 Mbit/s, 10 s", get_video_path("1080p"))
    time_scoring(
        "40 s, `--model accurate`", get_video_path("1080p", 4), "--model", "accurate", repeats=1
    )
    time_scoring("1080p at 600 kbit/s, 100 s", get_video_path("low-bitrate", 10), repeats=1)
    time_scoring("2160p60 10-bit HEVC, 5 s", get_video_path("sparks_2160"), repeats=1)
    print_timing(
        "`--fast`, 1080p, 10 min",
        EXECUTABLE,
        "score",
        get_video_path("1080p", 60),
        "--fast",
        repeats=1,
    )
    print_timing("`--help`", EXECUTABLE, "--help", repeats=7)


def time_requests():
    """Print the latency of one clip for a `score_many` whose worker is already running."""
    import vqa_rmu

    request_queue, timings, decode_times = SimpleQueue(), [], []
    scores = vqa_rmu.score_many(iter(request_queue.get, None))
    for path in list_rated_clips():
        start_time = time.perf_counter()
        request_queue.put(path)
        next(scores)
        timings.append(time.perf_counter() - start_time)
        decode_times.append(time_decoding([path]))
    scores.close()
    seconds, decode_s = (
        sum(timings[1:]) / len(timings[1:]),
        sum(decode_times[1:]) / len(decode_times[1:]),
    )
    print(
        f"| One more 540p clip | {seconds:.2f} s | {decode_s:.2f} s | {seconds / decode_s:.2f} | |"
    )


def time_input_kinds():
    """Time the same clips through each kind of input, and then ten times as many."""
    for count in (13, 130):
        directory = create_linked_directory("clips", list_rated_clips(), count)
        with tempfile.TemporaryDirectory() as output_directory:
            with tarfile.open(
                shard := f"{output_directory}/a.tar", "w", dereference=True
            ) as archive:
                archive.add(directory, "")
            manifest = "--manifest", directory / "labels.csv"
            variants = {
                "a directory": [directory, "-o", f"{output_directory}/a.csv"],
                "a manifest, to Parquet": [*manifest, "-o", f"{output_directory}/a.parquet"],
                "a shard": [shard, "-o", f"{output_directory}/b.csv"],
                "`--per-shot`": [directory, "--per-shot", "-o", f"{output_directory}/c.csv"],
            }
            for label, arguments in variants.items():
                command = EXECUTABLE, "score", *arguments, "--overwrite"
                print_timing(f"{count} clips, {label}", *command, repeats=3 if count < 100 else 1)
    time_scoring("One 540p clip, `--display 1080`", list_rated_clips()[1], "--display", 1080)
    print_timing(
        "`watch`, 1080p, 40 s, one core",
        "taskset",
        "-c",
        0,
        EXECUTABLE,
        "watch",
        get_video_path("1080p", 4),
        repeats=1,
    )


def time_first_runs():
    """Time a read-only copy of the package with an empty kernel cache."""
    root = Path(__file__).parent.parent
    for label, arguments in (
        ("one clip", list_rated_clips()[1:2]),
        ("8 workers", [*list_rated_clips()[:8], "--jobs", 8]),
    ):
        with tempfile.TemporaryDirectory() as home:
            for name in ("vqa_rmu", "weights"):
                shutil.copytree(root / name, Path(home, name), ignore=lambda *_: ["__pycache__"])
            # A file named __pycache__ blocks writes even by root, which permissions would not.
            for package in list(Path(home).rglob("__init__.py")):
                package.with_name("__pycache__").touch()
            environment = dict.fromkeys(("PYTHONPATH", "NUMBA_CACHE_DIR"), home)
            for ordinal in ("First", "Second"):
                seconds, mb = time_command(EXECUTABLE, "score", *arguments, **environment)
                print(f"| {ordinal} run, read-only, {label} | {seconds:.1f} s | | | {mb:.0f} MB |")


def time_formats():
    for name in ("1080p-60fps", "720p-120fps", "portrait", "low-bitrate", "sol_levante"):
        for repeat_count in (1, 10):
            time_scoring(f"{name} x{repeat_count}", get_video_path(name, repeat_count), repeats=1)
    time_scoring("`--model accurate`, 1080p, 10 s", get_video_path("1080p"), "--model", "accurate")
    time_scoring(
        "`--model accurate`, 13 clips of 540p",
        list_rated_clips()[0].parent,
        "--model",
        "accurate",
        repeats=1,
    )


def time_feature_sets():
    print_timing(
        "All 111 columns, 1080p, 10 s",
        EXECUTABLE,
        "features",
        get_video_path("1080p"),
        decode=[get_video_path("1080p")],
    )
    for name in ("brisque", "tlvqm", "vision", "defects", "videval", "vbliinds", "friquee"):
        time_command(
            EXECUTABLE, "features", get_video_path("1080p"), "--features", name, "--duration", 0.2
        )
        for repeat_count in (1, 10):
            path, label = (
                get_video_path("1080p", repeat_count),
                f"`features` {name}, 1080p, {10 * repeat_count} s",
            )
            print_timing(
                label, EXECUTABLE, "features", path, "--features", name, decode=[path], repeats=1
            )


def time_batches():
    with tempfile.TemporaryDirectory() as output_directory:
        for count in (1000, 10_000):
            tiny, results_path = (
                create_linked_directory("tiny", [get_video_path("tiny")], count),
                f"{output_directory}/{count}.jsonl",
            )
            print_timing(
                f"{count} tiny files", EXECUTABLE, "score", tiny, "-o", results_path, repeats=1
            )
            print_timing(
                "Their report",
                EXECUTABLE,
                "report",
                results_path,
                "-o",
                f"{output_directory}/{count}.html",
                repeats=1,
            )
        report_path = f"{output_directory}/a.html"
        print_timing(
            "Report on one clip",
            EXECUTABLE,
            "score",
            get_video_path("1080p"),
            "--report",
            report_path,
            "--overwrite",
        )
        time_command(EXECUTABLE, "eval", list_rated_clips()[0].parent)
        time_command(
            EXECUTABLE,
            "train",
            list_rated_clips()[0].parent,
            "-o",
            f"{output_directory}/m",
            "--epochs",
            1,
        )
        for count in (120, 1200):
            study = create_linked_directory("study", list_rated_clips(), count)
            model = f"{output_directory}/{count}"
            print_timing(
                f"`train`, {count} cached videos",
                EXECUTABLE,
                "train",
                study,
                "-o",
                model,
                repeats=1,
            )
            print_timing(f"`eval`, {count} cached videos", EXECUTABLE, "eval", study, repeats=1)
    for repeat_count in (1, 10):
        path = get_video_path("1080p", repeat_count)
        call = f"import vqa_rmu; vqa_rmu.score({str(path)!r})"
        print_timing(
            f"`vqa_rmu.score`, 1080p, {10 * repeat_count} s",
            sys.executable,
            "-c",
            call,
            decode=[path],
            repeats=1,
        )


def time_brisque():
    """Needs `opencv-contrib-python-headless` in place of the plain build."""
    import cv2

    from vqa_rmu.extractors.brisque import compute_brisque
    from vqa_rmu.extractors.context import FrameContext
    from vqa_rmu.video.reader import open_video

    if not hasattr(cv2, "quality"):
        print("| BRISQUE against `cv2.quality` | skipped: OpenCV's contrib build is absent |")
        return
    cv2.setNumThreads(0)
    with open_video(str(get_video_path("1080p"))) as reader:
        frame = next(reader.iter_frames())
    calls = (
        lambda: compute_brisque(FrameContext(frame)),
        lambda: cv2.quality.QualityBRISQUE_computeFeatures(frame.luma),
    )
    our_s, opencv_s = (
        statistics.median(timeit.repeat(call, number=1, repeat=15)) for call in calls
    )
    print(f"BRISQUE at 1080p: {our_s * 1000:.1f} ms, {opencv_s / our_s:.1f} x OpenCV's speed")


if __name__ == "__main__":
    parts = {
        part.__name__.removeprefix("time_"): part
        for part in (
            time_quick,
            time_targets,
            time_requests,
            time_input_kinds,
            time_first_runs,
            time_formats,
            time_feature_sets,
            time_batches,
            time_brisque,
        )
    }
    names = sys.argv[1:] or list(parts)
    if not set(names) <= set(parts):
        sys.exit(f"PART must be among {', '.join(parts)}, got {names}")
    time_command(EXECUTABLE, "score", *list_rated_clips()[:2])  # Fills the kernel cache.
    if names != ["quick"]:
        time_command(EXECUTABLE, "score", list_rated_clips()[0], "--model", "accurate")
        time_command(EXECUTABLE, "features", list_rated_clips()[0])
    print("| Work | Time | Decoding | Ratio | Peak memory |\n|---|---|---|---|---|")
    for name in names:
        parts[name]()
