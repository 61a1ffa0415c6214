"""The report's tables in LaTeX, to `\\input` with the booktabs and graphicx packages."""

import re
from collections.abc import Iterator, Sequence

from survbench.report.layout import build_pages
from survbench.report.page import Page, Section, replace_control_characters
from survbench.store.results import Results

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a line break or a rule, LaTeX parses these as the start of an argument.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)
_RANGE_PATTERN, _MINUS_PATTERN = re.compile(r"(?<=\d)-(?=\d)"), re.compile(r"(?<![\w-])-(?=\d)")
MAX_CELL_WIDTH = 40
HEADER = r"% survbench report. Needs \usepackage{booktabs,graphicx}."


def render_latex(runs: Sequence[Results]) -> str:
    blocks = (block for page in build_pages(runs) for block in _render_page(page))
    return "\n\n".join((HEADER, *blocks)) + "\n"


def format_latex_table(section: Section, heading: str) -> str:
    def format_row(cells: Sequence[str]) -> str:
        return "    " + " & ".join(cells) + r" \\"

    def format_alignment(is_numeric: bool, cells: Sequence[str]) -> str:
        if is_numeric:
            return "r"
        return "l" if max(map(len, cells)) <= MAX_CELL_WIDTH else r"p{0.4\linewidth}"

    columns = zip(*section.rows, strict=True)
    column_spec = "".join(map(format_alignment, section.numeric, columns, strict=True))
    caption = " ".join((f"{heading}: {section.title}.", *section.lead, *section.notes))
    body = (
        format_row(
            [
                _format_numeric_cell(cell) if is_numeric else escape_latex(cell)
                for cell, is_numeric in zip(row, section.numeric, strict=True)
            ]
        )
        for row in section.rows
    )
    return "\n".join(
        (
            r"\begin{table}[htbp]",
            r"  \centering\small",
            rf"  \caption{{{escape_latex(caption)}}}",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{",
            rf"  \begin{{tabular}}{{{column_spec}}}",
            r"    \toprule",
            format_row([escape_latex(title) for title in section.header]),
            r"    \midrule",
            *body,
            r"    \bottomrule",
            r"  \end{tabular}}",
            r"\end{table}",
        )
    )


def escape_latex(text: str) -> str:
    return replace_control_characters(text).strip().translate(_ESCAPES)


def _render_page(page: Page) -> Iterator[str]:
    yield escape_latex(" ".join((f"{page.title}:", page.summary, *page.headline)))
    for section in page.sections:
        paragraph = escape_latex(" ".join((f"{section.title}.", *section.lead, *section.notes)))
        yield format_latex_table(section, page.title) if section.rows else paragraph
    yield from (f"Warning: {escape_latex(warning)}" for warning in page.warnings)
    # Flush the floats: LaTeX limits the number of unprocessed floats.
    yield r"\clearpage"


def _format_numeric_cell(cell: str) -> str:
    return _MINUS_PATTERN.sub("$-$", _RANGE_PATTERN.sub("--", escape_latex(cell)))
