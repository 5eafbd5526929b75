"""Train/test splits by content. Each function returns masks of the test items.

`groups` is the result of `compute_split_groups`. A split never separates the items of one group.
"""

import re

import numpy as np

from vqa_rmu.data.dataset import Dataset, Mask
from vqa_rmu.data.labels import normalize_id
from vqa_rmu.errors import DataError
from vqa_rmu.types import FloatArray, IntArray

TEST_FRACTION = 0.2
MAX_COMPONENT_FRACTION = 1 / 3
"""A connected set of preferences with a larger fraction of the items is divided into clusters."""
MAX_CLUSTER_FRACTION = 0.05


def compute_split_groups(dataset: Dataset, seed: int) -> IntArray:
    """Return a consecutive index for each item's group: its content, or a cluster of contents.

    A split discards each preference whose videos are on different sides. To discard few, contents
    that preferences connect are in one group, within a limit on its size.
    """
    contents = dataset.content_indices
    if dataset.pairs is None:
        return contents
    # Sorted, so that the groups do not depend on which video was preferred.
    edges = np.unique(np.sort(contents[dataset.pairs]), axis=0)
    groups = _merge_groups(contents, edges, max_size=len(dataset))
    if np.bincount(groups).max() <= MAX_COMPONENT_FRACTION * len(dataset):
        return groups
    edges = np.random.default_rng(seed).permutation(edges)
    return _merge_groups(contents, edges, max(int(MAX_CLUSTER_FRACTION * len(dataset)), 2))


def _merge_groups(groups: IntArray, edges: IntArray, max_size: int) -> IntArray:
    """Merge the two groups of each edge in turn, unless that exceeds `max_size` items."""
    sizes = np.bincount(groups).tolist()
    parents = list(range(len(sizes)))

    def find_root(group: int) -> int:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    for edge in edges.tolist():
        first, second = map(find_root, edge)
        if first != second and sizes[first] + sizes[second] <= max_size:
            parents[second] = first
            sizes[first] += sizes[second]
    return np.unique(list(map(find_root, groups.tolist())), return_inverse=True)[1]


def split_randomly(groups: IntArray, fraction: float, seed: int) -> Mask:
    """Select random groups that hold about `fraction` of the items."""
    order = np.random.default_rng(seed).permutation(_count_groups(groups))
    return _select_leading_groups(groups, order, fraction)


def split_by_variance(groups: IntArray, variances: FloatArray, seed: int) -> Mask:
    """Select the 20% with the highest temporal quality `variances`, as the paper does.

    Ties are broken at random.
    """
    shuffled = np.random.default_rng(seed).permutation(_count_groups(groups))
    group_variances = np.bincount(groups, variances) / np.bincount(groups)
    order = shuffled[np.argsort(-group_variances[shuffled], kind="stable")]
    return _select_leading_groups(groups, order, TEST_FRACTION)


def split_into_folds(groups: IntArray, fold_count: int, seed: int) -> list[Mask]:
    """Assign the groups at random to `fold_count` folds, or to one each if there are fewer."""
    group_count = _count_groups(groups)
    group_folds = np.random.default_rng(seed).permutation(group_count) % fold_count
    return [group_folds[groups] == fold for fold in range(min(fold_count, group_count))]


def split_by_content_names(dataset: Dataset, names: str) -> Mask:
    """Select the contents in `names`, a list such as `11-14` or `AirShow,Chimera`.

    Raises:
        DataError: A content does not exist, or every content is selected.
    """
    available = {item.content for item in dataset.items}
    selected: set[str] = set()
    for name in map(str.strip, names.split(",")):
        bounds = re.fullmatch(r"(\d{1,5})-(\d{1,5})", name)
        if bounds and normalize_id(name) not in available:
            selected.update(map(str, range(int(bounds[1]), int(bounds[2]) + 1)))
        else:
            selected.add(normalize_id(name))
    if unknown := selected - available:
        raise DataError(f"--test-contents {names}: there is no content '{min(unknown)}'")
    if selected == available:
        raise DataError(f"--test-contents {names} leaves no content to train on")
    return np.array([item.content in selected for item in dataset.items])


def _count_groups(groups: IntArray) -> int:
    if (group_count := int(groups.max()) + 1) < 2:
        raise DataError(f"a split needs at least 2 different contents, got {group_count}")
    return group_count


def _select_leading_groups(groups: IntArray, order: IntArray, fraction: float) -> Mask:
    """Select the prefix of `order` closest to `fraction` of the items, but never none or all."""
    item_counts = np.bincount(groups)[order].cumsum()[:-1]
    prefix_length = np.abs(item_counts - fraction * len(groups)).argmin() + 1
    return np.isin(groups, order[:prefix_length])
