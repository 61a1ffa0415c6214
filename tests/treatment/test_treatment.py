"""Propensity estimation and evaluation of treatment recommendations."""

import numpy as np
from numpy.testing import assert_allclose

from scripts.validation.scoring.null_treatment import (
    compute_rejections,
    simulate_null_results,
    simulate_treatment_results,
)
from scripts.validation.scoring.studies import make_split, simulate_outcomes
from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome
from survbench.evaluation.summary import evaluate_results
from survbench.treatment.groups import PolicyGroups
from survbench.treatment.propensity import estimate_arm_probabilities
from survbench.treatment.propensity_model import estimate_propensity
from tests.support.warning_messages import format_notes


def draw_arms(probability, rng):
    return (rng.random((len(probability), 1)) > probability.cumsum(axis=1)).sum(axis=1)


def make_treated_cohort(x, columns, arm):
    columns = (*columns, Column("arm", "treatment", ("a", "b")))
    row_count = len(arm)
    return Cohort(
        np.column_stack([x, arm]),
        Outcome(np.ones(row_count), np.ones(row_count, bool)),
        columns,
        np.arange(row_count),
    )


def test_propensity_recovers_three_unscaled_arms():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 3))
    odds = np.exp(np.column_stack([np.zeros(4000), x[:, 0], 0.5 - x[:, 1]]))
    truth = odds / odds.sum(axis=1, keepdims=True)
    estimated = estimate_propensity(
        np.column_stack([20000 + 10 * x, x[:, 0], np.ones(4000)]), draw_arms(truth, rng)
    )
    assert np.abs(estimated - truth).mean() < 0.02
    assert_allclose(estimated.sum(axis=1), 1)


def test_randomised_propensity_does_not_overfit():
    rng = np.random.default_rng(0)
    estimated = estimate_propensity(
        rng.normal(size=(200, 50)), (np.arange(200) % 3 == 0).astype(int)
    )
    assert_allclose(estimated[:, 1].mean(), 67 / 200, atol=1e-3)
    assert estimated[:, 1].std() < 0.05


def test_propensity_handles_categorical_missing_and_wide_data():
    rng = np.random.default_rng(0)
    site, factor = rng.integers(3, size=2000), rng.normal(size=2000)
    missing = rng.random(2000) < 0.3
    genes = factor[:, None] + rng.normal(size=(2000, 300))
    x = np.column_stack([site, np.where(missing, np.nan, 1.0), genes])
    columns = Column("site", levels=tuple("xyz")), Column("lab", "clinical"), *[Column("g")] * 300
    truth = 1 / (1 + np.exp(1 - 1.5 * (site == 1) - missing - factor))
    cohort = make_treated_cohort(x, columns, rng.random(2000) < truth)
    estimated = estimate_arm_probabilities(cohort, [make_split(np.ones(2000, bool))])
    assert np.corrcoef(estimated[:, 1], truth)[0, 1] > 0.96


def test_external_test_set_has_separate_propensity_model():
    rng = np.random.default_rng(0)
    x, is_test = rng.normal(size=2000), np.arange(2000) >= 1400
    arm = rng.random(2000) < np.where(is_test, 0.5, 1 / (1 + np.exp(2 - 2 * x)))
    estimated = estimate_arm_probabilities(
        make_treated_cohort(x, (Column("age"),), arm), [make_split(is_test)]
    )
    assert np.abs(estimated[is_test] - 0.5).max() < 0.15


def test_weighted_log_rank_controls_type_i_error_under_confounding():
    rates = [
        compute_rejections(simulate_null_results("kfold", "confounded", seed), "interactions")
        for seed in range(60)
    ]
    weighted, published, _ = np.mean(rates, axis=0)
    assert weighted <= 0.08 and published > 0.3


def simulate_unequal_censoring(row_count, seed):
    """Simulate no treatment effect. Frail patients are recommended arm 1, censored 5x faster."""
    rng = np.random.default_rng(seed)
    frail, arm = rng.integers(2, size=(2, row_count))
    outcomes = simulate_outcomes(2.0 * frail - 1.5, rng, 5.0 - 4 * arm)
    followed = (arm == frail).astype(float)
    return outcomes, arm, (followed, 1 - followed)


def test_log_rank_controls_type_i_error_under_unequal_censoring():
    def compute_z_score(outcomes, arm, group_weights):
        log_rank = PolicyGroups(outcomes.outcome, arm, sum(group_weights)).compute_log_rank(
            *group_weights
        )
        return log_rank.value / np.linalg.norm(log_rank.influence)

    cohorts = [simulate_unequal_censoring(1000, seed) for seed in range(400)]
    by_arm = np.array([compute_z_score(*cohort) for cohort in cohorts])
    assert abs(by_arm.mean()) < 0.15 and 0.85 < by_arm.std() < 1.1
    pooled = np.array(
        [
            compute_z_score(outcomes, 0 * arm, group_weights)
            for outcomes, arm, group_weights in cohorts
        ]
    )
    assert np.mean(np.abs(pooled) > 1.96) > 0.3


def test_gain_interval_coverage_under_unequal_censoring():
    studies = (simulate_null_results("kfold", "unequal follow-up", seed) for seed in range(60))
    assert np.mean([compute_rejections(study, "interactions")[2] for study in studies]) <= 0.08


def test_curves_are_unbiased_under_unequal_censoring():
    outcomes, arm, group_weights = simulate_unequal_censoring(100_000, 0)
    times = np.array([0.5, 1.0, 2.0, 3.0])
    truth = (np.exp(-times * np.exp(-1.5)) + np.exp(-times * np.exp(0.5))) / 2
    for weight in group_weights:
        curve, end = PolicyGroups(outcomes.outcome, arm, sum(group_weights)).estimate_survival(
            weight
        )
        assert_allclose(curve.evaluate_at(times), truth, atol=0.015)
        assert end <= outcomes.time[arm == 1].max()


def test_policy_values_are_unbiased_under_confounding():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 2))
    arm = (rng.random(6000) < 1 / (1 + np.exp(0.7 - x[:, 0]))).astype(int)
    log_risks = np.column_stack([x[:, 0], x[:, 0] + x[:, 1]])
    evaluation = evaluate_results(
        simulate_treatment_results(x, arm, log_risks[np.arange(6000), arm], "kfold", rng)
    )
    policies = {(policy.model, policy.arm): policy for policy in evaluation.policies}

    rate = np.exp(log_risks)
    mean_survival = -np.expm1(-rate * policies[None, "A"].until) / rate
    a, b, best = *mean_survival.mean(axis=0), mean_survival.max(axis=1).mean()
    truths = {
        (None, "A"): a,
        (None, "B"): b,
        ("interactions", None): best,
        ("interactions", "B"): best - b,
    }
    for key, truth in truths.items():
        policy = policies[key]
        assert abs(policy.estimate - truth) < 0.75 * (policy.high - policy.low) < 0.15  # 3 SE

    linear, personalised = evaluation.recommendations
    assert linear.one_arm_for_all and not personalised.one_arm_for_all
    assert personalised.logrank_p < 1e-6 and personalised.followed_is_better
    assert personalised.median_followed > personalised.median_not_followed


def test_duplicated_splits_do_not_change_recommendation():
    results = simulate_null_results("kfold", "random", 0)
    duplicated_fits = [
        fit.model_copy(update={"split": fit.split + 5}) for fit in results.split_fits
    ]
    doubled = {"splits": results.splits * 2, "split_fits": (*results.split_fits, *duplicated_fits)}
    once, twice = (
        evaluate_results(variant).recommendations[1]
        for variant in (results, results.model_copy(update=doubled))
    )
    assert_allclose(twice.followed + twice.not_followed, 600)
    assert_allclose(
        [twice.logrank_p, twice.median_followed], [once.logrank_p, once.median_followed]
    )


def test_policy_is_compared_with_each_of_three_arms():
    rng = np.random.default_rng(0)
    x, arm = rng.uniform(-1, 1, (1500, 3)), rng.integers(3, size=1500)
    evaluation = evaluate_results(
        simulate_treatment_results(x, arm, -1.5 * x[np.arange(1500), arm], "kfold", rng)
    )
    gains = [
        policy for policy in evaluation.policies if policy.model == "interactions" and policy.arm
    ]
    assert [policy.arm for policy in gains] == ["A", "B", "C"] and all(
        policy.low > 0 for policy in gains
    )
    assert_allclose(evaluation.recommendations[1].shares, 1 / 3, atol=0.07)


def test_small_arm_is_excluded_and_does_not_truncate_follow_up():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(600, 2)), rng.integers(2, size=600)
    arm[:3] = 2
    follow_up = np.where(arm == 2, 0.01, 2.5)
    evaluation = evaluate_results(
        simulate_treatment_results(x, arm, x[:, 0] * (2 * arm - 1), "kfold", rng, follow_up)
    )
    assert evaluation.recommendations[1].logrank_p < 1e-6
    assert {policy.arm for policy in evaluation.policies} == {None, "A", "B"}
    assert evaluation.policies[0].until > 1
    assert any("Arm C has fewer than 10" in note for note in format_notes(evaluation))


def test_small_arm_with_few_events_controls_type_i_error():
    rejected = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        x, arm = rng.normal(size=(300, 2)), (np.arange(300) < 12).astype(int)
        rejected.append(
            compute_rejections(
                simulate_treatment_results(x, arm, np.full(300, -2.5), "kfold", rng), "cox"
            )
        )
    weighted, _, gain = np.mean(rejected, axis=0)
    assert weighted <= 0.08 and gain <= 0.08


def test_poor_overlap_adds_note():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2))
    evaluation = evaluate_results(
        simulate_treatment_results(x, (x[:, 0] > 0.5).astype(int), x[:, 1], "kfold", rng)
    )
    assert any("propensity below 2.5% for arm B" in note for note in format_notes(evaluation))
