"""The words that the terminal puts beside scores and gate failures."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu import Score
from vqa_rmu.output import terminal
from vqa_rmu.output.failures import describe_failure
from vqa_rmu.output.live import render_alarm
from vqa_rmu.output.run_summary import RunSummary
from vqa_rmu.scoring.alarms import AlarmEvent
from vqa_rmu.scoring.gates import OPERATORS, Gates
from vqa_rmu.scoring.record import Cause, GateFailure


def summarize_scores(scores):
    summary = RunSummary()
    for score in scores:
        summary.add_score(score)
    return summary


@given(st.sampled_from([*OPERATORS]), st.integers(-2, 2), st.integers(-2, 2))
def test_a_threshold_failure_gives_the_value_and_the_limit(operator, value, limit):
    for failure in Gates.parse(f"mos{operator}{limit}", ()).evaluate(Score("a", "ok", value)):
        assert describe_failure(failure).startswith(f"mos is {value}, but must be ")
        assert describe_failure(failure).endswith(f" {limit}")


@pytest.mark.parametrize(
    ("stored_text", "expected"),
    [
        ("height>=54: is 36, 18 under, at 0:01", "height is 36 at 0:01, but must be at least 54"),
        ("frozen_s<1: is 1, at the limit", "frozen_s is 1, but must be below 1"),
        ("mos>3: not measured", "mos>3: not measured"),
        ("no blank picture: found, worst at 0:01-0:02", "blank picture found, worst at 0:01-0:02"),
        ("edited text", "edited text"),
    ],
)
def test_stored_failures_are_described(stored_text, expected):
    assert describe_failure(GateFailure.from_text(stored_text)) == expected


def test_no_view_negates_a_cause_that_was_found():
    score = Score("a", "ok", 2, causes=(Cause("corruption", 0.9),))
    score = replace(score, failures=Gates.parse((), "corruption").evaluate(score))
    summary = summarize_scores([score])
    lines = [
        terminal.render_table_row(score, terminal.ASCII_BARS),
        terminal.render_counts(summary),
        *terminal.render_summary_details(summary),
        render_alarm(AlarmEvent("alarm", "start", "no corruption", 1, "found")),
    ]
    assert ["corruption" in line.plain for line in lines] == [True] * 4
    assert "no corruption" not in "".join(line.plain for line in lines)


@pytest.mark.parametrize(
    ("mos_values", "expected"), [((4.5, 3.6), []), ((4.5, 2, 3), ["Worst:", "2.00", "3.00"])]
)
def test_good_videos_are_not_listed_as_the_worst(mos_values, expected):
    summary = summarize_scores(Score("a", "ok", mos) for mos in mos_values)
    assert [line.plain.split()[0] for line in terminal.render_summary_details(summary)] == expected
