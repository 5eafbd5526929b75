"""Creates JPEG thumbnails of video frames."""

import cv2

from vqa_rmu.errors import VideoError
from vqa_rmu.video.reader import open_video

JPEG_QUALITY = 88


def create_thumbnail(path: str, time_s: float, long_side: int, fps: float | None = None) -> bytes:
    """Return a JPEG of the frame that is displayed at `time_s`, at most `long_side` pixels long.

    `fps` is the frame rate of an image sequence.

    Raises:
        VideoError: `path` cannot be read, or has no frame at `time_s`.
    """
    with open_video(path, fps=fps) as reader:
        start_s = max(time_s - 2 / reader.nominal_fps, 0)
        reader.seek(start_s)
        frame = None
        for next_frame in reader.iter_frames(start_s):
            if frame and next_frame.time_s > time_s:
                break
            frame = next_frame
    if frame is None:
        raise VideoError(f"there is no frame at time_s={time_s:.1f}")
    height, width = frame.luma.shape
    scale = min(long_side / max(height, width), 1)
    bgr = cv2.cvtColor(frame.to_rgb(round(width * scale), round(height * scale)), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
