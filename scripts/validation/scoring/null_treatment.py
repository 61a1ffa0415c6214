"""Estimate the type I error of the followed versus not-followed test with no treatment effect.

python -m scripts.validation.scoring.null_treatment [--cohorts 200]

Cohorts have 600 patients, four covariates and a log hazard of 1.5 x0. A third are treated, at
random or (when confounded) more often at high x0. With unequal follow-up, treated patients are
censored five times as fast.
"""

import argparse

import numpy as np

from scripts.reproduction.published_comparison import compute_published_comparison
from scripts.validation.scoring.studies import (
    build_results,
    draw_splits,
    make_cox_predictor,
    simulate_outcomes,
)
from survbench.evaluation.summary import build_test_sets
from survbench.evaluation.treatment import evaluate_treatment
from survbench.records import Array
from survbench.store.results import Results
from survbench.treatment.propensity_model import estimate_propensity

PATIENT_COUNT = 600
DESIGNS = (
    ("fixed", "random"),
    ("kfold", "random"),
    ("shuffle", "random"),
    ("kfold", "confounded"),
    ("fixed", "confounded"),
    ("fixed", "unequal follow-up"),
    ("kfold", "unequal follow-up"),
)


def simulate_treatment_results(
    x: Array,
    arm: Array,
    log_risk: Array,
    kind: str,
    rng: np.random.Generator,
    follow_up: Array | float = 2.5,
) -> Results:
    """Simulate outcomes; fit `cox` (arm as a main effect) and `interactions` (arm x covariate)."""
    arm_count = int(arm.max()) + 1
    outcomes = simulate_outcomes(log_risk, rng, follow_up).model_copy(
        update={
            "arms": tuple("ABC"[:arm_count]),
            "arm": arm,
            "propensity": estimate_propensity(x, arm),
        }
    )

    def build_main_effects(assigned_arm: Array) -> Array:
        return np.column_stack([x, assigned_arm[:, None] == np.arange(1, arm_count)])

    def build_interactions(assigned_arm: Array) -> Array:
        return np.hstack(
            [
                build_main_effects(assigned_arm),
                *(x * (assigned_arm == k)[:, None] for k in range(1, arm_count)),
            ]
        )

    models = {
        name: make_cox_predictor(
            build_design(arm),
            outcomes,
            [build_design(np.full(len(x), k)) for k in range(arm_count)],
        )
        for name, build_design in (
            ("cox", build_main_effects),
            ("interactions", build_interactions),
        )
    }
    return build_results(outcomes, draw_splits(kind, outcomes, rng), models)


def simulate_null_results(kind: str, design: str, seed: int) -> Results:
    rng = np.random.default_rng([DESIGNS.index((kind, design)), seed])
    x = rng.normal(size=(PATIENT_COUNT, 4))
    odds = 0.5 * np.exp(0.7 * (design == "confounded") * x[:, 0])
    arm = (rng.random(PATIENT_COUNT) < odds / (1 + odds)).astype(np.int64)
    follow_up = 2.5 - 2 * arm * (design == "unequal follow-up")
    return simulate_treatment_results(x, arm, 1.5 * x[:, 0], kind, rng, follow_up)


def compute_rejections(results: Results, model: str) -> tuple[bool, bool, bool]:
    """Return whether each test rejects at 5%: weighted, published, and the gain over arm A."""
    config = results.config.model_copy(update={"models": {model: results.config.models[model]}})
    (recommendation,), policies, _ = evaluate_treatment(
        results.model_copy(update={"config": config}), build_test_sets(results), 2.0
    )
    gain = next(policy for policy in policies if policy.model and policy.arm == "A")
    published = compute_published_comparison(results, model)
    return (
        recommendation.logrank_p < 0.05,
        published.logrank_p < 0.05,
        gain.low > 0 or gain.high < 0,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200)
    cohort_count = parser.parse_args().cohorts
    print("| Splits | Design | Model | Weighted | Unweighted | Gain over arm A excludes 0 |")
    for kind, design in DESIGNS:
        studies = (simulate_null_results(kind, design, seed) for seed in range(cohort_count))
        models = ("cox", "interactions")
        rates = np.mean(
            [[compute_rejections(study, model) for model in models] for study in studies], axis=0
        )
        for model, row in zip(models, rates, strict=True):
            cells = (kind, design, model, *(f"{rate:.1%}" for rate in row))
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
