"""Methods text: treatment recommendations."""

from collections.abc import Iterator

from survbench.evaluation.stored import get_evaluation
from survbench.report.formatting import format_time_point
from survbench.store.results import Results
from survbench.treatment.emulated_trial import MIN_PROPENSITY


def describe_treatment_analysis(results: Results) -> Iterator[str]:
    evaluation = get_evaluation(results)
    if evaluation.recommendations:
        curves, measure = "Kaplan-Meier curves and a log-rank test", "survival time"
        if evaluation.has_competing_risks:
            curves = "cumulative incidence curves and a Gray-type test"
            measure = "time lost to the event"
        horizon = format_time_point(evaluation.policies[0].until, results.description.time_unit)
        yield (
            "Each model recommended the arm of lowest predicted risk. Held-out patients who did "
            f"and did not receive it were compared by {curves}, and each policy was valued by its "
            f"restricted mean {measure} up to {horizon}. Both were weighted by the inverse "
            "probability of the arm received (ridge multinomial regression, truncated at "
            f"{MIN_PROPENSITY}) and of remaining uncensored in that arm, which assumes no "
            "unmeasured confounding."
        )
