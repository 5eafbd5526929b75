"""Compares versions of one video: which are worth their bitrate, and where they differ."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from vqa_rmu.intervals import find_runs
from vqa_rmu.scoring.record import Score
from vqa_rmu.scoring.ties import classify_difference, get_tie_margin
from vqa_rmu.types import FloatArray

MIN_NOTICEABLE_GAP = 0.06
"""As a fraction of the scale: about a quarter of a point on 1-5."""


@dataclass(frozen=True)
class Difference:
    """An interval in which one version is noticeably better. The field names are JSON keys."""

    start_s: float
    end_s: float
    better: str
    worse: str
    gap: float


@dataclass(frozen=True)
class Comparison:
    """A ranking of versions."""

    ranking: list[Score]
    """Best first, and errors last, with the columns that `from_scores` adds."""
    min_mos: float | None = None

    @classmethod
    def from_scores(cls, scores: Iterable[Score], min_mos: float | None = None) -> "Comparison":
        """Rank `scores`, and add the columns `efficient`, `matched_by`, `chosen` and `tied_with`.

        A tie means that the model cannot rank two versions, and not that they look alike. So only
        a cheaper version that leads by more than the tie margin makes another inefficient, and a
        tie does not affect the choice.

        Args:
            scores: The record of each version.
            min_mos: The target, for which the version of lowest bitrate is chosen.
        """
        ranked = sorted(scores, key=lambda each: (each.mos is None, -(each.mos or 0), each.path))
        # A partly read version has neither its true score nor its true bitrate.
        complete = [score for score in ranked if score.status == "ok"]
        by_bitrate = sorted(complete, key=lambda score: score.video_kbps or 0)
        chosen = None
        if min_mos is not None:
            chosen = next((score for score in by_bitrate if score.passes(min_mos)), None)

        def add_columns(score: Score) -> Score:
            matched_by, tied_with = None, []
            if score.status == "ok":
                cheaper = takewhile(lambda each: each is not score, by_bitrate)
                matched_by = next(
                    (each.path for each in cheaper if _compare_mos(each, score) > 0), None
                )
                tied_with = [
                    each.path
                    for each in complete
                    if each is not score and not _compare_mos(each, score)
                ]
            columns = {
                "efficient": score.status == "ok" and matched_by is None,
                "matched_by": matched_by,
                "chosen": score is chosen,
                "tied_with": tied_with,
            }
            return replace(score, columns=columns)

        return cls([add_columns(score) for score in ranked], min_mos)

    @property
    def scores(self) -> list[Score]:
        """Every record, as `SystemComparison.scores` gives them."""
        return self.ranking

    @property
    def tie_margin(self) -> float:
        """The largest difference that is a tie."""
        return get_tie_margin(self.ranking[0].scale)

    @property
    def choice(self) -> Score | None:
        """The version of lowest bitrate that reaches `min_mos`."""
        return next((score for score in self.ranking if score.columns["chosen"]), None)

    @property
    def display(self) -> int | None:
        """The short side, in pixels, at which the versions were scored."""
        return self.ranking[0].read_spec.options.display

    @property
    def notes(self) -> list[str]:
        """Warnings about the comparison."""
        if have_different_durations(self.ranking):
            return ["Their lengths differ; seconds are compared from each one's start."]
        return []

    def to_summary_dict(self) -> dict[str, Any]:
        """Return the JSON of `compare`, without `ranking`."""
        return {
            "differences": [asdict(difference) for difference in find_differences(self.ranking)],
            "display": self.display,
            "min_mos": self.min_mos,
            "choice": self.choice and self.choice.path,
            "tie_margin": self.tie_margin,
            "notes": self.notes,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON of `compare`."""
        records = [score.to_dict() | dict(score.columns) for score in self.ranking]
        return {"ranking": records, **self.to_summary_dict()}


def have_different_durations(scores: Iterable[Score]) -> bool:
    """Return whether the durations of `scores` span more than one second."""
    durations_s = [score.duration_s for score in scores if score.duration_s]
    return bool(durations_s) and max(durations_s) - min(durations_s) > 1


def find_differences(ranking: list[Score]) -> list[Difference]:
    """Return where each version differs noticeably from the best, by descending gap x duration."""
    scored, differences = [score for score in ranking if score.timeline], []
    for other in scored[1:]:
        best = scored[0]
        gaps = _compute_gaps(best, other)
        min_gap = MIN_NOTICEABLE_GAP * (best.scale[1] - best.scale[0])
        for sign, better, worse in ((1, best, other), (-1, other, best)):
            for run in find_runs(sign * gaps > min_gap):
                start_s, end_s = best.timeline[run.start].t, best.timeline[run.stop - 1].t + 1
                gap = round(sign * float(gaps[run].mean()), 3)
                differences.append(Difference(start_s, end_s, better.path, worse.path, gap))
    return sorted(differences, key=lambda each: -each.gap * (each.end_s - each.start_s))


def locate_largest_gap(first: Score, second: Score) -> float:
    """Return the middle of the second in which the quality of two versions differs most."""
    if not (first.timeline and second.timeline):  # They may be removed from a results file.
        return first.read_spec.options.start_s
    time_s = first.timeline[int(np.abs(_compute_gaps(first, second)).argmax())].t
    end_s = first.timeline[0].t + min(first.duration_s or 0, second.duration_s or 0)
    return round((time_s + min(time_s + 1, end_s)) / 2, 3)


def _compare_mos(first: Score, second: Score) -> int:
    """Return 1 if `first` is better, -1 if `second` is, and 0 for a tie."""
    return classify_difference((first.mos or 0) - (second.mos or 0), get_tie_margin(first.scale))


def _compute_gaps(first: Score, second: Score) -> FloatArray:
    """Return the quality of `first` minus that of `second`, for the seconds that both have."""
    pairs = zip(first.timeline, second.timeline, strict=False)
    return np.array([a.quality - b.quality for a, b in pairs])
