"""Simulation scenarios for measuring the FDR and power of gene selection."""

from dataclasses import replace
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from survbench.data.cohort import Cohort, Column
from survbench.data.outcome import Outcome
from survbench.records import Array

Truth = Literal[
    "none",
    "one",
    "five",
    "twenty",
    "forty",
    "six",
    "pair",
    "clinical",
    "clinical+one",
    "three",
    "burden",
]
Expression = Literal["independent", "AR 0.5", "AR 0.9", "triplets", "mutations", "NKI"]
CAUSAL_GENE_COUNTS = {
    "none": 0,
    "one": 1,
    "five": 5,
    "twenty": 20,
    "forty": 40,
    "three": 3,
    "six": 6,
    "pair": 2,
    "clinical": 0,
    "burden": 0,
    "clinical+one": 1,
}


class Scenario(NamedTuple):
    patient_count: int
    gene_count: int
    truth: Truth
    expression: Expression = "AR 0.5"
    censored: float | None = None
    """Fraction censored. If None, censoring times are exponential with mean 2.5."""

    @property
    def name(self) -> str:
        return " ".join(str(field) for field in self if field is not None)


BASELINE_SCENARIOS = [
    Scenario(300, 2000, "six"),
    Scenario(300, 2000, "none"),
    Scenario(300, 2000, "one"),
    Scenario(300, 12, "none"),
    Scenario(300, 12, "six"),
    Scenario(295, 4919, "six", "NKI"),
]
"""The scenarios in which the baseline rules also run."""
SCENARIOS = [
    *BASELINE_SCENARIOS,
    Scenario(300, 2000, "pair"),
    Scenario(300, 2000, "clinical"),
    Scenario(300, 2000, "six", censored=0.7),
    Scenario(300, 2000, "one", "triplets"),
    Scenario(300, 200, "one", "independent", 0.3),
    Scenario(300, 200, "five", "AR 0.9"),
    Scenario(300, 200, "clinical+one", censored=0.7),
    Scenario(1000, 200, "six", "independent", 0.7),
    Scenario(1000, 2000, "none", censored=0.3),
    Scenario(300, 20000, "none"),
    Scenario(300, 20000, "six"),
    Scenario(295, 4919, "none", "NKI", 0.7),
    Scenario(295, 4919, "clinical", "NKI"),
    Scenario(295, 4919, "one", "NKI"),
    Scenario(295, 4919, "twenty", "NKI"),
    Scenario(300, 200, "forty"),
    Scenario(1000, 2000, "forty"),
    Scenario(300, 2000, "clinical", "mutations"),
    Scenario(300, 2000, "burden", "mutations"),
    Scenario(300, 2000, "three", "mutations", 0.7),
]


def simulate_cohort(scenario: Scenario, seed: int) -> tuple[Cohort, Array]:
    """Simulate a cohort, with any clinical column last, and return its causal gene indices."""
    rng = np.random.default_rng([seed, *scenario.name.encode()])
    x = _simulate_expression(scenario, rng)
    causal_count = CAUSAL_GENE_COUNTS[scenario.truth]
    causal_genes = (
        (np.arange(causal_count) + 0.5) * scenario.gene_count / max(causal_count, 1)
    ).astype(int)
    if scenario.expression == "NKI":
        causal_genes = rng.choice(scenario.gene_count, causal_count, replace=False)
    if scenario.expression == "mutations":
        x[:, causal_genes] = rng.random((len(x), causal_count)) < 0.04
    log_hazard = _compute_log_hazard(scenario.truth, x[:, causal_genes].T) + np.zeros(len(x))
    if scenario.truth == "burden":
        burden = rng.normal(size=(len(x), 1))
        x = (rng.random(x.shape) < x.mean(axis=0) * np.exp(burden - 0.5)).astype(float)
        log_hazard += 0.8 * burden[:, 0]
    if has_clinical := scenario.truth.startswith("clinical"):
        # Some genes are strongly correlated with the clinical column, whose effect is nonlinear.
        age = x[:, rng.choice(scenario.gene_count, 3)].sum(axis=1) + 0.5 * rng.normal(size=len(x))
        age = (age - age.mean()) / age.std()
        correlated_genes = np.setdiff1d(rng.choice(scenario.gene_count, 20), causal_genes)
        if scenario.expression == "mutations":
            x[:, correlated_genes] = rng.random((len(x), len(correlated_genes))) < 0.2 * (
                age[:, None] > 0.7
            )
        else:
            x[:, correlated_genes] = 0.7 * x[:, correlated_genes] + 0.7 * age[:, None]
        log_hazard += 1.2 * age + 0.3 * age**2
        x = np.column_stack([x, age])
    time = rng.exponential(size=len(x)) / np.exp(log_hazard - log_hazard.mean())
    censoring = rng.exponential(size=len(x))
    censoring *= np.quantile(time / censoring, 1 - scenario.censored) if scenario.censored else 2.5
    cohort = Cohort.from_arrays(x, Outcome(np.minimum(time, censoring), time <= censoring))
    if has_clinical:
        cohort = replace(cohort, columns=(*cohort.columns[:-1], Column("age", "clinical")))
    return cohort, causal_genes


def _compute_log_hazard(truth: Truth, causal_values: Array) -> Array:
    if truth == "six":
        a, b, c, d, e, f = causal_values
        return 0.8 * (a - b) + 1.6 * (c > 0) + 1.6 * (np.abs(d) > 0.7) + 2.4 * ((e > 0) & (f > 0))
    if truth == "pair":
        return 1.6 * (causal_values[0] * causal_values[1] > 0)
    effect = {"five": 0.35, "twenty": 0.35, "forty": 0.35, "three": 2.3}.get(truth, 0.8)
    return effect * causal_values.sum(axis=0)


def _simulate_expression(scenario: Scenario, rng: np.random.Generator) -> Array:
    if scenario.expression == "NKI":
        return _load_nki_expression().copy()
    if scenario.expression == "mutations":
        frequency = np.geomspace(0.005, 0.1, scenario.gene_count)
        return (rng.random((scenario.patient_count, scenario.gene_count)) < frequency).astype(float)
    x = rng.standard_normal((scenario.gene_count, scenario.patient_count))
    if scenario.expression == "triplets":
        x = 0.98**0.5 * x[np.arange(scenario.gene_count) // 3] + 0.02**0.5 * rng.standard_normal(
            x.shape
        )
    elif scenario.expression != "independent":
        correlation = float(scenario.expression.removeprefix("AR "))
        for j in range(1, scenario.gene_count):
            x[j] = correlation * x[j - 1] + (1 - correlation**2) ** 0.5 * x[j]
    return np.ascontiguousarray(x.T)


@cache
def _load_nki_expression() -> Array:
    from scripts.builtin_cohorts import load_builtin

    x = load_builtin("nki").x
    return (x - x.mean(axis=0)) / x.std(axis=0)
