"""Finds near-duplicate perceptual hashes by multi-index hashing, without comparing all pairs.

A hash is split into `CHUNK_COUNT` chunks. Two hashes within `MAX_DISTANCE` differ by at most one
bit in some chunk, so looking up each chunk and its one-bit neighbors finds every match.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from vqa_rmu.scoring.phash import BIT_COUNT
from vqa_rmu.types import IntArray

CHUNK_COUNT = 6
CHUNK_BIT_COUNT = BIT_COUNT // CHUNK_COUNT
MAX_DISTANCE = 2 * CHUNK_COUNT - 1
"""The largest Hamming distance between two copies."""
MAX_BRUTE_FORCE_PAIR_COUNT = 1 << 20
MAX_COLLISIONS_PER_HASH = 16
"""With more chunk collisions, the hashes form clusters whose pairs are too many to list."""

Hashes = NDArray[np.uint64]
"""Shape (2, count): the low and the high 64 bits of each hash."""


def find_best_copies(phashes: Sequence[str]) -> IntArray:
    """Return the index of the copy to keep for each of `phashes`, which are ordered best first.

    A hash is kept, and gets its own index, unless an earlier *kept* hash is within `MAX_DISTANCE`.
    A chain of similar videos therefore never links two that are not copies of each other.

    >>> find_best_copies([f"{bits:032x}" for bits in (0, 0xFF, 0xFFFF, 0)]).tolist()
    [0, 0, 2, 0]
    """
    words = np.frombuffer(bytes.fromhex("".join(phashes)), "<u8")
    return _assign_copies(np.ascontiguousarray(words.reshape(-1, 2).T))


def _assign_copies(hashes: Hashes) -> IntArray:
    count = hashes.shape[1]
    best = np.arange(count)
    if count**2 <= MAX_BRUTE_FORCE_PAIR_COUNT or not _has_clusters(hashes):
        pairs = np.concatenate([np.empty((2, 0), int), *_iter_matches(hashes)], axis=1)
        # Sorted by the earlier index, so that its own assignment is final when it is read.
        earlier, later = np.divmod(np.unique(pairs.min(axis=0) * count + pairs.max(axis=0)), count)
        assigned = best.tolist()
        for source, copy in zip(earlier.tolist(), later.tolist(), strict=True):
            if assigned[source] == source and assigned[copy] == copy:
                assigned[copy] = source
        return np.array(assigned, int)
    # Each cluster has few kept hashes. Those of the better half absorb most of the other half.
    middle = count // 2
    best[:middle] = _assign_copies(hashes[:, :middle])
    kept = np.flatnonzero(best[:middle] == np.arange(middle))
    for query_indices, kept_indices in _iter_matches(hashes[:, middle:], hashes[:, kept]):
        np.minimum.at(best, middle + query_indices, kept[kept_indices])
    remaining = np.flatnonzero(best >= middle)
    best[remaining] = remaining[_assign_copies(hashes[:, remaining])]
    return best


def _has_clusters(hashes: Hashes) -> bool:
    bucket_sizes = (np.unique(chunk, return_counts=True)[1] for chunk in _iter_chunks(hashes))
    collision_count = sum(int(sizes @ (sizes - 1)) // 2 for sizes in bucket_sizes)
    count = hashes.shape[1]
    expected_count = CHUNK_COUNT * count**2 / 2 ** (CHUNK_BIT_COUNT + 1)
    return bool(collision_count > 2 * expected_count + MAX_COLLISIONS_PER_HASH * count)


def _iter_chunks(hashes: Hashes) -> Iterator[IntArray]:
    for word in hashes:
        for index in range(CHUNK_COUNT // 2):
            yield (word >> index * CHUNK_BIT_COUNT & (1 << CHUNK_BIT_COUNT) - 1).astype(np.int32)


def _iter_matches(queries: Hashes, targets: Hashes | None = None) -> Iterator[IntArray]:
    """Yield arrays of (query indices, target indices) within `MAX_DISTANCE`. A pair may repeat.

    Without `targets`, the pairs are of two different `queries`, in either order.
    """
    is_self_join = targets is None
    targets = queries if targets is None else targets
    if queries.shape[1] * targets.shape[1] <= MAX_BRUTE_FORCE_PAIR_COUNT:
        is_match = _compute_distances(queries[:, :, None], targets[:, None]) <= MAX_DISTANCE
        yield np.array(np.nonzero(np.triu(is_match, 1) if is_self_join else is_match))
        return
    for query_keys, target_keys in zip(_iter_chunks(queries), _iter_chunks(targets), strict=True):
        # Sorting both sides by key makes the memory accesses nearly sequential.
        query_order = np.argsort(query_keys)
        target_order = query_order if is_self_join else np.argsort(target_keys)
        sorted_queries, sorted_targets = queries[:, query_order], targets[:, target_order]
        for rows, columns in _iter_candidates(query_keys[query_order], target_keys, is_self_join):
            candidates = sorted_queries.take(rows, axis=1), sorted_targets.take(columns, axis=1)
            is_match = _compute_distances(*candidates) <= MAX_DISTANCE
            yield np.array([query_order[rows[is_match]], target_order[columns[is_match]]])


def _iter_candidates(
    sorted_query_keys: IntArray, target_keys: IntArray, is_self_join: bool
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the pairs of keys that differ by at most one bit, as indices in sorted order."""
    bucket_sizes = np.bincount(target_keys, minlength=1 << CHUNK_BIT_COUNT).astype(np.int32)
    bucket_ends = bucket_sizes.cumsum(dtype=np.int32)
    for flipped_bit in (0, *(1 << index for index in range(CHUNK_BIT_COUNT))):
        keys = sorted_query_keys ^ flipped_bit
        sizes, ends = bucket_sizes.take(keys), bucket_ends.take(keys)
        if is_self_join:  # Only later targets, so that each pair is found from one side.
            sizes = np.minimum(sizes, ends - np.arange(1, len(keys) + 1, dtype=np.int32))
        rows, offset = np.flatnonzero(sizes > 0), 1
        while len(rows):
            yield rows, ends[rows] - offset
            rows, offset = rows[sizes[rows] > offset], offset + 1


def _compute_distances(first: Hashes, second: Hashes) -> IntArray:
    low_counts, high_counts = np.bitwise_count(first ^ second)
    return np.asarray(low_counts + high_counts)
