"""Mapping the rows of a `VideoAnalysis` to seconds."""

import numpy as np
from constructed_analyses import create_analysis


def test_a_row_is_repeated_across_a_gap_between_frames():
    analysis = create_analysis([4, 2], times_s=np.array([0.0, 3]), repeat_counts=np.array([3, 1]))
    times_s, table = analysis.expand_features()
    assert times_s.tolist() == [0, 1, 2, 3]
    assert table["quality"].tolist() == [4, 4, 4, 2]


def test_seconds_that_are_at_least_half_blank_are_left_out():
    analysis = create_analysis([4] * 4, blanks=((0.75, 2.5),))
    assert analysis.index_nonblank_seconds(None)[1].tolist() == [0, 3]


def test_the_first_second_is_kept_if_all_are_blank():
    analysis = create_analysis([4] * 2, blanks=((0.25, 2),))
    assert analysis.index_nonblank_seconds(None)[1].tolist() == [0]
