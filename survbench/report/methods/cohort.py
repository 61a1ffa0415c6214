"""Methods text: the patients, the outcome and the follow-up."""

from collections.abc import Iterator

from survbench.report.formatting import format_count, get_time_format
from survbench.store.results import Results


def describe_cohort(results: Results) -> Iterator[str]:
    cohort = results.description

    def format_duration(time: float) -> str:
        return f"{time:{get_time_format(time)}} {cohort.time_unit}".strip()

    size = format_count(cohort.patients, "patient")
    if cohort.rows != cohort.patients:
        size = f"{cohort.rows:,} {'intervals' if cohort.is_start_stop else 'records'} of {size}"
    predictors = format_count(cohort.clinical + cohort.genes, "predictor")
    yield f"We analysed {size}, with {format_count(cohort.events, 'event')} and {predictors}."
    if cohort.partitions:
        development, validation = (
            f"{format_count(part.patients, 'patient')} ({format_count(part.events, 'event')})"
            for part in cohort.partitions.values()
        )
        yield f"The development cohort had {development}, and the validation cohort {validation}."
    if cohort.dropped:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in cohort.dropped.items())
        records = format_count(sum(cohort.dropped.values()), "record")
        yield f"Another {records} could not be analysed ({reasons})."
    if cohort.merged_rows:
        records = format_count(cohort.merged_rows, "repeated record")
        yield f"We merged {records}, so that each patient counts once."
    if cohort.competing_events:
        causes = ", ".join(
            f"{n:,} of the cause {cause!r}" for cause, n in cohort.competing_events.items()
        )
        yield f"Competing events ({causes}) were described by the Aalen-Johansen estimator."
    if len(cohort.censored_values) > 1:
        yield f"These statuses counted as censored: {', '.join(cohort.censored_values)}."
    if cohort.is_start_stop:
        yield "Follow-up was divided into start-stop intervals, each with its own covariate values."
    if cohort.start_time is not None:
        yield "Patients were at risk only from their entry time (left truncation)."
    if cohort.landmark is not None:
        yield (
            f"This was a landmark analysis of the patients at risk at "
            f"{format_duration(cohort.landmark)}, with their covariates then and time measured "
            "from then."
        )
    if cohort.strata:
        names = " and ".join(results.config.dataset.strata)
        yield f"Baseline hazards were stratified by {names} ({cohort.strata:,} strata)."
    if cohort.total_weight:
        yield f"Records were weighted by {results.config.dataset.weight}."
    if follow_up := cohort.median_follow_up:
        yield f"Median follow-up, by reverse Kaplan-Meier, was {format_duration(follow_up)}."
