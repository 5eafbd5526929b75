"""Formats each command's `--help`: its usage line, its arguments, and the names that gates take."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from typer.core import TyperArgument, TyperCommand

_TYPE_METAVARS = {"str": "TEXT", "path": "PATH", "int": "N", "float": "X"}
_TYPE_PATTERN = re.compile(rf"<({'|'.join(_TYPE_METAVARS)})(?: range)?>")


def get_summary(command: Callable[..., None]) -> str:
    """Return the first line of the docstring of `command`, which Typer would truncate."""
    return (inspect.getdoc(command) or "").partition("\n")[0]


class HelpCommand(TyperCommand):
    """Shows arguments as `PATH...`, without their Python types, and lists the names for gates.

    The context and the formatter are `Any`, because their module depends on Typer's version.
    """

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        names = (
            _format_argument(argument) if argument.required else f"[{_format_argument(argument)}]"
            for argument in self._arguments
        )
        return ["[OPTIONS]", *names]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = {
            "Arguments": [(_format_argument(each), each.help or "") for each in self._arguments],
            "Options": [
                (_TYPE_PATTERN.sub(lambda match: _TYPE_METAVARS[match[1]], record[0]), record[1])
                for parameter in self.get_params(ctx)
                if not isinstance(parameter, TyperArgument)
                and (record := parameter.get_help_record(ctx))
            ],
        }
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        # The names are imported here, so that only the help of commands with gates loads NumPy.
        flags = {flag for parameter in self.params for flag in parameter.opts}
        if "--require" in flags:
            from vqa_rmu.scoring.record import NUMERIC_FIELDS

            _write_names(formatter, "Fields for --require", NUMERIC_FIELDS)
        if "--fail-on" in flags:
            from vqa_rmu.scoring.causes import CAUSE_NAMES

            _write_names(formatter, "Causes for --fail-on", CAUSE_NAMES)
        super().format_epilog(ctx, formatter)

    @property
    def _arguments(self) -> list[TyperArgument]:
        return [parameter for parameter in self.params if isinstance(parameter, TyperArgument)]


def _format_argument(argument: TyperArgument) -> str:
    name = (argument.metavar or argument.name or "").upper().strip("[].")
    return f"{name}..." if argument.nargs == -1 else name


def _write_names(formatter: Any, title: str, names: Sequence[str]) -> None:
    with formatter.section(title):
        formatter.write_text(", ".join(names))
