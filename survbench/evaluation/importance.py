"""Permutation importance, averaged over the splits on which it was measured."""

import numpy as np

from survbench.evaluation.held_out import get_successful_fits
from survbench.records import Record
from survbench.store.results import Results


class Importance(Record):
    model: str
    column: str
    importance: float
    """The mean fall in the held-out C-index. A split that did not rank the column counts as 0."""
    splits: int
    """The number of splits in which the column was among those permuted."""
    by_split: tuple[float, ...]


def summarize_importance(results: Results) -> list[Importance]:
    """Return each model's columns, by decreasing importance."""
    rows = []
    for model in results.config.models:
        fits = get_successful_fits(results, model).values()
        measured = [fit.importance for fit in fits if fit.importance]
        model_rows = []
        for column in dict.fromkeys(name for split in measured for name in split):
            values = tuple(split[column] for split in measured if column in split)
            model_rows.append(
                Importance(
                    model=model,
                    column=column,
                    importance=float(np.sum(values)) / len(measured),
                    splits=len(values),
                    by_split=values,
                )
            )
        rows += sorted(model_rows, key=lambda row: -row.importance)
    return rows
