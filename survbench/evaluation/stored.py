"""The evaluation cached in a results file, valid while its fingerprint matches."""

import hashlib

from survbench.source_hash import hash_numerical_code
from survbench.store.evaluation import Evaluation
from survbench.store.results import Results


def ensure_evaluation(results: Results) -> Results:
    """Return `results` with an evaluation, recomputed if the code, settings or fits changed."""
    fingerprint = _compute_fingerprint(results)
    if results.evaluation and results.evaluation.fingerprint == fingerprint:
        return results
    from survbench.evaluation.summary import evaluate_results

    evaluation = evaluate_results(results).model_copy(update={"fingerprint": fingerprint})
    return results.model_copy(update={"evaluation": evaluation})


def get_evaluation(results: Results) -> Evaluation:
    evaluation = ensure_evaluation(results).evaluation
    assert evaluation is not None
    return evaluation


def _compute_fingerprint(results: Results) -> str:
    """Hash the scoring code, the settings and the fits."""
    fits = sorted(
        (fit.model, fit.split, fit.identity, not fit.failure) for fit in results.split_fits
    )
    scoring = results.config.scoring
    subgroups = [(group.levels, group.codes.tobytes()) for group in results.outcomes.subgroups]
    inputs = (results.data_hash, list(results.config.models), scoring.model_dump(), fits, subgroups)
    return hashlib.sha256(repr((hash_numerical_code(), inputs)).encode()).hexdigest()
