"""The result of event detection. This module does not import Numba, so any process may load it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from vqa_rmu.intervals import Intervals
from vqa_rmu.types import FloatArray

MAX_CARD_DURATION_S = 10.0
"""The longest duration for which a title or end card is considered intentional."""


@dataclass(frozen=True)
class PlaybackEvents:
    """The events in a video. Each analyzed instant is blank, frozen, static or moving.

    Attributes:
        analyzed: The intervals whose frames were read.
        blank: Black or flat frames, and loading screens.
        frozen: Stalls that interrupt motion.
        static: Intentionally motionless content, such as a photograph or a slide.
        tinted: The blank intervals that are neither black nor white.
        fades: Fades to or from blank frames.
        cards: Text or a logo on a plain background.
        pauses: Motionless screen content, and camera stops with a moving foreground.
        cuts_s: The start time of each shot except the first.
        displacements: Rows of `(time_s, distance)`: the motion just before `time_s`, relative to
            the short side of the frame.
        flicker: Rows of `(start_s, amplitude)`: the luma oscillation in the second from `start_s`,
            in percent of the luma range.
        judder: Repeated short stalls, and frames in the wrong order.
        partial_freezes: Rows of `(start_s, end_s, frozen fraction of the frame)`.
        audio_before_s: The duration of the audio before the first frame.
        audio_after_s: The duration of the audio after the last frame.
    """

    analyzed: Intervals
    blank: Intervals = ()
    frozen: Intervals = ()
    static: Intervals = ()
    tinted: Intervals = ()
    fades: Intervals = ()
    cards: Intervals = ()
    pauses: Intervals = ()
    cuts_s: Sequence[float] = ()
    displacements: FloatArray = field(default_factory=lambda: np.empty((0, 2)))
    flicker: FloatArray = field(default_factory=lambda: np.empty((0, 2)))
    judder: Intervals = ()
    partial_freezes: FloatArray = field(default_factory=lambda: np.empty((0, 3)))
    audio_before_s: float = 0.0
    audio_after_s: float = 0.0

    @classmethod
    def concatenate(cls, clips: Sequence["PlaybackEvents"]) -> "PlaybackEvents":
        """Combine the events of one or more non-overlapping `clips`, given in time order."""

        def combine_field(name: str) -> Any:
            values = [getattr(clip, name) for clip in clips]
            if isinstance(values[0], np.ndarray):
                return np.concatenate(values)
            return sum(values, ()) if isinstance(values[0], tuple) else max(values)

        return cls(*(combine_field(attribute.name) for attribute in fields(cls)))
