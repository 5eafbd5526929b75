"""The scores and the causes that a model gives to distorted clips."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np

import vqa_rmu
from benchmarks import distortions
from weights.recipe.quality.batches import RARE_CAUSES


def create_variants(sources):
    with ThreadPoolExecutor(2) as pool:
        variant_paths = pool.map(
            lambda s: [
                distortions.get_variant_path(s, steps) for steps in distortions.iter_variant_steps()
            ],
            sources,
        )
        return sorted({str(path) for paths in variant_paths for path in paths})


def print_distortion_report(model, sources):
    scores = vqa_rmu.score_many(create_variants(sources), model=model)
    print_metrics(sources, {score.path: score for score in scores})


def _get_first_cause(score):
    return score.causes[0].name if score.causes else "none"


def _print_metric(label, groups, summarize):
    """Print the metric over all values, and then for each of `groups`."""
    print(f"{label}: {summarize([value for values in groups.values() for value in values])}")
    print("   ", "; ".join(f"{name} {summarize(values)}" for name, values in groups.items()))


def _format_rate(values):
    return f"{np.mean(values):.1%} of {len(values)}"


def _format_distribution(values):
    within = np.mean(np.array(values) <= 0.15)
    return f"mean {np.mean(values):.2f}, max {max(values):.2f}, {within:.0%} within 0.15"


def print_metrics(sources, scores):
    metrics = defaultdict(lambda: defaultdict(list))
    for source in sources:
        _collect_metrics(
            lambda steps, source=source: scores[str(distortions.get_variant_path(source, steps))],
            metrics,
        )
    for label, groups in metrics.items():
        _print_metric(
            label,
            groups,
            _format_distribution if label.startswith(("gain", "change", "score")) else _format_rate,
        )


def _collect_metrics(get_score, metrics):
    def get_mos(steps):
        return get_score(steps).mos or 1

    for kind, series in distortions.SERIES.items():
        pairs = combinations(map(get_mos, [[], *series]), 2)
        metrics["pairs in order"][kind] += [better > worse for better, worse in pairs]
        for steps in series[2:] if kind in distortions.EXPECTED_CAUSES else ():
            metrics["heavy damage named first"][kind].append(
                _get_first_cause(get_score(steps)) == distortions.EXPECTED_CAUSES[kind]
            )
    for (cause, name), steps in distortions.OBVIOUS_FAULTS.items():
        metrics["plain faults named first"][name].append(
            _get_first_cause(get_score(steps)) == cause
        )
        metrics["plain faults that cost 0.4"][name].append(get_mos([]) - get_mos(steps) >= 0.4)
    for distortion, steps in distortions.SEVERE_DISTORTIONS.items():
        metrics["score of severely distorted clips"][distortion].append(get_mos(steps))
        for name, overlay in distortions.OVERLAYS.items():
            metrics["gain from text"][f"{name} on {distortion}"].append(
                get_mos([*steps, overlay]) - get_mos(steps)
            )
    for name, (steps, base) in distortions.ENHANCEMENTS.items():
        metrics["gain from enhancement"][name].append(get_mos(steps) - get_mos(base))
    for name, steps in {"original": [], **distortions.STYLES}.items():
        causes = {cause.name for cause in get_score(steps).causes}
        metrics["undamaged, with one of the rare causes"][name].append(
            not causes.isdisjoint(RARE_CAUSES)
        )
        metrics["undamaged, with any cause"][name].append(bool(causes))
        metrics["undamaged, at 2.6 or more"][name].append(get_mos(steps) >= 2.6)
    for name in ("captioned", "held"):
        metrics["change"][name].append(abs(get_mos(distortions.STYLES[name]) - get_mos([])))
    for name, steps in distortions.HARMLESS_EDITS.items():
        metrics["change from a harmless edit"][name].append(abs(get_mos(steps) - get_mos([])))
    for name, steps in distortions.UNSEEN_KINDS.items():
        metrics["unseen kinds that cost 0.3"][name].append(get_mos([]) - get_mos(steps) >= 0.3)
    for (cause, _), steps in distortions.OBVIOUS_FAULTS.items():
        for first_cause in get_score(steps).causes[:1]:
            level = "0.9 or more" if first_cause.confidence >= 0.9 else "under 0.9"
            metrics["first cause right, by its confidence"][level].append(first_cause.name == cause)
