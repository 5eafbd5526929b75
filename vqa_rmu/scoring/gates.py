"""Rules that a video must pass. They are parsed, and never evaluated as code."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches

from vqa_rmu.arguments import parse_strings
from vqa_rmu.errors import UsageError
from vqa_rmu.model.causes import list_causes
from vqa_rmu.model.model import Model
from vqa_rmu.scoring.causes import BLANK_CAUSE, CAUSE_NAMES, FREEZE_CAUSE
from vqa_rmu.scoring.record import NUMERIC_FIELDS, GateFailure, Score

OPERATORS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_RULE_PATTERN = re.compile(
    rf"\s*([^<>=!]+?)\s*({'|'.join(OPERATORS)})\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*"
)


@dataclass(frozen=True)
class ThresholdRule:
    """`--require`: a comparison of a numeric field with a limit."""

    field: str
    operator: str
    limit: float

    def __str__(self) -> str:
        return f"{self.field}{self.operator}{self.limit:.10g}"

    @classmethod
    def parse(cls, text: str) -> "ThresholdRule":
        """Parse a rule such as `frozen_s<1`.

        Raises:
            UsageError: `text` is malformed, or does not name a numeric field.
        """
        if match := _RULE_PATTERN.fullmatch(text):
            with suppress(ValueError):
                if math.isfinite(limit := float(match[3])):
                    field = _resolve_name(match[1], NUMERIC_FIELDS, "numeric field")
                    return cls(field, match[2], limit)
        raise UsageError(f"'{text}' is not a rule; write one such as 'frozen_s<1', in quotes")

    def evaluate(self, score: Score) -> GateFailure | None:
        """Return the failure, or None if `score` passes."""
        value = getattr(score, self.field)
        if value is None:
            return GateFailure(str(self), "not measured")
        if OPERATORS[self.operator](value, self.limit):
            return None
        excess = round(value - self.limit, 6)
        direction = "over" if excess > 0 else "under"
        margin = f"{abs(excess):.10g} {direction}" if excess else "at the limit"
        return GateFailure(str(self), f"is {value:.10g}, {margin}")


@dataclass(frozen=True)
class CauseRule:
    """`--fail-on`: a cause that the record must not name."""

    cause: str

    def __str__(self) -> str:
        return f"no {self.cause}"

    def evaluate(self, score: Score) -> GateFailure | None:
        """Return the failure, or None if `score` passes."""
        if score.mos is None:
            return GateFailure(str(self), "not measured")
        cause = next((cause for cause in score.causes if cause.name == self.cause), None)
        if cause is None:
            return None
        detail = f"found with confidence {cause.confidence}" if cause.confidence else "found"
        for interval in score.bad_stretches:
            if any(each.name == self.cause for each in interval.causes):
                return GateFailure(str(self), f"{detail}, worst at {interval.time_range}")
        return GateFailure(str(self), detail)


@dataclass(frozen=True)
class Gates:
    """The rules of one run."""

    rules: tuple[ThresholdRule | CauseRule, ...] = ()

    @classmethod
    def parse(cls, require: str | Iterable[str], fail_on: str | Iterable[str]) -> "Gates":
        """Parse rules, and drop duplicates.

        Args:
            require: One or more comparisons, such as `mos>=3`.
            fail_on: One or more cause names.

        Raises:
            UsageError: A rule is malformed, or names an unknown field or cause.
        """
        rules: list[ThresholdRule | CauseRule] = [
            *map(ThresholdRule.parse, parse_strings("require", require))
        ]
        for name in parse_strings("fail_on", fail_on):
            rules.append(CauseRule(_resolve_name(name, CAUSE_NAMES, "cause")))
        return cls(tuple(dict.fromkeys(rules)))

    def check_model(self, model: Model) -> None:
        """Raise UsageError if a rule would always pass, because `model` never names its cause."""
        is_video_model = model.input_kind == "video"
        known_causes = (*list_causes(model), BLANK_CAUSE, FREEZE_CAUSE) if is_video_model else ()
        for rule in self.rules:
            if isinstance(rule, CauseRule) and rule.cause not in known_causes:
                raise UsageError(f"{model.name} does not name the cause '{rule.cause}'")

    def evaluate(self, score: Score) -> tuple[GateFailure, ...]:
        """Return a failure for each rule that `score` does not pass."""
        return tuple(filter(None, (rule.evaluate(score) for rule in self.rules)))


def _resolve_name(text: str, names: Sequence[str], kind: str) -> str:
    """Return the one of `names` that equals `text`, ignoring case and separators."""

    def normalize_name(name: str) -> str:
        return re.sub(r"[\s_-]+", "_", name.strip().casefold())

    names_by_key, key = {normalize_name(name): name for name in names}, normalize_name(text)
    if key in names_by_key:
        return names_by_key[key]
    similar_keys = [each for each in names_by_key if key and key in each]
    similar_keys += get_close_matches(key, names_by_key, 1)
    suggestion = f"did you mean '{names_by_key[similar_keys[0]]}'? " if similar_keys else ""
    raise UsageError(f"no {kind} '{text}'; {suggestion}choose from {', '.join(names)}")
