"""Methods text: the choices that models make from their training rows."""

from collections import defaultdict
from collections.abc import Iterator

from survbench.config.experiment import ModelConfig
from survbench.models.registry import BUILT_IN_MODELS
from survbench.report.formatting import format_list
from survbench.report.sections.fits import WEIGHT_PREFIX
from survbench.store.results import FinalFit, Results


def describe_fitting(results: Results) -> Iterator[str]:
    labels_by_step = defaultdict(list)
    for fit in results.final_fits:
        entry = results.config.models[fit.model]
        if entry.type in BUILT_IN_MODELS and not fit.failure:
            for step in _describe_steps(entry, fit):
                labels_by_step[step].append(fit.model)
    for step, labels in labels_by_step.items():
        yield f"For {format_list(labels)}, {step}."


def describe_sampling(results: Results) -> Iterator[str]:
    """Yield the settings that each Bayesian tree model chose for its final fit."""
    for fit in results.final_fits:
        chosen = fit.diagnostics
        if {"trees", "shrinkage", "sparse", "sweeps"} <= chosen.keys():
            is_adaptive = results.config.models[fit.model].settings.get("draws") is None
            rule = ", doubled as needed for R-hat and the effective sample size" * is_adaptive
            yield (
                f"The final fit of {fit.model} had {chosen['trees']:.0f} trees, leaf shrinkage "
                f"k = {chosen['shrinkage']:.2g}, a {'sparse' if chosen['sparse'] else 'uniform'} "
                f"prior over split variables and {chosen['sweeps']:,.0f} iterations per chain"
                f"{rule}."
            )


def _describe_steps(entry: ModelConfig, fit: FinalFit) -> Iterator[str]:
    settings = entry.settings | (fit.trials.best_settings if fit.trials else {})
    diagnostics = fit.diagnostics
    for key, subject in (("penalty", "the penalty"), ("steps", "the number of boosting steps")):
        if key in settings and settings[key] is None and "folds" in settings:
            yield f"{subject} was chosen by inner {settings['folds']}-fold cross-validation"
    if settings.get("early_stopping") or "rounds" in settings:
        yield "training stopped early, by the loss on validation rows that excluded the test set"
    if members := [
        key.removeprefix(WEIGHT_PREFIX) for key in diagnostics if key.startswith(WEIGHT_PREFIX)
    ]:
        weighting = "equal weights"
        if settings.get("weights") == "learnt":
            weighting = (
                "weights that minimised the Brier score in cross-validation of the training rows, "
                "shrunk towards equal weights"
            )
        yield f"the members {format_list(members)} were averaged with {weighting}"
