"""Distorted variants of a clip, made by the `ffmpeg` program, independently of the recipe."""

import hashlib
import random
import subprocess
from pathlib import Path

import av
import matplotlib

from vqa_rmu.files import get_cache_directory

FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
ENCODER_OPTIONS = "-c:v libx264 -preset veryfast -crf 14"
LOSSLESS_SUFFIX = ",copy"
"""Append this to a filter graph to encode its output losslessly."""


def build_scale_filter(factor, flags="bicubic"):
    return f"scale=trunc(iw*{factor}/2)*2:trunc(ih*{factor}/2)*2:flags={flags}"


def _build_upscale_filter(factor, flags="bicubic"):
    return f"{build_scale_filter(1 / factor)},scale=SIZE:flags={flags}"


def _build_text_filter(text, size, position):
    style = "fontcolor=white:borderw=2"
    return f"drawtext=fontfile={FONT}:text={text}:fontsize=min(w\\,h)/{size}:{style}:{position}"


def _build_encoder_options(codec, crf):
    presets = {
        "libvpx-vp9": "-b:v 0 -cpu-used 5",
        "libx265": "-x265-params log-level=none -preset fast",
    }
    return f"-c:v {codec} -crf {crf} {presets.get(codec, '-preset medium')}"


def _build_exposure_filter(stops):
    return f"lutyuv=y=16+(val-16)*{2**stops}"


# Each variant is a list of steps: a filter graph, or an encoder's options.
SERIES = {
    "h264": [[_build_encoder_options("libx264", crf)] for crf in (28, 34, 40, 48)],
    "hevc": [[_build_encoder_options("libx265", crf)] for crf in (28, 34, 40, 48)],
    "vp9": [[_build_encoder_options("libvpx-vp9", crf)] for crf in (36, 46, 55, 63)],
    "blur": [[f"gblur=sigma={sigma}:steps=3"] for sigma in (1, 2, 3.5, 5)],
    "noise": [[f"noise=alls={strength}:allf=t"] for strength in (9, 18, 35, 70)],
    "small": [[build_scale_filter(1 / factor)] for factor in (1.5, 2, 3, 4)],
    "enlarged": [[_build_upscale_filter(factor)] for factor in (1.5, 2, 3, 4)],
    "dropped": [[f"framestep={step},fps=RATE"] for step in (2, 4, 6, 10)],
    "shake": [[f"SHAKE{percent}"] for percent in (0.3, 0.7, 1.5, 3)],
    "dark": [[_build_exposure_filter(-stops)] for stops in (0.7, 1.4, 2, 3)],
    "bright": [[_build_exposure_filter(stops)] for stops in (0.5, 0.9, 1.3, 1.8)],
    "blur and h264": [
        [f"gblur=sigma={sigma}:steps=3", _build_encoder_options("libx264", crf)]
        for sigma, crf in ((1, 28), (2, 34), (3.5, 40), (5, 48))
    ],
}
EXPECTED_CAUSES = {
    **dict.fromkeys(("h264", "hevc", "vp9"), "compression"),
    **dict.fromkeys(("small", "enlarged"), "low resolution"),
    **dict.fromkeys(("dark", "bright"), "exposure"),
    **{"dropped": "judder or freezing", "blur": "blur", "noise": "noise", "shake": "shake"},
}
OBVIOUS_FAULTS = {
    ("colour", "no chroma"): ["lutyuv=u=0:v=0"],
    ("colour", "magenta"): ["lutyuv=u=val+35:v=val+35"],
    ("colour", "negative"): ["negate"],
    ("colour", "swapped"): ["swapuv"],
    ("corruption", "packet loss"): ["LOSS"],
    ("corruption", "green part"): ["drawbox=0:ih*0.65:iw:ih:0x008700:fill"],
    ("banding", "16 levels"): ["lutyuv=y=trunc(val/16)*16+8"],
    ("banding", "3 bits"): ["lutrgb=r=trunc(val/32)*32:g=trunc(val/32)*32:b=trunc(val/32)*32"],
    ("flicker", "lamp"): ["eq=brightness=0.08*sin(2*PI*5*t):eval=frame"],
    ("flicker", "alternate"): ["eq=brightness=-0.15*mod(n\\,2):eval=frame"],
    ("combing", "woven"): ["tinterlace=interleave_top,setfield=prog,setpts=N/RATE/TB"],
    ("noise", "static"): ["noise=alls=45:allf=t+u,noise=alls=20:allf=t"],
    ("low resolution", "blocky"): [_build_upscale_filter(5, "neighbor")],
}
SEVERE_DISTORTIONS = {
    "blur": SERIES["blur"][3],
    "h264": SERIES["h264"][3],
    "tiny": [_build_upscale_filter(6)],
}
OVERLAYS = {
    "subtitle": _build_text_filter(
        "I never thought that we would get this far", 18, "x=(w-tw)/2:y=h*0.85"
    ),
    "logo": "drawbox=iw*0.8:ih*0.05:iw*0.16:ih*0.14:red:fill,"
    + _build_text_filter("LIVE 24", 16, "x=w*0.81:y=h*0.09"),
}
ENHANCEMENTS = {
    # The steps of an enhanced variant, and of the baseline that it should not outscore.
    "sharpening": (["unsharp=5:5:1.5"], []),
    "sharpening a blurred clip": ([*SERIES["blur"][1], "unsharp=9:9:3"], SERIES["blur"][1]),
    "sharpening a coded clip": ([*SERIES["h264"][2], "unsharp=5:5:1.5"], SERIES["h264"][2]),
    "enlarging": ([build_scale_filter(2)], []),
    **{
        f"enlarging a copy of 1/{f}": ([_build_upscale_filter(f)], [build_scale_filter(1 / f)])
        for f in (1.5, 2, 3, 4)
    },
    **{
        f"a blocky scaler, {f} times": (
            [_build_upscale_filter(f, "neighbor")],
            [_build_upscale_filter(f)],
        )
        for f in (2, 4)
    },
}
STYLES = {
    "black and white": ["hue=s=0"],
    "under water": ["colorchannelmixer=rr=0.3:gg=0.85:bb=1,colorlevels=gomin=0.1:bomin=0.2"],
    "neon": ["colorchannelmixer=rr=1.1:gg=0.45:bb=1.2,vignette"],
    "night": ["eq=gamma=0.6,colortemperature=9000,vignette"],
    "captioned": [OVERLAYS["subtitle"]],
    "held": ["trim=start_frame=14:end_frame=15,loop=49:1,setpts=N/RATE/TB"],
}
HARMLESS_EDITS = {
    "shifted by 2": ["crop=iw-2:ih-2:0:0,pad=iw+2:ih+2:2:2,fillborders=2:0:2:0:mirror"],
    "cropped by 8": ["crop=iw-8:ih-8"],
    "mirrored": ["hflip"],
    "3 frames trimmed": ["trim=start_frame=3,setpts=PTS-STARTPTS"],
}
UNSEEN_KINDS = {
    # The recipe makes none of these.
    "erosion": ["erosion,erosion,erosion"],
    "dilation": ["dilation,dilation,dilation"],
    "shuffled blocks": [
        "split[a][b];[b]shufflepixels=m=block:w=32:h=32:s=1[c];[a][c]blend=all_opacity=0.6"
    ],
    "channels apart": ["rgbashift=rh=-9:bh=9:gv=4"],
    "ordered dither": ["format=rgb8"],
    "drawn edges": ["edgedetect=mode=colormix:high=0.1:low=0.05"],
    "grid": ["drawgrid=w=16:h=16:t=1:c=black@0.7"],
    "wavelet codec": ["-c:v snow -q:v 31 -strict experimental"],
    "motion JPEG": ["-c:v mjpeg -q:v 31 -qmin 31 -strict unofficial"],
    "lost scan lines": ["field=top,field=top,field=top,scale=SIZE:flags=neighbor"],
}


def iter_variant_steps():
    yield []
    yield from (steps for series in SERIES.values() for steps in series)
    yield from (*OBVIOUS_FAULTS.values(), *STYLES.values(), *SEVERE_DISTORTIONS.values())
    yield from (*HARMLESS_EDITS.values(), *UNSEEN_KINDS.values())
    yield from (
        [*distortion, overlay]
        for distortion in SEVERE_DISTORTIONS.values()
        for overlay in OVERLAYS.values()
    )
    yield from (steps for pair in ENHANCEMENTS.values() for steps in pair)


def get_variant_path(source, steps):
    """Return the path of the first two seconds of `source` after `steps`, creating it if needed."""
    digest = hashlib.sha256(repr((source.stat().st_size, steps)).encode()).hexdigest()[:12]
    path = get_cache_directory() / "benchmark" / "damage" / source.stem / f"{digest}.mkv"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        temp_path = path.with_suffix(".tmp.mkv")
        if steps:
            _apply_step(get_variant_path(source, steps[:-1]), steps[-1], temp_path)
        else:
            _run_ffmpeg(
                source, f"-t 2 {ENCODER_OPTIONS}", temp_path, "crop=trunc(iw/2)*2:trunc(ih/2)*2"
            )
        temp_path.rename(path)
    return path


def _apply_step(source, step, target):
    if step.startswith("-c:v"):
        return _run_ffmpeg(source, step, target)
    if step == "LOSS":
        return _lose_packets(source, target)
    with av.open(str(source)) as file:
        stream = file.streams.video[0]
        width, height, rate = stream.cctx.width, stream.cctx.height, float(stream.guessed_rate)
    if step.startswith("SHAKE"):
        margin = 2 * round(float(step[5:]) / 100 * 0.87 * max(width, height))
        step = (
            f"pad=iw+{2 * margin}:ih+{2 * margin}:{margin}:{margin},"
            f"fillborders={margin}:{margin}:{margin}:{margin}:mirror,"
            "crop=SIZE:(iw-ow)*random(0):(ih-oh)*random(0):exact=1"
        )
    graph = step.replace("SIZE", f"{width}:{height}").replace("RATE", str(rate))
    options = (
        "-c:v libx264 -preset ultrafast -qp 0"
        if graph.endswith(LOSSLESS_SUFFIX)
        else ENCODER_OPTIONS
    )
    return _run_ffmpeg(source, f"{options} -r {rate}", target, f"{graph},setsar=1")


def _lose_packets(source, target):
    """Drop 8% of the datagrams of a transport stream, and encode the concealed frames."""
    stream, rng = target.with_suffix(".ts"), random.Random(0)
    _run_ffmpeg(source, "-c:v libx264 -preset veryfast -crf 22 -g 25", stream)
    data = stream.read_bytes()
    datagrams = [data[start : start + 1316] for start in range(0, len(data), 1316)]
    stream.write_bytes(
        b"".join(
            datagram for index, datagram in enumerate(datagrams) if index < 3 or rng.random() > 0.08
        )
    )
    _run_ffmpeg(stream, f"-max_error_rate 1 -vsync cfr {ENCODER_OPTIONS}", target)
    stream.unlink()


def _run_ffmpeg(source, options, target, graph="null"):
    command = ["ffmpeg", "-v", "fatal", "-y", "-threads", "1", "-i", source, "-an", "-vf", graph]
    subprocess.run(
        [*command, *options.split(), "-threads", "1", "-pix_fmt", "yuv420p", target], check=True
    )
