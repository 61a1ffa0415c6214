"""The statements that a run's results support, for the checklists' items."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from survbench.evaluation.stored import get_evaluation
from survbench.formatting import format_truncated_list
from survbench.metrics.registry import PRIMARY_METRIC, get_metric_title
from survbench.report.formatting import format_count, format_list, format_time_point
from survbench.report.methods import describe_software
from survbench.report.methods.cohort import describe_cohort
from survbench.report.methods.genes import describe_gene_selection
from survbench.report.methods.models import describe_models, describe_splits, describe_tuning
from survbench.report.methods.prediction import describe_competing_risks
from survbench.report.methods.preprocessing import describe_missing_values, describe_preprocessing
from survbench.report.methods.regression import describe_regressions
from survbench.report.methods.scoring import describe_evaluation
from survbench.report.methods.treatment import describe_treatment_analysis
from survbench.report.sections.scores import format_metric
from survbench.store.results import Results

MAX_LISTED_NAMES = 30


def _describe_source(results: Results) -> Iterator[str]:
    yield f"The data were read from {results.description.source}."
    if test_file := results.config.dataset.test:
        yield f"The test cohort was read from {getattr(test_file, 'name', 'a DataFrame')}."
    if results.description.credit:
        yield f"Source: {results.description.credit.rstrip('.')}."


def _describe_filter(results: Results) -> Iterator[str]:
    for column, values in results.config.dataset.filter.items():
        yield f"Rows were included if {column} was {' or '.join(values)}."


def _describe_outcome(results: Results) -> Iterator[str]:
    dataset = results.config.dataset
    values = f", as {' or '.join(dataset.event_values)}" if dataset.event_values else ""
    yield f"The event was recorded in the column {dataset.event}{values}."
    if causes := results.outcomes.competing_causes:
        yield f"Competing causes: {format_list(causes)}."


def _describe_horizons(results: Results) -> Iterator[str]:
    times = get_evaluation(results).horizon_times
    if points := [format_time_point(time, results.description.time_unit) for time in times]:
        yield f"Risks were evaluated at {format_list(points)}."


def _describe_flow(results: Results) -> Iterator[str]:
    cohort = results.description
    for reason, count in cohort.dropped.items():
        yield f"Dropped ({reason}): {format_count(count, 'row')}."
    if cohort.merged_rows:
        yield f"Merged into another row of the same patient: {cohort.merged_rows:,}."
    if not cohort.dropped:
        yield "No row of the input was dropped."


def _describe_predictors(results: Results) -> Iterator[str]:
    cohort = results.description
    count, names = cohort.clinical + cohort.genes, [column.name for column in cohort.columns]
    listed = f", including {format_truncated_list(names, MAX_LISTED_NAMES)}" if names else ""
    yield f"The analysis had {format_count(count, 'candidate predictor')}{listed}."


def _describe_excluded_columns(results: Results) -> Iterator[str]:
    if names := [*results.config.dataset.exclude, *results.description.left_out]:
        yield f"Excluded columns: {format_truncated_list(names, MAX_LISTED_NAMES)}."


def _describe_size(results: Results) -> Iterator[str]:
    patients, events = results.description.patients, results.description.events
    yield f"{format_count(patients, 'patient')}, with {format_count(events, 'event')}."


def _describe_missing_values(results: Results) -> Iterator[str]:
    count = results.description.missing_cells
    yield f"Missing predictor values: {count:,}." if count else "No predictor value was missing."
    if count:
        yield from describe_missing_values(results)


def _describe_split_sizes(results: Results) -> Iterator[str]:
    def format_range(counts: Sequence[int]) -> str:
        return " to ".join(dict.fromkeys(f"{count:,}" for count in (min(counts), max(counts))))

    for part, title in (("train", "Training"), ("valid", "Validation"), ("test", "Test")):
        events = [results.outcomes.event[getattr(split, part)] for split in results.splits]
        if any(map(len, events)):
            yield (
                f"{title} rows per split: {format_range(list(map(len, events)))}, "
                f"with {format_range(list(map(np.count_nonzero, events)))} events."
            )


def _describe_centres(results: Results) -> Iterator[str]:
    if strata := results.config.dataset.strata:
        yield f"Baseline hazards were stratified by {format_list(strata)}."
    yield from _describe_centre_performance(results)


def _describe_centre_performance(results: Results) -> Iterator[str]:
    dataset = results.config.dataset
    scored_columns = dict.fromkeys(value.column for value in get_evaluation(results).subgroups)
    # Batches and strata are scored even if `scoring.subgroups` does not list them.
    other_columns = set(results.config.scoring.subgroups) - {dataset.batch, *dataset.strata}
    if columns := [column for column in scored_columns if column not in other_columns]:
        yield f"The subgroup tables give performance by {format_list(columns)}."


def _describe_output(results: Results) -> Iterator[str]:
    has_curves = {
        fit.model: fit.survival is not None for fit in results.split_fits if not fit.failure
    }
    for is_curve, output in (
        (True, "the event's probability by each time"),
        (False, "no probability"),
    ):
        if labels := [label for label, value in has_curves.items() if value == is_curve]:
            yield f"{format_list(labels)}: a risk score, and {output}."
    if thresholds := [f"{threshold:g}" for threshold in results.config.scoring.thresholds]:
        yield f"Net benefit was tabulated at the risk thresholds {format_list(thresholds)}."


def _describe_partitions(results: Results) -> Iterator[str]:
    if results.description.partitions:
        yield "The cohort tables describe the development and validation patients side by side."


def _describe_performance(results: Results) -> Iterator[str]:
    evaluation = get_evaluation(results)
    title = get_metric_title(PRIMARY_METRIC, evaluation.has_competing_risks)
    if values := [
        f"{value.model} {format_metric(value)}"
        for value in evaluation.metrics
        if value.metric == PRIMARY_METRIC and value.estimate is not None
    ]:
        yield f"Held-out {title} (95% CI): {'; '.join(values)}."


def _describe_stored_models(results: Results) -> Iterator[str]:
    if labels := [fit.model for fit in results.final_fits if not fit.failure]:
        yield f"The results file stores the final fit of {format_list(labels)}."


def _create_coefficient_statement(field: str, noun: str) -> Callable[[Results], Iterator[str]]:
    def describe_coefficients(results: Results) -> Iterator[str]:
        fits = results.final_fits
        if labels := [f.model for f in fits if any(getattr(row, field) for row in f.coefficients)]:
            yield f"The coefficient tables of {format_list(labels)} give {noun} with 95% intervals."

    return describe_coefficients


STATEMENTS: dict[str, Callable[[Results], Iterable[str]]] = {
    "source": _describe_source,
    "filter": _describe_filter,
    "outcome": _describe_outcome,
    "horizons": _describe_horizons,
    "cohort": describe_cohort,
    "flow": _describe_flow,
    "predictors": _describe_predictors,
    "excluded": _describe_excluded_columns,
    "size": _describe_size,
    "missing": _describe_missing_values,
    "splits": describe_splits,
    "split_sizes": _describe_split_sizes,
    "preprocessing": describe_preprocessing,
    "models": lambda results: (
        *describe_models(results),
        *describe_competing_risks(results),
    ),
    "regressions": describe_regressions,
    "tuning": describe_tuning,
    "genes": describe_gene_selection,
    "treatment": describe_treatment_analysis,
    "evaluation": describe_evaluation,
    "software": describe_software,
    "centres": _describe_centres,
    "centre_performance": _describe_centre_performance,
    "output": _describe_output,
    "partitions": _describe_partitions,
    "performance": _describe_performance,
    "stored_models": _describe_stored_models,
    "univariable": _create_coefficient_statement("univariable_low", "univariable ratios"),
    "multivariable": _create_coefficient_statement("low", "adjusted ratios"),
    "updating": lambda _: ("No model was recalibrated or updated after its evaluation.",),
    "imbalance": lambda _: ("The analysis did not resample or reweight rows to balance events.",),
    "invalid_inputs": lambda _: (
        "Prediction flags unseen categories and values far outside the training range, "
        "and gives no prediction for a patient with most inputs missing.",
    ),
}
