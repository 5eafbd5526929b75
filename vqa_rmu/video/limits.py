"""Limits on the frame size, frame rate and duration of accepted video."""

from vqa_rmu.errors import VideoError

MIN_SIDE = 32
MAX_SIDE = 16_384
MAX_PIXELS = 50_000_000
MAX_FPS = 500
FPS_TOLERANCE = 0.01
MAX_DURATION_S = 48 * 3600


def check_frame_size(width: int, height: int) -> None:
    """Raise VideoError if a frame of `width` x `height` pixels is too large or too small."""
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise VideoError(
            f"frame size {width}x{height} exceeds the limit of "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} pixels per side"
        )
    if min(width, height) < MIN_SIDE:
        raise VideoError(
            f"frame size {width}x{height} is below the limit of {MIN_SIDE} pixels per side"
        )


def check_frame_rate(fps: float) -> None:
    """Raise VideoError if `fps` exceeds `MAX_FPS`."""
    if fps > MAX_FPS * (1 + FPS_TOLERANCE):
        raise VideoError(f"frame rate {fps:.0f} fps exceeds the limit of {MAX_FPS} fps")


def check_duration(duration_s: float) -> None:
    """Raise VideoError if `duration_s` exceeds `MAX_DURATION_S`."""
    if duration_s > MAX_DURATION_S:
        raise VideoError(
            f"duration {duration_s:.0f} s exceeds the limit of {MAX_DURATION_S // 3600} hours"
        )
