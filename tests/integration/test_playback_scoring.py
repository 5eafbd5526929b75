"""The effect of playback events on the default model's score, causes and record fields."""

import av
import cv2
import numpy as np
import pytest
from media import blur_frames, create_flat_frames, map_planes, to_video_frame, write_video
from scenes import (
    BLANK_CAUSE,
    FAST_ENCODER_OPTIONS,
    FPS,
    FREEZE_CAUSE,
    SIZE,
    apply_overlay,
    create_black,
    create_pan,
    cross_fade,
    draw_clock,
    draw_spinner,
    encode_scene,
    freeze_region,
    get_cause_names,
    insert_stall,
    repeat_frames,
    stall_periodically,
    swap_frame_pairs,
)

import vqa_rmu
from vqa_rmu import ReadOptions

MAX_FAILING_MOS = 2.6
SMALL_SIZE = (256, 144)


@pytest.fixture(scope="module")
def score_frames(tmp_path_factory):
    """A function that encodes frames with `encode_scene` and scores the file."""
    directory, model = tmp_path_factory.mktemp("scenes"), vqa_rmu.load_model()

    def encode_and_score(frames, read=None, **arguments):
        return vqa_rmu.score(encode_scene(directory, frames, **arguments), model=model, read=read)

    return encode_and_score


@pytest.fixture(scope="module")
def clean_mos(score_frames):
    return score_frames(create_pan(100), options={"crf": "20", "preset": "veryfast"}).mos


def create_stutter():
    frames = enumerate(create_pan(40))
    return [frame for index, frame in frames for _ in range(8 if index % 4 == 3 else 1)]


MOSTLY_BLANK_SCENES = {
    "black around one frame": lambda: create_black(125) + create_pan(1) + create_black(125),
    "black after one second": lambda: create_pan(25) + create_black(100),
    "short runs of black": lambda: (create_pan(8) + create_black(12)) * 6,
    "black under a clock": lambda: apply_overlay(create_pan(40) + create_black(80), draw_clock),
    "spinner on black": lambda: create_pan(40) + apply_overlay(create_black(80), draw_spinner),
    "flashes of flat colour": lambda: (create_pan(19) + create_flat_frames(6, 84, SIZE)) * 5,
}
MOSTLY_FROZEN_SCENES = {
    "stall after 0.2 s": lambda: insert_stall(create_pan(5), 5, 100),
    "stall on the first frame": lambda: insert_stall(create_pan(60), 1, 90),
    "stall under a clock": lambda: apply_overlay(insert_stall(create_pan(60), 40, 80), draw_clock),
    "stall under a spinner": lambda: (
        create_pan(50) + apply_overlay(create_pan(50)[-1:] * 70, draw_spinner)
    ),
    "stutter": create_stutter,
}


def test_clean_pan_scores_well_above_the_failure_threshold(clean_mos):
    assert clean_mos > MAX_FAILING_MOS + 0.5


@pytest.mark.parametrize(
    ("create_scene", "expected_cause"),
    [
        pytest.param(create_scene, cause, id=name)
        for cause, scenes in {
            BLANK_CAUSE: MOSTLY_BLANK_SCENES,
            FREEZE_CAUSE: MOSTLY_FROZEN_SCENES,
        }.items()
        for name, create_scene in scenes.items()
    ],
)
def test_mostly_blank_or_frozen_video_fails(score_frames, create_scene, expected_cause):
    score = score_frames(create_scene())
    assert score.mos < MAX_FAILING_MOS
    assert score.causes[0].name == expected_cause
    assert score.message


@pytest.mark.parametrize("frames_are_missing", [False, True])
def test_freeze_duration_is_reported(score_frames, frames_are_missing):
    if frames_are_missing:
        timestamps_s = [index / FPS for index in (*range(25), *range(55, 80))]
        score = score_frames(create_pan(50), timestamps_s=timestamps_s)
    else:
        score = score_frames(insert_stall(create_pan(50), 25, 30))
    assert score.frozen_s == pytest.approx(1.2, abs=0.05)
    assert score.blank_s == 0
    assert score.shot_count == 1
    assert score.worst_quality == 1


@pytest.mark.parametrize(
    ("frame_count", "video_start_s", "is_penalized"),
    [(25, 0, True), (25, 19, True), (425, 0, False), (1, 0, False)],
)
def test_audio_without_video(tmp_path, frame_count, video_start_s, is_penalized):
    def add_audio(video_stream):
        container = video_stream.container
        audio_stream = container.add_stream("pcm_s16le", 8000)
        for second in range(20):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.int16), layout="stereo")
            silence.rate, silence.pts = 8000, 8000 * second
            container.mux(audio_stream.encode(silence))

    path = write_video(
        tmp_path / "audio.mov",
        create_pan(frame_count),
        timestamps_s=[video_start_s + index / FPS for index in range(frame_count)],
        configure_stream=add_audio,
    )
    score = vqa_rmu.score(path)
    assert score.status == "ok"
    assert (score.mos < MAX_FAILING_MOS) == is_penalized
    assert ("sound" in score.message) == is_penalized


def create_card(count):
    def draw_title(luma, _index):
        cv2.putText(luma, "The End", (230, 190), 0, 1.4, 235, 2)

    return apply_overlay(create_black(1), draw_title) * count


def create_fades_at_both_ends():
    pan, black = create_pan(125), create_black(25)
    return cross_fade(black, pan[:25]) + pan[25:100] + cross_fade(pan[100:], black)


def create_dissolve_to_photograph():
    pan, photograph = create_pan(75), create_pan(1, scene=2)
    return pan[:50] + cross_fade(pan[50:], photograph * 25) + photograph * 75


def create_decelerating_pan():
    def shift_frame(offset):
        def shift_plane(plane, step):
            matrix = np.float32([[1, 0, -offset / step], [0, 1, 0]])
            # The pan stops between two pixels, where linear interpolation would blur the frame.
            options = {"flags": cv2.INTER_LANCZOS4, "borderMode": cv2.BORDER_REFLECT}
            return cv2.warpAffine(plane, matrix, plane.shape[::-1], **options)

        return map_planes(create_pan(1), shift_plane)[0]

    frames = [shift_frame(offset) for offset in np.cumsum(np.geomspace(3, 0.01, 60))]
    return frames + frames[-1:] * 60


def create_camera_flash():
    pan = create_pan(100)
    return pan[:40] + create_flat_frames(2, 235, SIZE) + pan[42:]


INTENTIONAL_SCENES = {
    "end card": lambda: create_pan(75) + create_card(100),
    "title card": lambda: create_card(50) + create_pan(75),
    "fades at both ends": create_fades_at_both_ends,
    "cut to black and back": lambda: create_pan(75) + create_black(25) + create_pan(75, scene=2),
    "cut to a photograph": lambda: create_pan(50) + create_pan(1, scene=2) * 100,
    "dissolve to a photograph": create_dissolve_to_photograph,
    "decelerating pan": create_decelerating_pan,
    "camera flash": create_camera_flash,
}


@pytest.mark.parametrize("case", INTENTIONAL_SCENES)
def test_intentional_edit_is_not_penalized(score_frames, clean_mos, case):
    score = score_frames(INTENTIONAL_SCENES[case]())
    assert score.frozen_s == 0
    assert score.message == ""
    assert score.flicker < 1
    assert score.mos > clean_mos - 0.3
    assert BLANK_CAUSE not in get_cause_names(score)


def test_slide_scores_are_independent_of_frame_rate(score_frames):
    slides = [create_pan(1, scene)[0] for scene in (0, 1, 0, 1)]
    expected_mos = score_frames(repeat_frames(slides, 50)).mos
    for fps in (0.5, 1):
        score = score_frames(slides, fps=fps)
        assert score.mos == pytest.approx(expected_mos, abs=0.2)
        assert score.causes == ()
        assert score.shot_count == 4
        assert score.frozen_s == 0
        assert score.motion == 0


def test_static_image_has_no_motion(score_frames):
    assert score_frames(create_pan(1) * 75).motion < 0.001


def test_motion_is_in_short_sides_per_second(score_frames):
    score = score_frames(create_pan(50, speed=0.37 * SIZE[1] / FPS))
    assert score.motion == pytest.approx(0.37, rel=0.25)


def test_score_is_insensitive_to_subsecond_shifts_of_a_blurred_shot(score_frames, clean_mos):
    blurred = blur_frames(create_pan(20, scene=1), 5)
    scores = [
        score_frames(create_pan(start) + blurred + create_pan(130 - start)).mos
        for start in (50, 56, 62, 69)
    ]
    assert np.ptp(scores) < 0.15
    assert max(scores) < clean_mos - 0.2


def test_each_shot_has_its_interval_score_motion_and_causes(score_frames):
    blurred_frames = blur_frames(create_pan(41, scene=1, speed=8), 5)
    shots = score_frames(create_pan(33) + blurred_frames + create_pan(1) * 30).shots
    assert [shot.start_s for shot in shots] == [0, 1.32, 2.96]
    assert [shot.end_s for shot in shots] == [1.32, 2.96, 4.16]
    sharp, blurred, photograph = shots
    assert sharp.mos > MAX_FAILING_MOS
    assert blurred.mos < MAX_FAILING_MOS
    assert blurred.causes[0].name == "blur"
    assert blurred.motion > 2 * sharp.motion
    assert sharp.motion > 50 * photograph.motion


def test_flicker_is_in_percent_of_the_luma_range(score_frames):
    def darken_alternate_pairs(luma, index):
        luma -= np.uint8(11 * (index // 2 % 2))

    score = score_frames(apply_overlay(create_pan(50), darken_alternate_pairs))
    assert score.flicker == pytest.approx(5, abs=1)


def test_partial_freeze_lowers_the_score_and_is_reported(score_frames):
    clean = score_frames(create_pan(50), options=FAST_ENCODER_OPTIONS)
    score = score_frames(
        freeze_region(create_pan(50), 0, np.s_[180:]), options=FAST_ENCODER_OPTIONS
    )
    assert score.mos < clean.mos - 0.6
    assert score.causes[0].name == FREEZE_CAUSE
    assert score.message.startswith("partly frozen for 2.0 s")


JUDDER_SCENES = {
    "long stalls": lambda: stall_periodically(create_pan(50, speed=12), 25, 7),
    "brief stalls": lambda: stall_periodically(create_pan(50, speed=12), 15, 2),
    "wrong field order": lambda: swap_frame_pairs(create_pan(50, speed=8)),
}


@pytest.mark.parametrize("case", JUDDER_SCENES)
def test_judder_is_reported_and_is_not_a_cut(score_frames, case):
    score = score_frames(JUDDER_SCENES[case](), options=FAST_ENCODER_OPTIONS)
    assert FREEZE_CAUSE in get_cause_names(score)
    assert score.message.startswith("judder for")
    assert score.shot_count == 1


@pytest.mark.parametrize(("start_s", "duration_s"), [(2, 37), (11.3, 4.1), (23.9, 4.1), (0, 12)])
@pytest.mark.parametrize("field", ["frozen_s", "blank_s"])
def test_fast_mode_detects_events_longer_than_a_tenth_of_the_video(
    score_frames, start_s, duration_s, field
):
    start, count = max(round(FPS * start_s), 1), round(FPS * duration_s)
    pan = create_pan(1000 - count, size=SMALL_SIZE)
    held = pan[start - 1 : start] if field == "frozen_s" else create_flat_frames(1, 16, SMALL_SIZE)
    score = score_frames(
        pan[:start] + held * count + pan[start:],
        ReadOptions(fast=True),
        options={"crf": "20", "preset": "ultrafast", "g": "100"},
    )
    assert getattr(score, field) == pytest.approx(duration_s, abs=3)
    sampled_times_s = {point.t for point in score.timeline}
    for interval in (score.worst, *score.bad_stretches):
        assert interval.start_s in sampled_times_s
        assert interval.end_s - interval.start_s <= 1.001


def test_live_scorer_reports_a_long_freeze_like_a_file(score_frames):
    frames = insert_stall(create_pan(300), 250, 500)
    scorer = vqa_rmu.LiveScorer(FPS)
    appraisals = [scorer.push(to_video_frame(frame).to_ndarray(format="rgb24")) for frame in frames]
    assert appraisals[240] > MAX_FAILING_MOS
    assert appraisals[740] < 2
    moving, frozen, resumed = (scorer.seconds[second] for second in (8, 25, 30))
    assert frozen.t == 25
    assert frozen.quality == 1
    assert frozen.causes[0].name == FREEZE_CAUSE
    assert resumed.quality == pytest.approx(moving.quality, abs=0.4)
    assert scorer.finish().mos == pytest.approx(score_frames(frames).mos, abs=0.1)
    assert scorer.finish().frozen_s == pytest.approx(20, abs=0.1)
    assert len(scorer.seconds) == 32


def test_live_scorer_reports_a_partial_freeze():
    scorer = vqa_rmu.LiveScorer(FPS)
    for frame in freeze_region(create_pan(85), 25, np.s_[180:]):
        scorer.push(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_I420))
    has_freeze = [FREEZE_CAUSE in get_cause_names(second) for second in scorer.seconds]
    assert has_freeze == [False, True, True]
