"""Fine-tuning's map from the base model's scores to the user's scale."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu.training.fine_tuning import ScoreMap


@given(st.lists(st.tuples(st.floats(0.5, 5.5), st.floats(0, 100)), min_size=2, max_size=20))
def test_score_map_is_strictly_increasing(pairs):
    scores, ratings = torch.tensor(pairs, dtype=torch.float64).T
    score_map = ScoreMap(scores, ratings, (1, 5), (0, 100))
    assert score_map(torch.linspace(0, 6, 200).double()).diff().min() > 0


def test_ratings_of_good_videos_preserve_the_bottom_of_the_scale():
    score_map = ScoreMap(torch.tensor([3.9, 4.0, 4.1]), torch.full((3,), 4.4), (1, 5), (1, 5))
    mapped = score_map(torch.tensor([1.0, 1.6, 4.0]))
    assert mapped.tolist() == pytest.approx([1, 1.68, 4.4], abs=0.01)
