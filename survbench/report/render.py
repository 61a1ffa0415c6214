"""Dispatch from results to the renderer of an output format."""

from collections.abc import Sequence
from pkgutil import resolve_name

from survbench.evaluation.stored import ensure_evaluation
from survbench.store.overwrite import OutputKind
from survbench.store.results import Results

FORMATS = {
    "text": "survbench.report.formats.text:render_text",
    "markdown": "survbench.report.formats.markdown:render_markdown",
    "csv": "survbench.report.formats.csv:render_csv",
    "latex": "survbench.report.formats.latex:render_latex",
    "json": "survbench.report.formats.json:render_json",
    "html": "survbench.report.formats.html:render_html",
}
REPORT_OUTPUT = OutputKind(
    "a survbench report",
    rb"|".join(
        (
            rb"\nUse\s`survbench\sreport\s[^.]*figures\.\n\Z",
            rb"\A# .*\n\n\[//\]: # \(survbench report\)\n",
            rb"\Adataset,table,model,metric,term,estimate,",
            rb"\A% survbench report\.",
            rb'\A[\[{\s]+"generator": "survbench",',
            rb"\A\s*<!DOCTYPE html>(?s:.*?): survbench report</title>",
        )
    ),
)
"""The marker has one alternative for each of `FORMATS`, in order."""


def render_report(runs: Sequence[Results], format: str = "text") -> str:
    """Render a newline-terminated report. Only the modules of `format` are imported."""
    return resolve_name(FORMATS[format])([ensure_evaluation(results) for results in runs])
