"""`find_best_copies` against a search of all pairs."""

import random

import pytest

from vqa_rmu.scoring import duplicates
from vqa_rmu.scoring.duplicates import MAX_DISTANCE, find_best_copies


def format_hashes(values):
    return [f"{value:032x}" for value in values]


def search_all_pairs(values):
    kept, best = [], []
    for index, value in enumerate(values):
        matches = (other for other in kept if (values[other] ^ value).bit_count() <= MAX_DISTANCE)
        best.append(next(matches, index))
        if best[-1] == index:
            kept.append(index)
    return best


@pytest.mark.parametrize("cluster_count", [2, 150], ids=["large clusters", "small clusters"])
@pytest.mark.parametrize("max_pair_count", [4000, 1 << 20], ids=["indexed", "brute force"])
def test_the_result_equals_a_search_of_all_pairs(monkeypatch, cluster_count, max_pair_count):
    monkeypatch.setattr(duplicates, "MAX_BRUTE_FORCE_PAIR_COUNT", max_pair_count)
    rng = random.Random(cluster_count)
    centers = [rng.getrandbits(128) for _ in range(cluster_count)]
    values = [
        rng.choice(centers) ^ sum(1 << bit for bit in rng.sample(range(128), rng.randrange(11)))
        for _ in range(500)
    ]
    assert find_best_copies(format_hashes(values)).tolist() == search_all_pairs(values)


def test_a_chain_does_not_link_its_ends():
    values = [(1 << step * MAX_DISTANCE) - 1 for step in range(5)]
    assert find_best_copies(format_hashes(values)).tolist() == [0, 0, 2, 2, 4]


def test_many_equal_hashes_are_not_paired_with_each_other():
    assert not find_best_copies(format_hashes([7] * 50_000)).any()


def test_no_hashes_give_no_copies():
    assert find_best_copies([]).tolist() == []
