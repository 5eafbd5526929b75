"""The `watch` command."""

import signal
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from enum import StrEnum
from threading import Event
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from vqa_rmu.cli import options

if TYPE_CHECKING:
    from vqa_rmu.scoring.monitor import MonitorEvent
    from vqa_rmu.scoring.record import Score

MAX_TIMELINE_WIDTH = 500


class WatchFormat(StrEnum):
    text = "text"
    jsonl = "jsonl"


def watch(
    source: Annotated[
        str, Argument(help="- or a pipe; an HLS playlist; an RTSP, RTMP, UDP or HTTP URL.")
    ],
    output_format: Annotated[
        WatchFormat, Option("--format", case_sensitive=False)
    ] = WatchFormat.text,
    min_mos: options.MinMos = None,
    require: options.Require = None,
    fail_on: options.FailOn = None,
    display: options.Display = None,
    duration: options.Duration = None,
    fps: options.Fps = None,
    timeout: Annotated[
        float | None,
        Option(metavar="S", min=1, help="End after this long without a frame. [default: never]"),
    ] = None,
    models: options.Models = None,
    device: options.Device = options.DeviceName.auto,
) -> None:
    """Follow a live stream, second by second. Gates become alarms.

    \b
    Examples:
      vqa-rmu watch rtsp://camera/stream --min-mos 2.6 --fail-on corruption
      ffmpeg -i INPUT -c copy -f mpegts - | vqa-rmu watch - --format jsonl
    """
    from vqa_rmu.api import load_predictor
    from vqa_rmu.scoring.gates import Gates
    from vqa_rmu.scoring.monitor import StreamMonitor

    gates = Gates.parse(options.build_gate_rules(min_mos, require), fail_on or ())
    read = options.parse_read_options("0", duration, None, None, "", display=display, fps=fps)
    model = options.get_single_value(models, "--model") or "default"
    predictor, stop = load_predictor(model, device.value), Event()
    with ExitStack() as stack:
        # A signal stops the monitor between two frames, so that it can still build the record.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            previous_handler = signal.signal(signal_number, lambda *_: stop.set())
            stack.callback(signal.signal, signal_number, previous_handler)
        monitor = StreamMonitor(source, predictor, read, gates, stop, timeout)
        score = _print_events(monitor.iter_events(), output_format, predictor.model.scale)
    if score.status != "ok":
        raise Exit(options.EXIT_BAD_INPUT)
    if score.failures:
        raise options.GateFailedError


def _print_events(
    events: Iterable["MonitorEvent"], output_format: WatchFormat, scale: tuple[float, float]
) -> "Score":
    """Print each event as it happens, and return the last, which is the record."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from vqa_rmu.cli.console import get_bar_characters
    from vqa_rmu.output import live, terminal
    from vqa_rmu.scoring.alarms import AlarmEvent
    from vqa_rmu.scoring.monitor import Notice
    from vqa_rmu.scoring.record import Score
    from vqa_rmu.scoring.stream import LiveSecond

    console = Console(soft_wrap=True, highlight=False)
    recent_seconds = deque[LiveSecond](maxlen=MAX_TIMELINE_WIDTH)
    bar_characters = get_bar_characters()  # Reads standard output before `Live` redirects it.
    with ExitStack() as stack:
        live_view = None
        if output_format is WatchFormat.text and sys.stdout.isatty():
            placeholder = Text("Waiting for the first second", "dim")
            live_view = stack.enter_context(
                Live(placeholder, console=console, auto_refresh=False, transient=True)
            )
        for event in events:
            if isinstance(event, Notice):
                print(terminal.escape_unprintable(event.text), file=sys.stderr)
            elif output_format is WatchFormat.jsonl:
                print(live.encode_event(event), flush=True)
            elif isinstance(event, Score):
                stack.close()
                console.print(*terminal.render_score(event, bar_characters), sep="\n")
            elif isinstance(event, AlarmEvent):
                console.print(live.render_alarm(event))
            elif live_view:
                recent_seconds.append(event)
                width = console.width - 1
                timeline = live.render_timeline(recent_seconds, scale, width, bar_characters)
                live_view.update(timeline, refresh=True)
            else:
                console.print(live.render_second(event, scale))
    assert isinstance(event, Score)
    return event
