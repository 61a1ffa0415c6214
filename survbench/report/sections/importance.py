"""The table of held-out permutation importance."""

from collections.abc import Iterator, Mapping

from survbench.evaluation.importance import summarize_importance
from survbench.report.formatting import format_decimal
from survbench.report.page import Section
from survbench.store.results import Results

MAX_ROWS = 25
IMPORTANCE_DEFINITION = (
    "The fall in the held-out C-index when a predictor is shuffled between patients, with its "
    "dummy, spline and interaction columns. Correlated predictors share their importance."
)


def build_importance_sections(results: Results, symbols: Mapping[str, str]) -> Iterator[Section]:
    rows = sorted(summarize_importance(results), key=lambda row: -row.importance)
    values = {(row.model, row.column): row.importance for row in rows}
    models = [model for model in results.config.models if any(row.model == model for row in rows)]
    columns = list(dict.fromkeys(row.column for row in rows))
    if columns:
        yield Section(
            "importance",
            "Permutation importance",
            ("Predictor", *models),
            tuple(
                (
                    symbols.get(column, column),
                    *(format_decimal(values.get((model, column))) for model in models),
                )
                for column in columns[:MAX_ROWS]
            ),
            lead=(IMPORTANCE_DEFINITION,),
            notes=(f"The `importance` table has all {len(columns)} permuted predictors.",)
            * (len(columns) > MAX_ROWS),
            max_terminal_rows=0,
        )
