"""The HTML fragment that a notebook shows for a results file."""

from survbench.evaluation.stored import ensure_evaluation
from survbench.report.formats.html import create_environment
from survbench.report.layout import build_pages
from survbench.report.terminal import REQUIRED_SECTION, SECTION_PRIORITY
from survbench.store.results import Results


def render_notebook_html(results: Results) -> str:
    """Render the main tables. There is no style sheet, which would apply to the whole notebook."""
    (page,) = build_pages([ensure_evaluation(results)])
    names = (REQUIRED_SECTION, "failures", *SECTION_PRIORITY)
    sections = [section for section in page.sections if section.name in names]
    template = create_environment().get_template("notebook.html")
    return template.render(page=page, sections=sections, collapsed_sections=SECTION_PRIORITY)
