"""Write tests/metrics/outcome_reference.json: one test set with every outcome feature, scored by R.

python -m scripts.validation.scoring.outcome_reference
"""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

SCRIPT_PATH = Path(__file__).with_suffix(".R")
OUTPUT_PATH = Path(__file__).parents[3] / "tests" / "metrics" / "outcome_reference.json"


def simulate_case(row_count: int = 201) -> dict[str, Any]:
    """Simulate a test set in which times, horizons and predictions tie, and curves cross."""
    rng = np.random.default_rng(0)
    risk, shape = rng.normal(size=row_count).round(1), rng.choice([0.7, 1.5], row_count)
    event_time = 10 * rng.exponential(np.exp(-0.8 * risk)) ** (1 / shape)
    latent_times = [rng.exponential(15, row_count), event_time, rng.exponential(20, row_count)]
    time, times = np.ceil(np.min(latent_times, axis=0)), np.array([2.0, 5.0, 7.5, 12.0])
    rows = {
        "time": time,
        "status": np.argmin(latent_times, axis=0),
        "risk": risk,
        "entry": np.floor(time * rng.random(row_count)),
        "stratum": rng.integers(3, size=row_count),
        "weight": rng.uniform(0.5, 4, row_count).round(2),
        "patient": rng.integers(120, size=row_count),
    }
    probability = -0.8 * np.expm1(-np.exp(risk)[:, None] * (times / 10) ** shape[:, None])
    return {
        "rows": {name: values.tolist() for name, values in rows.items()},
        "times": times.tolist(),
        "probability": probability.round(4).tolist(),
        "threshold": 0.25,
    }


def main() -> None:
    case = simulate_case()
    with TemporaryDirectory() as directory:
        case_path, values_path = Path(directory, "case.json"), Path(directory, "values.json")
        case_path.write_text(json.dumps(case))
        subprocess.run(["Rscript", SCRIPT_PATH, case_path, values_path], check=True)
        OUTPUT_PATH.write_text(json.dumps(case | {"r": json.loads(values_path.read_text())}) + "\n")


if __name__ == "__main__":
    main()
