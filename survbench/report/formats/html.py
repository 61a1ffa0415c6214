"""Self-contained HTML report with tables and embedded figures."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from survbench.evaluation.stored import ensure_evaluation
from survbench.report.checklists import build_checklist_sections
from survbench.report.figures import build_charts
from survbench.report.figures.chart import Chart
from survbench.report.layout import build_pages
from survbench.report.methods import format_methods
from survbench.report.page import Page, Section
from survbench.report.sections.cohort import build_cohort_sections
from survbench.store.results import Results

Block = Section | Chart


class Topic(NamedTuple):
    title: str
    block_names: tuple[str, ...]
    """Names of the topic's tables and figures, in display order."""
    introduction: str = ""


TOPICS = (
    Topic(
        "Predictive performance",
        ("concordance", "metrics", "comparisons", "splits", "auc", "truth"),
        "All metrics are estimated on held-out patients. C is the probability that, in "
        "a comparable pair, the patient with the earlier event has the higher predicted risk: 0.5 "
        "is chance and 1 is perfect discrimination. The Brier score is the mean squared error of "
        "the predicted probability of the event.",
    ),
    Topic(
        "Calibration and risk groups",
        ("horizons", "calibration-metrics", "calibration", "risk-groups"),
    ),
    Topic("Clinical usefulness", ("decision-curves", "net-benefit")),
    Topic("Subgroups and centres", ("subgroup-metrics", "subgroups")),
    Topic(
        "Associations",
        ("associations", "volcano", "forest", "modules", "module-heat-map", "enrichment"),
    ),
    Topic("Independent effects", ("genes", "inclusion")),
    Topic("Treatment recommendations", ("recommendations", "treatment", "policies")),
    Topic(
        "Predictor effects",
        (
            "importance",
            "dependence",
            "nomogram",
            "coefficients",
            "term-tests",
            "nested-models",
            "equation",
            "baseline",
        ),
    ),
    Topic("Cohort", ("cohort", "sample-size")),
    Topic(
        "Fit diagnostics",
        (
            "failures",
            "settings",
            "diagnostics",
            "weights",
            "tuning",
            "trials",
            "training",
            "traces",
        ),
    ),
    Topic("Reporting checklists", ("checklist",)),
)
COLLAPSED_SECTIONS = ("comparisons", "splits", "term-tests", "equation", "baseline", "checklist")
"""Long tables that detail earlier results, and are collapsed by default."""


class Chapter(NamedTuple):
    topic: Topic
    shared_blocks: list[Block]
    by_model: dict[str, list[Block]]


class Article(NamedTuple):
    page: Page
    chapters: list[Chapter]
    methods: str = ""


def render_html(runs: Sequence[Results]) -> str:
    """Render the HTML report. It has no patient-level data and loads no external resources."""
    runs = [ensure_evaluation(results) for results in runs]
    report_pages = build_pages(runs)
    articles = [
        Article(page, _group_into_chapters(page.sections, []))
        for page in report_pages[: -len(runs)]
    ]
    for page, results in zip(report_pages[-len(runs) :], runs, strict=True):
        cohort = build_cohort_sections(results.description)
        blocks: list[Block] = [*build_charts(results), *page.sections, *cohort]
        blocks += build_checklist_sections(results)
        articles.append(
            Article(page, _group_into_chapters(blocks, _rank_models(page)), format_methods(results))
        )
    return (
        create_environment()
        .get_template("report.html")
        .render(articles=articles, collapsed_sections=COLLAPSED_SECTIONS)
    )


def create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("survbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["data_uri"] = _encode_data_uri
    environment.tests["chart"] = lambda block: isinstance(block, Chart)
    return environment


def _rank_models(page: Page) -> list[str]:
    return [row[0] for table in page.sections if table.name == "concordance" for row in table.rows]


def _group_into_chapters(blocks: Sequence[Block], models: list[str]) -> list[Chapter]:
    assigned_names = {name for topic in TOPICS for name in topic.block_names}
    unassigned_names = tuple(
        dict.fromkeys(block.name for block in blocks if block.name not in assigned_names)
    )
    chapters = []
    for topic in (*TOPICS, Topic("Other results", unassigned_names)):
        topic_blocks = [
            block for name in topic.block_names for block in blocks if block.name == name
        ]
        by_model = {
            model: [block for block in topic_blocks if block.model == model] for model in models
        }
        shared_blocks = [block for block in topic_blocks if block.model not in by_model]
        if topic_blocks:
            nonempty = {model: group for model, group in by_model.items() if group}
            chapters.append(Chapter(topic, shared_blocks, nonempty))
    return chapters


def _encode_data_uri(chart: Chart) -> str:
    """Encode `chart` as an SVG data URI. Inside `img`, SVG cannot run scripts or make requests."""
    return "data:image/svg+xml;base64," + base64.b64encode(chart.render_image("svg")).decode()
