"""A run's results as tidy tables of unrounded values, for JSON, CSV and DataFrames."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from survbench.evaluation.importance import Importance, summarize_importance
from survbench.evaluation.sample_size import SampleSize, check_sample_size
from survbench.evaluation.stored import get_evaluation
from survbench.report.characteristics import CHARACTERISTIC_COLUMNS, iter_characteristic_records
from survbench.report.tables.genes import build_gene_tables
from survbench.report.tables.regression import build_regression_tables
from survbench.report.tables.table import Row, Table, build_table, get_field_names, tabulate_records
from survbench.report.warnings import collect_warnings
from survbench.store import evaluation as scores
from survbench.store.coefficients import Coefficient
from survbench.store.results import FinalFit, Results, SplitFit, TaskResult
from survbench.store.trials import Trial, TrialHistory

if TYPE_CHECKING:
    import pandas as pd


def build_tables(results: Results) -> dict[str, Table]:
    """Return every table by name. Empty tables are included, with their columns."""
    evaluation = get_evaluation(results)
    metrics = (*evaluation.metrics, *evaluation.horizons)
    arms = results.outcomes.arms
    return {
        "metrics": tabulate_records(scores.MetricValue, evaluation.metrics, "time", "by_split"),
        "comparisons": tabulate_records(scores.Comparison, evaluation.comparisons),
        **build_gene_tables(results),
        "recommendations": build_table(
            get_field_names(scores.Recommendation, "followed_curve", "not_followed_curve"),
            (
                dict(recommendation)
                | {"shares": dict(zip(arms, recommendation.shares, strict=False))}
                for recommendation in evaluation.recommendations
            ),
        ),
        "policies": tabulate_records(scores.PolicyValue, evaluation.policies),
        "horizons": tabulate_records(scores.MetricValue, evaluation.horizons, "by_split"),
        "calibration": tabulate_records(scores.CalibrationPoint, evaluation.calibration),
        "calibration_curves": build_table(
            get_field_names(scores.CalibrationCurve), _iter_calibration_rows(evaluation)
        ),
        "net_benefit": tabulate_records(scores.NetBenefit, evaluation.net_benefit),
        "subgroups": tabulate_records(scores.SubgroupValue, evaluation.subgroups),
        "curves": build_table(
            ("time", *get_field_names(scores.MetricCurve)), _iter_curve_rows(evaluation)
        ),
        "splits": build_table(
            ("model", "metric", "time", "split", "value"),
            (
                dict(metric) | {"split": split, "value": value}
                for metric in metrics
                for split, value in enumerate(metric.by_split)
            ),
        ),
        "importance": tabulate_records(Importance, summarize_importance(results), "by_split"),
        "sample_size": tabulate_records(SampleSize, check_sample_size(results)),
        "characteristics": build_table(
            CHARACTERISTIC_COLUMNS, iter_characteristic_records(results.description)
        ),
        "truth": tabulate_records(scores.TrueRiskAccuracy, evaluation.truth),
        "coefficients": build_table(
            ("model", *get_field_names(Coefficient)),
            (
                {"model": fit.model, **dict(coefficient)}
                for fit in results.final_fits
                for coefficient in fit.coefficients
            ),
        ),
        **build_regression_tables(results),
        "diagnostics": build_table(
            ("model", "fit", "split", "diagnostic", "value"),
            (
                _identify_job(job) | {"diagnostic": name, "value": value}
                for job in results.jobs
                for name, value in job.diagnostics.items()
            ),
        ),
        "trials": build_table(
            ("model", "fit", "split", *get_field_names(Trial), "chosen"),
            (
                _identify_job(job) | dict(trial) | {"chosen": trial.number == search.best}
                for job, search in get_tuning_searches(results)
                for trial in search.trials
            ),
        ),
        "failures": build_table(
            ("model", "fit", "split", "failure", "traceback"),
            (dict(job) | _identify_job(job) for job in results.jobs if job.failure),
        ),
        "warnings": build_table(
            ("warning",), ({"warning": text} for text in collect_warnings(results, evaluation))
        ),
    }


def build_dataframes(results: Results) -> dict[str, pd.DataFrame]:
    """Return every table as a DataFrame, by name."""
    import pandas as pd

    from survbench.report.checklists import fill_checklists

    return {
        name: pd.DataFrame(rows, columns=columns)
        for name, (columns, rows) in build_tables(results).items()
    } | {"checklists": pd.DataFrame(fill_checklists(results))}


def get_tuning_searches(results: Results) -> list[tuple[TaskResult, TrialHistory]]:
    fits = (*results.split_fits, *results.final_fits)
    return [(fit, fit.trials) for fit in fits if fit.trials]


def _identify_job(job: TaskResult) -> Row:
    if isinstance(job, SplitFit):
        return {"model": job.model, "fit": "split", "split": job.split}
    fit_type = "final" if isinstance(job, FinalFit) else "gene selection"
    return {"model": job.model, "fit": fit_type, "split": None}


def _iter_calibration_rows(evaluation: scores.Evaluation) -> Iterator[Row]:
    series_fields = get_field_names(scores.CalibrationCurve, "model", "time")
    for curve in evaluation.calibration_curves:
        for index in range(len(curve.predicted)):
            yield dict(curve) | {name: getattr(curve, name)[index] for name in series_fields}


def _iter_curve_rows(evaluation: scores.Evaluation) -> Iterator[Row]:
    series_fields = get_field_names(scores.MetricCurve, "model", "metric")
    for curve in evaluation.curves:
        for index, time in enumerate(evaluation.times):
            values = {name: getattr(curve, name)[index] for name in series_fields}
            yield dict(curve) | {"time": time} | values
