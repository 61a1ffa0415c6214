"""Sections of the associated genes, the modules and the gene sets."""

from collections.abc import Iterator, Sequence
from itertools import islice

from survbench.report.formatting import format_count, format_decimal, format_percent
from survbench.report.gene_lists import (
    GeneLabels,
    format_covariates,
    format_fdr,
    format_hazard_ratio,
)
from survbench.report.page import Section
from survbench.report.tables.genes import iter_association_rows, iter_module_rows
from survbench.store.associations import PER_SD, AssociationAnalysis

MAX_ROWS = 30
MAX_TERMINAL_GENES, MAX_TERMINAL_GROUPS = 5, 3
SHOWN_LEAD_GENES = 3


def build_association_sections(
    analysis: AssociationAnalysis, labels: GeneLabels
) -> Iterator[Section]:
    yield _build_gene_section(analysis, labels)
    if analysis.modules:
        yield _build_module_section(analysis, labels)
    if analysis.enrichment:
        yield _build_enrichment_section(analysis, labels)


def _build_gene_section(analysis: AssociationAnalysis, labels: GeneLabels) -> Section:
    rows = list(islice(iter_association_rows(analysis), MAX_ROWS))
    total_count = len(analysis.genes.names)
    is_per_sd = all(row["contrast"] == PER_SD for row in rows)
    lead = [
        f"{_format_selected(analysis.selected_count, total_count, labels.noun)} associated with "
        f"the {labels.hazard} at {format_fdr(analysis.fdr)}{format_covariates(analysis)}."
    ]
    if analysis.clinical_covariates:
        lead.append(f"Before clinical adjustment: {analysis.unadjusted_count:,}.")
    if replication := analysis.replication:
        lead.append(
            f"Of the top {replication.gene_count:,} in a random half of the patients, "
            f"{format_percent(replication.same_sign)} keep their sign in the other half "
            f"(chance: 50%), and {format_percent(replication.significant)} also have p < 0.05."
        )
    top_genes = [row["gene"] for row in rows if row["selected"]][:MAX_TERMINAL_GENES]
    notes = [note.format_message() for note in analysis.notes]
    strongest = [f"Strongest: {labels.format_names(top_genes)}."] if top_genes else []
    summary = " ".join((lead[0], *strongest, *notes))
    if any(row["selected"] and row["low"] < 1 < row["high"] for row in rows):
        notes.append(
            "The p-value combines rank-based tests of a trend, a U shape and each tail. The HR is "
            f"that of a linear term, so its interval can include 1 for a selected {labels.noun}."
        )
    if total_count > len(rows):
        notes.append(f"The `associations` table in CSV and JSON has all {total_count:,}.")
    has_selected_genes = analysis.selected_count and labels.noun == "gene"
    return Section(
        "associations",
        f"Associated {labels.noun}s",
        (
            labels.noun.capitalize(),
            "Contrast",
            f"HR{' per SD' * is_per_sd} (95% CI)",
            *("p", "q", "Selected", "Shape", "Module"),
        ),
        tuple(
            (
                labels.format_name(row["gene"]),
                "" if is_per_sd else row["contrast"],
                format_hazard_ratio(row),
                _format_probability(row["p_value"]),
                _format_probability(row["q_value"]),
                "yes" if row["selected"] else "no",
                row["shape"],
                row["module"] or "",
            )
            for row in rows
        ),
        lead=tuple(lead),
        summary=summary,
        notes=tuple(notes),
        text_columns=(0, 1, 5, 6, 7),
        max_terminal_rows=MAX_TERMINAL_GENES if has_selected_genes else 0,
    ).without_empty_columns()


def _build_module_section(analysis: AssociationAnalysis, labels: GeneLabels) -> Section:
    selected_count = analysis.module_tests.count_selected(analysis.fdr)
    member_count = sum(len(module.members) for module in analysis.modules)
    summary = (
        f"{_format_selected(selected_count, len(analysis.modules), 'module')} associated at "
        f"{format_fdr(analysis.fdr)}."
    )
    return Section(
        "modules",
        f"Modules of correlated {labels.noun}s",
        (
            *("Module", "Size", "HR per SD (95% CI)", "q", "Selected", "Shape", "Inclusion"),
            f"Lead {labels.noun}s",
        ),
        tuple(
            (
                row["module"],
                f"{row['size']:,}",
                format_hazard_ratio(row),
                _format_probability(row["q_value"]),
                "yes" if row["selected"] else "no",
                row["shape"],
                format_decimal(row["inclusion"], ".2f"),
                _format_lead_genes(row["lead_genes"], labels),
            )
            for row in islice(iter_module_rows(analysis), MAX_ROWS)
        ),
        summary=summary,
        lead=(
            summary,
            f"The modules hold {format_count(member_count, labels.noun)}.",
            "The Bayesian trees do not support this outcome, so there is no inclusion probability."
            if analysis.modules[0].inclusion is None
            else "Inclusion is the probability that Bayesian trees fitted to all modules use it.",
        ),
        text_columns=(0, 4, 5, 7),
        max_terminal_rows=MAX_TERMINAL_GROUPS,
    ).without_empty_columns()


def _build_enrichment_section(analysis: AssociationAnalysis, labels: GeneLabels) -> Section:
    selected_count = sum(result.selected for result in analysis.enrichment)
    summary = (
        f"{_format_selected(selected_count, len(analysis.enrichment), 'set')} enriched at "
        f"{format_fdr(analysis.fdr)}, allowing for the correlation within each set."
    )
    return Section(
        "enrichment",
        "Gene set enrichment",
        ("Gene set", "Size", "Mean z", "q", "Selected", "Direction", f"Lead {labels.noun}s"),
        tuple(
            (
                result.gene_set,
                f"{result.size:,}",
                f"{result.mean_z:+z.2f}",
                _format_probability(result.q_value),
                "yes" if result.selected else "no",
                result.direction,
                _format_lead_genes(result.lead_genes, labels),
            )
            for result in analysis.enrichment[:MAX_ROWS]
        ),
        summary=summary,
        lead=(summary,),
        text_columns=(0, 4, 5, 6),
        max_terminal_rows=MAX_TERMINAL_GROUPS,
    )


def _format_selected(selected_count: int, total_count: int, noun: str) -> str:
    """Format a sentence's subject and verb, such as `3 of 20 genes are`."""
    count = f"{selected_count:,}" if selected_count else "None"
    return f"{count} of {format_count(total_count, noun)} {'are' if selected_count > 1 else 'is'}"


def _format_lead_genes(names: Sequence[str], labels: GeneLabels) -> str:
    return ", ".join(map(labels.get_symbol, names[:SHOWN_LEAD_GENES]))


def _format_probability(value: float) -> str:
    """Keep the exponent of a small value: among thousands of tests, 1e-4 and 1e-10 differ."""
    return format(value, ".3f" if value >= 0.001 else ".1e")
