"""Formats evaluation results as text, LaTeX, CSV and JSON."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from vqa_rmu.evaluation.preferences import PreferenceResult
from vqa_rmu.evaluation.results import EvaluationResult, list_comparisons
from vqa_rmu.output.terminal import escape_unprintable
from vqa_rmu.tables.escaping import encode_csv_rows, escape_path, escape_text

METRIC_HEADERS = {
    "plcc": "PLCC",
    "plcc_fitted": "PLCC fit",
    "srocc": "SROCC",
    "krocc": "KROCC",
    "rmse": "RMSE",
    "accuracy": "Accuracy",
}
COMPARED_METRICS = ("srocc", "plcc", "accuracy")
MIN_COLUMN_WIDTH = 9
_LATEX_SPECIAL = re.compile(r"[\\~^<>|\[*#$%&_{}]")
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}
"""The other special characters take a backslash."""

Results = Sequence[EvaluationResult]
Table = list[list[str]]


def format_text(results: Results, dataset_names: Sequence[str]) -> Iterator[str]:
    """Yield the lines of aligned tables: the metrics, then any paired comparisons."""
    if len(dataset_names) > 1:
        yield from _align_columns(_build_matrix_table(results, dataset_names))
    else:
        yield from _align_columns(_build_detail_table(results))
    if comparisons := _build_comparison_table(results, dataset_names):
        yield ""
        yield from _align_columns(comparisons)


def format_latex(results: Results, dataset_names: Sequence[str]) -> Iterator[str]:
    """Yield the lines of `tabular` environments: the metrics, then any paired comparisons."""
    tables = (
        _build_matrix_table(results, dataset_names),
        _build_comparison_table(results, dataset_names),
    )
    for table in filter(None, tables):
        header, *rows = (" & ".join(map(_escape_latex, row)) + r" \\" for row in table)
        yield rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}"
        yield from (r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", "")


def encode_metrics_csv(results: Results) -> bytes:
    """Return a row for each dataset and method, with its p-value against each other method."""
    labels = _label_results(results)
    unique_labels = list(dict.fromkeys(labels.values()))
    p_value_columns = []
    if len(unique_labels) > 1:
        p_value_columns = [
            f"p_{metric}_vs_{label}"
            for metric in _select_metrics(results, COMPARED_METRICS)
            for label in unique_labels
        ]
    p_values = {}
    for pair in list_comparisons(results):
        for metric in _select_metrics(results, COMPARED_METRICS):
            p_value = f"{pair.compute_p_value(metric):.4g}"
            p_values[pair.first, f"p_{metric}_vs_{labels[pair.second]}"] = p_value
            p_values[pair.second, f"p_{metric}_vs_{labels[pair.first]}"] = p_value
    metrics = list(results[0].metrics)
    rows = (
        [
            escape_path(result.dataset_name),
            escape_text(result.method),
            escape_text(result.features),
            result.item_count,
            *(round(result.metrics[metric], 4) for metric in metrics),
            *(p_values.get((result, column), "") for column in p_value_columns),
        ]
        for result in results
    )
    return encode_csv_rows([["data", "method", "features", "n", *metrics, *p_value_columns], *rows])


def encode_predictions_csv(results: Results) -> bytes:
    """Return a row for each prediction of each method; for preferences, for each pair."""
    if preference_results := [each for each in results if isinstance(each, PreferenceResult)]:
        return _encode_pair_predictions_csv(preference_results)
    header = ("video", "method", "features", "mos", "predicted", "split", "data")
    rows = (
        (
            escape_path(name),
            escape_text(result.method),
            escape_text(result.features),
            f"{rating:.10g}",
            f"{score:.6g}",
            split_number,
            escape_path(result.dataset_name),
        )
        for result in results
        for name, rating, score, split_number in zip(
            result.item_names, result.ratings, result.predicted, result.split_numbers, strict=True
        )
    )
    return encode_csv_rows([header, *rows])


def build_json_summary(results: Results, protocol: str, notes: list[str]) -> dict[str, Any]:
    """Return the object of `--format json`. The first result is repeated at the top level."""
    records, labels = [result.to_dict() for result in results], _label_results(results)
    differences = [
        {
            "data": pair.first.dataset_name,
            "first": labels[pair.first],
            "second": labels[pair.second],
            **{
                metric: {
                    "difference": pair.compute_difference(metric),
                    "p": pair.compute_p_value(metric),
                }
                for metric in _select_metrics(results, COMPARED_METRICS)
            },
        }
        for pair in list_comparisons(results)
    ]
    return {
        **records[0],
        "protocol": protocol,
        "notes": notes,
        "results": records,
        "differences": differences,
    }


def _select_metrics(results: Results, metrics: Iterable[str]) -> list[str]:
    """Return those of `metrics` that `results` have, which depends on the kind of labels."""
    return [metric for metric in metrics if metric in results[0].metrics]


def _encode_pair_predictions_csv(results: Sequence[PreferenceResult]) -> bytes:
    header = ("better", "worse", "method", "features", "predicted_better", "predicted_worse")
    rows = (
        (
            *(escape_path(result.item_names[index]) for index in pair),
            escape_text(result.method),
            escape_text(result.features),
            *(f"{result.predicted[index]:.6g}" for index in pair),
            result.split_numbers[pair[0]],
            escape_path(result.dataset_name),
        )
        for result in results
        for pair in result.pairs
    )
    return encode_csv_rows([(*header, "split", "data"), *rows])


def _label_results(results: Results) -> dict[EvaluationResult, str]:
    """Label each result by its method, prefixed with its features if methods are not unique."""
    is_unique = len({(result.dataset_name, result.method) for result in results}) == len(results)
    return {
        result: result.method if is_unique else f"{result.features} {result.method}"
        for result in results
    }


def _align_columns(table: Table) -> Iterator[str]:
    table = [[escape_unprintable(cell) for cell in row] for row in table]
    label_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for label, *cells in table:
        padded = (
            cell.rjust(max(width, MIN_COLUMN_WIDTH))
            for cell, width in zip(cells, widths, strict=True)
        )
        yield "  ".join([label.ljust(label_width), *padded])


def _escape_latex(cell: str) -> str:
    return _LATEX_SPECIAL.sub(
        lambda match: _LATEX_ESCAPES.get(match[0], f"\\{match[0]}"), escape_unprintable(cell)
    )


def _format_interval(low: float, high: float) -> str:
    separator = "-" if low >= 0 else " to "
    return f"{low:.2f}{separator}{high:.2f}"


def _build_detail_table(results: Results) -> Table:
    """Return every metric of each method on one dataset, with its uncertainty."""
    rows, metrics = [], _select_metrics(results, METRIC_HEADERS)
    unit = " pairs" if isinstance(results[0], PreferenceResult) else ""
    for features, group in groupby(results, lambda result: result.features):
        members = list(group)
        title = f"{features}, n = {members[0].item_count}{unit}"
        rows.append([title, *(METRIC_HEADERS[metric] for metric in metrics)])
        for result in members:
            values = (f"{result.metrics[metric]:.3f}" for metric in metrics)
            rows.append([result.method, *values])
            if result.is_pooled:
                intervals = map(result.compute_interval, metrics)
                rows.append(["  95% interval", *(_format_interval(*each) for each in intervals)])
            else:
                stds = (f"{result.compute_std(metric):.3f}" for metric in metrics)
                rows.append(["  SD over splits", *stds])
    return rows


def _build_matrix_table(results: Results, dataset_names: Sequence[str]) -> Table:
    """Return the compared metrics, with a row for each method and a column for each dataset."""
    labels = _label_results(results)
    item_counts = {result.dataset_name: result.item_count for result in results}
    cells = {
        (labels[result], result.dataset_name): " / ".join(
            f"{result.metrics[metric]:.3f}" for metric in _select_metrics(results, COMPARED_METRICS)
        )
        for result in results
    }
    return [
        [" / ".join(_list_compared_headers(results)), *dataset_names],
        ["n", *(str(item_counts.get(name, 0)) for name in dataset_names)],
        *(
            [label, *(cells.get((label, name), "-") for name in dataset_names)]
            for label in dict.fromkeys(labels.values())
        ),
    ]


def _build_comparison_table(results: Results, dataset_names: Sequence[str]) -> Table:
    """Return the paired differences and their p-values; empty if there is no pair."""
    labels, rows = _label_results(results), []
    for pair in list_comparisons(results):
        prefix = f"{pair.first.dataset_name}: " if len(dataset_names) > 1 else ""
        row = [f"{prefix}{labels[pair.first]} - {labels[pair.second]}"]
        for metric in _select_metrics(results, COMPARED_METRICS):
            p_value = f"{pair.compute_p_value(metric):.3f}"
            row.append(f"{pair.compute_difference(metric):+.3f}")
            row.append("<0.001" if p_value == "0.000" else p_value)
        rows.append(row)
    headers = (cell for header in _list_compared_headers(results) for cell in (header, "p"))
    return [["Paired difference", *headers], *rows] if rows else []


def _list_compared_headers(results: Results) -> list[str]:
    return [METRIC_HEADERS[metric] for metric in _select_metrics(results, COMPARED_METRICS)]
