"""Formats the result of `calibrate` as text and JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from vqa_rmu.evaluation.proportions import Estimate
from vqa_rmu.evaluation.thresholds import Example, GateCalibration
from vqa_rmu.output.terminal import escape_unprintable
from vqa_rmu.scoring.record import Score

MAX_LISTED_MISTAKES = 10


def format_text(calibration: GateCalibration, model_name: str, command: str) -> Iterator[str]:
    """Yield the lines of the summary, the worst mistakes, and the `score` command."""
    auc, limit = calibration.auc, calibration.max_false_reject
    criterion = "the lowest sum of the two error rates"
    if limit is not None:
        criterion = f"the fewest false accepts within {100 * limit:g}% false rejects"
    summary = {
        "Examples": f"{calibration.accepted_count} accepted, {calibration.rejected_count} rejected",
        "Model": escape_unprintable(model_name),
        "Threshold": f"MOS {calibration.threshold} ({criterion})",
        "False accepts": _format_rate(calibration.false_accept_rate, "rejected videos pass"),
        "False rejects": _format_rate(calibration.false_reject_rate, "accepted videos fail"),
        "AUC": f"{auc.value:.3f} (95% interval {auc.low:.2f}-{auc.high:.2f})",
    }
    yield from (f"{name:15}{value}" for name, value in summary.items())
    yield "Both error rates are cross-validated."
    yield ""
    if mistakes := calibration.list_mistakes():
        listed = mistakes[:MAX_LISTED_MISTAKES]
        yield f"Worst mistakes at this threshold ({len(listed)} of {len(mistakes)}):"
        for example in listed:
            kind = "false reject" if example.is_accepted else "false accept"
            yield f"  {kind}  MOS {example.mos:.3f}  {escape_unprintable(example.video)}"
    else:
        yield "No mistakes on these examples at this threshold."
    yield from ("", "To apply the gate, run this with the path of your videos:")
    yield f"  {escape_unprintable(command)}"


def build_json_summary(
    calibration: GateCalibration,
    model_name: str,
    command: str,
    unreadable: Sequence[Score],
    notes: Sequence[str],
) -> dict[str, Any]:
    """Return the object of `--format json`."""

    def describe_example(example: Example) -> dict[str, Any]:
        return {
            "video": example.video,
            "mos": example.mos,
            "accept": example.is_accepted,
            "passed": calibration.is_passed(example),
        }

    estimates = {
        "auc": calibration.auc,
        "false_accept_rate": calibration.false_accept_rate,
        "false_reject_rate": calibration.false_reject_rate,
    }
    return {
        "n": len(calibration.examples),
        "n_accepted": calibration.accepted_count,
        "n_rejected": calibration.rejected_count,
        "model": model_name,
        "threshold": calibration.threshold,
        "max_false_reject": calibration.max_false_reject,
        **{name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: [estimate.low, estimate.high] for name, estimate in estimates.items()},
        "command": command,
        "notes": notes,
        "unreadable": [
            {"path": record.path, "status": record.status, "message": record.message}
            for record in unreadable
        ],
        "mistakes": list(map(describe_example, calibration.list_mistakes())),
        "examples": list(map(describe_example, calibration.examples)),
    }


def _format_rate(rate: Estimate, event: str) -> str:
    return f"{rate.value:.1%} of {event} (95% interval {100 * rate.low:.1f}-{rate.high:.1%})"
