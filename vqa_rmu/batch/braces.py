"""Brace expansion, as WebDataset uses it to list shards."""

import math
import re
from collections.abc import Sequence
from itertools import product

from vqa_rmu.errors import UsageError
from vqa_rmu.redaction import redact

MAX_NAME_COUNT = 1_000_000
_GROUP = re.compile(r"\{([0-9]{1,18}\.\.[0-9]{1,18}|[^{},]*,[^{}]*)\}")


def expand_braces(pattern: str) -> list[str]:
    """Expand numeric ranges and comma-separated lists. A URL's query is left unchanged.

    >>> expand_braces("{a,b}-{09..10}.tar")
    ['a-09.tar', 'a-10.tar', 'b-09.tar', 'b-10.tar']

    Raises:
        UsageError: `pattern` expands to more than `MAX_NAME_COUNT` names.
    """
    address, separator, query = pattern.partition("?") if "://" in pattern else (pattern, "", "")
    groups = [
        _parse_group(token) if index % 2 else ([token], 0)
        for index, token in enumerate(_GROUP.split(address))
    ]
    if math.prod(len(values) for values, _ in groups) > MAX_NAME_COUNT:
        raise UsageError(f"{redact(pattern)}: expands to more than {MAX_NAME_COUNT} names")
    choices = ([str(value).zfill(width) for value in values] for values, width in groups)
    return ["".join(parts) + separator + query for parts in product(*choices)]


def _parse_group(group: str) -> tuple[Sequence[int | str], int]:
    """Return the values between one pair of braces, and the width to pad them to."""
    if "," in group:
        return group.split(","), 0
    first, last = group.split("..")
    step = 1 if int(first) <= int(last) else -1
    is_padded = any(len(bound) > 1 and bound.startswith("0") for bound in (first, last))
    width = max(len(first), len(last)) if is_padded else 0
    return range(int(first), int(last) + step, step), width
