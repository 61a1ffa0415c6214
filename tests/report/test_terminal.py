from pathlib import Path

import pytest

import survbench
from survbench.report import terminal
from survbench.report.formats import text
from survbench.report.layout import build_page
from survbench.report.page import Section

FIXTURES = sorted((Path(__file__).parents[1] / "compatibility").glob("format-1*.h5"))


def select_blocks(sections, free_line_count):
    def format_table(section):
        return "\n".join([section.name] * 5)

    blocks = terminal.select_blocks(
        sections, format_table, lambda section: section.summary, free_line_count
    )
    return [block.partition("\n")[0] for block in blocks]


@pytest.mark.parametrize(
    ("free_line_count", "expected"),
    [
        (0, ["concordance", "2 genes"]),
        (14, ["concordance", "2 genes", "horizons"]),
        (18, ["concordance", "genes", "horizons"]),
        (99, ["concordance", "metrics", "genes", "horizons"]),
    ],
)
def test_tables_replace_summaries_by_priority(free_line_count, expected):
    sections = [
        *(Section(name, "") for name in ("concordance", "metrics")),
        Section("genes", "", summary="2 genes"),
        *(Section(name, "") for name in ("horizons", "unlisted")),
    ]
    sections = [section._replace(rows=(("cell",),)) for section in sections]
    assert select_blocks(sections, free_line_count) == expected


def test_trial_report_fits_one_screen_with_findings_and_warnings(results):
    report = text.render_text([results])
    assert len(report.splitlines()) <= terminal.MAX_LINE_COUNT
    words = " ".join(report.split())
    assert "unmeasured confounding" in words and "Independent predictors" in words
    assert all(warning in words for warning in build_page(results, "").warnings)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_report_exceeds_one_screen_only_for_warnings(fixture):
    body = survbench.load(fixture).report().partition("\nWarnings\n")[0]
    assert len(body.splitlines()) <= terminal.MAX_LINE_COUNT
