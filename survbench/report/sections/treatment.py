"""Sections on treatment recommendations and policy values."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from survbench.report.formatting import (
    UNDEFINED,
    format_difference,
    format_list,
    format_p_value,
    format_percent,
    format_time_point,
    get_time_format,
)
from survbench.report.page import Section
from survbench.store.evaluation import Evaluation, GroupCurve, PolicyValue, Recommendation

CONFOUNDING_ASSUMPTION = (
    "This assumes no unmeasured confounding: every variable that affected both treatment "
    "assignment and survival is among the predictors. Randomisation guarantees this."
)


def build_treatment_sections(
    evaluation: Evaluation, arms: Sequence[str], unit: str
) -> Iterator[Section]:
    if evaluation.recommendations:
        yield _build_recommendation_section(evaluation, arms, unit)
        yield _build_policy_section(evaluation.policies, unit, evaluation.has_competing_risks)


def _build_recommendation_section(
    evaluation: Evaluation, arms: Sequence[str], unit: str
) -> Section:
    recommendations, horizon = evaluation.recommendations, evaluation.policies[0].until

    def format_group(curve: GroupCurve | None, median: float | None) -> str:
        if curve is None:
            return UNDEFINED
        if evaluation.has_competing_risks:
            return f"{1 - curve.survival[bisect_right(curve.times, horizon) - 1]:.1%}"
        format_spec = get_time_format(evaluation.times[-1])
        return "not reached" if median is None else format(median, format_spec)

    summary, test = "Median", "Log-rank p"
    if evaluation.has_competing_risks:
        summary, test = f"Incidence at {format_time_point(horizon, unit)}", "Gray's test p"
    notes = [
        f"{recommendation.model} cannot be assessed: {recommendation.reason}."
        for recommendation in recommendations
        if recommendation.reason
    ]
    if constant_models := [
        recommendation.model for recommendation in recommendations if recommendation.one_arm_for_all
    ]:
        verb = "assigns" if len(constant_models) == 1 else "assign"
        notes.append(
            f"{format_list(constant_models)} {verb} all patients to the same arm within a fit. "
            "A linear model without interactions always does. Trees and "
            "networks can individualise treatment, so for them one arm was predicted best for all."
        )
    return Section(
        "recommendations",
        "Patients who did and did not receive their recommended arm",
        ("Model", "Recommends", f"{summary} if followed", "If not", test, "Favours"),
        tuple(
            (
                recommendation.model,
                ", ".join(
                    f"{format_percent(fraction)} arm {arm}"
                    for arm, fraction in zip(arms, recommendation.shares, strict=False)
                ),
                format_group(recommendation.followed_curve, recommendation.median_followed),
                format_group(recommendation.not_followed_curve, recommendation.median_not_followed),
                format_p_value(recommendation.logrank_p),
                _format_favoured_group(recommendation),
            )
            for recommendation in recommendations
        ),
        lead=(
            "Held-out patients, with inverse-probability-of-treatment weights.",
            CONFOUNDING_ASSUMPTION,
        ),
        notes=tuple(notes),
        text_columns=(0, 1, 5),
    ).without_empty_columns()


def _format_favoured_group(recommendation: Recommendation) -> str:
    if recommendation.logrank_p is None or recommendation.logrank_p >= 0.05:
        return ""
    return "following" if recommendation.followed_is_better else "not following"


def _build_policy_section(
    policies: Sequence[PolicyValue], unit: str, is_time_lost: bool
) -> Section:
    measure = "time lost to the event" if is_time_lost else "survival time"
    contrast = "Difference from" if is_time_lost else "Gain over"
    single_arm_policies = [policy for policy in policies if policy.model is None]
    horizon = single_arm_policies[0].until
    format_spec = get_time_format(horizon)
    gains = {
        (policy.model, policy.arm): "identical policy"
        if policy.low == policy.high == 0
        else format_difference(policy.estimate, policy.low, policy.high, format_spec)
        for policy in policies
    }
    return Section(
        "policies",
        f"Restricted mean {measure} up to {format_time_point(horizon, unit)}, by policy",
        (
            "Policy",
            "Mean (95% CI)",
            *(f"{contrast} arm {policy.arm}" for policy in single_arm_policies),
        ),
        tuple(
            (
                f"all receive arm {policy.arm}"
                if policy.model is None
                else f"follow {policy.model}",
                f"{policy.estimate:{format_spec}} "
                f"({policy.low:{format_spec}} to {policy.high:{format_spec}})",
                *(
                    gains[policy.model, baseline.arm] if policy.model else ""
                    for baseline in single_arm_policies
                ),
            )
            for policy in policies
            if policy.model is None or policy.arm is None
        ),
        summary=_summarize_policies(policies, is_time_lost),
        notes=(
            "The test is also significant when one arm is better for all patients. "
            "Individualised treatment is beneficial only if a model outperforms every single-arm "
            "policy, assuming no unmeasured confounding.",
        ),
    ).without_empty_columns()


def _summarize_policies(policies: Sequence[PolicyValue], is_time_lost: bool) -> str:
    """Compare the best model's policy with the best single-arm policy."""
    select_best = min if is_time_lost else max
    single_arm_policies = [policy for policy in policies if policy.model is None]
    arm = select_best(single_arm_policies, key=lambda policy: policy.estimate).arm
    text = f"the best estimate for a single arm is that of arm {arm}"
    if gains := [policy for policy in policies if policy.model and policy.arm == arm]:
        best = select_best(gains, key=lambda policy: policy.estimate)
        difference = format_difference(
            best.estimate, best.low, best.high, get_time_format(best.until)
        )
        text += f"; following the best model, {best.model}, differs from it by {difference}"
    return f"{text}. This assumes no unmeasured confounding."
