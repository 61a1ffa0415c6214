"""The choice of the sections that fit in a terminal report of about one screen."""

from collections.abc import Callable, Sequence

from survbench.report.page import Section

MAX_LINE_COUNT = 50
REQUIRED_SECTION = "concordance"
SECTION_PRIORITY = (
    *("tuning", "horizons", "truth", "net-benefit", "policies", "genes", "associations"),
    *("recommendations", "metrics", "coefficients", "modules", "enrichment", "weights"),
)
"""The optional sections, most important first. Any other is left to the other formats."""


def select_blocks(
    sections: Sequence[Section],
    format_table: Callable[[Section], str],
    format_summary: Callable[[Section], str],
    free_line_count: int,
) -> list[str]:
    """Format the sections in page order, within `free_line_count` lines if possible.

    Every section starts as its summary, if it has one, and by priority becomes its table if that
    fits. A blank line follows each block.
    """

    def count_lines(block: str) -> int:
        return block.count("\n") + 2 if block else 0

    blocks = [
        format_table(section) if section.name == REQUIRED_SECTION else format_summary(section)
        for section in sections
    ]
    free_line_count -= sum(map(count_lines, blocks))
    for name in SECTION_PRIORITY:
        for index, section in enumerate(sections):
            if section.name == name and section.rows and section.max_terminal_rows != 0:
                table = format_table(section)
                added_line_count = count_lines(table) - count_lines(blocks[index])
                if added_line_count <= free_line_count:
                    blocks[index] = table
                    free_line_count -= added_line_count
    return [block for block in blocks if block]
