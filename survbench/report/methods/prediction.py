"""Methods text: cause-specific fits, permutation importance and the sample-size check."""

from collections.abc import Iterator

from survbench.evaluation.sample_size import DEFAULT_NAGELKERKE_R2, check_sample_size
from survbench.report.formatting import format_list
from survbench.store.results import Results


def describe_competing_risks(results: Results) -> Iterator[str]:
    if labels := [fit.model for fit in results.final_fits if fit.is_cause_specific]:
        yield (
            f"For {format_list(labels)}, one model was fitted to each cause-specific hazard, with "
            "the other causes censored, and the hazards were combined into cumulative incidence "
            "by the product limit. Patients were ranked by their mean incidence over follow-up."
        )


def describe_inspection(results: Results) -> Iterator[str]:
    if splits := {fit.split for fit in results.split_fits if fit.importance}:
        test_sets = "the test set" if len(splits) == 1 else f"each of {len(splits)} test sets"
        yield (
            "Predictor importance was the fall in the C-index when a predictor was permuted in "
            f"{test_sets}, or in a random sample of a large one."
        )
    if any(check_sample_size(results)):
        yield (
            "The sample size was compared with the criteria of Riley et al., assuming a "
            f"Nagelkerke R2 of {DEFAULT_NAGELKERKE_R2} and, separately, the held-out R2."
        )
