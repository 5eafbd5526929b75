"""The `dedupe` command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vqa_rmu.cli import options
from vqa_rmu.errors import UsageError


class RecordFormat(StrEnum):
    CSV = "csv"
    JSON = "json"
    JSONL = "jsonl"
    PARQUET = "parquet"


def dedupe(
    results: Annotated[list[Path], Argument(help="Output files of `score`.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the records to a file.")
    ] = None,
    output_format: Annotated[
        RecordFormat | None,
        Option(
            "--format",
            case_sensitive=False,
            help="[default: the suffix of -o, or else that of the first input]",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Mark copies of the same video in saved results.

    Every record is written again with `duplicate_of`: the path of its best-scored copy, or empty
    for that copy. No video is read or deleted.

    \b
    Example:
      vqa-rmu dedupe scores.csv -o marked.csv
    """
    from vqa_rmu.batch.output_guard import OutputGuard
    from vqa_rmu.cli.console import print_message
    from vqa_rmu.cli.score_destination import Destination
    from vqa_rmu.output.dedupe import find_duplicates, read_results_file, write_marked_records
    from vqa_rmu.output.formats import infer_format

    format_name = output_format.value if output_format else None
    if not (output or format_name):
        format_name = infer_format(results[0]).replace("parquet", "csv")
    destination = Destination.from_options(output, format_name, resume=False)
    if destination.format == "text":
        raise UsageError("dedupe needs CSV, JSON, JSON Lines or Parquet, not text")
    guard = OutputGuard(destination.files, results, overwrite=overwrite)

    files = [read_results_file(path) for path in results]
    keys = [key for file in files for key in file.keys]
    if guard.has_existing_output:
        for key in keys:
            guard.check_input(key.path)
    if len(models := sorted({key.model for key in keys if key.phash})) > 1:
        print_message(f"Copies are ranked by the scores of different models: {', '.join(models)}.")
    best_copies = find_duplicates(keys)
    write_marked_records(files, best_copies, destination.path, destination.format)

    duplicate_count = len(keys) - best_copies.count(None)
    print_message(f"Records: {len(keys)}. Marked as duplicates: {duplicate_count}.")
    if unhashed_count := sum(not key.phash for key in keys):
        print_message(
            f"Not compared, because phash is empty: {unhashed_count}. These are errors, flat "
            "videos, or results of an earlier version, which `score --overwrite` replaces."
        )
