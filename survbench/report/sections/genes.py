"""The sections of the three gene lists, and the table of the independent genes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import mean

from survbench.report.formatting import (
    format_count,
    format_decimal,
    format_list,
    format_p_value,
    format_percent,
)
from survbench.report.gene_lists import (
    GeneLabels,
    format_fdr,
    get_associations,
    group_gene_lists,
    merge_gene_lists,
)
from survbench.report.page import Section
from survbench.report.sections.associations import build_association_sections
from survbench.store.genes import Gene, GeneList
from survbench.store.results import Results

MAX_UNSELECTED_GENES = 10
MAX_TERMINAL_UNSELECTED, MAX_TERMINAL_SELECTED = 1, 10


def build_gene_sections(results: Results) -> Iterator[Section]:
    labels = GeneLabels.from_results(results)
    if analysis := get_associations(results):
        yield from build_association_sections(analysis, labels)
    for lists_by_model in group_gene_lists(results):
        yield build_independent_section(lists_by_model, labels)


def build_independent_section(
    lists_by_model: Mapping[str, GeneList], labels: GeneLabels
) -> Section:
    """Tabulate the selected genes and the top other candidates of models that share a search."""
    gene_lists = list(lists_by_model.values())
    records_by_gene: dict[str, dict[str, Gene]] = defaultdict(dict)
    for model, gene_list in lists_by_model.items():
        for gene in gene_list.genes:
            records_by_gene[gene.name][model] = gene

    def format_field(gene: Gene, field: str, formatter: Callable[[float], str]) -> str:
        records = records_by_gene[gene.name].values()
        return _format_range((getattr(record, field) for record in records), formatter)

    def format_decision(gene: Gene) -> str:
        models = [model for model, record in records_by_gene[gene.name].items() if record.selected]
        return "yes" if len(models) == len(gene_lists) else ", ".join(models) or "no"

    selected, unselected = merge_gene_lists(gene_lists)
    lead = tuple(_summarize_selection(gene_lists, labels))
    selected_names = labels.format_names([gene.name for gene in selected])
    return Section(
        "genes",
        f"Independent {labels.noun}s: {format_list(list(lists_by_model))}",
        (
            labels.noun.capitalize(),
            *("Selected", "Inclusion", "Group", "q-value", "Effect", "Screened", "Chosen"),
        ),
        tuple(
            (
                labels.format_name(gene.name),
                format_decision(gene),
                format_field(gene, "inclusion", _format_probability),
                format_field(gene, "group_inclusion", _format_probability),
                format_field(gene, "q_value", format_p_value),
                _format_effect(gene, labels.format_name(gene.partner or "")),
                format_field(gene, "screened_rate", format_percent),
                format_field(gene, "chosen_rate", format_percent),
            )
            for gene in (*selected, *unselected[:MAX_UNSELECTED_GENES])
        ),
        lead=lead,
        summary=" ".join((*lead, f"Selected: {selected_names}." if selected else "")).strip(),
        notes=tuple(dict.fromkeys(_iter_notes(gene_lists, labels))),
        model=next(iter(lists_by_model)) if len(gene_lists) == 1 else None,
        text_columns=(0, 1, 5),
        max_terminal_rows=min(len(selected), MAX_TERMINAL_SELECTED) or MAX_TERMINAL_UNSELECTED,
    ).without_empty_columns()


def _iter_notes(gene_lists: list[GeneList], labels: GeneLabels) -> Iterator[str]:
    for gene_list in gene_lists:
        for gene in gene_list.selected:
            group = [member.name for member in gene_list.genes if member.group == gene.name]
            if len(group) > 1:
                yield (
                    f"{labels.format_name(gene.name)} represents a group of highly correlated "
                    f"{labels.noun}s, any of which may carry the association: "
                    f"{labels.format_names(group)}."
                )
            if gene.members:
                yield f"{gene.name} is the mean of {labels.format_names(gene.members)}."
        yield from (note.format_message() for note in gene_list.notes)
    if len(gene_lists) > 1 and any(gene_list.sampled for gene_list in gene_lists):
        yield "Ranges are across models. They share one search, so they do not confirm each other."


def _format_range(values: Iterable[float | None], formatter: Callable[[float], str]) -> str:
    """Format the range of `values` as `0.84-1.00`, or as one number if both ends round alike."""
    ordered = sorted(value for value in values if value is not None)
    return "-".join(dict.fromkeys(map(formatter, ordered[:1] + ordered[-1:])))


def _format_probability(value: float) -> str:
    return format_decimal(value, ".2f")


def _summarize_selection(gene_lists: list[GeneList], labels: GeneLabels) -> Iterator[str]:
    gene_list, counts = gene_lists[0], [len(gene_list.selected) for gene_list in gene_lists]
    count = _format_range(counts, str) if max(counts) else "None"
    yield (
        f"{count} of {format_count(gene_list.candidates, 'candidate')} "
        f"{'are' if max(counts) > 1 else 'is'} selected at {format_fdr(gene_list.fdr)}, "
        f"given all other {labels.noun}s."
    )
    if gene_list.rule == "paper":
        yield "The published selection rule was used, which does not control that rate."
    if gene_list.permuted_picks:
        null_count = mean(gene_list.permuted_picks)
        yield f"With permuted outcomes it selects {null_count:.1f} on average."


def _format_effect(gene: Gene, partner: str) -> str:
    is_interaction = gene.direction == "interaction" and partner
    return f"interaction with {partner}" if is_interaction else gene.direction
