"""The methods text for a manuscript, generated from a run's configuration and results."""

from collections.abc import Callable, Iterable, Iterator

from survbench.report.methods.cohort import describe_cohort
from survbench.report.methods.fitting import describe_fitting, describe_sampling
from survbench.report.methods.genes import describe_gene_selection
from survbench.report.methods.models import (
    describe_incomplete_fits,
    describe_models,
    describe_splits,
    describe_tuning,
)
from survbench.report.methods.prediction import describe_competing_risks, describe_inspection
from survbench.report.methods.preprocessing import describe_preprocessing
from survbench.report.methods.regression import describe_regressions
from survbench.report.methods.scoring import describe_evaluation
from survbench.report.methods.treatment import describe_treatment_analysis
from survbench.store.results import Results


def describe_software(results: Results) -> Iterator[str]:
    version = results.versions.get("survbench", "")
    yield f"Analyses used survbench {version} with seed {results.config.seed}."


PARAGRAPHS: tuple[tuple[Callable[[Results], Iterable[str]], ...], ...] = (
    (describe_cohort, describe_preprocessing),
    (
        describe_models,
        describe_fitting,
        describe_sampling,
        describe_competing_risks,
        describe_splits,
        describe_tuning,
    ),
    (describe_regressions,),
    (describe_evaluation, describe_incomplete_fits),
    (describe_gene_selection,),
    (describe_treatment_analysis, describe_inspection, describe_software),
)
"""The topics of each paragraph. Each yields whole sentences, or none if it does not apply."""


def format_methods(results: Results) -> str:
    """Return the text, with a blank line between paragraphs."""
    paragraphs = (
        " ".join(sentence for describe in topics for sentence in describe(results))
        for topics in PARAGRAPHS
    )
    return "\n\n".join(filter(None, paragraphs))
