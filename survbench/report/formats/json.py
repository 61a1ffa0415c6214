"""The report as strict JSON: one object for one results file, or a list for several."""

import json
import math
from collections.abc import Sequence
from typing import Any

from survbench.evaluation.stored import get_evaluation
from survbench.report.checklists import fill_checklists
from survbench.report.gene_lists import get_gene_lists
from survbench.report.methods import format_methods
from survbench.report.sections.treatment import CONFOUNDING_ASSUMPTION
from survbench.report.sections.verdict import format_verdict
from survbench.report.tables import build_tables
from survbench.report.tables.genes import summarize_associations
from survbench.store.partial import count_missing_jobs
from survbench.store.results import Results


def render_json(runs: Sequence[Results]) -> str:
    objects = [_replace_non_finite(_build_run_object(results)) for results in runs]
    return json.dumps(objects[0] if len(runs) == 1 else objects, indent=1, allow_nan=False) + "\n"


def _build_run_object(results: Results) -> dict[str, Any]:
    evaluation = get_evaluation(results)
    rows_by_table = {name: table.rows for name, table in build_tables(results).items()}
    ceiling = evaluation.ceiling
    return {
        "generator": "survbench",
        "name": results.config.name,
        "partial": count_missing_jobs(results) > 0,
        "verdict": format_verdict(evaluation),
        "reference": evaluation.reference,
        "time_range": [evaluation.times[0], evaluation.times[-1]],
        "start_time": evaluation.start_time,
        "miscalibrated": bool(evaluation.miscalibration),
        "cohort": results.description.model_dump(exclude={"symbols"}),
        **rows_by_table,
        "association_summary": summarize_associations(results),
        "gene_lists": [
            {"model": model, **gene_list.model_dump(exclude={"genes"})}
            for model, gene_list in get_gene_lists(results).items()
        ],
        "ceiling": ceiling and ceiling.model_dump(include={"estimate", "low", "high"}),
        "assumptions": [CONFOUNDING_ASSUMPTION] if evaluation.recommendations else [],
        "methods": format_methods(results),
        "checklists": [row._asdict() for row in fill_checklists(results)],
        "warnings": [row["warning"] for row in rows_by_table["warnings"]],
    }


def _replace_non_finite(value: Any) -> Any:
    """Recursively replace NaN and infinity, which JSON does not allow, with None."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
