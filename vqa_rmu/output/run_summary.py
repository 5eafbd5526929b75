"""Aggregate statistics of a run, in constant memory."""

from collections import Counter
from dataclasses import dataclass, field

from vqa_rmu.scoring.record import Score

MAX_EXAMPLE_COUNT = 5
"""The length limit of each list of scores in `RunSummary`."""


@dataclass
class RunSummary:
    """Counts and examples of the records that were passed to `add_score`.

    Attributes:
        unit: What one record describes: `video` or `shot`.
        status_counts: The number of records of each status.
        rejected_count: The number of records that have a MOS and failed a gate.
        failure_counts: The number of those records that failed each rule.
        skipped_count: The number of files in input directories that are not videos.
        unchecked_count: The number of resumed inputs that could not be checked for changes.
        worst_scores: The records with the lowest MOS, lowest first.
        rejected_scores: The first records that have a MOS and failed a gate.
        incomplete_scores: The first records whose status is `partial` or `error`.
    """

    unit: str = "video"
    status_counts: Counter[str] = field(default_factory=Counter)
    rejected_count: int = 0
    failure_counts: Counter[str] = field(default_factory=Counter)
    skipped_count: int = 0
    unchecked_count: int = 0
    worst_scores: list[Score] = field(default_factory=list)
    rejected_scores: list[Score] = field(default_factory=list)
    incomplete_scores: list[Score] = field(default_factory=list)
    _mos_sum: float = field(default=0.0, init=False)

    @property
    def mean_mos(self) -> float | None:
        """The mean over the records that have a MOS, or None if there are none."""
        scored_count = self.status_counts["ok"] + self.status_counts["partial"]
        return self._mos_sum / scored_count if scored_count else None

    def add_score(self, score: Score) -> None:
        """Count `score`, and keep it if it is among the examples."""
        self.status_counts[score.status] += 1
        if score.status != "ok" and len(self.incomplete_scores) < MAX_EXAMPLE_COUNT:
            self.incomplete_scores.append(score)
        if score.mos is None:
            return
        self._mos_sum += score.mos
        candidates = sorted([*self.worst_scores, score], key=lambda item: (item.mos, item.path))
        self.worst_scores = candidates[:MAX_EXAMPLE_COUNT]
        if score.failures:
            self.rejected_count += 1
            self.failure_counts.update(failure.rule for failure in score.failures)
            if len(self.rejected_scores) < MAX_EXAMPLE_COUNT:
                self.rejected_scores.append(score)
