"""The configuration that the feature pipeline reads. Imports neither Numba nor a decoder."""

from dataclasses import dataclass
from typing import Protocol

from vqa_rmu.video.options import ReadOptions


@dataclass(frozen=True)
class PreprocessingConfig:
    """How frames are prepared and sampled. Each option changes feature values.

    A model therefore stores its own, by field name. The defaults reproduce the published tables,
    and are what the `features` command uses.
    """

    as_displayed: bool = False
    """Apply the container's crop, and resample to square pixels."""
    cut_bars: bool = False
    """Crop letterbox and pillarbox bars."""
    skip_blanks: bool = False
    """Exclude black or flat frames."""
    landscape: bool = False
    """Transpose portrait frames. Only models of format 1 set this."""
    thin_motion: bool = False
    """At high frame rates, match no more triples per second than at 30 fps."""
    whole_seconds: bool = False
    """Give no row to a final partial second that is too short to score."""
    by_shot: bool = False
    """Measure extra frames where they differ sharply from the sampled frame, measure no motion
    across a cut, and leave freezes to event detection."""
    sparse_motion: bool = False
    """Match at most a quarter of the triples, which barely changes the means."""
    enlarge_small: bool = False
    """Upscale frames that are smaller than any rated video, as a player would."""
    extended_stats: bool = False
    """Also track each frame's chroma and regions. This adds partial freezes and judder to the
    detected events and, with `by_shot`, samples more frames within a second."""
    sparse_spatial: bool = False
    """With `by_shot`, reuse the vision network's result while the sampled frames are nearly the
    same, and measure no extra frame for a change that is both slight and brief."""


PUBLISHED_PREPROCESSING = PreprocessingConfig()
MODEL_PREPROCESSING = PreprocessingConfig(
    as_displayed=True,
    cut_bars=True,
    skip_blanks=True,
    thin_motion=True,
    whole_seconds=True,
    by_shot=True,
    sparse_motion=True,
    enlarge_small=True,
    extended_stats=True,
    sparse_spatial=True,
)
"""The preprocessing of a model that is trained on videos."""


class PipelineConfig(Protocol):
    """The fields of `analysis.config.AnalysisConfig` that this lower layer reads."""

    @property
    def feature_sets(self) -> tuple[str, ...]: ...

    @property
    def columns(self) -> tuple[str, ...] | None: ...

    @property
    def preprocessing(self) -> PreprocessingConfig: ...

    @property
    def read(self) -> ReadOptions: ...

    @property
    def needs_events(self) -> bool: ...

    @property
    def device(self) -> str: ...
