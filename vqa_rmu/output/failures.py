"""Describes gate failures for display. The stored text in `failed` is a stable format."""

import re

from vqa_rmu.scoring.record import GateFailure

_CAUSE_RULE_PREFIX = "no "
_RELATIONS = {
    "<=": "at most",
    ">=": "at least",
    "==": "exactly",
    "!=": "other than",
    "<": "below",
    ">": "above",
    "=": "exactly",
}
_THRESHOLD_RULE = re.compile(rf"(\w+)({'|'.join(_RELATIONS)})(\S+)")
_THRESHOLD_DETAIL = re.compile(r"is (\S+), (?:\S+ over|\S+ under|at the limit)(?:,( at \S+))?")


def describe_failure(failure: GateFailure) -> str:
    """Say what was measured or found. Text of an unknown form is returned unchanged.

    >>> describe_failure(GateFailure("mos>=2.6", "is 1.3, 1.3 under"))
    'mos is 1.3, but must be at least 2.6'
    >>> describe_failure(GateFailure("no corruption", "found with confidence 0.9"))
    'corruption found with confidence 0.9'
    """
    if failure.rule.startswith(_CAUSE_RULE_PREFIX):
        return f"{failure.rule.removeprefix(_CAUSE_RULE_PREFIX)} {failure.detail}".rstrip()
    rule = _THRESHOLD_RULE.fullmatch(failure.rule)
    detail = _THRESHOLD_DETAIL.fullmatch(failure.detail)
    if not (rule and detail):
        return str(failure)
    field, operator, limit = rule.groups()
    return f"{field} is {detail[1]}{detail[2] or ''}, but must be {_RELATIONS[operator]} {limit}"


def describe_failure_count(rule: str, count: int) -> str:
    """Say that `count` records failed `rule`.

    >>> describe_failure_count("mos>=3", 2), describe_failure_count("no corruption", 1)
    ('2 failed mos>=3', '1 failed for corruption')
    """
    if rule.startswith(_CAUSE_RULE_PREFIX):
        return f"{count} failed for {rule.removeprefix(_CAUSE_RULE_PREFIX)}"
    return f"{count} failed {rule}"
