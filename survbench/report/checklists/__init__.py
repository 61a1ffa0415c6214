"""Reporting checklists, filled where a run's results can fill them."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from survbench.report.checklists.evidence import STATEMENTS
from survbench.report.checklists.items import CHECKLISTS
from survbench.report.layout import build_page
from survbench.report.page import Section
from survbench.report.sections.cohort import build_cohort_sections
from survbench.store.results import Results


class ChecklistRow(NamedTuple):
    checklist: str
    item: str
    topic: str
    status: Literal["filled", "partly filled", "empty"]
    content: str
    to_add: str
    """For a partly filled item: what the authors must add."""


def fill_checklists(results: Results) -> Iterator[ChecklistRow]:
    sections = (*build_page(results, "").sections, *build_cohort_sections(results.description))

    @cache
    def get_sentences(source: str) -> tuple[str, ...]:
        if not source.startswith("#"):
            return tuple(STATEMENTS[source](results))
        titles = [f'"{section.title}"' for section in sections if section.name == source[1:]]
        return (f"See {', '.join(titles)}.",) if titles else ()

    for checklist in CHECKLISTS:
        for number, topic, sources, remainder in checklist.items:
            content = " ".join(text for source in sources.split() for text in get_sentences(source))
            if not content:
                yield ChecklistRow(checklist.name, number, topic, "empty", "", "")
            elif remainder:
                yield ChecklistRow(
                    checklist.name, number, topic, "partly filled", content, remainder
                )
            else:
                yield ChecklistRow(checklist.name, number, topic, "filled", content, "")


def build_checklist_sections(results: Results) -> Iterator[Section]:
    rows = list(fill_checklists(results))
    for name, citation, _ in CHECKLISTS:
        yield Section(
            "checklist",
            f"{name} checklist",
            ("Item", "Topic", "Status", "From the results", "Authors must add"),
            tuple(row[1:] for row in rows if row.checklist == name),
            lead=(
                "An empty item is for the authors to complete.",
                f"Topics are paraphrased: check each against {citation}.",
            ),
            text_columns=(0, 1, 2, 3, 4),
        )
