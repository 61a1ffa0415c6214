"""The report in GitHub Flavored Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from survbench.report.checklists import build_checklist_sections
from survbench.report.layout import build_pages
from survbench.report.methods import format_methods
from survbench.report.page import Page, Section, replace_control_characters
from survbench.report.sections.cohort import build_cohort_sections
from survbench.store.results import Results

MARKER = "[//]: # (survbench report)"
"""A link definition, which is not rendered."""
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# An underscore inside a word does not start emphasis, so `os_months` needs no escape.
_MARKUP_PATTERN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER_PATTERN = re.compile(r"^(\d*)([-+.)]) ")


def render_markdown(runs: Sequence[Results]) -> str:
    pages = build_pages(runs)
    pages[-len(runs) :] = map(_add_appendix, pages[-len(runs) :], runs, strict=True)
    title, *blocks = (block for page in pages for block in _render_page(page) if block)
    return "\n\n".join((title, MARKER, *blocks)) + "\n"


def format_markdown_table(section: Section) -> str:
    delimiter_row = ["---:" if is_numeric else ":---" for is_numeric in section.numeric]
    rows: list[Iterable[str]] = [
        map(escape_markdown, row) for row in (section.header, *section.rows)
    ]
    rows.insert(1, delimiter_row)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def escape_markdown(text: str) -> str:
    text = replace_control_characters(text).strip()
    return _MARKUP_PATTERN.sub(r"\\\g<0>", text).translate(_ENTITIES)


def _add_appendix(page: Page, results: Results) -> Page:
    methods = Section("methods", "Methods", notes=tuple(format_methods(results).split("\n\n")))
    cohort = build_cohort_sections(results.description)
    return page._replace(
        sections=(*page.sections, *cohort, methods, *build_checklist_sections(results))
    )


def _render_page(page: Page) -> Iterator[str]:
    yield f"# {escape_markdown(page.title)}"
    yield from map(_format_paragraph, (page.summary, *page.headline))
    if page.warnings:
        yield "## Warnings"
        yield "\n".join(f"- {_format_paragraph(warning)}" for warning in page.warnings)
    for section in page.sections:
        yield f"## {escape_markdown(section.title)}"
        yield _format_paragraph(" ".join(section.lead))
        yield format_markdown_table(section) if section.rows else ""
        yield from map(_format_paragraph, section.notes)


def _format_paragraph(text: str) -> str:
    return _LIST_MARKER_PATTERN.sub(r"\1\\\2 ", escape_markdown(text))
