"""Benchmarks the curation fields and `dedupe`: `python -m benchmarks.curation BENCHMARK...`.

Sources are from the held-out fold, except that `distinct` reads every rated clip. Variants are made
with the `ffmpeg` program.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from scipy.stats import mannwhitneyu

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.analysis.config import AnalysisConfig
from vqa_rmu.analysis.content import ContentSampler
from vqa_rmu.output.formats import encode_header, encode_record
from vqa_rmu.output.reader import read_scores
from vqa_rmu.scoring import summary
from vqa_rmu.scoring.content import TEXT_AREA_COLUMN, summarize_samples
from vqa_rmu.scoring.duplicates import find_best_copies
from vqa_rmu.scoring.phash import BIT_COUNT, DIGIT_COUNT
from weights.recipe.data import TEST_FOLD, get_data_directory, get_fold, get_media_directory

COPY_FILTERS = {
    "re-encoded": ("null", 36),
    "rescaled": ("scale=426:240", 28),
    "letterboxed": ("scale=480:270,pad=480:360:0:44", 28),
    "pillarboxed": ("scale=480:270,pad=640:270:80:0", 28),
}
"""The filter and the CRF of each kind of copy."""
BAR_SIDES = {"letterboxed": (360, 270), "pillarboxed": (640, 480)}
"""The side across the bars, with and without them."""
DARK_FILTER = "scale=480:270,lutyuv=y='16+219*pow(clip((val-16)/219,0,1),2.5)*0.3'"
OVERLAY_FILTERS = (
    "drawtext=text='We should have left an hour ago':fontsize=h/18:fontcolor=white:borderw=2"
    ":x=(w-tw)/2:y=0.87*h",
    "drawtext=text='CHANNEL 7':font=Serif:fontsize=h/16:fontcolor=white@0.7:x=w-tw-h/20:y=h/20",
    "drawtext=text='BREAKING NEWS':fontsize=h/12:fontcolor=yellow:box=1:boxcolor=navy"
    ":boxborderw=10:x=h/15:y=0.78*h",
    "drawtext=text='2024-05-17 REC':font=Mono:fontsize=h/24:fontcolor=white:shadowx=1:shadowy=1"
    ":x=h/30:y=h/30",
    "drawtext=text='stockfootage':fontsize=h/7:fontcolor=white@0.5:x=(w-tw)/2:y=(h-th)/2",
)


def list_held_out(directory, pattern="*.mp4"):
    return [path for path in sorted(directory.glob(pattern)) if get_fold(path.name) == TEST_FOLD]


def list_rated_clips(count):
    return list_held_out(get_media_directory() / "konvid-150k-b")[:count]


def encode_variants(source, duration_s, variants, directory):
    """Encode the start of `source` once per (filter, CRF) of `variants`, and return the paths."""
    paths = [directory / f"{index}.mp4" for index in range(len(variants))]
    command = ["ffmpeg", "-v", "error", "-y", "-threads", "1", "-i", source]
    for path, (video_filter, crf) in zip(paths, variants, strict=True):
        command += ["-t", str(duration_s), "-an", "-vf", video_filter, "-crf", str(crf)]
        command += ["-preset", "superfast", "-pix_fmt", "yuv420p", "-threads", "1", path]
    subprocess.run(command, check=True)
    return paths


def measure_fields(path, duration_s):
    """Return the content fields that need no model, for the start of a video."""
    read = vqa_rmu.ReadOptions(duration_s=duration_s)
    return summarize_samples(
        analyze_video(str(path), AnalysisConfig((), None, read=read, needs_events=True))
    )


def measure_text_area(path):
    """Return `text_area` of an excerpt that has one feature row, without the other features."""
    analysis = analyze_video(str(path), AnalysisConfig(("vision",), (TEXT_AREA_COLUMN,)))
    return round(float(analysis.features[TEXT_AREA_COLUMN][0]), 4)


def compute_auc(positives, negatives):
    return mannwhitneyu(positives, negatives).statistic / (len(positives) * len(negatives))


def benchmark_copies(arguments, directory):
    """Measure the recall of `dedupe`, the error of the bars, and false bars in dark scenes."""
    distances, bar_errors = {name: [] for name in COPY_FILTERS}, []
    found_count = dark_count = 0
    for source in (sources := list_rated_clips(arguments.count)):
        variants = [*COPY_FILTERS.values(), (DARK_FILTER, 26)]
        paths = encode_variants(source, arguments.duration, variants, directory)
        original, *copies, dark = (
            measure_fields(path, arguments.duration) for path in (source, *paths)
        )
        has_own_bars = bool(original["border_area"])
        dark_count += bool(dark["border_area"]) and not has_own_bars
        for name, copy in zip(COPY_FILTERS, copies, strict=True):
            if (
                phashes := original["phash"]
                and copy["phash"]
                and [original["phash"], copy["phash"]]
            ):
                distances[name].append((int(phashes[0], 16) ^ int(phashes[1], 16)).bit_count())
                found_count += find_best_copies(phashes)[1] == 0
            if name in BAR_SIDES and not has_own_bars:
                outer, inner = BAR_SIDES[name]
                bar_errors.append(abs(outer * (1 - copy["border_area"]) - inner))
    print(f"copies found: {found_count} of {len(sources) * len(COPY_FILTERS)}")
    for name, values in distances.items():
        print(f"  {name}: median {np.median(values):g} bits, largest {sorted(values)[-5:]}")
    accurate_count = sum(error < 2.05 for error in bar_errors)
    print(f"both bars together within 2 pixels: {accurate_count} of {len(bar_errors)}")
    print(f"darkened clips with false bars: {dark_count} of {len(sources)}")


def benchmark_distinct(arguments, _directory):
    paths = sorted((get_media_directory() / "konvid-150k-b").glob("*.mp4"))
    phashes = {path.name: measure_fields(path, arguments.duration)["phash"] for path in paths}
    names = [name for name, phash in phashes.items() if phash]
    best = find_best_copies([phashes[name] for name in names])
    pairs = [
        (name, names[index])
        for name, index in zip(names, best, strict=True)
        if names[index] != name
    ]
    print(f"marked: {len(pairs)} of {len(paths)} {pairs}; no hash: {len(paths) - len(names)}")
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(map(phashes.get, names))), np.uint8))
    signs = bits.reshape(len(names), -1) * 2.0 - 1
    distances = (BIT_COUNT - signs @ signs.T)[np.triu_indices(len(names), 1)] / 2
    print(f"smallest distances: {np.sort(distances)[:10]}")


def benchmark_motion(arguments, directory):
    """Tell zooms and pans over photographs from real footage, by `object_motion`."""
    photographs = list_held_out(get_data_directory() / "source-pictures", "c*/*.jpg")
    centered = "x='(iw-iw/zoom)/2':y='(ih-ih/zoom)/2'"
    moves = [
        move
        for rate in (0.001, 0.003, 0.008)
        for move in (f"z='1+{rate}*on':{centered}", f"z=1.6:x='on*iw*{rate}/1.6':y='ih/8'")
    ]
    synthetic = []
    for photograph, move in islice(zip(photographs, cycle(moves)), arguments.count):
        video_filter = f"scale=1280:720,zoompan={move}:d={int(25 * arguments.duration)}:s=640x360"
        (path,) = encode_variants(photograph, arguments.duration, [(video_filter, 23)], directory)
        synthetic.append(measure_fields(path, None)["object_motion"])
    real = [
        measure_fields(path, arguments.duration)["object_motion"] or 0
        for path in list_rated_clips(3 * arguments.count)
    ]
    print(
        f"AUC {compute_auc(real, synthetic):.3f}: {len(synthetic)} photographs, {len(real)} clips"
    )
    for name, values in (("photographs", synthetic), ("clips", real)):
        print(f"  {name}: percentiles 5, 10, 50, 90: {np.percentile(values, [5, 10, 50, 90])}")


def benchmark_text(arguments, directory):
    """Tell clips with an overlay from the same encodes without, some of which have their own."""
    for name in ("konvid-150k-b", "vaq700"):
        sources = list_held_out(get_media_directory() / name)
        sources = random.Random(0).sample(sources, min(arguments.count, len(sources)))
        areas = []
        for source, overlay in zip(sources, cycle(OVERLAY_FILTERS)):
            paths = encode_variants(source, 0.02, [("null", 20), (overlay, 20)], directory)
            areas.append(list(map(measure_text_area, paths)))
        plain, overlaid = np.transpose(areas)
        print(f"{name}: AUC {compute_auc(overlaid, plain):.3f} on {len(sources)} pairs")
        print(f"  quartiles: {np.percentile(areas, [25, 50, 75], axis=0).T.tolist()}")
        count = len(OVERLAY_FILTERS)
        print(
            "  by overlay:",
            [round(float(compute_auc(overlaid[i::count], plain)), 2) for i in range(count)],
        )
        print(
            "  highest without:",
            [(sources[i].name, float(plain[i])) for i in np.argsort(-plain)[:8]],
        )


def benchmark_cost(arguments, _directory):
    """Time the new work inside `score`, which is more precise than subtracting two runs."""
    spent_s = [0.0]

    def time_calls(function):
        def call_function(*args):
            start_s = time.thread_time()
            result = function(*args)
            spent_s[0] += time.thread_time() - start_s
            return result

        return call_function

    cv2.setNumThreads(1)
    model, paths = vqa_rmu.load_model(), list_rated_clips(arguments.count)
    vqa_rmu.score(paths[0], model=model)
    with (
        patch.object(ContentSampler, "add_frame", time_calls(ContentSampler.add_frame)),
        patch.object(summary, "summarize_content", time_calls(summary.summarize_content)),
    ):
        start_s = time.process_time()
        for path in paths:
            vqa_rmu.score(path, model=model)
        total_s = time.process_time() - start_s
    print(f"added CPU time: {spent_s[0] / (total_s - spent_s[0]):.1%} of {total_s:.1f} s")


def benchmark_scale(arguments, directory):
    """Time `dedupe` on copies of a real record with random hashes, a tenth of them duplicates."""
    stored = read_scores(Path(__file__).parents[1] / "tests" / "stored" / "format2.json")[0]
    fractions = dict.fromkeys(
        ("text_area", "border_area", "camera_motion", "object_motion"), 0.0123
    )
    template = replace(stored, path="PATH", phash="PHASH", mos=9.999, **fractions)
    line = encode_record(arguments.format, template, ()).decode()
    input_path, rng, bits = directory / f"in.{arguments.format}", random.Random(0), 0
    with input_path.open("w") as file:
        file.write(encode_header(arguments.format).decode())
        for index in range(arguments.records):
            is_copy = index % 10 == 9
            bits = bits ^ 0x10101 << rng.randrange(100) if is_copy else rng.getrandbits(BIT_COUNT)
            record = line.replace("PATH", f"clips/{index}.mp4").replace(
                "9.999", f"{rng.uniform(1, 5):.3f}"
            )
            file.write(record.replace("PHASH", f"{bits:0{DIGIT_COUNT}x}"))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output_path = directory / f"out.{arguments.output_format or arguments.format}"
    subprocess.run(
        [sys.executable, "-m", "vqa_rmu", "dedupe", input_path, "-o", output_path, "--overwrite"],
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{arguments.records} records: {cpu_s:.1f} CPU s, {after.ru_maxrss >> 10} MB")


BENCHMARKS = {
    "copies": benchmark_copies,
    "distinct": benchmark_distinct,
    "motion": benchmark_motion,
    "text": benchmark_text,
    "cost": benchmark_cost,
    "scale": benchmark_scale,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--count", type=int, default=50, help="the number of sources")
    parser.add_argument("--duration", type=float, default=1, help="the seconds read of each")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--format", choices=("csv", "jsonl"), default="csv")
    parser.add_argument("--output-format", choices=("csv", "json", "jsonl", "parquet"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for name in arguments.benchmarks:
            BENCHMARKS[name](arguments, Path(directory))


if __name__ == "__main__":
    main()
