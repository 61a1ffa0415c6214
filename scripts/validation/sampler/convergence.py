"""Convergence, error and coverage of the default chains, by cohort size.

    python -m scripts.validation.sampler.convergence [--fixed] ROW_COUNT ...

`--fixed` runs 40 trees with k = 2 for 2,000 + 4,000 sweeps instead, for comparison.
"""

import argparse

import numpy as np

from scripts.validation.sampler.coverage import MODELS, compute_true_risk, compute_true_survival
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome

FIXED_SETTINGS = {"trees": 40, "shrinkage": 2, "split_prior": "uniform", "draws": 4000}
TEST_ROW_COUNT = 1000


def measure_fit(likelihood, row_count, settings):
    rng = np.random.default_rng(row_count)
    x = rng.random((row_count + TEST_ROW_COUNT, 20))
    risk, test_risk = np.split(compute_true_risk(x), [row_count])
    threshold, low, high = rng.random(row_count), np.full(row_count, -14.0), np.full(row_count, 7.0)
    for _ in range(40):
        middle = (low + high) / 2
        survives = compute_true_survival(likelihood, risk, np.exp(middle)) > threshold
        low, high = np.where(survives, middle, low), np.where(survives, high, middle)
    time, censoring_time = np.exp(low), rng.exponential(2.5, row_count)
    outcome = Outcome(np.minimum(time, censoring_time), time < censoring_time)
    fit = MODELS[likelihood](**settings).fit(Cohort.from_arrays(x[:row_count], outcome), 0)
    times = np.quantile(outcome.time, [0.25, 0.5, 0.75])
    draws = fit.predict_draws(x[row_count:]).predict_survival(times)
    truth = compute_true_survival(likelihood, test_risk[:, None], times)
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
    return (
        *(f"{fit.diagnostics[name]:,.0f}" for name in ("trees", "sweeps", "ess")),
        f"{fit.diagnostics['rhat']:.3f}",
        f"{np.sqrt(np.mean((draws.mean(axis=1) - truth) ** 2)):.4f}",
        f"{np.mean((lower <= truth) & (truth <= upper)):.3f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row_counts", nargs="+", type=int)
    parser.add_argument("--fixed", action="store_true")
    parser.add_argument("--likelihoods", nargs="+", default=list(MODELS))
    arguments = parser.parse_args()
    print("| Model | Rows | Trees | Sweeps | ESS | R-hat | RMSE | 95% coverage |")
    for row_count in arguments.row_counts:
        for likelihood in arguments.likelihoods:
            cells = measure_fit(likelihood, row_count, FIXED_SETTINGS if arguments.fixed else {})
            print(f"| `{likelihood}-tree` | {row_count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
