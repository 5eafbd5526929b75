"""The `--help` of the application and of every command."""

import re

import pytest

from vqa_rmu.cli.help import get_summary
from vqa_rmu.cli.main import COMMANDS
from vqa_rmu.scoring.causes import CAUSE_NAMES
from vqa_rmu.scoring.record import NUMERIC_FIELDS


def read_help(cli, *command):
    """Return the help text on one line."""
    return " ".join(cli(*command, "--help").stdout.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_summary_is_a_complete_sentence(cli, command):
    summary = get_summary(COMMANDS[command])
    assert re.fullmatch(r"[A-Z].*[^.]\.", summary)
    assert f"{command} {summary}" in read_help(cli)


@pytest.mark.parametrize("command", COMMANDS)
def test_usage_names_each_argument_once_in_upper_case(cli, command):
    usage = cli(command, "--help").stdout.splitlines()[0]
    argument = r"[A-Z]+(\.\.\.)?"
    assert re.fullmatch(rf"Usage: vqa-rmu {command} \[OPTIONS] ({argument}|\[{argument}])", usage)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_no_python_type(cli, command):
    assert re.findall(r"<(?:list|str|Path)\b.*?>", read_help(cli, command)) == []


@pytest.mark.parametrize("command", [name for name in COMMANDS if name != "models"])
def test_help_has_an_example_of_the_command(cli, command):
    assert f"vqa-rmu {command}" in read_help(cli, command).partition("Example")[2]


@pytest.mark.parametrize("command", ["score", "watch"])
def test_help_lists_the_gate_fields_and_causes(cli, command):
    text = read_help(cli, command)
    assert f"Fields for --require: {', '.join(NUMERIC_FIELDS)}" in text
    assert f"Causes for --fail-on: {', '.join(CAUSE_NAMES)}" in text
