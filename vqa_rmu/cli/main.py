"""The `vqa-rmu` application. Commands import their dependencies lazily, so `--help` is fast."""

import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from typing import Annotated, Any, TextIO, cast

import typer

from vqa_rmu import __version__
from vqa_rmu.batch.process import kill_prestarted_workers
from vqa_rmu.cli import (
    calibrate,
    compare,
    dedupe,
    evaluate,
    features,
    models,
    options,
    report,
    score,
    train,
    watch,
)
from vqa_rmu.cli.help import HelpCommand, get_summary
from vqa_rmu.errors import ModelError, UsageError, VqaError
from vqa_rmu.redaction import redact_text

COMMANDS: dict[str, Callable[..., None]] = {
    "score": score.score,
    "compare": compare.compare,
    "calibrate": calibrate.calibrate,
    "watch": watch.watch,
    "report": report.report,
    "dedupe": dedupe.dedupe,
    "features": features.features,
    "train": train.train,
    "eval": evaluate.evaluate,
    "models": models.models,
}
app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    app.command(name, cls=HelpCommand, short_help=get_summary(command))(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"vqa-rmu {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Predict how people would rate a video (MOS, 1-5), without a reference.

    \b
    Examples:
      vqa-rmu score video.mp4
      vqa-rmu score clips/ -o scores.csv
      vqa-rmu train rated/ -o my.safetensors
    """


def main() -> None:
    """Run the command in `sys.argv`, and exit. This takes over SIGTERM and the standard streams."""
    is_terminated = False

    def handle_sigterm(*_: object) -> None:
        nonlocal is_terminated
        is_terminated = True
        raise KeyboardInterrupt  # Workers and temporary files are then cleaned up as on Ctrl-C.

    signal.signal(signal.SIGTERM, handle_sigterm)
    _configure_streams()
    try:
        exit_status = run_command()
    except KeyboardInterrupt:
        exit_status = options.EXIT_INTERRUPTED
    except Exception:
        sys.stderr.write(redact_text(traceback.format_exc()))
        exit_status = options.EXIT_INTERNAL_ERROR
    # Otherwise Python would flush a failed standard output again, and exit with 120.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # Skips the garbage collection at exit.
    sys.exit(options.EXIT_TERMINATED if is_terminated else exit_status)


def run_command(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default `sys.argv`, and return its exit status."""
    with redirect_stderr(cast(TextIO, _RedactingWriter(sys.stderr))):
        try:
            try:
                app(arguments, prog_name="vqa-rmu")
            finally:
                kill_prestarted_workers()
                sys.stdout.flush()
        except options.GateFailedError:
            return options.EXIT_GATE_FAILED
        except SystemExit as system_exit:
            if system_exit.code == options.EXIT_GATE_FAILED:  # Typer's status for a closed pipe.
                return options.EXIT_BAD_INPUT
            return int(system_exit.code or 0)
        except BrokenPipeError:
            return options.EXIT_BAD_INPUT
        except (VqaError, OSError) as error:
            _print_error(error)
            is_usage_error = isinstance(error, UsageError | ModelError)
            return options.EXIT_USAGE_ERROR if is_usage_error else options.EXIT_BAD_INPUT
    return 0


def _print_error(error: Exception) -> None:
    from vqa_rmu.output.terminal import escape_unprintable

    print("vqa-rmu:", "\n".join(map(escape_unprintable, str(error).split("\n"))), file=sys.stderr)


def _configure_streams() -> None:
    """Make the standard streams safe for any text, even if they are closed or full."""
    stderr_file = (
        _BestEffortFile(2, "w", closefd=False) if sys.stderr else _BestEffortFile(os.devnull, "w")
    )
    encoding = getattr(sys.stderr, "encoding", None)
    sys.stderr = io.TextIOWrapper(stderr_file, encoding, "backslashreplace", line_buffering=True)
    if sys.stdout is None:  # It is closed. A read-only descriptor makes each write an OSError.
        sys.stdout = io.TextIOWrapper(os.fdopen(os.open(os.devnull, os.O_RDONLY), "wb"))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


class _RedactingWriter:
    """Redacts the URLs in all text that is written to `stream`, including Typer's and warnings."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redact_text(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # Click would write to it directly if the encoding were ASCII.
            raise AttributeError(name)
        return getattr(self._stream, name)


class _BestEffortFile(io.FileIO):
    """Ignores write errors, so that a full or closed standard error does not fail the command."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)
