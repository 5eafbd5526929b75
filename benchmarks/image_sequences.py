"""Compares the score and the CPU time of image sequences with those of lossless files.

Usage: python -m benchmarks.image_sequences CLIP...
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import vqa_rmu

FPS = 25
FRAME_COUNT = 50
IMAGE_FORMATS = {
    "8-bit PNG": ("png", "-pix_fmt rgb24 -compression_level 1"),
    "JPEG": ("jpg", "-q:v 2"),
}
LOSSLESS_FORMATS = {
    "the images as FFV1": "-c:v ffv1",
    "the images as 4:2:0 FFV1": "-c:v ffv1 -vf scale=out_range=tv -pix_fmt yuv420p",
}


def run_ffmpeg(input_options, input_path, output_options, output_path):
    command = ["ffmpeg", "-v", "error", "-y", *input_options.split(), "-i", input_path]
    subprocess.run([*command, *output_options.split(), output_path], check=True)
    return output_path


def measure_score(path, model):
    """Return the MOS, and the CPU seconds that it took."""
    start_s = time.process_time()
    return vqa_rmu.score(path, fps=FPS, model=model).mos, time.process_time() - start_s


def compare_formats(clip, directory, model):
    """Yield the names of an image format and a lossless format, and the measurement of each."""
    options = f"-an -frames:v {FRAME_COUNT} -c:v ffv1"
    source = run_ffmpeg(f"-r {FPS}", clip, options, directory / "source.mkv")
    source_result = measure_score(source, model)
    for image_name, (suffix, image_options) in IMAGE_FORMATS.items():
        pattern = run_ffmpeg("", source, image_options, directory / f"%05d.{suffix}")
        sequence_result = measure_score(pattern, model)
        for name, options in LOSSLESS_FORMATS.items():
            path = run_ffmpeg(f"-framerate {FPS}", pattern, options, directory / "lossless.mkv")
            yield (image_name, name), sequence_result, measure_score(path, model)
        yield (image_name, "the YUV source of the images"), sequence_result, source_result


def main():
    model, rows = vqa_rmu.load_model(), defaultdict(list)
    for clip in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as directory:
            for names, sequence, lossless in compare_formats(clip, Path(directory), model):
                rows[names].append((abs(sequence[0] - lossless[0]), sequence[1], lossless[1]))
    for names, values in rows.items():
        differences, sequence_s, lossless_s = zip(*values, strict=True)
        print(
            f"{' against '.join(names)}: maximum difference {max(differences):.3f}, "
            f"CPU {sum(sequence_s):.1f} s against {sum(lossless_s):.1f} s"
        )


if __name__ == "__main__":
    main()
