import json

import pytest

from survbench.report.checklists import fill_checklists
from survbench.report.checklists.evidence import STATEMENTS
from survbench.report.checklists.items import CHECKLISTS
from survbench.report.formats.html import TOPICS
from survbench.report.render import render_report


@pytest.fixture(scope="module")
def rows(results):
    return {(row.checklist, row.item): row for row in fill_checklists(results)}


def test_every_item_is_listed_once_and_every_source_exists(rows):
    assert [len(checklist.items) for checklist in CHECKLISTS] == [52, 20] and len(rows) == 72
    sources = {name for c in CHECKLISTS for item in c.items for name in item.sources.split()}
    section_names = {f"#{name}" for topic in TOPICS for name in topic.block_names}
    assert sources - section_names == STATEMENTS.keys()


def test_items_are_filled_from_results(results, rows):
    assert (
        f"237 patients, with {results.outcomes.event.sum()} events"
        in rows["TRIPOD+AI", "10"].content
    )
    assert "3 rows" in rows["REMARK", "12"].content
    assert "imputed" in rows["TRIPOD+AI", "11"].content
    assert "Equation: cox" in rows["TRIPOD+AI", "22"].content
    assert [rows["TRIPOD+AI", item].status for item in ("10", "11")] == ["partly filled", "filled"]


@pytest.mark.parametrize("item", ["1", "6b", "14", "17", "18a", "20c", "23b", "26"])
def test_item_without_evidence_is_empty(rows, item):
    """The study has no filter, subgroups, centres or external cohort."""
    assert rows["TRIPOD+AI", item][3:] == ("empty", "", "")


def test_checklists_and_methods_are_exported(results, rows):
    report = json.loads(render_report([results], "json"))
    assert report["checklists"] == [row._asdict() for row in rows.values()]
    assert "refitted to all rows" in report["methods"]
    markdown = render_report([results], "markdown")
    assert all(title in markdown for title in ("## Methods", "## REMARK checklist"))
