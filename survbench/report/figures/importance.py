"""Held-out permutation importance of each model."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby

from matplotlib.figure import Figure

from survbench.evaluation.importance import Importance, summarize_importance
from survbench.report.figures.chart import (
    BLUE,
    GREY,
    Chart,
    Margins,
    create_panels,
    estimate_label_width,
    truncate_label,
)
from survbench.report.sections.importance import IMPORTANCE_DEFINITION
from survbench.store.results import Results

MAX_BARS = 15


def build_importance_charts(results: Results, symbols: Mapping[str, str]) -> Iterator[Chart]:
    split_note = "Bars are means, and points are single splits." * (len(results.splits) > 1)
    for model, rows in groupby(summarize_importance(results), lambda row: row.model):
        yield Chart(
            "importance",
            f"Permutation importance: {model}",
            f"{IMPORTANCE_DEFINITION} " + split_note,
            partial(_draw_importance, list(rows)[:MAX_BARS], symbols),
            model,
        )


def _draw_importance(rows: Sequence[Importance], symbols: Mapping[str, str]) -> Figure:
    labels = [truncate_label(symbols.get(row.column, row.column)) for row in rows]
    margins = Margins(left=estimate_label_width(labels) + 0.1, right=0.3, top=0.1)
    figure, (panel,) = create_panels(1, 1, 0.8 + 0.27 * len(rows), margins)
    panel.barh(range(len(rows)), [row.importance for row in rows], 0.7, color=BLUE, alpha=0.45)
    for index, row in enumerate(rows if any(row.splits > 1 for row in rows) else ()):
        panel.plot(row.by_split, [index] * len(row.by_split), ".", color=BLUE, markersize=4)
    panel.axvline(0, color=GREY, linewidth=0.8)
    panel.set_yticks(range(len(rows)), labels)
    panel.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Fall in the held-out C-index")
    return figure
