"""One model of a results file, applied to a table of new patients."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from survbench.backend.environment import use_compilation_cache
from survbench.config.validation import format_suggestion
from survbench.errors import FitError, InputError
from survbench.ingest.new_patients import NewPatients, read_patients
from survbench.ingest.patients.overlap import check_no_training_rows
from survbench.inspection.shapley import compute_shapley_values
from survbench.metrics.time_grid import compute_default_horizon
from survbench.models.pipeline import Pipeline
from survbench.models.registry import BUILT_IN_MODELS, get_model_types
from survbench.prediction.prediction_table import build_prediction_columns, validate_times
from survbench.prediction.row_checks import (
    AlignMode,
    align_pipeline,
    expand_rows,
    explain_unpredictable_rows,
    find_used_treatment_index,
    join_flags,
    list_row_flags,
)
from survbench.prediction.validation import score_external_cohort
from survbench.records import Array
from survbench.store.evaluation import Evaluation
from survbench.store.file import read_results
from survbench.store.results import Results
from survbench.treatment.arm_predictions import predict_arms
from survbench.treatment.contrasts import build_treatment_columns
from survbench.warning_records import create_warning

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

type Expression = str | Path | Mapping[str, str | Path]

_MISSING_ARM_FLAG = "no treatment given, so predicted under the arm of lowest risk"


def resolve_model_label(results: Results, model: str | None, path: Path) -> str:
    """Validate the label `model`, which may be None if the results hold only one model."""
    labels = list(results.config.models)
    if model is None and len(labels) > 1:
        raise InputError(
            f"{path}: holds several models. Set --model to one of {', '.join(labels)}."
        )
    if model is not None and model not in labels:
        raise InputError(f"{path}: has no model `{model}`. {format_suggestion(model, labels)}")
    return labels[0] if model is None else model


class Predictor:
    """The final fit of the model labelled `model` in the results file `path`."""

    def __init__(self, path: Path, model: str | None) -> None:
        self._results = read_results(path, None if model is None else [model])
        self.label = resolve_model_label(self._results, model, path)
        self._fit = next(fit for fit in self._results.final_fits if fit.model == self.label)
        if self._fit.pipeline is None and not self._fit.failure:
            raise InputError(
                f"{path}: `{self.label}` is an external model, whose fit is scored but not stored, "
                "so it cannot predict. Choose another --model, or fit it in Python with "
                "`survbench.SurvivalEstimator`."
            )
        if self._fit.pipeline is None:
            raise InputError(
                f"{path}: the final fit of `{self.label}` failed ({self._fit.failure}), so it "
                "cannot predict. Fix the cause and run again, or choose another --model."
            )
        model_type = self._fit.pipeline["type"]
        if model_type not in BUILT_IN_MODELS and model_type not in get_model_types():
            raise InputError(
                f"{path}: `{self.label}` is of type `{model_type}`, which is not installed here. "
                "Install the package that provides it."
            )
        self._pipeline = Pipeline.model_validate(self._fit.pipeline)
        self._dataset = self._results.config.dataset

    def read_patients(
        self,
        source: str | Path | pd.DataFrame,
        expression: Expression | None = None,
        samples: str | Path | None = None,
    ) -> NewPatients:
        """Read new patients. Their genes come from `expression`, never from the training matrix."""
        files: dict[str, object] = {"samples": samples and Path(samples)}
        if isinstance(expression, Mapping):
            files["expression"] = {name: Path(path) for name, path in expression.items()}
        else:
            files["expression"] = expression and Path(expression)
        patients = read_patients(
            Path(source) if isinstance(source, str) else source,
            self._dataset.model_copy(update=files),
            self._pipeline.columns,
            self._pipeline.required_columns,
            self._results.description.censored_values,
        )
        for warning in patients.warnings:
            logger.warning("%s", warning.format_message())
        return patients

    @use_compilation_cache()
    def predict(
        self,
        patients: NewPatients,
        times: Sequence[float] | None = None,
        align: AlignMode = "never",
        explain: bool = False,
    ) -> dict[str, Array]:
        """Return the columns of the prediction table, each with shape (patients,)."""
        times = self._get_default_times() if times is None else times
        pipeline = align_pipeline(self._pipeline, patients.x, align)
        reasons = explain_unpredictable_rows(pipeline, patients.x)
        is_predicted = reasons == ""
        # If no row is predictable, a placeholder row determines the columns.
        x = patients.x[is_predicted] if is_predicted.any() else np.zeros_like(patients.x[:1])
        with self._report_fit_errors():
            x, treatment, arm_flags = self._assign_missing_arms(pipeline, x)
            predicted = build_prediction_columns(pipeline, x, validate_times(pipeline, times))
            predicted |= treatment | (self._explain_risk(pipeline, x) if explain else {})
        predicted["flags"] = join_flags(*list_row_flags(pipeline, x), arm_flags)
        columns = {name: expand_rows(values, is_predicted) for name, values in predicted.items()}
        columns["flags"] = join_flags(reasons, patients.flags, columns["flags"])
        if flagged_count := np.count_nonzero(columns["flags"]):
            message = "%d of %d rows are flagged. See the `flags` column."
            logger.warning(message, flagged_count, len(reasons))
        if patients.ids is None:
            return columns
        id_column = self._dataset.id if self._dataset.id not in (None, *columns) else "id"
        return {str(id_column): np.array(patients.ids, dtype=object)} | columns

    @use_compilation_cache()
    def validate(
        self,
        patients: NewPatients,
        times: Sequence[float] | None,
        source_name: str,
        align: AlignMode = "if needed",
    ) -> Evaluation:
        """Score the patients who have an outcome and a prediction. Notes name any alignment."""
        if patients.outcome_error:
            raise InputError(patients.outcome_error)
        if (cohort := patients.cohort) is None:
            column_names = self._dataset.outcome_columns.values()
            raise InputError(
                f"{source_name}: has no outcomes to score. Add the columns "
                f"{', '.join(column_names)}, in the same format as the training data."
            )
        if self._fit.training_rows:
            check_no_training_rows(self._fit.training_rows, cohort, source_name)
        pipeline = align_pipeline(self._pipeline, cohort.x, align)
        is_predicted = explain_unpredictable_rows(pipeline, cohort.x) == ""
        if not (cohort := cohort.take(is_predicted)).event.any():
            raise InputError(f"{source_name}: has no events, so no score is defined. Omit --score.")
        notes = pipeline.features.alignment_notes
        if not is_predicted.all():
            template = "{count:,} patients lack most inputs or a known stratum, and are not scored."
            notes += (create_warning("unscored_rows", template, count=int((~is_predicted).sum())),)
        horizons = None if times is None else validate_times(pipeline, times).tolist()
        with self._report_fit_errors():
            cohort = replace(cohort, x=self._assign_missing_arms(pipeline, cohort.x)[0])
            scoring = self._results.config.scoring
            evaluation = score_external_cohort(self.label, pipeline, cohort, scoring, horizons)
        return evaluation.model_copy(update={"notes": (*notes, *evaluation.notes)})

    @contextmanager
    def _report_fit_errors(self) -> Iterator[None]:
        try:
            yield
        except FitError as error:
            raise InputError(
                f"`{self.label}` cannot predict these patients: {error}. "
                "Check for extreme values, or values in a different unit."
            ) from error

    def _explain_risk(self, pipeline: Pipeline, x: Array) -> dict[str, Array]:
        if not (self._fit.effects and self._fit.effects.background):
            raise InputError(
                f"--explain: the results file has no Shapley background for `{self.label}`. "
                "Run the experiment again."
            )
        return compute_shapley_values(pipeline, self._fit.effects.background, x)

    def _get_default_times(self) -> list[float]:
        times = self._results.config.scoring.times
        outcome, start_time = self._results.outcomes.outcome, self._pipeline.start_time
        default_times = times or [compute_default_horizon(outcome, start_time)]
        return [min(time, self._pipeline.follow_up) for time in default_times]

    def _assign_missing_arms(
        self, pipeline: Pipeline, x: Array
    ) -> tuple[Array, dict[str, Array], Array]:
        """Return `x` with each missing arm set to the best, the treatment columns, and flags."""
        if (index := find_used_treatment_index(pipeline)) is None:
            return x, {}, np.full(len(x), "")
        x, is_missing = x.copy(), np.isnan(x[:, index])
        x[is_missing, index] = 0
        arm_predictions = predict_arms(pipeline, x, self._results.times)
        x[is_missing, index] = arm_predictions.risk[is_missing].argmin(axis=1)
        arms, has_competing_risks = pipeline.columns[index].levels, bool(pipeline.competing_causes)
        columns = build_treatment_columns(
            arm_predictions, arms, self._fit.risk_scale, has_competing_risks
        )
        return x, columns, np.where(is_missing, _MISSING_ARM_FLAG, "")
