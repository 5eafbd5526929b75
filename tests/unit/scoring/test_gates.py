"""Evaluating gates on a record, and on each second of a stream."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu import Score
from vqa_rmu.scoring.alarms import AlarmEvent, AlarmTracker
from vqa_rmu.scoring.gates import OPERATORS, Gates
from vqa_rmu.scoring.record import FLAT_FIELDS, NUMERIC_FIELDS, GateFailure

SMALL_INTEGERS = st.integers(-2, 2)


@given(
    st.sampled_from(NUMERIC_FIELDS), st.sampled_from([*OPERATORS]), SMALL_INTEGERS, SMALL_INTEGERS
)
def test_any_numeric_field_can_be_required(field, operator, value, limit):
    score = replace(Score("a", "ok"), **{field: value})
    relations = {"<": value < limit, ">": value > limit, "=": value == limit}
    should_pass = value != limit if operator == "!=" else any(map(relations.get, operator))
    failures = Gates.parse(f" {field} {operator} {limit}", ()).evaluate(score)
    assert len(failures) == (0 if should_pass else 1)


def test_every_numeric_field_is_stored_in_csv():
    # Otherwise a run that resumes a CSV file could not evaluate a gate on it.
    assert set(NUMERIC_FIELDS) <= set(FLAT_FIELDS)


def test_duplicate_rules_are_dropped():
    gates = Gates.parse(["mos>3", "MOS > 3.0"], ["low resolution", "low-resolution"])
    assert list(map(str, gates.rules)) == ["mos>3", "no low resolution"]


def test_an_alarm_ends_only_after_two_passing_seconds():
    tracker = AlarmTracker(Gates.parse(["mos>=3", "duration_s>100"], ()))
    events = [
        event
        for time_s, mos in enumerate([4, 2, 4, 2.5, 4, 4])
        for event in tracker.add_second(time_s, Score("", "ok", mos))
    ]
    assert events == [
        AlarmEvent("alarm", "start", "mos>=3", 1, "is 2, 1 under"),
        AlarmEvent("alarm", "end", "mos>=3", 4),
    ]
    assert tracker.first_failures == (GateFailure("mos>=3", "is 2, 1 under, at 0:01"),)
