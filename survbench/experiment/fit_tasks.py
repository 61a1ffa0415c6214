"""The tasks that fit a model: one for each split, and the final fit."""

import traceback
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from survbench.config.experiment import ExperimentConfig
from survbench.experiment.context import ExperimentContext
from survbench.experiment.task import ModelTask, Task
from survbench.ingest.patients.overlap import create_fingerprint
from survbench.inspection.effects import compute_effects
from survbench.inspection.importance import compute_importance
from survbench.inspection.regression import summarize_regressions
from survbench.models.entry import resolve_entry
from survbench.models.pipeline import Pipeline
from survbench.models.training import collect_notes
from survbench.preprocessing.features import count_features
from survbench.records import StoredValue
from survbench.store.results import FinalFit, SplitFit, TaskResult
from survbench.treatment.arm_predictions import find_treatment_index, predict_arms
from survbench.warning_records import create_warning

FINITE_CHECK_ROW_COUNT = 256
"""The number of training rows on which a final fit's predictions are checked to be finite."""


def _collect_diagnostics(pipeline: Pipeline) -> dict[str, Any]:
    return {"notes": collect_notes(pipeline), "diagnostics": pipeline.fitted.diagnostics}


@dataclass(frozen=True, kw_only=True)
class SplitTask(ModelTask):
    """Fit a split's training rows and predict its test rows."""

    result_type: ClassVar[type[TaskResult]] = SplitFit

    final_pipeline: dict[str, StoredValue] | None = None
    """For a fixed split: the stored final fit, which equals the fit that this task would make."""

    def get_identity_inputs(self, context: ExperimentContext) -> Any:
        return context.times

    def list_dependencies(self, context: ExperimentContext) -> tuple[Task, ...]:
        is_fixed_split = context.resolve_fit_split(self.split) is None
        return (FinalTask(label=self.label, entry=self.entry),) if is_fixed_split else ()

    def attach_dependency_results(self, results: Sequence[FinalFit]) -> Self:
        return replace(self, final_pipeline=results[0].pipeline)

    def get_fixed_fields(self) -> dict[str, Any]:
        return {"split": self.split}

    def compute_fields(self, context: ExperimentContext) -> dict[str, Any]:
        if self.final_pipeline is None:
            training = context.get_training_cohort(self.split)
            pipeline = self.fit_cohort(context, training, self.derive_seed(context))
        else:
            pipeline = Pipeline.model_validate(self.final_pipeline)
        test = context.cohort.take(context.get_split(self.split).test)
        pipeline = pipeline.align_to(test.x)
        fields = _collect_diagnostics(pipeline) | {
            name: values if name == "risk" else values.astype(np.float32)
            for name, values in pipeline.predict(test.x, context.times).get_arrays().items()
        }
        if find_treatment_index(pipeline.columns) is not None:
            arm_predictions = predict_arms(pipeline, test.x, context.times)
            fields |= {f"arm_{name}": values for name, values in arm_predictions._asdict().items()}
        is_fixed_split = context.resolve_fit_split(self.split) is None
        importance = compute_importance(pipeline, test, self.split or 0, is_fixed_split)
        return fields | {"importance": importance}


@dataclass(frozen=True, kw_only=True)
class FinalTask(ModelTask):
    """Fit the stored model, which `predict` and the effect plots use."""

    result_type: ClassVar[type[TaskResult]] = FinalFit

    @property
    def group(self) -> Hashable:
        return self.label, SplitFit

    def get_identity_inputs(self, context: ExperimentContext) -> Any:
        return context.times

    def get_fixed_fields(self) -> dict[str, Any]:
        return {"risk_scale": self.entry.model.risk_scale}

    def compute_fields(self, context: ExperimentContext) -> dict[str, Any]:
        training = replace(context.get_training_cohort(None), needs_inference=True)
        pipeline = self.fit_cohort(context, training, self.derive_seed(context))
        pipeline.predict(training.x[:FINITE_CHECK_ROW_COUNT], context.times)
        fields: dict[str, Any] = _collect_diagnostics(pipeline) | {
            "pipeline": pipeline.model_dump() if self.entry.model.is_storable else None,
            "traces": pipeline.fitted.traces,
            "is_cause_specific": bool(pipeline.incidence_grid),
            "parameter_count": count_features(
                self.entry.preprocessing.model_copy(update={"screen": None}), training
            ),
            "training_rows": create_fingerprint(training, set(pipeline.required_columns)),
            **summarize_regressions(pipeline, context.times),
        }
        try:
            fields["effects"] = compute_effects(pipeline, training, context.times)
        except Exception as error:  # A failed plot must not discard the fit.
            template = "The effect plots could not be computed ({error})."
            fields["notes"] += (create_warning("effects_failed", template, error=repr(error)),)
            fields["traceback"] = traceback.format_exc()
        return fields


def plan_fit_tasks(experiment: ExperimentConfig, context: ExperimentContext) -> list[Task]:
    tasks: list[Task] = []
    for label, model_config in experiment.models.items():
        entry = resolve_entry(model_config)
        tasks += [SplitTask(label=label, entry=entry, split=k) for k in range(len(context.splits))]
        tasks.append(FinalTask(label=label, entry=entry))
    return tasks
