"""Access to a run's gene lists, and the wording that their sections and figures share."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from survbench.config.selection import is_expression_study
from survbench.report.formatting import UNDEFINED, format_count, format_list
from survbench.store.associations import AssociationAnalysis
from survbench.store.genes import Gene, GeneList
from survbench.store.results import Results

MAX_LISTED_NAMES = 30
MAX_NAMED_COVARIATES = 6


class GeneLabels(NamedTuple):
    noun: str
    """`gene` in an expression study, and `predictor` in a clinical table."""
    symbols: Mapping[str, str]
    hazard: str
    """`hazard`, or `cause-specific hazard` with competing risks."""

    @classmethod
    def from_results(cls, results: Results) -> GeneLabels:
        description = results.description
        has_genes = is_expression_study(results.config.dataset, description.genes)
        hazard = "cause-specific hazard" if results.outcomes.competing_causes else "hazard"
        return cls("gene" if has_genes else "predictor", description.symbols, hazard)

    def get_symbol(self, name: str) -> str:
        return self.symbols.get(name, name)

    def format_name(self, name: str) -> str:
        """Format a column as `SYMBOL (name)`. A metagene's member may have a leading minus sign."""
        is_negative = name.startswith("-") and name not in self.symbols
        sign, column = ("-", name[1:]) if is_negative else ("", name)
        return f"{sign}{self.symbols[column]} ({column})" if column in self.symbols else name

    def format_names(self, names: Iterable[str]) -> str:
        formatted = [self.format_name(name) for name in names]
        omitted_count = len(formatted) - MAX_LISTED_NAMES
        omitted = [f"{omitted_count} more"] if omitted_count > 0 else []
        return format_list(formatted[:MAX_LISTED_NAMES] + omitted)


def format_fdr(fdr: float) -> str:
    return f"a false discovery rate of {100 * fdr:g}%"


def format_covariates(analysis: AssociationAnalysis) -> str:
    """Format the covariates as `, adjusted for age and study`, or as an empty string."""
    clinical = analysis.clinical_covariates
    if len(clinical) > MAX_NAMED_COVARIATES:
        clinical = (format_count(len(clinical), "clinical covariate"),)
    names = format_list([*clinical, *analysis.technical_covariates])
    return names and f", adjusted for {names}"


def format_hazard_ratio(row: Mapping[str, float]) -> str:
    if math.isnan(row["hazard_ratio"]):
        return UNDEFINED
    estimate, low, high = (
        format(row[name], ".2f" if 0.01 <= row[name] < 1000 else ".2g")
        for name in ("hazard_ratio", "low", "high")
    )
    return f"{estimate} ({low}-{high})"


def get_associations(results: Results) -> AssociationAnalysis | None:
    return next((fit.analysis for fit in results.association_fits), None)


def get_gene_lists(results: Results) -> dict[str, GeneList]:
    """Return the independent genes by model label."""
    return {fit.model: fit.genes for fit in results.gene_fits if fit.genes}


def group_gene_lists(results: Results) -> list[dict[str, GeneList]]:
    """Group the models whose lists come from one stepwise search. `rule: paper` has none."""
    groups: dict[object, dict[str, GeneList]] = defaultdict(dict)
    for model, gene_list in get_gene_lists(results).items():
        entry = results.config.models.get(model)
        if entry is None or gene_list.rule == "paper":
            groups[model][model] = gene_list
        else:
            groups[entry.preprocessing.model_copy(update={"screen": None})][model] = gene_list
    return list(groups.values())


def merge_gene_lists(gene_lists: Sequence[GeneList]) -> tuple[list[Gene], list[Gene]]:
    """Return the genes that any list selects, and the first list's other candidates."""
    selected: dict[str, Gene] = {}
    for gene_list in gene_lists:
        for gene in gene_list.selected:
            selected.setdefault(gene.name, gene)
    others = [gene for gene in gene_lists[0].genes if not selected.keys() & {gene.name, gene.group}]
    return list(selected.values()), others
