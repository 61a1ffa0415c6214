"""The complete evaluation of a run, computed from its stored predictions."""

from typing import Any

from survbench.config.experiment import ModelConfig
from survbench.evaluation.held_out import HeldOutSets, get_successful_fits
from survbench.evaluation.scoring import evaluate_predictions
from survbench.evaluation.treatment import evaluate_treatment
from survbench.evaluation.truth import compute_truth_error, estimate_ceiling
from survbench.models.protocol import Prediction
from survbench.store.evaluation import Evaluation
from survbench.store.results import Results


def evaluate_results(results: Results) -> Evaluation:
    config, test_sets = results.config, build_test_sets(results)
    reference = config.scoring.reference or _select_default_reference(config.models)
    evaluation = evaluate_predictions(
        test_sets,
        {model: _get_predictions(results, model) for model in config.models},
        results.times,
        config.scoring.model_copy(update={"reference": reference}),
        config.seed,
        results.outcomes.subgroups,
    )
    fields = evaluate_treatment(results, test_sets, evaluation.times[-1])._asdict()
    fields |= _evaluate_against_truth(results, test_sets)
    fields["notes"] = (*fields["notes"], *evaluation.notes)
    return Evaluation(**dict(evaluation) | fields)


def build_test_sets(results: Results) -> HeldOutSets:
    outcomes, test_indices = results.outcomes, [split.test for split in results.splits]
    return HeldOutSets(
        outcomes.outcome, outcomes.patient, test_indices, results.start_time, bool(outcomes.ids)
    )


def _get_predictions(results: Results, model: str) -> dict[int, Prediction]:
    return {
        split: Prediction(fit.risk, fit.survival, fit.incidence)
        for split, fit in get_successful_fits(results, model).items()
    }


def _select_default_reference(models: dict[str, ModelConfig]) -> str:
    cox_labels = (label for label, entry in models.items() if entry.type == "cox")
    return next(cox_labels, next(iter(models)))


def _evaluate_against_truth(results: Results, test_sets: HeldOutSets) -> dict[str, Any]:
    true_risk = results.outcomes.true_risk
    if true_risk is None:
        return {}
    log_hazard_models = {
        fit.model for fit in results.final_fits if fit.risk_scale == "log hazard ratio"
    }
    errors = []
    for model in results.config.models:
        pairs = [
            (prediction.risk, true_risk[results.splits[split].test])
            for split, prediction in _get_predictions(results, model).items()
        ]
        errors.append(compute_truth_error(model, pairs, model in log_hazard_models))
    return {"ceiling": estimate_ceiling(true_risk, test_sets), "truth": errors}
