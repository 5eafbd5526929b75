"""The protocols of `eval`. All methods on a dataset are tested on the same held-out items."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from vqa_rmu.data import splits
from vqa_rmu.data.dataset import Dataset, Mask
from vqa_rmu.data.loader import DatasetLoader, Study
from vqa_rmu.data.overlap import find_training_items
from vqa_rmu.data.scales import describe_rescaling, infer_scale, is_same_scale, rescale_values
from vqa_rmu.errors import DataError, UsageError
from vqa_rmu.evaluation.metrics import compute_pearson
from vqa_rmu.evaluation.preferences import PreferenceResult, compute_outcomes
from vqa_rmu.evaluation.results import EvaluationResult, History
from vqa_rmu.extractors.registry import load_feature_set
from vqa_rmu.model.inference import Predictor
from vqa_rmu.model.model import Model
from vqa_rmu.training.config import TrainingConfig
from vqa_rmu.types import FloatArray

MIN_TEST_ITEM_COUNT = 3
MIN_UNSEEN_ITEM_COUNT = 10
"""The number of test items that must remain after a model's training items are excluded."""


class TrainingOverlapError(DataError):
    """A model was trained on nearly all of the test items."""


def predict_dataset(model: Model, dataset: Dataset) -> FloatArray:
    """Return the score that `model` gives each item of `dataset`, on the model's scale."""
    predictor = Predictor(model)
    is_trace = dataset.input_kind == "traces"
    predict = predictor.predict_sequence if is_trace else predictor.predict_clip
    sequences = dataset.get_sequences(model.columns)
    return np.array([model.compute_mos(predict(sequence).appraisal) for sequence in sequences])


@dataclass(frozen=True)
class _MethodScores:
    """The score of each item of `dataset` from a method that needs no training."""

    method: str
    dataset: Dataset
    scores: FloatArray


@dataclass(kw_only=True)
class Evaluator:
    """Runs one protocol on any number of studies.

    Attributes:
        loader: Loads the data. Its `model`, if any, is the model to fine-tune.
        protocol: "model" tests `models` unchanged. "splits", "content" and "variance" train each of
            `training_configs`, and the baselines, on each split.
        models: The trained models to test.
        metric_columns: Columns of the data that hold the scores of other quality metrics.
        training_configs: The networks to train.
        repeat_count: The number of random splits of "splits".
        fold_count: The number of folds of "content".
        test_contents: A list of contents that replaces the folds of "content".
        each_set: Whether to train on each feature set separately.
        include_seen: Whether to test a model on its own training items too.
        seed: Seeds the splits and the bootstrap.
        check_input: Called with each file that is read, so that no output overwrites it.
    """

    loader: DatasetLoader
    protocol: str = "model"
    models: Sequence[Model] = ()
    metric_columns: Sequence[str] = ()
    training_configs: Sequence[TrainingConfig] = ()
    repeat_count: int = 10
    fold_count: int = 5
    test_contents: str | None = None
    each_set: bool = False
    include_seen: bool = False
    seed: int = 0
    check_input: Callable[[str], None] = lambda _: None
    _overlap_messages: list[str] = field(default_factory=list, init=False)

    def evaluate_studies(self, paths: Sequence[Path]) -> list[EvaluationResult]:
        """Return a result for each study and method.

        A model that was trained on nearly all of one study is skipped for that study only.

        Raises:
            DataError: A study cannot be loaded or has too few test items, or every model was
                skipped.
        """
        reference_model = self.loader.model or next(iter(self.models), None)
        studies = replace(self.loader, model=reference_model).open_studies(paths)
        if self.protocol == "variance" and studies[0].has_preferences:
            raise UsageError(
                f"--protocol variance needs ratings, but {studies[0].ratings.path} has preferences"
            )
        evaluate = self._test_models if self.protocol == "model" else self._train_and_test
        results = [result for study in studies for result in evaluate(study)]
        if not results:
            raise TrainingOverlapError("\n".join(self._overlap_messages))
        for message in self._overlap_messages:
            self._note(message)
        return results

    @property
    def _is_pooled(self) -> bool:
        return self.protocol != "splits"

    def _note(self, message: str) -> None:
        self.loader.watcher.note(message)

    def _test_models(self, study: Study) -> Iterator[EvaluationResult]:
        metric_scores, model_scores = self._load_metric_scores(study), []
        for model in self.models:
            dataset = replace(self.loader, model=model).load_dataset(study)
            self._check_source_paths(dataset)
            try:
                (mask,) = self._exclude_training_items(
                    model, dataset, [np.ones(len(dataset), bool)]
                )
            except TrainingOverlapError as error:
                self._overlap_messages.append(str(error))
            else:
                model_scores.append(self._compute_model_scores(model, dataset.select_items(mask)))
        if not (methods := model_scores + metric_scores):
            return
        dataset = methods[0].dataset
        common_mask = _find_common_items(dataset, methods[1:])
        if not common_mask.all():
            self._note(
                f"{study.path}: all methods are tested on the same {common_mask.sum()} videos."
            )
        yield from self._evaluate_scores(methods, dataset, [common_mask])

    def _train_and_test(self, study: Study) -> Iterator[EvaluationResult]:
        dataset, base_model = self.loader.load_dataset(study), self.loader.model
        self._check_source_paths(dataset)
        metric_scores = self._load_metric_scores(study)
        held_out_masks = test_masks = self._split_dataset(dataset)
        if base_model:
            test_masks = self._exclude_training_items(base_model, dataset, test_masks)
        common_mask = _find_common_items(dataset, metric_scores)
        test_masks = [mask & common_mask for mask in test_masks]
        self._check_test_size(dataset, test_masks)
        if dataset.pairs is not None:
            self._check_training_pairs(dataset, held_out_masks)
        variants = [dataset]
        if self.each_set and dataset.feature_sets:
            variants = [_select_feature_set(dataset, name) for name in dataset.feature_sets]
        for variant in variants:
            yield from self._cross_validate(variant, held_out_masks, test_masks)
        base_scores = [self._compute_model_scores(base_model, dataset)] if base_model else []
        yield from self._evaluate_scores(base_scores + metric_scores, dataset, test_masks)

    def _cross_validate(
        self, dataset: Dataset, held_out_masks: list[Mask], test_masks: list[Mask]
    ) -> Iterator[EvaluationResult]:
        """Train each network and baseline without each held-out mask, and test on its subset."""
        # These import scikit-learn and torch, which the "model" protocol does not need.
        from vqa_rmu.evaluation.baselines import list_baselines
        from vqa_rmu.training.fit import fit_model

        baselines, watcher = list_baselines(dataset), self.loader.watcher
        methods: list[TrainingConfig | str] = [*self.training_configs, *baselines]
        watcher.begin("Training and testing", len(methods) * len(held_out_masks))
        for method in methods:
            predictions: list[FloatArray] = []
            history: History = ()
            for held_out_mask, test_mask in zip(held_out_masks, test_masks, strict=True):
                training_set = dataset.select_items(~held_out_mask)
                test_set = dataset.select_items(test_mask)
                if not test_set.items:
                    predictions.append(np.empty(0))
                elif isinstance(method, str):
                    regressor = baselines[method](training_set)
                    predictions.append(regressor(test_set.get_sequences()))
                else:
                    model = fit_model(training_set, method)
                    history = history or model.about["history"]
                    predictions.append(predict_dataset(model, test_set))
                watcher.advance()
            name = method if isinstance(method, str) else method.cell.upper()
            result = _get_result_type(dataset).from_predictions(
                name, dataset, test_masks, predictions, self.seed, is_pooled=self._is_pooled
            )
            yield replace(result, history=history)

    def _split_dataset(self, dataset: Dataset) -> list[Mask]:
        if self.protocol == "splits":
            return [
                splits.split_randomly(
                    splits.compute_split_groups(dataset, seed), splits.TEST_FRACTION, seed
                )
                for seed in range(self.seed, self.seed + self.repeat_count)
            ]
        groups = splits.compute_split_groups(dataset, self.seed)
        if self.protocol == "variance":
            variances = self._compute_quality_variances(dataset)
            return [splits.split_by_variance(groups, variances, self.seed)]
        if self.test_contents:
            return [splits.split_by_content_names(dataset, self.test_contents)]
        if dataset.pairs is None and not any(item.content for item in dataset.items):
            self._note("There is no content column, so each video is its own content.")
        return splits.split_into_folds(groups, self.fold_count, self.seed)

    def _compute_quality_variances(self, dataset: Dataset) -> FloatArray:
        """Return each item's quality variance. As in the paper, an SVR scores each second."""
        from vqa_rmu.evaluation.baselines import fit_svr

        sequences = dataset.get_sequences()
        if max(map(len, sequences)) == 1:
            self._note("Each video is a single row, so the split by variance is random.")
        if dataset.input_kind == "traces":
            return np.array([sequence[:, 0].var() for sequence in sequences])
        regressor = fit_svr(dataset)
        return np.array([regressor(list(sequence[:, None])).var() for sequence in sequences])

    def _exclude_training_items(
        self, model: Model, dataset: Dataset, test_masks: list[Mask]
    ) -> list[Mask]:
        is_seen = find_training_items(model, dataset)
        if not is_seen.any():
            return test_masks
        overlap = (
            f"{dataset.name}: {model.name} was trained on {is_seen.sum()} of these "
            f"{len(dataset)} videos"
        )
        if self.include_seen:
            self._note(f"{overlap}, so these results overestimate its accuracy.")
            return test_masks
        test_masks = [mask & ~is_seen for mask in test_masks]
        if (count := self._count_test_items(test_masks)) < MIN_UNSEEN_ITEM_COUNT:
            raise TrainingOverlapError(
                f"{overlap}, which leaves too few to test on ({count}, minimum "
                f"{MIN_UNSEEN_ITEM_COUNT}); --include-seen tests on all of them, but "
                "overestimates its accuracy"
            )
        self._note(f"{overlap}, and is tested only on the others.")
        return test_masks

    def _count_test_items(self, test_masks: list[Mask]) -> int:
        counts = [int(mask.sum()) for mask in test_masks]
        return sum(counts) if self._is_pooled else min(counts)

    def _check_training_pairs(self, dataset: Dataset, held_out_masks: list[Mask]) -> None:
        if not all(len(dataset.get_pairs(~mask)) for mask in held_out_masks):
            raise DataError(
                f"{dataset.name}: a split has no training preference without a test video, as "
                "when every pair contains the same video; test a model on other videos instead"
            )

    def _check_test_size(self, dataset: Dataset, test_masks: list[Mask]) -> None:
        if dataset.pairs is not None:
            if (
                count := sum(len(dataset.get_pairs(mask)) for mask in test_masks)
            ) < MIN_TEST_ITEM_COUNT:
                raise DataError(
                    f"{dataset.name}: evaluation needs at least {MIN_TEST_ITEM_COUNT} preferences "
                    f"whose two videos are both in a test set, got {count}"
                )
        elif (count := self._count_test_items(test_masks)) < MIN_TEST_ITEM_COUNT:
            raise DataError(
                f"{dataset.name}: evaluation needs at least {MIN_TEST_ITEM_COUNT} rated test "
                f"items, got {count}"
            )

    def _check_source_paths(self, dataset: Dataset) -> None:
        for path in dataset.source_paths:
            self.check_input(path)

    def _compute_model_scores(self, model: Model, dataset: Dataset) -> _MethodScores:
        scores = predict_dataset(model, dataset)
        if dataset.pairs is None and not is_same_scale(model.scale, dataset.scale):
            self._note(f"For RMSE, scores are {describe_rescaling(model.scale, dataset.scale)}.")
            scores = rescale_values(scores, model.scale, dataset.scale)
        return _MethodScores(model.name, dataset, scores)

    def _load_metric_scores(self, study: Study) -> list[_MethodScores]:
        """Return each video's mean of each of `metric_columns`, omitting videos without one."""
        methods = []
        for column in self.metric_columns:
            dataset = self.loader.load_columns(study, [study.table.require_column([column])])
            self._check_source_paths(dataset)
            scores = np.array(
                [
                    np.ma.masked_invalid(sequence).mean(axis=0).filled(np.nan)[0]
                    for sequence in dataset.get_sequences()
                ]
            )
            has_score = ~np.isnan(scores)
            if not has_score.all():
                self._note(f"{study.path}: {(~has_score).sum()} videos have no {column}.")
            self._check_test_size(dataset, [has_score])
            if dataset.pairs is not None:
                outcomes = compute_outcomes(scores[dataset.get_pairs(has_score)])
                if outcomes.mean() < 0.5:
                    self._note(f"{study.path}: a lower {column} is better, so it is negated.")
                    scores = -scores
            methods.append(
                _MethodScores(column, dataset.select_items(has_score), scores[has_score])
            )
        return methods

    def _evaluate_scores(
        self, methods: list[_MethodScores], dataset: Dataset, test_masks: list[Mask]
    ) -> Iterator[EvaluationResult]:
        """Evaluate each of `methods` on the items of `dataset` in `test_masks`."""
        self._check_test_size(dataset, test_masks)
        for method in methods:
            label_ids = (item.label_id for item in method.dataset.items)
            scores_by_label = dict(zip(label_ids, method.scores, strict=True))
            scores = np.array(
                [scores_by_label.get(item.label_id, np.nan) for item in dataset.items]
            )
            result = _get_result_type(dataset).from_predictions(
                method.method,
                replace(
                    dataset,
                    columns=method.dataset.columns,
                    feature_sets=method.dataset.feature_sets,
                ),
                test_masks,
                [scores[mask] for mask in test_masks],
                self.seed,
                is_pooled=self._is_pooled,
            )
            is_metric = dataset.pairs is None and method.method in self.metric_columns
            yield self._adjust_metric_result(result, dataset) if is_metric else result

    def _adjust_metric_result(self, result: EvaluationResult, dataset: Dataset) -> EvaluationResult:
        """Restore a metric column's own values, and use the fitted RMSE if its scale differs."""
        scores = dataset.mirror_scores(result.predicted)
        result = replace(result, predicted=scores)
        is_increasing = compute_pearson(scores, dataset.mirror_scores(result.ratings)) > 0
        if is_increasing and is_same_scale(infer_scale(scores), dataset.scale):
            return result
        self._note(
            f"{result.method} is not on the ratings' scale, so its RMSE is after the logistic fit."
        )
        metrics, *samples = (
            values | {"rmse": values["rmse_fitted"]}
            for values in (result.metrics, *result.metric_samples)
        )
        return replace(result, metrics=metrics, metric_samples=samples)


def _get_result_type(dataset: Dataset) -> type[EvaluationResult]:
    return EvaluationResult if dataset.pairs is None else PreferenceResult


def _find_common_items(dataset: Dataset, methods: Sequence[_MethodScores]) -> Mask:
    """Return a mask of the items of `dataset` that all of `methods` have scored."""
    label_ids = [item.label_id for item in dataset.items]
    mask = np.ones(len(dataset), bool)
    for method in methods:
        mask &= np.isin(label_ids, [item.label_id for item in method.dataset.items])
    return mask


def _select_feature_set(dataset: Dataset, name: str) -> Dataset:
    set_columns = load_feature_set(name).COLUMNS
    columns = tuple(column for column in dataset.columns if column in set_columns)
    return replace(dataset, columns=columns, feature_sets=(name,))
