"""The tidy tables of the gene lists."""

from collections.abc import Iterator

from survbench.report.gene_lists import get_associations, get_gene_lists
from survbench.report.tables.table import Row, Table, build_table, tabulate_records
from survbench.store.associations import AssociationAnalysis, AssociationTable, Enrichment
from survbench.store.genes import Gene
from survbench.store.results import Results

_ESTIMATE_COLUMNS = ("hazard_ratio", "low", "high", "p_value", "q_value")
_ASSOCIATION_COLUMNS = (
    *("gene", *_ESTIMATE_COLUMNS, "selected", "shape", "module", "symbol", "contrast"),
)
_MODULE_COLUMNS = (
    *("module", "members", "hazard_ratio", "low", "high", "q_value", "selected", "inclusion"),
    *("p_value", "shape", "size", "lead_genes", "negative_members"),
)
_INDEPENDENT_COLUMNS = ("model", "gene", "symbol", *(f for f in Gene.model_fields if f != "name"))


def build_gene_tables(results: Results) -> dict[str, Table]:
    analysis, symbols = get_associations(results), results.description.symbols
    independent_rows = (
        {"model": model, "gene": gene.name, "symbol": symbols.get(gene.name), **dict(gene)}
        for model, gene_list in get_gene_lists(results).items()
        for gene in gene_list.genes
    )
    association_rows = (
        row | {"symbol": symbols.get(row["gene"])} for row in iter_association_rows(analysis)
    )

    return {
        "associations": build_table(_ASSOCIATION_COLUMNS, association_rows),
        "modules": build_table(_MODULE_COLUMNS, iter_module_rows(analysis)),
        "enrichment": tabulate_records(Enrichment, analysis.enrichment if analysis else ()),
        "genes": build_table(_INDEPENDENT_COLUMNS, independent_rows),
    }


def summarize_associations(results: Results) -> Row | None:
    """Return the counts, covariates and replication of the associated genes, for JSON."""
    if (analysis := get_associations(results)) is None:
        return None
    fields = {"fdr", "clinical_covariates", "technical_covariates", "replication"}
    return {
        "candidates": len(analysis.genes.names),
        "selected": analysis.selected_count,
        "selected_unadjusted": analysis.unadjusted_count,
    } | analysis.model_dump(include=fields, exclude_computed_fields=True)


def iter_association_rows(analysis: AssociationAnalysis | None) -> Iterator[Row]:
    if analysis is not None:
        module_names = analysis.get_module_names()
        for name, row in _iter_test_rows(analysis.genes, analysis.fdr):
            yield row | {"gene": name, "module": module_names.get(name)}


def iter_module_rows(analysis: AssociationAnalysis | None) -> Iterator[Row]:
    if analysis is not None:
        test_rows = _iter_test_rows(analysis.module_tests, analysis.fdr)
        for (name, row), module in zip(test_rows, analysis.modules, strict=True):
            size, lead_genes = len(module.members), module.lead_genes
            yield row | dict(module) | {"module": name, "size": size, "lead_genes": lead_genes}


def _iter_test_rows(table: AssociationTable, fdr: float) -> Iterator[tuple[str, Row]]:
    estimates = {name: getattr(table, name).tolist() for name in _ESTIMATE_COLUMNS}
    for index, name in enumerate(table.names):
        row = {column: values[index] for column, values in estimates.items()}
        row |= {"shape": table.shapes[index], "contrast": table.contrasts[index]}
        yield name, row | {"selected": row["q_value"] <= fdr}
