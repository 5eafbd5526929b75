"""The required behaviour of the bundled models, on a video that they were not trained on.

Their accuracy is measured in `benchmarks`.
"""

from dataclasses import replace
from functools import cache, partial, reduce
from itertools import pairwise, product

import cv2
import numpy as np
import pytest
from ffmpeg_distortions import create_encoder, create_filter
from media import (
    DATA_DIRECTORY,
    blur_frames,
    create_natural_frames,
    map_planes,
    requires_data,
    write_video,
)

import vqa_rmu
from vqa_rmu.analysis.analyzer import analyze_video
from vqa_rmu.model.inference import Predictor

HELD_OUT_VIDEO = DATA_DIRECTORY / "source-clips" / "bedroom.mp4"
create_held_out_frames = partial(create_natural_frames, source_path=HELD_OUT_VIDEO)
pytestmark = requires_data
SIZE, FRAME_COUNT = (768, 432), 26


def create_shake(pixels):
    def apply(frames):
        offsets = 2 * np.random.default_rng(0).integers(
            -pixels // 2, pixels // 2 + 1, (len(frames), 2)
        )
        pairs = zip(frames, offsets, strict=True)
        return [
            map_planes([f], lambda p, n, offset=offset: np.roll(p, offset // n, (0, 1)))[0]
            for f, offset in pairs
        ]

    return apply


def add_caption(frames):
    frames = [frame.copy() for frame in frames]
    for frame, (level, weight) in product(frames, ((16, 7), (235, 2))):
        cv2.putText(
            frame, "We never thought it would end", (90, 380), 0, 1.2, level, weight, cv2.LINE_AA
        )
    return frames


def create_upscaler(factor, flags="bicubic"):
    return create_filter(
        f"scale=iw/{factor}:ih/{factor}", f"scale={SIZE[0]}:{SIZE[1]}:flags={flags}"
    )


def create_frame_hold(step):
    return lambda frames: [frames[k - k % step] for k in range(len(frames))]


def weave_fields(frames):
    rows = np.arange(len(frames[0]))[:, None]
    is_late = (rows % 2 == 1) & (rows < SIZE[1])
    return [np.where(is_late, second, first) for first, second in pairwise(frames)]


@pytest.fixture(scope="module")
def score_distorted(tmp_path_factory):
    path = tmp_path_factory.mktemp("damaged") / "a.mp4"

    @cache
    def score(*steps, model="default"):
        frames = reduce(
            lambda frames, step: step(frames), steps, create_held_out_frames(FRAME_COUNT, SIZE)
        )
        return vqa_rmu.score(write_video(path, frames), model=model)

    return score


BLUR, CRF_48 = create_filter("gblur=sigma=5"), create_encoder("libx264", 48)
SERIES = {
    "h264": ("compression", create_encoder("libx264", 34), CRF_48),
    "hevc": ("compression", create_encoder("libx265", 34), create_encoder("libx265", 48)),
    "blur": ("blur", create_filter("gblur=sigma=2"), BLUR),
    "noise": ("noise", *(create_filter(f"noise=alls={strength}:allf=t") for strength in (18, 70))),
    "small": (
        "low resolution",
        *(create_filter(f"scale=iw/{factor}:ih/{factor}") for factor in (2, 4)),
    ),
    "enlarged": ("low resolution", create_upscaler(2), create_upscaler(4)),
    "dropped": ("judder or freezing", create_frame_hold(3), create_frame_hold(8)),
    "shake": ("shake", create_shake(8), create_shake(36)),
    "dark": ("exposure", *(create_filter(f"lutyuv=y=16+(val-16)/{gain}") for gain in (2.6, 8))),
    "bright": ("exposure", *(create_filter(f"lutyuv=y=16+(val-16)*{gain}") for gain in (1.9, 3.5))),
}
FAULTS = {
    "no chroma": ("colour", create_filter("lutyuv=u=0:v=0"), 2.6),
    "half green": ("corruption", create_filter("drawbox=0:ih/2:iw:ih:0x008700:fill"), 2.6),
    "packet loss": ("corruption", create_encoder("libx264", 22, loss_rate=0.1), 2.6),
    "banding": ("banding", create_filter("lutyuv=y=trunc(val/24)*24+12"), 5),
    "flicker": ("flicker", create_filter("hue=b=sin(2*PI*5*t)"), 5),
    "combing": ("combing", weave_fields, 5),
    "blocky": ("low resolution", create_upscaler(4, "neighbor"), 5),
}


@pytest.mark.parametrize("kind", SERIES)
def test_more_damage_scores_lower_and_is_named(score_distorted, kind):
    cause, mild, heavy = SERIES[kind]
    scores = [score_distorted(), score_distorted(mild), score_distorted(heavy)]
    for better, worse in pairwise(scores):
        assert better.mos > worse.mos
    cause_names = [each.name for each in scores[2].causes]
    # Smooth enlargement is also blur, and either can come first.
    assert cause in cause_names[: 1 + (kind == "enlarged")]
    assert scores[0].causes == ()


@pytest.mark.parametrize("kind", FAULTS)
def test_obvious_fault_lowers_score_and_is_named(score_distorted, kind):
    cause, fault, max_mos = FAULTS[kind]
    assert score_distorted(fault).mos < min(score_distorted().mos - 0.4, max_mos)
    assert score_distorted(fault).causes[0].name == cause


@pytest.mark.parametrize("kind", ["banding", "flicker"])
def test_obvious_fault_is_named_before_shake(score_distorted, kind):
    cause, fault, _ = FAULTS[kind]
    cause_names = [each.name for each in score_distorted(SERIES["shake"][2], fault).causes]
    assert cause_names[0] == cause
    assert "shake" in cause_names


@pytest.mark.parametrize("model", ["default", "accurate"])
def test_caption_does_not_hide_severe_distortion(score_distorted, model):
    assert (
        min(score_distorted(model=model).mos, score_distorted(add_caption, model=model).mos) > 3.5
    )
    for distortion in (CRF_48, BLUR):
        without_caption, with_caption = (
            score_distorted(distortion, model=model),
            score_distorted(distortion, add_caption, model=model),
        )
        assert without_caption.mos <= 2.3
        assert with_caption.mos < without_caption.mos + 0.15
        assert with_caption.causes[0].name == without_caption.causes[0].name


@pytest.mark.parametrize(
    ("enhancement", "baseline"),
    [
        *(([create_upscaler(k)], [create_filter(f"scale=iw/{k}:ih/{k}")]) for k in (2, 3)),
        ([create_upscaler(4, "neighbor")], [SERIES["enlarged"][2]]),
        ([create_filter("unsharp=5:5:1.5")], []),
    ],
)
def test_enlarging_and_sharpening_gain_little(score_distorted, enhancement, baseline):
    assert score_distorted(*enhancement).mos <= score_distorted(*baseline).mos + 0.15


def test_small_video_scores_as_if_upscaled(score_distorted):
    tiny = create_filter("scale=256:144")
    assert score_distorted(tiny).mos == pytest.approx(
        score_distorted(tiny, create_filter("scale=640:360")).mos, abs=0.15
    )


@pytest.mark.parametrize("model", ["default", "accurate"])
def test_mirroring_keeps_score(score_distorted, model):
    assert score_distorted(create_filter("hflip"), model=model).mos == pytest.approx(
        score_distorted(model=model).mos, abs=0.15
    )


@pytest.mark.parametrize("style", ["hue=s=0", "colorchannelmixer=rr=0.3:gg=0.85"])
def test_colour_style_has_no_cause(score_distorted, style):
    score = score_distorted(create_filter(style))
    assert score.mos > 3
    assert score.causes == ()


def test_freeze_is_penalized_and_slide_is_not(tmp_path):
    frames = create_held_out_frames(150)
    slide = map_planes(frames[:1], lambda plane, _: plane[:, ::-1]) * 50
    moving = vqa_rmu.score(write_video(tmp_path / "a.mp4", frames))
    frozen = vqa_rmu.score(
        write_video(tmp_path / "b.mp4", frames[:50] + frames[49:50] * 50 + frames[100:])
    )
    gap = vqa_rmu.score(
        write_video(
            tmp_path / "c.mp4",
            frames[:50] + frames[100:],
            timestamps_s=[k / 25 for k in (*range(50), *range(100, 150))],
        )
    )
    for score in (frozen, gap):
        assert score.mos < moving.mos - 0.3
        assert score.worst.start_s == 2
        assert score.worst.end_s == 4
        assert score.causes[0].name == "judder or freezing"
    for output_frames in (frames[:50] + slide + frames[100:], slide * 3):
        assert vqa_rmu.score(write_video(tmp_path / "d.mp4", output_frames)).mos > moving.mos - 0.2


@pytest.fixture(scope="module", params=["default", "accurate"])
def predict_pattern(request, tmp_path_factory):
    """Return a function from a string of good (g) and bad (b) seconds to MOS and appraisals."""
    model, directory = vqa_rmu.load_model(request.param), tmp_path_factory.mktemp("seconds")
    rows = {}
    for letter, frames in (
        ("g", create_held_out_frames(28)),
        ("b", blur_frames(create_held_out_frames(28), 4)),
    ):
        measured = vqa_rmu.features(write_video(directory / "a.mp4", frames), model.feature_sets)
        rows[letter] = [(measured | {"short_side": [360]})[column][0] for column in model.columns]

    def predict(seconds):
        appraisal = (
            Predictor(model)
            .predict_sequence(np.array([rows[letter] for letter in seconds]))
            .appraisal
        )
        return model.compute_mos(appraisal), appraisal

    return predict


def test_steady_quality_scores_alike_at_any_length(predict_pattern):
    for letter in "gb":
        assert np.ptp([predict_pattern(letter * seconds)[0] for seconds in (1, 2, 10, 600)]) < 0.1


def test_bad_interval_weighs_more_than_its_duration_and_most_when_late(predict_pattern):
    good, bad = predict_pattern("g" * 10)[0], predict_pattern("b" * 10)[0]
    early, middle, late = (predict_pattern("g" * k + "bb" + "g" * (8 - k))[0] for k in (0, 4, 8))
    assert late < middle < early < 0.8 * good + 0.2 * bad


def test_the_appraisal_falls_fast_and_recovers_slowly(predict_pattern):
    fall, rise = (
        abs(np.diff(predict_pattern(a * 10 + b * 2)[1][9::2])[0]) for a, b in ("gb", "bg")
    )
    assert fall > 1.5 * rise


def test_early_seconds_of_long_video_affect_score(predict_pattern):
    assert (
        predict_pattern("b" * 150 + "g" * 30)[0]
        < 0.7 * predict_pattern("b")[0] + 0.3 * predict_pattern("g")[0]
    )


def test_the_interval_widens_for_unfamiliar_input(score_distorted):
    familiar, unfamiliar = (
        score_distorted(),
        score_distorted(SERIES["noise"][2], SERIES["shake"][2]),
    )
    assert unfamiliar.mos_high - unfamiliar.mos > 1.05 * (familiar.mos - familiar.mos_low)


@pytest.mark.parametrize("fps", [30, 60])
def test_motion_subsampling_is_thread_independent_and_within_tolerance(tmp_path, fps):
    path, model = (
        str(write_video(tmp_path / "a.mp4", create_held_out_frames(100), fps=fps)),
        vqa_rmu.load_model(),
    )
    exact = replace(
        model, preprocessing=replace(model.preprocessing, thin_motion=False, sparse_motion=False)
    )
    thinned, threaded = (
        analyze_video(path, model.create_analysis_config(), n).features.values for n in (1, 3)
    )
    assert np.array_equal(thinned, threaded)
    assert not np.array_equal(
        thinned, analyze_video(path, exact.create_analysis_config()).features.values
    )
    assert vqa_rmu.score(path).mos == pytest.approx(vqa_rmu.score(path, model=exact).mos, abs=0.1)
