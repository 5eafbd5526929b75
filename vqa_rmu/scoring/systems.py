"""Compares systems, such as restoration models, by their scores on the same clips."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Literal

import numpy as np

from vqa_rmu.scoring.ladder import have_different_durations
from vqa_rmu.scoring.record import Score
from vqa_rmu.scoring.ties import classify_difference, get_tie_margin
from vqa_rmu.tables.csv import join_truncated

SIGNIFICANCE_LEVEL = 0.05
MAX_LARGEST_DIFFERENCES = 5
MAX_NAMED_CLIPS = 5

Verdict = Literal["a", "b", "tie", "inconclusive"]


@dataclass(frozen=True)
class Clip:
    """The versions of one clip."""

    name: str
    """The path within each system's directory, without the extension."""
    scores: Mapping[str, Score]
    """The record of each system that has the clip."""

    def get_mos(self, system: str) -> float | None:
        """Return the MOS of the version of `system`, or None unless it was read in full."""
        score = self.scores.get(system)
        return score.mos if score and score.status == "ok" else None

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of `clips` in the JSON of `compare`."""
        return {
            "clip": self.name,
            "display": next(iter(self.scores.values())).read_spec.options.display,
            "mos": {system: self.get_mos(system) for system in self.scores},
            "records": {system: score.to_dict() for system, score in self.scores.items()},
        }


@dataclass(frozen=True)
class UnmatchedClip:
    """A clip that at least one system lacks. The field names are JSON keys."""

    clip: str
    missing_from: Sequence[str]


@dataclass(frozen=True)
class SystemSummary:
    """A system's mean MOS over `n` clips, with its 95% interval. The field names are JSON keys."""

    name: str
    n: int
    mean: float | None
    ci_low: float | None
    ci_high: float | None
    incomplete_count: int
    """The number of its records whose status is `partial` or `error`."""


@dataclass(frozen=True)
class ClipDifference:
    """The MOS of system `a` minus that of `b`, on one clip. The field names are JSON keys."""

    clip: str
    difference: float


@dataclass(frozen=True)
class PairSummary:
    """System `a` minus system `b`, over the `n` clips of both. The field names are JSON keys."""

    a: str
    b: str
    n: int
    mean_difference: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    """Of the two-sided paired t-test."""
    win_rate: float | None
    """The share of clips that `a` wins. A tie counts as half a win."""
    wins: int
    ties: int
    losses: int
    largest_differences: Sequence[ClipDifference]
    """By descending magnitude, without ties."""
    adjusted_p_value: float | None = None
    """`p_value` after Holm's correction for the number of pairs."""
    verdict: Verdict = "inconclusive"


@dataclass(frozen=True)
class MeanEstimate:
    """A sample's mean, its 95% t interval, and the p-value of the hypothesis that it is 0."""

    mean: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class SystemComparison:
    """The records of several systems, and their statistics."""

    names: Sequence[str]
    """The systems, in the order in which they were given."""
    clips: Sequence[Clip]
    """The clips that two or more systems have, by name. There is at least one."""
    unmatched: Sequence[UnmatchedClip] = ()

    @classmethod
    def from_scores(
        cls, names: Sequence[str], scores: Iterable[Score], unmatched: Sequence[UnmatchedClip] = ()
    ) -> "SystemComparison":
        """Group `scores`, in any order, by their columns `clip` and `system`."""
        scores_by_clip: dict[str, dict[str, Score]] = {}
        for score in sorted(scores, key=lambda each: names.index(each.columns["system"])):
            scores_by_clip.setdefault(score.columns["clip"], {})[score.columns["system"]] = score
        clips = [Clip(name, scores_by_clip[name]) for name in sorted(scores_by_clip)]
        return cls(names, clips, unmatched)

    @cached_property
    def scores(self) -> list[Score]:
        """Every record, by clip and then by system."""
        return [score for clip in self.clips for score in clip.scores.values()]

    @property
    def tie_margin(self) -> float:
        """The largest difference that is a tie."""
        return get_tie_margin(self.scores[0].scale)

    @cached_property
    def systems(self) -> list[SystemSummary]:
        """Each system's mean. All are over the same clips, so that they can be compared."""
        mos_by_system = {name: self._get_mos_by_clip(name) for name in self.names}
        # A system without any score is ignored, or it would leave the others no common clip.
        clip_sets = [set(mos_by_clip) for mos_by_clip in mos_by_system.values() if mos_by_clip]
        common_clips = set.intersection(*clip_sets) if clip_sets else set()
        summaries = []
        for name, mos_by_clip in mos_by_system.items():
            values = [mos for clip, mos in mos_by_clip.items() if clip in common_clips]
            estimate, (low, high) = estimate_mean(values), self.scores[0].scale
            ci_low = None if estimate.ci_low is None else max(estimate.ci_low, low)
            ci_high = None if estimate.ci_high is None else min(estimate.ci_high, high)
            incomplete_count = sum(name in clip.scores for clip in self.clips) - len(mos_by_clip)
            summaries.append(
                SystemSummary(name, len(values), estimate.mean, ci_low, ci_high, incomplete_count)
            )
        return summaries

    @cached_property
    def pairs(self) -> list[PairSummary]:
        """Each pair of systems, with the one that was given first as `a`."""
        pairs = [self._summarize_pair(a, b) for a, b in combinations(self.names, 2)]
        adjusted_p_values = adjust_p_values([pair.p_value for pair in pairs])
        return [
            replace(pair, adjusted_p_value=p_value, verdict=self._choose_verdict(pair, p_value))
            for pair, p_value in zip(pairs, adjusted_p_values, strict=True)
        ]

    @property
    def notes(self) -> list[str]:
        """Warnings about the comparison."""
        names = [
            clip.name
            for clip in self.clips
            if have_different_durations(s for s in clip.scores.values() if s.status == "ok")
        ]
        if not names:
            return []
        return [
            f"The versions' lengths differ in {join_truncated(names, max_count=MAX_NAMED_CLIPS)}; "
            "--duration scores the same part of each."
        ]

    def list_differences(self, a: str, b: str) -> list[ClipDifference]:
        """Return the MOS of system `a` minus that of `b`, for each clip that both have in full."""
        mos_of_b = self._get_mos_by_clip(b)
        return [
            ClipDifference(clip, round(mos - mos_of_b[clip], 3))
            for clip, mos in self._get_mos_by_clip(a).items()
            if clip in mos_of_b
        ]

    def to_summary_dict(self) -> dict[str, Any]:
        """Return the JSON of `compare`, without `clips`."""
        return {
            "systems": [asdict(system) for system in self.systems],
            "pairs": [asdict(pair) for pair in self.pairs],
            "unmatched": [asdict(clip) for clip in self.unmatched],
            "tie_margin": self.tie_margin,
            "notes": self.notes,
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON of `compare`."""
        return self.to_summary_dict() | {"clips": [clip.to_dict() for clip in self.clips]}

    def _get_mos_by_clip(self, system: str) -> dict[str, float]:
        return {clip.name: mos for clip in self.clips if (mos := clip.get_mos(system)) is not None}

    def _summarize_pair(self, a: str, b: str) -> PairSummary:
        differences, tie_margin = self.list_differences(a, b), self.tie_margin
        estimate = estimate_mean([each.difference for each in differences])
        signs = [classify_difference(each.difference, tie_margin) for each in differences]
        wins, ties, losses = signs.count(1), signs.count(0), signs.count(-1)
        by_magnitude = sorted(differences, key=lambda each: -abs(each.difference))
        return PairSummary(
            a,
            b,
            n=len(differences),
            mean_difference=estimate.mean,
            ci_low=estimate.ci_low,
            ci_high=estimate.ci_high,
            p_value=estimate.p_value,
            win_rate=round((wins + ties / 2) / len(signs), 4) if signs else None,
            wins=wins,
            ties=ties,
            losses=losses,
            largest_differences=by_magnitude[: min(wins + losses, MAX_LARGEST_DIFFERENCES)],
        )

    def _choose_verdict(self, pair: PairSummary, adjusted_p_value: float | None) -> Verdict:
        if pair.mean_difference is None:
            return "inconclusive"
        # The margin does not shrink with `n`: a system may make one harmless edit to every clip.
        if not (sign := classify_difference(pair.mean_difference, self.tie_margin)):
            return "tie"
        if adjusted_p_value is None or adjusted_p_value >= SIGNIFICANCE_LEVEL:
            return "inconclusive"
        return "a" if sign > 0 else "b"


def estimate_mean(values: Sequence[float]) -> MeanEstimate:
    """Return the mean of `values`, and for two or more its interval and p-value.

    >>> estimate_mean([0.5, 0.7, 0.9])
    MeanEstimate(mean=0.7, ci_low=0.2032, ci_high=1.1968, p_value=0.02615)
    """
    if len(values) < 2:
        return MeanEstimate(values[0] if values else None)
    from scipy import special  # Imported here, because `score` loads this module too.

    mean, degrees_of_freedom = float(np.mean(values)), len(values) - 1
    standard_error = max(float(np.std(values, ddof=1)) / math.sqrt(len(values)), 1e-12)
    quantile = float(special.stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2))
    p_value = 2 * float(special.stdtr(degrees_of_freedom, -abs(mean) / standard_error))
    # Adding 0.0 turns -0.0 into 0.0.
    mean, ci_low, ci_high = (
        round(mean + sign * quantile * standard_error, 4) + 0.0 for sign in (0, -1, 1)
    )
    return MeanEstimate(mean, ci_low, ci_high, _round_p_value(p_value))


def adjust_p_values(p_values: Sequence[float | None]) -> list[float | None]:
    """Apply Holm's correction for multiple tests. None stands for a test that was not made.

    >>> adjust_p_values([0.04, None, 0.01, 0.03])
    [0.06, None, 0.03, 0.06]
    """
    tests = sorted((value, index) for index, value in enumerate(p_values) if value is not None)
    adjusted_values, running_max = list(p_values), 0.0
    for rank, (value, index) in enumerate(tests):
        running_max = max(running_max, min(value * (len(tests) - rank), 1.0))
        adjusted_values[index] = _round_p_value(running_max)
    return adjusted_values


def _round_p_value(p_value: float) -> float:
    return float(f"{p_value:.4g}")
