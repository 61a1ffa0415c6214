import json

import pytest

from survbench.report.figures.genes import build_gene_charts
from survbench.report.render import render_report
from survbench.report.sections.genes import build_gene_sections
from survbench.store.genes import Gene, GeneList
from survbench.store.results import GeneFit
from survbench.warning_records import create_warning


def make_gene(name, selected=False, **fields):
    values = {"inclusion": 0.97, "q_value": 0.01} if selected else {"inclusion": 0.2, "q_value": 1}
    return Gene(name=name, selected=selected, direction="higher risk", **values | fields)


@pytest.fixture
def make_results(cross_validated_results):
    def build_results(genes_by_model, rule="calibrated", notes=()):
        fits = tuple(
            GeneFit(
                identity="",
                model=model,
                seconds=0,
                notes=notes,
                genes=GeneList(rule=rule, fdr=0.1, candidates=2000, genes=genes, notes=notes),
            )
            for model, genes in genes_by_model.items()
        )
        description = cross_validated_results.description.model_copy(
            update={"genes": 2000, "symbols": {"p1": "BCL2", "p2": "AURKB"}}
        )
        return cross_validated_results.model_copy(
            update={"gene_fits": fits, "description": description}
        )

    return build_results


def test_models_that_share_a_search_share_a_table_and_a_figure(make_results):
    genes_by_model = {
        "both": (make_gene("TP53", True), make_gene("MYC")),
        "cox": (make_gene("TP53", True, inclusion=1.0), make_gene("MYC", True)),
    }
    (section,) = build_gene_sections(make_results(genes_by_model))
    assert section.title == "Independent genes: both and cox"
    assert section.lead[0].startswith("1-2 of 2,000 candidates are selected")
    assert [row[:3] for row in section.rows] == [
        ("TP53", "yes", "0.97-1.00"),
        ("MYC", "cox", "0.20-0.97"),
    ]
    (chart,) = build_gene_charts(make_results(genes_by_model))
    assert [bar.get_width() for bar in chart.draw().axes[0].patches] == [0.97, 0.2, 1.0, 0.97]
    assert len(list(build_gene_sections(make_results(genes_by_model, "paper")))) == 2


def test_groups_and_metagenes_are_explained(make_results):
    group = {"group": "p1", "group_inclusion": 0.99}
    genes = (
        *(make_gene("p1", True, **group), make_gene("p2", **group)),
        make_gene("metagene 1", True, members=("p3", "-p2")),
    )
    (section,) = build_gene_sections(make_results({"cox": genes}))
    assert section.notes[0].endswith("may carry the association: BCL2 (p1) and AURKB (p2).")
    assert section.notes[1] == "metagene 1 is the mean of p3 and -AURKB (p2)."
    assert [row[0] for row in section.rows] == ["BCL2 (p1)", "metagene 1"]


def test_note_appears_once_in_markdown_and_in_json(make_results):
    genes_by_model = dict.fromkeys(("both", "cox"), (make_gene("TP53"),))
    results = make_results(genes_by_model, notes=(create_warning("example", "Example note"),))
    markdown = render_report([results], "markdown")
    assert markdown.count("Example note") == 1 and "None of 2,000 candidates" in markdown
    assert "both and cox: Example note" in json.loads(render_report([results], "json"))["warnings"]
