"""Methods text: the gene lists."""

from collections.abc import Iterator

from survbench.report.formatting import format_list
from survbench.report.gene_lists import (
    GeneLabels,
    format_covariates,
    format_fdr,
    get_associations,
    get_gene_lists,
)
from survbench.store.associations import AssociationAnalysis
from survbench.store.results import Results


def describe_gene_selection(results: Results) -> Iterator[str]:
    labels = GeneLabels.from_results(results)
    if analysis := get_associations(results):
        yield from _describe_associations(analysis, labels)
    if not (lists_by_model := get_gene_lists(results)):
        return
    first_list = next(iter(lists_by_model.values()))
    prefix = f"For {format_list(list(lists_by_model))}, independent {labels.noun}s were selected at"
    if first_list.rule == "paper":
        yield (
            f"{prefix} a nominal Bayesian false discovery rate of {100 * first_list.fdr:g}% by the "
            "rule of Bonato et al. (2011), which does not control the actual rate."
        )
    else:
        yield (
            f"{prefix} {format_fdr(first_list.fdr)}, by score tests of each {labels.noun} adjusted "
            f"for the clinical covariates and the other selected {labels.noun}s, confirmed by its "
            "posterior inclusion probability in Bayesian additive regression trees with a "
            "sparsity-inducing prior."
        )


def _describe_associations(analysis: AssociationAnalysis, labels: GeneLabels) -> Iterator[str]:
    noun = labels.noun
    yield (
        f"Each of {len(analysis.genes.names):,} candidate {noun}s was tested for association with "
        f"the {labels.hazard} in a Cox model{format_covariates(analysis)}, by a Cauchy combination "
        "of score tests for a trend in its normal scores, a U shape and each tail, with the "
        f"Benjamini-Hochberg procedure at {format_fdr(analysis.fdr)}."
    )
    if analysis.clinical_covariates:
        yield (
            "Numeric covariates had linear and nonlinear terms in these tests, and "
            f"{'linear terms only' if analysis.has_linear_ratios else 'the same terms'}, as chosen "
            "by BIC, in the models that gave the hazard ratios."
        )
    if any(note.code == "complete_rows_only" for note in analysis.notes):
        yield "Rows with missing covariates were excluded from them."
    if analysis.is_robust:
        yield "Their variances were sandwich estimates, clustered by patient."
    if analysis.replication:
        yield "Replication of the ranking was assessed between random halves of the patients."
    if analysis.modules:
        yield (
            f"Modules of at least 10 {noun}s were formed without the outcome, by average-linkage "
            "clustering at a mean absolute correlation of at least 0.4, and the signed mean of "
            "each was tested in the same way."
        )
        if analysis.modules[0].inclusion is not None:
            yield (
                "Their inclusion probabilities came from a log-normal Bayesian additive regression "
                "trees model of all module scores, with a sparsity-inducing prior."
            )
    if analysis.enrichment:
        yield (
            "Gene sets were tested for enrichment by a competitive test adjusted for inter-gene "
            "correlation (Wu and Smyth, 2012)."
        )
