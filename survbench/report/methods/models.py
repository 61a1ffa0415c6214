"""Methods text: the models, their tuning, and fits that failed."""

from collections.abc import Callable, Iterator
from typing import Any

from survbench.config.search import Choices, Range
from survbench.metrics.registry import get_metric_title
from survbench.models.registry import BUILT_IN_MODELS, get_model_title
from survbench.report.formatting import (
    format_count,
    format_list,
)
from survbench.report.tables import get_tuning_searches
from survbench.store.partial import count_missing_jobs
from survbench.store.results import Results

SAMPLER_NAMES = {
    "tpe": "a tree-structured Parzen estimator",
    "random": "random search",
    "grid": "exhaustive grid search",
}
SETTING_FORMATTERS: dict[str, Callable[[Any], str]] = {
    "estimator": str,
    "parameters": lambda values: ", ".join(f"{k} = {v}" for k, v in values.items()),
    "trees": lambda count: format_count(count, "tree"),
    "chains": lambda count: format_count(count, "chain"),
    "warmup": lambda count: format_count(count, "warm-up iteration"),
    "draws": lambda count: format_count(count, "sampling iteration"),
    "hidden": lambda units: (
        f"hidden layers of {format_list([str(width) for width in units])} units"
    ),
    "dropout": lambda rate: f"dropout {rate:g}",
    "members": lambda members: (
        format_count(members, "network")
        if isinstance(members, int)
        else format_count(len(members), "candidate member")
    ),
    "ties": lambda method: f"{method.capitalize()}'s method for ties",
}


def describe_models(results: Results) -> Iterator[str]:
    tuned_models = {job.model for job, _ in get_tuning_searches(results)}
    descriptions = []
    for label, entry in results.config.models.items():
        tuned_keys = entry.search if label in tuned_models else {}
        settings = {key: value for key, value in entry.settings.items() if key not in tuned_keys}
        if isinstance(parameters := settings.get("parameters"), dict):
            settings["parameters"] = {
                k: v for k, v in parameters.items() if f"parameters.{k}" not in tuned_keys
            }
        formatters = SETTING_FORMATTERS if entry.type in BUILT_IN_MODELS else {}
        details = [
            formatter(settings[key]) for key, formatter in formatters.items() if settings.get(key)
        ]
        name = get_model_title(entry.type)
        descriptions.append(f'{name} ("{label}"{": " if details else ""}{", ".join(details)})')
    yield f"We fitted {format_count(len(descriptions), 'model')}: {'; '.join(descriptions)}."


def describe_splits(results: Results) -> Iterator[str]:
    yield f"The data were divided by {results.description.splits}."
    if len(results.splits) > 1 or results.config.splits.kind != "column":
        yield (
            "Each model was fitted to each split's training rows and predicted its test rows; "
            "the final model was refitted to all rows."
        )
    else:
        yield "The final model was fitted to the training rows, and predicted the test rows."


def describe_tuning(results: Results) -> Iterator[str]:
    search_by_model = {job.model: search for job, search in get_tuning_searches(results)}
    has_competing_risks = (
        bool(results.outcomes.competing_causes) and not results.outcomes.is_start_stop
    )
    for model, search in search_by_model.items():
        ranges = results.config.models[model].search
        keys = format_list([f"{key} ({_format_range(domain)})" for key, domain in ranges.items()])
        penalty = f", penalised by {search.gap_penalty:g} times its gap from the training score"
        yield (
            f"For {model}, {keys} {'were' if len(ranges) > 1 else 'was'} tuned by "
            f"{SAMPLER_NAMES[search.sampler]} ({format_count(len(search.trials), 'trial')}) for "
            f"the objective {get_metric_title(search.metric, has_competing_risks)}"
            f"{penalty if search.gap_penalty else ''}."
        )
    if not search_by_model:
        return
    fold_count = results.config.tune.folds
    scheme = f"{fold_count}-fold cross-validation" if fold_count > 1 else "a 20% holdout"
    if any(len(split.valid) for split in results.splits):
        yield "Trials were scored on the predefined validation rows."
    else:
        yield f"Trials were scored by {scheme}, nested within each training set."
    searches = (search for _, search in get_tuning_searches(results))
    if any(trial.status == "pruned" for search in searches for trial in search.trials):
        yield "A trial was stopped after an inner fold if it was worse than the median so far."


def _format_range(domain: Range | Choices) -> str:
    if isinstance(domain, Choices):
        return f"one of {', '.join(map(str, domain.choices))}"
    return f"{domain.low:g} to {domain.high:g}{', log scale' if domain.log else ''}"


def describe_incomplete_fits(results: Results) -> Iterator[str]:
    if failed_count := sum(bool(fit.failure) for fit in results.split_fits):
        yield (
            f"{format_count(failed_count, 'fit')} failed; comparisons use the splits that "
            "both models completed."
        )
    if count_missing_jobs(results):
        yield "The run is incomplete."
