"""The base classes of tasks: identity hash, random seed and failure handling."""

import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from survbench.backend.devices import Platform, use_platform
from survbench.backend.environment import use_compilation_cache
from survbench.data.cohort import Cohort
from survbench.errors import FitError, InputError
from survbench.experiment.context import ExperimentContext
from survbench.experiment.hashing import compute_hash, get_numerical_versions, hash_plugin_code
from survbench.models.entry import ResolvedEntry
from survbench.models.pipeline import Pipeline
from survbench.models.training import fit_pipeline
from survbench.preprocessing.unsupervised import UnsupervisedState
from survbench.store.results import TaskResult
from survbench.store.serialization import serialize_value
from survbench.store.trials import TrialHistory


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A unit of work that produces one result of `result_type`."""

    result_type: ClassVar[type[TaskResult]]

    label: str
    split: int | None = None
    """The split index, or None for the final fit's rows."""
    trials: TrialHistory | None = None
    """The search that selected the settings. Like `label`, it is stored and affects no number."""

    @property
    def group(self) -> Hashable:
        """Tasks in one group have similar durations and run the same compiled code."""
        return self.label, self.result_type

    @abstractmethod
    def compute_fields(self, context: ExperimentContext) -> dict[str, Any]:
        """Return the fields of the result, or raise `FitError`."""

    def get_identity_inputs(self, context: ExperimentContext) -> Any:
        """Return the inputs of `compute_fields` other than the split, as JSON values and arrays."""
        return None

    def compute_identity(self, context: ExperimentContext) -> str:
        """Hash all that determines the result. Labels, paths and other models are excluded."""
        return compute_hash(
            self.result_type.__name__,
            context.split_hashes[self.split],
            self.get_identity_inputs(context),
            self.get_platform(context),
        )

    def list_dependencies(self, context: ExperimentContext) -> tuple[Task, ...]:
        """Return the tasks whose results this one needs. Tasks may share a dependency."""
        return ()

    def attach_dependency_results(self, results: Sequence[Any]) -> Self:
        """Return a copy that holds the results of `list_dependencies`, which may have failed."""
        return self

    def attach_shared_state(self, context: ExperimentContext) -> Self:
        """Return a copy with the state that the parent process computes once for all tasks."""
        return self

    def estimate_seconds(self, context: ExperimentContext) -> float:
        """Estimate the duration. By default, the time to preprocess the training rows."""
        return 5e-8 * len(context.get_split(self.split).train) * len(context.cohort.columns)

    def supports_gpu_batching(self) -> bool:
        return False

    def get_platform(self, context: ExperimentContext) -> Platform:
        return context.platform if self.supports_gpu_batching() else "cpu"

    def get_software_versions(self) -> dict[str, str]:
        """Return the versions that a remote worker must share with this process."""
        return get_numerical_versions()

    def get_fixed_fields(self) -> dict[str, Any]:
        """Return the result fields that are known before the task runs."""
        return {}

    def build_result(self, identity: str, **fields: Any) -> TaskResult:
        common_fields = {"identity": identity, "model": self.label, "seconds": 0.0}
        return self.result_type.model_validate(common_fields | self.get_fixed_fields() | fields)


@dataclass(frozen=True, kw_only=True)
class ModelTask(Task):
    """A task that fits one entry of `models:`."""

    entry: ResolvedEntry
    unsupervised_state: UnsupervisedState | None = None
    """Outcome-independent preprocessing that all splits share."""

    def compute_identity(self, context: ExperimentContext) -> str:
        preprocessing = self.entry.preprocessing
        return compute_hash(
            super().compute_identity(context),
            self.entry.type,
            hash_plugin_code(self.entry.type),
            self.entry.model.get_library_versions(),
            self.entry.settings,
            preprocessing.model_dump(exclude={"gene_sets"}),
            context.get_unsupervised_key(preprocessing),
        )

    def derive_seed(self, context: ExperimentContext) -> int:
        """Derive the seed from the experiment's seed, the model type and the split only.

        Software versions and test outcomes cannot change it. Settings are excluded too, so that two
        settings of a model are compared on common random numbers, and the final fit of a search
        equals the fit of its `.best.yaml` config.
        """
        fit_split = context.resolve_fit_split(self.split)
        return int(compute_hash(context.seed, self.entry.type, fit_split)[:8], 16)

    def fit_cohort(self, context: ExperimentContext, cohort: Cohort, seed: int) -> Pipeline:
        return fit_pipeline(self.entry, cohort, seed, self.unsupervised_state, context.start_time)

    def attach_shared_state(self, context: ExperimentContext) -> Self:
        state = context.get_unsupervised_state(self.entry.preprocessing)
        return replace(self, unsupervised_state=state)

    def estimate_seconds(self, context: ExperimentContext) -> float:
        row_count = len(context.get_split(self.split).train)
        column_count = len(context.cohort.columns)
        column_count = min(column_count, self.entry.preprocessing.screen or column_count)
        size_factor = max(row_count / 1000, 0.3) * (1 + column_count / 1000)
        fit_seconds = self.entry.model.cost * size_factor * context.cohort.outcome.cause_count
        return fit_seconds + super().estimate_seconds(context)

    def supports_gpu_batching(self) -> bool:
        return self.entry.model.supports_gpu_batching()

    def get_software_versions(self) -> dict[str, str]:
        plugin_versions = {f"{self.entry.type} code": hash_plugin_code(self.entry.type)}
        library_versions = self.entry.model.get_library_versions()
        return super().get_software_versions() | plugin_versions | library_versions


def run_task(task: Task, identity: str, context: ExperimentContext) -> TaskResult:
    """Run a task. A failure is recorded in its result, so that other tasks continue."""
    start = time.perf_counter()
    failure_fields: dict[str, Any]
    try:
        with use_compilation_cache(), use_platform(task.get_platform(context)):
            fields = task.compute_fields(context)
        result = task.build_result(identity, **fields, seconds=time.perf_counter() - start)
        serialize_value(result.model_dump())  # A result that cannot be stored fails only its task.
        return result
    except (FitError, InputError) as error:
        failure_fields = {"failure": str(error)}
    except Exception as error:  # Retryable: memory may be freed, or the model's bug fixed.
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None  # Compiled code wraps Ctrl-C in its own error.
        failure = f"{type(error).__name__}: {error}".rstrip(": ")
        failure_fields = {"failure": failure, "traceback": traceback.format_exc(), "retry": True}
    return task.build_result(identity, **failure_fields, seconds=time.perf_counter() - start)
