"""Check treatment recommendations against simulations with a known best arm.

python -m scripts.validation.scoring.recommender {two-arms,three-arms} [--seeds N] [--models ...]

Every model has its default settings. Runs are saved in `results/recommender/` and resumed.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import survbench
from survbench.evaluation.treatment import get_arm_risks
from survbench.report.formatting import format_decimal
from survbench.store.results import Results

OUTPUT_DIRECTORY = Path("results/recommender")
ROW_COUNT = 5000
Row = dict[str, str]


def run_experiment(
    name: str, dataset: Any, seed: int, models: list[str], **overrides: Any
) -> Results:
    config = {"name": name, "seed": seed, "dataset": dataset, "selection": False} | overrides
    config["models"] = {model: {} for model in models}
    return survbench.run(config, OUTPUT_DIRECTORY / f"{name}-{seed}.h5", workers=1).results


def check_two_arms(seed: int, models: list[str]) -> Iterator[Row]:
    """Run DeepSurv's treatment simulation: the true risk is 0 in arm 0 and Gaussian in arm 1."""
    results = run_experiment("two-arms", {"builtin": "treatment", "seed": seed}, seed, models)
    test = results.splits[0].test
    treated, truth = results.outcomes.arm[test] == 1, results.outcomes.true_risk[test]
    for model in models:
        risk = get_arm_risks(results, model)[0]
        yield {
            "Model": model,
            "SD in arm 0 over SD in arm 1": format_decimal(
                risk[:, 0].std() / risk[:, 1].std(), ".2f"
            ),
            "Correlation in arm 1": format_decimal(
                np.corrcoef(risk[treated, 1], truth[treated])[0, 1]
            ),
        }


def check_three_arms(seed: int, models: list[str]) -> Iterator[Row]:
    """Simulate ten uniform covariates, three equal arms, h = -1.5 x_k in arm k, and 35% events."""
    rng = np.random.default_rng(seed)
    x, arm = rng.uniform(-1, 1, (2 * ROW_COUNT, 10)), rng.integers(3, size=2 * ROW_COUNT)
    event_time = rng.exponential(np.exp(1.5 * x[np.arange(2 * ROW_COUNT), arm]))
    censoring_time = np.quantile(event_time, 0.35)
    table = pd.DataFrame(x).add_prefix("x")
    table = table.assign(
        arm=np.array(list("ABC"))[arm], split=np.repeat(["train", "test"], ROW_COUNT)
    )
    path = OUTPUT_DIRECTORY / f"three-arms-{seed}.csv"
    table.assign(
        time=np.minimum(event_time, censoring_time), event=event_time < censoring_time
    ).to_csv(path, index=False)

    dataset = {"path": str(path), "time": "time", "event": "event", "treatment": "arm"}
    results = run_experiment("three-arms", dataset, seed, models, splits={"kind": "column"})
    best_arm = x[results.splits[0].test, :3].argmax(axis=1)
    for model in models:
        is_correct = get_arm_risks(results, model)[0].argmin(axis=1) == best_arm
        yield {"Model": model, "Given their best arm": format_decimal(is_correct.mean(), ".1%")}


CHECKS = {"two-arms": check_two_arms, "three-arms": check_three_arms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", nargs="+", default=["deepsurv", "rsf"])
    arguments = parser.parse_args()
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for seed in range(arguments.seeds):
        for index, row in enumerate(CHECKS[arguments.check](seed, arguments.models)):
            if seed == index == 0:
                print(f"| Seed | {' | '.join(row)} |")
            print(f"| {seed} | {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()
