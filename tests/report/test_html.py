import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

import survbench
from survbench.evaluation.stored import get_evaluation
from survbench.report.formats.html import render_html
from survbench.report.layout import build_pages
from survbench.report.methods import format_methods
from survbench.store.partial import PartialResults

SVG_URI_PREFIX = "data:image/svg+xml;base64,"


class ParsedPage(HTMLParser):
    """Tags, links and text of an HTML page, including the text inside its SVG figures."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts, self.figures = set(), [], [], {}
        self.feed(html)
        self.text = "\n".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        self.links += [attributes[key] for key in ("src", "href") if key in attributes]
        if tag == "img":
            svg = ElementTree.fromstring(
                base64.b64decode(attributes["src"].removeprefix(SVG_URI_PREFIX))
            )
            self.figures[attributes["alt"]] = [text.text for text in svg.findall(".//{*}text")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def page(results):
    return ParsedPage(render_html([results]))


def select_models(results, *models):
    """Restrict `results` to `models`, so that fewer figures are drawn."""
    entries = {model: results.config.models[model] for model in models}
    config = results.config.model_copy(update={"models": entries})
    jobs = [job for job in results.jobs if job.model in models]
    return results.replace_jobs(jobs).model_copy(update={"config": config})


def test_page_has_no_scripts_or_external_resources(page):
    assert page.links and all(link.startswith(("#", SVG_URI_PREFIX)) for link in page.links)
    assert not page.tags & {"script", "link", "iframe", "object"}
    assert not re.search(r"url\(|@import", page.text)


def test_user_text_is_escaped(page):
    assert not page.tags & {"b", "i", "u", "em"}
    for text in ("trial <u>one", "<script>alert(1)</script>", "<i>placebo</i>", "$\\frac{$"):
        assert text in page.text
    assert {"cost $_{ in $", "$\\frac{$", "_south & 5%", "年齢"} <= {*page.figures["Nomogram: cox"]}
    assert "../$^$ <em>" in page.figures["Performance on held-out patients"]


def test_page_has_no_patient_identifiers(page):
    assert "Dropped 3 rows" in page.text
    assert not re.search(r"MRN-|Surname\d", page.text + str(page.figures))


def test_page_has_all_tables_and_figure_types(page, results):
    unwrapped_texts = {text.replace("\n(", " (") for text in page.texts}
    for section in build_pages([results])[0].sections:
        assert section.title in page.text
        assert all(cell in unwrapped_texts for row in section.rows for cell in row if cell)
    title_prefixes = (
        "Performance",
        "Discrimination",
        "Calibration",
        "Survival by",
        "Survival with",
    )
    for prefix in (*title_prefixes, "Inclusion", "Partial dependence", "Nomogram", "MCMC traces"):
        assert any(title.startswith(prefix) for title in page.figures), prefix
    assert not any("kaplan-meier" in title for title in page.figures)
    assert "not a medical device" in page.text and "reverse Kaplan-Meier" in page.text
    assert "no unmeasured confounding" in page.text
    assert all(paragraph in page.texts for paragraph in format_methods(results).split("\n\n"))


def test_comparison_precedes_individual_runs(results):
    single_model = select_models(results, "kaplan-meier")
    page = ParsedPage(render_html([single_model, single_model]))
    assert page.text.index("2 data sets") < page.text.index("trial <u>one (2)")
    assert page.text.count("TRIPOD+AI checklist") == 2


def test_failed_fits_are_reported_and_not_plotted(results):
    run = select_models(results, "cox", "aft-tree")
    kept_fields = ("identity", "model", "seconds", "split")
    jobs = [
        type(job)(
            **{key: value for key, value in job if key in kept_fields}, failure="<b>diverged</b>"
        )
        if job.model == "aft-tree"
        else job
        for job in run.jobs
    ]
    page = ParsedPage(render_html([run.replace_jobs(jobs)]))
    assert "aft-tree: 5 fits failed: <b>diverged</b>" in page.text
    assert "3 fits failed; comparisons" in page.text
    assert "Nomogram: cox" in page.figures
    assert not any("aft-tree" in title for title in page.figures)


@pytest.mark.parametrize("finished_count", [0, 1])
def test_partial_run_shows_notice(results, finished_count):
    run = select_models(results, "cox", "aft-tree")
    run = PartialResults(**dict(run), missing_job_count=8).replace_jobs(
        run.split_fits[:finished_count]
    )
    page = ParsedPage(render_html([run]))
    assert "Partial results" in page.text and "The run is incomplete." in page.text
    assert ("Survival by predicted risk: cox" in page.figures) == bool(finished_count)


def test_methods_match_config(results):
    text = format_methods(results)
    event_count = int(results.outcomes.event.sum())
    assert text.startswith(f"We analysed 237 patients, with {event_count} events")
    for expected in (
        "Another 3 records could not be analysed",
        "3-fold cross-validation",
        '("aft-tree": 10 trees, 2 chains, 100 warm-up iterations, 100 sampling iterations)',
        "For ../$^$ <em>, univariable screening within each training set retained at most 1 gene.",
        "missing values in the training set were imputed once",
        "false discovery rate of 10%",
        f"to {get_evaluation(results).times[-1]:g} months",
    ):
        assert expected in text
    assert not re.search("tuned|shaving|batch|incomplete|failed", text)


def test_methods_describe_tuning():
    results = survbench.load(Path(__file__).parents[1] / "compatibility/format-1-tuned.h5").results
    text = format_methods(results)
    assert (
        "For aft-tree, trees (one of 2, 4) was tuned by exhaustive grid search (2 trials)" in text
    )
    assert "log scale) was tuned by a tree-structured Parzen estimator (3 trials)" in text
    assert "objective Harrell's C" in text and "2-fold cross-validation, nested" in text
    assert '("aft-tree": 2 chains, 20 warm-up' in text


def test_methods_describe_choices_made_in_fitting():
    results = survbench.load(Path(__file__).parents[1] / "compatibility/format-1.h5").results
    text = format_methods(results)
    assert "For cox-lasso and cox-ridge, the penalty was chosen by inner 10-fold" in text
    assert "For deepsurv, training stopped early" in text
    assert "the members cox and weibull were averaged with weights that minimised" in text
