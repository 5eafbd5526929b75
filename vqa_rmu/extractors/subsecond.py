"""Splits a second whose frames differ sharply into segments, so that each is measured."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Generic, TypeVar

from vqa_rmu.detection.frame_stats import FrameStats
from vqa_rmu.extractors.config import PreprocessingConfig
from vqa_rmu.extractors.context import FrameContext

Sample = TypeVar("Sample")

# Thresholds on `FrameStats.compute_distance`.
MAX_STEP_DISTANCE = 0.3
"""A frame farther than this from the previous frame starts a segment."""
MAX_DRIFT_DISTANCE = 0.7
"""A frame farther than this from its cluster's first frame starts a segment."""
MAX_CLUSTER_DISTANCE = 0.2
"""A segment closer than this to an existing cluster shares its sample."""

MAX_FOCUS_DISTANCE = 0.5
"""As `MAX_DRIFT_DISTANCE`, for `FrameStats.compute_focus_distance`."""
MIN_DISTANCE_SECONDS = 0.1
"""With `sparse_spatial`, the minimum for a cluster to be measured: its distance from the sampled
frame, times the seconds for which it is shown."""
MAX_CLUSTER_COUNT = 4
SAMPLED_FRAME_NUMBER = 3
"""A cluster is measured at this frame, or at its last: the first after a cut is poorly encoded."""


@dataclass(eq=False)
class _Cluster:
    """Similar frames of one second, which share one sample."""

    first_stats: FrameStats
    representative: FrameContext
    frame_count: int = 0
    has_sampled_frame: bool = False


class SubsecondSampler(Generic[Sample]):
    """Clusters the frames of each second, and measures one extra frame per cluster.

    Args:
        measure: Called on one frame of each cluster that lacks the second's sampled frame.
        options: Supplies `extended_stats` and `sparse_spatial`.
    """

    def __init__(
        self, measure: Callable[[FrameContext], Sample], options: PreprocessingConfig
    ) -> None:
        self._measure = measure
        self._is_extended, self._is_sparse = options.extended_stats, options.sparse_spatial
        self._second = -1
        self._previous_stats: FrameStats | None = None
        self._sampled_stats: FrameStats | None = None
        self._has_abrupt_change = False
        self._clusters: list[_Cluster] = []
        self._segments: list[tuple[float, _Cluster]] = []
        self._samples_by_second: dict[int, list[tuple[float, Sample | None]]] = {}
        self.has_boundary = False
        """Whether the latest second has a segment boundary, including one at its first frame."""

    def add_frame(self, context: FrameContext, stats: FrameStats) -> None:
        """Assign the next frame, whose statistics are `stats`, to a segment."""
        if context.second != self._second:
            self.flush(context.time_s)
            self._second, self.has_boundary = context.second, False
            self._has_abrupt_change = False
        cluster = self._segments[-1][1] if self._segments else None
        previous, self._previous_stats = self._previous_stats, stats
        is_step = stats.is_abrupt or (
            previous is not None and stats.compute_distance(previous) > MAX_STEP_DISTANCE
        )
        if cluster is None or is_step or self._has_drifted(stats, cluster.first_stats):
            self.has_boundary |= is_step or cluster is not None
            cluster = self._select_cluster(context, stats, cluster)
            self._segments.append((context.time_s, cluster))
        cluster.frame_count += 1
        if cluster.frame_count <= SAMPLED_FRAME_NUMBER:
            cluster.representative = context
        if context.is_sampled:
            cluster.has_sampled_frame, self._sampled_stats = True, stats
        self._has_abrupt_change |= stats.is_abrupt

    def flush(self, end_s: float) -> None:
        """End the current second's last frame at `end_s`, and measure its clusters."""
        samples = {
            cluster: self._measure(cluster.representative)
            for cluster in self._clusters
            if self._needs_sample(cluster, end_s)
        }
        if samples:
            self._samples_by_second[self._second] = [
                (start_s, samples.get(cluster)) for start_s, cluster in self._segments
            ]
        self._clusters, self._segments = [], []

    def pop_segments(self, second: int) -> list[tuple[float, Sample | None]]:
        """Remove and return the start time and the sample of each segment of `second`.

        The sample is None where the second's sampled frame applies. The list is empty if the
        second was not split.
        """
        return self._samples_by_second.pop(second, [])

    def _needs_sample(self, cluster: _Cluster, end_s: float) -> bool:
        if cluster.has_sampled_frame or len(self._clusters) == 1:
            return False
        # An abrupt change may be a cut, and one shot must not be scored by a frame of another.
        if not self._is_sparse or self._has_abrupt_change or self._sampled_stats is None:
            return True
        duration_s = sum(
            stop_s - start_s
            for (start_s, each), (stop_s, _) in pairwise([*self._segments, (end_s, cluster)])
            if each is cluster
        )
        distance = cluster.first_stats.compute_distance(self._sampled_stats)
        return duration_s * distance >= MIN_DISTANCE_SECONDS

    def _has_drifted(self, stats: FrameStats, first: FrameStats) -> bool:
        if self._is_extended and stats.compute_focus_distance(first) > MAX_FOCUS_DISTANCE:
            return True
        return stats.compute_distance(first) > MAX_DRIFT_DISTANCE

    def _select_cluster(
        self, context: FrameContext, stats: FrameStats, current: _Cluster | None
    ) -> _Cluster:
        """Return the cluster of a new segment: the nearest, or a new one."""
        distances = {
            cluster: stats.compute_distance(cluster.first_stats)
            for cluster in self._clusters
            if cluster is not current or not stats.is_abrupt
        }
        if distances:
            nearest = min(distances, key=distances.__getitem__)
            if distances[nearest] < MAX_CLUSTER_DISTANCE:
                return nearest
            if self._is_extended and len(self._clusters) == MAX_CLUSTER_COUNT:
                self._merge_closest_clusters(distances[nearest])
            if len(self._clusters) == MAX_CLUSTER_COUNT:
                return nearest
        self._clusters.append(_Cluster(stats, context))
        return self._clusters[-1]

    def _merge_closest_clusters(self, max_distance: float) -> None:
        """Merge the two closest clusters, if their distance is less than `max_distance`.

        Otherwise a gradual change early in a second would leave no sample for a later distortion.
        """
        distances = {
            (first, second): first.first_stats.compute_distance(second.first_stats)
            for first, second in combinations(self._clusters, 2)
        }
        pair = min(distances, key=distances.__getitem__)
        if distances[pair] < max_distance:
            removed, kept = sorted(
                pair, key=lambda each: (each.has_sampled_frame, each.frame_count)
            )
            kept.frame_count += removed.frame_count
            self._clusters.remove(removed)
            self._segments = [
                (start_s, kept if cluster is removed else cluster)
                for start_s, cluster in self._segments
            ]
