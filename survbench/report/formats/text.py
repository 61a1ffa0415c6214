"""The terminal report: the headline first, with long tables omitted or truncated."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from survbench.report.layout import build_pages
from survbench.report.page import Page, Section, replace_control_characters
from survbench.report.terminal import MAX_LINE_COUNT, select_blocks
from survbench.store.results import Results

MIN_LINE_WIDTH, MAX_LINE_WIDTH = 80, 100
COLUMN_GAP = "  "
MAX_CELL_WIDTH = 48
ROW_LIMIT_TOLERANCE = 2
"""A table that exceeds its row limit by at most this many rows is not truncated."""
FOOTER = (
    "Use `survbench report --format markdown` for all tables, or `--format html` to add figures."
)


def render_text(runs: Sequence[Results]) -> str:
    first_page, *other_pages = build_pages(runs)
    # With several data sets, only the comparison page and each run's warnings are shown.
    warnings = [f"{page.title}: {warning}" for page in other_pages for warning in page.warnings]
    page = first_page._replace(warnings=(*first_page.warnings, *warnings))
    opening, closing = _format_opening(page), _format_closing(page)
    free_line_count = MAX_LINE_COUNT - len(f"{opening}\n\n{closing}".splitlines())
    blocks = select_blocks(page.sections, format_section, _format_summary, free_line_count)
    return "\n\n".join((opening, *blocks, closing)) + "\n"


def format_section(section: Section) -> str:
    section = section.without_detail_columns()
    lead, notes = " ".join(section.lead), list(section.notes)
    rows = section.rows[: section.max_terminal_rows]
    if len(section.rows) - len(rows) <= ROW_LIMIT_TOLERANCE:
        rows = section.rows
    else:
        notes.append(f"Other formats list {len(section.rows) - len(rows)} more.")
    table = "\n\n".join(_format_tables(section._replace(rows=rows))) if rows else ""
    parts = (
        _wrap_text(section.title),
        _wrap_text(lead, COLUMN_GAP),
        table,
        _wrap_text(" ".join(notes), COLUMN_GAP),
    )
    return "\n".join(filter(None, parts))


def _format_opening(page: Page) -> str:
    title = _wrap_text(f"{page.title}: {page.summary}" if page.summary else page.title)
    return "\n".join((title, "", *map(_wrap_text, page.headline)))


def _format_summary(section: Section) -> str:
    return _wrap_text(f"{section.title}: {section.summary}") if section.summary else ""


def _format_closing(page: Page) -> str:
    warnings = (_wrap_text(text, f"{COLUMN_GAP}- ") for text in page.warnings)
    return "\n".join((*(("Warnings", *warnings, "") if page.warnings else ()), _wrap_text(FOOTER)))


def _format_tables(section: Section) -> Iterator[str]:
    """Format `section`, continuing overflow columns in tables that repeat the first column."""
    cells = [
        [
            textwrap.wrap(replace_control_characters(cell), MAX_CELL_WIDTH, break_on_hyphens=False)
            for cell in row
        ]
        for row in (section.header, *section.rows)
    ]
    widths = [
        max((len(line) for cell in column for line in cell), default=0)
        for column in zip(*cells, strict=True)
    ]
    cells.insert(1, [["-" * width] for width in widths])
    aligners = [str.rjust if is_numeric else str.ljust for is_numeric in section.numeric]
    for block in _partition_columns(widths):
        yield "\n".join(
            "".join(
                COLUMN_GAP + aligners[index](text, widths[index])
                for index, text in zip(block, line, strict=True)
            ).rstrip()
            for row in cells
            for line in zip_longest(*(row[index] for index in block), fillvalue="")
        )


def _partition_columns(widths: Sequence[int]) -> list[list[int]]:
    blocks = [[0]]
    for column in range(1, len(widths)):
        required_width = sum(len(COLUMN_GAP) + widths[index] for index in (*blocks[-1], column))
        if required_width > _get_line_width() and len(blocks[-1]) > 1:
            blocks.append([0])
        blocks[-1].append(column)
    return blocks


def _wrap_text(text: str, indent: str = "") -> str:
    return textwrap.fill(
        replace_control_characters(text),
        _get_line_width(),
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_on_hyphens=False,
    )


def _get_line_width() -> int:
    terminal_width = shutil.get_terminal_size((MAX_LINE_WIDTH, 0)).columns
    return min(max(terminal_width, MIN_LINE_WIDTH), MAX_LINE_WIDTH)
