"""Sections on the fits: coefficients, ensemble weights, convergence, tuning and failures."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from statistics import median
from typing import Any

from survbench.metrics.registry import get_metric_title
from survbench.report.formatting import format_count, format_decimal
from survbench.report.page import Section
from survbench.report.sections.regression import build_regression_sections
from survbench.report.tables import get_tuning_searches
from survbench.report.warnings import MAX_RHAT
from survbench.store.results import FinalFit, Results
from survbench.store.trials import TrialHistory

WEIGHT_PREFIX = "weight of "
"""Prefix of the diagnostics keys that hold an ensemble's member weights."""


def build_fit_sections(results: Results, symbols: Mapping[str, str]) -> Iterator[Section]:
    yield from build_regression_sections(results, symbols)
    final_searches = {
        job.model: search
        for job, search in get_tuning_searches(results)
        if isinstance(job, FinalFit)
    }
    yield from (
        section for fit in results.final_fits if (section := _build_weight_section(fit)).rows
    )
    optional_sections = (
        _build_settings_section(results),
        _build_convergence_section(results),
        _build_tuning_section(final_searches),
        _build_failure_section(results),
    )
    yield from (section for section in optional_sections if section.rows)
    yield from (_build_trial_section(model, search) for model, search in final_searches.items())


def _build_weight_section(fit: FinalFit) -> Section:
    return Section(
        "weights",
        f"Members: {fit.model}",
        ("Member", "Weight"),
        tuple(
            (name.removeprefix(WEIGHT_PREFIX), format_decimal(weight, ".2f"))
            for name, weight in fit.diagnostics.items()
            if name.startswith(WEIGHT_PREFIX)
        ),
        notes=("Final fit. Correlated members share weight, so weights do not rank the members.",),
        model=fit.model,
    )


def _build_settings_section(results: Results) -> Section:
    return Section(
        "settings",
        "Model settings",
        ("Model", "Type", "Settings"),
        tuple(
            (
                label,
                entry.type,
                _format_settings(entry.settings | dict.fromkeys(entry.search, "tuned")),
            )
            for label, entry in results.config.models.items()
        ),
        text_columns=(0, 1, 2),
    )


def _build_convergence_section(results: Results) -> Section:
    diagnostics_by_model = defaultdict(list)
    for fit in (*results.split_fits, *results.final_fits):
        if {"rhat", "ess"} <= fit.diagnostics.keys():
            diagnostics_by_model[fit.model].append(
                (fit.diagnostics["rhat"], fit.diagnostics["ess"])
            )
    rows = []
    for model, fits in diagnostics_by_model.items():
        rhat, ess = zip(*fits, strict=True)
        cells = (format_decimal(median(rhat)), format_decimal(max(rhat)))
        rows.append(
            (model, *cells, format_decimal(median(ess), ".0f"), format_decimal(min(ess), ".0f"))
        )
    return Section(
        "diagnostics",
        "MCMC convergence",
        ("Model", "R-hat", "Max R-hat", "Effective sample size", "Min ESS"),
        tuple(rows),
        notes=(f"Medians over patients, then over fits. R-hat should be at most {MAX_RHAT}.",),
    )


def _build_tuning_section(final_searches: Mapping[str, TrialHistory]) -> Section:
    def format_status_counts(search: TrialHistory) -> str:
        statuses = Counter(trial.status for trial in search.trials)
        return ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))

    return Section(
        "tuning",
        "Tuning",
        ("Model", "Trials", "Hyperparameters of the final fit"),
        tuple(
            (model, format_status_counts(search), _format_settings(search.best_settings))
            for model, search in final_searches.items()
        ),
        notes=(
            "Tuning is nested within each training set, so it does not bias the held-out metrics.",
        ),
        text_columns=(0, 1, 2),
    )


def _build_trial_section(model: str, search: TrialHistory) -> Section:
    metric = get_metric_title(search.metric)
    return Section(
        "trials",
        f"Trials for the final fit: {model}",
        (
            "Trial",
            "Status",
            f"Validation {metric}",
            "Training",
            "Objective",
            "Hyperparameters",
            "Cause",
        ),
        tuple(
            (
                str(trial.number),
                "chosen" if trial.number == search.best else trial.status,
                *map(format_decimal, (trial.validation, trial.training, trial.objective)),
                _format_settings(trial.settings),
                trial.failure or "",
            )
            for trial in search.trials
        ),
        model=model,
        text_columns=(1, 5, 6),
        max_terminal_rows=0,
    ).without_empty_columns()


def _format_settings(settings: Mapping[str, Any]) -> str:
    def format_value(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.3g}"
        if value is None:
            return "default"
        return value if isinstance(value, str) else json.dumps(value, default=str)

    return ", ".join(f"{key}: {format_value(value)}" for key, value in settings.items())


def _build_failure_section(results: Results) -> Section:
    failure_counts = Counter((job.model, job.failure) for job in results.jobs if job.failure)
    return Section(
        "failures",
        "Failed fits",
        ("Model", "Failed", "Cause"),
        tuple(
            (model, format_count(count, "fit"), cause)
            for (model, cause), count in failure_counts.items()
        ),
        text_columns=(0, 2),
        max_terminal_rows=0,
    )
