"""Deduplicated warnings about the reliability of a run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from survbench.metrics.registry import HORIZON_METRICS, METRICS, get_metric_title
from survbench.report.formatting import format_count, format_list, format_time
from survbench.store.evaluation import Evaluation
from survbench.store.partial import count_missing_jobs
from survbench.store.results import Results, TaskResult

MAX_RHAT = 1.05


def collect_warnings(results: Results, evaluation: Evaluation) -> list[str]:
    warnings = [
        *format_partial_notice(results),
        *(note.format_message() for note in results.notes),
        *_describe_failures(results),
        *_describe_nonconvergence(results),
        *_merge_notes((*results.final_fits, *results.split_fits)),
        *collect_gene_notes(results),
        *(note.format_message() for note in evaluation.notes),
        *_describe_undefined_metrics(results, evaluation),
    ]
    return list(dict.fromkeys(warnings))


def format_partial_notice(results: Results) -> Iterator[str]:
    if missing_count := count_missing_jobs(results):
        yield (
            f"Partial results: the run has {format_count(missing_count, 'job')} left, "
            "and these estimates will change."
        )


def collect_gene_notes(results: Results) -> Iterator[str]:
    """Return the gene-selection notes. Pages show them under gene tables, not as warnings."""
    return _merge_notes((*results.association_fits, *results.gene_fits))


def _list_distinct_fits(results: Results) -> tuple[TaskResult, ...]:
    """Return the final fits and then the split fits. A fixed split reuses the final fit."""
    is_fixed_split = len(results.splits) == 1 and results.config.splits.kind == "column"
    return (*results.final_fits, *(() if is_fixed_split else results.split_fits))


def _describe_failures(results: Results) -> Iterator[str]:
    causes_by_model = defaultdict(list)
    for job in results.jobs:
        if job.failure:
            causes_by_model[job.model].append(job.failure)
    for model, causes in causes_by_model.items():
        yield f"{model}: {format_count(len(causes), 'fit')} failed: {causes[0]}"


def _describe_nonconvergence(results: Results) -> Iterator[str]:
    rhats = defaultdict(list)
    for fit in _list_distinct_fits(results):
        if "rhat" in fit.diagnostics:
            rhats[fit.model].append(fit.diagnostics["rhat"])
    for model, values in rhats.items():
        if excessive := [value for value in values if value > MAX_RHAT]:
            yield (
                f"{model}: the chains have not converged in {len(excessive)} of {len(values)} fits "
                f"(median R-hat over patients up to {max(excessive):.3f}, above {MAX_RHAT}). "
                "Increase `max_draws` (or `draws`, if it is set), or `trees` and `shrinkage`."
            )


def _merge_notes(jobs: Sequence[TaskResult]) -> Iterator[str]:
    """Merge notes that differ only in measured values, keeping the text of the first."""
    first_notes: dict[tuple, str] = {}
    model_counts: dict[tuple, Counter[str]] = defaultdict(Counter)
    for job in jobs:
        for key, note in {note.group_key: note for note in job.notes}.items():
            first_notes.setdefault(key, note.format_message())
            model_counts[key][job.model] += 1
    fit_counts = Counter(job.model for job in jobs)
    for key, counts in model_counts.items():
        total = sum(fit_counts[model] for model in counts)
        frequency = f" ({counts.total()} of {total} fits)" if counts.total() < total else ""
        yield f"{format_list(list(counts))}{frequency}: {first_notes[key]}"


def _describe_undefined_metrics(results: Results, evaluation: Evaluation) -> Iterator[str]:
    """Yield warnings for undefined metrics, grouped by models and reason.

    Models with no finished fit are skipped: they are already reported as failed or unfinished.
    Metrics that need curves are skipped if no split has a value: that is expected of a risk score
    or of constant predictions, and the table gives the reason. So are those of start-stop rows.
    """
    finished_counts = Counter(fit.model for fit in results.split_fits if not fit.failure)
    models_by_reason: dict[tuple[str, str], list[str]] = defaultdict(list)
    for value in (*evaluation.metrics, *evaluation.horizons):
        metric = (METRICS if value.time is None else HORIZON_METRICS)[value.metric]
        is_expected = value.estimate is None and (
            metric.needs_curves or metric.explain_unsupported(results.outcomes.outcome)
        )
        if value.reason and finished_counts[value.model] and not is_expected:
            title = get_metric_title(
                value.metric, evaluation.has_competing_risks, at_horizon=value.time is not None
            )
            title += "" if value.time is None else f" at {format_time(value.time)}"
            finished_count = finished_counts[value.model]
            split_phrase = f" in {finished_count - value.splits} of {finished_count} splits"
            explanation = f"{split_phrase if value.splits else ''}: {value.reason}"
            models_by_reason[title, explanation].append(value.model)
    titles_by_models = defaultdict(list)
    for (title, explanation), names in models_by_reason.items():
        titles_by_models[format_list(names), explanation].append(title)
    for (names_text, explanation), metric_titles in titles_by_models.items():
        verb = "is" if len(metric_titles) == 1 else "are"
        yield f"{names_text}: {format_list(metric_titles)} {verb} undefined{explanation}."
