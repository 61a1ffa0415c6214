"""Checks that the configured models, metrics and analyses support the cohort's kind of outcome."""

from collections.abc import Iterator, Mapping

from survbench.config.experiment import ExperimentConfig
from survbench.config.scoring import ScoringConfig
from survbench.config.selection import is_expression_study
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.errors import SettingError
from survbench.metrics.registry import HORIZON_METRICS, METRICS
from survbench.models.entry import ResolvedEntry
from survbench.models.registry import BUILT_IN_MODELS, load_model_class
from survbench.selection import independent_genes
from survbench.treatment import arm_predictions
from survbench.warning_records import WarningRecord, create_warning

SKIPPED_ANALYSIS_CODE = "skipped_analysis"


def list_supporting_models(outcome: Outcome) -> list[str]:
    """List the built-in model types that support `outcome` and need no setting."""
    classes = {name: load_model_class(name) for name in BUILT_IN_MODELS}
    return [
        name
        for name, model_class in classes.items()
        if not any(field.is_required() for field in model_class.model_fields.values())
        and model_class().get_study_capabilities().supports_outcome(outcome)
    ]


def check_model_support(entries: Mapping[str, ResolvedEntry], outcome: Outcome) -> None:
    """Raise one `SettingError` that names every unsupported model, and the types that work."""
    problems = [
        f"models.{label} does not support {' or '.join(unsupported)}"
        for label, entry in entries.items()
        if (unsupported := entry.model.get_study_capabilities().list_unsupported(outcome))
    ]
    if not problems:
        return
    hint = "No built-in model supports this combination."
    if supporting_models := list_supporting_models(outcome):
        hint = f"The models that support this outcome are {', '.join(supporting_models)}."
    if outcome.is_start_stop:
        hint += " To use the others, set `dataset.landmark`."
    raise SettingError(f"{'; '.join(problems)}. {hint}")


def check_treatment_support(cohort: Cohort) -> None:
    unsupported = arm_predictions.CAPABILITIES.list_unsupported(cohort.outcome)
    if unsupported and cohort.has_role("treatment").any():
        raise SettingError(
            "dataset.treatment: treatment recommendations do not support "
            f"{' or '.join(unsupported)}, only right censoring and competing risks. To estimate "
            "the treatment's effect as a predictor, list its column under `clinical` instead."
        )


def list_supporting_metrics(outcome: Outcome) -> list[str]:
    return [
        name for name, metric in METRICS.items() if metric.capabilities.supports_outcome(outcome)
    ]


def check_scoring_support(scoring: ScoringConfig, outcome: Outcome) -> None:
    """Reject the keys that request time-specific metrics if none applies to `outcome`."""
    reasons = [metric.explain_unsupported(outcome) for metric in HORIZON_METRICS.values()]
    for key in ("times", "until", "thresholds"):
        if all(reasons) and key in scoring.model_fields_set and getattr(scoring, key):
            raise SettingError(
                f"scoring.{key}: {reasons[0]}. Remove it. The metrics that support this outcome "
                f"are {', '.join(list_supporting_metrics(outcome))}."
            )


def list_skipped_analyses(experiment: ExperimentConfig, cohort: Cohort) -> Iterator[WarningRecord]:
    """Yield a warning for each analysis that would run by default, but not on this outcome."""
    unsupported = independent_genes.CAPABILITIES.list_unsupported(cohort.outcome)
    gene_count = int(cohort.has_role("gene").sum())
    if unsupported and experiment.selection and is_expression_study(experiment.dataset, gene_count):
        yield create_warning(
            SKIPPED_ANALYSIS_CODE,
            "The list of independent genes is omitted, as it does not support {features}. "
            "The lists of associated genes and modules do.",
            features=tuple(unsupported),
        )
