"""Measure the CPU time and peak extra memory of scoring, with many splits and with many rows.

python -m scripts.validation.scoring.scale
"""

import time
import tracemalloc

import numpy as np

from scripts.validation.scoring.studies import (
    Predictor,
    build_results,
    draw_splits,
    make_split,
    simulate_outcomes,
)
from survbench.data.splits import Split
from survbench.evaluation.summary import evaluate_results
from survbench.records import Array
from survbench.store.results import Results


def make_noisy_predictor(log_risk: Array, rng: np.random.Generator) -> Predictor:
    def predict(split: Split, times: Array) -> dict[str, Array]:
        risk = log_risk[split.test] + rng.normal(0, 0.5, len(split.test))
        return {"risk": risk, "survival": np.exp(-np.outer(np.exp(risk), times), dtype=np.float32)}

    return predict


def simulate_results(row_count: int, model_count: int, repeat_count: int | None) -> Results:
    """Simulate results with `repeat_count` random splits, or five folds if it is None."""
    rng = np.random.default_rng(0)
    log_risk = rng.normal(size=row_count)
    outcomes = simulate_outcomes(log_risk, rng)
    if repeat_count:
        splits = tuple(make_split(rng.random(row_count) < 1 / 3) for _ in range(repeat_count))
    else:
        splits = draw_splits("kfold", outcomes, rng)
    return build_results(
        outcomes,
        splits,
        {f"m{index}": make_noisy_predictor(log_risk, rng) for index in range(model_count)},
    )


def main() -> None:
    print(
        "| Rows | Splits | Models | Seconds | Peak extra MB |\n| ---: | ---: | ---: | ---: | ---: |"
    )
    for row_count, model_count, repeat_count in (
        (295, 12, 50),
        (30_000, 6, None),
        (300_000, 6, None),
    ):
        results = simulate_results(row_count, model_count, repeat_count)
        start = time.process_time()
        evaluate_results(results)
        seconds = time.process_time() - start
        tracemalloc.start()
        evaluate_results(results)
        peak_megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"| {row_count:,} | {len(results.splits)} | {model_count} "
            f"| {seconds:.1f} | {peak_megabytes:.0f} |"
        )


if __name__ == "__main__":
    main()
