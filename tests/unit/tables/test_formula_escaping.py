"""Escaping of CSV cells that a spreadsheet would evaluate."""

import pytest

from vqa_rmu.tables.escaping import escape_value


@pytest.mark.parametrize(
    "text",
    ["=1", "+A1", "-A1*2", "-2+3", "+(WEBSERVICE(A1))", "-(1)+SUM(1,2)", "@a", "- dog", "\t=1"],
)
def test_formulas_are_escaped(text):
    assert escape_value(text) == f"'{text}"


@pytest.mark.parametrize("text", ["-5", "+1.5e-3", "-1,5", "-.5", "-", "a=b", "\tindented"])
def test_numbers_and_plain_text_are_not_escaped(text):
    assert escape_value(text) == text
